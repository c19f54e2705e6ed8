//! Archives in a folder and in S3, held to the same behaviour.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener};

use meitner_harness::archive::{noise, zip};
use meitner_harness::s3::{BUCKET, KEY_ID, S3, SECRET_KEY};
use meitner_harness::{Deployed, HELLO, Launch, assert_has, can_run, has_program, wait_until};
use serde_json::{Value, json};

use super::links::check_inheritance;
use super::network::on_own_host;
use crate::everywhere::versions::answering;

const STRANGERS: [&str; 2] = ["notes.txt", "backups/0000000000000000000000000000000000000000000000000000000000000000"];

fn large(size: usize) -> Vec<u8> {
    zip(&[("main.py", HELLO.into()), ("data", noise(size))])
}

/// `has` takes a path below the platform's own folder, where the strangers' files must be already.
fn check(launch: Launch, has: impl Fn(&str) -> bool) {
    let launch = launch.env("QUOTA_STORAGE", "2Mi").env("MEITNER_MAX_ARCHIVE", "1Mi");
    let server = launch.start();
    let tenant = server.platform.tenant();
    let [kept, deleted] = [0; 2].map(|_| tenant.deploy_archive(&[], &large(900_000)));
    tenant.create_from(&[], &large(900_000)).fails(403, "stored bytes");
    tenant.create_from(&[], &large(1_100_000)).fails(413, "1 MiB");
    server.platform.tenant().deploy_archive(&[], &large(900_000));

    let uid = server.platform.admin(&format!("/debug/tenants/{}", tenant.namespace())).json()["uid"].take();
    let path_of = |function: &Deployed| {
        let package = tenant.get(&format!("/resources/packages/{}-pkg", function.name)).json();
        format!("{}/{}", uid.as_str().unwrap(), package["spec"]["deployment"]["checksum"]["sum"].as_str().unwrap())
    };
    let paths = [&kept, &deleted].map(path_of);
    deleted.api("DELETE", "", Value::Null).is(200);
    assert!(paths.iter().all(|path| has(path)));
    drop(server);

    let server = launch.env("MEITNER_PRUNE_GRACE", "1s").start();
    wait_until("the pruner", || !has(&paths[1]));
    assert!(has(&paths[0]) && STRANGERS.into_iter().all(&has));
    let tenant = server.platform.signed_in(&tenant.token);
    assert_eq!(tenant.send("GET", &format!("/fn{}", kept.route), &[], b"").is(200).text(), "hello world");
    tenant.create_from(&[], &large(900_000)).is(201);
}

#[test]
fn a_folder_keeps_what_is_used_and_loses_only_the_platforms_own_leftovers() {
    let launch = Launch::demo();
    let folder = launch.path("data/archives");
    fs::create_dir_all(folder.join("backups")).unwrap();
    for path in STRANGERS.iter() {
        fs::write(folder.join(path), "mine").unwrap();
    }
    check(launch.clone(), |path| folder.join(path).exists());
}

#[test]
#[ignore = "long"]
fn so_does_a_bucket_and_its_outage_is_a_503_that_creates_nothing() {
    if !can_run(has_program("weed"), "SeaweedFS") {
        return;
    }
    on_own_host(|| {
        let s3 = S3::start(Ipv4Addr::LOCALHOST.into());
        assert!(STRANGERS.iter().all(|path| s3.put(&format!("team/meitner/{path}"))));
        let launch =
            Launch::with(&["--demo", "--s3-bucket", BUCKET, "--s3-sub-dir", "team", "--s3-endpoint", &s3.endpoint])
                .env("STORAGE_S3_ACCESS_KEY_ID", KEY_ID)
                .env("STORAGE_S3_SECRET_ACCESS_KEY", SECRET_KEY);
        check(launch.clone(), |path| s3.has(&format!("team/meitner/{path}")));
        let urls = ["http://storagesvc.fission/v1/archive?id=team%2F", "https://shared.s3.amazonaws.com/team/"];
        let leave = |name: &str, content: &str| assert!(s3.write(&format!("team/{name}"), content));
        check_inheritance(&launch, leave, |name| s3.has(&format!("team/meitner/heirs/{name}")), urls);
        assert!(!launch.path("data/archives").exists());

        drop(s3);
        let server = launch.start();
        let tenant = server.platform.tenant();
        assert!(
            !tenant.create_from(&[], &large(300_000)).fails(503, "archives are unavailable").text().contains(BUCKET)
        );
        assert_eq!(tenant.names("packages"), [""; 0]);
        tenant.python(HELLO).get("").is(200);
    });
}

#[test]
#[ignore = "long"]
fn versions_keep_their_archives_and_never_keep_a_tenant_from_deploying() {
    let server = Launch::demo().env("QUOTA_STORAGE", "2Mi").env("MEITNER_PRUNE_GRACE", "1s").start();
    let tenant = server.platform.tenant();
    let numbered = |number: u32| zip(&[("main.py", answering(number).into()), ("data", noise(600_000))]);
    let function = tenant.deploy_archive(&[], &numbered(1));
    for number in 2..=8 {
        wait_until("room", || function.update_archive(&[], &numbered(number)).status == 200);
    }
    wait_until("the pruner", || function.versions() == [8, 7, 6, 5] && tenant.get("/archives").json()[4].is_null());
    function.api("POST", "/rollback", json!({ "version": 5 })).is(200);
    assert_eq!(function.get("").text(), "5");
}

#[test]
fn a_buckets_region_is_asked_of_its_store_and_plain_http_must_be_asked_for() {
    // It refuses everything, as a store does a request for another region, and tells the test what was signed.
    let store = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = store.local_addr().unwrap();
    let (report, requests) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut client in store.incoming().flatten() {
            let mut request = [0; 4096];
            let length = client.read(&mut request).unwrap_or(0);
            let _ = report.send(String::from_utf8_lossy(&request[..length]).into_owned());
            let head =
                "HTTP/1.1 403 No\r\nx-amz-bucket-region: eu-north-1\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
            let _ = client.write_all(head.as_bytes());
        }
    });
    let launch = Launch::with(&[
        "--demo",
        "--s3-bucket",
        BUCKET,
        "--s3-access-key-id",
        KEY_ID,
        "--s3-secret-access-key",
        SECRET_KEY,
    ]);

    let refusal = launch.clone().env("STORAGE_S3_ENDPOINT", address.to_string()).refusal();
    assert_has(&refusal, &format!("give the endpoint as http://{address}"));
    launch.env("STORAGE_S3_ENDPOINT", format!("http://{address}")).refusal();
    assert!(requests.try_iter().any(|request| request.contains("/eu-north-1/s3/aws4_request")));
}
