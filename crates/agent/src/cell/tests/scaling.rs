use super::*;

#[tokio::test(start_paused = true)]
async fn calls_that_come_one_by_one_need_one_instance() {
    let mut cell = TestCell::start().await;
    for _ in 0..20 {
        cell.run(&function("steady"), Work::Sleep(ms(50))).await.assert_succeeded();
    }
    assert_eq!(cell.most_instances(), 1);
}

#[tokio::test(start_paused = true)]
async fn calls_that_compute_get_one_instance_for_each_cpu() {
    let mut cell = TestCell::start().await;
    let calls = cell.call_many(40, &function("busy"), Work::Compute(ms(20)));
    cell.all_succeed(calls).await;
    assert_eq!(cell.most_instances(), CPUS);
}

#[tokio::test(start_paused = true)]
async fn calls_that_sleep_get_an_instance_each() {
    let mut cell = TestCell::start().await;
    let sleepy = function("sleepy");
    cell.warm_up(&sleepy).await;

    let calls = cell.call_many(100, &sleepy, Work::Sleep(secs(1)));
    cell.wait(ms(200)).await;
    assert_eq!(cell.instances(&sleepy), 100);
    cell.all_succeed(calls).await;
    assert_eq!(cell.most_instances(), 100);
    assert!(!cell.status.saturated);
}

#[tokio::test(start_paused = true)]
async fn quick_calls_get_two_instances_for_each_cpu_although_those_sleep() {
    let mut cell = TestCell::start().await;
    let quick = function("quick");
    cell.warm_up(&quick).await;

    // 500 clients, each of which calls again as soon as it has its answer.
    let clients = 500;
    for call in cell.call_many(clients, &quick, Work::Quick)[0].. {
        cell.answer(call).await.assert_succeeded();
        if call > 8000 {
            break;
        }
        cell.call(&quick, Work::Quick);
    }
    assert_eq!(cell.most_instances(), 2 * CPUS);
}

#[tokio::test(start_paused = true)]
async fn a_function_gets_no_more_instances_than_its_concurrency() {
    let mut cell = TestCell::start().await;
    let limited = Revision { max_instances: 5, ..function("limited") };
    let calls = cell.call_many(20, &limited, Work::Sleep(secs(1)));
    cell.all_succeed(calls).await;
    assert_eq!(cell.most_instances(), 5);
    assert!(!cell.status.saturated, "its own limit is no reason for another cell");
}

#[tokio::test(start_paused = true)]
async fn long_calls_on_every_cpu_do_not_shut_out_a_short_one() {
    let mut cell = TestCell::start().await;
    let mixed = function("mixed");
    cell.call_many(CPUS, &mixed, Work::Compute(secs(30)));
    cell.wait(secs(1)).await;

    let short = cell.call(&mixed, Work::Quick);
    cell.wait(ms(240)).await;
    assert_eq!(cell.instances(&mixed), CPUS);
    cell.wait(ms(30)).await;
    assert_eq!(cell.instances(&mixed), CPUS + 1);
    cell.answers[&short].assert_succeeded();
}

#[tokio::test(start_paused = true)]
async fn an_instance_that_is_stuck_in_a_loop_gets_no_further_calls_whatever_its_slots() {
    let mut cell = TestCell::start().await;
    let node = Revision { slots: 256, ..function("node") };
    let first = cell.warm_up(&node).await;

    cell.call(&node, Work::Sleep(secs(30)));
    cell.wait(ms(200)).await;
    assert_eq!(cell.warm_up(&node).await, first, "one that is only waiting takes more");

    cell.call(&node, Work::Compute(secs(1)));
    cell.wait(ms(200)).await;
    assert_ne!(cell.warm_up(&node).await, first);

    cell.wait(secs(1)).await;
    assert_eq!(cell.warm_up(&node).await, first);
}

#[tokio::test(start_paused = true)]
async fn calls_that_share_an_instance_are_spread_over_the_cpus_while_they_keep_it_busy() {
    let mut cell = TestCell::start().await;
    let node = Revision { slots: 256, ..function("node") };
    let single = Revision { slots: 256, max_instances: 1, ..function("single") };
    let first = cell.warm_up(&node).await;
    let mut keep_calling = async |function: &Revision, at_once, work| {
        for _ in 0..300 {
            let calls = cell.call_many(at_once, function, work);
            cell.all_succeed(calls).await;
        }
        cell.instances(function)
    };
    assert_eq!(keep_calling(&node, 8, Work::Sleep(ms(10))).await, 1, "calls that wait need no CPU");
    assert_eq!(keep_calling(&node, 1, Work::Compute(ms(10))).await, 1, "one call cannot use two");
    assert_eq!(keep_calling(&single, 8, Work::Compute(ms(10))).await, 1);
    assert_eq!(keep_calling(&node, 8, Work::Compute(ms(10))).await, CPUS);

    cell.call(&node, Work::Sleep(secs(30)));
    assert_ne!(cell.warm_up(&node).await, first);
    cell.wait(secs(5)).await;
    assert_eq!(cell.warm_up(&node).await, first);
}

#[tokio::test(start_paused = true)]
async fn a_cell_that_is_short_of_cpu_reports_saturation_until_5_s_after_its_queue_has_gone() {
    let mut cell = TestCell::start().await;
    let calls = cell.call_many(100, &function("busy"), Work::Compute(ms(20)));
    cell.wait(ms(490)).await;
    assert!(!cell.status.saturated);
    cell.wait(ms(20)).await;
    assert!(cell.status.saturated);

    // The calls that are queued stay, and are served.
    cell.all_succeed(calls).await;
    cell.wait(secs(4)).await;
    assert!(cell.status.saturated);
    cell.wait(secs(2)).await;
    assert!(!cell.status.saturated);
}
