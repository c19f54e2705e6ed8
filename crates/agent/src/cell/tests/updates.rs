use super::*;

/// The same function with other code.
fn updated(old: &Revision) -> Revision {
    Revision { package: format!("{}-2", old.package), ..old.clone() }
}

#[tokio::test(start_paused = true)]
async fn after_an_update_the_old_code_finishes_its_calls_and_is_stopped_a_second_later() {
    let mut cell = TestCell::start().await;
    let old = function("shop");
    let new = updated(&old);
    let old_pid = cell.warm_up(&old).await;
    let running = cell.call(&old, Work::Sleep(secs(5)));
    cell.wait(ms(100)).await;

    let first = cell.run(&new, Work::Quick).await;
    assert!(first.frame.cold, "it waited for the new code to load");
    assert_ne!(first.pid(), old_pid);
    assert_eq!(cell.answer(running).await.pid(), old_pid);

    cell.wait(ms(900)).await;
    assert_eq!(cell.instances(&old), 1, "a router may be behind");
    cell.wait(ms(1200)).await;
    assert_eq!(cell.instances(&old), 0);
    assert_eq!(cell.instances(&new), 1);
}

#[tokio::test(start_paused = true)]
async fn a_trial_loads_new_code_without_stopping_the_old_so_that_the_switch_is_warm() {
    let mut cell = TestCell::start().await;
    let old = function("shop");
    let new = updated(&old);
    cell.warm_up(&old).await;

    let trial = cell.begin(Kind::Load, &new);
    assert_eq!(cell.answer(trial).await.frame.kind, Kind::Loaded);
    cell.wait(secs(10)).await;
    assert_eq!(cell.instances(&old), 1);

    assert!(!cell.run(&new, Work::Quick).await.frame.cold);
    cell.wait(secs(2)).await;
    assert_eq!(cell.instances(&old), 0);
}

#[tokio::test(start_paused = true)]
async fn a_trial_behind_the_first_call_costs_no_second_instance() {
    let mut cell = TestCell::start().await;
    let call = cell.call(&function("shop"), Work::Sleep(secs(5)));
    let trial = cell.begin(Kind::Load, &function("shop"));
    assert_eq!(cell.answer(trial).await.frame.kind, Kind::Loaded);
    cell.answer(call).await.assert_succeeded();
    assert_eq!(cell.most_instances(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_trial_that_fails_says_why_and_leaves_the_old_code_running() {
    let mut cell = TestCell::start().await;
    let old = function("shop");
    let old_pid = cell.warm_up(&old).await;

    let broken = Revision { entrypoint: fake_host::BROKEN.into(), ..updated(&old) };
    let trial = cell.begin(Kind::Load, &broken);
    cell.answer(trial).await.assert_failed(FailureKind::Load, "a syntax error");
    cell.wait(secs(10)).await;
    assert_eq!(cell.instances(&broken), 0);
    assert_eq!(cell.warm_up(&old).await, old_pid);
}

#[tokio::test(start_paused = true)]
async fn a_version_that_is_called_by_name_runs_beside_the_latest_code() {
    let mut cell = TestCell::start().await;
    let latest = function("shop");
    let pinned = Revision { version: "1".into(), ..updated(&latest) };
    cell.warm_up(&latest).await;
    cell.warm_up(&pinned).await;
    cell.wait(secs(10)).await;
    assert_eq!(cell.instances(&latest), 1);
    assert_eq!(cell.instances(&pinned), 1);
}
