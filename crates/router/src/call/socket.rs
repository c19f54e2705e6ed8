//! A WebSocket: after a reply of 101, the call carries the connection's raw bytes both ways.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::header::UPGRADE;
use http::request::Parts;
use http::{Method, Version};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use meitner_wire::{Failure, FailureKind};
use parking_lot::Mutex;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio_util::codec::{BytesCodec, FramedRead};

use super::{body, headers};
use crate::link::Call;

/// One tenant may have the limit of all sockets divided by this.
const TENANT_SHARE: usize = 8;
/// How long a function may go on sending after its client has stopped for good.
const CLOSE_WAIT: Duration = Duration::from_secs(10);
/// How long a client may leave unread what it is sent.
const WRITE_WAIT: Duration = Duration::from_secs(120);

/// How many sockets are open or opening.
#[derive(Clone)]
pub struct Sockets(Arc<Mutex<Open>>);

#[derive(Default)]
struct Open {
    limit: usize,
    total: usize,
    by_namespace: HashMap<String, usize>,
}

/// A client that asks for a WebSocket. It counts against the limits until it is dropped.
pub struct Socket {
    connection: OnUpgrade,
    namespace: String,
    sockets: Sockets,
}

impl Sockets {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Mutex::new(Open { limit, ..Open::default() })))
    }

    /// `None` if the request asks for none. Any other upgrade is an ordinary request.
    pub fn admit(&self, namespace: &str, request: &mut Parts) -> Result<Option<Socket>, Failure> {
        let is_asked_for =
            request.headers.get(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"))
                && (request.method == Method::GET && request.version == Version::HTTP_11)
                && headers::is_named_by_connection(&request.headers, "upgrade");
        if !is_asked_for {
            return Ok(None);
        }
        let Some(connection) = request.extensions.remove() else { return Ok(None) };
        let open = &mut *self.0.lock();
        if open.total >= open.limit || open.by_namespace.get(namespace) >= Some(&(open.limit / TENANT_SHARE)) {
            return Err(FailureKind::Overloaded.because("too many WebSockets are open"));
        }
        open.total += 1;
        *open.by_namespace.entry(namespace.into()).or_default() += 1;
        Ok(Some(Socket { connection, namespace: namespace.into(), sockets: self.clone() }))
    }
}

impl Socket {
    /// `whole` is all that the function sent, if it has closed already.
    pub async fn carry(mut self, call: Call, whole: Option<Bytes>) {
        let Ok(Ok(connection)) = tokio::time::timeout(WRITE_WAIT, &mut self.connection).await else { return };
        let (reader, writer) = tokio::io::split(TokioIo::new(connection));
        let from_client = async {
            let bytes = Body::from_stream(FramedRead::new(reader, BytesCodec::new()));
            if body::send(call.id, &call.outbox, &call.slot, bytes, u64::MAX).await.is_ok() {
                tokio::time::sleep(CLOSE_WAIT).await;
            }
        };
        tokio::select! {
            () = from_client => {}
            _ = to_client(&call, whole.unwrap_or_default(), writer) => {}
        }
    }
}

async fn to_client(call: &Call, mut piece: Bytes, mut client: impl AsyncWrite + Unpin) -> std::io::Result<()> {
    loop {
        tokio::time::timeout(WRITE_WAIT, client.write_all(&piece)).await??;
        match std::future::poll_fn(|context| call.poll_body(context)).await {
            Some(Ok(next)) => piece = next,
            _ => return client.shutdown().await,
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let open = &mut *self.sockets.0.lock();
        open.total -= 1;
        if let Some(left) = open.by_namespace.remove(&self.namespace).filter(|&count| count > 1) {
            open.by_namespace.insert(std::mem::take(&mut self.namespace), left - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_at_its_limit_holds_up_no_other_and_gets_back_what_it_closes() {
        let sockets = Sockets::new(8192);
        let admit = |namespace| {
            let request = http::Request::get("/").header("upgrade", "WebSocket").header("connection", "Upgrade");
            let request = request.extension(hyper::upgrade::on(http::Request::new(())));
            sockets.admit(namespace, &mut request.body(()).unwrap().into_parts().0).map(Option::unwrap)
        };
        let mut open: Vec<_> = (0..1024).map(|_| admit("a").unwrap()).collect();
        assert!(admit("a").is_err() && admit("b").is_ok());
        open.pop();
        assert!(admit("a").is_ok());
        drop(open);
        assert!(sockets.0.lock().by_namespace.is_empty());
    }
}
