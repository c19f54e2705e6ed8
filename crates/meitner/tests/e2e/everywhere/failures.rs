//! Each way in which a call can fail is named, and the next call works.

use meitner_harness::{Deployed, at_once, platform, wait_until};
use serde_json::json;

/// Functions that misbehave as `?do=` says. Their memory hogs stop by themselves at 2 GiB.
fn misbehaving(timeout: u32) -> [Deployed; 2] {
    let python = "import os
def main(event, context):
    do = event['query'].get('do')
    if do == 'raise': raise ValueError('private detail')
    if do == 'exit': os._exit(7)
    if do == 'kill': os.kill(os.getpid(), 11)
    if do == 'hog': return str(len([b'x' * (16 << 20) for _ in range(128)]))
    while do == 'spin': pass
    if do == 'alive':
        try: return str(os.getpgid(int(event['query']['pid'])) > 0)
        except ProcessLookupError: return 'False'
    return str(os.getpid())";
    let nodejs = "module.exports = async ({ request: { query } }) => {
        if (query.do === 'raise') throw new Error('private detail');
        if (query.do === 'exit') process.exit(7);
        if (query.do === 'kill') { process.kill(process.pid, 'SIGSEGV'); for (;;); }
        if (query.do === 'hog') return { body: Array.from({ length: 128 }, () => Buffer.alloc(16 << 20, 1)).length };
        if (query.do === 'heap') return { body: Array.from({ length: 256 }, () => new Array(1 << 20).fill(0.5)).length };
        while (query.do === 'spin');
        if (query.do === 'alive') {
            try { require('os').getPriority(Number(query.pid)); return { body: 'True' }; } catch { return { body: 'False' }; }
        }
        return { body: `${process.pid}` };
    }";
    let tenant = platform().tenant();
    [("python", python), ("nodejs", nodejs)]
        .map(|(language, code)| tenant.deploy(json!({ "language": language, "code": code, "timeout": timeout })))
}

#[test]
fn an_exception_is_the_functions_own_500_and_keeps_its_instance() {
    for function in misbehaving(60) {
        let pid = function.get("").is(200).text();
        assert!(!function.get("?do=raise").is(500).text().contains("private detail"));
        assert_eq!(function.api("POST", "/invoke?do=raise", json!({})).is(200).json()["status"], 500);
        assert_eq!(function.get("").is(200).text(), pid);
    }
}

#[test]
fn a_crash_is_named() {
    for function in misbehaving(60) {
        function.get("?do=exit").fails(502, "crashed: its process exited with status 7");
        function.get("").is(200);
        function.get("?do=kill").fails(502, "crashed: its process was killed by signal 11");
        function.get("").is(200);
    }
}

#[test]
fn a_timeout_is_named_and_stops_the_work() {
    for function in misbehaving(60) {
        let pid = function.get("").is(200).text();
        let set_timeout = |seconds: u32| function.api("PUT", "/timeout", json!({ "timeout": seconds })).is(200);
        assert_eq!(function.get(&format!("?do=alive&pid={pid}")).is(200).text(), "True");
        set_timeout(1);
        function.get("?do=spin").fails(504, "timed out after 1 s");
        function.api("POST", "/invoke?do=spin", json!({})).fails(502, "timed out after 1 s");
        set_timeout(60);
        wait_until("the process to end", || function.get(&format!("?do=alive&pid={pid}")).is(200).text() == "False");
    }
}

#[test]
fn running_out_of_memory_is_named() {
    let [python, nodejs] = misbehaving(100);
    for (function, query) in [(&python, "?do=hog"), (&nodejs, "?do=hog"), (&nodejs, "?do=heap")] {
        function.get(query).fails(502, "ran out of memory");
        function.get("").is(200);
    }
}

#[test]
fn a_burst_queues_rather_than_run_its_cell_out_of_memory() {
    let code = "import time\ndef main(event, context):\n time.sleep(0.3)\n held = b'x' * (25 << 20)\n time.sleep(0.3)\n return ''";
    let function = platform().tenant().python(code);
    assert_eq!(at_once(60, |_| function.get("").status), [200; 60]);
}

#[test]
fn deleting_a_function_ends_its_instances_and_an_update_that_hangs() {
    let [observer, _] = misbehaving(60);
    let function =
        observer.tenant.deploy(json!({ "timeout": 600, "code": "import os\ndef main(e, c): return str(os.getpid())" }));
    let is_alive = format!("?do=alive&pid={}", function.get("").is(200).text());
    assert_eq!(observer.get(&is_alive).text(), "True");
    std::thread::scope(|scope| {
        let update = scope.spawn(|| function.api("PUT", "/code", json!({ "code": "import time\ntime.sleep(600)" })));
        wait_until("the trial", || function.tenant.names("packages").len() == 4);
        function.api("DELETE", "", json!(null)).is(200);
        update.join().unwrap().fails(404, &function.name);
    });
    wait_until("the instance to end", || observer.get(&is_alive).text() == "False");
}
