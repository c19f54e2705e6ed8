//! What the agent itself says in a function's log, and which call an instance's output belongs to.

use super::Cell;
use super::calls::{CallId, CallStage};
use crate::event::{InstanceId, PoolId};
use crate::host::{Host, Process};
use crate::log::Author;

impl<H: Host> Cell<H> {
    /// Logs it under the call, after all that the call's instance has printed.
    pub(super) fn log(&self, pool: PoolId, call: Option<CallId>, message: &str) {
        let Some(pool) = self.pools.get(&pool) else { return };
        let call = call.and_then(|id| self.calls.get(&id));
        if let Some(&CallStage::Running(instance)) = call.map(|call| &call.stage) {
            self.flush_output(instance);
        }
        let request_id = call.and_then(|call| meitner_wire::request_id(&call.head));
        for line in message.lines() {
            self.host.log(&Author::of(&pool.revision), request_id, line);
        }
    }

    /// Logs what an instance has printed. It must be called before the instance's calls change.
    pub(super) fn flush_output(&self, id: InstanceId) {
        if let Some(instance) = self.instances.get(&id) {
            instance.process.flush_output(instance.calls.len() <= 1);
        }
    }

    /// Tells an instance's output whose it is. It must be called after the instance's calls have changed.
    pub(super) fn attribute_output(&self, id: InstanceId) {
        let Some(instance) = self.instances.get(&id) else { return };
        let only_call = match instance.calls[..] {
            [call] => self.calls.get(&call),
            _ => None,
        };
        instance.process.set_call(only_call.map(|call| call.head.clone()));
    }
}
