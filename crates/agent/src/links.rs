//! Connections from routers and the controller.

use std::time::Duration;

use futures::StreamExt;
use meitner_tasks::Backoff;
use meitner_wire::handshake::{self, Side};
use meitner_wire::{Key, Stream};

use crate::Connections;
use crate::event::{Event, Events, LinkId};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

pub async fn accept(incoming: Connections, key: Key, events: Events) {
    let mut incoming = incoming.enumerate();
    let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
    while let Some((number, stream)) = incoming.next().await {
        match stream {
            Ok(stream) => {
                backoff.reset();
                tokio::spawn(serve(LinkId(number as u64), stream, key.clone(), events.clone()));
            }
            Err(_) => backoff.wait().await,
        }
    }
}

async fn serve(id: LinkId, mut stream: Box<dyn Stream>, key: Key, events: Events) {
    let outcome = tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake::shake(&mut stream, &key, Side::Agent)).await;
    if !matches!(outcome, Ok(Ok(()))) {
        return;
    }
    let (mut inbox, outbox) = meitner_wire::framed(stream);
    let _ = events.send(Event::LinkOpened(id, outbox));
    while let Some(Ok(frame)) = inbox.next().await {
        let _ = events.send(Event::FromLink(id, frame));
    }
    let _ = events.send(Event::LinkClosed(id));
}
