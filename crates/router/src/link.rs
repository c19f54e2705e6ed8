//! One connection to an agent, shared by all calls to its cell.
//!
//! The agent may have been taken over by its tenant. So what it sends is held to each call's window, and a call that it
//! does not end in time breaks the link.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use meitner_wire::usage::Amounts;
use meitner_wire::{
    CellStatus, Failure, FailureKind, Frame, Inbox, Kind, Outbox, REQUEST_WINDOW_BYTES, RESPONSE_WINDOW_BYTES,
};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, SetOnce};

use crate::call::Stopwatch;

const DEADLINE_CHECK: Duration = Duration::from_secs(2);
/// How long the calls on a broken link wait to be told why their cell ended.
const CAUSE_WAIT: Duration = Duration::from_secs(3);
/// Credit is given in pieces of at least this size.
const CREDIT_BYTES: usize = RESPONSE_WINDOW_BYTES / 4;
const MAX_REQUEST_CREDIT_BYTES: usize = 1 << 30;

pub struct Link {
    state: Mutex<State>,
    drained: Notify,
    /// Why the cell ended, once that is known.
    cause: SetOnce<String>,
    /// Wakes a call that waits for room, where the cell takes only so many.
    wakeup: Option<Arc<Notify>>,
}

struct State {
    /// `None` once the link takes no new calls.
    outbox: Option<Outbox>,
    retired: bool,
    saturated: bool,
    last_call: u32,
    /// When the last call was opened.
    called_at: Option<Instant>,
    calls: HashMap<u32, Arc<Slot>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LinkState {
    Open {
        saturated: bool,
        calls: usize,
    },
    /// Its cell is going away.
    Retired,
    Broken,
}

/// What a call shares with the task that reads the link.
pub struct Slot {
    deadline: Instant,
    /// An open WebSocket has no deadline.
    pub is_endless: AtomicBool,
    inbound: Mutex<Inbound>,
    /// How many more bytes of the request may be sent.
    pub request_credit: Semaphore,
    pub sent_bytes: AtomicU64,
}

#[derive(Default)]
struct Inbound {
    /// The head of the reply, and whether the call was cold.
    reply: Option<(Bytes, bool)>,
    body: BytesMut,
    /// Received, and not yet given back as credit.
    owed_bytes: usize,
    received_bytes: u64,
    /// Its failure came after the reply had been passed on.
    broke_off: bool,
    end: Option<Result<(), Failure>>,
    waker: Option<Waker>,
}

impl Link {
    pub fn start(inbox: Inbox, outbox: Outbox, wakeup: Option<Arc<Notify>>) -> Arc<Self> {
        let state = State {
            outbox: Some(outbox),
            retired: false,
            saturated: false,
            last_call: 0,
            called_at: None,
            calls: HashMap::new(),
        };
        let link = Arc::new(Self { state: Mutex::new(state), drained: Notify::new(), cause: SetOnce::new(), wakeup });
        tokio::spawn(link.clone().read(inbox));
        link
    }

    pub fn state(&self) -> LinkState {
        match &*self.state.lock() {
            State { retired: true, .. } => LinkState::Retired,
            State { outbox: None, .. } => LinkState::Broken,
            State { saturated, calls, .. } => LinkState::Open { saturated: *saturated, calls: calls.len() },
        }
    }

    /// `None` if the link takes no more calls.
    pub fn open(self: &Arc<Self>, limit: Duration) -> Option<Call> {
        let now = Instant::now();
        let slot = Arc::new(Slot {
            deadline: now + limit,
            is_endless: false.into(),
            inbound: Mutex::default(),
            request_credit: Semaphore::new(REQUEST_WINDOW_BYTES),
            sent_bytes: 0.into(),
        });
        let mut state = self.state.lock();
        let outbox = state.outbox.clone()?;
        let mut id = state.last_call.wrapping_add(1);
        while id == 0 || state.calls.contains_key(&id) {
            id = id.wrapping_add(1);
        }
        state.last_call = id;
        state.called_at = Some(now);
        state.calls.insert(id, slot.clone());
        Some(Call { id, outbox, slot, link: self.clone(), begun: false, stopwatch: None })
    }

    /// Takes no new calls, and closes when the running ones have ended.
    pub fn retire(&self) {
        let mut state = self.state.lock();
        state.retired = true;
        state.outbox = None;
        if state.calls.is_empty() {
            self.drained.notify_one();
        }
        self.wake_queue();
    }

    /// Retires it unless it has a call, and says whether it did.
    pub fn retire_if_idle(&self) -> bool {
        let mut state = self.state.lock();
        if !state.calls.is_empty() {
            return false;
        }
        state.retired = true;
        state.outbox = None;
        self.drained.notify_one();
        true
    }

    pub fn has_calls(&self) -> bool {
        !self.state.lock().calls.is_empty()
    }

    pub fn called_at(&self) -> Option<Instant> {
        self.state.lock().called_at
    }

    pub fn explain_end(&self, cause: &str) {
        let _ = self.cause.set(cause.into());
    }

    /// Takes a call that has ended off the link.
    fn forget(&self, call: u32) -> Option<Arc<Slot>> {
        let mut state = self.state.lock();
        let slot = state.calls.remove(&call);
        if state.retired && state.calls.is_empty() {
            self.drained.notify_one();
        }
        if slot.is_some() {
            self.wake_queue();
        }
        slot
    }

    /// A call has ended, or the link has.
    fn wake_queue(&self) {
        if let Some(wakeup) = &self.wakeup {
            wakeup.notify_one();
        }
    }

    async fn read(self: Arc<Self>, mut inbox: Inbox) {
        let frames = async {
            while let Some(Ok(frame)) = inbox.next().await {
                self.receive(frame);
            }
        };
        let overdue = async {
            let is_in_time =
                |slot: &Arc<Slot>| slot.is_endless.load(Ordering::Relaxed) || slot.deadline > Instant::now();
            while self.state.lock().calls.values().all(is_in_time) {
                tokio::time::sleep(DEADLINE_CHECK).await;
            }
        };
        let failure = tokio::select! {
            () = frames => {
                self.state.lock().outbox = None;
                self.wake_queue();
                let cause = tokio::time::timeout(CAUSE_WAIT, self.cause.wait()).await;
                let cause = cause.map_or("its connection broke", String::as_str);
                FailureKind::Crash.because(format!("the function's cell ended during the call: {cause}"))
            }
            () = overdue => FailureKind::Timeout.because("the call timed out: the function's cell stopped answering"),
            () = self.drained.notified() => return,
        };
        let mut state = self.state.lock();
        state.outbox = None;
        for (_, slot) in state.calls.drain() {
            slot.fail(failure.clone());
        }
        self.wake_queue();
    }

    fn receive(&self, frame: Frame) {
        match frame.kind {
            Kind::Status => {
                self.state.lock().saturated = frame.message().is_ok_and(|status: CellStatus| status.saturated)
            }
            Kind::Retire => self.retire(),
            _ => {
                let slot = if frame.ends_call() {
                    self.forget(frame.call)
                } else {
                    self.state.lock().calls.get(&frame.call).cloned()
                };
                if let Some(slot) = slot {
                    slot.receive(&frame);
                }
            }
        }
    }
}

impl Slot {
    fn receive(&self, frame: &Frame) {
        match frame.kind {
            Kind::Credit => {
                let room = MAX_REQUEST_CREDIT_BYTES.saturating_sub(self.request_credit.available_permits());
                self.request_credit.add_permits(frame.message().unwrap_or(0).min(room));
            }
            Kind::Fail => self.fail(frame.message().unwrap_or_else(|error| FailureKind::Crash.because(error))),
            Kind::Reply | Kind::Data | Kind::Loaded => self.update(|inbound| {
                inbound.owed_bytes += frame.body.len();
                if inbound.owed_bytes > RESPONSE_WINDOW_BYTES {
                    inbound.end = Some(Err(FailureKind::Crash.because("the runtime sent more than it had credit for")));
                    return;
                }
                if frame.kind != Kind::Data {
                    inbound.reply = Some((frame.head.clone(), frame.cold));
                }
                // Copied, because a small slice would keep a large buffer alive.
                inbound.body.extend_from_slice(&frame.body);
                inbound.received_bytes += frame.body.len() as u64;
                inbound.end = frame.ends_call().then_some(Ok(()));
            }),
            _ => {}
        }
    }

    pub fn fail(&self, failure: Failure) {
        self.update(|inbound| inbound.end = Some(Err(failure)));
    }

    fn update(&self, change: impl FnOnce(&mut Inbound)) {
        let mut inbound = self.inbound.lock();
        if inbound.end.is_none() {
            change(&mut inbound);
        }
        let waker = inbound.waker.take();
        drop(inbound);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

/// The caller's end of a call. Dropping it cancels what is left of the call.
pub struct Call {
    pub id: u32,
    pub outbox: Outbox,
    pub slot: Arc<Slot>,
    link: Arc<Link>,
    begun: bool,
    /// For a call that counts as usage.
    pub stopwatch: Option<Stopwatch>,
}

pub struct Reply {
    pub head: Bytes,
    pub cold: bool,
    /// The body, if all of it is here already.
    pub whole: Option<Bytes>,
}

impl Call {
    pub async fn begin(&mut self, frame: Frame) {
        self.slot.sent_bytes.fetch_add(frame.body.len() as u64, Ordering::Relaxed);
        self.outbox.send_paced(Frame { call: self.id, ..frame }).await;
        self.begun = true;
    }

    /// Whether its cell has ended or fallen silent.
    pub fn is_cut_off(&self) -> bool {
        self.link.state() == LinkState::Broken
    }

    pub async fn reply(&self) -> Result<Reply, Failure> {
        std::future::poll_fn(|context| {
            let inbound = &mut *self.slot.inbound.lock();
            Poll::Ready(match (inbound.reply.take(), &inbound.end) {
                (_, Some(Err(failure))) => Err(failure.clone()),
                (Some((head, cold)), end) => {
                    Ok(Reply { head, cold, whole: end.as_ref().map(|_| inbound.body.split().freeze()) })
                }
                (None, Some(Ok(()))) => Err(FailureKind::Crash.because("the runtime ended the call with no reply")),
                (None, None) => {
                    inbound.waker = Some(context.waker().clone());
                    return Poll::Pending;
                }
            })
        })
        .await
    }

    /// The next piece of the reply's body.
    pub fn poll_body(&self, context: &Context<'_>) -> Poll<Option<Result<Bytes, Failure>>> {
        let inbound = &mut *self.slot.inbound.lock();
        if inbound.end.is_none() && inbound.owed_bytes >= CREDIT_BYTES {
            self.outbox.send(Frame::credit(self.id, std::mem::take(&mut inbound.owed_bytes)));
        }
        if !inbound.body.is_empty() {
            return Poll::Ready(Some(Ok(inbound.body.split().freeze())));
        }
        match &inbound.end {
            Some(end) => {
                inbound.broke_off = end.is_err();
                Poll::Ready(end.clone().err().map(Err))
            }
            None => {
                inbound.waker = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if self.link.forget(self.id).is_some() && self.begun {
            self.outbox.send(Frame::new(Kind::Cancel, self.id));
        }
        if let Some(stopwatch) = &self.stopwatch {
            let Inbound { received_bytes: bytes_out, broke_off, .. } = *self.slot.inbound.lock();
            let bytes_in = self.slot.sent_bytes.load(Ordering::Relaxed);
            stopwatch.settle(Amounts { bytes_in, bytes_out, errors: broke_off.into(), ..Amounts::default() });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A link, and the agent's end of it.
    fn linked() -> (Arc<Link>, Inbox, Outbox) {
        let (ours, theirs) = tokio::io::duplex(4096);
        let (inbox, outbox) = meitner_wire::framed(Box::new(ours));
        let (their_inbox, their_outbox) = meitner_wire::framed(Box::new(theirs));
        (Link::start(inbox, outbox, None), their_inbox, their_outbox)
    }

    #[tokio::test]
    async fn an_agent_cannot_make_the_router_hold_more_than_a_window() {
        let (link, _inbox, agent) = linked();
        let call = link.open(Duration::from_secs(3600)).unwrap();
        agent.send(Frame::data(call.id, vec![0; RESPONSE_WINDOW_BYTES].into(), false));
        agent.send(Frame::data(call.id, vec![0].into(), false));
        assert!(call.reply().await.is_err_and(|failure| failure.message.contains("credit")));
    }

    #[tokio::test]
    async fn an_agent_that_keeps_a_call_past_its_deadline_loses_the_link() {
        let (link, _inbox, _agent) = linked();
        let call = link.open(Duration::ZERO).unwrap();
        assert!(call.reply().await.is_err_and(|failure| failure.kind == FailureKind::Timeout));
        assert!(link.open(Duration::ZERO).is_none());
    }

    #[tokio::test]
    async fn an_open_socket_has_no_deadline() {
        let (link, _inbox, agent) = linked();
        let call = link.open(Duration::ZERO).unwrap();
        call.slot.is_endless.store(true, Ordering::Relaxed);
        for _ in 0..8 {
            agent.send(Frame::data(call.id, "more".into(), false));
            assert!(std::future::poll_fn(|context| call.poll_body(context)).await.unwrap().is_ok());
        }
    }

    #[tokio::test]
    async fn a_retired_link_finishes_its_calls_and_then_closes() {
        let (link, mut inbox, agent) = linked();
        let call = link.open(Duration::from_secs(3600)).unwrap();
        agent.send(Frame::new(Kind::Retire, 0));
        agent.send(Frame { head: "200".into(), body: "done".into(), last: true, ..Frame::new(Kind::Reply, call.id) });
        assert_eq!(call.reply().await.unwrap().whole.unwrap(), "done");
        assert!(link.open(Duration::ZERO).is_none());
        drop(call);
        assert!(inbox.next().await.is_none());
    }
}
