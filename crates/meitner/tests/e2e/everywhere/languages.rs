//! Each calling style, on the real interpreter.

use meitner_harness::{at_once, platform};
use serde_json::json;

/// Each function answers 201 with `X-Style: yes`, and with the `name` of its JSON body and its query's `q`.
fn check_styles(language: &str, styles: &[(&str, &str)]) {
    let tenant = platform().tenant();
    for (entrypoint, code) in styles {
        let function = tenant.deploy(json!({ "language": language, "entrypoint": entrypoint, "code": code }));
        let json = [("Content-Type", "application/json")];
        let answer = tenant.send("POST", &format!("/fn{}?q=1", function.route), &json, r#"{"name": "Zoë"}"#.as_bytes());
        assert_eq!((answer.status, answer.text().as_str()), (201, "Zoë1"), "{code}");
        assert_eq!(answer.header("x-style"), "yes", "{code}");
    }
}

#[test]
fn python_styles() {
    check_styles(
        "python",
        &[
            (
                "",
                "def main(event, context): return event['body']['name'] + event['query']['q'], 201, {'X-Style': 'yes'}",
            ),
            (
                "",
                "import asyncio\nasync def main(event, context):\n await asyncio.sleep(0)\n return event['body']['name'] + event['query']['q'], 201, {'X-Style': 'yes'}",
            ),
            (
                "",
                "from flask import request\ndef main(): return request.json['name'] + request.args['q'], 201, {'X-Style': 'yes'}",
            ),
            (
                "app.run",
                "import flask, requests, redis, dateutil\ndef run():\n flask.current_app.logger.info('hi')\n r = flask.request\n return flask.Response(r.json['name'] + r.args['q'], 201, {'X-Style': 'yes'})",
            ),
        ],
    );
}

#[test]
fn nodejs_styles() {
    check_styles(
        "nodejs",
        &[
            (
                "",
                "module.exports = async function () { return { status: 201, body: 'Zoë1', headers: { 'X-Style': 'yes' } }; }",
            ),
            (
                "",
                "module.exports = async ({ request: r }) => ({ status: 201, body: r.body.name + r.query.q, headers: { 'X-Style': 'yes' } })",
            ),
            (
                "",
                "module.exports = (c, callback) => setTimeout(() => callback(201, c.request.body.name + c.request.query.q, { 'X-Style': 'yes' }), 1)",
            ),
            (
                "",
                "module.exports = ({ request: r, response }, _) => { response.status(201).set('X-Style', 'yes').send(r.body.name + r.query.q); }",
            ),
            (
                "main.run",
                "require('ws'); exports.run = async ({ request: r }) => ({ status: 201, body: r.body.name + r.query.q, headers: { 'X-Style': 'yes' } })",
            ),
            (
                "",
                "import os from 'node:os'; await 0; export default async ({ request: r }) => ({ status: 201, body: r.body.name + r.query.q, headers: { 'X-Style': 'yes' } })",
            ),
            (
                "main.run",
                "import express from 'express'; export async function run({ request: r }) { return { status: 201, body: r.body.name + r.query.q, headers: { 'X-Style': 'yes' } }; }",
            ),
        ],
    );
}

#[test]
fn invoke_passes_json_however_it_is_labelled() {
    let tenant = platform().tenant();
    for function in [
        tenant.python("def main(event, context): return str(event['body']['n'] + 1)"),
        tenant.python("from flask import request\ndef main(): return str(request.json['n'] + 1)"),
        tenant.nodejs("module.exports = async (context) => ({ body: `${context.request.body.n + 1}` })"),
    ] {
        let form = [("Content-Type", "application/x-www-form-urlencoded")];
        let answer =
            tenant.send("POST", &format!("/console/api/functions/{}/invoke", function.name), &form, br#"{"n": 1}"#);
        assert_eq!(answer.is(200).json()["response_raw"], "2");
    }
}

#[test]
fn python_has_its_standard_library_and_context() {
    let code = "import hashlib, multiprocessing, sqlite3, ssl, subprocess, sys, threading, zlib, zoneinfo
def main(event, context):
    thread = threading.Thread(target=zlib.compress, args=(b'x',))
    thread.start(); thread.join(); multiprocessing.Lock(); ssl.create_default_context()
    child = subprocess.run([sys.executable, '-c', 'print(6 * 7)'], capture_output=True, text=True)
    return [child.stdout + child.stderr, sqlite3.connect(':memory:').execute('select 1').fetchone()[0], context.function_name, context.namespace]";
    let function = platform().tenant().python(code);
    assert_eq!(function.get("").is(200).json(), json!(["42\n", 1, function.name, function.tenant.namespace()]));
}

#[test]
fn calls_that_wait_run_side_by_side() {
    // None answers until all ten have begun.
    let python = "import os, tempfile, time
folder = os.path.join(tempfile.gettempdir(), 'begun')
os.makedirs(folder, exist_ok=True)
def main(event, context):
    open(os.path.join(folder, context.request_id), 'w').close()
    while len(os.listdir(folder)) < 10: time.sleep(0.05)
    return 'met'";
    let nodejs = "let begun = 0, release; const all = new Promise((resolve) => (release = resolve));
        module.exports = async () => { if (++begun === 10) release(); await all; return { body: 'met' }; }";
    let tenant = platform().tenant();
    for function in [tenant.python(python), tenant.nodejs(nodejs)] {
        assert_eq!(at_once(10, |_| function.get("").is(200).text()), ["met"; 10]);
    }
}
