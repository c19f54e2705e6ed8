//! Tells the job that keeps keys what it needs to know of tenants and their functions.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use meitner_custody::{Clock, Custody, TrackedObject};
use meitner_deploy::Quotas;
use meitner_resources::{Function, Object};
use meitner_router::Router;
use meitner_state::{StateError, Tenants};
use meitner_store::Catalog;

pub struct StateTenants {
    pub catalog: Catalog,
    pub quotas: Quotas,
    pub custody: Arc<Custody>,
    pub router: Arc<Router>,
    pub clock: Arc<Clock>,
}

fn unavailable(cause: impl ToString) -> StateError {
    StateError::Unavailable(cause.to_string())
}

#[async_trait]
impl Tenants for StateTenants {
    fn quota_bytes(&self, namespace: &str) -> u64 {
        self.quotas.of(namespace).state_bytes
    }

    fn function(&self, namespace: &str, name: &str) -> Option<Arc<Function>> {
        self.catalog.functions.get(namespace, name)
    }

    fn functions(&self, namespace: &str) -> Vec<Arc<Function>> {
        self.catalog.functions.list(namespace)
    }

    async fn settle_tenant(&self, namespace: &str) -> Result<(), StateError> {
        self.custody.enter_tenant(namespace).await.map(drop).map_err(unavailable)
    }

    async fn settle(&self, function: &Function) -> Result<(), StateError> {
        let stored = self.custody.stored_uid(Function::kind(), function.namespace(), function.name()).await;
        // A console that is behind must not take the keys from the function that has the name now.
        if stored.map_err(unavailable)?.as_deref() != Some(function.uid()) {
            return Err(unavailable("the function has just been deleted"));
        }
        self.custody.enter_object(&TrackedObject::of(function)).await.map_err(unavailable)
    }

    fn log(&self, function: &Function, message: &str) {
        if let Some(target) = self.router.table.target(function.namespace(), function.name()) {
            self.router.log(&target, None, message);
        }
    }

    fn earliest_now(&self) -> Timestamp {
        self.clock.earliest()
    }
}
