//! An archive that the storage has lost comes back with the next deploy of the same code.

use std::fs;

use meitner_harness::archive::{noise, zip};
use meitner_harness::cli::Cli;
use meitner_harness::{Deployed, HELLO, Launch, Server};
use serde_json::json;

const SPECS: &str = r#"
kind: ArchiveUploadSpec
name: large
include: [large/*]
---
kind: ArchiveUploadSpec
name: built
include: [built/*]
---
kind: Package
metadata: {name: large-spec}
spec: {environment: {name: python-env}, deployment: {url: "archive://large"}}
---
kind: Package
metadata: {name: built-spec}
spec: {environment: {name: python-env}, source: {url: "archive://built"}, buildcmd: sh build.sh}
---
kind: Function
metadata: {name: large-spec}
spec: {environment: {name: python-env}, package: {packageref: {name: large-spec}, functionName: main.main}}
---
kind: Function
metadata: {name: built-spec}
spec: {environment: {name: python-env}, package: {packageref: {name: built-spec}, functionName: main.main}}
"#;

/// Starts the server again, so that no cell has the code either.
fn without_archives(server: Server) -> Server {
    let launch = server.launch.clone();
    drop(server);
    let folders = fs::read_dir(launch.path("data/archives")).unwrap().flat_map(|it| fs::read_dir(it.unwrap().path()));
    let archives: Vec<_> = folders.flatten().map(Result::unwrap).filter(|it| it.file_name().len() == 64).collect();
    assert!(!archives.is_empty());
    for archive in archives.iter() {
        fs::remove_file(archive.path()).unwrap();
    }
    launch.start()
}

#[test]
#[ignore = "long"]
fn deploy_and_spec_apply_upload_and_build_again() {
    let server = Launch::demo().start();
    let tenant = server.platform.tenant();
    let cli = Cli::of(&tenant);
    cli.ok("spec init");
    cli.write("specs/all.yaml", SPECS);
    cli.write("large/main.py", HELLO);
    cli.write("large/data", noise(300_000));
    cli.write("built/main.py", HELLO);
    cli.write("built/build.sh", "cp -r \"$SRC_PKG\"/. \"$DEPLOY_PKG\"\n");
    let commands = [
        ("deploy large", &["large"][..]),
        ("deploy built --buildcmd 'sh build.sh'", &["built"]),
        ("spec apply --wait", &["large-spec", "built-spec"]),
    ];
    for (command, _) in commands.iter() {
        cli.ok(command);
    }

    let mut server = server;
    let mut cli = cli;
    for (command, functions) in commands.into_iter().chain([("pkg rebuild --name built-spec", &["built-spec"][..])]) {
        server = without_archives(server);
        cli = cli.env("MEITNER_URL", format!("http://{}", server.platform.console));
        for name in functions.iter() {
            cli.fails(&format!("invoke {name}"), "deploy its code again");
        }
        cli.ok(command);
        if command.starts_with("spec") {
            assert_eq!(cli.ok(command), "Everything up to date.\n");
        }
        for name in functions.iter() {
            assert_eq!(cli.ok(&format!("invoke {name}")), "hello world");
        }
    }
}

#[test]
fn so_does_the_api_and_no_rollback_goes_to_lost_code() {
    let server = Launch::demo().start();
    let tenant = server.platform.tenant();
    let archive = zip(&[("main.py", HELLO.into()), ("data", noise(300_000))]);
    let long = format!("{HELLO} #{}", "x".repeat(20_000));
    let functions = [tenant.deploy_archive(&[], &archive), tenant.python(&long)];
    for function in functions.iter() {
        assert_eq!(function.versions(), [1]);
    }

    let server = without_archives(server);
    let [zipped, inline] = functions.map(|it| Deployed { tenant: server.platform.signed_in(&tenant.token), ..it });
    zipped.get("").fails(502, "deploy its code again");
    zipped.api("PUT", "/code", json!({ "code": HELLO })).is(200);
    zipped.api("POST", "/rollback", json!({ "version": 1 })).fails(409, "its archive is lost");
    zipped.update_archive(&[], &archive).is(200);
    zipped.get("").is(200);

    // Its Package holds the code, and only its version had an archive.
    let first = || inline.api("POST", "/test", json!({ "version": "1" }));
    first().fails(502, "deploy its code again");
    inline.api("PUT", "/code", json!({ "code": long })).is(200);
    first().is(200);
}
