use super::*;

#[tokio::test(start_paused = true)]
async fn an_idle_instance_is_stopped_and_then_the_cell_says_that_it_is_unused() {
    let mut cell = TestCell::start().await;
    assert!(!cell.status.in_use, "a spare is no use");
    let hello = function("hello");
    cell.warm_up(&hello).await;

    cell.wait(secs(119)).await;
    assert_eq!(cell.instances(&hello), 1);
    assert!(cell.status.in_use);

    cell.wait(secs(2)).await;
    assert_eq!(cell.instances(&hello), 0);
    assert!(!cell.status.in_use);

    assert!(cell.run(&hello, Work::Quick).await.frame.cold);
    assert_eq!(cell.fetches(), 1, "its code was kept");
}

#[tokio::test(start_paused = true)]
async fn a_call_that_outlasts_the_idle_time_is_not_idle() {
    let mut cell = TestCell::start().await;
    let slow = Revision { idle_ms: 1000, ..function("slow") };
    cell.run(&slow, Work::Sleep(secs(10))).await.assert_succeeded();
}

#[tokio::test(start_paused = true)]
async fn the_instances_of_a_burst_go_although_calls_keep_coming() {
    let mut cell = TestCell::start().await;
    let bursty = Revision { idle_ms: 10_000, ..function("bursty") };
    let burst = cell.call_many(8, &bursty, Work::Sleep(secs(1)));
    cell.all_succeed(burst).await;
    assert_eq!(cell.instances(&bursty), 8);

    for _ in 0..12 {
        assert!(!cell.run(&bursty, Work::Sleep(secs(1))).await.frame.cold);
    }
    assert_eq!(cell.instances(&bursty), 1);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_function_finishes_its_running_call_and_refuses_those_that_wait() {
    let mut cell = TestCell::start().await;
    let deleted = Revision { max_instances: 1, ..function("deleted") };
    let running = cell.call(&deleted, Work::Sleep(secs(1)));
    let waiting = cell.call(&deleted, Work::Quick);
    cell.wait(ms(100)).await;

    cell.send(Frame::json(Kind::Forget, 0, &deleted.uid));
    cell.answer(waiting).await.assert_failed(FailureKind::Unavailable, "the function was deleted");
    cell.answer(running).await.assert_succeeded();
    cell.wait(ms(100)).await;
    assert_eq!(cell.instances(&deleted), 0);
}

fn app_that_stops_in(seconds: u64) -> Revision {
    Revision { idle_ms: 1000, env: [(fake_host::STOP_VARIABLE.into(), seconds.to_string())].into(), ..function("app") }
}

#[tokio::test(start_paused = true)]
async fn an_app_finishes_its_background_work_while_a_new_instance_takes_the_calls() {
    let mut cell = TestCell::start().await;
    let app = app_that_stops_in(8);
    let first = cell.warm_up(&app).await;
    cell.wait(secs(4)).await;
    assert!(cell.status.in_use, "the cell must not be stopped under it");
    assert_ne!(cell.run(&app, Work::Quick).await.pid(), first);
    assert_eq!(cell.instances(&app), 2);

    cell.wait(secs(12)).await;
    assert_eq!(cell.instances(&app), 0);
    assert!(cell.log().iter().all(|line| line.contains("cold start")), "{:?}", cell.log());
}

#[tokio::test(start_paused = true)]
async fn an_app_that_does_not_stop_is_killed_and_its_log_says_so() {
    let mut cell = TestCell::start().await;
    let app = app_that_stops_in(100_000);
    cell.warm_up(&app).await;
    cell.wait(secs(200)).await;
    assert_eq!(cell.instances(&app), 0);
    assert!(cell.log().iter().any(|line| line.contains("had not finished its work")));
}
