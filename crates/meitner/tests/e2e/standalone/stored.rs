//! Backups, and the data that earlier releases left.

use std::net::Ipv4Addr;
use std::path::Path;

use meitner_harness::cli::Cli;
use meitner_harness::steady::Steady;
use meitner_harness::{Launch, Server, assert_has, postgres, run};
use serde_json::json;

/// Each folder is as `cases/stored/make` left it with one release. None is ever changed or removed.
const RELEASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/cases/stored");

fn back_up(launch: &Launch, to: &Path) -> String {
    format!("backup '{}' --data-dir '{}'", to.display(), launch.path("data").display())
}

#[test]
fn a_backup_taken_under_load_restores_all_that_was_acknowledged_before_it() {
    let [launch, restored] = [(); 2].map(|()| Launch::demo().with_only_python());
    let server = launch.start();
    let cli = Cli::new();
    let tenant = server.create_tenant(&["ada"]).unwrap();
    let [mut before, mut busy] =
        [&tenant, &server.platform.tenant()].map(|it| Steady::new(it, Ipv4Addr::LOCALHOST.into()));
    (before.padding, busy.padding) = (300_000, 300_000);
    before.during(&server.platform, || {
        for _ in 0..5 {
            before.await_more(&before.acknowledged);
        }
    });
    let logger = tenant.python("def main(event, context): print('remembered'); return ''");
    logger.get("").is(200);
    logger.logged("remembered");

    let failures = busy.during(&server.platform, || {
        busy.await_more(&busy.acknowledged);
        cli.ok(&back_up(&launch, &restored.path("data")));
    });
    assert_eq!(failures, [""; 0]);
    cli.fails(&back_up(&launch, &restored.path("data")), "exists");
    cli.fails("backup copy --data-dir absent", "no server's data folder");
    drop(server);

    let server = restored.start();
    let tenant = server.platform.signed_in(&tenant.token);
    assert_has(&tenant.get(&format!("/functions/{}/logs", logger.name)).is(200).text(), "remembered");
    // It was changing, so it may be as it was at any moment of the backup, but whole.
    let changing = server.platform.signed_in(&busy.token);
    for name in changing.names("functions") {
        assert_eq!(changing.get(&format!("/functions/{name}")).json()["state"], "ready");
    }
    assert_has(&restored.operator().run("list"), "ada");
    before.check(&server.platform);
}

#[test]
fn each_releases_data_opens_whole() {
    let releases = std::fs::read_dir(RELEASES).unwrap().map(|entry| entry.unwrap().path());
    let releases: Vec<_> = releases.filter(|path| path.is_dir()).collect();
    assert!(releases.len() >= 2);
    for release in releases {
        let keep = ["--allow-weak-sandbox", "--log-retention", "36500d", "--usage-retention", "36500d"];
        let mut launch = Launch::with(&keep).with_only_python();
        run("cp", &["-r", release.join("data").to_str().unwrap(), launch.path("data").to_str().unwrap()]);
        if let Ok(dump) = std::fs::read_to_string(release.join("ledger.sql")) {
            let Some(server) = postgres::server() else { continue };
            let url = server.database();
            server.execute(&url, &dump);
            launch = launch.env("MEITNER_LEDGER_URL", url);
        }
        has_all_that_was_stored(&launch.start(), &release);
    }
}

fn has_all_that_was_stored(server: &Server, release: &Path) {
    let token = std::fs::read_to_string(release.join("token")).unwrap();
    let tenant = server.platform.signed_in(token.trim());
    let day = &tenant.get("/functions/inline").is(200).json()["created_at"].as_str().unwrap()[..10].to_owned();
    let next_day = day.parse::<jiff::civil::Date>().unwrap().tomorrow().unwrap();
    assert_has(&tenant.get("/functions/inline/logs").is(200).text(), "printed then");
    let usage = tenant.get(&format!("/usage?function=archived&from={day}&to={next_day}")).is(200).json();
    assert_eq!((&usage["totals"]["calls"], &usage["quotas"]["functions"]["limit"]), (&json!(1), &json!(7)));
    assert_eq!(tenant.runs("once")[0]["status"], 200);
    for (name, answer) in [("inline", "teal sesame"), ("archived", "300000")] {
        assert_eq!(tenant.api("POST", &format!("/functions/{name}/invoke"), json!({})).json()["response_raw"], answer);
    }
    let operator = server.launch.operator();
    assert_has(&operator.run("actions"), "quota");
    assert_eq!(operator.json("bars").as_array().unwrap().len(), 1);
}
