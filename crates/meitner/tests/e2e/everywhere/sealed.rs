//! A function with no network and a fresh instance for each call, as `examples/sandbox` is.

use std::net::IpAddr;

use meitner_harness::archive::zip;
use meitner_harness::{Deployed, Platform, at_once, mock, paths, platform, wait_until};
use serde_json::{Value, json};

use super::keys::COUNTER;

fn sandbox_on(platform: &Platform, fields: Value) -> Deployed {
    let code = std::fs::read_to_string(paths::in_repository("examples/sandbox/main.py")).unwrap();
    let function = platform.tenant().deploy(json!({ "code": code }));
    function.api("PATCH", "", fields).is(200);
    function
}

#[track_caller]
fn printed(sandbox: &Deployed, code: &str) -> String {
    let answer = sandbox.post("application/json", json!({ "code": code }).to_string().as_bytes()).is(200).json();
    answer["output"].as_str().unwrap().trim().into()
}

#[test]
fn no_call_finds_anything_of_an_earlier_one_or_of_one_beside_it() {
    let sandbox = sandbox_on(platform(), json!({ "network": "none", "fresh": true }));
    let code = "import glob, os, subprocess, time
places = ['/tmp', '/dev/shm', os.environ['HOME'], *glob.glob('/userfunc/*'), *glob.glob('/meitner-scratch/*/tmp'), *__import__('sys').path]
found = [path for place in places for path in glob.glob(place + '/mark-*')]
for place in places:
    try: open(f'{place}/mark-{os.urandom(4).hex()}', 'w')
    except OSError: pass
subprocess.Popen(['sleep', '100'], start_new_session=True)
time.sleep(0.1)
print(found, len(glob.glob('/tmp/mark-*')) > 0)";
    for _ in 0..2 {
        assert_eq!(at_once(3, |_| printed(&sandbox, code)), ["[] True"; 3]);
    }
}

/// The platform lets its functions reach this address of the test's.
pub fn loses_its_network_and_keeps_the_door(platform: &Platform, address: IpAddr) {
    let server = mock::serve(address, |_| (200, "text/plain", Vec::new()));
    let code = format!(
        "import socket
for attempt in [lambda: socket.create_connection(('{address}', {0})), lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b'', ('{address}', {0}))]:
    try: attempt(); print('open', end=' ')
    except OSError: print('closed', end=' ')",
        server.port()
    );
    let function = sandbox_on(platform, json!({}));
    assert_eq!(printed(&function, &code), "open open");
    function.api("PATCH", "", json!({ "network": "none" })).is(200);
    assert_eq!(printed(&function, &code), "closed closed");
    // It sends its first bytes without `connect`.
    let early = format!(
        "import socket\nearly = socket.socket(); early.settimeout(1)\ntry: early.sendto(b'GET /', socket.MSG_FASTOPEN, ('{address}', {})); early.getpeername()\nexcept OSError: print('closed')",
        server.port()
    );
    assert_eq!(printed(&function, &early), "closed");
    let untied = format!(
        "import socket
try:
    other = socket.socket(socket.AF_INET6); other.settimeout(1)
    try: other.bind(('fe80::1', 0, 0, socket.if_nameindex()[-1][0]))
    except OSError: pass
    other.sendto(b'GET /', socket.MSG_FASTOPEN, ('::ffff:{address}', {})); other.getpeername()
except OSError: print('closed')",
        server.port()
    );
    assert_eq!(printed(&function, &untied), "closed");
    // A pod with no network has no IPv6.
    let site = [("interface", "server"), ("command", "python -m http.server -b 0.0.0.0 $PORT"), ("network", "none")];
    assert_eq!(
        function.tenant.deploy_archive(&site, &zip(&[("note.py", "served")])).get("/note.py").is(200).text(),
        "served"
    );
    function.update(COUNTER);
    assert_eq!(function.get("").is(200).text(), "1");
}

#[test]
fn a_sealed_function_calls_no_other_and_has_keys_only_if_it_asks() {
    let sandbox = sandbox_on(platform(), json!({ "network": "none", "fresh": true }));
    let code = "from meitner import Error, call, publish, state
for attempt in [lambda: state.increment('n'), lambda: call('other'), lambda: publish('news')]:
    try: print(attempt(), end=' ')
    except Error as error: print(error.code, end=' ')";
    sandbox.tenant.deploy(json!({ "name": "other" }));
    assert_eq!(printed(&sandbox, code), "forbidden forbidden forbidden");
    sandbox.api("PATCH", "", json!({ "state": { "maxKeys": 10 } })).is(200);
    assert_eq!(printed(&sandbox, code), "1 forbidden forbidden");
}

#[test]
fn neither_an_older_version_nor_a_rollback_takes_the_seal_away() {
    let code = "from meitner import Error, state
def main(event, context):
    try: return str(state.increment('n'))
    except Error as error: return error.code";
    let function = platform().tenant().python(code);
    assert_eq!(function.get("").is(200).text(), "1");
    wait_until("its version", || function.versions() == [1]);
    function.api("PATCH", "", json!({ "network": "none", "fresh": true })).is(200);
    assert_eq!(function.api("POST", "/test", json!({ "version": "1" })).is(200).json()["response_raw"], "forbidden");
    function.api("POST", "/rollback", json!({ "version": "1" })).is(200);
    assert_eq!(function.get("").is(200).text(), "forbidden");
}
