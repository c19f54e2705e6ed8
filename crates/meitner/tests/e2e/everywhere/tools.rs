//! Functions as tools, with the official clients of MCP.

use std::process::Command;

use meitner_harness::cli::Cli;
use meitner_harness::{Answer, Tenant, assert_has, can_run, has_program, paths, platform, send};
use serde_json::{Value, json};

const CLIENTS: &str = "crates/meitner/tests/mcp-clients";
pub const ADD: &str = "import json
def main(event, context):
    given = json.loads(event['raw_body'])
    return {'sum': given['a'] + given['b']} if 'a' in given else ('a is missing', 422)";

/// One request, with no session.
#[track_caller]
pub fn rpc(tenant: &Tenant, method: &str, params: Value) -> Answer {
    let authorization = format!("Bearer {}", tenant.token);
    let accept = ("Accept", "application/json, text/event-stream");
    let headers = [("Authorization", authorization.as_str()), ("Content-Type", "application/json"), accept];
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    send("POST", &format!("{}/mcp", tenant.platform.console), &headers, message.to_string().as_bytes())
}

#[track_caller]
pub fn tool_names(tenant: &Tenant) -> Vec<String> {
    let answer = rpc(tenant, "tools/list", json!({})).is(200).json();
    answer["result"]["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

#[test]
#[ignore = "long"]
fn the_official_clients_list_and_call_tools() {
    let python = paths::tool("mcp/bin/python");
    let folder = paths::in_repository(CLIENTS);
    let is_installed = python.exists() && folder.join("node_modules").exists() && has_program("node");
    if !can_run(is_installed, "the MCP clients that `scripts/test standalone` installs") {
        return;
    }
    let tenant = platform().tenant();
    let schema = json!({ "type": "object", "properties": { "a": { "type": "number" }, "b": { "type": "number" } } });
    tenant.deploy(json!({ "code": ADD, "tool": { "name": "add", "description": "Adds", "input_schema": schema } }));
    let picture = "def main(event, context): return b'\\x89PNG', 200, {'Content-Type': 'image/png'}";
    tenant.deploy(json!({ "name": "draw", "code": picture, "tool": { "description": "Draws" } }));
    tenant.deploy(json!({ "name": "hidden" }));
    let token = tenant.token_with(json!({ "scopes": ["invoke"] })).token;
    let calls = json!([["add", { "a": 2, "b": 3 }], ["add", {}], ["draw", {}], ["hidden", {}]]).to_string();
    let console = format!("http://{}", tenant.platform.console);
    let (url, program) = (format!("{console}/mcp"), paths::binary().display().to_string());

    // Python's in the latest version of the protocol and in that with a handshake, each also through `meitner mcp`.
    let runs = [("client.py", "auto", &url), ("client.py", "legacy", &url), ("client.py", "auto", &program)];
    for (script, mode, target) in runs.into_iter().chain([
        ("client.py", "legacy", &program),
        ("client.mjs", "1", &url),
        ("client.mjs", "2", &url),
    ]) {
        println!("{script} {mode} {target}");
        let mut client = Command::new(if script == "client.py" { python.as_os_str() } else { "node".as_ref() });
        client.args([script, mode, target, &calls]).current_dir(&folder);
        let output = client.env("MEITNER_URL", &console).env("MEITNER_TOKEN", &token).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let found: Value = serde_json::from_slice(&output.stdout).unwrap();
        let tools = json!([
            { "name": "add", "description": "Adds", "inputSchema": schema },
            { "name": "draw", "description": "Draws", "inputSchema": { "type": "object" } },
        ]);
        assert_eq!(found["tools"], tools);
        let [sum, failure, image, unknown] = found["results"].as_array().unwrap().as_slice() else { panic!("{found}") };
        assert_eq!(json!([sum["content"][0]["text"], sum["structuredContent"]]), json!([r#"{"sum":5}"#, { "sum": 5 }]));
        assert_eq!(failure["isError"], true);
        assert_has(failure["content"][0]["text"].as_str().unwrap(), "422 Unprocessable Entity: a is missing");
        assert_eq!(image["content"], json!([{ "type": "image", "mimeType": "image/png", "data": "iVBORw==" }]));
        assert_has(unknown["refused"].as_str().unwrap(), "there is no tool");
    }
}

#[test]
fn a_tool_that_would_break_clients_or_take_anothers_name_is_refused() {
    let tenant = platform().tenant();
    let large = "def main(event, context): return 'x' * 2_000_000";
    let function = tenant.deploy(json!({ "name": "first", "code": large, "tool": { "description": "One" } }));
    for (tool, status, cause) in [
        (json!({ "name": "second" }), 400, "description"),
        (json!({ "description": "Two", "name": "a b" }), 400, "name"),
        (json!({ "description": "Two", "input_schema": { "type": "string" } }), 400, "schema"),
        (json!({ "description": "Two", "inputSchema": {} }), 400, "inputSchema"),
        (json!({ "description": "Two", "name": "first" }), 409, "another function"),
    ] {
        tenant.create(json!({ "tool": tool })).fails(status, cause);
    }
    let result = rpc(&tenant, "tools/call", json!({ "name": "first" })).is(200).json()["result"].take();
    assert_has(result["content"][0]["text"].as_str().unwrap(), "over the limit of 1 MiB");
    rpc(&tenant, "tools/call", json!({ "name": "first", "arguments": { "a": "x".repeat(1 << 20) } })).is(413);
    function.api("PATCH", "", json!({ "tool": {} })).is(200);
    assert_eq!(tool_names(&tenant), [""; 0]);
}

#[test]
fn the_cli_makes_a_tool_and_offers_it() {
    offers_a_tool(&Cli::of(&platform().tenant()));
}

pub fn offers_a_tool(cli: &Cli) {
    cli.write("add.py", ADD);
    cli.write("schema.json", "\u{feff}{\"type\": \"object\",\r\n\"required\": [\"a\"]}");
    cli.fails("deploy add.py --expose-as-mcp", "--tool-description");
    cli.ok("deploy add.py --tool-description Adds --tool-input-schema schema.json");
    let listed = cli.run("fn tools");
    assert_has(&String::from_utf8_lossy(&listed.stdout), "add  add      Adds");
    assert_has(&listed.stderr, "meitner mcp");
    let call = json!({ "jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": { "name": "add", "arguments": { "a": 1, "b": 1 } } });
    let answer: Value = serde_json::from_slice(&cli.feed("mcp", format!("{call}\n")).stdout).unwrap();
    assert_eq!(json!([answer["id"], answer["result"]["structuredContent"]]), json!([7, { "sum": 2 }]));
    cli.ok("fn update --name add --expose-as-mcp=false");
    assert_eq!(cli.json("fn tools"), json!([]));
}
