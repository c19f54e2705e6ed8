//! Logs and usage wait here, in memory, and go to the ledger in batches. So no call waits for it, even while it is away.

mod journal;
mod meter;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub use journal::{Journal, Owner, Pages};
use meitner_wire::logs::BatchId;
use meitner_wire::usage::Batch;
pub use meter::{Account, Meter};
use tokio::sync::watch;
use tokio::task::JoinHandle;

const LOG_PAUSE: Duration = Duration::from_millis(100);
const USAGE_PAUSE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(1);
/// How long a process that is stopping waits for its last batches to be stored.
const LAST_WAIT: Duration = Duration::from_secs(5);

/// The ledger, or the console that has it. Both methods are safe to repeat.
#[async_trait]
pub trait Sink: Send + Sync + 'static {
    async fn store_lines(&self, pages: &Pages, batch: &BatchId) -> io::Result<()>;

    async fn store_usage(&self, batch: &Batch) -> io::Result<()>;
}

/// A process has one.
#[derive(Default)]
pub struct Records {
    pub journal: Journal,
    pub meter: Arc<Meter>,
}

pub struct Shipping {
    is_stopping: watch::Sender<bool>,
    task: JoinHandle<((), ())>,
}

impl Records {
    pub fn ship_to(self: &Arc<Self>, sink: Arc<dyn Sink>) -> Shipping {
        let (this, (is_stopping, stop)) = (self.clone(), watch::channel(false));
        let ship = async move { tokio::join!(this.ship_lines(&*sink, stop.clone()), this.ship_usage(&*sink, stop)) };
        Shipping { is_stopping, task: tokio::spawn(ship) }
    }

    async fn ship_lines(&self, sink: &dyn Sink, mut stop: watch::Receiver<bool>) {
        let mut batch = BatchId::first(new_sender());
        loop {
            let is_last = tokio::select! {
                biased;
                () = self.journal.written() => false,
                _ = stop.wait_for(|&it| it) => true,
            };
            let pages = self.journal.take();
            if !pages.is_empty() {
                insist("logs", || sink.store_lines(&pages, &batch)).await;
                batch.number += 1;
            }
            if is_last {
                return;
            } else if !self.journal.is_behind() {
                tokio::time::sleep(LOG_PAUSE).await;
            }
        }
    }

    async fn ship_usage(&self, sink: &dyn Sink, mut stop: watch::Receiver<bool>) {
        let sender = new_sender();
        for number in 1.. {
            let is_last = tokio::time::timeout(USAGE_PAUSE, stop.wait_for(|&it| it)).await.is_ok();
            let batch = Batch { sender: sender.clone(), number, records: self.meter.take() };
            if !batch.records.is_empty() {
                insist("usage", || sink.store_usage(&batch)).await;
            }
            if is_last {
                return;
            }
        }
    }
}

impl Shipping {
    /// Stores what is left.
    pub async fn finish(self) {
        self.is_stopping.send_replace(true);
        if tokio::time::timeout(LAST_WAIT, self.task).await.is_err() {
            tracing::warn!("the last logs or usage could not be stored");
        }
    }
}

fn new_sender() -> String {
    format!("{:032x}", fastrand::u128(..))
}

async fn insist<A: Future<Output = io::Result<()>>>(what: &str, attempt: impl Fn() -> A) {
    let mut is_told = false;
    while let Err(error) = attempt().await {
        if !std::mem::replace(&mut is_told, true) {
            tracing::warn!("cannot store {what}, and will keep trying: {error}");
        }
        tokio::time::sleep(RETRY).await;
    }
}
