//! What routers leave with the console: calls to queue, and deploys that have loaded.

use std::sync::Arc;

use async_trait::async_trait;
use meitner_router::{Deploy, QueuedCall, Registrar};
use meitner_wire::{Failure, FailureKind};

use crate::Platform;

pub struct ConsoleRegistrar(pub Arc<Platform>);

#[async_trait]
impl Registrar for ConsoleRegistrar {
    async fn enqueue(&self, call: QueuedCall) -> Result<String, Failure> {
        self.0.accept(call).await
    }

    async fn register(&self, deploy: Deploy) -> Result<(), Failure> {
        self.0.deploys.versions.register(&deploy).await.map_err(|error| FailureKind::Unavailable.because(error))
    }
}
