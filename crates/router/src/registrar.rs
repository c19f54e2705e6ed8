//! What a router leaves with the console, which has the ledger and may write versions.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use meitner_resources::Object;
use meitner_wire::Failure;
use serde::{Deserialize, Serialize};

use crate::{QueuedCall, Router, Target};

/// After the registrar could not take a deploy, no call tells it again for this long.
const REFUSED_PAUSE: Duration = Duration::from_secs(30);
/// Between one tenant's deploys. Writing the versions of many at once would slow the first calls that are still waiting.
const PACE: Duration = Duration::from_millis(50);

#[async_trait]
pub trait Registrar: Send + Sync + 'static {
    /// Returns once the call is durable. Gives its id, or that of the call which it repeats.
    async fn enqueue(&self, call: QueuedCall) -> Result<String, Failure>;

    /// Keeps a deploy that has loaded as a version, unless it has been replaced. Safe to repeat.
    async fn register(&self, deploy: Deploy) -> Result<(), Failure>;
}

/// One state of a function and its code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deploy {
    pub namespace: String,
    pub function: String,
    pub resource_version: String,
    #[serde(default)]
    pub content_version: String,
    pub package_version: String,
}

impl Target {
    /// `None` if it cannot run.
    pub fn deploy(&self) -> Option<Deploy> {
        Some(Deploy {
            namespace: self.function.namespace().into(),
            function: self.function.name().into(),
            resource_version: self.function.version().into(),
            content_version: self.function.content_version(),
            package_version: self.placement().ok()?.package_version.clone(),
        })
    }
}

impl Router {
    /// Only the first counts.
    pub fn register_with(&self, registrar: Arc<dyn Registrar>) {
        let _ = self.registrar.set(registrar);
    }

    /// Tells the registrar, once, that a target has loaded.
    pub(crate) fn register(&self, target: &Target) {
        // The load comes first so that a warm call writes nothing.
        if target.is_registered.load(Ordering::Relaxed) || target.is_registered.swap(true, Ordering::Relaxed) {
            return;
        }
        let Some(registrar) = self.registrar.get().cloned() else { return };
        let Some(deploy) = target.deploy() else { return };
        let table = self.table.clone();
        let limits = target.limits.clone();
        tokio::spawn(async move {
            let turn = limits.registering.lock().await;
            let (outcome, ()) = tokio::join!(registrar.register(deploy.clone()), tokio::time::sleep(PACE));
            drop(turn);
            if outcome.is_err() {
                tokio::time::sleep(REFUSED_PAUSE).await;
                if let Some(target) = table.target(&deploy.namespace, &deploy.function) {
                    target.is_registered.store(false, Ordering::Relaxed);
                }
            }
        });
    }
}
