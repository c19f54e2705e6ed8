//! Deletes the functions of the console's tenants when their time is up. The time is on the Function, so it outlives
//! a restart. Nothing of a suspended tenant expires.
//!
//! A function whose creation or deletion broke off is due at once.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use meitner_resources::{Function, Object, annotations};
use meitner_tenancy::is_suspended;
use tokio::sync::Notify;

use crate::Platform;

const SHORTEST_SLEEP: Duration = Duration::from_millis(500);
/// Sleep does not follow the wall clock, and a namespace may have become a tenant meanwhile.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

pub fn start(platform: &Arc<Platform>) {
    let (platform, changed) = (platform.clone(), Arc::new(Notify::new()));
    let notify = changed.clone();
    platform.catalog.functions.listen(move |change| {
        if change.new.and_then(due_at).is_some() {
            notify.notify_one();
        }
    });
    tokio::spawn(async move {
        loop {
            let mut mortal = platform.catalog.functions.all();
            let is_ours = |function: &Function| {
                platform
                    .router
                    .table
                    .tenant(function.namespace())
                    .is_some_and(|it| it.policy().is_namespace_dedicated && !it.is_suspended)
            };
            mortal.retain(|function| due_at(function).is_some() && is_ours(function));
            let now = platform.clock.earliest();
            join_all(mortal.iter().filter(|it| is_due(it, now)).map(|function| expire(&platform, function))).await;

            let next = mortal.iter().filter_map(|function| due_at(function)).min();
            let left =
                next.map(|time| Duration::try_from(time.duration_since(platform.clock.earliest())).unwrap_or_default());
            let sleep = left.unwrap_or(LONGEST_SLEEP).clamp(SHORTEST_SLEEP, LONGEST_SLEEP);
            let _ = tokio::time::timeout(sleep, changed.notified()).await;
        }
    });
}

fn due_at(function: &Function) -> Option<Timestamp> {
    function.annotation(annotations::UNFINISHED).map(|_| Timestamp::UNIX_EPOCH).or(function.expires_at())
}

fn is_due(function: &Function, now: Timestamp) -> bool {
    due_at(function).is_some_and(|time| time <= now)
}

async fn expire(platform: &Platform, function: &Function) {
    let (tenant, name) = (function.namespace(), function.name());
    let _alone = match platform.locks.tenant(tenant).await {
        Ok(guard) => guard,
        Err(error) => return tracing::warn!(tenant, "cannot delete the expired function {name}: {error}"),
    };
    let is_due = |function: &Function| is_due(function, platform.clock.earliest());
    // It may have been finished or prolonged meanwhile. The cache may be behind, so only the store condemns it.
    if !platform.catalog.functions.get(tenant, name).is_some_and(|it| is_due(&it)) {
        return;
    }
    let Some(function) = platform.catalog.store.get(tenant, name).await.ok().flatten().filter(is_due) else { return };
    if platform.catalog.namespaces.get("", tenant).is_some_and(|namespace| is_suspended(&namespace)) {
        return;
    }
    match platform.delete_function(&function).await {
        Ok(()) => tracing::info!(tenant, "function {name} has expired"),
        Err(error) => tracing::warn!(tenant, "cannot delete the expired function {name}: {error}"),
    }
}
