//! Volumes, and the release command.

use std::fs;
use std::path::Path;

use meitner_harness::cli::Cli;
use meitner_harness::volumes::offer_disk;
use meitner_harness::{Deployed, HELLO, Tenant, assert_has, at_once, platform, run, under_load, wait_until};
use serde_json::{Value, json};

use super::keys::COUNTER;

/// Moves 1 between two accounts in SQLite, and answers with the number of moves. With `?crash` it dies half-way.
pub const BANK: &str = "import os, sqlite3
def main(event, context):
    db = sqlite3.connect(os.environ['MEITNER_VOLUME'] + '/bank.db', timeout=100, isolation_level=None)
    db.execute('pragma cache_size = 1')
    db.execute('begin immediate')
    db.execute('create table if not exists accounts as select 0 as id, 0 as balance union select 1, 0')
    db.execute('create table if not exists padding (bytes)')
    db.execute('update accounts set balance = balance - 1 where id = 0')
    db.execute('insert into padding values (randomblob(20000))')
    if event['raw_query'] == 'crash': os._exit(1)
    (moves,), = db.execute('update accounts set balance = balance + 1 where id = 1 returning balance').fetchall()
    db.execute('commit')
    return str(moves)";

/// Runs its body in a shell, in its volume.
pub const SHELL: &str = "import os, subprocess
def main(event, context):
    ran = subprocess.run(event['raw_body'], shell=True, cwd=os.environ['MEITNER_VOLUME'], stdout=-1, stderr=-2, text=True)
    return ran.stdout, 400 if ran.returncode else 200";

pub fn with_volume(tenant: &Tenant, size: &str, code: &str) -> Deployed {
    tenant.add_volume("data", size);
    tenant.deploy(json!({ "code": code, "volume": "data" }))
}

/// The number of moves in a copy of [`BANK`]'s volume, which must be sound and add up.
#[track_caller]
pub fn moves_in(folder: &Path) -> u64 {
    let script = "import sqlite3, sys
db = sqlite3.connect(sys.argv[1] + '/bank.db')
assert db.execute('pragma integrity_check').fetchall() == [('ok',)]
(total, moves), = db.execute('select sum(balance), max(balance) from accounts')
assert total == 0 and db.execute('select count(*) from padding').fetchone() == (moves,)
print(moves)";
    run("python3", &["-c", script, folder.to_str().unwrap()]).trim().parse().unwrap()
}

#[test]
fn sqlite_has_real_transactions_across_functions_crashes_and_deploys() {
    let tenant = platform().tenant();
    let functions = [with_volume(&tenant, "100Mi", BANK), tenant.deploy(json!({ "code": BANK, "volume": "data" }))];
    let mut moves =
        at_once(6, |index| [(); 5].map(|()| functions[index % 2].get("").is(200).json().as_u64().unwrap())).concat();
    moves.sort_unstable();
    assert!(moves.into_iter().eq(1..=30));
    functions[0].get("?crash").is(502);
    functions[0].update(&format!("{BANK} + '!'"));
    assert_eq!(functions[0].get("").is(200).text(), "31!");

    tenant.api("DELETE", "/volumes/data", Value::Null).fails(409, "has the volume");
    for function in &functions {
        function.api("DELETE", "", Value::Null).is(200);
    }
    assert_eq!(moves_in(tenant.get("/volumes/data/files").unpacked().path()), 31);
    tenant.api("DELETE", "/volumes/data", Value::Null).is(200);
    tenant.get("/volumes/data/files").fails(404, "no volume");
}

#[test]
fn a_download_under_load_is_of_one_moment_and_fails_no_call() {
    let function = with_volume(&platform().tenant(), "500Mi", BANK);
    under_load(
        || drop(function.get("").is(200)),
        || {
            for _ in 0..3 {
                let answered = function.get("").is(200).json().as_u64().unwrap();
                assert!(moves_in(function.tenant.get("/volumes/data/files").unpacked().path()) >= answered);
            }
        },
    );
}

#[test]
fn a_volume_holds_its_size_and_can_be_emptied_again() {
    let function = with_volume(&platform().tenant(), "8Mi", SHELL);
    let shell = |line: &str| function.post("text/plain", line.as_bytes());
    shell("head -c 9M /dev/zero > one").is(400);
    shell("rm one; echo kept > note").is(200);
    // It stops by itself at 200 MiB.
    shell("for n in $(seq 200); do head -c 1M /dev/zero > part$n; sleep 0.02; done")
        .fails(502, "its volume data holds more than 8 MiB");
    let parts = shell("ls | wc -l").is(200).json().as_u64().unwrap();
    assert!(parts < 100, "{parts}");
    shell("echo more >> note").is(400);
    shell("rm part*").is(200);
    wait_until("it to have room", || shell("echo more >> note").status == 200);
    assert_eq!(shell("cat note").text(), "kept\nmore\n");
}

#[test]
fn what_is_wrong_with_a_volume_is_named() {
    let tenant = platform().tenant();
    let create = |name: &str, size: Value| tenant.api("POST", "/volumes", json!({ "name": name, "size": size }));
    create("../up", json!("1Mi")).fails(400, "name");
    for size in [json!("lots"), json!(0), json!("-1Gi"), Value::Null] {
        create("data", size).fails(400, "size");
    }
    create("data", json!("3Gi")).fails(403, "quota of 2 GiB");
    tenant.create(json!({ "volume": "data" })).fails(400, "no volume");
    tenant.add_volume("data", "1536Mi");
    create("data", json!("1Mi")).fails(409, "exists");
    create("more", json!("1Gi")).fails(403, "quota");
    tenant.api("PATCH", "/volumes/data", json!({ "size": "1Gi" })).fails(400, "cannot shrink");
    assert_eq!(tenant.get("/usage").json()["quotas"]["volume_bytes"]["used"], 1536 << 20);
}

#[test]
fn the_cli_runs_a_release_once_before_its_code_goes_live() {
    let tenant = platform().tenant();
    releases_once(&Cli::of(&tenant), &tenant.namespace());
}

pub fn releases_once(cli: &Cli, namespace: &str) {
    let write = |word: &str, script: &str| {
        // It cannot even load before the first release.
        let code = format!(
            "import os\nLOG = os.environ['MEITNER_VOLUME'] + '/log'\nopen(LOG)\ndef main(event, context): return '{word}: ' + open(LOG).read()"
        );
        cli.write("app/main.py", code);
        cli.write("app/release.sh", script);
    };
    write("one", "printf 1 >> $MEITNER_VOLUME/log");
    cli.fails("deploy app --volume data", "meitner volume create");
    offer_disk(namespace, "data");
    cli.ok("volume create data --size 10Mi");
    cli.ok("deploy app --volume data --release 'sh release.sh'");
    assert_eq!(cli.ok("invoke app"), "one: 1");
    cli.ok("deploy app");

    write("two", "echo no such column; exit 3");
    assert_has(&cli.fails("deploy app", "no such column").stderr, "keeps its old code");
    assert_eq!(cli.ok("invoke app"), "one: 1");
    write("three", "printf 3 >> $MEITNER_VOLUME/log");
    cli.ok("deploy app");
    assert_eq!(cli.ok("invoke app"), "three: 13");
    cli.ok("fn update --name app --fntimeout 30");
    assert_eq!(cli.ok("invoke app"), "three: 13");

    assert_eq!(cli.json("volume list")[0]["functions"], json!(["app"]));
    cli.ok("volume download data");
    cli.fails("volume download data", "exists");
    run("tar", &["-xzf", cli.path("data.tar.gz").to_str().unwrap(), "-C", cli.path("").to_str().unwrap()]);
    assert_eq!(fs::read_to_string(cli.path("log")).unwrap(), "13");
    cli.fails("volume delete data", "take it away there first");
    cli.ok("fn delete --name app");
    wait_until("it to be free", || cli.run("volume delete data").code == Some(0));
}

#[test]
fn a_new_function_whose_release_fails_gets_no_call_until_a_deploy_succeeds() {
    let cli = Cli::of(&platform().tenant());
    cli.write("app/main.py", "def main(event, context): return 'live'");
    cli.write(
        "app/Procfile",
        "release: python -c \"from meitner import state; assert state.get('ready'), 'not yet'\"\n",
    );
    cli.fails("deploy app", "not yet");
    cli.fails("invoke app", "not yet");
    cli.ok("fn state set --name app --key ready --value true");
    cli.ok("deploy app");
    assert_eq!(cli.ok("invoke app"), "live");
}

#[test]
fn a_release_command_that_fails_is_not_saved() {
    let function = platform().tenant().python(COUNTER);
    function.api("PATCH", "", json!({ "release": "echo wrong >&2; false" })).fails(400, "wrong");
    assert_eq!(function.get("").is(200).text(), "1");
    let command = "python -c 'from meitner import state; state.increment(\"visits\", 10)'";
    function.api("PATCH", "", json!({ "release": command })).is(200);
    assert_eq!(function.get("").is(200).text(), "12");
}

#[test]
fn an_alias_keeps_a_volume_in_use_and_a_preview_loses_it_with_its_function() {
    let tenant = platform().tenant();
    let cli = Cli::of(&tenant);
    tenant.add_volume("data", "1Mi");
    cli.write("app.py", HELLO);
    cli.ok("deploy app.py --name app --volume data");
    cli.ok("alias create --name live --function app --version 1");
    cli.write("app.py", format!("{HELLO} + '!'"));
    cli.ok("deploy app.py --name app --preview");
    let route = tenant.get("/functions/app/versions").json()[0]["preview"]["route"].take();
    let preview = || tenant.send("GET", &format!("/fn{}", route.as_str().unwrap()), &[], b"");
    preview().is(200);

    tenant.api("PATCH", "/functions/app", json!({ "volume": "" })).is(200);
    preview().is(404);
    cli.fails("deploy app.py --name app --preview --volume data", "give it to the function first");
    cli.fails("volume delete data", "an alias");
    cli.ok("alias delete --name live");
    cli.ok("volume delete data");
}
