//! The examples that are whole projects, deployed as their files say.

use std::fs;

use meitner_harness::cli::Cli;
use meitner_harness::volumes::offer_disk;
use meitner_harness::{Tenant, assert_has, at_once, paths, platform, run};
use serde_json::{Value, json};

use super::apps::deployed;
use super::tools::rpc;

fn deploy(tenant: &Tenant, example: &str) -> Cli {
    let cli = Cli::of(tenant);
    let source = paths::in_repository(&format!("examples/{example}/."));
    run("cp", &["-r", source.to_str().unwrap(), cli.path("").to_str().unwrap()]);
    cli.ok("deploy");
    cli
}

fn use_tool(tenant: &Tenant, name: &str, arguments: Value) -> Value {
    rpc(tenant, "tools/call", json!({ "name": name, "arguments": arguments })).is(200).json()["result"].take()
}

#[test]
fn the_shortener_leads_anyone_to_a_link_and_counts() {
    let tenant = platform().tenant();
    let cli = deploy(&tenant, "shortener");
    let made = use_tool(&tenant, "shorten", json!({ "url": "https://example.com/a?b" }));
    let code = made["structuredContent"]["code"].as_str().unwrap();
    let follow = |code: &str| platform().public("GET", &format!("{}/go/{code}", tenant.prefix()));
    assert_eq!(follow(code).is(302).header("location"), "https://example.com/a?b");
    follow("other").is(404);
    assert_eq!(
        cli.ok("invoke shorten").parse::<Value>().unwrap(),
        json!({ code: { "url": "https://example.com/a?b", "visits": 1 } })
    );
    cli.fails(r#"invoke shorten --data '{"url": "javascript:alert(1)"}'"#, "answered 400");
}

#[test]
fn the_sandbox_runs_what_an_agent_sends() {
    let tenant = platform().tenant();
    deploy(&tenant, "sandbox");
    let result = use_tool(&tenant, "run-python", json!({ "code": "print(6 * 7); exit(3)" }));
    assert_eq!(result["structuredContent"], json!({ "exit_code": 3, "output": "42\n" }));
    let described = tenant.get("/functions/run-python").json();
    assert_eq!(json!([described["network"], described["fresh"]]), json!(["none", true]));
}

#[test]
#[ignore = "long"]
fn django_migrates_its_database_on_a_volume_before_each_deploy_goes_live() {
    let tenant = platform().tenant();
    offer_disk(&tenant.namespace(), "guestbook");
    let cli = deploy(&tenant, "django");
    let book = deployed(&tenant, "guestbook");
    let path = format!("/fn{}/", book.route);
    let sign = || {
        tenant.send("POST", &path, &[("Content-Type", "application/x-www-form-urlencoded")], b"text=hi").is(201).json()
    };
    // Two that counted the same entries would take the same number.
    at_once(6, |_| [(); 4].map(|()| sign()));
    assert_eq!(sign()["number"], 25);

    let migration = |operation: &str| {
        let head = "from django.db import migrations, models\nclass Migration(migrations.Migration):";
        cli.write(
            "guestbook/migrations/0002_mood.py",
            format!("{head}\n  dependencies = [('guestbook', '0001_initial')]\n  operations = [{operation}]"),
        );
    };
    let models = fs::read_to_string(cli.path("guestbook/models.py")).unwrap();
    cli.write("guestbook/models.py", models + "    mood = models.TextField(default='glad')\n");
    migration("migrations.RunSQL('drop table absent')");
    assert_has(&cli.fails("deploy", "no such table").stderr, "keeps its old code");
    assert_eq!(sign()["number"], 26);
    migration("migrations.AddField('Entry', 'mood', models.TextField(default='glad'))");
    cli.ok("deploy");
    assert_eq!(
        book.get("/").is(200).json()["entries"][0],
        json!({ "id": 26, "number": 26, "text": "hi", "mood": "glad" })
    );
}
