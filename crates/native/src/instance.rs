//! The instance's side of the runtime protocol.

use std::collections::HashMap;
use std::error::Error;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use meitner_wire::{Failure, FailureKind, Frame, Hello, Kind, Load, Loaded, Outbox, RESPONSE_WINDOW_BYTES, Wait};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::AbortHandle;

/// The agent applies the function's own limit.
const SLOTS: u32 = 1000;
const PIECE_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Default)]
pub struct Abilities {
    pub takes_websockets: bool,
    /// It wants to be asked to stop, before it is killed.
    pub stops: bool,
}

/// Tells the agent what a load is waiting for.
pub struct Waits(Outbox);

impl Waits {
    pub fn announce(&self, wait: Wait) {
        self.0.send(Frame::json(Kind::Waiting, 0, &wait));
    }
}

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

struct RunningCall {
    /// `None` once the whole request has come.
    pieces: Option<mpsc::UnboundedSender<Bytes>>,
    credit: Arc<Semaphore>,
    task: AbortHandle,
}

impl RunningCall {
    fn start<A>(first: &Frame, outbox: &Outbox, handler: impl Fn(Request, Response) -> A) -> Self
    where
        A: Future<Output = ()> + Send + 'static,
    {
        let (sender, pieces) = mpsc::unbounded_channel();
        let credit = Arc::new(Semaphore::new(RESPONSE_WINDOW_BYTES));
        let call = first.call;
        let request = Request { head: first.head.clone(), is_whole: first.last, call, pieces, outbox: outbox.clone() };
        let response = Response { call, credit: credit.clone(), outbox: outbox.clone(), has_ended: false };
        let task = tokio::spawn(handler(request, response)).abort_handle();
        Self { pieces: Some(sender), credit, task }
    }

    fn receive_piece(&mut self, frame: Frame) {
        if let Some(pieces) = &self.pieces {
            // The handler may have no use for the rest of its request.
            let _ = pieces.send(frame.body);
        }
        if frame.last {
            self.pieces = None;
        }
    }
}

impl Request {
    pub async fn piece(&mut self) -> Option<Bytes> {
        let piece = self.pieces.recv().await?;
        if !self.is_whole {
            self.outbox.send(Frame::credit(self.call, piece.len()));
        }
        Some(piece)
    }
}

impl Response {
    pub fn begin(&self, head: impl Into<Bytes>) {
        self.outbox.send(Frame { head: head.into(), ..Frame::new(Kind::Reply, self.call) });
    }

    /// All of the response, which costs least as one frame.
    pub async fn send_whole(&mut self, head: impl Into<Bytes>, body: Bytes) {
        if body.len() > PIECE_BYTES {
            self.begin(head);
            return self.send(body).await;
        }
        self.has_ended = true;
        self.outbox.send(Frame { last: true, head: head.into(), body, ..Frame::new(Kind::Reply, self.call) });
    }

    pub async fn send(&self, mut body: Bytes) {
        while !body.is_empty() {
            let piece = body.split_to(body.len().min(PIECE_BYTES));
            if let Ok(spent) = self.credit.acquire_many(piece.len() as u32).await {
                spent.forget();
            }
            self.outbox.send(Frame::data(self.call, piece, false));
        }
    }

    pub fn end(mut self) {
        if !std::mem::replace(&mut self.has_ended, true) {
            self.outbox.send(Frame::data(self.call, Bytes::new(), true));
        }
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

/// Loads, and then runs each call as a task, which is dropped if its caller leaves. Returns when the agent has gone,
/// or has asked it to stop.
pub async fn serve<H, A, E>(
    socket: UnixStream,
    abilities: Abilities,
    load: impl AsyncFnOnce(Load, Waits) -> Result<H, E>,
) -> io::Result<()>
where
    H: Fn(Request, Response) -> A,
    A: Future<Output = ()> + Send + 'static,
    E: Error,
{
    socket.set_nonblocking(true)?;
    let (mut inbox, outbox) = meitner_wire::framed(Box::new(tokio::net::UnixStream::from_std(socket)?));
    outbox.send(Frame::json(Kind::Hello, 0, &Hello { pid: std::process::id() as i32 }));
    let Some(Ok(load_frame)) = inbox.next().await else { return Ok(()) };
    let handler = match load(load_frame.message()?, Waits(outbox.clone())).await {
        Ok(handler) => handler,
        Err(cause) => {
            outbox.send(Frame::json(Kind::Fail, 0, &FailureKind::Load.because(cause)));
            // The agent ends this process. Returning first could lose the frame.
            inbox.next().await;
            return Ok(());
        }
    };
    outbox.send(Frame::json(
        Kind::Loaded,
        0,
        &Loaded { slots: SLOTS, sockets: abilities.takes_websockets, stops: abilities.stops, imports: false },
    ));

    let mut calls: HashMap<u32, RunningCall> = HashMap::new();
    while let Some(Ok(frame)) = inbox.next().await {
        if frame.kind == Kind::Retire {
            break;
        }
        if frame.kind == Kind::Call {
            let call = RunningCall::start(&frame, &outbox, &handler);
            calls.retain(|_, call| !call.task.is_finished());
            calls.insert(frame.call, call);
        }
        let Some(call) = calls.get_mut(&frame.call) else { continue };
        match frame.kind {
            Kind::Call | Kind::Data => call.receive_piece(frame),
            Kind::Credit => call.credit.add_permits(frame.message::<u32>()? as usize),
            Kind::Cancel => call.task.abort(),
            _ => {}
        }
    }
    Ok(())
}
