//! `meitner dev`.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use meitner_harness::cli::{Cli, Running};
use meitner_harness::{HELLO, assert_has, can_run, has_language, is_root, paths, run, send, wait_until};

use crate::everywhere::keys::COUNTER;
use crate::everywhere::projects;

fn url_of(dev: &mut Running) -> String {
    dev.prints("Ctrl-C stops");
    dev.output().split([' ', ';']).find_map(|word| word.strip_prefix("http://")).unwrap().into()
}

fn answers(url: &str, status: u16, text: &str) {
    wait_until(text, || {
        let answer = send("GET", url, &[], b"");
        answer.status == status && answer.text().contains(text)
    });
}

#[test]
fn each_save_is_served_dependencies_are_installed_once_and_nothing_is_left() {
    if !has_language("nodejs") {
        return;
    }
    let cli = Cli::new();
    let temporary = cli.path("../temporary");
    fs::create_dir(&temporary).unwrap();
    let cli = cli
        .env("TMPDIR", &temporary)
        .env("MEITNER_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("runtimes"))
        // Meant for a real server.
        .env("MEITNER_DATA_DIR", "real")
        .env("STORAGE_S3_BUCKET_NAME", "real");
    let code = |word: &str| {
        let answer =
            format!("`{word} ${{require('word')}} ${{process.env.MODE}} ${{request.method}} ${{request.url}}`");
        format!(
            "module.exports = ({{ request }}) => {{ console.log('said {word}'); return {{ status: 200, body: {answer} }} }}"
        )
    };
    let manifest = r#"{"dependencies": {"word": "file:./word"}}"#;
    cli.write("package.json", manifest);
    cli.write("word/package.json", r#"{"name": "word", "version": "1.0.0"}"#);
    cli.write("word/index.js", "module.exports = 'installed'");
    cli.write("index.js", "module.exports = (");
    let mut dev = cli.start("dev --port 0 --env MODE=local");
    let url = url_of(&mut dev);
    answers(&url, 502, "index.js, line 1");

    cli.write("index.js", code("one"));
    answers(&url, 200, "one installed local GET /");
    assert_has(&send("DELETE", &format!("{url}/a?b"), &[], b"").is(200).text(), "DELETE /a?b");
    dev.prints("| said one");
    dev.prints("DELETE /a?b 200");

    // As editors save: the file is away for a while, and then is another.
    fs::rename(cli.path("index.js"), cli.path("index.js~")).unwrap();
    answers(&url, 502, "");
    cli.write("lib/new.js", code("two"));
    cli.write("draft", "module.exports = require('./lib/new')");
    fs::rename(cli.path("draft"), cli.path("index.js")).unwrap();
    answers(&url, 200, "two installed");
    cli.write("lib/new.js", code("three"));
    answers(&url, 200, "three installed");
    fs::remove_file(cli.path("lib/new.js")).unwrap();
    answers(&url, 502, "./lib/new");
    assert_eq!(dev.output().matches("Building").count(), 1, "{}", dev.output());
    cli.write("package.json", "{");
    answers(&url, 502, "does not build");

    assert_eq!(dev.interrupt(), Some(0), "{}", dev.output());
    assert!(fs::read_dir(temporary).unwrap().all(|it| !it.unwrap().file_name().to_string_lossy().contains("meitner")));
    assert!(!cli.path("real").exists());
}

#[test]
fn an_ordinary_user_needs_nothing_but_an_interpreter() {
    if !can_run(is_root() && Path::new("/usr/bin/python3").exists(), "root, to change user, and /usr/bin/python3") {
        return;
    }
    let cli = Cli::new();
    cli.write("hello.py", HELLO);
    cli.write("keys/password", "open");
    for folder in ["", ".."] {
        fs::set_permissions(cli.path(folder), PermissionsExt::from_mode(0o777)).unwrap();
    }
    run("cp", &[paths::binary().to_str().unwrap(), cli.path("").to_str().unwrap()]);
    let mut command = Command::new("setpriv");
    command.args("--reuid=65534 --regid=65534 --clear-groups ./meitner dev hello.py -p 0 --secret db=keys".split(' '));
    command.env_clear().env("HOME", cli.path("../home")).env("PATH", "/usr/bin:/bin").current_dir(cli.path(""));
    let mut dev = cli.spawn(command);
    let url = url_of(&mut dev);
    assert_eq!(send("GET", &url, &[], b"").is(200).text(), "hello world");
    cli.write("hello.py", "def main(event, context): return open(f'/secrets/{context.namespace}/db/password').read()");
    answers(&url, 200, "open");
    assert_eq!(dev.interrupt(), Some(0), "{}", dev.output());
}

/// Gives the running command, the function's address and the debugger's.
fn debugged(cli: Cli, file: &str) -> (Cli, Running, String, String) {
    let cli = cli.env("MEITNER_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("runtimes"));
    let mut dev = cli.start(&format!("dev {file} --port 0 --debug --debug-port 0"));
    dev.prints("Loaded");
    let debugger = dev.output().lines().find_map(|line| line.strip_prefix("A debugger can attach at ")).unwrap().into();
    let url = url_of(&mut dev);
    (cli, dev, url, debugger)
}

#[test]
fn nodes_inspector_reaches_the_instance_of_each_save() {
    if !has_language("nodejs") {
        return;
    }
    let code = |word| format!("globalThis.word = '{word}'; module.exports = async () => ({{ body: word }});");
    let cli = Cli::new();
    cli.write("main.js", code("first"));
    let (cli, mut dev, url, debugger) = debugged(cli, "main.js");
    for word in ["first", "second"] {
        cli.write("main.js", code(word));
        answers(&url, 200, word);
        let question = serde_json::json!({ "id": 1, "method": "Runtime.evaluate", "params": { "expression": "word" } });
        // A save may still be on its way.
        let ask = || {
            let targets = meitner_harness::try_send("GET", &format!("{debugger}/json/list"), &[], b"").ok()?.json();
            let stream = TcpStream::connect(&debugger).unwrap();
            let (mut socket, _) = tungstenite::client(targets[0]["webSocketDebuggerUrl"].as_str()?, stream).ok()?;
            socket.send(question.to_string().into()).ok()?;
            socket.read().ok()
        };
        assert_has(&meitner_harness::wait_for("the inspector", ask).to_string(), word);
    }
    assert_eq!(dev.interrupt(), Some(0));
}

#[test]
fn debugpy_stops_at_a_breakpoint_in_the_developers_file() {
    let cli = Cli::new();
    cli.write("shop.py", "def main(event):\n    return 'went on'\n");
    let (cli, mut dev, url, debugger) = debugged(cli, "shop.py");
    let mut stream = TcpStream::connect(debugger).unwrap();
    stream.set_read_timeout(Some(meitner_harness::PATIENCE)).unwrap();
    let mut tell = {
        let mut stream = stream.try_clone().unwrap();
        let mut number = 0;
        move |command: &str, arguments| {
            number += 1;
            let request =
                serde_json::json!({ "seq": number, "type": "request", "command": command, "arguments": arguments })
                    .to_string();
            write!(stream, "Content-Length: {}\r\n\r\n{request}", request.len()).unwrap();
        }
    };
    let mut heard = String::new();
    let mut hear = |text: &str| {
        while !heard.contains(text) {
            let mut buffer = [0; 4096];
            let length = stream.read(&mut buffer).unwrap();
            assert!(length > 0, "it closed before {text}, after {heard}");
            heard += &String::from_utf8_lossy(&buffer[..length]);
        }
    };

    tell("initialize", serde_json::json!({ "adapterID": "python" }));
    tell("attach", serde_json::json!({ "justMyCode": true }));
    hear(r#""initialized""#);
    let path = cli.path("shop.py").canonicalize().unwrap();
    tell("setBreakpoints", serde_json::json!({ "source": { "path": path }, "breakpoints": [{ "line": 2 }] }));
    tell("configurationDone", serde_json::json!({}));
    hear(r#""configurationDone""#);
    let call = std::thread::spawn(move || send("GET", &url, &[], b""));
    hear(r#""reason": "breakpoint""#);
    tell("disconnect", serde_json::json!({}));
    assert_eq!(call.join().unwrap().is(200).text(), "went on");
    assert_eq!(dev.interrupt(), Some(0));
}

#[test]
fn every_function_of_a_repository_runs_at_its_route_with_the_local_env() {
    let cli = Cli::new().env("MEITNER_CACHE_DIR", paths::scratch("runtimes"));
    projects::write_repository(&cli);
    cli.write("meitner.toml", projects::MANIFEST.replace("0 3 * * *", "* * * * * *"));
    let mut dev = cli.start("dev --port 0");
    let url = url_of(&mut dev);
    let store = format!("{url}/store");
    answers(&store, 200, "5 live local");
    answers(&format!("{url}/report"), 200, "report");
    dev.prints("Schedule 'report-nightly' created");

    cli.write("lib/prices.py", "PRICE = 6");
    answers(&store, 200, "6 live local");
    cli.write(".env", "URL=other\nMODE=mine\n");
    answers(&store, 200, "6 mine other");
    cli.write("services/report/main.py", "def main(:");
    answers(&format!("{url}/report"), 502, "SyntaxError");
    answers(&store, 200, "6 mine other");
    assert_eq!(dev.interrupt(), Some(0), "{}", dev.output());
}

#[test]
fn keys_volumes_and_calls_work_and_can_be_kept_for_the_next_run() {
    let cli = Cli::new().env("MEITNER_CACHE_DIR", paths::scratch("runtimes"));
    cli.write("count.py", COUNTER);
    let front = "import os
from meitner import call
def main(event, context): return call('count').text + ' ' + open(os.environ['MEITNER_VOLUME'] + '/log').read()";
    cli.write("front.py", front);
    let manifest = "[functions.count]\npath = 'count.py'\n[functions.front]\npath = '.'\nentrypoint = 'front.main'
volume = 'data'\nrelease = 'printf released >> $MEITNER_VOLUME/log'";
    cli.write("meitner.toml", manifest);
    cli.fails("dev --port 0 --keep .", "not empty");
    for expected in ["1", "2"] {
        let mut dev = cli.start("dev --port 0 --keep .kept");
        let url = url_of(&mut dev);
        dev.prints("count: Loaded");
        assert_eq!(send("GET", &format!("{url}/front"), &[], b"").is(200).text(), format!("{expected} released"));
        let output = dev.output();
        let variables = output
            .split_whitespace()
            .filter_map(|word| word.split_once('='))
            .filter(|(name, _)| name.starts_with("MEITNER_"));
        let browser = variables.fold(Cli::new(), |cli, (name, value)| cli.env(name, value));
        assert_eq!(browser.ok("fn state get --name count --key visits"), expected);
        assert_eq!(dev.interrupt(), Some(0));
        assert_eq!(dev.output().matches("front: Loaded").count(), 1);
    }
}
