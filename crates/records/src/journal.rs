//! Log lines that are not stored yet. Each tenant has a spool of its own, so one that floods drops only its own lines.

use std::collections::BTreeMap;

use meitner_telemetry::METRICS;
use meitner_wire::logs::{Line, Spool};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

/// A tenant may log as much as this many cells do at most.
const CELLS_OF_TENANT: usize = 2;
/// While all tenants together have more than this waiting, each may have only a little.
const CROWDED_BYTES: usize = 32 << 20;
const BYTES_IN_A_CROWD: usize = 32 << 10;
/// About how much is stored at once.
const BATCH_BYTES: usize = 1 << 20;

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
            if *bytes > CROWDED_BYTES && spool.bytes() > BYTES_IN_A_CROWD {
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

    pub(crate) fn is_behind(&self) -> bool {
        self.state.lock().resume_at.is_some()
    }

    pub(crate) fn take(&self) -> Pages {
        let State { spools, bytes, resume_at, .. } = &mut *self.state.lock();
        let (mut pages, mut taken, first) = (Pages::new(), 0, resume_at.take());
        for (owner, spool) in spools.iter_mut().filter(|(owner, _)| Some(*owner) >= first.as_ref()) {
            if taken >= BATCH_BYTES {
                *resume_at = Some(owner.clone());
                break;
            }
            taken += spool.bytes();
            pages.extend(Some(spool.take()).filter(|lines| !lines.is_empty()).map(|lines| (owner.clone(), lines)));
        }
        *bytes -= taken;
        spools.retain(|_, spool| !spool.is_as_new());
        if spools.values().any(|spool| !spool.is_empty()) {
            self.written.notify_one();
        }
        pages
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
        assert!(journal.state.lock().bytes < CROWDED_BYTES + (1 << 20));

        let pages = Vec::from_iter(std::iter::from_fn(|| Some(journal.take()).filter(|it| !it.is_empty())).flatten());
        assert_eq!((pages.len(), pages.last()), (31, Some(&(owner("quiet".into()), vec![line]))));
        assert!(pages[..30].iter().all(|(_, lines)| lines.last().is_some_and(|it| it.message.contains("dropped"))));
        let kept: usize = pages[..30].iter().map(|(_, lines)| lines.len() - 1).sum();
        assert_eq!((kept as u64 + METRICS.log_lines_dropped.get(), journal.state.lock().bytes), (30 * 400, 0));
    }
}
