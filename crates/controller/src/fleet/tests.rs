use meitner_cells::Address;

use super::*;

const IDLE: Duration = Duration::from_secs(300);
const ON_DEMAND: Option<Bounds> = Some(Bounds::ON_DEMAND);
const ALWAYS: Option<Bounds> = Some(Bounds { least: 1, ..Bounds::ON_DEMAND });

fn given(need: Option<Bounds>, now: Instant) -> Circumstances {
    Circumstances {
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
    assert_eq!(fleet.next(&given(ON_DEMAND, now + IDLE)), Action::Stop("a".into()));
    assert_eq!(fleet.next(&given(ALWAYS, now + IDLE)), Action::Wait(None));
    assert_eq!(fleet.next(&given(None, now)), Action::Stop("a".into()));
}

#[test]
fn a_saturated_group_grows_one_cell_at_a_time_within_its_share() {
    let now = Instant::now();
    let mut fleet = with_cell(CellStatus { in_use: true, saturated: true }, now);
    assert_eq!(fleet.next(&given(ON_DEMAND, now)), Action::Start);
    assert_eq!(fleet.next(&Circumstances { reserved: 1, ..given(ON_DEMAND, now) }), Action::Wait(None));
    fleet.observe("b", CellState::Starting, now);
    assert_eq!(fleet.next(&given(ON_DEMAND, now)), Action::Wait(None));
}

#[test]
fn a_cell_that_is_slow_to_start_is_reported_once_and_kept() {
    let (now, mut fleet) = (Instant::now(), Fleet::default());
    fleet.observe("a", CellState::Delayed("no node".into()), now);
    assert_eq!(fleet.next(&given(ON_DEMAND, now)), Action::Wait(Some(now + SLOW_START)));
    let late = given(ON_DEMAND, now + SLOW_START);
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
        assert_eq!(fleet.next(&given(ON_DEMAND, now)), Action::Wait(Some(now + pause)));
        assert_eq!(fleet.next(&given(ON_DEMAND, now + pause)), Action::Start);
    }
}

#[test]
fn a_burst_gets_its_cells_at_once_up_to_the_most_and_the_rest_is_forgotten() {
    let (now, mut fleet) = (Instant::now(), Fleet::default());
    let given = given(Some(Bounds { most: 2, ..Bounds::ON_DEMAND }), now);
    fleet.want_many(5, now);
    for name in ["a", "b"] {
        assert_eq!((fleet.forgive(&given), fleet.next(&given)), (false, Action::Start));
        fleet.begin(name, now);
    }
    assert_eq!((fleet.forgive(&given), fleet.next(&given)), (true, Action::Wait(Some(now + SLOW_START))));
}

#[test]
fn a_deployment_is_scaled_from_and_to_none_and_its_cells_are_left_to_it() {
    let now = Instant::now();
    let deployed = |need, now| Circumstances { is_deployed: true, ..given(need, now) };
    let mut fleet = with_cell(CellStatus::default(), now);
    assert_eq!(fleet.next(&deployed(ALWAYS, now + IDLE)), Action::Wait(None));
    assert_eq!(fleet.next(&deployed(None, now + IDLE)), Action::Wait(None));
    assert_eq!(fleet.next(&deployed(ON_DEMAND, now + IDLE)), Action::Scale(false));

    fleet.observe("a", CellState::Gone(None), now);
    fleet.want(now);
    assert_eq!(fleet.next(&deployed(ON_DEMAND, now)), Action::Scale(true));
    fleet.scaled = Some((now, true));
    assert_eq!(fleet.next(&deployed(ON_DEMAND, now)), Action::Wait(Some(now + REPEAT)));
    fleet.observe("b", CellState::Failed("no image".into()), now);
    assert_eq!(fleet.next(&deployed(ON_DEMAND, now)), Action::Complain("no image".into()));
}

#[test]
fn a_full_host_is_asked_again_later_for_a_kept_cell_and_at_once_for_a_call() {
    let (now, mut fleet) = (Instant::now(), Fleet::default());
    fleet.turn_away("full".into(), false, now);
    assert_eq!(fleet.next(&given(ALWAYS, now)), Action::Wait(Some(now + ROOM_RETRY)));
    fleet.want(now);
    assert_eq!(fleet.next(&given(ALWAYS, now)), Action::Start);
    fleet.turn_away("full".into(), true, now);
    assert_eq!((fleet.wanted, fleet.refusal.as_deref(), fleet.trouble), (None, Some("full"), None));
}

#[test]
fn on_a_full_cluster_a_call_has_idle_cells_give_way_one_by_one() {
    let (now, mut fleet) = (Instant::now(), Fleet::default());
    let crowded = Circumstances { is_crowded: true, ..given(ALWAYS, now) };
    fleet.observe("a", CellState::Delayed("Insufficient cpu".into()), now);
    assert_eq!(fleet.next(&crowded), Action::Wait(Some(now + SLOW_START)));
    fleet.want(now);
    assert_eq!(fleet.next(&crowded), Action::MakeRoom);
    fleet.made_room = Some(now);
    assert_eq!(fleet.next(&crowded), Action::Wait(Some(now + ROOM_RETRY)));

    let spare = |in_use, need: Option<_>| with_cell(CellStatus { in_use, saturated: false }, now).spare(need.unwrap());
    assert_eq!(
        [spare(false, ON_DEMAND), spare(true, ON_DEMAND), spare(false, ALWAYS)],
        [Some((now, "a".into())), None, None]
    );
}
