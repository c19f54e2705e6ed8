use std::sync::Arc;

use async_trait::async_trait;
use axum::response::Response;
use meitner_resources::{Function, Persistence};
use meitner_router::{QueuedCall, Router};
use meitner_store::Cache;
use meitner_tenancy::Tenant;
use meitner_wire::Failure;

/// All that the queue needs to know of tenants and their functions.
#[async_trait]
pub trait Functions: Send + Sync + 'static {
    /// `None` unless it is being served.
    fn tenant(&self, namespace: &str) -> Option<Arc<Tenant>>;

    /// `None` if there is no such function. An empty `uid` matches any of that name.
    fn retry_policy(&self, namespace: &str, name: &str, uid: &str) -> Option<Persistence>;

    /// The first `attempt` is 1.
    async fn call(&self, call: QueuedCall, attempt: u32) -> Result<Response, Failure>;
}

pub struct RoutedFunctions {
    pub router: Arc<Router>,
    pub functions: Arc<Cache<Function>>,
}

#[async_trait]
impl Functions for RoutedFunctions {
    fn tenant(&self, namespace: &str) -> Option<Arc<Tenant>> {
        self.router.table.tenant(namespace)
    }

    fn retry_policy(&self, namespace: &str, name: &str, uid: &str) -> Option<Persistence> {
        let function = self.functions.get(namespace, name)?;
        if !uid.is_empty() && function.metadata.uid.as_deref() != Some(uid) {
            return None;
        }
        // Admission reports a policy that breaks the rules. Its calls are still delivered, by the default one.
        let policy = function.spec.invocation.as_ref().and_then(|config| config.persistence().ok());
        Some(policy.unwrap_or_default())
    }

    async fn call(&self, call: QueuedCall, attempt: u32) -> Result<Response, Failure> {
        self.router.deliver(call, attempt).await
    }
}
