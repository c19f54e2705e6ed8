//! A store, a ledger and archives that do not belong together.

use std::fs;
use std::net::Ipv4Addr;
use std::os::unix::fs::FileExt;

use meitner_harness::s3::{BUCKET, KEY_ID, S3, SECRET_KEY};
use meitner_harness::{Launch, assert_has, can_run, doctor, has_program, postgres, run};

use super::network::on_own_host;
use crate::everywhere::estate::Estate;

fn launch() -> Launch {
    Launch::demo().with_only_python().env("MEITNER_PRUNE_GRACE", "1s")
}

pub fn doctor_says(launch: &Launch) -> String {
    doctor(&["--data-dir", launch.path("data").to_str().unwrap()], &[("PATH", "")]).1
}

fn names_in(launch: &Launch) -> Vec<String> {
    run("ls", &[launch.path("data").to_str().unwrap()]).lines().map(String::from).collect()
}

/// The id that a refusal offers to go on with.
fn offered(refusal: &str) -> &str {
    refusal.rsplit_once("--adopt ").unwrap().1.split(' ').next().unwrap()
}

#[test]
fn a_server_does_not_start_without_one_of_its_parts_and_loses_nothing() {
    let other = launch();
    let launch = launch();
    let estate = Estate::of(&launch.start().platform.tenant());
    drop(other.start());
    // A clean stop leaves each database whole in its one file.
    assert!(!names_in(&launch).iter().any(|name| name.contains(".db-")), "{:?}", names_in(&launch));
    assert_has(&doctor_says(&launch), "ok    The data folder holds installation");

    for (part, cause) in [
        ("store.db", "the store is missing"),
        ("ledger.db", "is in the ledger in the data folder"),
        ("archives", "is in the archives in the data folder"),
    ] {
        let place = launch.path("data").join(part);
        let away = launch.path("away");
        let refuses = |cause: &str| {
            assert_has(launch.refusal().lines().last().unwrap(), cause);
            assert_has(&doctor_says(&launch), cause);
        };
        fs::rename(&place, &away).unwrap();
        let before = names_in(&launch);
        refuses(cause);
        assert_eq!(names_in(&launch), before);
        if away.is_file() {
            fs::write(&place, "").unwrap();
            refuses(cause);
            fs::remove_file(&place).unwrap();
        }
        fs::rename(other.path("data").join(part), &place).unwrap();
        refuses("belong to different installations");
        fs::rename(&place, other.path("data").join(part)).unwrap();
        fs::rename(&away, &place).unwrap();
    }
    estate.is_whole(&launch.start().platform);
}

#[test]
fn the_operator_can_go_on_without_the_store_and_still_put_it_back() {
    let launch = launch();
    let estate = Estate::of(&launch.start().platform.tenant());
    let store = launch.path("data/store.db");
    let away = launch.path("away");
    fs::rename(&store, &away).unwrap();
    let refusal = launch.refusal();
    launch.clone().env("MEITNER_ADOPT", "something else").refusal();

    let server = launch.clone().env("MEITNER_ADOPT", offered(&refusal)).start();
    super::set_aside::wait_for_report(&server, &format!("{} (", estate.namespace));
    drop(server);
    drop(launch.start());
    fs::rename(&away, &store).unwrap();
    estate.is_whole(&launch.start().platform);
}

#[test]
fn the_log_of_a_server_that_was_killed_is_not_emptied_for_want_of_its_database() {
    let launch = launch();
    let mut server = launch.start();
    let estate = Estate::of(&server.platform.tenant());
    server.signal(rustix::process::Signal::KILL);
    server.ended();
    fs::rename(launch.path("data/store.db"), launch.path("away")).unwrap();
    assert_has(&launch.refusal(), "has store.db-wal, but store.db is missing");
    fs::rename(launch.path("away"), launch.path("data/store.db")).unwrap();
    estate.is_whole(&launch.start().platform);
}

#[test]
fn a_clean_stop_keeps_the_last_lines() {
    let launch = launch();
    let server = launch.start();
    let function = server.platform.tenant().python("def main(event, context): print('last words'); return ''");
    function.get("").is(200);
    drop(server);
    let server = launch.start();
    let log = server.platform.signed_in(&function.tenant.token).get(&format!("/functions/{}/logs", function.name));
    assert_has(&log.text(), "last words");
}

#[test]
fn doctor_finds_a_damaged_ledger() {
    let launch = launch();
    drop(launch.start());
    let ledger = fs::File::options().write(true).open(launch.path("data/ledger.db")).unwrap();
    ledger.write_all_at(&[0xff; 4096], 4096).unwrap();
    let said = doctor_says(&launch);
    assert!(said.lines().any(|it| it.starts_with("FAIL") && it.contains("ledger.db cannot be read")), "{said}");
}

#[test]
fn a_second_installation_is_refused_the_firsts_database() {
    let Some(database) = postgres::server().map(|server| server.database()) else { return };
    let [first, second] = [(); 2].map(|()| launch().env("MEITNER_LEDGER_URL", &database));
    let server = first.start();
    let estate = Estate::of(&server.platform.tenant());
    assert_has(&second.refusal(), "none of the tenants of the ledger in PostgreSQL");
    estate.is_whole(&server.platform);
}

#[test]
#[ignore = "long"]
fn a_second_installation_is_refused_the_firsts_bucket() {
    if !can_run(has_program("weed"), "SeaweedFS") {
        return;
    }
    on_own_host(|| {
        let s3 = S3::start(Ipv4Addr::LOCALHOST.into());
        let [first, second] = [(); 2].map(|()| {
            launch()
                .env("STORAGE_S3_BUCKET_NAME", BUCKET)
                .env("STORAGE_S3_ENDPOINT", &s3.endpoint)
                .env("STORAGE_S3_ACCESS_KEY_ID", KEY_ID)
                .env("STORAGE_S3_SECRET_ACCESS_KEY", SECRET_KEY)
        });
        let _server = first.start();
        assert_has(&second.refusal(), "none of the tenants of the archives in S3");
        second.env("STORAGE_S3_SUB_DIR", "second").start();
    });
}
