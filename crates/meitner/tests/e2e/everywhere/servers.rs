//! A server is run like any other function.

use meitner_harness::archive::zip;
use meitner_harness::{Deployed, Tenant, at_once, platform, under_load, wait_until};
use serde_json::json;

/// It ignores `$PORT`, and takes the port that the agent has in a pod.
const SERVER: &str = "import http.server, os, signal, sys, time

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == '/crash':
            os.kill(os.getpid(), signal.SIGKILL)
        if self.path == '/sleep':
            time.sleep(600)
        if self.path == '/meet':
            open(f'/tmp/met-{os.getpid()}', 'w').close()
            while len([name for name in os.listdir('/tmp') if name.startswith('met-')]) < 2:
                time.sleep(0.05)
        self.send_response(200)
        self.end_headers()
        self.wfile.write((server.socket.getsockname()[0] if self.path == '/address' else 'WORD').encode())

def stop(*_):
    print('stopped in good order')
    sys.exit()

signal.signal(signal.SIGTERM, stop)
if __name__ == '__main__':
    server = http.server.ThreadingHTTPServer(('0.0.0.0', 8000), Handler)
    server.serve_forever()
";

fn saying(word: &str) -> Vec<u8> {
    zip(&[("server.py", SERVER.replace("WORD", word))])
}

fn server(tenant: &Tenant, word: &str) -> Deployed {
    let function = tenant.deploy_archive(&[], &saying(word));
    assert_eq!(function.becomes("ready")["command"], "python server.py");
    function
}

#[test]
fn servers_with_the_same_fixed_port_share_a_cell_and_are_updated_under_load() {
    let tenant = platform().tenant();
    let [one, two] = ["one", "two"].map(|word| server(&tenant, word));
    // On all addresses it would take calls from the cluster's other pods, with no token.
    assert_eq!(one.get("/address").is(200).text(), "127.0.0.1");
    under_load(
        || {
            assert_eq!(one.get("").is(200).text(), "one");
            assert_ne!(two.get("").is(200).text(), "one");
        },
        || {
            two.update_archive(&[], &saying("three")).is(200);
            wait_until("the new code", || two.get("").text() == "three");
            two.logged("stopped in good order");
        },
    );
}

#[test]
fn a_server_scales_times_out_and_comes_back() {
    let function = server(&platform().tenant(), "up");
    function.edit(|function| function["spec"]["requestsPerPod"] = 1.into());
    assert_eq!(at_once(2, |_| function.get("/meet").is(200).text()), ["up"; 2]);

    function.get("/crash").is(502);
    wait_until("a new instance", || function.get("").status == 200);
    function.api("PUT", "/timeout", json!({ "timeout": 1 })).is(200);
    function.get("/sleep").fails(504, "timed out after 1 s");
    function.api("PUT", "/timeout", json!({ "timeout": 60 })).is(200);
    function.get("").is(200);
}

#[test]
fn an_idle_server_is_stopped_in_good_order_and_wakes() {
    let function = server(&platform().tenant(), "up");
    function.edit(|function| function["spec"]["idletimeout"] = 1.into());
    function.get("").is(200);
    function.logged("stopped in good order");
    function.get("").is(200);
}

#[test]
#[ignore = "long"]
fn a_command_that_never_listens_is_told_so() {
    let function = platform().tenant().deploy(json!({ "command": "sleep 600", "timeout": 1 }));
    function.get("").fails(502, "its server did not listen within 10 s");
}

/// It blocks its loop, so that the calls behind it reach it together. Some answers are streamed, and some come late.
const BUSY_ASGI: &str = "import asyncio, time
async def app(scope, receive, send):
    if scope['type'] != 'http': return
    number = scope['query_string']
    time.sleep(0.002)
    await send({'type': 'http.response.start', 'status': 200})
    if int(number) % 3 == 0: await send({'type': 'http.response.body', 'more_body': True})
    if int(number) % 5 == 0: await asyncio.sleep(0.01)
    await send({'type': 'http.response.body', 'body': number})";

#[test]
fn calls_that_reach_an_asgi_app_together_each_get_their_own_answer() {
    let function = platform().tenant().deploy(json!({ "code": BUSY_ASGI, "interface": "asgi" }));
    at_once(40, |caller| {
        for number in (caller..200).step_by(40) {
            assert_eq!(function.get(&format!("?{number}")).is(200).text(), number.to_string());
        }
    });
}
