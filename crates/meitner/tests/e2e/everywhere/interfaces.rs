//! How a function gets its interface, its language's version and its variables, and keeps them.

use meitner_harness::archive::{noise, zip};
use meitner_harness::cli::Cli;
use meitner_harness::{HELLO, assert_has, platform, wait_until};
use serde_json::{Value, json};

use super::apps::deployed;

pub const GUARDED: &str = "from flask import Flask, abort, request
app = Flask(__name__)

@app.before_request
def guard():
    if 'key' not in request.args:
        abort(401)

@app.route('/admin', methods=['GET', 'DELETE', 'PROPFIND'])
def admin():
    return f'{request.method} {request.script_root}'
";

#[test]
fn every_way_in_finds_the_same_app_and_keeps_its_guard() {
    let tenant = platform().tenant();
    let archive = zip(&[("shop/app.py", GUARDED)]);
    let cli = Cli::of(&tenant);
    cli.write("shop/app.py", GUARDED);
    cli.write("shop.zip", &archive);
    assert_has(&cli.run("deploy shop --dry-run").stderr, "Its interface is wsgi: app.py builds an app");
    cli.ok("deploy shop --name folder");
    cli.ok("deploy shop.zip --name zipped");
    let posted = tenant.upload("POST", "/functions", &[("name", "posted")], &archive).is(201).json();
    let put = tenant.upload("PUT", "/functions/put", &[], &archive).is(200).json();
    assert_eq!((&posted["found"], &put["found"]["entrypoint"]), (&put["found"], &json!("app:app")));
    tenant.api("POST", "/functions", json!({ "name": "typed", "language": "python", "code": GUARDED })).is(201);

    for name in ["folder", "zipped", "posted", "put", "typed"] {
        let function = deployed(&tenant, name);
        assert_eq!(function.becomes("ready")["interface"], "wsgi");
        function.get("/admin").is(401);
        let deleted = tenant.send("DELETE", &format!("/fn{}/admin?key", function.route), &[], b"");
        assert_eq!(deleted.is(200).text(), format!("DELETE /fn{}", function.route));
    }
    cli.fails("deploy shop --entrypoint app.admin", "would skip whatever guards it");
    tenant.create(json!({ "interface": "cgi" })).fails(400, "interface must be one of handler, asgi");
    tenant.create(json!({ "interface": "rack" })).fails(400, "the interface rack is not for python");
}

#[test]
fn a_handler_becomes_an_app_and_each_version_keeps_its_interface() {
    let tenant = platform().tenant();
    let cli = Cli::of(&tenant);
    cli.write("main.py", HELLO);
    cli.ok("deploy --name shop");
    cli.write("main.py", GUARDED);
    cli.ok("deploy --name shop");
    let function = deployed(&tenant, "shop");
    tenant.send("DELETE", &format!("/fn{}/admin", function.route), &[], b"").is(401);
    wait_until("both versions", || function.versions() == [2, 1]);
    let first = function.api("POST", "/test", json!({ "version": "1" })).is(200).json();
    assert_eq!(first["response_raw"], "hello world");
    let difference = function.api("GET", "/versions/2/diff", Value::Null).is(200).json();
    assert!(
        difference["settings"]
            .as_array()
            .unwrap()
            .contains(&json!({ "name": "interface", "from": "handler", "to": "wsgi" }))
    );

    cli.fails("deploy --name shop --interface asgi", "wsgi");
    function.get("/admin").is(401);
    function.api("POST", "/rollback", json!({})).is(200);
    assert_eq!(function.describe()["interface"], "handler");
    assert_eq!(function.get("/admin").is(200).text(), "hello world");
}

#[test]
fn a_project_gets_a_version_that_it_asks_for_or_is_told_which_there_are() {
    let tenant = platform().tenant();
    let cli = Cli::of(&tenant);
    cli.write("main.py", "import sys\ndef main(event): return '%d.%d' % sys.version_info[:2]");
    cli.write(".python-version", "3.99");
    let refusal = cli.fails("deploy --name shop", ".python-version asks for 3.99").stderr;
    assert_eq!(tenant.names("functions"), [""; 0]);

    let available = refusal.split_once("this platform has python ").unwrap().1.split(';').next().unwrap();
    // Another than the default one, if there is one, and then back.
    let mut lines: Vec<_> =
        available.split(", ").take(2).map(|version| version.split('.').take(2).collect::<Vec<_>>().join(".")).collect();
    lines.push(lines[0].clone());
    for line in lines {
        cli.write(".python-version", &line);
        cli.ok("deploy --name shop");
        assert_eq!(deployed(&tenant, "shop").get("").is(200).text(), line);
    }
}

#[test]
fn secrets_become_variables_and_are_shown_nowhere() {
    let tenant = platform().tenant();
    tenant
        .api(
            "POST",
            "/secrets",
            json!({ "name": "db", "data": { "URL": "first", "MODE": "secret", "tls.crt": "pem" } }),
        )
        .is(201);
    let cli = Cli::of(&tenant);
    cli.write(
        "main.py",
        "import os\ndef main(event): return [os.environ.get(name) for name in ('URL', 'MODE', 'CERTIFICATE')]",
    );
    cli.ok("deploy --name shop --env MODE=own --env-from-secret db --env-from-secret db/tls.crt:CERTIFICATE");
    let function = deployed(&tenant, "shop");
    assert_eq!(function.get("").is(200).json(), json!(["first", "own", "pem"]));
    assert!(!function.describe().to_string().contains("first"));

    tenant.api("PUT", "/secrets/db", json!({ "data": { "URL": "second", "tls.crt": "pem" } })).is(200);
    wait_until("the new value", || function.get("").is(200).json()[0] == "second");
    cli.fails("deploy --name shop --env-from-secret db/PASSWORD", "it has no key \"PASSWORD\"");
    cli.fails("deploy --name shop --env-from-secret db/tls.crt", "give another name");
    function.api("PATCH", "", json!({ "env_from_secrets": ["gone"] })).fails(400, "does not exist");
    function.api("PATCH", "", json!({ "env_from_secrets": [] })).is(200);
    wait_until("the variables to go", || function.get("").is(200).json() == json!([null, "own", null]));
}

#[test]
fn code_that_is_larger_than_a_cells_memory_runs() {
    let tenant = platform().tenant();
    let code = "import os\ndef main(event): return str(os.path.getsize('data'))";
    // It packs well, and so is quick to send.
    let data = noise(1024).repeat(150 * 1024);
    let archive = zip(&[("main.py", code.as_bytes()), ("data", &data)]);
    let functions = [0; 6].map(|_| tenant.deploy_archive(&[], &archive));
    for function in functions.iter().chain(&functions) {
        assert_eq!(function.get("").is(200).text(), data.len().to_string());
    }
}

#[test]
fn a_site_is_cached_by_its_content_and_shows_only_its_own_files() {
    let tenant = platform().tenant();
    let files = [("index.html", "home"), ("guide/index.html", "guide"), ("a b.txt", "0123456789"), (".env", "KEY=1")];
    tenant.upload("POST", "/functions", &[("name", "site")], &zip(&files)).is(201);
    let site = deployed(&tenant, "site");
    let get = |path: &str, header| tenant.send("GET", &format!("/fn{}{path}", site.route), &[header], b"");

    let tag = site.get("/a%20b.txt").is(200).header("etag").to_owned();
    get("/a%20b.txt", ("If-None-Match", &tag)).is(304);
    get("/", ("If-None-Match", &tag)).is(200);
    assert_eq!(get("/a%20b.txt", ("Range", "bytes=-3")).is(206).text(), "789");
    assert_eq!(get("/a%20b.txt", ("Range", "bytes=8-99")).is(206).header("content-range"), "bytes 8-9/10");
    get("/a%20b.txt", ("Range", "bytes=10-")).is(416);
    for hidden in ["/.env", "/%2Eenv", "/guide/..%2F.env", "/..%2F..%2F..%2Fetc/passwd", "/missing"] {
        site.get(hidden).is(404);
    }
    assert_eq!(site.get("/guide?a").is(301).header("location"), "./guide/?a");
    assert_eq!(get("", ("Accept", "text/html")).is(307).header("location"), format!("/fn{}/", site.route));
    assert_eq!(get("/orders/7", ("Accept", "text/html")).is(200).text(), "home");
}

#[test]
fn background_work_finishes_although_its_instance_is_idle() {
    let code = "import asyncio
async def app(scope, receive, send):
    if scope['type'] == 'http':
        await send({'type': 'http.response.start', 'status': 202})
        await send({'type': 'http.response.body'})
        await asyncio.sleep(3)
        print('the work is done')";
    let function = platform().tenant().python(code);
    function.edit(|function| function["spec"]["idletimeout"] = 0.into());
    function.get("").is(202);
    function.logged("the work is done");
}

#[test]
fn a_handler_for_fissions_fastapi_image_gets_its_request() {
    let tenant = platform().tenant();
    let spec = json!({ "version": 3, "runtime": { "image": "ghcr.io/fission/python-fastapi-env" } });
    let environment = json!({ "apiVersion": "fission.io/v1", "kind": "Environment", "metadata": { "name": "fastapi" }, "spec": spec });
    tenant.api("POST", "/resources/environments", environment).is(201);
    let code = "from fastapi import Request\nasync def main(request: Request): return await request.json()";
    let function = tenant.deploy(json!({ "environment": "fastapi", "code": code }));
    assert_eq!(function.post("application/json", b"[1]").is(200).json(), json!([1]));
}

#[test]
#[ignore = "long"]
fn three_functions_with_a_pandas_each_answer_in_turn() {
    let tenant = platform().tenant();
    let code = "import pandas\ndef main(event): return [pandas.__version__, int(pandas.Series([1, 2]).sum())]";
    let functions = ["2.2.3", "2.3.0", "2.3.3"].map(|version| {
        let archive = zip(&[("main.py", code.into()), ("requirements.txt", format!("pandas=={version}"))]);
        (version, tenant.deploy_archive(&[], &archive))
    });
    for (version, function) in functions.iter().chain(&functions) {
        assert_eq!(function.get("").is(200).json(), json!([version, 3]));
    }
}
