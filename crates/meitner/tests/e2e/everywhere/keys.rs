//! Keys and values: at the door, through the modules, and in the API and the CLI.

use meitner_harness::archive::zip;
use meitner_harness::cli::Cli;
use meitner_harness::operator::operator;
use meitner_harness::{Answer, Deployed, Tenant, assert_has, at_once, has_language, platform, wait_until};
use serde_json::{Value, json};

/// Sends the door the request that its body describes, as a client of Fission's would, and answers as the door did.
pub const RELAY: &str = "import http.client, json, os
def main(event, context):
    method, path, headers, body = json.loads(event['raw_body'])
    own = json.load(open(os.environ['FISSION_STATE_TOKEN_PATH']))
    door = http.client.HTTPConnection(os.environ['FISSION_STATE_URL'].removeprefix('http://'))
    scope = {'X-Fission-State-Namespace': own['namespace'], 'X-Fission-State-Keyspace': own['keyspace']}
    door.request(method, path, body.encode(), {'Authorization': 'Bearer ' + own['token'], **scope, **headers})
    answer = door.getresponse()
    return answer.read(), answer.status, {'version': answer.getheader('X-Fission-State-Version', '')}";

pub const COUNTER: &str = "from meitner import state\ndef main(event, context): return str(state.increment('visits'))";

/// Each uses every method of its module, and answers with what they gave.
const MODULES: [(&str, &str); 4] = [
    (
        "python",
        "from meitner import Conflict, state
def move(tx): tx.set('b', tx.get('a/é')['n'] + 1); tx.delete('a/é')
def main(event, context):
    version = state.set('a/é', {'n': 1}, ttl='1h')
    found = [state.get('a/é'), state.get('none', 'default'), state.entry('a/é').version == version]
    found += [state.compare_and_set('a/é', 0, 'no'), state.compare_and_set('a/é', version, {'n': 2})]
    try: state.delete('a/é', if_version=version)
    except Conflict: found.append('conflict')
    state.transaction(move)
    state.set_bytes('raw', b'\\xff')
    return found + [state.increment('b', 4), list(state.get_bytes('raw')), state.list()]",
    ),
    (
        "python",
        "from meitner import Conflict
from meitner.aio import state
async def move(tx): tx.set('b', (await tx.get('a/é'))['n'] + 1); tx.delete('a/é')
async def main(event, context):
    version = await state.set('a/é', {'n': 1}, ttl='1h')
    found = [await state.get('a/é'), await state.get('none', 'default'), (await state.entry('a/é')).version == version]
    found += [await state.compare_and_set('a/é', 0, 'no'), await state.compare_and_set('a/é', version, {'n': 2})]
    try: await state.delete('a/é', if_version=version)
    except Conflict: found.append('conflict')
    await state.transaction(move)
    await state.set_bytes('raw', b'\\xff')
    return found + [await state.increment('b', 4), list(await state.get_bytes('raw')), await state.list()]",
    ),
    (
        "nodejs",
        "import { ConflictError, state } from 'meitner';
export default async () => {
  const version = await state.set('a/é', { n: 1 }, { ttl: '1h' });
  const found = [await state.get('a/é'), await state.get('none', 'default'), (await state.entry('a/é')).version === version];
  found.push(await state.compareAndSet('a/é', 0, 'no'), await state.compareAndSet('a/é', version, { n: 2 }));
  await state.delete('a/é', { ifVersion: version }).catch((error) => error instanceof ConflictError && found.push('conflict'));
  await state.transaction(async (tx) => { tx.set('b', (await tx.get('a/é')).n + 1); tx.delete('a/é'); });
  await state.setBytes('raw', Uint8Array.of(255));
  return { body: [...found, await state.increment('b', 4), [...(await state.getBytes('raw'))], await state.list()] };
};",
    ),
    (
        "nodejs",
        "const { ConflictError, state } = require('meitner/sync');
module.exports = async () => {
  const version = state.set('a/é', { n: 1 }, { ttl: 3600 });
  const found = [state.get('a/é'), state.get('none', 'default'), state.entry('a/é').version === version];
  found.push(state.compareAndSet('a/é', 0, 'no'), state.compareAndSet('a/é', version, { n: 2 }));
  try { state.delete('a/é', { ifVersion: version }); } catch (error) { if (error instanceof ConflictError) found.push('conflict'); }
  state.transaction((tx) => { tx.set('b', tx.get('a/é').n + 1); tx.delete('a/é'); });
  state.setBytes('raw', Uint8Array.of(255));
  return { body: [...found, state.increment('b', 4), [...state.getBytes('raw')], state.list()] };
};",
    ),
];

/// Each answers with the next number: a language, an interface, a file and its content.
const COUNTERS: [(&str, &str, &str, &str); 11] = [
    (
        "python",
        "wsgi",
        "app.py",
        "from meitner import state
def app(environ, start): start('200 OK', []); return [b'%d' % state.increment('n')]",
    ),
    (
        "python",
        "asgi",
        "app.py",
        "from meitner.aio import state
async def app(scope, receive, send):
    if scope['type'] != 'http': return
    await send({'type': 'http.response.start', 'status': 200})
    await send({'type': 'http.response.body', 'body': b'%d' % await state.increment('n')})",
    ),
    (
        "python",
        "lambda",
        "lambda_function.py",
        "from meitner import state
def lambda_handler(event, context): return {'statusCode': 200, 'body': str(state.increment('n'))}",
    ),
    (
        "python",
        "server",
        "app.py",
        "import os, wsgiref.simple_server
from meitner import state
def app(environ, start): start('200 OK', []); return [b'%d' % state.increment('n')]
wsgiref.simple_server.make_server('', int(os.environ['PORT']), app).serve_forever()",
    ),
    (
        "nodejs",
        "fetch",
        "index.mjs",
        "import { state } from 'meitner';
export default { fetch: async () => new Response(String(await state.increment('n'))) };",
    ),
    (
        "nodejs",
        "node",
        "index.js",
        "const { state } = require('meitner');
module.exports = async (request, response) => response.end(String(await state.increment('n')));",
    ),
    (
        "nodejs",
        "lambda",
        "index.mjs",
        "import { state } from 'meitner';
export const handler = async () => ({ statusCode: 200, body: String(await state.increment('n')) });",
    ),
    (
        "ruby",
        "handler",
        "main.rb",
        "require 'net/http'
def handler(context)
  Net::HTTP.post(URI(ENV['MEITNER_LOCAL_URL'] + '/v1/state/n/increment'), '', 'Authorization' => \"Bearer #{ENV['MEITNER_LOCAL_TOKEN']}\").body
end",
    ),
    (
        "php",
        "handler",
        "main.php",
        "<?php function handler($context) {
    $request = stream_context_create(['http' => ['method' => 'POST', 'header' => 'Authorization: Bearer ' . getenv('MEITNER_LOCAL_TOKEN')]]);
    $context['response']->getBody()->write(file_get_contents(getenv('MEITNER_LOCAL_URL') . '/v1/state/n/increment', false, $request));
}",
    ),
    (
        "go",
        "handler",
        "main.go",
        r#"package main
import ("io"; "net/http"; "os")
func Handler(w http.ResponseWriter, r *http.Request) {
	request, _ := http.NewRequest("POST", os.Getenv("MEITNER_LOCAL_URL")+"/v1/state/n/increment", nil)
	request.Header.Set("Authorization", "Bearer "+os.Getenv("MEITNER_LOCAL_TOKEN"))
	answer, err := http.DefaultClient.Do(request)
	if err != nil { panic(err) }
	io.Copy(w, answer.Body)
}"#,
    ),
    (
        "binary",
        "handler",
        "main.sh",
        r#"curl -s -X POST -H "Authorization: Bearer $MEITNER_LOCAL_TOKEN" "$MEITNER_LOCAL_URL/v1/state/n/increment""#,
    ),
];

/// `request` is a method and a path. The function has the code of [`RELAY`].
#[track_caller]
pub fn ask(relay: &Deployed, request: &str, headers: Value, body: &str) -> Answer {
    let (method, path) = request.split_once(' ').unwrap();
    relay.post("application/json", json!([method, path, headers, body]).to_string().as_bytes())
}

#[track_caller]
pub fn refused(answer: Answer, status: u16, code: &str) {
    assert_eq!(answer.is(status).json()["code"], code);
}

#[track_caller]
pub fn value_of(tenant: &Tenant, keyspace: &str, key: &str) -> Value {
    tenant.get(&format!("/keyspaces/{keyspace}/value?key={key}")).json()["value"].take()
}

#[test]
fn the_door_speaks_fissions_protocol() {
    let relay = platform().tenant().python(RELAY);
    let plain = |request: &str, body: &str| ask(&relay, request, json!({}), body);
    let at = |version: &str, request: &str| ask(&relay, request, json!({ "If-Match": version }), "other");
    refused(plain("GET /v1/state/a%2Fb", ""), 404, "not_found");
    at("0", "PUT /v1/state/a%2Fb").is(204);
    refused(at("0", "PUT /v1/state/a%2Fb"), 412, "version_conflict");
    let first = plain("GET /v1/state/a%2Fb", "").is(200).header("version").to_owned();
    let swap = format!(r#"{{"expectVersion": {first}, "value": "bmV3"}}"#);
    plain("POST /v1/state/a%2Fb/cas", &swap).is(204);
    refused(plain("POST /v1/state/a%2Fb/cas", &swap), 412, "version_conflict");
    refused(at(&first, "DELETE /v1/state/a%2Fb"), 412, "version_conflict");
    assert_eq!(plain("GET /v1/state/a%2Fb", "").text(), "new");
    refused(plain("POST /v1/state/a%2Fb/increment", ""), 409, "not_a_number");

    for key in ["a%2Fc", "a%2Fd", "b"] {
        plain(&format!("PUT /v1/state/{key}"), "").is(204);
    }
    let page = plain("GET /v1/state?prefix=a%2F&limit=2", "").is(200).json();
    assert_eq!(page["keys"], json!(["a/b", "a/c"]));
    let rest = plain(&format!("GET /v1/state?prefix=a%2F&cursor={}", page["cursor"].as_str().unwrap()), "");
    assert_eq!(rest.json(), json!({ "keys": ["a/d"] }));

    // A key that comes back has no version that someone may still hold.
    plain("DELETE /v1/state/a%2Fb", "").is(204);
    plain("PUT /v1/state/a%2Fb", "again").is(204);
    refused(at(&first, "PUT /v1/state/a%2Fb"), 412, "version_conflict");

    ask(&relay, "PUT /v1/state/brief", json!({ "X-Fission-State-TTL": "300ms" }), "x").is(204);
    wait_until("it to expire", || plain("GET /v1/state/brief", "").status == 404);
}

#[test]
fn a_wrong_request_is_told_its_fault_and_changes_nothing() {
    let limits = json!({ "maxKeys": 2, "maxValueBytes": 100 });
    let relay = platform().tenant().deploy(json!({ "code": RELAY, "state": limits }));
    let transaction =
        |second: Value| json!({ "operations": [{ "op": "set", "key": "a", "value": "" }, second] }).to_string();
    let long_key = format!("PUT /v1/state/{}", "k".repeat(1025));
    for (request, headers, body, status, code) in [
        ("GET /v1/state/a", json!({ "Authorization": "Bearer guess" }), "", 401, "unauthorized"),
        ("GET /v1/state/a", json!({ "X-Fission-State-Keyspace": "other" }), "", 403, "forbidden"),
        ("GET /v1/other", json!({}), "", 404, "not_found"),
        ("PUT /v1/state/a/b", json!({}), "", 400, "bad_request"),
        ("PUT /v1/state/%ff", json!({}), "", 400, "bad_request"),
        (&long_key, json!({}), "", 400, "bad_request"),
        ("PUT /v1/state/a", json!({ "If-Match": "\"1\"" }), "", 400, "bad_request"),
        ("PUT /v1/state/a", json!({ "X-Fission-State-TTL": "-1h" }), "", 400, "bad_request"),
        ("PUT /v1/state/a", json!({}), &"x".repeat(101), 413, "quota_value_bytes"),
        ("POST /v1/state/a/increment", json!({}), r#"{"bye": 2}"#, 400, "bad_request"),
        ("GET /v1/state?prefx=a", json!({}), "", 400, "bad_request"),
        ("POST /v1/transaction", json!({}), &transaction(json!({ "op": "set", "key": "b" })), 400, "bad_request"),
        (
            "POST /v1/transaction",
            json!({}),
            &transaction(json!({ "op": "check", "key": "b", "if_version": 7 })),
            412,
            "version_conflict",
        ),
    ] {
        println!("{request:.50} {headers}");
        refused(ask(&relay, request, headers, body), status, code);
    }
    assert_eq!(ask(&relay, "GET /v1/state", json!({}), "").json(), json!({ "keys": [] }));

    let put = |key: &str| ask(&relay, &format!("PUT /v1/state/{key}"), json!({}), "x");
    put("a").is(204);
    put("b").is(204);
    refused(put("c"), 429, "quota_keys");
    put("a").is(204);
    relay.api("PATCH", "", json!({ "state": { "keyspce": "x" } })).fails(400, "state.keyspce");
    relay.api("PATCH", "", json!({ "state": { "keyspace": "A" } })).fails(400, "keyspace");
}

#[test]
fn both_modules_do_the_same_in_both_forms() {
    for (language, code) in MODULES.into_iter().filter(|(language, _)| has_language(language)) {
        let function = platform().tenant().deploy(json!({ "language": language, "code": code }));
        let expected = json!([{ "n": 1 }, "default", true, false, true, "conflict", 7, [255], ["b", "raw"]]);
        assert_eq!(function.get("").is(200).json(), expected, "{code}");
    }
}

#[test]
fn every_language_and_interface_reaches_the_same_keyspace() {
    let tenant = platform().tenant();
    for ((language, interface, file, code), number) in COUNTERS.into_iter().filter(|it| has_language(it.0)).zip(1..) {
        println!("{language} {interface}");
        let command = if interface == "server" { "python app.py" } else { "" };
        let state = r#"{"keyspace": "shared"}"#;
        let fields = [("language", language), ("interface", interface), ("command", command), ("state", state)];
        let function = tenant.deploy_archive(&fields, &zip(&[(file, code)]));
        function.becomes("ready");
        assert_eq!(function.get("/").is(200).text(), number.to_string());
    }
}

#[test]
fn calls_at_once_lose_no_increment_and_a_deploy_keeps_the_keys() {
    let function = platform().tenant().python(COUNTER);
    let mut numbers =
        at_once(8, |_| (0..10).map(|_| function.get("").is(200).json().as_u64().unwrap()).collect::<Vec<_>>()).concat();
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(1..=80));
    function.update(&format!("{COUNTER} + '!'"));
    assert_eq!(function.get("").text(), "81!");
}

#[test]
fn a_deleted_functions_keys_stay_and_a_namesake_gets_them_only_by_asking() {
    let tenant = platform().tenant();
    let again = |fields: Value| {
        tenant.api("DELETE", "/functions/shop", Value::Null).is(200);
        tenant.deploy(json!({ "name": "shop", "code": COUNTER, "state": fields }))
    };
    assert_eq!(tenant.deploy(json!({ "name": "shop", "code": COUNTER })).get("").text(), "1");
    assert_eq!(again(json!({ "keyspace": "shop" })).get("").text(), "2");

    let namesake = again(Value::Null);
    assert_eq!(namesake.get("").text(), "1");
    namesake.logged("are now in the keyspace shop.old-");
    let keyspaces = tenant.get("/keyspaces").is(200).json();
    assert_eq!(keyspaces[1]["functions"], json!([]));
    let old = keyspaces[1]["name"].as_str().unwrap();
    assert_eq!(value_of(&tenant, old, "visits"), "2");
    assert_eq!(tenant.api("DELETE", &format!("/keyspaces/{old}"), Value::Null).is(200).json()["count"], 1);
    assert_eq!(value_of(&tenant, "shop", "visits"), "1");
}

#[test]
fn the_quota_holds_shows_in_usage_and_leaves_room_to_delete() {
    let relay = platform().tenant().python(RELAY);
    let put = |key: &str| ask(&relay, &format!("PUT /v1/state/{key}"), json!({}), &"x".repeat(6000));
    put("a").is(204);
    operator().run(&format!("quota {} --state 10Ki", relay.tenant.namespace()));
    let quota = || relay.tenant.get("/usage").is(200).json()["quotas"]["state_bytes"].take();
    wait_until("the quota", || quota()["limit"] == 10240);
    assert!((6000..6200).contains(&quota()["used"].as_u64().unwrap()));
    refused(put("b"), 429, "quota_bytes");
    ask(&relay, "DELETE /v1/state/a", json!({}), "").is(204);
    put("b").is(204);
}

#[test]
fn the_cli_browses_and_edits_keys() {
    browses_and_edits_keys(&Cli::of(&platform().tenant()));
}

pub fn browses_and_edits_keys(cli: &Cli) {
    cli.write("count.py", COUNTER);
    cli.ok("deploy count.py --state-keyspace tally");
    cli.ok("fn state set --name count --key visits --value 41");
    assert_eq!(cli.ok("invoke count"), "42");
    assert_eq!(cli.ok("fn state get --keyspace tally --key visits"), "42");
    cli.fails("fn state set --name count --key visits --value 0 --if-version 0", "has the version");

    let odd = "'a/../b//?#%2F é+'";
    cli.write("raw", b"\xff\r\n\0");
    cli.ok(&format!("fn state set --name count --key {odd} --from-file raw --ttl 1h"));
    assert_eq!(cli.run(&format!("fn state get --name count --key {odd}")).stdout, b"\xff\r\n\0");
    let listed = cli.json("fn state list --name count --prefix a/");
    assert!(listed[0]["key"] == odd.trim_matches('\'') && listed[0]["expires_at"].is_string() && listed[1].is_null());
    cli.ok(&format!("fn state delete --name count --key {odd}"));
    cli.fails(&format!("fn state get --name count --key {odd}"), "there is no key");

    // One flag leaves the others as they were.
    cli.ok("fn update --name count --state-max-keys 5");
    assert_eq!(cli.json("fn get --name count")["spec"]["state"], json!({ "keyspace": "tally", "maxKeys": 5 }));
    assert_has(&cli.ok("fn state keyspaces"), "tally 1");
    assert_has(&cli.ok("fn state clear --keyspace tally"), "1 key deleted");
}
