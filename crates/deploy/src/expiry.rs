//! Deletes functions when their time is up, in namespaces that hold nothing but the platform's objects. The time is on
//! the Function, so it outlives a restart. Nothing of a suspended tenant expires.
//!
//! A function whose creation or deletion broke off is due at once.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use meitner_custody::Clock;
use meitner_locks::Locks;
use meitner_resources::{Function, Object, annotations};
use meitner_router::Table;
use meitner_store::Catalog;
use meitner_tenancy::is_suspended;
use tokio::sync::Notify;

use crate::{Functions, Result};

const SHORTEST_SLEEP: Duration = Duration::from_millis(500);
/// Sleep does not follow the wall clock, and a namespace may have become a tenant meanwhile.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Expiry {
    pub catalog: Catalog,
    pub locks: Arc<Locks>,
    pub table: Arc<Table>,
    pub clock: Arc<Clock>,
    pub functions: Functions,
}

impl Expiry {
    pub fn start(&self) {
        let changed = Arc::new(Notify::new());
        let notify = changed.clone();
        self.catalog.functions.listen(move |change| {
            if change.new.and_then(due_at).is_some() {
                notify.notify_one();
            }
        });
        let expiry = self.clone();
        meitner_tasks::spawn_restarting("expiry", move || expiry.clone().run(changed.clone()));
    }

    async fn run(self, changed: Arc<Notify>) {
        loop {
            let mut expiring = self.catalog.functions.all();
            expiring.retain(|function| due_at(function).is_some() && self.applies_to(function.namespace()));
            let due = expiring.iter().filter(|function| self.is_due(function));
            join_all(due.map(|function| self.expire(function))).await;

            let sleep = match expiring.iter().filter_map(|function| due_at(function)).min() {
                Some(time) => Duration::try_from(time.duration_since(self.clock.earliest())).unwrap_or_default(),
                None => LONGEST_SLEEP,
            };
            tokio::select! {
                () = tokio::time::sleep(sleep.clamp(SHORTEST_SLEEP, LONGEST_SLEEP)) => {}
                () = changed.notified() => {}
            }
        }
    }

    fn applies_to(&self, namespace: &str) -> bool {
        self.table
            .tenant(namespace)
            .is_some_and(|tenant| tenant.policy().is_namespace_dedicated && !tenant.is_suspended)
    }

    fn is_due(&self, function: &Function) -> bool {
        due_at(function).is_some_and(|time| time <= self.clock.earliest())
    }

    async fn expire(&self, function: &Function) {
        let tenant = function.namespace();
        let name = function.name();
        if let Err(error) = self.delete_if_due(tenant, name).await {
            tracing::warn!(tenant, "cannot delete the expired function {name}: {error}");
        }
    }

    async fn delete_if_due(&self, tenant: &str, name: &str) -> Result<()> {
        let _lock = self.locks.tenant(tenant).await?;
        // It may have been finished or prolonged meanwhile.
        if !self.catalog.functions.get(tenant, name).is_some_and(|function| self.is_due(&function)) {
            return Ok(());
        }
        // The catalog may be behind, so only what the store says is enough to delete it.
        let stored = self.catalog.store.get::<Function>(tenant, name).await?;
        let Some(function) = stored.filter(|function| self.is_due(function)) else { return Ok(()) };
        if self.catalog.namespaces.get("", tenant).is_some_and(|namespace| is_suspended(&namespace)) {
            return Ok(());
        }
        self.functions.delete(&function).await?;
        tracing::info!(tenant, "function {name} has expired");
        Ok(())
    }
}

fn due_at(function: &Function) -> Option<Timestamp> {
    match function.annotation(annotations::UNFINISHED) {
        Some(_) => Some(Timestamp::UNIX_EPOCH),
        None => function.expires_at(),
    }
}
