use std::net::TcpStream;

use meitner_harness::{Deployed, HELLO, PATIENCE, at_once, has_language, platform, wait_until};
use serde_json::json;
use tungstenite::client::IntoClientRequest;
use tungstenite::protocol::CloseFrame;
use tungstenite::protocol::frame::coding::CloseCode;
use tungstenite::{Error, HandshakeError, Message, WebSocket};

/// Both say how many sockets there are when asked, and send anything else to all of them.
pub const PYTHON: &str = "
from flask import request

def main(ws, clients):
    while (message := ws.receive()) is not None:
        if message == 'count':
            ws.send(request.args.get('lead', '') + str(len(clients)))
        elif message == 'throw':
            raise ValueError()
        else:
            for client in clients:
                client.send(message)
";
const NODEJS: &str = "module.exports = async (ws, clients) => ws.on('message', (data, binary) => {
    if (data == 'count') ws.send(String(clients.size));
    else if (data == 'throw') ws.close(1011);
    else clients.forEach((client) => client.send(data, { binary }));
});";

type Socket = WebSocket<TcpStream>;

/// Gives the status if it is not 101.
fn connect(port: &str, path: &str, token: Option<&str>) -> Result<Socket, u16> {
    let mut request = format!("ws://{port}{path}").into_client_request().unwrap();
    request.headers_mut().insert("connection", "keep-alive, Upgrade".parse().unwrap());
    token.and_then(|token| request.headers_mut().insert("x-auth-token", token.parse().unwrap()));
    let stream = TcpStream::connect(port).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    match tungstenite::client(request, stream) {
        Ok((socket, _)) => Ok(socket),
        Err(HandshakeError::Failure(Error::Http(response))) => Err(response.status().as_u16()),
        Err(error) => panic!("{error}"),
    }
}

pub fn at_console(Deployed { tenant, route, .. }: &Deployed, query: &str) -> Result<Socket, u16> {
    connect(&tenant.platform.console, &format!("/fn{route}{query}"), Some(&tenant.token))
}

pub fn ask(socket: &mut Socket, text: &str) -> Message {
    socket.send(text.into()).unwrap();
    socket.read().unwrap()
}

fn chat(language: &str, code: &str) -> Deployed {
    let tenant = platform().tenant();
    let function = tenant.deploy(json!({ "language": language, "code": code, "public": true }));
    wait_until("the route", || platform().public("DELETE", &function.route).status == 405);
    let mut sockets = at_once(4, |number| match number % 2 {
        0 => connect(&platform().router, &function.route, None).unwrap(),
        _ => at_console(&function, "").unwrap(),
    });
    assert_eq!(ask(&mut sockets[0], "count"), "4".into());

    // A call that begins after a socket with the same timeout reaches its deadline later.
    let path = format!("/resources/functions/{}", function.name);
    let mut object = tenant.get(&path).is(200).json();
    object["spec"]["functionTimeout"] = 2.into();
    tenant.api("PUT", &path, object).is(200);
    sockets[1] = at_console(&function, "").unwrap();
    let slow = tenant.deploy(json!({ "code": "def main(event): __import__('time').sleep(99)", "timeout": 2 }));
    slow.get("").fails(504, "timed out");

    wait_until("the first to be gone", || ask(&mut sockets[0], "count") == "4".into());
    // Larger than either window.
    let large = Message::binary((0..600_000).map(|at| at as u8).collect::<Vec<_>>());
    for message in [large, "héllo".into()] {
        sockets[1].send(message.clone()).unwrap();
        for socket in sockets.iter_mut() {
            assert!(socket.read().unwrap() == message);
        }
    }

    let close_code = |message| if let Message::Close(Some(frame)) = message { frame.code } else { panic!("{message}") };
    assert_eq!(close_code(ask(&mut sockets[1], "throw")), CloseCode::Error);
    sockets[1].flush().unwrap();
    sockets[2].close(Some(CloseFrame { code: CloseCode::Away, reason: "bye".into() })).unwrap();
    assert_eq!(close_code(sockets[2].read().unwrap()), CloseCode::Away);
    assert!(matches!(sockets[2].read(), Err(Error::ConnectionClosed)));
    sockets.pop();
    wait_until("the others to be gone", || ask(&mut sockets[0], "count") == "1".into());

    let halves = [("Connection", "Upgrade"), ("Upgrade", "websocket")];
    tenant.send("GET", &format!("/fn{}", function.route), &halves, b"").is(400);
    function
}

#[test]
fn python_sockets_share_an_instance_outlive_the_timeout_and_end_with_their_function() {
    let function = chat("python", PYTHON);
    let mut socket = at_console(&function, "?lead=of").unwrap();
    wait_until("the others to be gone", || ask(&mut socket, "count") == "of1".into());
    function.get("").is(500);
    assert_eq!(ask(&mut socket, "still here"), "still here".into());
    function.api("DELETE", "", json!(null)).is(200);
    assert!(socket.read().is_err_and(|error| !matches!(error, Error::Io(_))));

    assert_eq!(at_console(&function.tenant.python(HELLO), "").err(), Some(200));
}

#[test]
fn nodejs_sockets_share_an_instance_and_outlive_the_timeout() {
    if has_language("nodejs") {
        chat("nodejs", NODEJS);
    }
}

#[test]
fn an_asgi_app_has_sockets_and_background_tasks_and_ends_its_lifespan() {
    let code = std::fs::read_to_string(meitner_harness::paths::in_repository("examples/asgi/main.py")).unwrap();
    let function = platform().tenant().deploy(json!({ "code": code }));
    function.edit(|function| function["spec"]["idletimeout"] = 1.into());
    let mut socket = at_console(&function, "/watch").unwrap();
    let json = [("Content-Type", "application/json")];
    function.tenant.send("POST", &format!("/fn{}/notes", function.route), &json, br#"{"text": "milk"}"#).is(201);
    assert_eq!(socket.read().unwrap(), Message::from("milk"));
    drop(socket);
    function.logged("Stopping with 2 notes");
}

#[test]
fn a_server_and_an_exported_one_get_their_sockets() {
    if !has_language("nodejs") {
        return;
    }
    let code = "const server = require('http').createServer();
new (require('ws').WebSocketServer)({ server }).on('connection', (ws) => ws.on('message', (text) => ws.send(`${text}!`)));";
    for (end, interface) in [("server.listen(3000);", "server"), ("module.exports = server;", "node")] {
        let function = platform()
            .tenant()
            .deploy(json!({ "language": "nodejs", "code": format!("{code}\n{end}"), "interface": interface }));
        assert_eq!(ask(&mut at_console(&function, "").unwrap(), "hello"), Message::from("hello!"));
    }
}
