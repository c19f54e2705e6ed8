//! All that can happen to a cell.

use bytes::Bytes;
use meitner_wire::{Failure, Frame, Outbox};
use rustix::process::Pid;
use tokio::sync::{mpsc, oneshot};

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
    /// Asks for the heads of the calls that an instance is running, or else any instance of the pool.
    WhichCalls {
        pool: PoolId,
        instance: Option<InstanceId>,
        answer: oneshot::Sender<Vec<Bytes>>,
    },
    VolumeFull,
    Retire,
}
