//! Questions between the platform's own roles, one to a connection. Pod addresses are reused, so both ends prove the
//! platform's key first, as on a link to a cell.

use std::net::SocketAddr;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use meitner_cells::{Address, CellError, Demand, Group};
use meitner_wire::handshake::{self, Side};
use meitner_wire::{Frame, Key, Kind};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::{TcpListener, TcpStream};

use crate::lease::Election;

pub const PEER_PORT: u16 = 8082;
const QUESTION_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(250);
/// A leader that has not answered by then may no longer be the leader.
const LEADER_TIMEOUT: Duration = Duration::from_secs(20);

/// Yes, or why not.
pub type Answer = Result<(), String>;

fn peer_key(platform: &Key) -> Key {
    platform.derive(&[b"peers"])
}

/// The outer error is a failure to get an answer.
pub(crate) async fn ask(
    peer: SocketAddr,
    key: &Key,
    question: &impl Serialize,
    limit: Duration,
) -> Result<Answer, String> {
    let (mut inbox, outbox) = Address::Tcp(peer).connect(&peer_key(key)).await.map_err(|error| error.to_string())?;
    outbox.send(Frame::json(Kind::Call, 0, question));
    match tokio::time::timeout(limit, inbox.next()).await {
        Ok(Some(Ok(frame))) => frame.message().map_err(|error| error.to_string()),
        _ => Err("it gave no answer".into()),
    }
}

/// Answers questions for ever. One whose asker leaves is dropped.
pub async fn answer<Q, A>(listener: TcpListener, key: &Key, handler: impl Fn(Q) -> A + Clone + Send + Sync + 'static)
where
    Q: DeserializeOwned + Send,
    A: Future<Output = Answer> + Send,
{
    let key = peer_key(key);
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(RETRY).await;
            continue;
        };
        let (key, handler) = (key.clone(), handler.clone());
        tokio::spawn(async move {
            let (question, mut inbox, outbox) =
                tokio::time::timeout(QUESTION_TIMEOUT, hear(stream, &key)).await.ok()??;
            tokio::select! {
                answer = handler(question) => outbox.send(Frame::json(Kind::Reply, 0, &answer)),
                _ = inbox.next() => {}
            }
            Some(())
        });
    }
}

async fn hear<Q: DeserializeOwned>(
    mut stream: TcpStream,
    key: &Key,
) -> Option<(Q, meitner_wire::Inbox, meitner_wire::Outbox)> {
    stream.set_nodelay(true).ok()?;
    handshake::shake(&mut stream, key, Side::Agent).await.ok()?;
    let (mut inbox, outbox) = meitner_wire::framed(Box::new(stream));
    let question = inbox.next().await?.ok()?.message().ok()?;
    Some((question, inbox, outbox))
}

/// The controller that leads, as routers reach it.
pub struct Leader {
    election: Election,
    key: Key,
    /// Held while it is looked up, so that a burst of calls asks the API server once.
    address: tokio::sync::Mutex<Option<SocketAddr>>,
}

impl Leader {
    pub fn new(election: Election, key: Key) -> Self {
        Self { election, key, address: Default::default() }
    }

    async fn find(&self, failed: Option<SocketAddr>) -> Option<SocketAddr> {
        let mut address = self.address.lock().await;
        if address.is_none() || *address == failed {
            *address = self
                .election
                .leader()
                .await
                .inspect_err(|error| tracing::warn!("cannot find the leader: {error}"))
                .ok()?;
        }
        if address.is_none() {
            tokio::time::sleep(RETRY).await;
        }
        *address
    }
}

#[async_trait]
impl Demand for Leader {
    /// Waits for as long as there is no leader.
    async fn ensure_cell(&self, group: &Group) -> Result<(), CellError> {
        let mut leader = self.find(None).await;
        loop {
            if let Some(address) = leader
                && let Ok(answer) = ask(address, &self.key, group, LEADER_TIMEOUT).await
            {
                return answer.map_err(CellError);
            }
            tokio::time::sleep(RETRY).await;
            leader = self.find(leader).await;
        }
    }
}
