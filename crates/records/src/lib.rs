//! Logs and usage wait here, in memory, and go to the ledger in batches. So no call waits for it, even while it is away.
//!
//! This crate must not know where the ledger is, or how it stores them: that is behind [`Sink`].

mod journal;
mod meter;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub use journal::{Journal, Owner, Pages};
use meitner_tasks::{Backoff, spawn_restarting};
use meitner_wire::logs::BatchId;
use meitner_wire::usage::Batch;
pub use meter::{Account, Meter};
use tokio::sync::watch;
use tokio::task::JoinHandle;

/// Between batches, so that what comes meanwhile shares one write.
const LOG_PAUSE: Duration = Duration::from_millis(100);
const USAGE_PAUSE: Duration = Duration::from_secs(2);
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

/// The tasks that take records to a sink.
pub struct Shipping {
    is_stopping: watch::Sender<bool>,
    lines: JoinHandle<()>,
    usage: JoinHandle<()>,
}

impl Records {
    pub fn ship_to(self: &Arc<Self>, sink: Arc<dyn Sink>) -> Shipping {
        let (is_stopping, stop) = watch::channel(false);
        let shipper = Shipper { records: self.clone(), sink, stop };
        let for_lines = shipper.clone();
        Shipping {
            is_stopping,
            lines: spawn_restarting("shipping logs", move || for_lines.clone().ship_lines()),
            usage: spawn_restarting("shipping usage", move || shipper.clone().ship_usage()),
        }
    }
}

impl Shipping {
    /// Stores what is left.
    pub async fn finish(self) {
        self.is_stopping.send_replace(true);
        let both = async { tokio::join!(self.lines, self.usage) };
        if tokio::time::timeout(LAST_WAIT, both).await.is_err() {
            tracing::warn!("the last logs or usage could not be stored");
        }
    }
}

/// Each run of its loops is a new sender. After a panic it numbers its batches from 1 again, and the sink must not
/// take those for repeats.
#[derive(Clone)]
struct Shipper {
    records: Arc<Records>,
    sink: Arc<dyn Sink>,
    stop: watch::Receiver<bool>,
}

impl Shipper {
    async fn ship_lines(mut self) {
        let journal = &self.records.journal;
        let mut batch = BatchId::first(new_sender());
        loop {
            // Lines come first, so that a stop waits for all of them.
            let is_last = tokio::select! {
                biased;
                () = journal.written() => false,
                _ = self.stop.wait_for(|&is_stopping| is_stopping) => true,
            };
            let lines = journal.take();
            if !lines.is_empty() {
                keep_trying("logs", || self.sink.store_lines(&lines, &batch)).await;
                batch.number += 1;
            }
            if is_last {
                return;
            }
            if !journal.is_behind() {
                tokio::time::sleep(LOG_PAUSE).await;
            }
        }
    }

    async fn ship_usage(mut self) {
        let sender = new_sender();
        for number in 1.. {
            let stop = self.stop.wait_for(|&is_stopping| is_stopping);
            let is_last = tokio::time::timeout(USAGE_PAUSE, stop).await.is_ok();
            let batch = Batch { sender: sender.clone(), number, records: self.records.meter.take() };
            if !batch.records.is_empty() {
                keep_trying("usage", || self.sink.store_usage(&batch)).await;
            }
            if is_last {
                return;
            }
        }
    }
}

fn new_sender() -> String {
    format!("{:032x}", fastrand::u128(..))
}

/// Unlike `meitner_tasks::retry`, it logs only the first failure: every router would repeat it throughout an outage.
async fn keep_trying<A: Future<Output = io::Result<()>>>(what: &str, attempt: impl Fn() -> A) {
    let Err(error) = attempt().await else { return };
    tracing::warn!("cannot store {what}, and will keep trying: {error}");
    let mut backoff = Backoff::default();
    loop {
        backoff.wait().await;
        if attempt().await.is_ok() {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use meitner_wire::logs::{Line, Stream};
    use meitner_wire::usage::Amounts;
    use tokio::sync::mpsc;

    use super::*;

    /// Reports each attempt to store usage or a line. It fails the first for usage, and panics at the line `poison`.
    struct FaultySink {
        attempts: mpsc::UnboundedSender<BatchId>,
        has_failed: parking_lot::Mutex<bool>,
    }

    #[async_trait]
    impl Sink for FaultySink {
        async fn store_lines(&self, lines: &Pages, batch: &BatchId) -> io::Result<()> {
            self.attempts.send(batch.clone()).unwrap();
            assert_ne!(lines[0].1[0].message, "poison");
            Ok(())
        }

        async fn store_usage(&self, batch: &Batch) -> io::Result<()> {
            self.attempts.send(BatchId { sender: batch.sender.clone(), number: batch.number }).unwrap();
            let has_failed = std::mem::replace(&mut *self.has_failed.lock(), true);
            if has_failed { Ok(()) } else { Err(io::Error::other("away")) }
        }
    }

    fn ship(records: &Arc<Records>) -> (Shipping, mpsc::UnboundedReceiver<BatchId>) {
        let (attempts, received) = mpsc::unbounded_channel();
        (records.ship_to(Arc::new(FaultySink { attempts, has_failed: false.into() })), received)
    }

    #[tokio::test(start_paused = true)]
    async fn lines_are_shipped_again_after_a_panic_and_are_not_taken_for_a_repeat() {
        let records = Arc::new(Records::default());
        let (_shipping, mut attempts) = ship(&records);
        let log = |text| records.journal.write(Owner::new("shop", "uid"), [Line::now("f", Stream::Stdout, None, text)]);

        log("poison");
        let before = attempts.recv().await.unwrap();
        log("next");
        let after = attempts.recv().await.unwrap();
        assert_ne!(before.sender, after.sender);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stop_waits_for_the_last_usage_which_is_repeated_under_the_same_id() {
        let records = Arc::new(Records::default());
        let (shipping, mut attempts) = ship(&records);
        records.meter.account(Owner::new("shop", "uid"), None).add(Amounts { calls: 1, ..Amounts::default() });

        shipping.finish().await;
        let failed = attempts.try_recv().unwrap();
        assert_eq!(attempts.try_recv().unwrap(), failed);
        assert!(attempts.try_recv().is_err());
    }
}
