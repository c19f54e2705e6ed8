//! Faults under steady calls and deploys.

use meitner_harness::cluster::{HOME, Undo, alone, is_own, own_address};
use meitner_harness::steady::Steady;
use meitner_harness::{HELLO, is_running, run, wait_until};
use rustix::process::Signal;
use serde_json::json;

#[test]
#[ignore = "long"]
fn a_cell_and_each_role_are_killed() {
    let Some((cluster, _turn)) = alone().filter(|_| is_own()) else { return };
    let platform = cluster.platform();
    let neighbour = cluster.shop();
    let tenant = platform.tenant();
    let steady = Steady::new(&tenant, own_address());
    steady.check(&platform);
    let role = |name| format!("-n {HOME} -l svc={name}");
    let kill = |pods: &str| {
        let failures = steady.during(&platform, || {
            steady.await_more(&steady.acknowledged);
            let killed = cluster.signal(pods, Signal::KILL);
            wait_until("its processes to end", || !killed.iter().any(is_running));
            steady.await_calls();
            steady.await_more(&steady.acknowledged);
        });
        cluster.settle();
        steady.check(&platform);
        failures
    };
    neighbour.under_load(|| {
        kill(&format!("-n {}", tenant.namespace()));
        let slow = platform.tenant().python("import time\ndef main(event, context): time.sleep(5); return ''");
        let queued: Vec<_> = (0..40).map(|_| slow.queue(&[], "").queued()).collect();
        kill(&role("console"));
        for id in queued.iter() {
            assert_eq!(slow.tenant.ended(id)["state"], "succeeded");
        }
        assert_eq!(kill(&role("controller")), [""; 0]);
    });
    kill(&role("router"));

    for name in tenant.names("functions") {
        tenant.api("DELETE", &format!("/functions/{name}"), json!(null)).is(200);
    }
    wait_until("its cells to go", || cluster.list(&format!("pods -n {}", tenant.namespace())).is_empty());
    // The new leader sets up every tenant that earlier tests have left, and the next test's would wait behind them.
    let newcomer = platform.tenant();
    wait_until("a new tenant to be ready", || newcomer.get("/functions").status == 200);
}

#[test]
#[ignore = "long"]
fn a_function_that_a_console_left_unfinished_is_removed_whole() {
    let Some((cluster, _turn)) = alone() else { return };
    let tenant = cluster.platform().tenant();
    let [unfinished, whole] = [(); 2].map(|()| tenant.python(HELLO).name);
    cluster.kubectl(&format!("annotate -n {} function {unfinished} meitner.io/unfinished=true", tenant.namespace()));
    wait_until("it to go", || ["functions", "httptriggers", "packages"].map(|it| tenant.names(it).len()) == [1; 3]);
    assert_eq!(tenant.names("functions"), [whole]);
}

/// A new API server remembers no changes, so a watch from before them cannot resume.
#[test]
#[ignore = "long"]
fn the_api_server_restarts_and_a_router_that_slept_through_it_catches_up() {
    let Some((cluster, _turn)) = alone().filter(|_| is_own()) else { return };
    let platform = cluster.platform();
    let kept = cluster.shop();
    let going = cluster.shop();
    let steady = Steady::new(&platform.tenant(), own_address());
    steady.check(&platform);
    let restarts = || cluster.kubectl(&format!("get pods -n {HOME} -o jsonpath={{..restartCount}}"));
    let before = restarts();
    let is_up = || cluster.try_kubectl("get --raw /readyz", "").is_ok();
    steady.during(&platform, || {
        steady.await_more(&steady.acknowledged);
        let router = cluster.signal(&format!("-n {HOME} -l svc=router"), Signal::STOP);
        let _wake = Undo(|| {
            for &pid in &router {
                meitner_harness::signal(pid, Signal::CONT);
            }
        });
        going.kubectl("delete httptriggers --all");
        kept.kubectl(&format!(
            r#"patch httptrigger hello --type merge -p {{"spec":{{"relativeurl":"/{}/new"}}}}"#,
            kept.name
        ));
        run("sh", &["-c", &std::env::var("MEITNER_TEST_RESTART_API").unwrap()]);
        wait_until("the API server to go", || !is_up());
        wait_until("the API server to return", is_up);
    });
    cluster.settle();
    going.answers(404);
    wait_until("the changed route", || platform.public("GET", &format!("/{}/new", kept.name)).status == 200);
    steady.during(&platform, || steady.await_more(&steady.acknowledged));
    steady.check(&platform);
    assert_eq!(restarts(), before);
}
