//! All that can happen to a cell.

use meitner_wire::{Failure, Frame, Outbox};
use rustix::process::Pid;
use tokio::sync::mpsc;

use crate::code::Code;

pub type Events = mpsc::UnboundedSender<Event>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LinkId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstanceId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PoolId(pub u64);

/// How a process ended.
#[derive(Clone, Copy)]
pub enum Exit {
    Status(i32),
    Signal(i32),
}

pub enum Event {
    LinkOpened(LinkId, Outbox),
    FromLink(LinkId, Frame),
    LinkClosed(LinkId),
    FromInstance(InstanceId, Frame),
    SocketClosed(InstanceId),
    /// With the end of what it printed there.
    StderrClosed(InstanceId, String),
    Exited(Pid, Exit),
    Fetched(PoolId, Result<Code, Failure>),
    /// One of its Secrets or ConfigMaps has changed.
    Outdated(PoolId),
    Retire,
}
