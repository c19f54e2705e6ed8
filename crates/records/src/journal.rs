//! Log lines that are not stored yet. Each tenant has a spool of its own, so one that floods drops only its own lines.

use std::collections::BTreeMap;

use meitner_telemetry::METRICS;
use meitner_wire::logs::{Line, Spool};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

/// A tenant may log as much as this many cells do at most.
const CELLS_OF_TENANT: usize = 2;
/// While all tenants together have more than this waiting, each may have only [`TENANT_BYTES_WHEN_FULL`].
const FULL_BYTES: usize = 32 << 20;
const TENANT_BYTES_WHEN_FULL: usize = 32 << 10;
/// About how much is stored at once.
const BATCH_BYTES: usize = 1 << 20;

/// The tenant that records belong to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Owner {
    pub namespace: String,
    pub uid: String,
}

impl Owner {
    pub fn new(namespace: &str, uid: &str) -> Self {
        Self { namespace: namespace.into(), uid: uid.into() }
    }
}

/// Some tenants' lines.
pub type Pages = Vec<(Owner, Vec<Line>)>;

#[derive(Default)]
pub struct Journal {
    state: Mutex<State>,
    written: Notify,
}

#[derive(Default)]
struct State {
    spools: BTreeMap<Owner, Spool>,
    bytes: usize,
    /// Where the last batch stopped for want of room. The next goes on from there.
    resume_at: Option<Owner>,
}

impl Journal {
    pub fn write(&self, owner: Owner, lines: impl IntoIterator<Item = Line>) {
        let State { spools, bytes, .. } = &mut *self.state.lock();
        let spool = spools.entry(owner).or_insert_with(|| Spool::for_cells(CELLS_OF_TENANT));
        for line in lines {
            let size = line.size();
            if *bytes > FULL_BYTES && spool.bytes() > TENANT_BYTES_WHEN_FULL {
                spool.drop_line(line);
                METRICS.log_lines_dropped.inc();
            } else if spool.push(line) {
                *bytes += size;
            } else {
                METRICS.log_lines_dropped.inc();
            }
        }
        self.written.notify_one();
    }

    pub(crate) async fn written(&self) {
        self.written.notified().await;
    }

    /// Whether the last batch had to leave some tenants out.
    pub(crate) fn is_behind(&self) -> bool {
        self.state.lock().resume_at.is_some()
    }

    /// The next batch.
    pub(crate) fn take(&self) -> Pages {
        let State { spools, bytes, resume_at, .. } = &mut *self.state.lock();
        let first = resume_at.take();
        let mut batch = Pages::new();
        let mut taken = 0;
        for (owner, spool) in spools.iter_mut().filter(|(owner, _)| Some(*owner) >= first.as_ref()) {
            if taken >= BATCH_BYTES {
                *resume_at = Some(owner.clone());
                break;
            }
            taken += spool.bytes();
            let lines = spool.take();
            if !lines.is_empty() {
                batch.push((owner.clone(), lines));
            }
        }
        *bytes -= taken;
        spools.retain(|_, spool| !spool.is_as_new());
        if spools.values().any(|spool| !spool.is_empty()) {
            self.written.notify_one();
        }
        batch
    }
}

#[cfg(test)]
mod tests {
    use meitner_wire::logs::Stream;

    use super::*;

    #[test]
    fn floods_are_bounded_and_reported_and_cost_a_quiet_tenant_nothing() {
        let journal = Journal::default();
        let owner = |name: String| Owner { namespace: name.clone(), uid: name };
        let line = Line::now("f", Stream::Stdout, None, "x".repeat(8000));
        for flooder in 0..30 {
            journal.write(owner(flooder.to_string()), vec![line.clone(); 400]);
        }
        journal.write(owner("quiet".into()), [line.clone()]);
        assert!(journal.state.lock().bytes < FULL_BYTES + (1 << 20));

        let batches = std::iter::repeat_with(|| journal.take()).take_while(|batch| !batch.is_empty());
        let taken: Vec<_> = batches.flatten().collect();
        assert_eq!(taken.len(), 31);
        assert_eq!(taken.last(), Some(&(owner("quiet".into()), vec![line])));
        let floods = &taken[..30];
        assert!(floods.iter().all(|(_, lines)| lines.last().is_some_and(|last| last.message.contains("dropped"))));
        let kept: usize = floods.iter().map(|(_, lines)| lines.len() - 1).sum();
        assert_eq!(kept as u64 + METRICS.log_lines_dropped.get(), 30 * 400);
        assert_eq!(journal.state.lock().bytes, 0);
    }
}
