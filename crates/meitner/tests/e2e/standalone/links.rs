//! Where packages may be downloaded from, and the archives that Fission left.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use meitner_harness::{Deployed, HELLO, Launch, mock, wait_until};

use super::network::{ALLOWED, HOST, LINK_LOCAL, PRIVATE, PUBLIC, with_world};
use crate::everywhere::links::{link, linked, repackage};

const ID: &str = "5b1f0c3e-7a52-4d0b-9c1e-2f6d8a4b7e90";

/// At every address of the thread's network namespace. Gives its port, and counts the requests for `/closed`.
fn web(trespasses: Arc<AtomicUsize>) -> u16 {
    let answer = move |asked: mock::Asked| match asked.path.strip_prefix("/to/") {
        Some(url) => (302, "text/plain", url.into()),
        None if asked.path == "/large" => (200, "text/plain", vec![b'#'; (1 << 20) + 1]),
        None => {
            trespasses.fetch_add((asked.path == "/closed").into(), Ordering::Relaxed);
            (200, "text/plain", HELLO.into())
        }
    };
    mock::serve(Ipv4Addr::UNSPECIFIED.into(), answer).port()
}

#[test]
fn a_package_comes_only_from_public_and_allowed_addresses() {
    let trespasses = Arc::new(AtomicUsize::new(0));
    with_world(
        || web(trespasses.clone()),
        |world| {
            let own = web(trespasses.clone());
            let launch = Launch::with(&["--demo-tokens", "--allow-network", "10.1.0.0/16", "--max-archive", "1Mi"]);
            let server = launch.env("http_proxy", format!("http://{PRIVATE}:{world}")).start();
            let function = server.platform.tenant().python(HELLO);
            let call = |url: String| {
                repackage(&function, "deployment", link(&url, None));
                function.get("")
            };
            let redirect = format!("http://{PUBLIC}:{world}/to/");
            for start in ["", &redirect] {
                for open in [PUBLIC, ALLOWED] {
                    assert_eq!(call(format!("{start}http://{open}:{world}/")).is(200).text(), "hello world");
                }
                let in_world =
                    [PRIVATE, LINK_LOCAL, &format!("[::ffff:{PRIVATE}]")].map(|host| format!("{host}:{world}"));
                let on_host =
                    [HOST, "127.0.0.1", "localhost", "0x7f000001", "0.0.0.0"].map(|host| format!("{host}:{own}"));
                for closed in in_world.into_iter().chain(on_host) {
                    call(format!("{start}http://{closed}/closed")).fails(502, "no address that is public");
                }
            }
            assert_eq!(trespasses.load(Ordering::Relaxed), 0);
            call(format!("http://{PUBLIC}:{world}/large")).fails(502, "over the limit of 1 MiB");
        },
    );
}

/// `leave` puts a file by this name where Fission kept its own. `urls` are the forms that its Packages hold.
pub fn check_inheritance(
    launch: &Launch,
    leave: impl FnOnce(&str, &str),
    has_heirs: impl Fn(&str) -> bool,
    urls: [&str; 2],
) {
    let launch = launch.clone().env("MEITNER_PRUNE_GRACE", "1s");
    let archives = urls.map(|url| link(&format!("{url}{ID}"), None));
    let server = launch.start();
    let functions = archives.clone().map(|archive| linked(&server.platform.tenant(), archive));
    drop(server);

    leave(ID, HELLO);
    let server = launch.start();
    wait_until("the heirs to be recorded", || has_heirs(ID));
    for function in functions {
        let function = Deployed { tenant: server.platform.signed_in(&function.tenant.token), ..function };
        assert_eq!(function.get("").is(200).text(), "hello world");
        function.api("DELETE", "", serde_json::Value::Null).is(200);
    }
    linked(&server.platform.tenant(), archives[0].clone()).get("").fails(502, "no such archive for this namespace");
}

#[test]
fn an_archive_on_fissions_volume_stays_with_those_that_referred_to_it() {
    let launch = Launch::demo();
    let folder = launch.path("data/fission-functions");
    let url = "http://storagesvc.fission/v1/archive?id=%2Ffission%2Ffission-functions%2F";
    let leave = |name: &str, content: &str| {
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join(name), content).unwrap();
    };
    check_inheritance(&launch, leave, |name| launch.path("data/archives/heirs").join(name).exists(), [url; 2]);
    assert!(folder.join(ID).exists());
}
