use super::*;

fn single_instance(name: &str) -> Revision {
    Revision { max_instances: 1, ..function(name) }
}

#[tokio::test(start_paused = true)]
async fn a_first_call_takes_the_spare_and_is_cold_and_the_next_is_warm() {
    let mut cell = TestCell::start().await;
    let hello = function("hello");
    let spares = cell.spares();

    let first = cell.run(&hello, Work::Sleep(ms(1))).await;
    assert_eq!(spares, [first.pid()]);
    assert!(first.frame.cold);

    let second = cell.run(&hello, Work::Sleep(ms(1))).await;
    assert_eq!(second.pid(), first.pid());
    assert!(!second.frame.cold);
    assert_eq!(cell.fetches(), 1);
    assert_eq!(cell.log(), ["1: cold start: an instance loaded in 5.0 ms"]);

    cell.wait(ms(100)).await;
    assert_eq!(cell.spares().len(), 1, "a new spare is ready for the next function");
}

#[tokio::test(start_paused = true)]
async fn calls_that_find_no_free_instance_wait_and_run_in_order() {
    let mut cell = TestCell::start().await;
    let single = single_instance("single");
    cell.warm_up(&single).await;

    let began = Instant::now();
    let mut ended_after = Vec::new();
    for call in cell.call_many(3, &single, Work::Sleep(secs(1))) {
        ended_after.push(cell.answer(call).await.at - began);
    }
    assert_eq!(ended_after, [secs(1), secs(2), secs(3)]);
    assert_eq!(cell.most_instances(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_instance_runs_as_many_calls_at_once_as_its_function_allows() {
    let mut cell = TestCell::start().await;
    let concurrent = Revision { slots: 3, ..single_instance("concurrent") };
    cell.warm_up(&concurrent).await;

    cell.call_many(5, &concurrent, Work::Sleep(secs(1)));
    cell.wait(ms(1500)).await;
    assert_eq!(cell.answers.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn when_1024_calls_wait_the_next_is_refused_at_once() {
    let mut cell = TestCell::start().await;
    let single = single_instance("single");
    cell.warm_up(&single).await;

    let began = Instant::now();
    let running_and_waiting = cell.call_many(1 + 1024, &single, Work::Sleep(ms(1)));
    let refused = cell.run(&single, Work::Quick).await;
    refused.assert_failed(FailureKind::Overloaded, "1024 calls are already waiting");
    assert_eq!(refused.at, began);
    cell.all_succeed(running_and_waiting).await;
    cell.run(&single, Work::Quick).await.assert_succeeded();
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_leaves_gives_up_its_turn_but_a_running_call_keeps_its_slot() {
    let mut cell = TestCell::start().await;
    let single = single_instance("single");
    cell.warm_up(&single).await;

    let began = Instant::now();
    for call in cell.call_many(2, &single, Work::Sleep(secs(1))) {
        cell.send(Frame::new(Kind::Cancel, call));
    }
    let next = cell.run(&single, Work::Quick).await;
    assert_eq!(next.at - began, secs(1));
    assert!(cell.answers.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_function_that_takes_one_call_in_each_instance_gets_a_new_one_each_time() {
    let mut cell = TestCell::start().await;
    let once = Revision { once: true, ..function("once") };
    let first = cell.warm_up(&once).await;
    assert_ne!(cell.warm_up(&once).await, first);

    cell.wait(secs(1)).await;
    assert_eq!(cell.instances(&once), 0);
}

#[tokio::test(start_paused = true)]
async fn a_retiring_cell_finishes_its_calls_and_ends_with_its_last_link() {
    let mut cell = TestCell::start().await;
    let call = cell.call(&function("slow"), Work::Sleep(secs(5)));
    cell.emit(Event::Retire);
    cell.answer(call).await.assert_succeeded();
    assert!(cell.is_retiring);
    assert!(!cell.event_loop.is_finished());

    cell.emit(Event::LinkClosed(LINK));
    tokio::time::timeout(secs(1), cell.event_loop).await.unwrap().unwrap();
    assert!(cell.host.machine.lock().processes.is_empty());
}
