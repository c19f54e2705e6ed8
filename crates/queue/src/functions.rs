use std::sync::Arc;

use async_trait::async_trait;
use axum::response::Response;
use meitner_resources::{Function, MessageQueueTrigger, Object};
use meitner_router::{QueuedCall, Router};
use meitner_store::Cache;
use meitner_tenancy::Tenant;
use meitner_wire::Failure;

/// All that the queue needs to know of tenants and their functions.
#[async_trait]
pub trait Functions: Send + Sync + 'static {
    /// `None` unless it is being served.
    fn tenant(&self, namespace: &str) -> Option<Arc<Tenant>>;

    fn function(&self, namespace: &str, name: &str) -> Option<Arc<Function>>;

    fn queue_triggers(&self, namespace: &str) -> Vec<Arc<MessageQueueTrigger>>;

    /// Writes a line of the platform's own to a function's log.
    fn log(&self, function: &Function, request_id: &str, message: &str);

    /// The first `attempt` is 1.
    async fn call(&self, call: QueuedCall, attempt: u32) -> Result<Response, Failure>;
}

pub struct RoutedFunctions {
    pub router: Arc<Router>,
    pub functions: Arc<Cache<Function>>,
    pub queue_triggers: Arc<Cache<MessageQueueTrigger>>,
}

#[async_trait]
impl Functions for RoutedFunctions {
    fn tenant(&self, namespace: &str) -> Option<Arc<Tenant>> {
        self.router.table.tenant(namespace)
    }

    fn function(&self, namespace: &str, name: &str) -> Option<Arc<Function>> {
        self.functions.get(namespace, name)
    }

    fn queue_triggers(&self, namespace: &str) -> Vec<Arc<MessageQueueTrigger>> {
        self.queue_triggers.list(namespace)
    }

    fn log(&self, function: &Function, request_id: &str, message: &str) {
        if let Some(target) = self.router.table.target(function.namespace(), function.name()) {
            self.router.log(&target, Some(request_id), message);
        }
    }

    async fn call(&self, call: QueuedCall, attempt: u32) -> Result<Response, Failure> {
        self.router.deliver(call, attempt).await
    }
}
