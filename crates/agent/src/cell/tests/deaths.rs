use super::*;
use crate::event::Exit;

#[tokio::test(start_paused = true)]
async fn a_crash_fails_the_calls_that_ran_there_and_those_that_waited_get_a_new_instance() {
    let mut cell = TestCell::start().await;
    let fragile = Revision { slots: 2, max_instances: 1, ..function("fragile") };
    let first = cell.warm_up(&fragile).await;

    let bystander = cell.call(&fragile, Work::Sleep(secs(5)));
    let culprit = cell.call(&fragile, Work::Die(Exit::Signal(11)));
    let waiting = cell.call(&fragile, Work::Quick);
    for call in [bystander, culprit] {
        // It does not quote the function's stderr, because any caller may read this.
        let cause = "the function crashed: its process was killed by signal 11";
        cell.answer(call).await.assert_failed(FailureKind::Crash, cause);
    }
    assert_ne!(cell.answer(waiting).await.pid(), first);
}

#[tokio::test(start_paused = true)]
async fn a_death_while_loading_fails_all_waiting_calls_and_quotes_stderr() {
    let mut cell = TestCell::start().await;
    let doomed = Revision { entrypoint: fake_host::DIES_LOADING.into(), ..function("doomed") };
    let cause = format!("the function crashed: its process exited with status 1, after: {}", fake_host::LAST_STDERR);
    for call in cell.call_many(3, &doomed, Work::Quick) {
        cell.answer(call).await.assert_failed(FailureKind::Load, &cause);
    }
}

#[tokio::test(start_paused = true)]
async fn sigkill_means_out_of_memory_only_if_the_kernel_has_counted_such_a_kill() {
    let mut cell = TestCell::start().await;
    let hungry = function("hungry");
    let cause = "the function crashed: its process was killed by signal 9";
    cell.run(&hungry, Work::Die(Exit::Signal(9))).await.assert_failed(FailureKind::Crash, cause);

    let cause = "the function ran out of memory (the limit is 1000 MiB)";
    cell.run(&hungry, Work::OomKill).await.assert_failed(FailureKind::OutOfMemory, cause);
}

#[tokio::test(start_paused = true)]
async fn a_child_that_holds_the_pipes_open_delays_the_report_by_only_half_a_second() {
    let mut cell = TestCell::start().await;
    let parent = function("parent");
    cell.warm_up(&parent).await;

    let call = cell.call(&parent, Work::ExitLeavingAChild);
    cell.wait(ms(490)).await;
    assert!(cell.answers.is_empty());
    cell.wait(ms(40)).await;
    cell.answers[&call].assert_failed(FailureKind::Crash, "the function crashed: its process exited with status 0");
}
