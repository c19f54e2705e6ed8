//! Connections from routers and the controller.

use std::time::Duration;

use futures::StreamExt;
use meitner_wire::handshake::{self, Side};
use meitner_wire::{Key, Stream};

use crate::Connections;
use crate::event::{Event, Events, LinkId};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub async fn accept(incoming: Connections, key: Key, events: Events) {
    let mut incoming = incoming.enumerate();
    while let Some((number, stream)) = incoming.next().await {
        match stream {
            Ok(stream) => drop(tokio::spawn(serve(LinkId(number as u64), stream, key.clone(), events.clone()))),
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}

async fn serve(id: LinkId, mut stream: Box<dyn Stream>, key: Key, events: Events) {
    let shaken = tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake::shake(&mut stream, &key, Side::Agent)).await;
    if !matches!(shaken, Ok(Ok(()))) {
        return;
    }
    let (mut inbox, outbox) = meitner_wire::framed(stream);
    let _ = events.send(Event::LinkOpened(id, outbox));
    while let Some(Ok(frame)) = inbox.next().await {
        let _ = events.send(Event::FromLink(id, frame));
    }
    let _ = events.send(Event::LinkClosed(id));
}
