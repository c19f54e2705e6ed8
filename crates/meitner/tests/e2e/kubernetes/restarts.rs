use meitner_harness::cluster::{Cluster, HOME, Undo, alone};
use meitner_harness::{can_run, run, send, wait_for, wait_until};

/// The router's own count for a tenant.
fn cold_starts(cluster: &Cluster, tenant: &str) -> String {
    let (admin, _forward) = cluster.forward("router", &9090.into());
    let metrics = send("GET", &format!("{admin}/metrics"), &[], b"").is(200).text();
    metrics
        .lines()
        .find(|line| line.starts_with("fission_function_cold_starts_total") && line.contains(tenant))
        .unwrap()
        .into()
}

fn leader(cluster: &Cluster) -> Option<String> {
    let lease = cluster.get(&format!("lease meitner-controller -n {HOME}"));
    Some(lease["spec"]["holderIdentity"].as_str()?.split_once('@')?.0.into())
}

#[test]
fn the_controller_restarts_with_no_failed_call_the_same_cells_and_no_cold_start() {
    let Some((cluster, _turn)) = alone() else { return };
    let shop = cluster.namespace();
    shop.label();
    // The load could otherwise earn a second instance, whose first call is cold too.
    let objects = shop.objects().replace("  InvokeStrategy:", "  concurrency: 1\n  InvokeStrategy:");
    cluster.feed(&format!("apply -n {} -f -", shop.name), &objects);
    shop.answers(200);
    shop.reaches("active", "");
    let state = || {
        (
            shop.cells(),
            cold_starts(cluster, &shop.name),
            shop.names("events --field-selector source=meitner-controller"),
        )
    };
    shop.has_event("TenantActive");
    let before = state();
    shop.under_load(|| {
        let old = leader(cluster).unwrap();
        cluster.kubectl(&format!("delete pod -n {HOME} {old}"));
        // Only a new leader can serve this one, and by then it has seen the other's cell.
        drop(cluster.shop());
        assert_ne!(leader(cluster), Some(old));
    });
    assert_eq!(state(), before);
    cluster.settle();
}

#[test]
#[ignore = "long"]
fn one_of_two_controllers_leads_and_the_other_takes_over() {
    let Some((cluster, _turn)) = alone() else { return };
    let scale = |replicas: u32| {
        cluster.kubectl(&format!("scale deployment/controller -n {HOME} --replicas {replicas}"));
        cluster.settle();
    };
    let first = wait_for("a leader", || leader(cluster));
    let _undo = Undo(|| scale(1));
    scale(2);
    let logs = || cluster.kubectl(&format!("logs -n {HOME} -l svc=controller --tail -1 --prefix"));
    assert_eq!((leader(cluster), logs().matches("leading").count()), (Some(first.clone()), 1));
    cluster.kubectl(&format!("delete pod -n {HOME} {first}"));
    assert_eq!(cluster.shop().cells().len(), 1);
    assert_eq!(logs().matches("leading").count(), 1);
}

#[test]
#[ignore = "long"]
fn warm_calls_go_on_while_the_api_server_restarts_and_watches_resume() {
    let Some((cluster, _turn)) = alone() else { return };
    let restart = std::env::var("MEITNER_TEST_RESTART_API");
    if !can_run(restart.is_ok(), "MEITNER_TEST_RESTART_API, a command that restarts the API server") {
        return;
    }
    let shop = cluster.shop();
    let cells = shop.cells();
    shop.under_load(|| {
        let is_up = || cluster.try_kubectl("get --raw /readyz", "").is_ok();
        run("sh", &["-c", &restart.unwrap()]);
        wait_until("the API server to go", || !is_up());
        wait_until("the API server to return", is_up);
        cluster.shop().reaches("active", "");
    });
    assert_eq!(shop.cells(), cells);
    shop.unlabel();
    shop.answers(404);
    cluster.settle();
}

#[test]
#[ignore = "long"]
fn an_object_that_cannot_be_parsed_harms_only_itself() {
    let Some((cluster, _turn)) = alone() else { return };
    let shop = cluster.shop();
    let other = cluster.namespace();
    let deep = format!("{}1{}", r#"{"a":"#.repeat(200), "}".repeat(200));
    let spec = format!(r#"{{"version": 3, "runtime": {{"image": "i", "podspec": {deep}}}}}"#);
    let object = format!(
        r#"{{"apiVersion": "fission.io/v1", "kind": "Environment", "metadata": {{"name": "deep"}}, "spec": {spec}}}"#
    );
    let refusal = cluster.try_kubectl(&format!("create -n {} -f -", other.name), &object);
    assert!(refusal.is_err_and(|refusal| refusal.contains("Invalid fission Environment")));
    other.unguard();
    shop.under_load(|| {
        cluster.feed(&format!("create -n {} -f -", other.name), &object);
        cluster.kubectl(&format!("rollout restart deployment/router -n {HOME}"));
        cluster.settle();
    });
}
