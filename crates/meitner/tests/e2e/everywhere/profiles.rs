//! What an operator can learn of the platform's own processes.

use meitner_harness::cluster::{Cluster, HOME};
use meitner_harness::operator::operator;
use meitner_harness::{HELLO, assert_has, platform, send, shared_server, under_load, wait_until};

#[test]
#[ignore = "long"]
fn the_admin_port_gives_a_profile_of_the_cpu_and_one_of_the_heap() {
    let platform = platform();
    let busy = || drop(platform.admin("/metrics").is(200));
    // A profile has the names of its functions in it as text.
    under_load(busy, || {
        let profile = platform.admin("/debug/pprof/profile?seconds=3").is(200).text();
        for part in ["nanoseconds", "tokio::runtime"] {
            assert_has(&profile, part);
        }
    });
    platform.admin("/debug/pprof/profile?seconds=301").fails(400, "from 1 to 300");
    let profile = platform.admin("/debug/pprof/heap").is(200).text();
    for part in ["inuse_space", "meitner"] {
        assert_has(&profile, part);
    }
    if Cluster::installed().is_some() {
        for kind in ["profile", "heap"] {
            send("GET", &format!("{}/debug/pprof/{kind}", platform.admin), &[], b"").fails(401, "token");
        }
    }
}

#[test]
#[ignore = "long"]
fn each_parts_result_and_each_resync_of_a_tenant_is_in_the_log() {
    let tenant = platform().tenant();
    tenant.python(HELLO);
    let is_logged = |parts: &[&str]| {
        let log = match Cluster::installed() {
            Some(cluster) => cluster.kubectl(&format!("logs -n {HOME} -l svc=controller --tail -1")),
            None => shared_server().log(),
        };
        let namespace = tenant.namespace();
        log.lines().any(|line| line.contains(&namespace) && parts.iter().all(|part| line.contains(part)))
    };
    for part in ["provisioning", "executor", "router", "builder", "triggers"] {
        wait_until(part, || is_logged(&["tenant part succeeded", "activate", part]));
    }
    operator().run(&format!("suspend {}", tenant.namespace()));
    wait_until("the resync", || is_logged(&["tenant resync"]));
}
