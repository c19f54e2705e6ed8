//! Large answers arrive whole.

use std::io::{Read, Write};
use std::net::TcpStream;

use meitner_harness::cluster::Cluster;
use meitner_harness::{PATIENCE, Tenant, platform};
use serde_json::json;

/// Gives the connection once the answer has begun, with this status.
pub fn leave_unread(tenant: &Tenant, request: &str, status: u16) -> TcpStream {
    let mut stream = TcpStream::connect(&tenant.platform.console).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let (method, path) = request.split_once(' ').unwrap();
    let headers = format!("Host: test\r\nConnection: close\r\nContent-Length: 0\r\nX-Auth-Token: {}", tenant.token);
    write!(stream, "{method} /console/api{path} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    assert_eq!(String::from_utf8_lossy(&start), format!("HTTP/1.1 {status}"), "{request}");
    stream
}

pub fn rest_of(mut stream: TcpStream) -> Vec<u8> {
    let mut rest = Vec::new();
    // A connection that is cut may be reset.
    let _ = stream.read_to_end(&mut rest);
    rest
}

#[test]
fn a_listing_is_read_only_as_fast_as_it_is_taken_and_arrives_whole() {
    let tenant = platform().tenant();
    let text = "x".repeat(900_000);
    let names: Vec<_> = (10..50).map(|number| format!("map-{number}")).collect();
    let put = |name: &str, text: &str| {
        tenant
            .api("POST", "/resources/configmaps", json!({ "metadata": { "name": name }, "data": { "a": text } }))
            .is(201)
    };
    for name in names.iter() {
        put(name, &text);
    }
    assert_eq!(tenant.names("resources/configmaps"), names);
    assert_eq!(
        tenant.get("/usage").json()["quotas"]["other_objects"]["used"].as_u64().map(|used| used >= 40),
        Some(true)
    );

    // On a cluster, the pages of one listing are of one moment.
    if Cluster::installed().is_none() {
        let unread = leave_unread(&tenant, "GET /resources/configmaps", 200);
        put("map-99", "");
        assert!(String::from_utf8_lossy(&rest_of(unread)).contains("map-99"));
    }
}
