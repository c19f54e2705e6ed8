//! What the agent itself says in a function's log.

use meitner_wire::logs::Stream;

use super::Cell;
use super::calls::{CallId, Stage};
use crate::event::{InstanceId, PoolId};
use crate::log::Author;

impl Cell {
    /// Files it under the call, after all that its instance has printed.
    pub(super) fn report(&self, pool: PoolId, call: Option<CallId>, message: &str) {
        let (Some(pool), call) = (self.pools.get(&pool), call.and_then(|id| self.calls.get(&id))) else { return };
        if let Some(Stage::Running(instance)) = call.map(|call| &call.stage) {
            self.catch_up_with(*instance);
        }
        let request_id = call.and_then(|call| meitner_wire::request_id(&call.head));
        for line in message.lines() {
            self.log.say(&Author::of(&pool.revision), Stream::Platform, request_id, line);
        }
    }

    /// Files what an instance has printed, before its calls change.
    pub(super) fn catch_up_with(&self, id: InstanceId) {
        if let Some(instance) = self.instances.get(&id) {
            instance.process.output.catch_up(instance.calls.len() <= 1);
        }
    }

    /// Tells an instance's output whose it is, after its calls have changed.
    pub(super) fn attribute_output(&self, id: InstanceId) {
        let Some(instance) = self.instances.get(&id) else { return };
        let only = if let [call] = instance.calls[..] { self.calls.get(&call) } else { None };
        instance.process.output.runs(only.map(|call| call.head.clone()));
    }
}
