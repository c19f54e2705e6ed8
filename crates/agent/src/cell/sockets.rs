//! WebSockets. A handshake is a call like any other, except that it needs no slot. After a reply of 101 it has no deadline.

use meitner_wire::{CallHead, Failure, FailureKind, Frame, Kind, RequestHead, parse_reply};

use super::Cell;
use super::calls::Warmth;
use super::pools::Pool;
use crate::event::InstanceId;
use crate::host::Host;

const MAX_SOCKETS: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
pub enum SocketState {
    Opening,
    Open,
}

impl<H: Host> Cell<H> {
    /// `None` for a call that is no handshake.
    pub(super) fn admit_socket(&self, frame: &Frame, head: &CallHead) -> Result<Option<SocketState>, Failure> {
        let asks_to_upgrade = |head: RequestHead<'_>| head.headers.iter().any(|(name, _)| name == b"upgrade");
        if frame.last || !RequestHead::parse(&head.for_instance).is_ok_and(asks_to_upgrade) {
            Ok(None)
        } else if self.calls.values().filter(|call| call.socket.is_some()).count() < MAX_SOCKETS {
            Ok(Some(SocketState::Opening))
        } else {
            Err(FailureKind::Overloaded.because(format!("{MAX_SOCKETS} WebSockets are already open")))
        }
    }

    /// A pool's sockets all go to one instance, so that each can send to the others.
    pub(super) fn instance_for_sockets(&self, pool: &Pool) -> Option<InstanceId> {
        let instances = pool.instances.iter().filter_map(|&id| Some((id, self.instances.get(&id)?)));
        let able = instances.filter(|(_, instance)| instance.takes_sockets && instance.is_serving());
        // One that has sockets comes first.
        let (id, _) = able.min_by_key(|(_, instance)| instance.sockets.is_empty())?;
        Some(id)
    }

    /// A reply of 101 opens the socket, which frees its slot in the instance.
    pub(super) fn on_handshake_frame(&mut self, from: InstanceId, frame: &Frame) {
        if frame.kind == Kind::Reply
            && parse_reply(&frame.head).is_ok_and(|(status, _)| status == 101)
            && let Some(call) = self.calls.get_mut(&frame.call)
            && let Some(instance) = self.instances.get_mut(&from)
        {
            call.socket = Some(SocketState::Open);
            instance.calls.retain(|&running| running != frame.call);
            instance.sockets.push(frame.call);
            let pool = call.pool;
            self.dispatch(pool, Warmth::Warm);
        }
    }
}
