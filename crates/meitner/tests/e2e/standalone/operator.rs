use std::fs;
use std::os::unix::fs::PermissionsExt;

use jiff::{SignedDuration, Timestamp};
use meitner_harness::archive::{noise, zip};
use meitner_harness::{Deployed, HELLO, Launch, assert_has, providers, send, shared_server, wait_until};
use meitner_resources::{Function, Namespace, Object, annotations, named};
use meitner_store::sqlite::Sqlite;
use meitner_store::{Store, Write};
use serde_json::{Value, json};

#[test]
fn a_team_with_no_provider_gets_its_tokens_from_the_operator() {
    let launch = Launch::with(&["--allow-weak-sandbox"]);
    let server = launch.start();
    assert_has(&server.banner, "meitner tenant create");
    let team = server.create_tenant(&["team"]).unwrap();
    let function = team.python(HELLO);
    assert_eq!(function.describe()["namespace"], server.platform.signed_in("team").namespace());
    assert_eq!(server.create_tenant(&["team"]).unwrap().names("functions"), [function.name.as_str()]);
    assert_has(&server.create_tenant(&["team", "--realm", "other"]).err().unwrap(), "another realm");
    assert_has(&server.create_tenant(&["team", "--realm", "demo"]).err().unwrap(), "realm");
    assert_has(&server.create_tenant(&["team", "--operator-token", &team.token]).err().unwrap(), "operator's token");
    send("POST", &format!("{}/operator/tenants", server.platform.console), &[], b"{}").fails(404, "path");

    for file in ["operator-token", "ledger.db"] {
        assert_eq!(fs::metadata(launch.path("data").join(file)).unwrap().permissions().mode() & 0o077, 0);
    }
    let stored = ["data/ledger.db", "data/ledger.db-wal", "log"]
        .map(|file| fs::read(launch.path(file)).unwrap_or_default())
        .concat();
    assert!(!String::from_utf8_lossy(&stored).contains(&team.token[4..]));
    drop(server);
    assert_eq!(launch.start().platform.signed_in(&team.token).names("functions"), [function.name]);
}

#[test]
fn an_earlier_consoles_namespace_goes_to_a_jwt_and_to_a_demo_token_only_if_the_operator_says_so() {
    let providers = providers::shared();
    let launch =
        Launch::demo().env("MEITNER_AUTH_PROVIDERS", format!("name=dev,verify={}/verify", providers.issuer("dev")));
    let server = launch.start();
    let [ada, bob] = [0; 2].map(|_| server.platform.tenant().deploy(json!({ "name": "old" })));
    drop(server);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = Store::new(Sqlite::open(&launch.path("data/store.db")).unwrap());
        for mut namespace in store.list::<Namespace>(None).await.unwrap() {
            let resource_version = namespace.metadata.resource_version.clone();
            namespace.metadata = meitner_resources::ObjectMeta { resource_version, ..named("", namespace.name()) };
            namespace.set_label("managed-by", "fission-console");
            store.replace(&namespace).await.unwrap();
        }
    });

    let server = launch.start();
    server.platform.signed_in(&ada.tenant.token).get("/functions").fails(401, "another identity");
    let owner = server.platform.signed_in(&providers.token("dev", &ada.tenant.token));
    assert_eq!(owner.send("GET", &format!("/fn{}", ada.route), &[], b"").is(200).text(), "hello world");
    drop(server);

    let server = launch.env("MEITNER_DEMO_TOKENS_ADOPT", "true").start();
    assert_eq!(server.platform.signed_in(&bob.tenant.token).names("functions"), ["old"]);
    server.platform.signed_in(&ada.tenant.token).get("/functions").fails(401, "another identity");
    assert_eq!(server.platform.signed_in(&providers.token("dev", &bob.tenant.token)).names("functions"), [""; 0]);
}

#[test]
fn a_provider_that_is_set_up_wrongly_is_refused_at_start() {
    for (settings, cause) in
        [("name=a,issuer=https://id.example.com", "audience"), ("name=a,verify=x", "URL"), ("url=a", "url")]
    {
        assert_has(&Launch::with(&["--auth-provider", settings]).refusal(), cause);
    }
}

#[test]
fn quotas_suspensions_and_bars_outlive_a_restart_and_a_suspension_costs_no_lifetime() {
    let launch = Launch::demo().with_only_python();
    let server = launch.start();
    let operator = launch.operator();
    let [paused, deleted] = [0; 2].map(|_| server.platform.tenant());
    let function = paused.deploy(json!({ "ttl": "1h" }));
    deleted.deploy_archive(&[], &zip(&[("main.py", HELLO.into()), ("data", noise(400_000))])).get("").is(200);
    operator.run(&format!("quota {} --functions 1", paused.token));
    operator.run(&format!("suspend {}", paused.token));
    let uid = server.platform.admin(&format!("/debug/tenants/{}", deleted.namespace())).json()["uid"].take();
    let archives = launch.path("data/archives").join(uid.as_str().unwrap());
    let ledger = rusqlite::Connection::open(launch.path("data/ledger.db")).unwrap();
    let has_log = || {
        ledger
            .prepare("SELECT 1 FROM log_lines JOIN log_names ON number = tenant WHERE uid = ?1")
            .unwrap()
            .exists([uid.as_str()])
            .unwrap()
    };
    wait_until("its log and its archive", || has_log() && archives.exists());
    operator.run(&format!("delete {} --yes", deleted.token));
    assert!(!archives.exists() && !has_log());
    wait_until("the cells to end", || server.cell_processes().is_empty());
    wait_until("the log", || server.log().contains(&format!(r#"tenant="{}" action="delete""#, deleted.namespace())));
    drop(server);
    // As if it had been suspended for two hours.
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = Store::new(Sqlite::open(&launch.path("data/store.db")).unwrap());
        let ago = |hours| (Timestamp::now() - SignedDuration::from_hours(hours)).to_string();
        let mut namespace = store.list::<Namespace>(None).await.unwrap().remove(0);
        let mut function = store.list::<Function>(None).await.unwrap().remove(0);
        namespace.annotate(annotations::SUSPENDED_AT, ago(2));
        function.annotate(annotations::EXPIRES_AT, ago(1));
        store.commit(vec![Write::replace(&namespace).unwrap(), Write::replace(&function).unwrap()]).await.unwrap();
    });

    let server = launch.start();
    let function = Deployed { tenant: server.platform.signed_in(&paused.token), ..function };
    function.get("").fails(403, "suspended");
    server.platform.signed_in(&deleted.token).get("/functions").fails(403, "barred");
    operator.run(&format!("resume {}", paused.token));
    function.get("").is(200);
    assert!(function.describe()["expires_at"].as_str().unwrap().parse::<Timestamp>().unwrap() > Timestamp::now());
    function.tenant.create(json!({})).fails(403, "1 of 1");
}

#[test]
fn the_operators_api_takes_only_its_own_token_and_says_what_is_wrong() {
    let server = shared_server();
    let operator = shared_server().launch.operator();
    let ask = |token: &str, method, path: &str, body: Value| {
        let url = format!("{}/operator/{path}", server.platform.admin);
        let bearer = format!("Bearer {}", token.trim());
        send(method, &url, &[("Authorization", &bearer)], body.to_string().as_bytes())
    };
    let own = operator.run("operator-token");
    let subject = format!("\x1b[2J\n{}", fastrand::u64(..));
    let created = ask(&own, "POST", "tenants", json!({ "subject": subject })).is(201).json();
    let namespace = created["namespace"].as_str().unwrap();
    let token = created["token"].as_str().unwrap();
    for route in [
        "GET tenants",
        "GET tenants/NAME",
        "DELETE tenants/NAME",
        "PATCH tenants/NAME/quotas",
        "POST tenants/NAME/suspend",
        "POST tenants/NAME/resume",
        "GET bars",
        "DELETE bars/NAME",
        "GET actions",
    ] {
        let (method, path) = route.split_once(' ').unwrap();
        ask(token, method, &path.replace("NAME", namespace), json!({})).fails(401, "operator's token");
        if path.contains("NAME") {
            ask(&own, method, &path.replace("NAME", "no%00such"), json!({})).fails(404, "meitner tenant");
        }
    }
    let set = |limits| ask(&own, "PATCH", &format!("tenants/{namespace}/quotas"), limits);
    set(json!({ "cells": 1 })).fails(400, "cpu_limits_millis");
    for wrong in [json!(-1), json!(1.5), json!("1Gi"), json!(u64::MAX), json!([])] {
        set(json!({ "functions": 1, "pods": wrong })).fails(400, "pods must be a whole number");
    }
    let quotas = set(json!({ "cpu_limits_millis": "3", "cpu_requests_millis": 3 })).is(200).json()["quotas"].take();
    assert_eq!(["functions", "cpu_limits_millis", "cpu_requests_millis"].map(|it| &quotas[it]["limit"]), [20, 3000, 3]);
    ask(&own, "PUT", "tenants", json!({})).fails(405, "PUT");

    for command in ["list", "describe NAME", "describe NAME -o yaml", "suspend NAME"] {
        let printed = operator.run(&command.replace("NAME", namespace));
        assert!(printed.contains("[2J") && !printed.contains('\x1b'), "{printed}");
    }
}
