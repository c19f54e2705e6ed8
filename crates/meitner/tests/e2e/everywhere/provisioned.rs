//! Instances that are loaded before any call.

use meitner_harness::cli::Cli;
use meitner_harness::status::condition;
use meitner_harness::{platform, wait_until};
use serde_json::{Value, json};

const CODE: &str = "import os
print('loaded as', os.urandom(8).hex(), flush=True)
def main(event, context): return 'hello'";

#[test]
#[ignore = "long"]
fn instances_are_loaded_with_no_call_outlast_the_idle_timeout_and_follow_a_window() {
    let tenant = platform().tenant();
    let cli = Cli::of(&tenant);
    let function = tenant.python(CODE);
    let name = &function.name;
    let path = format!("functions/{name}");
    let loads = || function.log("").iter().filter(|line| line["message"].as_str().unwrap().contains("loaded")).count();
    let counts = |function: Value| {
        json!(["provisionedReady", "provisionedTarget", "provisionedSpecTarget"].map(|it| &function["status"][it]))
    };
    function.edit(|function| function["spec"]["idletimeout"] = json!(1));

    cli.ok(&format!("fn update --name {name} --provisioned-concurrency 3"));
    cli.ok(&format!("fn wait --name {name} --for condition=Provisioned --timeout 4m"));
    assert_eq!(counts(tenant.reports(&path, "Provisioned=True/ProvisionedSatisfied", "3 of 3")), json!([3, 3, 3]));
    wait_until("their lines", || loads() >= 3);

    // Once this one has been idle for too long, so have they.
    let witness = tenant.python("import os\nID = os.urandom(8).hex()\ndef main(event, context): return ID");
    witness.edit(|function| function["spec"]["idletimeout"] = json!(2));
    let first = witness.get("").is(200).text();
    let loaded = loads();
    wait_until("an instance to idle out", || {
        std::thread::sleep(std::time::Duration::from_secs(4));
        witness.get("").is(200).text() != first
    });
    function.get("").is(200);
    assert_eq!(loads(), loaded);

    let opens_at = (jiff::Timestamp::now() + jiff::SignedDuration::from_secs(5)).strftime("%S %M %H * * *");
    cli.ok(&format!("fn update --name {name} --provisioned-schedule 'name=a;start={opens_at};duration=1h;target=1'"));
    assert_eq!(counts(tenant.reports(&path, "Provisioned=True/ProvisionedSatisfied", "1 of 1")), json!([1, 1, 1]));

    cli.ok(&format!("fn update --name {name} --concurrency 2 --provisioned-concurrency 50 --provisioned-schedule ''"));
    assert_eq!(counts(tenant.reports(&path, "Provisioned=True/ProvisionedClamped", "2 of 2")), json!([2, 2, 50]));
    cli.ok(&format!("fn update --name {name} --provisioned-concurrency 0"));
    let plain = tenant.reports(&path, "Ready=True/Available", "");
    assert_eq!((condition(&plain, "Provisioned"), counts(plain.clone())), (&Value::Null, json!([null, null, null])));
    cli.fails(
        &format!("fn update --name {name} --provisioned-schedule 'name=a;start=x;duration=1h;target=1'"),
        "start",
    );
}
