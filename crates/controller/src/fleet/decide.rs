//! What to do next about the cells of one group.

use std::time::{Duration, Instant};

use meitner_cells::{Bounds, CellError, CellState};

use super::{Cell, FAILURE_MEMORY, Fleet, LONGEST_PAUSE};

/// How often a full host is asked for a cell that nobody waits for, and a full cluster loses another idle one.
pub(super) const ROOM_INTERVAL: Duration = Duration::from_secs(2);
/// How long a request for a cell waits for its function to be known: a router's watch may be ahead of the controller's.
const WATCH_LAG: Duration = Duration::from_secs(3);
/// A cell that takes longer than this to start is reported. It is left to go on, since a node may be on its way.
pub(super) const SLOW_START: Duration = Duration::from_secs(60);
/// How soon a Deployment is told the same again, if its cells show no sign of it.
pub(super) const REPEAT: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq)]
pub enum Action {
    /// See [`Fleet::answer`].
    Answer(Option<CellError>),
    /// See [`Fleet::fail`].
    Fail(CellError),
    Start,
    Stop(String),
    /// It has been idle for long enough. See [`Cells::rest`](meitner_cells::Cells::rest).
    Rest(String),
    /// Have another group give up an idle cell.
    MakeRoom,
    /// Have its Deployment run at least one cell, or none.
    Scale {
        is_awake: bool,
    },
    /// Until something changes, or this time.
    Wait(Option<Instant>),
    /// There is nothing to look after.
    Finish,
}

/// All that a decision depends on, besides the fleet itself.
pub struct Conditions {
    /// `None` if nothing needs the group.
    pub need: Option<Bounds>,
    pub is_deployed: bool,
    /// One of its cells cannot start until some other has gone.
    pub is_crowded: bool,
    /// How many more cells fit the tenant's quota.
    pub room: usize,
    /// How many of those to leave for its other environments.
    pub reserved: usize,
    pub idle_timeout: Duration,
    /// How long a new cell is kept, even if it is never used.
    pub least_life: Duration,
    pub now: Instant,
}

/// An action that is to be taken at a time, unless something changes before.
struct Scheduled {
    due: Instant,
    action: Action,
}

impl Action {
    fn at(self, due: Instant) -> Scheduled {
        Scheduled { due, action: self }
    }
}

impl Cell {
    /// When it will have been idle for long enough, unless it is in use or starting.
    fn expires_at(&self, conditions: &Conditions) -> Option<Instant> {
        if !self.is_idle() && !self.has_failed() {
            return None;
        }
        let idle_enough = self.since.checked_add(conditions.idle_timeout)?;
        let old_enough = self.first_seen_at.checked_add(conditions.least_life)?;
        Some(idle_enough.max(old_enough))
    }

    fn must_stop(&self, conditions: &Conditions) -> bool {
        if self.is_retired {
            true
        } else if conditions.is_deployed {
            // A Deployment would replace a failed cell at once, so Kubernetes first gets time to restart it.
            self.has_failed() && conditions.now >= self.since + SLOW_START
        } else {
            self.has_failed() || conditions.need.is_none()
        }
    }
}

impl Fleet {
    pub fn next(&self, conditions: &Conditions) -> Action {
        if let Some((name, _)) = self.running().find(|(_, cell)| cell.must_stop(conditions)) {
            return Action::Stop(name.clone());
        }
        let mut schedule = match (conditions.need, self.wanted) {
            (None, Some(since)) => vec![Action::Answer(Some(CellError::NotNeeded)).at(since + WATCH_LAG)],
            (None, None) => Vec::new(),
            (Some(_), Some(_)) if self.has_one_up() => return Action::Answer(None),
            (Some(need), _) if conditions.is_deployed => self.schedule_scaling(need, conditions),
            (Some(_), Some(_)) if self.cells.is_empty() && conditions.room == 0 => {
                return Action::Answer(Some(CellError::OverQuota));
            }
            (Some(need), _) => self.schedule_cells(need, conditions),
        };
        if conditions.is_crowded && conditions.need.is_some() && self.wanted.is_some() {
            let due = self.made_room_at.map_or(conditions.now, |last| last + ROOM_INTERVAL);
            schedule.push(Action::MakeRoom.at(due));
        }
        match schedule.into_iter().min_by_key(|scheduled| scheduled.due) {
            Some(first) if first.due <= conditions.now => first.action,
            Some(first) => Action::Wait(Some(first.due)),
            None => self.wait_or_finish(conditions),
        }
    }

    fn has_one_up(&self) -> bool {
        self.cells.values().any(Cell::is_up)
    }

    fn wait_or_finish(&self, conditions: &Conditions) -> Action {
        if conditions.need.is_some_and(|need| self.running().count() < need.least) {
            // It is short of room, and is not woken when another group's cell goes.
            return Action::Wait(Some(conditions.now + LONGEST_PAUSE));
        }
        if !self.cells.is_empty() || self.fault.is_some() {
            return Action::Wait(None);
        }
        match self.failures.as_ref().map(|series| series.last_at + FAILURE_MEMORY) {
            Some(forgotten_at) if forgotten_at > conditions.now => Action::Wait(Some(forgotten_at)),
            _ => Action::Finish,
        }
    }

    /// For a group whose cells the controller starts and stops one by one.
    fn schedule_cells(&self, need: Bounds, conditions: &Conditions) -> Vec<Scheduled> {
        let count = self.running().count();
        let least = if self.wanted.is_some() { need.least.max(1) } else { need.least };
        let is_saturated = count > 0 && self.running().all(|(_, cell)| cell.status.saturated);
        let may_grow = conditions.room > conditions.reserved;
        let is_short = count < least || self.unmet_demand > 0 || (is_saturated && may_grow);

        let mut schedule = Vec::new();
        if is_short && conditions.room > 0 && count < need.most {
            schedule.push(Action::Start.at(self.may_start_at().unwrap_or(conditions.now)));
        }
        if count > need.least.max(need.retained) {
            for (name, cell) in self.running() {
                if let Some(due) = cell.expires_at(conditions) {
                    schedule.push(Action::Rest(name.clone()).at(due));
                }
            }
        }
        schedule.extend(self.slow_start());
        schedule
    }

    /// For a Deployment, whose autoscaler does all but go from and to none.
    fn schedule_scaling(&self, need: Bounds, conditions: &Conditions) -> Vec<Scheduled> {
        let now = conditions.now;
        let failed = self.running().filter(|(_, cell)| cell.has_failed());
        let mut schedule: Vec<_> =
            failed.map(|(name, cell)| Action::Stop(name.clone()).at(cell.since + SLOW_START)).collect();
        schedule.extend(self.slow_start());

        let first_cell = self.running().next().map(|(_, cell)| cell);
        if let Some(since) = self.wanted {
            schedule.push(self.scale(true, now, REPEAT));
            schedule.push(match first_cell.and_then(|cell| cell.state.failure()) {
                Some(cause) => Action::Fail(cause.clone()).at(now),
                None => Action::Fail(CellError::NoReadyPod).at(since + SLOW_START),
            });
        } else if need.least > 0 {
            if first_cell.is_none() {
                schedule.push(self.scale(true, now, LONGEST_PAUSE));
            }
        } else if let Some(due) = self.all_expire_at(conditions) {
            schedule.push(self.scale(false, due, REPEAT));
        }
        schedule
    }

    /// No sooner than `due`, nor than `pause` after the Deployment was last told the same.
    fn scale(&self, is_awake: bool, due: Instant, pause: Duration) -> Scheduled {
        let due = match self.last_scaling {
            Some(last) if last.is_awake == is_awake => due.max(last.at + pause),
            _ => due,
        };
        Action::Scale { is_awake }.at(due)
    }

    /// `None` if there is no cell, or one is in use or starting.
    fn all_expire_at(&self, conditions: &Conditions) -> Option<Instant> {
        let each: Option<Vec<_>> = self.running().map(|(_, cell)| cell.expires_at(conditions)).collect();
        each?.into_iter().max()
    }

    /// It is reported once, and again to each caller who comes to wait.
    fn slow_start(&self) -> Option<Scheduled> {
        let is_reported = self.fault.is_some() && self.wanted.is_none();
        if is_reported || self.has_one_up() {
            return None;
        }
        let (_, cell) = self.running().next()?;
        let cause = match &cell.state {
            CellState::Delayed(reason) => CellError::HeldUp { cause: reason.clone() },
            CellState::Failed(cause) => CellError::HeldUp { cause: cause.to_string() },
            _ => CellError::StartTimedOut { seconds: SLOW_START.as_secs() },
        };
        Some(Action::Fail(cause).at(cell.since + SLOW_START))
    }

    fn may_start_at(&self) -> Option<Instant> {
        let after_failures = self.failures.as_ref().map(|series| series.next_start_at);
        let after_full_host = self.host_full_at.filter(|_| self.wanted.is_none()).map(|last| last + ROOM_INTERVAL);
        after_failures.max(after_full_host)
    }
}
