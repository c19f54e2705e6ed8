use meitner_wire::{Failure, Frame, Outbox};
use rustix::process::{Pid, WaitStatus};
use tokio::sync::mpsc;

use crate::code::Code;

pub type Events = mpsc::UnboundedSender<Event>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LinkId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstanceId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PoolId(pub u64);

pub enum Event {
    LinkOpened(LinkId, Outbox),
    FromLink(LinkId, Frame),
    LinkClosed(LinkId),
    FromInstance(InstanceId, Frame),
    SocketClosed(InstanceId),
    /// With the end of what it printed there.
    StderrClosed(InstanceId, String),
    Exited(Pid, WaitStatus),
    Fetched(PoolId, Result<Code, Failure>),
    /// A Secret or ConfigMap of its has changed.
    Outdated(PoolId),
    Retire,
}
