//! What holds with two consoles, each addressed as a pod.

use std::{env, fs};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use meitner_harness::archive::{noise, zip};
use meitner_harness::canary::Canary;
use meitner_harness::cluster::{Cluster, HOME, alone, is_disposable, own_address};
use meitner_harness::s3::{BUCKET, KEY_ID, S3, SECRET_KEY};
use meitner_harness::steady::Steady;
use meitner_harness::{
    Answer, Deployed, HELLO, Platform, Tenant, at_once, can_run, has_program, is_running, mock, postgres, run,
    try_send, under_load, wait_until,
};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::everywhere::linearizable::History;
use crate::everywhere::sessions::session;
use crate::everywhere::versions::answering;

struct Consoles<'a> {
    cluster: &'a Cluster,
    pods: [Value; 2],
    platforms: [Platform; 2],
}

#[test]
#[ignore = "long"]
fn two_consoles_share_postgresql_and_s3_where_a_build_of_numpy_outlives_them() {
    let Some((cluster, _turn)) = alone() else { return };
    let wheel = env::var("MEITNER_TEST_WHEELS").ok().and_then(|folder| fs::read_dir(folder).ok()?.next()?.ok());
    if !can_run(
        wheel.is_some() && has_program("weed") && is_disposable(),
        "SeaweedFS, a wheel of numpy and the project's own cluster",
    ) {
        return;
    }
    let Some(postgres) = postgres::server() else { return };
    let (name, wheel) =
        wheel.map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap())).unwrap();
    let index = mock::serve(own_address(), move |asked| mock::python_index(&asked.path, &name, &wheel));
    let s3 = S3::start(own_address());
    let bucket =
        json!({ "bucketName": BUCKET, "endPoint": s3.endpoint, "accessKeyId": KEY_ID, "secretAccessKey": SECRET_KEY });
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "database" }, "stringData": { "uri": postgres.database() },
    });
    cluster.feed(&format!("apply -n {HOME} -f -"), &secret.to_string());
    let mut values = json!({
        "console": { "replicas": 2 },
        "ledger": { "existingSecret": "database", "existingSecretKey": "uri" },
        "persistence": { "enabled": true, "storageType": "s3", "s3": bucket },
        "builds": { "env": { "PIP_INDEX_URL": format!("http://{index}/simple"), "PIP_TRUSTED_HOST": index.ip() } },
    });
    cluster.install(values.clone());
    assert!(!cluster.get(&format!("deployments -n {HOME}")).to_string().contains(SECRET_KEY));
    assert_eq!(cluster.get(&format!("deployment console -n {HOME}"))["spec"]["strategy"]["type"], "RollingUpdate");
    assert!(cluster.get(&format!("pvc meitner-console -n {HOME}")).is_null());

    let code = "import numpy\ndef main(event, context): return str(numpy.linalg.inv(numpy.eye(2) * 4).sum())";
    let function =
        cluster.platform().tenant().deploy_archive(&[], &zip(&[("main.py", code), ("requirements.txt", "numpy")]));
    check(cluster);
    function.becomes("ready");

    // Each role is replaced.
    values["logFormat"] = "json".into();
    let platform = cluster.platform();
    let old = cluster.kubectl(&format!("get pods -n {HOME} -o name"));
    let mut steady = Steady::new(&platform.tenant(), own_address());
    steady.padding = 300_000;
    steady.check(&platform);
    assert_eq!(steady.during(&platform, || cluster.install(values)), [""; 0]);
    steady.check(&platform);
    assert!(cluster.kubectl(&format!("get pods -n {HOME} -o name")).lines().all(|pod| !old.contains(pod)));
    cluster.kubectl(&format!("delete pods -n {} --all", function.tenant.namespace()));
    assert_eq!(function.get("").is(200).text(), "0.5");
}

fn check(cluster: &Cluster) {
    let pods: [Value; 2] = cluster.list(&format!("pods -n {HOME} -l svc=console")).try_into().unwrap();
    let platform = cluster.platform();
    let platforms =
        pods.each_ref().map(|pod| Platform { console: format!("{}:8080", address(pod)), ..platform.clone() });
    let consoles = Consoles { cluster, pods, platforms };
    let scenarios = [
        Consoles::a_change_on_one_holds_on_the_other_at_once,
        Consoles::access_that_ends_on_one_ends_on_the_other_at_once,
        Consoles::quotas_and_routes_hold_when_both_are_asked_together,
        Consoles::work_in_the_background_is_done_once,
        Consoles::calls_that_either_queues_run_once,
        Consoles::a_canary_counts_the_calls_of_both,
        Consoles::the_api_server_can_trust_either_webhook,
    ];
    at_once(scenarios.len(), |at| scenarios[at](&consoles));
    consoles.keys_are_linearizable_across_kills();
    consoles.one_serves_on_when_the_other_is_deleted();
}

fn address(pod: &Value) -> &str {
    pod["status"]["podIP"].as_str().unwrap()
}

/// The function as each console serves it.
fn on_both(function: Deployed, tenants: &[Tenant; 2]) -> [Deployed; 2] {
    tenants.clone().map(|tenant| Deployed { tenant, name: function.name.clone(), route: function.route.clone() })
}

/// Sends eight requests together, half to each console. Gives how many got 201; the others must get `refusal`.
#[track_caller]
fn race(tenants: &[Tenant; 2], refusal: u16, request: impl Fn(&Tenant, usize) -> Answer + Sync) -> usize {
    let mut answers = at_once(8, |index| request(&tenants[index % 2], index));
    for answer in answers.extract_if(.., |answer| answer.status != 201) {
        answer.is(refusal);
    }
    answers.len()
}

impl Consoles<'_> {
    /// A new tenant, whose first requests come to both consoles together.
    fn tenant(&self) -> [Tenant; 2] {
        let token = self.platforms[0].tenant().token;
        let tenants = self.platforms.each_ref().map(|platform| platform.signed_in(&token));
        at_once(4, |index| tenants[index % 2].get("/functions").is(200));
        tenants
    }

    fn keys_are_linearizable_across_kills(&self) {
        let [tenant, _] = self.tenant();
        let consoles = self.platforms.iter().map(|platform| platform.console.clone()).collect();
        History::check(&tenant, consoles, |history| {
            for (pod, platform) in self.pods.iter().zip(&self.platforms) {
                let killed = self
                    .cluster
                    .signal(&format!("-n {HOME} {}", pod["metadata"]["name"].as_str().unwrap()), Signal::KILL);
                wait_until("it to end", || !killed.iter().any(is_running));
                history.goes_on();
                let version = || try_send("GET", &format!("{}/console/api/auth", platform.console), &[], b"");
                wait_until("it to be back", || version().is_ok());
                self.cluster.settle();
                history.goes_on();
            }
            self.cluster.signal(&format!("-n {} -l meitner.io/cell", tenant.namespace()), Signal::KILL);
            history.goes_on();
        });
    }

    /// Through the first console.
    fn operate(&self, arguments: &str) {
        let pod = self.pods[0]["metadata"]["name"].as_str().unwrap();
        self.cluster.kubectl(&format!("exec -n {HOME} {pod} -- meitner tenant {arguments}"));
    }

    fn access_that_ends_on_one_ends_on_the_other_at_once(&self) {
        let [owner, _] = self.tenant();
        let there = |token: &str| self.platforms[1].signed_in(token).acting_in(&owner.namespace());
        let (member, path) = owner.add_member("developer");
        let callers = [there(&member.token), there(&member.with_api_token().token)];
        let statuses = || callers.each_ref().map(|caller| caller.get("/functions").status);
        assert_eq!(statuses(), [200, 200]);
        owner.api("DELETE", &path, Value::Null).is(200);
        assert_eq!(statuses(), [403, 401]);

        let here = session(&self.platforms[0], "two consoles");
        there(&here.token).get("/me").is(200);
        here.api("DELETE", "/sessions/current", Value::Null).is(200);
        there(&here.token).get("/me").is(401);
    }

    fn a_change_on_one_holds_on_the_other_at_once(&self) {
        let tenants = self.tenant();
        for (here, there) in [(0, 1), (1, 0)] {
            let function = on_both(tenants[here].python(&answering("first")), &tenants);
            assert_eq!(function[there].get("").is(200).text(), "first");
            for round in 0..4 {
                function[round % 2].api("PUT", "/code", json!({ "code": answering(round) })).is(200);
                assert_eq!(function[1 - round % 2].get("").is(200).text(), round.to_string());
            }
            for answer in at_once(4, |index| function[index % 2].api("PUT", "/code", json!({ "code": HELLO }))) {
                answer.is(200);
            }

            let issued = tenants[here].api("POST", "/tokens", json!({})).is(201).json();
            let holder = self.platforms[there].signed_in(issued["token"].as_str().unwrap());
            holder.get("/functions").is(200);
            tenants[here].api("DELETE", &format!("/tokens/{}", issued["id"].as_str().unwrap()), Value::Null).is(200);
            holder.get("/functions").fails(401, "revoked");

            function[here].api("DELETE", "", Value::Null).is(200);
            function[there].get("").is(404);
        }
        let function = on_both(tenants[0].python(HELLO), &tenants);
        self.operate(&format!("suspend {}", tenants[0].namespace()));
        function[1].get("").fails(403, "suspended");
    }

    fn quotas_and_routes_hold_when_both_are_asked_together(&self) {
        let tenants = self.tenant();
        self.operate(&format!("quota {} --tokens 3 --secrets 3 --storage 250Ki", tenants[0].namespace()));
        assert_eq!(race(&tenants, 409, |tenant, _| tenant.create(json!({ "route": "/contested" }))), 1);
        assert_eq!(tenants[1].names("functions").len(), 1);
        for path in ["/tokens", "/secrets"] {
            let body = |index| match path {
                "/tokens" => json!({ "name": format!("n{index}") }),
                _ => json!({ "name": format!("n{index}"), "data": { "a": "b" } }),
            };
            assert_eq!(race(&tenants, 403, |tenant, index| tenant.api("POST", path, body(index))), 3, "{path}");
        }
        let upload =
            |tenant: &Tenant, index: usize| tenant.send("POST", "/console/api/archives", &[], &noise(200_000 + index));
        assert_eq!(race(&tenants, 403, upload), 1);
    }

    fn work_in_the_background_is_done_once(&self) {
        let tenants = self.tenant();
        let function = on_both(tenants[0].python(HELLO), &tenants);
        let source = zip(&[("build.sh", "#!/bin/sh\ncp -r . $DEPLOY_PKG".into()), ("main.py", answering("built"))]);
        function[1].update_archive(&[("buildcmd", "./build.sh")], &source).is(200);
        for function in &function {
            wait_until("the rollout", || function.get("").is(200).text() == "built");
        }
        wait_until("the old package to be collected", || tenants[0].names("packages").len() == 1);
        function[0].expire_in(0);
        wait_until("the function to expire", || tenants[1].names("packages").is_empty());
        let logs = self.cluster.kubectl(&format!("logs -n {HOME} -l svc=console --tail -1"));
        let expired = format!("function {} has expired", function[0].name);
        assert!(logs.matches(&expired).count() <= 1 && !logs.contains("cannot switch"), "{logs}");
    }

    fn calls_that_either_queues_run_once(&self) {
        let tenants = self.tenant();
        let function = on_both(tenants[0].python(HELLO), &tenants);
        let ids = at_once(20, |index| function[index % 2].queue(&[], "").queued());
        for call in ids.iter().map(|id| tenants[1].ended(id)) {
            assert_eq!(json!([call["state"], call["attempts"]]), json!(["succeeded", 1]));
        }
    }

    fn a_canary_counts_the_calls_of_both(&self) {
        at_once(2, |on| {
            let tenant = &self.tenant()[on];
            let canary = Canary::start(tenant, "def main(event, context): return '', 500", 100);
            under_load(
                || {
                    tenant.send("GET", "/fn/shop", &[], b"");
                },
                || canary.ends("failed", 0),
            );
        });
    }

    fn the_api_server_can_trust_either_webhook(&self) {
        let webhook = self.cluster.get("validatingwebhookconfiguration meitner")["webhooks"][0].take();
        let authority = tempfile::NamedTempFile::new().unwrap();
        let pem = BASE64_STANDARD.decode(webhook["clientConfig"]["caBundle"].as_str().unwrap()).unwrap();
        std::fs::write(&authority, pem).unwrap();
        for pod in &self.pods {
            let address = format!("{}:10250", address(pod));
            let host = format!("webhook-service.{HOME}.svc");
            let trust = ["-CAfile", authority.path().to_str().unwrap(), "-verify_hostname", &host];
            run("openssl", &[&["s_client", "-verify_return_error", "-connect", &address], &trust[..]].concat());
        }
    }

    fn one_serves_on_when_the_other_is_deleted(&self) {
        let [going, _] = &self.tenant();
        let token = going.api("POST", "/tokens", json!({})).is(201).json()["token"].take();
        let tenant = self.platforms[1].signed_in(token.as_str().unwrap());
        let large = format!("{HELLO}\n#{}", "x".repeat(300_000));
        let stored = Deployed { tenant: tenant.clone(), ..going.python(&large) };
        let by_service = Deployed { tenant: self.cluster.platform().signed_in(&tenant.token), ..going.python(HELLO) };
        let changing = tenant.python(HELLO);
        under_load(
            || {
                by_service.get("").is(200);
            },
            || {
                let pod = self.pods[0]["metadata"]["name"].as_str().unwrap();
                self.cluster.kubectl(&format!("delete pod -n {HOME} {pod} --wait=false"));
                let mut round = 0;
                wait_until("the pod to go", || {
                    round += 1;
                    changing.api("PUT", "/code", json!({ "code": answering(round) })).is(200);
                    assert_eq!(changing.get("").is(200).text(), round.to_string());
                    self.cluster.get(&format!("pod -n {HOME} {pod}")).is_null()
                });
            },
        );
        assert_eq!(stored.get("").is(200).text(), "hello world");
    }
}
