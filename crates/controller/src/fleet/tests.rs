use meitner_cells::Address;

use super::decide::{REPEAT, ROOM_INTERVAL, SLOW_START};
use super::*;

const IDLE: Duration = Duration::from_secs(300);
const ON_DEMAND: Option<Bounds> = Some(Bounds::ON_DEMAND);
const ALWAYS: Option<Bounds> = Some(Bounds { least: 1, ..Bounds::ON_DEMAND });

fn given(need: Option<Bounds>, now: Instant) -> Conditions {
    Conditions {
        need,
        is_deployed: false,
        is_crowded: false,
        room: 1,
        reserved: 0,
        idle_timeout: IDLE,
        least_life: Duration::ZERO,
        now,
    }
}

fn died(cause: &str) -> CellError {
    CellError::Died(cause.into())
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
    assert_eq!(fleet.next(&given(ON_DEMAND, now)), Action::Wait(Some(now + IDLE)));
    assert_eq!(fleet.next(&given(ON_DEMAND, now + IDLE)), Action::Rest("a".into()));
    assert_eq!(fleet.next(&given(ALWAYS, now + IDLE)), Action::Wait(None));
    assert_eq!(fleet.next(&given(None, now)), Action::Stop("a".into()));
}

#[test]
fn a_saturated_group_grows_one_cell_at_a_time_within_its_share() {
    let now = Instant::now();
    let mut fleet = with_cell(CellStatus { in_use: true, saturated: true, ..Default::default() }, now);
    assert_eq!(fleet.next(&given(ON_DEMAND, now)), Action::Start);
    assert_eq!(fleet.next(&Conditions { reserved: 1, ..given(ON_DEMAND, now) }), Action::Wait(None));
    fleet.observe("b", CellState::Starting, now);
    assert_eq!(fleet.next(&given(ON_DEMAND, now)), Action::Wait(None));
}

#[test]
fn a_cell_that_is_slow_to_start_is_reported_once_and_kept() {
    let now = Instant::now();
    let mut fleet = Fleet::default();
    fleet.observe("a", CellState::Delayed("no node".into()), now);
    assert_eq!(fleet.next(&given(ON_DEMAND, now)), Action::Wait(Some(now + SLOW_START)));
    let late = given(ON_DEMAND, now + SLOW_START);
    let cause = CellError::HeldUp { cause: "no node".into() };
    assert_eq!(fleet.next(&late), Action::Fail(cause.clone()));
    assert_eq!(cause.to_string(), "its cell has not started: no node");
    fleet.fail(cause);
    assert_eq!(fleet.next(&late), Action::Wait(None));
}

#[test]
fn a_cell_that_cannot_start_tells_the_callers_why_and_is_retried_ever_later() {
    let now = Instant::now();
    let mut fleet = Fleet::default();
    for pause in [FIRST_PAUSE, FIRST_PAUSE * 2] {
        fleet.observe("a", CellState::Starting, now);
        fleet.observe("a", CellState::Gone(Some(died("no room"))), now);
        assert_eq!((fleet.wanted, fleet.refusal.clone()), (None, Some(died("no room"))));
        fleet.want(now);
        assert_eq!(fleet.next(&given(ON_DEMAND, now)), Action::Wait(Some(now + pause)));
        assert_eq!(fleet.next(&given(ON_DEMAND, now + pause)), Action::Start);
    }
}

#[test]
fn a_burst_gets_its_cells_at_once_up_to_the_most_and_the_rest_is_forgotten() {
    let now = Instant::now();
    let mut fleet = Fleet::default();
    let given = given(Some(Bounds { most: 2, ..Bounds::ON_DEMAND }), now);
    fleet.want_many(5, now);
    for name in ["a", "b"] {
        assert_eq!((fleet.drop_excess_demand(&given), fleet.next(&given)), (false, Action::Start));
        fleet.note_start(name, now);
    }
    assert_eq!((fleet.drop_excess_demand(&given), fleet.next(&given)), (true, Action::Wait(Some(now + SLOW_START))));
}

#[test]
fn a_deployment_is_scaled_from_and_to_none_and_its_cells_are_left_to_it() {
    let now = Instant::now();
    let deployed = |need, now| Conditions { is_deployed: true, ..given(need, now) };
    let mut fleet = with_cell(CellStatus::default(), now);
    assert_eq!(fleet.next(&deployed(ALWAYS, now + IDLE)), Action::Wait(None));
    assert_eq!(fleet.next(&deployed(None, now + IDLE)), Action::Wait(None));
    assert_eq!(fleet.next(&deployed(ON_DEMAND, now + IDLE)), Action::Scale { is_awake: false });

    fleet.observe("a", CellState::Gone(None), now);
    fleet.want(now);
    assert_eq!(fleet.next(&deployed(ON_DEMAND, now)), Action::Scale { is_awake: true });
    fleet.last_scaling = Some(Scaling { at: now, is_awake: true });
    assert_eq!(fleet.next(&deployed(ON_DEMAND, now)), Action::Wait(Some(now + REPEAT)));
    fleet.observe("b", CellState::Failed(died("no image")), now);
    assert_eq!(fleet.next(&deployed(ON_DEMAND, now)), Action::Fail(died("no image")));
}

#[test]
fn a_full_host_is_asked_again_later_for_a_kept_cell_and_at_once_for_a_call() {
    let now = Instant::now();
    let mut fleet = Fleet::default();
    let full = CellError::HostFull { bound_by: "memory".into(), cells: 1 };
    fleet.note_host_full(full.clone(), false, now);
    assert_eq!(fleet.next(&given(ALWAYS, now)), Action::Wait(Some(now + ROOM_INTERVAL)));
    fleet.want(now);
    assert_eq!(fleet.next(&given(ALWAYS, now)), Action::Start);
    fleet.note_host_full(full.clone(), true, now);
    assert_eq!((fleet.wanted, fleet.refusal, fleet.fault), (None, Some(full), None));
}

#[test]
fn on_a_full_cluster_a_call_has_idle_cells_give_way_one_by_one() {
    let now = Instant::now();
    let mut fleet = Fleet::default();
    let crowded = Conditions { is_crowded: true, ..given(ALWAYS, now) };
    fleet.observe("a", CellState::Delayed("Insufficient cpu".into()), now);
    assert_eq!(fleet.next(&crowded), Action::Wait(Some(now + SLOW_START)));
    fleet.want(now);
    assert_eq!(fleet.next(&crowded), Action::MakeRoom);
    fleet.made_room_at = Some(now);
    assert_eq!(fleet.next(&crowded), Action::Wait(Some(now + ROOM_INTERVAL)));

    let spare =
        |in_use, need: Option<_>| with_cell(CellStatus { in_use, ..Default::default() }, now).spare(need.unwrap());
    assert_eq!(
        [spare(false, ON_DEMAND), spare(true, ON_DEMAND), spare(false, ALWAYS)],
        [Some((now, "a".into())), None, None]
    );
}

#[test]
fn a_cell_without_landlock_has_its_group_split_while_the_callers_go_on_waiting() {
    let now = Instant::now();
    let mut fleet = Fleet::default();
    fleet.want(now);
    fleet.note_start("a", now);
    fleet.observe("a", CellState::Failed(CellError::NoLandlock), now);
    assert!(fleet.lacks_landlock);
    assert_eq!(fleet.wanted, Some(now));
    assert_eq!(fleet.fault, None);
}

#[test]
fn the_pause_after_failures_has_a_limit_and_starts_anew_after_a_quiet_time() {
    let now = Instant::now();
    let mut fleet = Fleet::default();
    for _ in 0..100 {
        fleet.observe("a", CellState::Gone(Some(died("no room"))), now);
    }
    assert_eq!(fleet.next(&given(ALWAYS, now)), Action::Wait(Some(now + LONGEST_PAUSE)));

    let later = now + FAILURE_MEMORY;
    fleet.observe("a", CellState::Gone(Some(died("no room"))), later);
    assert_eq!(fleet.next(&given(ALWAYS, later)), Action::Wait(Some(later + FIRST_PAUSE)));
}
