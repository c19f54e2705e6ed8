//! The cell's limit on processes and threads. The kernel enforces it; the agent finds the function that is at fault.

use std::time::Duration;

use meitner_wire::{Failure, FailureKind};
use tokio::time::Instant;

use super::REST_FACTOR;
use crate::cell::Cell;
use crate::cell::instances::Instance;
use crate::event::{InstanceId, PoolId};
use crate::host::Host;

const SCAN_INTERVAL: Duration = Duration::from_millis(100);
/// An instance with more processes and threads than this has started some of its own.
const ORDINARY_TASKS: u64 = 32;
/// How long an instance may keep the cell at its limit, while no other function is waiting to start.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct LimitReached {
    at: Instant,
    by: Option<PoolId>,
}

/// Who took the cell to its limit, as one function sees it.
pub enum ProcessLimitCause {
    NotReached,
    ThisFunction(Failure),
    /// That one has been stopped, so another attempt will find room.
    OtherFunction,
}

impl<H: Host> Cell<H> {
    pub(super) fn scan_processes(&mut self) {
        let started = Instant::now();
        let mut scan = self.host.scan_processes(self.last_id, |id| self.instances.contains_key(&id));
        self.limits.has_orphans = scan.has_orphans;
        self.limits.has_subprocesses = scan.trees.values().any(|tree| tree.pids.len() > 1);
        for (id, instance) in &mut self.instances {
            instance.tree = scan.trees.remove(id).unwrap_or_default();
        }
        self.limits.scan_due = self.now + SCAN_INTERVAL.max(started.elapsed() * REST_FACTOR);
    }

    /// The instance that has most processes and threads, if that is more than its runtime needs.
    fn instance_with_most_tasks(&self) -> Option<(InstanceId, &Instance<H::Process>)> {
        let (&id, instance) = self.instances.iter().max_by_key(|(_, instance)| instance.tree.tasks)?;
        (instance.tree.tasks > ORDINARY_TASKS).then_some((id, instance))
    }

    /// An instance that takes the cell to its limit is told so in its log, and is stopped if it stays there.
    pub(super) fn enforce_process_limit(&mut self) {
        let Some((id, _)) = self.instance_with_most_tasks() else { return };
        let tasks = self.instances.values().map(|instance| instance.tree.tasks).sum();
        let is_at_limit = tasks > self.limits.proven_tasks && self.host.is_at_process_limit();
        let Some(instance) = self.instances.get_mut(&id) else { return };
        if !is_at_limit {
            instance.at_process_limit_since = None;
            self.limits.proven_tasks = self.limits.proven_tasks.max(tasks);
            return;
        }
        self.limits.process_limit_reached = Some(LimitReached { at: self.now, by: instance.pool });
        let failure = too_many_processes(instance.tree.tasks);
        match instance.at_process_limit_since {
            Some(since) if self.now - since >= GRACE => self.remove_instance(id, Some(failure)),
            Some(_) => {}
            None => {
                instance.at_process_limit_since = Some(self.now);
                let call = instance.calls.first().copied();
                if let Some(pool) = instance.pool {
                    self.log(pool, call, &failure.message);
                }
            }
        }
    }

    /// Says whether the limit explains why an instance of this pool has died or could not start. If another function is
    /// at fault, that one is stopped.
    pub(in crate::cell) fn resolve_process_limit(
        &mut self,
        pool: Option<PoolId>,
        dying: Option<InstanceId>,
    ) -> ProcessLimitCause {
        if !self.host.is_at_process_limit() {
            return self.recent_process_limit_cause(pool, dying);
        }
        self.scan_processes();
        let Some((id, instance)) = self.instance_with_most_tasks() else {
            if self.limits.has_orphans {
                return ProcessLimitCause::OtherFunction;
            }
            let failure = FailureKind::Crash.because("the cell has reached its limit of processes and threads");
            return ProcessLimitCause::ThisFunction(failure);
        };
        let failure = too_many_processes(instance.tree.tasks);
        if instance.pool == pool {
            return ProcessLimitCause::ThisFunction(failure);
        }
        self.limits.process_limit_reached = Some(LimitReached { at: self.now, by: instance.pool });
        self.remove_instance(id, Some(failure));
        self.scan_processes();
        ProcessLimitCause::OtherFunction
    }

    /// The cell has room, but the processes that took it may only just have gone.
    fn recent_process_limit_cause(&self, pool: Option<PoolId>, dying: Option<InstanceId>) -> ProcessLimitCause {
        if let Some(reached) = self.limits.process_limit_reached
            && self.now - reached.at < GRACE
            && reached.by != pool
        {
            return ProcessLimitCause::OtherFunction;
        }
        match dying.and_then(|id| self.instances.get(&id)) {
            Some(instance) if instance.at_process_limit_since.is_some() => {
                ProcessLimitCause::ThisFunction(too_many_processes(instance.tree.tasks))
            }
            _ => ProcessLimitCause::NotReached,
        }
    }
}

fn too_many_processes(tasks: u64) -> Failure {
    FailureKind::Crash.because(format!("the function reached its cell's limit of processes and threads, with {tasks}"))
}
