//! A call's way through the cell: from a link, through its pool's queue, to an instance and back.

use std::time::Duration;

use bytes::Bytes;
use meitner_wire::{CallHead, Failure, FailureKind, Frame, Kind, Start};
use tokio::time::Instant;

use super::Cell;
use super::instances::InstanceStage;
use super::sockets::SocketState;
use crate::event::{InstanceId, LinkId, PoolId};
use crate::host::{Host, Process};

/// Beyond this many waiting calls, a new one is refused at once.
const MAX_QUEUED: usize = 1024;

/// The number that instances know a call by.
pub type CallId = u32;

pub struct Call {
    /// `None` once the caller has left.
    reply_to: Option<ReplyTo>,
    pub pool: PoolId,
    /// As its instance gets it.
    pub head: Bytes,
    pub timeout: Duration,
    /// When it entered its present stage.
    pub since: Instant,
    /// When a piece of it last passed, either way.
    pub moved_at: Instant,
    pub stage: CallStage,
    /// `None` unless it is a WebSocket.
    pub socket: Option<SocketState>,
    is_cold: bool,
}

#[derive(Clone, Copy)]
struct ReplyTo {
    link: LinkId,
    /// What the link knows the call by.
    number: u32,
}

pub enum CallStage {
    /// With the frames that have come so far, which the request window bounds.
    Queued(Vec<Frame>),
    /// It waits in the queue too, but only to learn whether the code loads.
    Trial,
    Running(InstanceId),
}

/// Whether the calls that are dispatched have waited for their instance to load.
#[derive(Clone, Copy, PartialEq)]
pub enum Warmth {
    Cold,
    Warm,
}

impl Call {
    pub fn has_deadline(&self) -> bool {
        self.socket != Some(SocketState::Open) || self.reply_to.is_none()
    }
}

impl<H: Host> Cell<H> {
    pub(super) fn on_link_frame(&mut self, link: LinkId, frame: Frame) {
        let number = frame.call;
        match frame.kind {
            Kind::Call | Kind::Load => {
                if let Err(failure) = self.admit(link, frame) {
                    self.send_to(link, Frame::json(Kind::Fail, number, &failure));
                }
            }
            Kind::Data | Kind::Credit => {
                if let Some(id) = self.call_of(link, number) {
                    self.pass_to_instance(id, frame);
                }
            }
            Kind::Cancel => {
                if let Some(id) = self.call_of(link, number) {
                    self.cancel(id);
                }
            }
            Kind::Forget => {
                if let Ok(uid) = frame.message::<String>() {
                    self.forget_function(&uid);
                }
            }
            _ => {}
        }
    }

    fn call_of(&self, link: LinkId, number: u32) -> Option<CallId> {
        self.links.get(&link)?.calls.get(&number).copied()
    }

    fn admit(&mut self, link: LinkId, frame: Frame) -> Result<(), Failure> {
        let head = CallHead::parse(&frame.head).map_err(|error| FailureKind::Unavailable.because(error))?;
        if self.queued >= MAX_QUEUED {
            return Err(FailureKind::Overloaded.because(format!("{MAX_QUEUED} calls are already waiting")));
        }
        let socket = self.admit_socket(&frame, &head)?;
        let pool = self.pool_for(&head.revision)?;
        let number = frame.call;
        let is_trial = frame.kind == Kind::Load;
        self.note_keep(pool, is_trial.then(|| serde_json::from_slice(&frame.body).ok()).flatten());
        if is_trial && let Some(serving @ 1..) = self.pools.get(&pool).map(|pool| self.serving_count(pool)) {
            self.send_to(link, Frame::json(Kind::Loaded, number, &serving));
            return Ok(());
        }
        if !is_trial {
            self.admit_to_single_use_cell(pool)?;
        }

        let id = self.next_call_id();
        let first = Frame { call: id, head: head.for_instance.clone(), ..frame };
        let call = Call {
            reply_to: Some(ReplyTo { link, number }),
            pool,
            head: head.for_instance,
            timeout: head.timeout,
            since: self.now,
            moved_at: self.now,
            stage: if is_trial { CallStage::Trial } else { CallStage::Queued(vec![first]) },
            socket,
            is_cold: false,
        };
        self.calls.insert(id, call);
        if let Some(link) = self.links.get_mut(&link) {
            link.calls.insert(number, id);
        }
        if let Some(pool) = self.pools.get_mut(&pool) {
            pool.queue.push_back(id);
            pool.used_at = self.now;
            pool.timeout = pool.revision.patience(head.timeout);
            if !is_trial {
                pool.called_at = Some(self.now);
            }
            self.queued += 1;
        }
        self.dispatch(pool, Warmth::Warm);
        Ok(())
    }

    fn next_call_id(&mut self) -> CallId {
        loop {
            let id = self.next_id() as CallId;
            if id != 0 && !self.calls.contains_key(&id) {
                return id;
            }
        }
    }

    /// For when an instance has loaded. A trial that waited behind a call would make the pool grow.
    pub(super) fn pass_trials(&mut self, pool: PoolId) {
        let is_trial = |id: &CallId| self.calls.get(id).is_some_and(|call| matches!(call.stage, CallStage::Trial));
        let waiting = self.pools.get(&pool).into_iter().flat_map(|pool| &pool.queue);
        for id in waiting.copied().filter(is_trial).collect::<Vec<_>>() {
            self.finish(id, Frame::new(Kind::Loaded, 0));
        }
    }

    /// Hands a pool's waiting calls to its free instances.
    pub(super) fn dispatch(&mut self, pool_id: PoolId, warmth: Warmth) {
        while let Some(pool) = self.pools.get(&pool_id)
            && let Some(&id) = pool.queue.front()
        {
            let is_socket = self.calls.get(&id).is_some_and(|call| call.socket.is_some());
            let socket_instance = if is_socket { self.instance_for_sockets(pool) } else { None };
            let Some(instance_id) = socket_instance.or_else(|| self.free_instance(pool)) else {
                return self.ensure_an_instance(pool_id);
            };
            let Some(pool) = self.pools.get_mut(&pool_id) else { return };
            let Some(call) = self.calls.get_mut(&id) else { return };
            let Some(instance) = self.instances.get_mut(&instance_id) else { return };
            let CallStage::Queued(frames) = &mut call.stage else {
                // It is a trial, and an instance has loaded.
                self.finish(id, Frame::new(Kind::Loaded, 0));
                continue;
            };

            // An instance that takes no WebSockets gets a plain call, and must not wait for its body.
            let is_downgraded = is_socket && socket_instance.is_none();
            if is_downgraded {
                call.socket = None;
            }
            for mut frame in frames.drain(..) {
                frame.last |= is_downgraded;
                instance.process.send(frame);
            }
            call.stage = CallStage::Running(instance_id);
            call.since = self.now;
            call.is_cold = warmth == Warmth::Cold;

            instance.begin_call(id, self.now);
            let is_spent = pool.revision.once;
            if is_spent {
                instance.stage = InstanceStage::Draining;
            }
            pool.queue.pop_front();
            pool.served_at = self.now;
            pool.recently_served += 1;
            self.queued -= 1;
            self.attribute_output(instance_id);
            if is_spent {
                self.replace_spent_pool(pool_id);
            }
        }
    }

    /// See [`Event::WhichCalls`](crate::event::Event::WhichCalls).
    pub(super) fn running_heads(&self, pool: PoolId, instance: Option<InstanceId>) -> Vec<Bytes> {
        let ids = self.pools.get(&pool).into_iter().flat_map(|pool| &pool.instances);
        let instances =
            ids.filter(|&&id| instance.is_none_or(|sender| sender == id)).filter_map(|id| self.instances.get(id));
        let calls = instances.flat_map(|instance| instance.calls.iter().chain(&instance.sockets));
        calls.filter_map(|id| self.calls.get(id)).map(|call| call.head.clone()).collect()
    }

    fn pass_to_instance(&mut self, id: CallId, frame: Frame) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        call.moved_at = self.now;
        let frame = Frame { call: id, ..frame };
        match &mut call.stage {
            CallStage::Queued(frames) => frames.push(frame),
            CallStage::Running(instance) => {
                if let Some(instance) = self.instances.get(instance) {
                    instance.process.send(frame);
                }
            }
            CallStage::Trial => {}
        }
    }

    /// A frame of a running call, from its instance.
    pub(super) fn pass_to_caller(&mut self, from: InstanceId, frame: Frame) {
        let Some(call) = self.calls.get_mut(&frame.call) else { return };
        if !matches!(call.stage, CallStage::Running(instance) if instance == from) {
            return;
        }
        let frame = Frame { cold: call.is_cold, ..frame };
        let pool = call.pool;
        if frame.ends_call() {
            self.on_last_frame(pool, frame);
        } else if let Some(ReplyTo { link, number }) = call.reply_to {
            // Only here, so that a stream which goes on after its caller has left counts as silent.
            call.moved_at = self.now;
            if call.socket == Some(SocketState::Opening) {
                self.on_handshake_frame(from, &frame);
            }
            self.send_to(link, Frame { call: number, ..frame });
        }
    }

    fn on_last_frame(&mut self, pool_id: PoolId, frame: Frame) {
        if frame.kind == Kind::Fail
            && let Ok(failure) = frame.message::<Failure>()
        {
            self.log(pool_id, Some(frame.call), &failure.message);
        }
        if let Some(pool) = self.pools.get_mut(&pool_id).filter(|pool| !pool.has_ended_a_call) {
            pool.has_ended_a_call = true;
            // Much is imported only by the first call.
            if let Some(&Call { stage: CallStage::Running(instance), since, .. }) = self.calls.get(&frame.call) {
                self.ask_for_imports(instance, self.now - since);
            }
        }
        self.finish(frame.call, frame);
        self.dispatch(pool_id, Warmth::Warm);
    }

    /// A running call keeps its slot and its deadline until the instance ends it.
    pub(super) fn cancel(&mut self, id: CallId) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        if let Some(ReplyTo { link, number }) = call.reply_to.take()
            && let Some(link) = self.links.get_mut(&link)
        {
            link.calls.remove(&number);
        }
        if call.socket == Some(SocketState::Open) {
            // It had no deadline while it was open, so its timeout starts here.
            call.since = self.now;
        }
        let cancel = Frame::new(Kind::Cancel, id);
        match call.stage {
            CallStage::Running(_) => self.pass_to_instance(id, cancel),
            CallStage::Queued(_) | CallStage::Trial => self.finish(id, cancel),
        }
    }

    pub(super) fn fail(&mut self, id: CallId, failure: &Failure) {
        if let Some(call) = self.calls.get(&id) {
            self.log(call.pool, Some(id), &failure.message);
        }
        self.finish(id, Frame::json(Kind::Fail, 0, failure));
    }

    /// Forgets a call, and sends its caller the final frame.
    fn finish(&mut self, id: CallId, last: Frame) {
        let Some(call) = self.calls.remove(&id) else { return };
        if let CallStage::Running(instance_id) = call.stage {
            self.flush_output(instance_id);
            if let Some(instance) = self.instances.get_mut(&instance_id) {
                instance.calls.retain(|&running| running != id);
                if call.socket.is_some() {
                    instance.sockets.retain(|&open| open != id);
                }
                instance.since = self.now;
            }
            self.attribute_output(instance_id);
        } else if let Some(pool) = self.pools.get_mut(&call.pool) {
            pool.queue.retain(|&waiting| waiting != id);
            self.queued -= 1;
        }
        if let Some(ReplyTo { link, number }) = call.reply_to
            && let Some(link) = self.links.get_mut(&link)
        {
            link.calls.remove(&number);
            link.outbox.send(Frame { call: number, ..last });
        }
        if self.host.start_method() == Start::Job {
            self.broadcast(&Frame::new(Kind::Retire, 0));
        }
    }

    fn send_to(&self, link: LinkId, frame: Frame) {
        if let Some(link) = self.links.get(&link) {
            link.outbox.send(frame);
        }
    }
}
