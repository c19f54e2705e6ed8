//! No watch tells when a window of provisioned concurrency opens or closes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use meitner_resources::Object;
use meitner_store::Catalog;

const INTERVAL: Duration = Duration::from_secs(1);

/// Calls `on_change` with the namespace of each function whose number of provisioned instances changes.
pub fn follow_windows(catalog: &Catalog, on_change: impl Fn(&str) + Send + Sync + 'static) {
    let functions = catalog.functions.clone();
    let on_change = Arc::new(on_change);
    meitner_tasks::spawn_restarting("windows of provisioned concurrency", move || {
        let functions = functions.clone();
        let on_change = on_change.clone();
        async move {
            let mut targets = HashMap::new();
            loop {
                let before = std::mem::take(&mut targets);
                for function in functions.filtered(|function| function.spec.provisioned_concurrency.is_some()) {
                    let target = function.spec.provisioned(Timestamp::now());
                    if before.get(function.uid()) != Some(&target) {
                        on_change(function.namespace());
                    }
                    targets.insert(function.uid().to_owned(), target);
                }
                tokio::time::sleep(INTERVAL).await;
            }
        }
    });
}
