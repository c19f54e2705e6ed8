//! What the first release says on a link. Routers and agents are upgraded at different times, so each must go on
//! understanding it, and saying nothing that it would misread.
#![allow(clippy::unwrap_used, reason = "a test that cannot go on fails")]

use std::time::Duration;

use futures::StreamExt;
use meitner_wire::{CallHead, CellStatus, Failure, FailureKind, Frame, HeadWriter, Key, Kind, Revision};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const REVISION: &str = r#"{"function":"f","uid":"u","package":"p","package_version":"1","entrypoint":"main.main","env":{"A":"b"},"secrets":["s"],"config_maps":["c"],"max_instances":2,"slots":3,"idle_ms":4,"memory_bytes":5,"once":true,"alone":true,"specialization":{"metadata":{},"timeout_ms":6}}"#;

fn frame(kind: u8, flags: u8, head: &str, body: &str) -> Vec<u8> {
    let numbers = [7, head.len() as u32, body.len() as u32].map(u32::to_le_bytes);
    [&[kind, flags], numbers.as_flattened(), head.as_bytes(), body.as_bytes()].concat()
}

#[tokio::test]
async fn its_frames_are_read_and_written_alike() {
    use Kind::*;
    let (ours, mut theirs) = tokio::io::duplex(1 << 16);
    let (mut inbox, outbox) = meitner_wire::framed(Box::new(ours));
    let kinds = [Call, Reply, Data, Credit, Cancel, Fail, Hello, Load, Loaded, Switch, Status, Retire, Forget];
    for (number, kind) in (1..).zip(kinds) {
        let (bytes, whole) = (
            frame(number, 3, "head", "body"),
            Frame { kind, last: true, cold: true, call: 7, head: "head".into(), body: "body".into() },
        );
        theirs.write_all(&bytes).await.unwrap();
        assert_eq!(inbox.next().await.unwrap().unwrap(), whole);
        outbox.send(whole);
        let mut written = vec![0; bytes.len()];
        theirs.read_exact(&mut written).await.unwrap();
        assert_eq!(written, bytes);
    }
    theirs.write_all(&frame(200, 255, "", "")).await.unwrap();
    assert_eq!(inbox.next().await.unwrap().unwrap().kind, Unknown);
}

/// It is read with a field from a later release, and written with all that it had.
fn stays<T: serde::Serialize + serde::de::DeserializeOwned>(released: &str) -> T {
    let message: T = serde_json::from_str(&released.replacen('{', r#"{"later":1,"#, 1)).unwrap();
    let written = serde_json::json!(message);
    for (field, value) in released.parse::<Value>().unwrap().as_object().unwrap() {
        assert_eq!(&written[field], value, "{field}");
    }
    message
}

#[test]
fn its_messages_and_keys_mean_the_same() {
    stays::<Revision>(REVISION);
    assert!(stays::<CellStatus>(r#"{"in_use":true,"saturated":false}"#).in_use);
    assert_eq!(stays::<Failure>(r#"{"kind":"out_of_memory","message":"m"}"#).kind, FailureKind::OutOfMemory);

    let mut head = HeadWriter::new(REVISION.as_bytes(), Duration::from_secs(60));
    head.line("id").line("GET").line("/").header("a", "b");
    let head = head.finish();
    assert_eq!(head, format!("{REVISION}\n60000\nid\nGET\n/\na\nb"));
    assert_eq!(CallHead::parse(&head).unwrap().for_instance, "60000\nid\nGET\n/\na\nb");
    assert_eq!(
        Key::from_secret(b"secret").package_token("shop", "uid"),
        "shop.671e962b7ed1fe9aee980deab54948633d5ada221da3cec78684724a57040a5d"
    );
}
