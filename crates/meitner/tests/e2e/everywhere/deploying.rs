//! `meitner deploy`, `invoke` and `logs`.

use std::os::unix::fs::symlink;

use meitner_harness::archive::noise;
use meitner_harness::cli::Cli;
use meitner_harness::{assert_has, platform, send};

const SHOP: &str = r#"
import os
from words import WORD
MODE = os.environ["MODE"]
def helper(): pass
def handler(event, context):
    print("asked for", event["path"], "\x1b[2J")
    if event["path"] == "/fail": return "sorry", 503
    return f"{WORD} {MODE} {event['method']} {event['body']}"
"#;

/// What holds through either connection. Gives the function's URL.
pub fn a_folder_is_deployed_called_and_updated(cli: &Cli) -> String {
    cli.write("My Shop/app.py", SHOP);
    cli.write("My Shop/words.py", "WORD = 'one'");
    cli.write("My Shop/large.bin", noise(300_000));
    let deploy = "deploy 'My Shop'";
    cli.fails(&format!("{deploy} --method get,post"), "app.py, line 4: KeyError: 'MODE'");
    let url = cli.ok(&format!("{deploy} --env MODE=a=b --timeout 9"));
    assert_eq!(cli.ok(r#"invoke my-shop -d '{"n": 1}'"#), "one a=b POST {'n': 1}");
    assert_eq!(cli.fails("invoke my-shop /fail", "answered 503").stdout, b"sorry");
    let mut logs = cli.start("logs -f my-shop");
    logs.prints("asked for /fail \\u001b[2J");

    cli.write("My Shop/words.py", "WORD = (");
    cli.fails(&format!("{deploy} --env MODE=lost"), "words.py, line 1");
    cli.write("My Shop/words.py", "WORD = 'two'");
    cli.write("My Shop/build.sh", "#!/bin/sh\necho no luck; exit 3");
    cli.fails(&format!("{deploy} --buildcmd ./build.sh"), "no luck");
    assert_has(&cli.ok("invoke my-shop"), "one a=b GET");

    cli.write("My Shop/build.sh", "#!/bin/sh\necho \"WORD = 'built'\" >words.py; cp -r . $DEPLOY_PKG");
    assert_eq!(cli.ok(&format!("{deploy} --buildcmd ./build.sh")), url);
    assert_eq!(cli.feed("invoke my-shop /new -X put -d @-", "piped").stdout, b"built a=b PUT piped");
    logs.prints("asked for /new");
    meitner_harness::wait_until("the failed build's log", || cli.json("logs my-shop").to_string().contains("no luck"));
    assert!(!cli.run(deploy).stderr.contains("Building"), "the same code was built again");

    cli.write("other.js", "module.exports = () => ({ status: 200 })");
    cli.fails("deploy other.js --name my-shop", "is in python");
    cli.fails("deploy other.js --secret absent", "no secret 'absent'");
    cli.fails("invoke other", "not found");
    address(&url).into()
}

/// A URL that was printed, as [`send`] takes it.
pub fn address(printed: &str) -> &str {
    printed.trim().strip_prefix("http://").unwrap()
}

#[test]
fn a_folder_is_deployed_through_the_console() {
    let tenant = platform().tenant();
    let cli = Cli::of(&tenant);
    let url = a_folder_is_deployed_called_and_updated(&cli);
    send("GET", &url, &[], b"").is(401);
    assert_has(&send("POST", &url, &[("x-auth-token", &tenant.token)], b"").is(200).text(), "built a=b POST");
    let described = tenant.get("/functions/my-shop").json();
    assert!(described["state"] == "ready" && described["timeout"] == 9, "{described}");

    cli.write("hello.py", "def main(event, context): return open(f'/secrets/{context.namespace}/db/key').read()");
    tenant.api("POST", "/secrets", serde_json::json!({ "name": "db", "data": { "key": "open" } })).is(201);
    let url = cli.ok("deploy hello.py --public --route hi --secret db");
    assert_eq!(url.trim(), tenant.get("/functions/hello").json()["url"]);
    let at_its_host = || send("GET", &platform().router, &[("Host", address(&url).trim_end_matches('/'))], b"");
    meitner_harness::wait_until("its host", || at_its_host().text() == "open");
    assert_eq!(platform().public("GET", &format!("{}/hi", tenant.prefix())).is(200).text(), "open");
    cli.fails("deploy other.js --route /hi", "has this route");
    send("GET", address(&cli.ok("deploy hello.py --public=false")), &[], b"").is(401);
}

#[test]
fn ignored_and_private_files_stay_at_home() {
    let cli = Cli::new();
    let sent = "data/kept.txt dist/kept.js linked.py main.py package.json";
    let kept_back =
        ".env .env.local .git/config a.log data/big.txt env/pyvenv.cfg main.py~ node_modules/a/index.js secret.txt";
    for file in sent.split(' ').chain(kept_back.split(' ')).filter(|&file| file != "linked.py") {
        cli.write(&format!("repository/shop/{file}"), "");
    }
    cli.write("repository/shop/.gitignore", "\u{feff}dist/\r\n!.env\r\n");
    cli.write("repository/shop/data/.gitignore", b"# caf\xe9\n*\n!kept.txt");
    let wide = "\u{feff}!dist/\r\nsecret.txt\r\n!.git\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    cli.write("repository/shop/.meitnerignore", Vec::from_iter(wide));
    symlink("main.py", cli.path("repository/shop/linked.py")).unwrap();
    symlink("..", cli.path("repository/shop/data/up")).unwrap();
    let ran = cli.run("deploy repository/shop --dry-run");
    assert_eq!(String::from_utf8(ran.stdout).unwrap().replace('\n', " "), format!("a.log {sent} "), "{}", ran.stderr);
    assert_has(&ran.stderr, "Leaving out .env: it may hold secrets");

    // The rules above a folder hold as far up as its repository goes.
    std::fs::rename(cli.path("repository/shop/.git"), cli.path("repository/.git")).unwrap();
    cli.write("repository/.gitignore", "*.log");
    cli.write(".gitignore", "*.py");
    assert_eq!(cli.ok("deploy repository/shop --dry-run").replace('\n', " "), format!("{sent} "));
}

#[test]
fn name_language_and_entrypoint_come_from_the_files() {
    let go = "func Serve(w http.ResponseWriter, r *http.Request) {}";
    let typescript = r#"{"main": "dist/app.js", "scripts": {"build": "tsc"}}"#;
    type Files<'a> = &'a [(&'a str, &'a str)];
    let cases: [(&str, Files, &str); _] = [
        ("Say_Hi.py", &[("Say_Hi.py", "async def greet(): pass\ndef _own(): pass")], "say-hi: python, main.greet"),
        ("f/main.py", &[("f/main.py", "def a(): pass\nfrom b import main")], "f: python, main.main"),
        (
            "f",
            &[("f/api/users.py", "def main(): pass"), ("f/requirements.txt", ""), ("f/main.txt", "")],
            "api.users.main",
        ),
        (
            "f",
            &[("f/index.mjs", "export const handler = 1"), ("f/tool.py", ""), ("f/run.sh", "")],
            "nodejs, index.handler",
        ),
        (
            "f",
            &[
                ("f/package.json", r#"{"main": "./lib/a.js"}"#),
                ("f/lib/a.js", "module.exports = f"),
                ("f/index.js", "export default f"),
            ],
            "nodejs, lib/a\n",
        ),
        ("f", &[("f/package.json", typescript), ("f/jest.js", "module.exports = f")], "f: nodejs\n"),
        ("f", &[("f/a.go", go), ("f/a_test.go", &go.replace("Serve", "Fake"))], "go, Serve"),
        ("f", &[("f/index.php", ""), ("f/composer.json", ""), ("f/package.json", "")], "php, handler"),
        ("a.rb", &[("a.rb", "def run(context)\nend")], "ruby, run"),
        ("f", &[("f/hello.sh", ""), ("f/build.sh", "")], "binary, hello.sh"),
        ("tool", &[("tool", "#!/usr/bin/perl")], "tool: binary\n"),
        ("f", &[("f/a.py", ""), ("f/b.js", "")], "could be python or nodejs; choose with --language"),
        ("a.py", &[("a.py", "def a(): pass\ndef b(): pass")], "could be main.a or main.b; choose with --entrypoint"),
        ("f --name n -l ruby --entry go", &[("f/main.py", "")], "n: ruby, go"),
        ("f", &[("f/README.md", "")], "cannot tell the language"),
    ];
    for (arguments, files, expected) in cases {
        let cli = Cli::new();
        for (name, content) in files.iter() {
            cli.write(name, content);
        }
        assert_has(&cli.run(&format!("deploy --dry-run {arguments}")).stderr, expected);
    }
}
