//! Bodies, streamed under flow control or read whole.

use std::pin::Pin;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use meitner_resources::quantity::Size;
use meitner_wire::{Failure, FailureKind, Frame, Outbox, REQUEST_WINDOW_BYTES};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::task::AbortOnDropHandle;

use crate::link::{Call, Slot};

/// How long a client may take to send a body that is read whole.
const READ_TIMEOUT: Duration = Duration::from_secs(60);

pub fn too_large(limit: u64) -> Failure {
    FailureKind::TooLarge.because(format!("the request body is over the limit of {}", Size(limit)))
}

fn broken(error: axum::Error) -> Failure {
    FailureKind::BadRequest.because(format!("the request body broke off: {error}"))
}

/// Reads a request's body of at most `limit` bytes.
pub async fn read_body(body: Body, limit: u64) -> Result<Bytes, Failure> {
    read_body_within(body, limit, READ_TIMEOUT).await
}

pub async fn read_body_within(body: Body, limit: u64, time: Duration) -> Result<Bytes, Failure> {
    if body.size_hint().lower() > limit {
        return Err(too_large(limit));
    }
    let read = async {
        let mut pieces = body.into_data_stream();
        let mut whole = BytesMut::new();
        while let Some(piece) = pieces.next().await {
            whole.extend_from_slice(&piece.map_err(broken)?);
            if whole.len() as u64 > limit {
                return Err(too_large(limit));
            }
        }
        Ok(whole.freeze())
    };
    let late = || FailureKind::BadRequest.because(format!("the request body took over {time:?} to arrive"));
    tokio::time::timeout(time, read).await.map_err(|_| late())?
}

/// Sends a request's body while the response may be coming already. Dropping it stops that.
pub type Upload = AbortOnDropHandle<()>;

pub fn upload(call: &Call, body: Body, limit: u64) -> Upload {
    let id = call.id;
    let outbox = call.outbox.clone();
    let slot = call.slot.clone();
    AbortOnDropHandle::new(tokio::spawn(async move {
        if let Err(failure) = send(id, &outbox, &slot, body, limit).await {
            slot.fail(failure);
        }
    }))
}

pub async fn send(call: u32, outbox: &Outbox, slot: &Slot, body: Body, limit: u64) -> Result<(), Failure> {
    let mut pieces = body.into_data_stream();
    let mut total = 0;
    while let Some(piece) = pieces.next().await {
        let mut piece = piece.map_err(broken)?;
        total += piece.len() as u64;
        if total > limit {
            return Err(too_large(limit));
        }
        while !piece.is_empty() {
            // Whatever credit there is gets used: a runtime may wait for all of it before it gives more.
            if let Ok(first) = slot.request_credit.acquire().await {
                first.forget();
            }
            let bytes = 1 + slot.request_credit.forget_permits(piece.len().min(REQUEST_WINDOW_BYTES) - 1);
            slot.sent_bytes.fetch_add(bytes as u64, Ordering::Relaxed);
            outbox.send_paced(Frame::data(call, piece.split_to(bytes), false)).await;
        }
    }
    outbox.send(Frame::data(call, Bytes::new(), true));
    Ok(())
}

/// The body of a response that is still being produced. A failure cuts the client's connection.
pub struct Download {
    pub call: Call,
    pub _upload: Option<Upload>,
    pub _permit: OwnedSemaphorePermit,
}

impl HttpBody for Download {
    type Data = Bytes;
    type Error = Failure;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<http_body::Frame<Bytes>, Failure>>> {
        self.call.poll_body(context).map_ok(http_body::Frame::data)
    }
}
