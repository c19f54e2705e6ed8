//! The instance's side of the runtime protocol.

use std::collections::HashMap;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use meitner_wire::{Failure, FailureKind, Frame, Hello, Kind, Load, Loaded, Outbox, RESPONSE_WINDOW_BYTES};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::AbortHandle;

/// The agent applies the function's own limit.
const SLOTS: u32 = 1000;
const PIECE_BYTES: usize = 64 * 1024;

pub struct Request {
    pub head: Bytes,
    /// Its first piece is its only one.
    pub is_whole: bool,
    call: u32,
    pieces: mpsc::UnboundedReceiver<Bytes>,
    outbox: Outbox,
}

/// Dropping it before its end fails the call.
pub struct Response {
    call: u32,
    credit: Arc<Semaphore>,
    outbox: Outbox,
    has_ended: bool,
}

struct Running {
    /// `None` once the whole request has come.
    pieces: Option<mpsc::UnboundedSender<Bytes>>,
    credit: Arc<Semaphore>,
    task: AbortHandle,
}

impl Request {
    pub async fn piece(&mut self) -> Option<Bytes> {
        let piece = self.pieces.recv().await?;
        self.outbox.send(Frame::credit(self.call, piece.len()));
        Some(piece)
    }
}

impl Response {
    pub fn begin(&self, head: impl Into<Bytes>) {
        self.outbox.send(Frame { head: head.into(), ..Frame::new(Kind::Reply, self.call) });
    }

    pub async fn send(&self, mut body: Bytes) {
        while !body.is_empty() {
            let piece = body.split_to(body.len().min(PIECE_BYTES));
            self.credit.acquire_many(piece.len() as u32).await.into_iter().for_each(|spent| spent.forget());
            self.outbox.send(Frame::data(self.call, piece, false));
        }
    }

    pub fn end(mut self) {
        self.has_ended = true;
        self.outbox.send(Frame::data(self.call, Bytes::new(), true));
    }

    pub fn fail(mut self, failure: &Failure) {
        self.has_ended = true;
        self.outbox.send(Frame::json(Kind::Fail, self.call, failure));
    }
}

impl Drop for Response {
    fn drop(&mut self) {
        if !self.has_ended {
            self.outbox.send(Frame::json(Kind::Fail, self.call, &FailureKind::Crash.because("the call was abandoned")));
        }
    }
}

/// Loads, and then runs each call as a task, which is dropped if its caller leaves. Returns when the agent has gone.
/// `sockets` says whether the handler takes WebSockets.
pub async fn serve<H, A>(
    socket: UnixStream,
    sockets: bool,
    load: impl AsyncFnOnce(Load) -> Result<H, String>,
) -> io::Result<()>
where
    H: Fn(Request, Response) -> A,
    A: Future<Output = ()> + Send + 'static,
{
    socket.set_nonblocking(true)?;
    let (mut inbox, outbox) = meitner_wire::framed(Box::new(tokio::net::UnixStream::from_std(socket)?));
    outbox.send(Frame::json(Kind::Hello, 0, &Hello { pid: std::process::id() as i32 }));
    let Some(Ok(order)) = inbox.next().await else { return Ok(()) };
    let handler = load(order.message()?).await;
    outbox.send(match &handler {
        Ok(_) => Frame::json(Kind::Loaded, 0, &Loaded { slots: SLOTS, sockets }),
        Err(cause) => Frame::json(Kind::Fail, 0, &FailureKind::Load.because(cause)),
    });

    let mut calls = HashMap::new();
    while let (Some(Ok(frame)), Ok(handler)) = (inbox.next().await, &handler) {
        if frame.kind == Kind::Call {
            let ((sender, pieces), credit) =
                (mpsc::unbounded_channel(), Arc::new(Semaphore::new(RESPONSE_WINDOW_BYTES)));
            let request = Request {
                head: frame.head.clone(),
                is_whole: frame.last,
                call: frame.call,
                pieces,
                outbox: outbox.clone(),
            };
            let response =
                Response { call: frame.call, credit: credit.clone(), outbox: outbox.clone(), has_ended: false };
            let task = tokio::spawn(handler(request, response)).abort_handle();
            calls.retain(|_, call: &mut Running| !call.task.is_finished());
            calls.insert(frame.call, Running { pieces: Some(sender), credit, task });
        }
        let Some(call) = calls.get_mut(&frame.call) else { continue };
        match frame.kind {
            Kind::Call | Kind::Data => {
                call.pieces.iter().for_each(|pieces| drop(pieces.send(frame.body.clone())));
                call.pieces.take_if(|_| frame.last);
            }
            Kind::Credit => call.credit.add_permits(frame.message::<u32>()? as usize),
            Kind::Cancel => call.task.abort(),
            _ => {}
        }
    }
    Ok(())
}
