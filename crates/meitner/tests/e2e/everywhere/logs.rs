use meitner_harness::archive::zip;
use meitner_harness::{Deployed, HELLO, assert_has, at_once, has_language, platform, wait_until};
use serde_json::{Value, json};

const CLOSE: &str = "Connection: close";

/// Each as `stream: message`.
fn texts(lines: &[Value]) -> Vec<String> {
    let text = |line: &Value| format!("{}: {}", line["stream"].as_str().unwrap(), line["message"].as_str().unwrap());
    lines.iter().map(text).collect()
}

fn request_id(function: &Deployed, path: &str) -> String {
    function.api("POST", "/test", json!({ "path": path })).is(200).json()["request_id"].as_str().unwrap().into()
}

#[test]
fn lines_are_filed_under_their_function_and_request_and_can_be_followed() {
    let tenant = platform().tenant();
    let function = tenant.python(
        "import sys\nprint('loading')\ndef main(event, context):\n  print('out', event['path'], end='')\n  \
         sys.stderr.write('err \\0\\x1b é\\r\\n')\n  return ''",
    );
    let ids: Vec<_> = (0..20).map(|number| request_id(&function, &number.to_string())).collect();
    let lines = function.logged("out /19");
    assert_eq!((&lines[0]["message"], &lines[0]["request_id"]), (&json!("loading"), &Value::Null));
    assert_has(&texts(&lines)[1], "platform: cold start");
    lines[0]["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    for (number, id) in ids.iter().enumerate() {
        let mut own = texts(&function.log(&format!("?request_id={id}")));
        own.retain(|line| !line.contains("cold start"));
        own.sort();
        assert_eq!(own, ["stderr: err \u{FFFD}\x1b é".into(), format!("stdout: out /{number}")]);
    }
    assert_eq!(function.log("?limit=2"), lines[lines.len() - 2..]);
    assert_eq!((function.log("?since=1h").len(), function.log("?since=2999-01-01").len()), (lines.len(), 0));
    for query in ["limit=5001", "since=lately", "after=x", "follow=1"] {
        function.api("GET", &format!("/logs?{query}"), Value::Null).fails(400, query.split('=').next().unwrap());
    }
    assert!(tenant.deploy(json!({})).log("").is_empty());
    platform().tenant().get(&format!("/functions/{}/logs", function.name)).is(404);

    let cursor = function.api("GET", "/logs", Value::Null).json()["cursor"].as_str().unwrap().to_owned();
    let mut follower = function.follow("&limit=2", CLOSE);
    follower.hear("text/event-stream");
    follower.hear("out /19");
    request_id(&function, "later");
    follower.hear("out /later");
    let mut resumed = function.follow("", &format!("Last-Event-ID: {cursor}\r\n{CLOSE}"));
    resumed.hear("out /later");
    let mut others: Vec<_> = (2..32).map(|_| function.follow("&limit=0", CLOSE)).collect();
    for other in others.iter_mut() {
        other.hear("200 OK");
    }
    function.api("GET", "/logs?follow=true", Value::Null).fails(429, "already follows");

    function.api("DELETE", "", Value::Null).is(200);
    assert!(!resumed.rest().contains("out /19") && follower.rest().matches("out /later").count() == 1);
    assert!(tenant.deploy(json!({ "name": function.name })).log("").is_empty());
}

#[test]
fn calls_that_run_side_by_side_keep_their_lines_apart() {
    let nodejs = "let arrived = 0, release; const all = new Promise((resolve) => (release = resolve));
        module.exports = async ({ request }) => {
          if (++arrived === 4) release();
          await all;
          console.log(`a ${request.url}\\nb ${request.url}`);
          return { status: 200, body: '' };
        };";
    let go = r#"package main
        import ("log"; "net/http"; "sync")
        var all sync.WaitGroup
        func init() { all.Add(4); log.SetFlags(0) }
        func Handler(w http.ResponseWriter, r *http.Request) {
            all.Done()
            all.Wait()
            log.Printf("a %s\nb %[1]s", r.URL.Path)
        }"#;
    for (language, code, stream) in [("nodejs", nodejs, "stdout"), ("go", go, "stderr")] {
        if !has_language(language) {
            continue;
        }
        let function = platform().tenant().deploy(json!({ "language": language, "code": code }));
        for (number, id) in at_once(4, |number| request_id(&function, &number.to_string())).iter().enumerate() {
            function.logged(&format!("b /{number}"));
            let mut own = texts(&function.log(&format!("?request_id={id}")));
            own.retain(|line| !line.contains("cold start"));
            assert_eq!(own, [format!("{stream}: a /{number}"), format!("{stream}: b /{number}")]);
        }
    }
}

#[test]
fn failures_and_builds_are_in_the_same_log() {
    let tenant = platform().tenant();
    let code = "import os, time\ndef main(event, context):\n  print('before', event['path'])\n  \
        if event['path'] == '/crash': os._exit(3)\n  if event['path'] == '/memory': raise MemoryError\n  time.sleep(600)";
    let function = tenant.deploy(json!({ "code": code, "timeout": 2 }));
    for (path, status, event) in
        [("/crash", 502, "status 3"), ("/memory", 502, "out of memory"), ("/slow", 504, "timed out")]
    {
        function.get(path).is(status);
        let lines = function.logged(event);
        let [.., printed, failure] = &lines[..] else { panic!("{lines:?}") };
        assert_eq!((&printed["message"], &failure["stream"]), (&json!(format!("before {path}")), &json!("platform")));
        assert!(failure["request_id"].is_string() && failure["request_id"] == printed["request_id"], "{lines:?}");
    }

    let broken = tenant.python("def main(event, context): return (");
    broken.get("").is(502);
    wait_until("the load error", || {
        texts(&broken.log("")).iter().any(|it| it.starts_with("platform: main.py, line 1"))
    });

    let files = [("main.py", HELLO), ("build.sh", "echo first; printf second; exit 4")];
    let built = tenant.deploy_archive(&[("language", "python"), ("buildcmd", "sh build.sh")], &zip(&files));
    let lines = texts(&built.logged("the build failed"));
    assert!(
        lines[0].starts_with("build: building") && lines.windows(2).any(|it| it == ["build: first", "build: second"]),
        "{lines:?}"
    );
}

#[test]
fn a_flood_is_cut_and_reported_and_the_call_goes_on() {
    let code = "def main(event, context):\n  for _ in range(4000): print('x' * 1000)\n  return 'done'";
    let function = platform().tenant().python(code);
    assert_eq!(function.get("").is(200).text(), "done");
    wait_until("each line to be kept or counted", || {
        let count = |text: &String| match text.strip_prefix("platform: lines dropped: ") {
            Some(rest) => rest.split(',').next().unwrap().parse().unwrap(),
            None => usize::from(text.starts_with("stdout: x")),
        };
        texts(&function.log("?limit=5000")).iter().map(count).sum::<usize>() == 4000
    });
    function.logged("lines dropped");
}
