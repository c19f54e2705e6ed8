//! The command line, through the console's API. `labelled::cli` runs the same scripts through a kubeconfig.

use std::fs;
use std::net::Ipv4Addr;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use meitner_harness::archive::noise;
use meitner_harness::cli::Cli;
use meitner_harness::{assert_has, mock, platform, wait_until};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const ECHO: &str = r#"
def main(event, context):
    print("called \x1b[2J" + event["path"])
    if event["path"] == "/bytes":
        return b"\xff\x00\x1b"
    seen = [event["method"], event["path"], event["query"], event["headers"].get("x-a"), event["raw_body"].decode()]
    return seen, 418 if event["path"] == "/teapot" else 200
"#;

/// A table with one space between its cells.
fn rows(table: &str) -> Vec<String> {
    table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// A change takes a moment to reach the routers of a cluster.
#[track_caller]
fn answers(cli: &Cli, function: &str, body: &str) {
    wait_until(body, || cli.run(&format!("fn test --name {function}")).stdout == body.as_bytes());
}

pub fn functions_are_made_called_and_read(cli: &Cli, namespace: &str) {
    cli.write("echo.py", ECHO);
    cli.fails("fn create --name echo --env py --code echo.py", "meitner env create --name py");
    let create = "env create --name py --image ghcr.io/fission/python-env --poolsize 0 --mincpu 40 --period 5";
    assert_eq!(cli.ok(create), "environment 'py' created\n");
    assert_eq!(cli.ok("env update --name py --maxcpu 500 --keeparchive=false"), "environment 'py' updated\n");
    assert_eq!(
        rows(&cli.ok("environment list")),
        [
            "NAME IMAGE BUILDER_IMAGE POOLSIZE MINCPU MAXCPU MINMEMORY MAXMEMORY EXTNET GRACETIME NAMESPACE",
            &format!("py ghcr.io/fission/python-env 0 40m 500m 0 0 false 5 {namespace}")
        ]
    );

    cli.fails("fn create --name echo --env py --code absent.py", "no file matches");
    cli.fails("fn create --name echo --env py --code echo.py --minscale 2", "--executortype newdeploy");
    let made = cli.ok(&format!(
        "-v 0 fn create --fns {namespace} --name echo --env py --code echo.py --url echo --method get --labels a=b"
    ));
    assert_has(&made, "' created\nfunction 'echo' created\nroute created: [GET] /echo -> echo\n");
    cli.fails("fn create --name echo --env py --code echo.py", "meitner fn update");
    cli.fails("fn create --name twin --env py --code echo.py --url /echo", "answers at /echo already");
    assert_eq!(cli.json("pkg list").as_array().unwrap().len(), 1);
    assert_eq!(rows(&cli.ok("fn list"))[1], format!("echo py poolmgr 0 0 0 0 0 0 {namespace}"));
    assert_eq!(cli.ok("fn getmeta --name echo"), "Name: echo\nEnvironment: py\nLabels:\n  a=b\n");
    assert_eq!(cli.ok("fn get --name echo"), ECHO);
    assert_has(&cli.ok("fn get --name echo -o yaml"), "\n  concurrency: 500\n");

    wait_until("the function", || cli.run("fn test --name echo").code == Some(0));
    let mut follower = cli.start("fn logs --name echo -f -d");
    let seen = cli.ok("fn test --name echo --method put --subpath a/b -q 'x=1 & 2' -H 'X-A: b:c' -b -hi -t 2m");
    assert_eq!(seen.parse::<Value>().unwrap(), json!(["PUT", "/a/b", { "x": "1 & 2" }, "b:c", "-hi"]));
    assert_eq!(cli.run("fn test --name echo --subpath /bytes").stdout, b"\xff\x00\x1b");
    cli.fails("fn test --name echo --subpath /teapot", "status 418");
    follower.prints("called \\u001b[2J/teapot");
    assert_eq!(cli.ok("fn log --name echo --recordcount 2 -r"), "called \\u001b[2J/teapot\ncalled \\u001b[2J/bytes\n");
    assert_eq!(cli.json("fn log --name echo --recordcount 1")[0]["message"], "called \x1b[2J/teapot");
    for command in ["test", "log", "pods", "update", "delete"] {
        cli.fails(&format!("fn {command} --name absent"), "`meitner fn list` shows");
    }
    wait_until("a cell", || {
        cli.ok("fn test --name echo");
        cli.ok("fn pods --name echo").contains(" 1/1 ") && cli.ok("env po --name py").contains(" Running ")
    });

    cli.write("two.py", "def main(): return 'two'");
    assert_eq!(cli.ok("fn update --name echo --code two.py --ft 30 --secret ''"), "Function 'echo' updated\n");
    answers(cli, "echo", "two");
    let function = cli.json("fn get --name echo");
    assert_eq!(json!([function["spec"]["functionTimeout"], function["metadata"]["labels"]]), json!([30, { "a": "b" }]));

    assert!(cli.json("check").as_array().unwrap().iter().all(|finding| finding["verdict"] == "ok"));
    assert_eq!(cli.json("version")["server"]["meitner"]["Version"], env!("CARGO_PKG_VERSION"));
    cli.ok("env update --name py --runtime-env KEY=hunter2");
    cli.ok("support dump --nozip");
    let dumped = |file: &str| fs::read_to_string(cli.path("fission-dump").join(file)).unwrap();
    assert_has(&dumped("logs/echo.log"), "/teapot");
    assert!(
        dumped("objects/environments.yaml").contains("KEY") && !dumped("objects/environments.yaml").contains("hunter2")
    );
    assert_has(&cli.ok("support dump -o zipped"), ".zip");

    cli.fails("env delete --name py", "used by echo");
    assert_eq!(cli.ok("fn delete --name echo"), "function 'echo' deleted\n");
    assert_eq!(cli.ok("fn delete --name echo --ignorenotfound=true"), "");
    assert_eq!(cli.ok("pkg delete --orphan"), "Orphan packages deleted\n");
    assert_eq!(cli.json("pkg list"), json!([]));
    assert_has(&cli.ok("route delete --function echo"), "' deleted");
    assert_eq!(cli.ok("env delete --name py"), "environment 'py' deleted\n");
}

pub fn packages_are_stored_built_and_read(cli: &Cli) {
    let large = noise(4 << 20);
    cli.write("app/main.py", "def main(): return 'large'");
    cli.write("app/data.bin", &large);
    cli.ok("env create --name python --image meitner/python --poolsize 0");
    assert_eq!(cli.ok("pkg create --name app --env python --deploy 'app/*'"), "Package 'app' created\n");
    cli.ok("fn create --name one --pkg app --entry main.main");
    cli.ok("fn create --name two --pkg app --entry main.main");
    answers(cli, "one", "large");
    let id = cli.json("archive list")[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(cli.ok("ar list"), format!("ARCHIVES\n{id}\n"));
    cli.ok("pkg getsrc --name app -o got.zip");
    for zip in [fs::read(cli.path("got.zip")).unwrap(), cli.run("pkg getdeploy --name app").stdout] {
        assert_eq!(hex::encode(Sha256::digest(zip)), id);
    }
    cli.fails(&format!("archive delete --id {id}"), "\"app\" names this archive");
    cli.fails("pkg delete --name app", "used by one, two");

    cli.write("broken/main.py", "");
    cli.fails("fn update --name one --src 'broken/*'", "would change two too");
    cli.fails("pkg rebuild --name app", "not failed");
    cli.ok("pkg update --name app --src 'broken/*' --buildcmd ./absent.sh -f");
    wait_until("the build to fail", || cli.ok("pkg info --name app").contains("Status:      failed\nBuild Logs:\n"));
    cli.ok("pkg rebuild --name app");
    wait_until("it to fail again", || cli.ok("pkg list --status failed").contains("\napp "));
    cli.write("main.py", "def main(): return 'mended'");
    let number = |version: &Value| version.as_str().unwrap().parse::<u64>().unwrap();
    let latest = || number(&cli.json("pkg info --name app")["metadata"]["resourceVersion"]);
    let before = latest();
    cli.ok("fn update --name one --code main.py --force");
    answers(cli, "two", "mended");
    let version = &cli.json("fn get --name two")["spec"]["package"]["packageref"]["resourceversion"];
    // On a cluster, a write of the status has a version of its own.
    assert!((before + 1..=latest()).contains(&number(version)));

    let stored = cli.json("archive upload --name app/data.bin");
    let id = stored["id"].as_str().unwrap();
    let url = stored["url"].as_str().unwrap();
    assert_eq!(cli.ok(&format!("archive get-url --id {id}")), format!("URL: {url}\n"));
    cli.ok(&format!("pkg create --name data --env python --deploy {url}"));
    cli.ok(&format!("archive download --id {id}"));
    assert!(fs::read(cli.path(id)).unwrap() == large);
    assert_eq!(cli.json("pkg list --orphan")[0]["metadata"]["name"], "data");
    cli.ok("pkg delete --name data");
    assert_eq!(cli.ok(&format!("archive delete --id {id}")), format!("Deleted archive with id: {id}\n"));
    cli.fails(&format!("archive download --id {id}"), "no archive");

    let site = mock::serve(meitner_harness::allowed_address(), |_| (200, "text/plain", b"remote".into()));
    cli.ok(&format!("pkg create --name link --env python --code http://{site}/main.py"));
    assert_eq!(
        cli.json("pkg info --name link")["spec"]["deployment"]["checksum"]["sum"],
        hex::encode(Sha256::digest("remote"))
    );
    assert_eq!(cli.ok("pkg getdeploy --name link"), "remote");
}

pub fn triggers_are_made_changed_and_deleted(cli: &Cli, namespace: &str) {
    cli.write("main.py", "def main(): return ''");
    cli.ok("env create --name idle --image meitner/python --poolsize 0");
    cli.ok("fn create --name old --env idle --code main.py");
    let made = cli.run("ht create --name cart --function new --prefix /cart --method GET --method post");
    assert_eq!(made.stdout, b"trigger 'cart' created\n");
    assert_has(&made.stderr, "warning: function 'new' does not exist");
    cli.ok("fn create --name new --env idle --code main.py");
    let canary = "canary create --name shift --httptrigger cart --oldfn old --newfn new --step 5 --internal 1h";
    cli.fails(canary, "no weight for function 'old'");
    cli.fails("ht update --name cart --function old --function new --weight 50", "adding up to 100");
    assert_eq!(
        cli.ok("ht update --name cart --function old --function new --weight 90,10"),
        "trigger 'cart' updated\n"
    );
    assert_eq!(
        rows(&cli.ok("route list --function old"))[1],
        format!("cart [GET POST] /cart new:10 old:90 false * /cart {namespace}")
    );
    assert_eq!(cli.ok(canary), "canary config 'shift' created\n");
    cli.ok("canary update --name shift --threshold 30");
    assert_eq!(rows(&cli.ok("canary get --name shift"))[1], "shift cart new old 5 1h 30 status-code pending");

    cli.fails("tt create --function old --cron '61 * * * *'", "not a minute");
    assert_has(&cli.ok("tt create --name tick --function old --cron @yearly"), "-01-01T00:00:00Z\n");
    cli.ok("timer update --name tick --method get --subpath /a");
    assert_eq!(rows(&cli.ok("tt list")), ["NAME CRON FUNCTION_NAME METHOD SUBPATH", "tick @yearly old GET /a"]);
    assert_eq!(cli.json("tt show --cron @daily --round 3")["next"].as_array().unwrap().len(), 3);

    cli.fails("mqt create --function old --topic in --resptopic in", "must differ");
    cli.ok("mqt create --name queue --function old --mqtkind fission --topic in");
    cli.ok("mqt update --name queue --errortopic bad --maxretries 2");
    assert_eq!(rows(&cli.ok("mqt list"))[1], format!("queue old kafka in bad 2 application/json {namespace}"));

    for (command, name) in [("canary", "shift"), ("ht", "cart"), ("tt", "tick"), ("mqt", "queue")] {
        assert_has(&cli.ok(&format!("{command} delete --name {name}")), &format!(" '{name}"));
        assert_eq!(cli.json(&format!("{command} list")), json!([]));
    }
}

#[test]
fn functions() {
    let tenant = platform().tenant();
    functions_are_made_called_and_read(&Cli::of(&tenant), &tenant.namespace());
}

#[test]
fn packages() {
    packages_are_stored_built_and_read(&Cli::of(&platform().tenant()));
}

#[test]
fn triggers() {
    let tenant = platform().tenant();
    let cli = Cli::of(&tenant);
    triggers_are_made_changed_and_deleted(&cli, &tenant.namespace());

    // Only the console refuses this route, when the package and the function have been made.
    cli.fails("fn create --name half --env idle --code main.py --url /0123456789ab/x", "own prefix");
    assert!(tenant.names("functions") == ["new", "old"] && tenant.names("packages").len() == 2);
}

#[test]
fn a_login_is_checked_kept_for_its_owner_alone_and_used() {
    let tenant = platform().tenant();
    let cli = Cli::new();
    cli.fails("fn list", "meitner login URL");
    let login = format!("login http://{}/console/", tenant.platform.console);
    cli.fails(&login, "no token was given");
    assert_has(&cli.feed(&login, "short").stderr, "at least 6 characters");
    let file = cli.path("../home/.config/meitner/login.json");
    assert!(!file.exists());

    let ran = cli.feed(&login, format!("\u{feff}{}\r\n", tenant.token));
    assert_has(&String::from_utf8_lossy(&ran.stdout), &tenant.namespace());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(cli.json("fn list -A -n default") == json!([]) && !cli.run("fn list -v 2").stderr.contains(&tenant.token));
    cli.fails("fn list -n other", "opens only the namespace");
    cli.fails("fn list --kube-context other", "no kubeconfig");

    let token = cli.ok("token create --name ci --ttl 1h");
    let with_token = Cli::of(&tenant).env("MEITNER_TOKEN", &token);
    let id = with_token.json("token list")[0]["id"].take();
    cli.ok(&format!("token delete --id {}", id.as_str().unwrap()));
    with_token.fails("fn list", "meitner login");

    // The saved token goes to no other server.
    let elsewhere = mock::serve(Ipv4Addr::LOCALHOST.into(), |_| (200, "text/html", b"<p>".into()));
    let cli = cli.env("MEITNER_URL", elsewhere.to_string());
    cli.fails("fn list", "there is no token for it");
    let cli = cli.env("MEITNER_TOKEN", "other");
    cli.fails("fn list", "check its address");
    assert_eq!(cli.ok("logout"), "Logged out\n");
    assert!(!file.exists());
}

#[test]
fn some_commands_need_no_platform() {
    let cli = Cli::new();
    assert!(cli.json("version --client-only")["server"].is_null());
    assert_has(&String::from_utf8_lossy(&cli.fails("version", "not logged in").stdout), "fission/core:");
    cli.fails("fn create --nme x", "--name");
    assert_has(&cli.ok("completion zsh"), "--ignorenotfound");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let closed = cli.command("completion bash").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert!(closed.status.success() && closed.stderr.is_empty(), "{closed:?}");

    cli.write("broken", "users:\n- user:\n    token: hunter2\n\tname: a\n");
    let cli = cli.env("KUBECONFIG", "broken");
    assert!(!cli.fails("fn list", "at line 3").stderr.contains("hunter2"));

    let dry = cli.ok("ht create --name a --function f --url /a --createingress --ingresstls cert --dry");
    let ingress = serde_saphyr::from_str::<Value>(&dry).unwrap()["spec"]["ingressconfig"].take();
    assert_eq!(ingress, json!({ "host": "*", "path": "/a", "tls": "cert" }));
    let reference = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/cli-reference.md")).unwrap();
    assert!(cli.ok("reference") == reference, "run: cargo run -- reference >docs/cli-reference.md");
}

pub fn spec_files_are_written_and_applied(cli: &Cli) {
    cli.write("site/main.py", "def main(): return 'from a spec'");
    cli.write("site/data.bin", noise(300_000));
    cli.fails("env create --name spec --image meitner/python --spec", "meitner spec init");
    cli.ok("spec init");
    let saved = cli.ok("env create --name spec --image meitner/python --poolsize 0 --spec");
    assert_eq!(saved, "Saving Environment 'spec' to 'specs/env-spec.yaml'\n");
    cli.fails("env create --name spec --image meitner/go --spec", "specs/env-spec.yaml:1:");
    cli.ok("pkg create --name site --env spec --deploy 'site/*' --spec");
    cli.ok("fn create --name site --pkg site --entry main.main --url /site --spec");
    cli.ok("tt create --name site --function site --cron @yearly --spec");
    let file = cli.path("specs/function-site.yaml");
    fs::write(&file, format!("# Ask the shop's team first\n{}", fs::read_to_string(&file).unwrap())).unwrap();
    cli.ok("fn update --name site --fntimeout 7 --spec");
    assert_has(&fs::read_to_string(&file).unwrap(), "# Ask the shop's team first\n");
    cli.ok("spec apply");
    answers(cli, "site", "from a spec");
    assert_eq!(cli.json("fn get --name site")["spec"]["functionTimeout"], 7);
    assert_has(&cli.ok("ht list --function site"), " /site ");
    assert_has(&cli.ok("spec apply"), "Everything up to date.");
}

#[test]
fn spec_files() {
    spec_files_are_written_and_applied(&Cli::of(&platform().tenant()));
}
