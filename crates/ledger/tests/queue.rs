//! The queue of asynchronous calls. Each test runs on SQLite and on PostgreSQL.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use meitner_harness::postgres;
use meitner_ledger::invocations::{
    Claimed, Invocation, LEAST_RESULT_BYTES, NewCall, Next, Outcome, Room, Selection, State,
};
use meitner_ledger::{Ledger, LedgerError};

const TENANT: &str = "tenant";
const UNLIMITED: Room = Room { calls: u64::MAX, bytes: u64::MAX };
const NONE: [&str; 0] = [];

/// Makes two tests of each function, which gets an empty ledger.
macro_rules! on_both_engines {
    ($($test:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[tokio::test]
            async fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(&super::Ledger::sqlite(&folder.path().join("ledger.db")).unwrap()).await;
            })*
        }

        mod on_postgresql {
            $(#[tokio::test]
            async fn $test() {
                let Some(server) = super::postgres::server() else { return };
                super::$test(&super::Ledger::postgres(&server.database(), "").await.unwrap()).await;
            })*
        }
    };
}

on_both_engines!(
    racing_claims_share_no_call,
    the_calls_that_are_due_first_are_claimed_first,
    a_retry_waits_for_its_time,
    an_attempt_that_did_not_reach_the_function_does_not_count,
    an_outcome_that_is_recorded_twice_counts_once,
    a_dead_letter_waits_until_it_is_redriven_as_new,
    purging_drops_only_the_selected_dead_letters,
    a_key_stands_for_one_call_of_one_function_of_one_tenant,
    calls_that_share_a_write_fare_as_they_would_one_by_one,
    only_calls_that_have_not_succeeded_count_against_the_limits,
    recovery_spares_exactly_the_calls_that_it_is_given,
    a_list_goes_on_where_the_last_page_ended,
    only_old_calls_in_the_given_state_expire,
    trimming_drops_the_oldest_results,
);

fn call(id: &str) -> NewCall<'_> {
    NewCall {
        id,
        tenant: TENANT,
        namespace: "shop",
        function: "f",
        function_uid: "uid of f",
        dedup_key: None,
        request: "request",
        failure: None,
        delay: Default::default(),
    }
}

fn outcome(id: &str, next: Next, result: Option<&str>) -> Outcome {
    Outcome { id: id.into(), next, result: result.map(Into::into), sequels: Default::default() }
}

fn second(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn tomorrow() -> Timestamp {
    second(Timestamp::now().as_second()) + SignedDuration::from_hours(24)
}

async fn enqueue(ledger: &Ledger, call: NewCall<'_>) -> String {
    ledger.enqueue(call, UNLIMITED).await.unwrap().unwrap()
}

async fn claim(ledger: &Ledger, most: usize) -> Vec<Claimed> {
    ledger.turn_calls(TENANT, &[], most).await.unwrap()
}

/// In the order of their ids.
async fn claim_ids(ledger: &Ledger, most: usize) -> Vec<String> {
    let mut ids: Vec<_> = claim(ledger, most).await.into_iter().map(|call| call.id).collect();
    ids.sort();
    ids
}

/// Queues these calls and claims them.
async fn start(ledger: &Ledger, ids: &[&str]) {
    for id in ids {
        enqueue(ledger, call(id)).await;
    }
    assert_eq!(claim(ledger, ids.len()).await.len(), ids.len());
}

async fn settle(ledger: &Ledger, outcome: Outcome) {
    ledger.turn_calls(TENANT, &[outcome], 0).await.unwrap();
}

async fn stored(ledger: &Ledger, id: &str) -> Invocation {
    ledger.invocation(TENANT, id).await.unwrap().unwrap()
}

/// In the order of their ids.
async fn ids_in(ledger: &Ledger, state: Option<State>) -> Vec<String> {
    let calls = ledger.invocations(TENANT, &Selection::default(), state, None, 100).await.unwrap();
    let mut ids: Vec<_> = calls.into_iter().map(|call| call.id).collect();
    ids.sort();
    ids
}

async fn racing_claims_share_no_call(ledger: &Ledger) {
    let ids: Vec<_> = (10..30).map(|number| number.to_string()).collect();
    for id in &ids {
        enqueue(ledger, call(id)).await;
    }
    enqueue(ledger, NewCall { tenant: "another", ..call("another's") }).await;

    let claims = join_all((0..8).map(|_| claim_ids(ledger, 3))).await;
    assert!(claims.iter().all(|claim| claim.len() <= 3));
    let mut claimed = claims.concat();
    claimed.sort();
    assert_eq!(claimed, ids);
}

async fn the_calls_that_are_due_first_are_claimed_first(ledger: &Ledger) {
    start(ledger, &["a", "b", "c"]).await;
    for (id, due) in [("a", 30), ("b", 10), ("c", 20)] {
        settle(ledger, outcome(id, Next::Retry(second(due)), None)).await;
    }
    assert_eq!(ledger.next_call(TENANT).await.unwrap(), Some(second(10)));
    assert_eq!(claim_ids(ledger, 2).await, ["b", "c"]);
    assert_eq!(ledger.next_call(TENANT).await.unwrap(), Some(second(30)));
}

async fn a_retry_waits_for_its_time(ledger: &Ledger) {
    start(ledger, &["a"]).await;
    let due = tomorrow();
    settle(ledger, outcome("a", Next::Retry(due), Some("500"))).await;

    assert_eq!(claim_ids(ledger, 1).await, NONE);
    let waiting = stored(ledger, "a").await;
    assert_eq!((waiting.state, waiting.attempts, waiting.due_at), (State::Queued, 1, Some(due)));
    assert_eq!((waiting.result.as_deref(), waiting.ended_at), (Some("500"), None));
    assert!(ledger.tenants_with_calls(due - SignedDuration::from_micros(1)).await.unwrap().is_empty());
    assert_eq!(ledger.tenants_with_calls(due).await.unwrap().len(), 1);
}

async fn an_attempt_that_did_not_reach_the_function_does_not_count(ledger: &Ledger) {
    start(ledger, &["a"]).await;
    for result in [Some("500"), None, None] {
        settle(ledger, outcome("a", Next::Retry(second(0)), result)).await;
        let again = claim(ledger, 1).await.remove(0);
        assert_eq!((again.attempts, again.failures), (2, 1));
    }
    assert_eq!(stored(ledger, "a").await.result.as_deref(), Some("500"));
}

async fn an_outcome_that_is_recorded_twice_counts_once(ledger: &Ledger) {
    start(ledger, &["done", "retried"]).await;
    for result in ["first", "second"] {
        settle(ledger, outcome("done", Next::Succeeded, Some(result))).await;
        settle(ledger, outcome("retried", Next::Retry(second(0)), Some(result))).await;
    }
    settle(ledger, outcome("done", Next::Failed("late"), Some("third"))).await;

    let done = stored(ledger, "done").await;
    assert_eq!((done.state, done.result.as_deref(), done.request), (State::Succeeded, Some("first"), None));
    assert_eq!(claim(ledger, 2).await.iter().map(|call| call.failures).collect::<Vec<_>>(), [1]);
}

async fn a_dead_letter_waits_until_it_is_redriven_as_new(ledger: &Ledger) {
    start(ledger, &["a"]).await;
    settle(ledger, outcome("a", Next::Failed("refused"), Some("400"))).await;
    ledger.recover_calls(TENANT, &[]).await.unwrap();

    assert_eq!(claim_ids(ledger, 1).await, NONE);
    assert!(ledger.tenants_with_calls(Timestamp::MAX).await.unwrap().is_empty());
    let dead = stored(ledger, "a").await;
    assert_eq!((dead.state, dead.attempts, dead.due_at), (State::Failed, 1, None));
    assert_eq!((dead.reason.as_deref(), dead.result.as_deref()), (Some("refused"), Some("400")));

    assert_eq!(ledger.redrive("another", &Selection::default()).await.unwrap(), 0);
    assert_eq!(ledger.redrive(TENANT, &Selection::default()).await.unwrap(), 1);
    assert_eq!(ledger.redrive(TENANT, &Selection::default()).await.unwrap(), 0);
    let again = claim(ledger, 1).await.remove(0);
    assert_eq!((again.attempts, again.failures, again.request.as_str()), (1, 0, "request"));
    assert!(again.queued_at >= dead.ended_at.unwrap());
    let redriven = stored(ledger, "a").await;
    assert_eq!((redriven.reason, redriven.result, redriven.ended_at), (None, None, None));
}

async fn purging_drops_only_the_selected_dead_letters(ledger: &Ledger) {
    for (id, function) in [("a", "f"), ("ab", "f"), ("b", "f-2")] {
        enqueue(ledger, NewCall { function, ..call(id) }).await;
    }
    for claimed in claim(ledger, 3).await {
        settle(ledger, outcome(&claimed.id, Next::Failed("refused"), None)).await;
    }
    enqueue(ledger, call("queued")).await;
    let purge = async |id: Option<&str>, function: Option<&str>| {
        let selection = Selection { id: id.map(Into::into), function: function.map(Into::into), function_uid: None };
        ledger.purge(TENANT, &selection).await.unwrap()
    };

    assert_eq!(purge(Some("%"), None).await, 0);
    assert_eq!(purge(None, Some("_")).await, 0);
    assert_eq!(purge(Some("a"), None).await, 1);
    assert_eq!(purge(None, Some("f")).await, 1);
    assert_eq!(ids_in(ledger, None).await, ["b", "queued"]);
}

async fn a_key_stands_for_one_call_of_one_function_of_one_tenant(ledger: &Ledger) {
    let keyed = |id| NewCall { dedup_key: Some("key"), ..call(id) };
    let answers = join_all(["a", "b", "c", "d"].map(|id| enqueue(ledger, keyed(id)))).await;
    let first = &answers[0];
    assert!(answers.iter().all(|id| id == first), "{answers:?}");
    assert_eq!(claim_ids(ledger, 4).await, [first.as_str()]);

    settle(ledger, outcome(first, Next::Succeeded, Some("200"))).await;
    let full = Room { calls: 0, bytes: 0 };
    assert_eq!(ledger.enqueue(keyed("after"), full).await.unwrap().as_ref(), Some(first));
    assert_eq!(enqueue(ledger, NewCall { function: "g", ..keyed("of g") }).await, "of g");
    assert_eq!(enqueue(ledger, NewCall { tenant: "another", ..keyed("another's") }).await, "another's");

    // A sender that got no answer sends the same id again.
    assert_eq!(&enqueue(ledger, call(first)).await, first);
    assert_eq!(stored(ledger, first).await.state, State::Succeeded);
}

async fn calls_that_share_a_write_fare_as_they_would_one_by_one(ledger: &Ledger) {
    let keyed = |id| NewCall { dedup_key: Some("key"), ..call(id) };
    let id = |id: &str| Some(id.to_owned());
    let with_room = ledger.enqueue_all(&[call("a"), keyed("b"), keyed("c")], UNLIMITED).await.unwrap();
    assert_eq!(with_room, [id("a"), id("b"), id("b")]);
    let one_more = Room { calls: 3, ..UNLIMITED };
    let nearly_full = ledger.enqueue_all(&[call("d"), call("e"), keyed("f")], one_more).await.unwrap();
    assert_eq!(nearly_full, [id("d"), None, id("b")]);
    assert_eq!(ids_in(ledger, None).await, ["a", "b", "d"]);
}

async fn only_calls_that_have_not_succeeded_count_against_the_limits(ledger: &Ledger) {
    start(ledger, &["running", "failed", "succeeded"]).await;
    settle(ledger, outcome("failed", Next::Failed("refused"), Some("400"))).await;
    settle(ledger, outcome("succeeded", Next::Succeeded, Some("200"))).await;
    enqueue(ledger, call("queued")).await;
    enqueue(ledger, NewCall { tenant: "another", ..call("another's") }).await;

    let enough = Room { calls: 4, bytes: 4 * call("new").request.len() as u64 };
    for limits in [Room { calls: enough.calls - 1, ..enough }, Room { bytes: enough.bytes - 1, ..enough }] {
        assert_eq!(ledger.enqueue(call("new"), limits).await.unwrap(), None);
    }
    assert_eq!(ledger.enqueue(call("new"), enough).await.unwrap().as_deref(), Some("new"));
}

async fn recovery_spares_exactly_the_calls_that_it_is_given(ledger: &Ledger) {
    let mut running = ["abc", "x y", "100%", r#"["q", {\}]"#, "NULL", "7"];
    // Parts of those, patterns that match them, and what they would be in another case or as a number.
    let mut lost = ["ab", "b", "abcd", "ABC", "a_c", "%", "_", "x", "q", "07"];
    running.sort();
    lost.sort();
    start(ledger, &running).await;
    start(ledger, &lost).await;

    ledger.recover_calls("another", &[]).await.unwrap();
    ledger.recover_calls(TENANT, &running).await.unwrap();
    assert_eq!(ids_in(ledger, Some(State::Running)).await, running);
    assert_eq!(ids_in(ledger, Some(State::Queued)).await, lost);

    ledger.recover_calls(TENANT, &[]).await.unwrap();
    assert_eq!(ids_in(ledger, Some(State::Running)).await, NONE);
}

async fn a_list_goes_on_where_the_last_page_ended(ledger: &Ledger) {
    for id in ["a", "b", "c", "d", "e"] {
        enqueue(ledger, call(id)).await;
    }
    let mut listed: Vec<Invocation> = Vec::new();
    for expected in [2, 2, 1, 0] {
        let page = ledger.invocations(TENANT, &Selection::default(), None, listed.last(), 2).await.unwrap();
        assert_eq!(page.len(), expected);
        listed.extend(page);
    }
    assert_eq!(listed.iter().map(|call| call.id.as_str()).collect::<String>(), "edcba");
    assert!(listed.iter().all(|call| call.request.is_none()));
}

async fn only_old_calls_in_the_given_state_expire(ledger: &Ledger) {
    start(ledger, &["running", "failed", "succeeded"]).await;
    settle(ledger, outcome("failed", Next::Failed("refused"), Some("400"))).await;
    settle(ledger, outcome("succeeded", Next::Succeeded, Some("200"))).await;

    let ended_at = stored(ledger, "failed").await.ended_at.unwrap();
    ledger.expire_calls(State::Failed, ended_at).await.unwrap();
    ledger.expire_calls(State::Succeeded, tomorrow()).await.unwrap();
    assert_eq!(ids_in(ledger, None).await, ["failed", "running"]);
    ledger.expire_calls(State::Failed, tomorrow()).await.unwrap();
    assert_eq!(ids_in(ledger, None).await, ["running"]);
}

async fn trimming_drops_the_oldest_results(ledger: &Ledger) {
    start(ledger, &["1 latest", "2 earlier", "3 earliest", "running"]).await;
    for id in ["3 earliest", "2 earlier", "1 latest"] {
        settle(ledger, outcome(id, Next::Succeeded, Some("200"))).await;
    }
    ledger.trim_results(TENANT, 2 * LEAST_RESULT_BYTES).await.unwrap();
    assert_eq!(ids_in(ledger, None).await, ["1 latest", "2 earlier", "running"]);
}

#[tokio::test]
async fn a_record_that_cannot_be_read_is_told_from_a_file_that_cannot_be_used() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ledger.db");
    let ledger = Ledger::sqlite(&path).unwrap();
    enqueue(&ledger, call("a")).await;
    let file = rusqlite::Connection::open(&path).unwrap();

    file.execute("UPDATE invocations SET state = 'unheard of'", []).unwrap();
    assert!(matches!(ledger.invocation(TENANT, "a").await, Err(LedgerError::Malformed(_))));
    file.pragma_update(None, "user_version", 1000).unwrap();
    assert!(matches!(Ledger::sqlite(&path), Err(LedgerError::Unusable(_))));
}
