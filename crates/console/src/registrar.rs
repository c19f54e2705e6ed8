//! What routers leave with the console: calls to queue, and deploys that have loaded.

use std::sync::Arc;

use async_trait::async_trait;
use meitner_deploy::Versions;
use meitner_queue::Queue;
use meitner_router::{Deploy, QueuedCall, Registrar};
use meitner_wire::{Failure, FailureKind};

pub struct ConsoleRegistrar {
    pub queue: Arc<Queue>,
    pub versions: Versions,
}

#[async_trait]
impl Registrar for ConsoleRegistrar {
    async fn enqueue(&self, call: QueuedCall) -> Result<String, Failure> {
        self.queue.accept(call).await
    }

    async fn register(&self, deploy: Deploy) -> Result<(), Failure> {
        self.versions.register(&deploy).await.map_err(|error| FailureKind::Unavailable.because(error))
    }
}
