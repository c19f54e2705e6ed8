//! The last release's chart and images are replaced by these.

use meitner_harness::cluster::{HOME, own_address, without_installation};
use meitner_harness::steady::Steady;
use meitner_harness::{HELLO, nodes, run, wait_until};
use serde_json::json;

use crate::everywhere::estate::Estate;

#[test]
#[ignore = "long"]
fn nothing_is_lost_and_no_call_on_the_router_fails() {
    let Some(cluster) = without_installation() else { return };
    let release = run(meitner_harness::paths::in_repository("scripts/last-release").to_str().unwrap(), &[]);
    let release = release.trim();
    nodes::control(&[
        "load-as",
        "released.test",
        &format!("{release}/target/images"),
        "meitner",
        "python",
        "python-builder",
    ]);
    let (_volume, persistence) = cluster.volume();
    let mut values = json!({ "persistence": persistence, "router": { "replicas": 2 }, "repository": "released.test" });
    cluster.install_chart(&format!("{release}/charts/meitner"), values.clone());

    let platform = cluster.platform();
    let estate = Estate::of(&platform.tenant());
    let shop = cluster.shop();
    let steady = Steady::new(&platform.tenant(), own_address());
    steady.check(&platform);
    let key = || cluster.get(&format!("secret meitner-keys -n {HOME}"))["data"]["key"].take();
    let old_key = key();
    let images = |namespace: &str| {
        cluster.kubectl(&format!("get pods -n {namespace} -l !meitner.io/log-pod -o jsonpath={{..spec..image}}"))
    };
    assert!(images(HOME).starts_with("released.test/") && images(&shop.name).starts_with("released.test/"));

    values["repository"] = "localhost".into();
    shop.under_load(|| {
        // The API and /fn are away while the one console is replaced.
        let failures = steady.during(&platform, || {
            cluster.install(values);
            steady.await_more(&steady.acknowledged);
        });
        println!("{} calls were answered, and {} at /fn were not", steady.answered(), failures.len());
        assert!(images(&shop.name).starts_with("released.test/"), "a busy cell serves on");
    });
    assert!(!images(HOME).contains("released.test/"));
    assert_eq!(key(), old_key);
    steady.check(&platform);
    estate.is_whole(&platform);

    // It is replaced under load too.
    shop.under_load(|| drop(shop.kubectl("delete pods --all")));
    wait_until("a new cell", || images(&shop.name).starts_with("localhost/"));
    platform.tenant().python(HELLO).get("").is(200);
}
