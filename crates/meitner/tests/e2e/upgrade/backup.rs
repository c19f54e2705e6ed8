//! `meitner backup --cluster` and `meitner restore`. The cluster is made anew between the two tests.

use std::fs;

use meitner_harness::archive::zip;
use meitner_harness::cli::Cli;
use meitner_harness::cluster::{Cluster, own_address, without_installation};
use meitner_harness::operator::operator;
use meitner_harness::steady::Steady;
use meitner_harness::volumes::offer_disk;
use meitner_harness::{Deployed, paths, postgres, wait_until};
use serde_json::{Value, json};

use crate::everywhere::estate::Estate;
use crate::everywhere::keys::COUNTER;
use crate::everywhere::volumes::BANK;

const READS_SECRET: &str =
    "import glob\ndef main(event, context): return open(glob.glob('/secrets/*/db/key')[0]).read()";

fn meitner(cluster: &Cluster, command: &str) -> (Option<i32>, String) {
    let folder = paths::scratch("cluster-backup/backup");
    let line =
        format!("{command} '{}' --kubeconfig '{}' --context {}", folder.display(), cluster.kubeconfig, cluster.context);
    let ran = Cli::new().run(&line);
    (ran.code, ran.stderr)
}

fn values() -> Value {
    json!({ "defaultNamespace": "default" })
}

#[test]
#[ignore = "long"]
fn a_cluster_is_backed_up_under_load() {
    let Some(cluster) = without_installation() else { return };
    let folder = paths::scratch("cluster-backup");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir(&folder).unwrap();
    cluster.install(values());
    let platform = cluster.platform();

    let tenant = platform.tenant();
    let estate = Estate::of(&tenant);
    tenant.api("POST", "/secrets", json!({ "name": "db", "data": { "key": "kept" } })).is(201);
    let source = zip(&[("main.py", READS_SECRET), ("build.sh", "#!/bin/sh\nbuild")]);
    let built = tenant.deploy_archive(&[("name", "built"), ("buildcmd", "./build.sh"), ("secrets", "db")], &source);
    built.becomes("ready");
    let suspended = platform.tenant();
    Estate::of(&suspended);
    for tenant in [&tenant, &suspended] {
        tenant.add_volume("data", "10Mi");
        tenant.deploy(json!({ "name": "bank", "code": BANK, "volume": "data" })).get("").is(200);
        tenant.deploy(json!({ "name": "counter", "code": COUNTER })).get("").is(200);
    }
    operator().run(&format!("suspend {}", suspended.namespace()));
    let [shop, default] = [cluster.shop(), cluster.namespace_named("default")];
    default.deploy();
    default.answers(200);

    let mut steady = Steady::new(&platform.tenant(), own_address());
    steady.padding = 300_000;
    let failures = steady.during(&platform, || {
        steady.await_more(&steady.acknowledged);
        let (code, said) = meitner(cluster, "backup");
        assert_eq!(code, Some(0), "{said}");
    });
    assert_eq!(failures, [""; 0]);
    let (code, said) = meitner(cluster, "restore");
    assert!(code == Some(1) && said.contains("install the chart afresh"), "{said}");

    let expected = json!({ "estate": estate, "built": built.route, "suspended": suspended.token, "shop": shop.name,
        "busy": steady.token });
    fs::write(folder.join("expected.json"), expected.to_string()).unwrap();
}

#[test]
#[ignore = "long"]
fn a_fresh_cluster_with_another_kind_of_ledger_gets_it_all_back() {
    let Some((cluster, postgres)) = without_installation().zip(postgres::server()) else { return };
    let expected: Value = fs::read_to_string(paths::scratch("cluster-backup/expected.json")).unwrap().parse().unwrap();
    let text = |name: &str| expected[name].as_str().unwrap();
    assert!(cluster.get(&format!("namespace {}", text("shop"))).is_null(), "this is the cluster that was backed up");
    let mut values = values();
    values["ledger"] = json!({ "url": postgres.database() });
    values["archives"] = json!({ "pruneGrace": "1s" });
    cluster.install(values);
    let estate: Estate = serde_json::from_value(expected["estate"].clone()).unwrap();
    for namespace in [&estate.namespace, &cluster.platform().signed_in(text("suspended")).namespace()] {
        offer_disk(namespace, "data");
    }
    // A second run finds its work done.
    for _ in 0..2 {
        let (code, said) = meitner(cluster, "restore");
        assert_eq!(code, Some(0), "{said}");
    }

    let platform = cluster.platform();
    estate.is_whole(&platform);
    let built =
        Deployed { tenant: platform.signed_in(&estate.token), name: "built".into(), route: text("built").into() };
    assert_eq!(built.get("").is(200).text(), "kept");
    for route in [text("shop"), "default"] {
        wait_until(route, || platform.public("GET", &format!("/{route}")).status == 200);
    }
    let suspended = platform.signed_in(text("suspended"));
    suspended.create(json!({ "code": "" })).fails(403, "suspended");
    operator().run(&format!("resume {}", suspended.namespace()));
    let shop = crate::everywhere::apps::deployed(&suspended, "shop");
    wait_until("the resumed tenant", || shop.get("").text() == "two");
    for tenant in [&built.tenant, &suspended] {
        for name in ["bank", "counter"] {
            let answer = tenant.api("POST", &format!("/functions/{name}/test"), json!({})).is(200).json();
            assert_eq!(answer["response_raw"], "2", "{name}");
        }
    }

    // Whatever was being deployed meanwhile has its code.
    let busy = platform.signed_in(text("busy"));
    for name in busy.names("functions").iter().filter(|name| name.starts_with("steady")) {
        let described = busy.get(&format!("/functions/{name}"));
        assert!(described.status == 404 || described.is(200).json()["code"].as_str().unwrap().len() > 300_000);
    }
}
