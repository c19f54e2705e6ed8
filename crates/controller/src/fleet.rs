//! The cells of one group, and what to do about them next. Nothing here does I/O or reads the clock.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use meitner_cells::CellState;
use meitner_wire::CellStatus;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Failures further apart than this are not a series.
const FAILURE_MEMORY: Duration = Duration::from_secs(30);

/// How long a wish for a cell waits for the function that it is for: a router's watch may be ahead of the controller's.
const WATCH_LAG: Duration = Duration::from_secs(3);

/// A cell that takes longer than this to start is reported. It is left to go on: a node may be on its way.
const SLOW_START: Duration = Duration::from_secs(60);

/// What a tenant's objects ask of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    None,
    OnDemand,
    Always,
}

#[derive(Default)]
pub struct Fleet {
    /// By name.
    pub cells: BTreeMap<String, Cell>,
    /// Since when a call or a deploy has been waiting for a cell to be up.
    pub wanted: Option<Instant>,
    /// Why the last wish for a cell was not met.
    pub refusal: Option<String>,
    /// Why the group cannot get a cell, until it has one or needs none.
    pub trouble: Option<String>,
    /// Why the last attempt to stop a cell failed.
    pub unstoppable: Option<String>,
    /// How many cells have failed in a row, and when the last did.
    failures: Option<(u32, Instant)>,
}

pub struct Cell {
    pub state: CellState,
    status: CellStatus,
    /// When it came up, or its status last changed.
    since: Instant,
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
    /// Until something changes, or this time.
    Wait(Option<Instant>),
    /// There is nothing to look after.
    Finish,
}

pub struct Circumstances {
    pub need: Need,
    /// How many more cells fit the tenant's quota.
    pub room: usize,
    /// How many of those to leave for its other environments.
    pub reserved: usize,
    pub idle_timeout: Duration,
    pub now: Instant,
}

impl Cell {
    pub fn is_up(&self) -> bool {
        matches!(self.state, CellState::Up(_))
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
            if matches!(known, Some(CellState::Starting | CellState::Delayed(_))) && self.running().count() == 1 {
                self.complain(cause.clone());
            }
        }
        match state {
            CellState::Gone(_) => return drop(self.cells.remove(name)),
            CellState::Up(_) => self.trouble = None,
            _ => {}
        }
        let new = || Cell { state: CellState::Starting, status: CellStatus::default(), since: now, retired: false };
        let cell = self.cells.entry(name.into()).or_insert_with(new);
        // A watch may be behind what the controller itself has done.
        if cell.state != state && cell.state != CellState::Stopping {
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

    pub fn want(&mut self, now: Instant) {
        self.wanted.get_or_insert(now);
    }

    pub fn next(&self, given: &Circumstances) -> Action {
        let running = self.running();
        let is_spent = |cell: &Cell| cell.retired || matches!(cell.state, CellState::Failed(_));
        if let Some((name, _)) = running.clone().find(|(_, cell)| is_spent(cell) || given.need == Need::None) {
            return Action::Stop(name.clone());
        }
        let count = running.clone().count();
        if let Some(since) = self.wanted {
            if given.need == Need::None && given.now < since + WATCH_LAG {
                return Action::Wait(Some(since + WATCH_LAG));
            } else if given.need == Need::None {
                return Action::Answer(Some("no function of a tenant uses its environment".into()));
            } else if running.clone().any(|(_, cell)| cell.is_up()) {
                return Action::Answer(None);
            } else if self.cells.is_empty() && given.room == 0 {
                return Action::Answer(Some("the tenant's quota has no room for another".into()));
            }
        }

        if let Some((_, cell)) = running.clone().next().filter(|_| running.clone().all(|(_, cell)| !cell.is_up()))
            && (self.wanted.is_some() || self.trouble.is_none())
        {
            return match &cell.state {
                _ if given.now < cell.since + SLOW_START => Action::Wait(Some(cell.since + SLOW_START)),
                CellState::Delayed(why) => Action::Complain(format!("its cell has not started: {why}")),
                _ => Action::Complain(format!("its cell has not started within {} s", SLOW_START.as_secs())),
            };
        }

        let is_short = match count {
            0 => (self.wanted.is_some() || given.need == Need::Always) && given.room > 0,
            _ => running.clone().all(|(_, cell)| cell.status.saturated) && given.room > given.reserved,
        };
        let start = is_short.then(|| (self.may_start_at().unwrap_or(given.now), Action::Start));
        let idle = running
            .filter(|(_, cell)| cell.is_up() && !cell.status.in_use && (count > 1 || given.need != Need::Always));
        let stops = idle
            .filter_map(|(name, cell)| Some((cell.since.checked_add(given.idle_timeout)?, Action::Stop(name.clone()))));

        match start.into_iter().chain(stops).min_by_key(|&(due, _)| due) {
            Some((due, action)) if due <= given.now => action,
            Some((due, _)) => Action::Wait(Some(due)),
            // No change of this group's own tells when another's cell makes room.
            None if self.cells.is_empty() && given.need == Need::Always => {
                Action::Wait(Some(given.now + LONGEST_PAUSE))
            }
            None if !self.cells.is_empty() || self.trouble.is_some() => Action::Wait(None),
            None => match self.failures.map(|(_, last)| last + FAILURE_MEMORY).filter(|&end| end > given.now) {
                Some(forgotten) => Action::Wait(Some(forgotten)),
                None => Action::Finish,
            },
        }
    }

    fn may_start_at(&self) -> Option<Instant> {
        let (count, last) = self.failures?;
        Some(last + FIRST_PAUSE.saturating_mul(2u32.saturating_pow(count - 1)).min(LONGEST_PAUSE))
    }
}

#[cfg(test)]
mod tests {
    use meitner_cells::Address;

    use super::*;

    const IDLE: Duration = Duration::from_secs(300);

    fn given(need: Need, now: Instant) -> Circumstances {
        Circumstances { need, room: 1, reserved: 0, idle_timeout: IDLE, now }
    }

    fn with_cell(status: CellStatus, now: Instant) -> Fleet {
        let mut fleet = Fleet::default();
        fleet.observe("a", CellState::Up(Address::Abstract("a".into())), now);
        fleet.report("a", status, now);
        fleet
    }

    #[test]
    fn an_idle_cell_is_stopped_unless_one_must_be_kept() {
        let now = Instant::now();
        let fleet = with_cell(CellStatus::default(), now);
        assert_eq!(fleet.next(&given(Need::OnDemand, now)), Action::Wait(Some(now + IDLE)));
        assert_eq!(fleet.next(&given(Need::OnDemand, now + IDLE)), Action::Stop("a".into()));
        assert_eq!(fleet.next(&given(Need::Always, now + IDLE)), Action::Wait(None));
        assert_eq!(fleet.next(&given(Need::None, now)), Action::Stop("a".into()));
    }

    #[test]
    fn a_saturated_group_grows_one_cell_at_a_time_within_its_share() {
        let now = Instant::now();
        let mut fleet = with_cell(CellStatus { in_use: true, saturated: true }, now);
        assert_eq!(fleet.next(&given(Need::OnDemand, now)), Action::Start);
        assert_eq!(fleet.next(&Circumstances { reserved: 1, ..given(Need::OnDemand, now) }), Action::Wait(None));
        fleet.observe("b", CellState::Starting, now);
        assert_eq!(fleet.next(&given(Need::OnDemand, now)), Action::Wait(None));
    }

    #[test]
    fn a_cell_that_is_slow_to_start_is_reported_once_and_kept() {
        let (now, mut fleet) = (Instant::now(), Fleet::default());
        fleet.observe("a", CellState::Delayed("no node".into()), now);
        assert_eq!(fleet.next(&given(Need::OnDemand, now)), Action::Wait(Some(now + SLOW_START)));
        let late = given(Need::OnDemand, now + SLOW_START);
        assert_eq!(fleet.next(&late), Action::Complain("its cell has not started: no node".into()));
        fleet.complain("no node".into());
        assert_eq!(fleet.next(&late), Action::Wait(None));
    }

    #[test]
    fn a_cell_that_cannot_start_tells_the_callers_why_and_is_retried_ever_later() {
        let (now, mut fleet) = (Instant::now(), Fleet::default());
        for pause in [FIRST_PAUSE, FIRST_PAUSE * 2] {
            fleet.observe("a", CellState::Starting, now);
            fleet.observe("a", CellState::Gone(Some("no room".into())), now);
            assert_eq!((fleet.wanted, fleet.refusal.as_deref()), (None, Some("no room")));
            fleet.want(now);
            assert_eq!(fleet.next(&given(Need::OnDemand, now)), Action::Wait(Some(now + pause)));
            assert_eq!(fleet.next(&given(Need::OnDemand, now + pause)), Action::Start);
        }
    }
}
