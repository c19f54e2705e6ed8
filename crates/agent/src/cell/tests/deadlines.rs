use super::*;

/// Deadlines are checked at each upkeep, so one may be noticed a little late, but never early.
#[track_caller]
fn assert_took(answer: &Answer, began: Instant, limit: Duration) {
    let took = answer.at - began;
    assert!(limit <= took && took <= limit + ms(20), "it took {took:?}");
}

#[tokio::test(start_paused = true)]
async fn a_call_that_runs_past_its_timeout_fails_and_its_instance_is_stopped() {
    let mut cell = TestCell::start().await;
    let slow = function("slow");
    let first = cell.warm_up(&slow).await;

    cell.timeout = secs(2);
    let began = Instant::now();
    let answer = cell.run(&slow, Work::Compute(secs(100))).await;
    answer.assert_failed(FailureKind::Timeout, "the function timed out after 2 s");
    assert_took(&answer, began, secs(2));
    assert_eq!(cell.instances(&slow), 0);
    assert_eq!(cell.log().last().unwrap(), "2: the function timed out after 2 s");
    assert_ne!(cell.warm_up(&slow).await, first);
}

#[tokio::test(start_paused = true)]
async fn the_other_calls_of_that_instance_may_finish_but_it_gets_no_new_ones() {
    let mut cell = TestCell::start().await;
    let node = Revision { slots: 256, ..function("node") };
    let first = cell.warm_up(&node).await;
    let innocent = cell.call(&node, Work::Sleep(secs(5)));

    cell.timeout = secs(1);
    let late = cell.run(&node, Work::Sleep(secs(100))).await;
    late.assert_failed(FailureKind::Timeout, "the function timed out after 1 s");
    assert_ne!(cell.warm_up(&node).await, first);
    assert_eq!(cell.answer(innocent).await.pid(), first);

    cell.wait(secs(1)).await;
    assert_eq!(cell.instances(&node), 1);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_starts_when_the_call_has_an_instance() {
    let mut cell = TestCell::start().await;
    cell.timeout = secs(2);
    let single = Revision { max_instances: 1, ..function("single") };
    let calls = cell.call_many(4, &single, Work::Sleep(ms(1900)));
    cell.all_succeed(calls).await;
}

#[tokio::test(start_paused = true)]
async fn a_call_waits_for_an_instance_as_long_as_its_timeout_but_10_to_120_s() {
    let mut cell = TestCell::start().await;
    let single = Revision { max_instances: 1, ..function("single") };
    cell.timeout = secs(1000);
    cell.call(&single, Work::Sleep(secs(999)));

    for (timeout, limit) in [(1, 10), (15, 15), (600, 120)] {
        cell.timeout = secs(timeout);
        let began = Instant::now();
        let answer = cell.run(&single, Work::Quick).await;
        answer.assert_failed(FailureKind::Overloaded, &format!("no instance was free for {limit} s"));
        assert_took(&answer, began, secs(limit));
    }
}

#[tokio::test(start_paused = true)]
async fn code_that_takes_that_long_to_load_is_stopped() {
    let mut cell = TestCell::start().await;
    let hanging = Revision { entrypoint: fake_host::NEVER_LOADS.into(), ..function("hanging") };
    cell.timeout = secs(1);
    let began = Instant::now();
    let answer = cell.run(&hanging, Work::Quick).await;
    answer.assert_failed(FailureKind::Load, "loading timed out after 10 s");
    assert_took(&answer, began, secs(10));
    assert_eq!(cell.instances(&hanging), 0);
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_base_packages_is_not_blamed_on_the_code() {
    let mut cell = TestCell::start().await;
    let waiting = Revision { entrypoint: fake_host::WAITS_FOR_PACKAGES.into(), ..function("waiting") };
    let cause = "it waited 60 s for its runtime's base packages, which the server is still fetching; try again";
    cell.run(&waiting, Work::Quick).await.assert_failed(FailureKind::Unavailable, cause);
}
