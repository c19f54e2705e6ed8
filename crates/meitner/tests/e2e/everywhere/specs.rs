//! `meitner spec`.

use std::fs;

use meitner_harness::archive::noise;
use meitner_harness::cli::Cli;
use meitner_harness::status::unreported;
use meitner_harness::{assert_has, platform};
use serde_json::Value;

/// With the empty fields that Fission's CLI writes.
const STOCK: &str = r#"include:
- src/*
exclude: ["*.key"]
kind: ArchiveUploadSpec
name: src-Ab1c

---
apiVersion: fission.io/v1
kind: Environment
metadata:
  creationTimestamp: null
  name: py
  namespace: NAMESPACE
spec:
  builder: {command: build, image: ghcr.io/fission/python-builder}
  imagepullsecret: ""
  keeparchive: false
  poolsize: 3
  resources: {}
  runtime: {image: ghcr.io/fission/python-env}
  version: 3

---
apiVersion: fission.io/v1
kind: Package
metadata: {name: code, namespace: NAMESPACE}
spec:
  deployment: {checksum: {}}
  environment: {name: py, namespace: ""}
  source: {checksum: {}, type: url, url: "archive://src-Ab1c"}
status: {buildstatus: pending, lastUpdateTimestamp: null}

---
apiVersion: fission.io/v1
kind: Function
metadata: {name: files}
spec:
  InvokeStrategy: {ExecutionStrategy: {ExecutorType: poolmgr}, StrategyType: execution}
  environment: {name: py, namespace: NAMESPACE}
  functionTimeout: 60
  package:
    functionName: main.main
    packageref: {name: code, namespace: ""}
  secrets: null
"#;

/// As a person writes it.
const PLAIN: &str = r#"kind: ArchiveUploadSpec
name: one
include: [one.py]
---
kind: Package
metadata: {name: one}
spec: {environment: {name: py}, deployment: {url: "archive://one"}}
---
kind: Function
metadata: {name: one, labels: {version: 2}}
spec: {environment: {name: py}, package: {packageref: {name: one}}}
---
kind: TimeTrigger
metadata: {name: yearly}
spec: {cron: "@yearly", functionref: {type: name, name: one}}
"#;
const ROUTE: &str = "kind: HTTPTrigger\nmetadata: {name: first}\n\
    spec: {relativeurl: /listed-files, methods: [GET], functionref: {type: name, name: files}}";
const FILES: &str =
    "import os\ndef main(): return ' '.join(sorted(n for n in os.listdir(os.path.dirname(__file__)) if '.' in n))";

fn project(cli: &Cli, namespace: &str) {
    cli.ok("spec init");
    cli.write("specs/stock.yaml", STOCK.replace("NAMESPACE", namespace));
    cli.write("specs/more/plain.yml", PLAIN);
    cli.write("specs/route.yaml", ROUTE);
    cli.write("src/main.py", FILES);
    cli.write("src/large.bin", noise(300_000));
    cli.write("src/private.key", "");
    cli.write("one.py", "def main(): return 'one'");
}

/// What holds through either connection, with files that name this namespace.
pub fn a_directory_is_applied_once_and_destroyed(cli: &Cli, namespace: &str) {
    project(cli, namespace);
    assert_has(&cli.ok("spec validate"), " * 2 Functions");
    assert_has(&cli.ok("spec apply --wait"), "2 functions created: one, files\n");
    assert_eq!([cli.ok("invoke files"), cli.ok("invoke one")], ["large.bin main.py", "one"]);

    let applied = cli.json("spec list");
    assert_eq!(applied.as_array().unwrap().len(), 7);
    cli.write("src/main.py", FILES);
    cli.write("src/private.key", "changed");
    assert_eq!(cli.ok("spec apply --delete --wait"), "Everything up to date.\n");
    assert_eq!(unreported(&cli.json("spec list -A")), unreported(&applied));

    cli.write("specs/route.yaml", ROUTE.replace("HTTP", "Http"));
    cli.fails("spec apply --delete", "route.yaml:1: write the kind HttpTrigger as HTTPTrigger");
    cli.write("specs/route.yaml", ROUTE.replace("first", "second"));
    cli.write("one.py", "def main(): return 'two'");
    let changes = "1 package updated: one\n1 function updated: one\n1 HTTPTrigger deleted: first\n1 HTTPTrigger created: second\n";
    assert_eq!(cli.ok("spec apply --delete"), changes);
    let mut watching = cli.start("spec apply --watch --wait");
    watching.prints("Watching");
    cli.write("src/new.txt", "");
    watching.prints("1 function updated: files");
    meitner_harness::wait_until("the new code", || cli.ok("invoke files").ends_with("new.txt"));
    drop(watching);
    assert_eq!(cli.ok("invoke one"), "two");

    cli.write(
        "specs/stock.yaml",
        STOCK.replace("NAMESPACE", namespace).replace("  deployment: {checksum: {}}", "  buildcmd: absent"),
    );
    cli.fails("spec apply --wait", "package 'code' does not build");
    assert_has(&cli.ok("invoke files"), "new.txt");

    // Another directory declares one of the same objects.
    cli.ok("spec init --specdir rival");
    cli.write("rival/route.yaml", ROUTE.replace("first", "second"));
    cli.fails("spec validate --specdir rival", "route.yaml:2: HTTPTrigger 'second' exists");
    cli.fails("spec apply --specdir rival --validation false", "--allowconflicts");
    assert_eq!(cli.ok("spec destroy --specdir rival"), "Nothing to delete.\n");
    cli.ok("spec apply --specdir rival --validation false --allowconflicts");

    fs::remove_file(cli.path("specs/more/plain.yml")).unwrap();
    assert_eq!(
        cli.ok("spec destroy"),
        "1 function deleted: files\n1 package deleted: code\n1 environment deleted: py\n"
    );
    assert_has(&cli.ok("spec destroy --force"), "1 TimeTrigger deleted: yearly");
    assert_eq!(
        [cli.json("spec list"), cli.json("spec list --specdir rival")].map(|it| it.as_array().unwrap().len()),
        [0, 1]
    );
}

#[test]
fn stock_specs_for_the_default_namespace_run_in_a_console_tenant() {
    let cli = Cli::of(&platform().tenant());
    a_directory_is_applied_once_and_destroyed(&cli, "default");

    cli.write("specs/stock.yaml", STOCK.replace("NAMESPACE", "elsewhere"));
    cli.write("specs/.specignore", "route.yaml");
    cli.fails("spec apply", "stock.yaml:13: the token");
    cli.fails("spec apply --force --commitlabel", "--commitlabel needs a commit");
    let git = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a && git rev-parse --short HEAD";
    let commit = meitner_harness::run("sh", &["-c", &format!("cd \"$0\" && {git}"), cli.path("").to_str().unwrap()]);
    cli.ok("spec apply --force --commitlabel");
    assert_eq!(cli.json("spec list")[0]["metadata"]["labels"]["commit"], commit.trim());
}

#[test]
fn files_as_people_save_them_read_like_clean_ones_and_errors_name_their_line() {
    let cli = Cli::new();
    project(&cli, "default");
    cli.fails("spec init", "exists already");
    let read = |content: &[u8]| -> Value {
        cli.write("specs/more/plain.yml", content);
        cli.json("spec validate --offline")
    };
    let clean = read(PLAIN.as_bytes());
    let windows = format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"));
    let empties = "package: {functionname: '', PackageRef: {name: one, namespace: }}, secrets: null, configmaps: [], resources: {}}";
    for content in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        [b"# caf\xe9\n---\n", PLAIN.replace("---", "...\n--- # next\n\n-------\n~\n---").as_bytes(), b"---"].concat(),
        PLAIN
            .replace("package: {packageref: {name: one}}}", empties)
            .replace("version: 2", "version: '2'")
            .into_bytes(),
    ] {
        assert_eq!(read(&content), clean, "{}", String::from_utf8_lossy(&content));
    }

    cli.write("specs/stock.yaml", STOCK.replace("NAMESPACE", "default").replace(": 60", ": '60'"));
    assert_eq!(read(PLAIN.as_bytes()), clean);

    for (right, wrong, error) in [
        ("functionTimeout: 60", "functionTimeout: soon", "stock.yaml:40: spec.functionTimeout: invalid type"),
        ("  version: 3", "  version: 7", "stock.yaml:21: Environment 'py': version must be"),
        ("  poolsize: 3", "  poolsize: 3\n  poolsize: 4", "stock.yaml:19: "),
        ("  keeparchive", "\tkeeparchive", "stock.yaml:17: "),
        ("{name: code, namespace: \"\"}", "{name: gone}", "stock.yaml:43: Function 'files' names Package 'gone'"),
        ("- src/*", "- absent/*", "stock.yaml:1: the archive 'src-Ab1c' cannot be made: no file matches"),
        ("name: src-Ab1c", "name: other", "stock.yaml:30: Package 'code' names the archive 'src-Ab1c'"),
        ("{name: files}", "{name: one}", "stock.yaml:36: Function 'one' is also in specs/more/plain.yml"),
    ] {
        cli.write(
            "specs/stock.yaml",
            STOCK.replace("NAMESPACE", "default").replace(right, wrong).replace('\n', "\r\n"),
        );
        cli.fails("spec validate --offline", error);
    }
    cli.write(
        "specs/stock.yaml",
        STOCK.replace("NAMESPACE", "default").replace("poolsize", "pool") + "---\nkind: CanaryConfig",
    );
    let warned = cli.run("spec validate --offline");
    assert_eq!(warned.code, Some(0));
    assert_has(&warned.stderr, "stock.yaml:18: Environment has no field spec.pool;");
    assert_has(&warned.stderr, "stock.yaml:46: skipped");
}

#[test]
fn a_slip_in_a_kind_or_an_api_version_is_an_error_and_another_tools_document_is_not() {
    let cli = Cli::of(&platform().tenant());
    cli.ok("spec init");
    let object = "metadata: {name: a}\nspec: {cron: '@daily'}";
    for (head, error) in [
        ("apiVersion: fission.io/v1\nkind: Fuction", "a.yaml:2: write the kind Fuction as Function"),
        ("apiVersion: fission.io/v1\nkind: Route", "a.yaml:2: fission.io has no kind Route"),
        ("kind: TimeTriggers", "write the kind TimeTriggers as TimeTrigger"),
        ("kind: ArchiveUploadspec", "as ArchiveUploadSpec"),
        ("apiVersion: fision.io/v1\nkind: Function", "a.yaml:1: write the apiVersion fision.io/v1 as fission.io/v1"),
        ("apiVersion: v1\nkind: HTTPTrigger", "write the apiVersion v1 as"),
        ("knd: Function", "has no `kind`"),
    ] {
        cli.write("specs/a.yaml", format!("{head}\n{object}"));
        cli.fails("spec apply --validation false", error);
    }
    for head in
        ["apiVersion: v1\nkind: ConfigMap", "apiVersion: pkg.crossplane.io/v1\nkind: Function", "kind: Kustomization"]
    {
        cli.write("specs/a.yaml", format!("{head}\n{object}"));
        assert_eq!(cli.ok("spec apply"), "Everything up to date.\n");
    }
}

#[test]
#[ignore = "long"]
fn aliases_work_within_limits_for_a_document_and_for_the_directory() {
    let cli = Cli::new();
    cli.ok("spec init");
    let environment = |name: usize, rest: &str| {
        format!(
            "kind: Environment\nmetadata: {{name: e{name}, {rest}}}\nspec: {{version: 3, runtime: {{image: a}}}}\n---\n"
        )
    };
    cli.write("specs/a.yaml", environment(0, "labels: &both {team: a}, annotations: *both"));
    assert_eq!(cli.json("spec validate --offline")[0]["metadata"]["annotations"]["team"], "a");

    let repeated = |value: &str, times: usize| format!("a: &a {value}, b: [{}]", vec!["*a"; times].join(","));
    let text = |bytes| "x".repeat(bytes);
    let list = |items| format!("[{}]", vec!["1"; items].join(","));
    for (documents, rest, error) in [
        (
            1,
            repeated(&text(100_000), 90),
            "a.yaml:1: this document is too large or too deep once its aliases are expanded",
        ),
        (1, repeated(&list(1000), 90), "a.yaml:1: this document is too large"),
        (150, repeated(&text(10_000), 90), "over the limit of 64 MiB, with aliases expanded"),
        (150, repeated(&list(100), 90), "over the limit of 1000000 values"),
    ] {
        cli.write("specs/a.yaml", (0..documents).map(|name| environment(name, &rest)).collect::<String>());
        cli.fails("spec validate --offline", error);
        cli.fails("env create --spec --name new --image a", error);
    }
}
