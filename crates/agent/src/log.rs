//! The cell's log. Each line goes to the cell's own output at once, and to the console in batches.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use meitner_tasks::Backoff;
use meitner_wire::Revision;
use meitner_wire::logs::{BatchId, LOGS_PATH, Line, RESENT, Spool, Stream};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::ConsoleClient;
use crate::console::Delivery;

/// Lets a call's lines travel together, and after its answer.
const BATCH_DELAY: Duration = Duration::from_millis(50);

/// Whose lines they are.
#[derive(Clone)]
pub struct Author {
    name: String,
    /// Empty for what is no function. Its lines go to the cell's output alone.
    uid: String,
}

impl Author {
    pub fn runtime() -> Self {
        Self { name: "runtime".into(), uid: String::new() }
    }

    pub fn of(revision: &Revision) -> Self {
        Self { name: revision.function.clone(), uid: revision.uid.clone() }
    }
}

pub struct Log {
    spool: Mutex<Spool>,
    written: Notify,
    closed: Notify,
}

impl Log {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { spool: Mutex::new(Spool::for_cells(1)), written: Notify::new(), closed: Notify::new() })
    }

    pub fn write(&self, author: &Author, stream: Stream, request_id: Option<&str>, message: &str) {
        if self.spool.lock().push(Line::now(&author.uid, stream, request_id, message)) {
            let gap = if request_id.is_some() { " " } else { "" };
            let request_id = request_id.unwrap_or_default();
            let _ = writeln!(std::io::stdout(), "{request_id}{gap}[{}] {message}", author.name);
        }
        self.written.notify_one();
    }

    /// Has [`ship`](Self::ship) return once all is sent.
    pub fn close(&self) {
        self.closed.notify_one();
    }

    pub async fn ship(self: Arc<Self>, console: ConsoleClient, token: String) {
        let mut id = BatchId::first(format!("{:016x}", RandomState::new().hash_one(())));
        loop {
            tokio::select! {
                biased;
                () = self.written.notified() => tokio::time::sleep(BATCH_DELAY).await,
                () = self.closed.notified() => return,
            }
            let mut lines = self.spool.lock().take();
            lines.retain(|line| !line.function_uid.is_empty());
            if !lines.is_empty() {
                send_batch(&console, &token, &id, &lines).await;
                id.number += 1;
            }
            if !self.spool.lock().is_empty() {
                self.written.notify_one();
            }
        }
    }
}

/// Repeats it until the console has it. The batch's id makes a repeat count once.
async fn send_batch(console: &ConsoleClient, token: &str, id: &BatchId, lines: &[Line]) {
    let body = Bytes::from(serde_json::to_vec(lines).unwrap_or_default());
    let mut backoff = Backoff::default();
    let mut resent = "";
    loop {
        let path = format!("{LOGS_PATH}?{}{resent}", id.query());
        if console.post(&path, token, body.clone()).await == Delivery::Settled {
            return;
        }
        resent = RESENT;
        backoff.wait().await;
    }
}
