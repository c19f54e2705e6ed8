use std::fs;
use std::os::unix::fs::PermissionsExt;

use meitner_resources::{Namespace, Object, named};
use meitner_store::Store;
use meitner_store::sqlite::Sqlite;
use serde_json::json;

use crate::harness::{HELLO, Launch, assert_has, providers, send};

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
    server
        .platform
        .signed_in(&providers.token("dev", &bob.tenant.token))
        .get("/functions")
        .fails(401, "another identity");
}

#[test]
fn a_provider_that_is_set_up_wrongly_is_refused_at_start() {
    for (settings, cause) in
        [("name=a,issuer=https://id.example.com", "audience"), ("name=a,verify=x", "URL"), ("url=a", "url")]
    {
        assert_has(&Launch::with(&["--auth-provider", settings]).refusal(), cause);
    }
}
