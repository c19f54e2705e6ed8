//! The calls that wait for cells which take only so many, as those of a tenant's image do.
//!
//! Only the first call in a queue acts. It asks for as many cells as all the calls need, and takes any that has room.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::OptionFuture;
use meitner_cells::{CellError, ConnectError, Group};
use meitner_tasks::Backoff;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{Attempt, Directory};
use crate::link::Call;
use crate::table::Placement;

pub(super) const MAX_QUEUED_CALLS: usize = 1024;
/// How long a call waits for a busy cell before another is asked for.
const GROW_AFTER: Duration = Duration::from_millis(20);
/// How soon after an answer the same number of cells is asked for again.
pub(super) const ASK_AGAIN_AFTER: Duration = Duration::from_millis(500);
/// The pauses before a cell that could not be reached is tried again. A new pod is up just before its agent listens.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(16);

/// Each waiting call holds a reference, and the first holds the lock.
pub(super) type Queue = tokio::sync::Mutex<Option<Request>>;

/// A queue's last request for cells. It outlasts the call that made it, which may get a freed cell first.
pub(super) struct Request {
    count: usize,
    state: RequestState,
}

enum RequestState {
    Pending(AbortOnDropHandle<Result<(), CellError>>),
    Met { at: Instant },
    Refused(CellError),
}

impl Request {
    /// When to ask for this many cells. `None` while this request is open.
    fn next_due(&self, count: usize, now: Instant) -> Option<Instant> {
        let RequestState::Met { at } = self.state else { return None };
        Some(if count > self.count { now } else { at + ASK_AGAIN_AFTER })
    }

    /// It never returns if the answer has come before.
    async fn wait_for_answer(&mut self) {
        let RequestState::Pending(answer) = &mut self.state else { return std::future::pending().await };
        self.state = match answer.await {
            Ok(Err(refusal)) => RequestState::Refused(refusal),
            // If its task has died, the cells are asked for again.
            Ok(Ok(())) | Err(_) => RequestState::Met { at: Instant::now() },
        };
    }
}

/// One value for each group, which lasts for as long as someone holds it.
#[derive(Default)]
pub(super) struct PerGroup<T>(Mutex<HashMap<Group, Weak<T>>>);

impl<T: Default> PerGroup<T> {
    pub fn get_or_create(&self, group: &Group) -> Arc<T> {
        let mut all = self.0.lock();
        if let Some(value) = all.get(group).and_then(Weak::upgrade) {
            return value;
        }
        all.retain(|_, value| value.strong_count() > 0);
        let value = Arc::default();
        all.insert(group.clone(), Arc::downgrade(&value));
        value
    }

    pub fn contains(&self, group: &Group) -> bool {
        self.0.lock().get(group).is_some_and(|value| value.strong_count() > 0)
    }
}

impl Directory {
    pub(super) async fn open_in_turn(
        &self,
        placement: &Placement,
        calls_per_cell: usize,
        queue: &Arc<Queue>,
        last_error: &mut Option<ConnectError>,
    ) -> Result<Call, CellError> {
        let arrived = Instant::now();
        let wakeup = self.wakeups.get_or_create(&placement.group);
        // The first in the queue may need more cells for this call.
        wakeup.notify_one();
        let mut request = queue.lock().await;
        let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
        loop {
            let cells_changed = self.changed.notified();
            let reconnect_at = match self.try_each(placement, last_error).await {
                Attempt::Opened(call) => return Ok(call),
                Attempt::Unreachable => Some(Instant::now() + backoff.next_pause()),
                Attempt::NoCell => None,
            };
            if let Some(Request { state: RequestState::Refused(refusal), .. }) = &*request {
                let refusal = refusal.clone();
                *request = None;
                return Err(refusal);
            }

            let now = Instant::now();
            let running = self.calls_in(&placement.group);
            let count = (running + Arc::strong_count(queue)).div_ceil(calls_per_cell);
            let earliest = if running == 0 { now } else { arrived + GROW_AFTER };
            let due = request.as_ref().map_or(Some(now), |last| last.next_due(count, now));
            let mut ask_at = due.map(|due| due.max(earliest));
            if ask_at.take_if(|due| *due <= now).is_some() {
                let answer = AbortOnDropHandle::new(tokio::spawn(self.ask_for(placement, count)));
                *request = Some(Request { count, state: RequestState::Pending(answer) });
            }

            let timer = reconnect_at.into_iter().chain(ask_at).min().map(tokio::time::sleep_until);
            tokio::select! {
                () = wakeup.notified() => {}
                () = cells_changed => {}
                Some(()) = OptionFuture::from(request.as_mut().map(Request::wait_for_answer)) => {}
                Some(()) = OptionFuture::from(timer) => {}
            }
        }
    }
}
