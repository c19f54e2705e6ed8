//! The cell's log. Each line goes to the cell's own output at once, and to the console in batches.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use meitner_wire::Revision;
use meitner_wire::logs::{BatchId, LOGS_PATH, Line, RESENT, Spool, Stream};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::Console;

/// Lets a call's lines travel together, and after its answer.
const GATHER: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(1);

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

    pub fn say(&self, author: &Author, stream: Stream, request_id: Option<&str>, message: &str) {
        if self.spool.lock().push(Line::now(&author.uid, stream, request_id, message)) {
            let (request_id, gap) = request_id.map_or(("", ""), |id| (id, " "));
            let _ = writeln!(std::io::stdout(), "{request_id}{gap}[{}] {message}", author.name);
        }
        self.written.notify_one();
    }

    /// Has [`ship`](Self::ship) return once all is sent.
    pub fn close(&self) {
        self.closed.notify_one();
    }

    pub async fn ship(self: Arc<Self>, console: Console, token: String) {
        let mut id = BatchId::first(format!("{:016x}", RandomState::new().hash_one(())));
        loop {
            tokio::select! {
                biased;
                () = self.written.notified() => tokio::time::sleep(GATHER).await,
                () = self.closed.notified() => return,
            }
            let mut lines = self.spool.lock().take();
            lines.retain(|line| !line.function_uid.is_empty());
            if !lines.is_empty() {
                let batch = bytes::Bytes::from(serde_json::to_vec(&lines).unwrap_or_default());
                let mut resent = "";
                while !console.post(&format!("{LOGS_PATH}?{}{resent}", id.query()), &token, batch.clone()).await {
                    resent = RESENT;
                    tokio::time::sleep(RETRY).await;
                }
                id.number += 1;
            }
            if !self.spool.lock().is_empty() {
                self.written.notify_one();
            }
        }
    }
}
