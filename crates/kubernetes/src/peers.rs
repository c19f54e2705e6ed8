//! Questions between the platform's own roles, one to a connection. Pod addresses are reused, so both ends prove the
//! platform's key first, as on a link to a cell.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures::StreamExt;
use meitner_cells::{CellError, CellRequest, Demand};
use meitner_wire::handshake::{self, Side};
use meitner_wire::{Frame, Key, Kind};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::{TcpListener, TcpStream, ToSocketAddrs};

use crate::lease::Election;

pub const PEER_PORT: u16 = 8082;
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(250);
/// A leader that has not answered by then may no longer be the leader.
const LEADER_TIMEOUT: Duration = Duration::from_secs(20);
/// How long the leader's address is used without a new look. That of a pod which has gone takes seconds to fail.
const LEADER_TRUST: Duration = Duration::from_secs(1);

/// Yes, with what was asked for, or why not.
pub type Answer<T = ()> = Result<T, String>;

/// Connects to another role.
pub async fn dial(peer: impl ToSocketAddrs, key: &Key) -> io::Result<TcpStream> {
    let connect = async { greet(TcpStream::connect(peer).await?, key, Side::Platform).await };
    tokio::time::timeout(GREETING_TIMEOUT, connect).await?
}

/// Hands on each connection that another role makes, in a task of its own. It never returns.
pub async fn accept<A>(listener: TcpListener, key: &Key, serve: impl Fn(TcpStream) -> A + Clone + Send + 'static)
where
    A: Future + Send,
{
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(RETRY).await;
            continue;
        };
        let (key, serve) = (key.clone(), serve.clone());
        tokio::spawn(async move {
            if let Ok(Ok(stream)) = tokio::time::timeout(GREETING_TIMEOUT, greet(stream, &key, Side::Agent)).await {
                serve(stream).await;
            }
        });
    }
}

async fn greet(mut stream: TcpStream, platform: &Key, side: Side) -> io::Result<TcpStream> {
    stream.set_nodelay(true)?;
    handshake::shake(&mut stream, &platform.derive(&[b"peers"]), side).await.map_err(io::Error::other)?;
    Ok(stream)
}

/// The outer error is a failure to get an answer.
pub(crate) async fn ask<T: DeserializeOwned>(
    peer: SocketAddr,
    key: &Key,
    question: &impl Serialize,
    limit: Duration,
) -> Result<Answer<T>, String> {
    let (mut inbox, outbox) = meitner_wire::framed(Box::new(dial(peer, key).await.map_err(|error| error.to_string())?));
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
    A: Future<Output: Serialize> + Send,
{
    let serve = move |stream| {
        let handler = handler.clone();
        async move {
            let (mut inbox, outbox) = meitner_wire::framed(Box::new(stream));
            let question = tokio::time::timeout(GREETING_TIMEOUT, inbox.next()).await.ok()??.ok()?.message().ok()?;
            tokio::select! {
                answer = handler(question) => outbox.send(Frame::json(Kind::Reply, 0, &answer)),
                _ = inbox.next() => {}
            }
            Some(())
        }
    };
    accept(listener, key, serve).await;
}

/// The controller that leads, as routers reach it.
pub struct Leader {
    election: Election,
    key: Key,
    /// Held while it is looked up, so that a burst of calls asks the API server once.
    known: tokio::sync::Mutex<Known>,
}

#[derive(Default)]
struct Known {
    address: Option<SocketAddr>,
    looked_at: Option<Instant>,
}

impl Leader {
    pub fn new(election: Election, key: Key) -> Self {
        Self { election, key, known: Default::default() }
    }

    async fn find(&self, failed: Option<SocketAddr>) -> Option<SocketAddr> {
        let mut known = self.known.lock().await;
        let is_old = known.looked_at.is_none_or(|at| at.elapsed() >= LEADER_TRUST);
        if is_old || known.address.is_none() || known.address == failed {
            match self.election.leader().await {
                Ok(address) => known.address = address,
                Err(error) => tracing::warn!("cannot find the leader: {error}"),
            }
            known.looked_at = Some(Instant::now());
        }
        if known.address.is_none() {
            tokio::time::sleep(RETRY).await;
        }
        known.address
    }
}

#[async_trait]
impl Demand for Leader {
    /// Waits for as long as there is no leader.
    async fn ask_for(&self, request: &CellRequest) -> Result<(), CellError> {
        let mut leader = self.find(None).await;
        loop {
            if let Some(address) = leader
                && let Ok(answer) = ask(address, &self.key, request, LEADER_TIMEOUT).await
            {
                return answer.unwrap_or_else(|cause| Err(CellError::Start { cause }));
            }
            tokio::time::sleep(RETRY).await;
            leader = self.find(leader).await;
        }
    }
}
