//! WebSockets. A handshake is a call like any other, but that it needs no slot. After a reply of 101 it has no deadline.

use meitner_wire::{CallHead, Failure, FailureKind, Frame, Kind, RequestHead, parse_reply};

use super::Cell;
use super::pools::Pool;
use crate::event::InstanceId;

const MAX_SOCKETS: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
pub enum Socket {
    Opening,
    Open,
}

impl Cell {
    /// `None` for a call that is no handshake.
    pub(super) fn admit_socket(&self, frame: &Frame, head: &CallHead) -> Result<Option<Socket>, Failure> {
        let asks = |head: RequestHead<'_>| head.headers.iter().any(|(name, _)| name == b"upgrade");
        if frame.last || !RequestHead::parse(&head.for_instance).is_ok_and(asks) {
            Ok(None)
        } else if self.calls.values().filter(|call| call.socket.is_some()).count() < MAX_SOCKETS {
            Ok(Some(Socket::Opening))
        } else {
            Err(FailureKind::Overloaded.because(format!("{MAX_SOCKETS} WebSockets are already open")))
        }
    }

    /// A pool's sockets all go to one instance, so that each can send to the others.
    pub(super) fn socket_host(&self, pool: &Pool) -> Option<InstanceId> {
        let instances = pool.instances.iter().filter_map(|&id| Some((id, self.instances.get(&id)?)));
        let able = instances.filter(|(_, instance)| instance.takes_sockets && instance.is_serving());
        able.min_by_key(|(_, instance)| instance.sockets.is_empty()).map(|(id, _)| id)
    }

    /// Takes a frame of a handshake from the instance that runs it.
    pub(super) fn note_opening(&mut self, from: InstanceId, frame: &Frame) {
        if frame.kind == Kind::Reply
            && parse_reply(&frame.head).is_ok_and(|(status, _)| status == 101)
            && let (Some(call), Some(instance)) = (self.calls.get_mut(&frame.call), self.instances.get_mut(&from))
        {
            call.socket = Some(Socket::Open);
            instance.calls.retain(|&running| running != frame.call);
            instance.sockets.push(frame.call);
            let pool = call.pool;
            self.dispatch(pool, false);
        }
    }
}
