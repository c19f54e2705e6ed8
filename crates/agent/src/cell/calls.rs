//! A call's way through the cell: from a link, through its pool's queue, to an instance and back.

use std::time::{Duration, Instant};

use bytes::Bytes;
use meitner_wire::{CallHead, Failure, FailureKind, Frame, Kind, Start};

use super::Cell;
use super::sockets::Socket;
use crate::event::{InstanceId, LinkId, PoolId};

/// Beyond this many waiting calls, a new one is refused at once.
const MAX_QUEUED: usize = 1024;

/// The number that instances know a call by.
pub type CallId = u32;

pub struct Call {
    /// The link and its number for the call. `None` once the caller has left.
    caller: Option<(LinkId, u32)>,
    pub pool: PoolId,
    /// As its instance gets it.
    pub head: Bytes,
    pub timeout: Duration,
    /// When it entered its present stage.
    pub since: Instant,
    pub stage: Stage,
    pub socket: Option<Socket>,
    cold: bool,
}

impl Call {
    pub fn has_deadline(&self) -> bool {
        self.socket != Some(Socket::Open) || self.caller.is_none()
    }
}

pub enum Stage {
    /// With the frames that have come so far, which the request window bounds.
    Queued(Vec<Frame>),
    /// Only wants to know whether the code loads.
    Trial,
    Running(InstanceId),
}

impl Cell {
    pub(super) fn on_link_frame(&mut self, link: LinkId, frame: Frame) {
        if frame.kind == Kind::Forget {
            return frame.message::<String>().iter().for_each(|uid| self.forget(uid));
        }
        if matches!(frame.kind, Kind::Call | Kind::Load) {
            let number = frame.call;
            if let Err(failure) = self.admit(link, frame) {
                self.send_to(link, Frame::json(Kind::Fail, number, &failure));
            }
            return;
        }
        let Some(&id) = self.links.get(&link).and_then(|link| link.calls.get(&frame.call)) else { return };
        match frame.kind {
            Kind::Data | Kind::Credit => self.pass_to_instance(id, frame),
            Kind::Cancel => self.cancel(id),
            _ => {}
        }
    }

    fn admit(&mut self, link: LinkId, frame: Frame) -> Result<(), Failure> {
        let head = CallHead::parse(&frame.head).map_err(|error| FailureKind::Unavailable.because(error))?;
        if self.queued >= MAX_QUEUED {
            return Err(FailureKind::Overloaded.because(format!("{MAX_QUEUED} calls are already waiting")));
        }
        let socket = self.admit_socket(&frame, &head)?;
        let pool = self.pool_for(&head.revision)?;
        let (number, is_trial) = (frame.call, frame.kind == Kind::Load);
        if is_trial && self.has_loaded_instance(pool) {
            self.send_to(link, Frame::new(Kind::Loaded, number));
            return Ok(());
        }
        if !is_trial {
            self.spend(pool)?;
        }
        let id = self.next_call_id();
        let first = Frame { call: id, head: head.for_instance.clone(), ..frame };
        let stage = if is_trial { Stage::Trial } else { Stage::Queued(vec![first]) };
        let call = Call {
            caller: Some((link, number)),
            pool,
            head: head.for_instance,
            timeout: head.timeout,
            since: self.now,
            stage,
            socket,
            cold: false,
        };
        self.calls.insert(id, call);
        if let Some(link) = self.links.get_mut(&link) {
            link.calls.insert(number, id);
        }
        if let Some(pool) = self.pools.get_mut(&pool) {
            pool.queue.push_back(id);
            pool.used_at = self.now;
            pool.called_at = if is_trial { pool.called_at } else { Some(self.now) };
            self.queued += 1;
        }
        self.dispatch(pool, false);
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

    /// Hands a pool's waiting calls to its free instances. `cold` says that one has just loaded.
    pub(super) fn dispatch(&mut self, pool_id: PoolId, cold: bool) {
        while let Some(pool) = self.pools.get(&pool_id)
            && let Some(&id) = pool.queue.front()
        {
            let host = self.calls.get(&id).and_then(|call| call.socket).and_then(|_| self.socket_host(pool));
            // Always the first free one, so that those that a burst left behind go idle and are reaped.
            let is_free = |id: &&InstanceId| self.instances.get(id).is_some_and(|instance| instance.is_free());
            let free = host.or_else(|| pool.instances.iter().find(is_free).copied());
            let Some(free) = free else { return self.ensure_an_instance(pool_id) };
            let Some(pool) = self.pools.get_mut(&pool_id) else { return };
            let (Some(call), Some(instance)) = (self.calls.get_mut(&id), self.instances.get_mut(&free)) else { return };
            let Stage::Queued(frames) = &mut call.stage else {
                self.finish(id, Frame::new(Kind::Loaded, 0));
                continue;
            };
            if host.is_none() && call.socket.take().is_some() {
                // Or the instance would wait for a body.
                frames.iter_mut().for_each(|frame| frame.last = true);
            }
            frames.drain(..).for_each(|frame| instance.process.outbox.send(frame));
            (call.stage, call.since, call.cold) = (Stage::Running(free), self.now, cold);
            if instance.calls.is_empty() {
                instance.heard_at = self.now;
            }
            instance.calls.push(id);
            if pool.revision.once {
                instance.stage = super::instances::Stage::Draining;
            }
            instance.since = self.now;
            pool.queue.pop_front();
            pool.served_at = self.now;
            pool.lately_served += 1;
            self.queued -= 1;
            self.attribute_output(free);
        }
    }

    fn pass_to_instance(&mut self, id: CallId, frame: Frame) {
        let frame = Frame { call: id, ..frame };
        match self.calls.get_mut(&id).map(|call| &mut call.stage) {
            Some(Stage::Queued(frames)) => frames.push(frame),
            Some(Stage::Running(instance)) => {
                if let Some(instance) = self.instances.get(instance) {
                    instance.process.outbox.send(frame);
                }
            }
            _ => {}
        }
    }

    /// A frame of a running call, from its instance.
    pub(super) fn pass_to_caller(&mut self, from: InstanceId, frame: Frame) {
        let Some(call) = self.calls.get(&frame.call) else { return };
        if !matches!(call.stage, Stage::Running(instance) if instance == from) {
            return;
        }
        let is_opening = call.socket == Some(Socket::Opening);
        let (pool, frame) = (call.pool, Frame { cold: call.cold, ..frame });
        if frame.ends_call() {
            if frame.kind == Kind::Fail {
                frame.message().iter().for_each(|it: &Failure| self.report(pool, Some(frame.call), &it.message));
            }
            self.finish(frame.call, frame);
            self.pools.entry(pool).and_modify(|pool| pool.has_ended_a_call = true);
            self.dispatch(pool, false);
        } else if let Some((link, number)) = call.caller {
            if is_opening {
                self.note_opening(from, &frame);
            }
            self.send_to(link, Frame { call: number, ..frame });
        }
    }

    /// A running call keeps its slot and its deadline until the instance ends it.
    pub(super) fn cancel(&mut self, id: CallId) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        if let Some((link, number)) = call.caller.take() {
            self.links.get_mut(&link).map(|link| link.calls.remove(&number));
        }
        if call.socket == Some(Socket::Open) {
            call.since = self.now;
        }
        let cancel = Frame::new(Kind::Cancel, id);
        if matches!(call.stage, Stage::Running(_)) {
            self.pass_to_instance(id, cancel)
        } else {
            self.finish(id, cancel)
        }
    }

    pub(super) fn fail(&mut self, id: CallId, failure: &Failure) {
        self.calls.get(&id).inspect(|call| self.report(call.pool, Some(id), &failure.message));
        self.finish(id, Frame::json(Kind::Fail, 0, failure));
    }

    /// Forgets a call, and sends its caller the final frame.
    fn finish(&mut self, id: CallId, last: Frame) {
        let Some(call) = self.calls.remove(&id) else { return };
        if let Stage::Running(host) = call.stage {
            self.catch_up_with(host);
            if let Some(instance) = self.instances.get_mut(&host) {
                instance.calls.retain(|&running| running != id);
                if call.socket.is_some() {
                    instance.sockets.retain(|&open| open != id);
                }
                instance.since = self.now;
            }
            self.attribute_output(host);
        } else if let Some(pool) = self.pools.get_mut(&call.pool) {
            pool.queue.retain(|&waiting| waiting != id);
            self.queued -= 1;
        }
        if let Some((link, number)) = call.caller
            && let Some(link) = self.links.get_mut(&link)
        {
            link.calls.remove(&number);
            link.outbox.send(Frame { call: number, ..last });
        }
        if self.launcher.method() == Start::Job {
            self.broadcast(&Frame::new(Kind::Retire, 0));
        }
    }

    fn send_to(&self, link: LinkId, frame: Frame) {
        if let Some(link) = self.links.get(&link) {
            link.outbox.send(frame);
        }
    }
}
