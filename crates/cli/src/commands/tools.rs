//! `meitner fn tools`, and `meitner mcp`, which offers them to an agent that starts it as a program.

use std::io::{BufRead, Read};
use std::time::Duration;

use futures::{TryStreamExt, stream};
use http::header::ACCEPT;
use http::{HeaderValue, Method};
use meitner_api::tools::{MCP_PATH, ToolSetting};
use meitner_resources::{Function, MAX_TIMEOUT_SECONDS, Object};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::common::cells;
use crate::connection::{Connection, Request};
use crate::output::{self, Output};
use crate::{Error, Global, Result};

const MESSAGES_AT_ONCE: usize = 64;
/// The server has a lower limit, and says so.
const MAX_LINE_BYTES: u64 = 16 << 20;
const PARSE_ERROR: i32 = -32700;
const INTERNAL_ERROR: i32 = -32603;

pub async fn list(global: &Global, output: Output) -> Result<()> {
    let connection = global.connect().await?;
    let functions: Vec<Function> = connection.list().await?;
    let tools: Vec<_> = functions.iter().filter_map(|it| Some((it, it.tool_name()?, it.spec.tool.clone()?))).collect();
    let mut described = Vec::new();
    for (function, name, tool) in &tools {
        let mut tool = json!(ToolSetting { name: Some(name.to_string()), ..(**tool).clone().into() });
        tool["function"] = function.name().into();
        described.push(tool);
    }
    output.show(&described, || {
        let rows = tools
            .iter()
            .map(|(function, name, tool)| cells![name, function.name(), format!("{:.100}", tool.description)]);
        output::table(&["TOOL", "FUNCTION", "DESCRIPTION"], rows)?;
        explain(&connection);
        Ok(())
    })
}

fn explain(connection: &Connection) {
    let Some(url) = connection.console_url() else {
        let namespace = connection.namespace();
        return output::note(format_args!(
            "\nTo connect an agent, give it the command `meitner mcp --namespace {namespace}`"
        ));
    };
    output::note(format_args!(
        "\nTo connect an agent, give it {url}{MCP_PATH} and the header `Authorization: Bearer TOKEN`, with a token from \
        `meitner token create --scope invoke`. Or give it the command `meitner mcp`"
    ));
}

/// Each line of standard input is a message, and each answer a line of standard output. It ends with its input.
pub async fn bridge(global: &Global) -> Result<()> {
    let connection = &global.connect().await?;
    let (sender, mut lines) = mpsc::channel(1);
    // A read of standard input cannot be given up, and must not keep the program from ending.
    std::thread::spawn(move || {
        let mut input = std::io::stdin().lock();
        loop {
            let mut line = Vec::new();
            let has_line = (&mut input).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|bytes| bytes > 0);
            if !has_line || sender.blocking_send(Ok::<_, Error>(line)).is_err() {
                return;
            }
        }
    });
    let pass_on = async |line: Vec<u8>| match answer(connection, line.trim_ascii()).await {
        Some(answer) => output::line(answer),
        None => Ok(()),
    };
    stream::poll_fn(|context| lines.poll_recv(context)).try_for_each_concurrent(MESSAGES_AT_ONCE, pass_on).await
}

/// `None` for a notification. The server keeps no session, so it has no use for those.
async fn answer(connection: &Connection, line: &[u8]) -> Option<Value> {
    let failure = |id: &Value, code, message: String| json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } });
    let message: Value = match serde_json::from_slice(line) {
        Ok(message) => message,
        Err(_) if line.is_empty() => return None,
        Err(error) => return Some(failure(&Value::Null, PARSE_ERROR, error.to_string())),
    };
    let id = message.get("id").filter(|_| message["method"].is_string())?;
    Some(send(connection, &message).await.unwrap_or_else(|error| failure(id, INTERNAL_ERROR, error.to_string())))
}

async fn send(connection: &Connection, message: &Value) -> Result<Value> {
    let longest = Duration::from_secs(MAX_TIMEOUT_SECONDS.into()) * 2;
    let mut request = Request::new(Method::POST, MCP_PATH).json(message)?.within(longest);
    request.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    // Over HTTP, later versions of the protocol repeat these.
    for (name, value) in [
        ("mcp-protocol-version", &message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"]),
        ("mcp-method", &message["method"]),
        ("mcp-name", &message["params"]["name"]),
    ] {
        if let Some(value) = value.as_str().and_then(|text| text.try_into().ok()) {
            request.headers.insert(name, value);
        }
    }
    connection.api(request).await?.json().await
}
