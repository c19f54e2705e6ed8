//! The cells of one group, and what to do about them next. Nothing here does I/O or reads the clock.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use meitner_cells::{Bounds, CellState, NO_LANDLOCK};
use meitner_wire::CellStatus;

const NO_ROOM: &str =
    "the tenant's quota has no room for another; its quotas of pods, CPU and memory each limit its cells";
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How soon a full host is asked again for a cell that nobody waits for, and a full cluster loses another idle one.
const ROOM_RETRY: Duration = Duration::from_secs(2);
/// Failures further apart than this are not a series.
const FAILURE_MEMORY: Duration = Duration::from_secs(30);

/// How long a request for a cell waits for the function that it is for: a router's watch may be ahead of the controller's.
const WATCH_LAG: Duration = Duration::from_secs(3);

/// A cell that takes longer than this to start is reported. It is left to go on: a node may be on its way.
const SLOW_START: Duration = Duration::from_secs(60);

/// How soon a Deployment is told the same again, if its cells show no sign of it.
const REPEAT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Fleet {
    /// By name.
    pub cells: BTreeMap<String, Cell>,
    /// Since when a call or a deploy has been waiting for a cell to be up.
    pub wanted: Option<Instant>,
    /// How many more cells routers have calls for.
    owed: usize,
    /// When its Deployment was last scaled, and whether up.
    pub scaled: Option<(Instant, bool)>,
    /// Why the last request for a cell was not met.
    pub refusal: Option<String>,
    /// Why the group cannot get a cell, until it has one or needs none.
    pub trouble: Option<String>,
    /// Why the last attempt to stop a cell failed.
    pub unstoppable: Option<String>,
    /// A cell has found that it cannot keep functions apart, and the group has yet to be split.
    pub lacks_landlock: bool,
    /// When another group's cell last had to give way to it.
    pub made_room: Option<Instant>,
    /// When the host last had no room for another of its cells.
    turned_away: Option<Instant>,
    /// How many cells have failed in a row, and when the last did.
    failures: Option<(u32, Instant)>,
}

pub struct Cell {
    pub state: CellState,
    status: CellStatus,
    /// When it came up, or its status last changed.
    since: Instant,
    seen_at: Instant,
    /// Its agent takes no new calls.
    retired: bool,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    /// Tell those who wait that a cell is up, or why none will be.
    Answer(Option<String>),
    /// The same, and put it on the record.
    Complain(String),
    Start,
    Stop(String),
    /// Have another group give up an idle cell.
    MakeRoom,
    /// Have its Deployment run at least one cell, or none.
    Scale(bool),
    /// Until something changes, or this time.
    Wait(Option<Instant>),
    /// There is nothing to look after.
    Finish,
}

pub struct Circumstances {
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

impl Cell {
    pub fn is_up(&self) -> bool {
        matches!(self.state, CellState::Up(_))
    }

    fn failure(&self) -> Option<&String> {
        if let CellState::Failed(cause) = &self.state { Some(cause) } else { None }
    }

    /// When it will have been idle for long enough, unless it is in use or starting.
    fn idle_at(&self, given: &Circumstances) -> Option<Instant> {
        let is_idle = self.is_up() && !self.status.in_use || self.failure().is_some();
        Some(self.since.checked_add(given.idle_timeout)?.max(self.seen_at.checked_add(given.least_life)?))
            .filter(|_| is_idle)
    }
}

impl Fleet {
    /// The cells that have not been told to stop.
    pub fn running(&self) -> impl Iterator<Item = (&String, &Cell)> + Clone {
        self.cells.iter().filter(|(_, cell)| cell.state != CellState::Stopping)
    }

    pub fn observe(&mut self, name: &str, state: CellState, now: Instant) {
        let known = self.cells.get(name).map(|cell| cell.state.clone());
        if let CellState::Gone(Some(cause)) | CellState::Failed(cause) = &state
            && !matches!(known, Some(CellState::Failed(_) | CellState::Stopping))
        {
            let recent = self.failures.filter(|&(_, last)| now - last < FAILURE_MEMORY);
            self.failures = Some((recent.map_or(0, |(count, _)| count).saturating_add(1), now));
            self.owed = 0;
            if cause.contains(NO_LANDLOCK) {
                self.lacks_landlock = true;
            } else if matches!(known, Some(CellState::Starting | CellState::Delayed(_))) && self.running().count() == 1
            {
                self.complain(cause.clone());
            }
        }
        match state {
            CellState::Gone(_) => return drop(self.cells.remove(name)),
            CellState::Up(_) => self.trouble = None,
            _ => {}
        }
        let new = || Cell {
            state: CellState::Starting,
            status: CellStatus::default(),
            since: now,
            seen_at: now,
            retired: false,
        };
        let cell = self.cells.entry(name.into()).or_insert_with(new);
        // A watch may be behind what the controller itself has done.
        if cell.state != state && cell.state != CellState::Stopping {
            cell.retired |= cell.is_up() && matches!(state, CellState::Failed(_));
            (cell.state, cell.since) = (state, now);
        }
    }

    pub fn report(&mut self, name: &str, status: CellStatus, now: Instant) {
        if let Some(cell) = self.cells.get_mut(name) {
            (cell.status, cell.since) = (status, now);
        }
    }

    pub fn retire(&mut self, name: &str) {
        if let Some(cell) = self.cells.get_mut(name) {
            cell.retired = true;
        }
    }

    pub fn answer(&mut self, refusal: Option<String>) {
        (self.wanted, self.refusal) = (None, refusal);
    }

    pub fn complain(&mut self, cause: String) {
        self.trouble = Some(cause.clone());
        self.answer(Some(cause));
    }

    /// The host is full. That is no fault of the group's, and so does not go on the record.
    pub fn turn_away(&mut self, cause: String, was_awaited: bool, now: Instant) {
        self.turned_away = Some(now);
        if was_awaited {
            self.answer(Some(cause));
        }
    }

    pub fn want(&mut self, now: Instant) {
        self.wanted.get_or_insert(now);
    }

    /// A router has calls for this many cells.
    pub fn want_many(&mut self, count: usize, now: Instant) {
        self.want(now);
        self.owed = count.saturating_sub(self.running().filter(|(_, cell)| !cell.retired).count());
    }

    pub fn begin(&mut self, name: &str, now: Instant) {
        self.owed = self.owed.saturating_sub(1);
        self.observe(name, CellState::Starting, now);
    }

    /// What cannot be started now is not started later, when the calls may be over.
    pub fn forgive(&mut self, given: &Circumstances) -> bool {
        let is_full = given.room == 0 || given.need.is_none_or(|need| self.running().count() >= need.most);
        is_full && std::mem::take(&mut self.owed) > 0
    }

    /// The cell that has been without instances for longest, and since when, if it need not be kept.
    pub fn spare(&self, need: Bounds) -> Option<(Instant, String)> {
        let staying = self.running().filter(|(_, cell)| !cell.retired);
        let has_spare = staying.clone().count() > need.least.max(need.retained) && self.wanted.is_none();
        let idle = staying.filter(|(_, cell)| has_spare && cell.is_up() && !cell.status.in_use);
        idle.map(|(name, cell)| (cell.since, name.clone())).min()
    }

    /// Gives up a warm cell, for another group.
    pub fn hand_over(&mut self) -> Option<String> {
        let (name, cell) = self.cells.iter_mut().find(|(_, cell)| cell.is_up() && !cell.retired)?;
        cell.state = CellState::Stopping;
        Some(name.clone())
    }

    pub fn next(&self, given: &Circumstances) -> Action {
        // A Deployment would replace a failed cell at once, so Kubernetes first gets time to restart it.
        let is_spent = |cell: &Cell| match given.is_deployed {
            true => cell.retired || cell.failure().is_some() && given.now >= cell.since + SLOW_START,
            false => cell.retired || cell.failure().is_some() || given.need.is_none(),
        };
        if let Some((name, _)) = self.running().find(|(_, cell)| is_spent(cell)) {
            return Action::Stop(name.clone());
        }
        let has_one_up = self.running().any(|(_, cell)| cell.is_up());
        let mut plans = match (given.need, self.wanted) {
            (None, Some(since)) => {
                vec![(since + WATCH_LAG, Action::Answer(Some("no function of a tenant uses its environment".into())))]
            }
            (None, None) => Vec::new(),
            (Some(_), Some(_)) if has_one_up => return Action::Answer(None),
            (Some(need), _) if given.is_deployed => self.plan_scaling(need, has_one_up, given),
            (Some(_), Some(_)) if self.cells.is_empty() && given.room == 0 => {
                return Action::Answer(Some(NO_ROOM.into()));
            }
            (Some(need), _) => self.plan_cells(need, has_one_up, given),
        };
        if given.is_crowded && given.need.is_some() && self.wanted.is_some() {
            plans.push((self.made_room.map_or(given.now, |last| last + ROOM_RETRY), Action::MakeRoom));
        }
        match plans.into_iter().min_by_key(|&(due, _)| due) {
            Some((due, action)) if due <= given.now => action,
            Some((due, _)) => Action::Wait(Some(due)),
            // No change of this group's own tells when another's cell makes room.
            None if given.need.is_some_and(|need| self.running().count() < need.least) => {
                Action::Wait(Some(given.now + LONGEST_PAUSE))
            }
            None if !self.cells.is_empty() || self.trouble.is_some() => Action::Wait(None),
            None => match self.failures.map(|(_, last)| last + FAILURE_MEMORY).filter(|&end| end > given.now) {
                Some(forgotten) => Action::Wait(Some(forgotten)),
                None => Action::Finish,
            },
        }
    }

    /// Each action with its time.
    fn plan_cells(&self, need: Bounds, has_one_up: bool, given: &Circumstances) -> Vec<(Instant, Action)> {
        let count = self.running().count();
        let is_saturated = count > 0 && self.running().all(|(_, cell)| cell.status.saturated);
        let is_short = count < need.least.max(self.wanted.is_some().into())
            || self.owed > 0
            || is_saturated && given.room > given.reserved;
        let may_start = is_short && given.room > 0 && count < need.most;
        let start = may_start.then(|| (self.may_start_at().unwrap_or(given.now), Action::Start));
        let spare = self.running().filter(|_| count > need.least.max(need.retained));
        let stops = spare.filter_map(|(name, cell)| Some((cell.idle_at(given)?, Action::Stop(name.clone()))));
        start.into_iter().chain(stops).chain(self.slow_start().filter(|_| !has_one_up)).collect()
    }

    /// The autoscaler does all but go from and to none.
    fn plan_scaling(&self, need: Bounds, has_one_up: bool, given: &Circumstances) -> Vec<(Instant, Action)> {
        let scale = |is_awake, due: Instant, pause| {
            let repeat = self.scaled.filter(|&(_, was_awake)| was_awake == is_awake).map(|(at, _)| at + pause);
            (repeat.map_or(due, |repeat| repeat.max(due)), Action::Scale(is_awake))
        };
        let idle: Option<Vec<_>> = self.running().map(|(_, cell)| cell.idle_at(given)).collect();
        let mut plans = Vec::from_iter(
            self.running()
                .filter(|(_, cell)| cell.failure().is_some())
                .map(|(name, cell)| (cell.since + SLOW_START, Action::Stop(name.clone()))),
        );
        plans.extend(self.slow_start().filter(|_| !has_one_up));
        match (self.wanted, self.running().next()) {
            (Some(since), first) => {
                let failure = first.and_then(|(_, cell)| cell.failure()).map(|cause| (given.now, cause.clone()));
                let (due, cause) =
                    failure.unwrap_or((since + SLOW_START, "its Deployment has no pod that is ready".into()));
                plans.extend([scale(true, given.now, REPEAT), (due, Action::Complain(cause))]);
            }
            (None, None) if need.least > 0 => plans.push(scale(true, given.now, LONGEST_PAUSE)),
            (None, _) if need.least > 0 => {}
            (None, _) => plans.extend(idle.into_iter().flatten().max().map(|due| scale(false, due, REPEAT))),
        }
        plans
    }

    fn slow_start(&self) -> Option<(Instant, Action)> {
        let (_, cell) = self.running().next().filter(|_| self.wanted.is_some() || self.trouble.is_none())?;
        let cause = match &cell.state {
            CellState::Delayed(why) | CellState::Failed(why) => format!("its cell has not started: {why}"),
            _ => format!("its cell has not started within {} s", SLOW_START.as_secs()),
        };
        Some((cell.since + SLOW_START, Action::Complain(cause)))
    }

    fn may_start_at(&self) -> Option<Instant> {
        let pause = |count: u32| FIRST_PAUSE.saturating_mul(2u32.saturating_pow(count - 1)).min(LONGEST_PAUSE);
        let after_failures = self.failures.map(|(count, last)| last + pause(count));
        let after_refusal = self.turned_away.filter(|_| self.wanted.is_none()).map(|last| last + ROOM_RETRY);
        after_failures.max(after_refusal)
    }
}

#[cfg(test)]
mod tests;
