//! The memory that unread answers take, on servers that have nothing else to do.

use meitner_harness::archive::{noise, zip};
use meitner_harness::{Deployed, HELLO, Launch, wait_until};

use crate::everywhere::answers::{leave_unread, rest_of};

/// More than a connection's buffers take.
const LARGE: &str = "def main(): return 'x' * (15 << 20)";

#[test]
fn a_stored_archive_is_read_only_as_fast_as_it_is_taken() {
    let server = Launch::demo().start();
    let tenant = server.platform.tenant();
    let archive = zip(&[("main.py", HELLO.into()), ("data", noise(30 << 20))]);
    let id = tenant.send("POST", "/console/api/archives", &[], &archive).is(201).json()["id"].take();
    let id = id.as_str().unwrap();
    let descriptors = format!("/proc/{}/fd", server.pid());
    let unread = leave_unread(&tenant, &format!("GET /archives/{id}"), 200);
    let mut open = std::fs::read_dir(descriptors).unwrap().flat_map(|it| std::fs::read_link(it.unwrap().path()));
    assert!(open.any(|file| file.ends_with(id)));
    assert!(rest_of(unread).ends_with(&archive));
}

#[test]
#[ignore = "long"]
fn unread_answers_are_bounded_for_a_tenant_and_give_way_to_other_tenants() {
    let server = Launch::demo().env("MEITNER_UPLOAD_WAIT", "2s").start();
    let hog = |function: &Deployed| {
        [0; 4].map(|_| leave_unread(&function.tenant, &format!("POST /functions/{}/invoke", function.name), 200))
    };
    let functions = [0; 5].map(|_| server.platform.tenant().python(LARGE));
    let first = &functions[0];
    let modest = &functions[4];
    let mut unread = Vec::from(hog(first));
    first.invoke().fails(502, "unread");
    for path in ["/packages", "/resources/configmaps", "/secrets", "/archives", "/usage"] {
        first.tenant.get(path).fails(429, "64 MiB");
        modest.tenant.get(path).is(200);
    }
    assert_eq!(first.get("").is(200).body.len(), 15 << 20);

    // Together these take all that there is.
    unread.extend(functions[1..4].iter().flat_map(hog));
    wait_until("an answer to give way", || modest.tenant.get("/usage").status == 200);
    let whole = unread.into_iter().map(rest_of).filter(|rest| rest.ends_with(b"\r\n0\r\n\r\n")).count();
    assert!((12..16).contains(&whole), "{whole} of 16 arrived whole");
    assert_eq!(first.invoke().is(200).json()["response_raw"].as_str().unwrap().len(), 15 << 20);
}
