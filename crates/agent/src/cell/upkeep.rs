//! What the passing of time does. One timer serves it all, so a call costs no timer of its own.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use meitner_wire::{CellStatus, Failure, FailureKind, Frame, Kind, Start, Wait};
use tokio::time::Instant;

use super::Cell;
use super::calls::{Call, CallId, CallStage};
use super::instances::{Instance, InstanceStage};
use super::pools::Pool;
use crate::event::{InstanceId, PoolId};
use crate::host::{Host, Variant};
use crate::log::Author;

pub const WHILE_QUEUED: Duration = Duration::from_millis(4);
const WHILE_BUSY: Duration = Duration::from_millis(20);
pub const AT_REST: Duration = Duration::from_secs(1);

/// How long the last signs of a death are waited for; a child of the instance may hold its pipes open.
const DEATH_GRACE: Duration = Duration::from_millis(500);
/// How long the instances of an old revision outlive their last call, in case a router is behind.
const SUPERSEDED_IDLE: Duration = Duration::from_secs(1);
/// How many pools keep their code with no instance, which saves a cold start the fetch.
const MAX_DORMANT_POOLS: usize = 64;
/// How long a cell goes on reporting that it is saturated.
const SATURATION_HOLD: Duration = Duration::from_secs(5);
const PACKAGES: &str = "its runtime's base packages, which the server is still fetching; try again";

/// A call that is past its limit.
struct Overdue {
    call: CallId,
    pool: PoolId,
    limit_seconds: u64,
    /// The limit is that on a stream's silence.
    is_silent: bool,
    /// `None` while it waits.
    instance: Option<InstanceId>,
}

/// When each function, by UID and version, was last called in any revision.
struct LastCalls<'a>(HashMap<(&'a str, &'a str), Instant>);

impl<'a> LastCalls<'a> {
    fn of(pools: impl Iterator<Item = &'a Pool>) -> Self {
        let mut last_calls = HashMap::new();
        for pool in pools {
            let Some(called_at) = pool.called_at else { continue };
            let last = last_calls.entry(Self::key(pool)).or_insert(called_at);
            *last = called_at.max(*last);
        }
        Self(last_calls)
    }

    fn key(pool: &Pool) -> (&str, &str) {
        (&pool.revision.uid, &pool.revision.version)
    }

    /// Whether the pool is outdated, or its function has since been called in another revision.
    fn is_superseded(&self, pool: &Pool) -> bool {
        pool.key.is_none() || self.0.get(&Self::key(pool)).is_some_and(|&last| last > pool.used_at)
    }
}

fn load_timeout(wait: Option<Wait>, seconds: u64) -> Failure {
    match wait {
        None => FailureKind::Load.because(format!("loading timed out after {seconds} s")),
        Some(Wait::Port) => {
            FailureKind::Load.because(format!("its server did not listen within {seconds} s; it must listen on $PORT"))
        }
        Some(Wait::Packages) => FailureKind::Unavailable.because(format!("it waited {seconds} s for {PACKAGES}")),
    }
}

fn call_timeout(wait: Option<Wait>, seconds: u64, is_silent: bool) -> Failure {
    let cause = if matches!(wait, Some(Wait::Packages)) { format!(", waiting for {PACKAGES}") } else { String::new() };
    let silence = if is_silent { " of silence" } else { "" };
    FailureKind::Timeout.because(format!("the function timed out after {seconds} s{silence}{cause}"))
}

impl<H: Host> Cell<H> {
    pub(super) fn upkeep_interval(&self) -> Duration {
        if self.queued > 0 {
            return WHILE_QUEUED.min(self.time_to_fill());
        }
        let is_busy = !self.calls.is_empty()
            || !self.spares_due.is_empty()
            || self.is_warming()
            || !self.limits.paused.is_empty()
            || self.limits.has_orphans
            || self.limits.has_subprocesses;
        if is_busy { WHILE_BUSY.min(self.time_to_fill()) } else { AT_REST }
    }

    pub(super) fn upkeep(&mut self) {
        self.enforce_deadlines();
        self.reap_instances();
        self.relieve_memory();
        self.enforce_limits();
        self.mark_unresponsive_instances();
        self.batch_busy_instances();
        self.scale_pools();
        self.fill_kept_pools();
        self.spread_pools();
        self.drop_dormant_pools();
        self.start_due_spares();
        self.tend_families();
        self.report_status();
    }

    fn enforce_deadlines(&mut self) {
        let overdue: Vec<_> = self.calls.iter().filter_map(|(&id, call)| self.overdue(id, call)).collect();
        for call in overdue {
            self.time_out(call);
        }
    }

    fn overdue(&self, id: CallId, call: &Call) -> Option<Overdue> {
        if !call.has_deadline() {
            return None;
        }
        let instance = match call.stage {
            CallStage::Running(instance) => Some(instance),
            CallStage::Queued(_) | CallStage::Trial => None,
        };
        let revision = &self.pools.get(&call.pool)?.revision;
        let limit = if instance.is_some() { call.timeout } else { revision.longest_wait(call.timeout) };
        let overdue = |limit: Duration, is_silent| Overdue {
            call: id,
            pool: call.pool,
            limit_seconds: limit.as_secs(),
            is_silent,
            instance,
        };
        if self.now - call.since >= limit {
            return Some(overdue(limit, false));
        }
        let silence = Duration::from_millis(instance.and(revision.silence_ms)?);
        (self.now - call.since.max(call.moved_at) >= silence).then(|| overdue(silence, true))
    }

    fn time_out(&mut self, Overdue { call, pool: pool_id, limit_seconds, is_silent, instance }: Overdue) {
        let Some(pool) = self.pools.get(&pool_id) else { return };
        let loading = pool.instances.iter().find(|id| self.instances.get(id).is_some_and(Instance::is_starting));
        if let Some(instance) = instance {
            let wait = self.instances.get(&instance).and_then(|instance| instance.waits_for);
            self.fail(call, &call_timeout(wait, limit_seconds, is_silent));
            self.stop_work(instance, call);
        } else if let Some(&loading) = loading
            && !self.has_loaded_instance(pool_id)
        {
            let wait = self.instances.get(&loading).and_then(|instance| instance.waits_for);
            let failure = load_timeout(wait, limit_seconds);
            self.remove_instance(loading, Some(failure));
        } else {
            let failure = FailureKind::Overloaded.because(format!("no instance was free for {limit_seconds} s"));
            self.fail(call, &failure);
        }
    }

    /// Whether it has had no call for its function's idle time, and is not kept.
    fn is_stale(&self, instance: &Instance<H::Process>) -> bool {
        let pool = self.pool_of(instance);
        pool.is_none_or(|pool| self.now - instance.since >= Duration::from_millis(pool.revision.idle_ms))
            && !self.is_kept(instance)
    }

    fn reap_instances(&mut self) {
        let last_calls = LastCalls::of(self.pools.values());
        let due = self.instances.iter().filter(|(_, instance)| self.should_reap(instance, &last_calls));
        let ids: Vec<_> = due.map(|(&id, _)| id).collect();
        for id in ids {
            self.remove_if_dying(id);
            if let Some(instance) = self.instances.get(&id).filter(|instance| instance.is_stopping())
                && let Some(pool) = instance.pool
            {
                self.log(
                    pool,
                    None,
                    "an instance was killed, because it had not finished its work and shut down in time",
                );
            }
            self.stop_instance(id);
        }
    }

    fn should_reap(&self, instance: &Instance<H::Process>, last_calls: &LastCalls<'_>) -> bool {
        if let InstanceStage::Dying(death) = instance.stage {
            return self.now - death.noticed_at >= DEATH_GRACE;
        }
        if let InstanceStage::Stopping { deadline } = instance.stage {
            return self.now >= deadline;
        }
        // A spare stays, and so does a warm process.
        let Some(pool) = self.pool_of(instance) else { return false };
        if !instance.calls.is_empty() {
            return false;
        }
        if matches!(instance.stage, InstanceStage::Draining) {
            return true;
        }
        if !instance.sockets.is_empty() {
            return false;
        }
        let unused_for = self.now - instance.since;
        if instance.is_starting() {
            // Those who waited for it have left.
            return pool.queue.is_empty() && unused_for >= pool.revision.longest_wait(Duration::ZERO);
        }
        let has_idled_out = self.settings.sidecar.is_none() && self.is_stale(instance);
        has_idled_out || last_calls.is_superseded(pool) && unused_for >= SUPERSEDED_IDLE
    }

    fn drop_dormant_pools(&mut self) {
        let last_calls = LastCalls::of(self.pools.values());
        let mut counted_layers = HashSet::new();
        let mut code_bytes = |pool: &Pool| {
            let Some(code) = &pool.code else { return 0 };
            let layer = code.family.layer.as_ref().filter(|layer| counted_layers.insert(layer.path.clone()));
            code.usage.bytes + layer.map_or(0, |layer| layer.record.bytes)
        };
        let (mut dormant, active): (Vec<_>, Vec<_>) = self.pools.iter().partition(|(_, pool)| pool.is_dormant());
        dormant.sort_by_key(|(_, pool)| Reverse(pool.used_at));
        let mut kept_bytes: u64 = active.into_iter().map(|(_, pool)| code_bytes(pool)).sum();
        let mut needless = Vec::new();
        for (rank, (&id, pool)) in dormant.into_iter().enumerate() {
            // Half of the disk stays free for the code that comes next.
            let is_wanted = rank < MAX_DORMANT_POOLS && !last_calls.is_superseded(pool);
            if is_wanted {
                kept_bytes += code_bytes(pool);
            }
            if !is_wanted || kept_bytes > self.settings.code_bytes / 2 {
                needless.push(id);
            }
        }
        for id in needless {
            self.drop_pool(id);
        }
    }

    fn start_due_spares(&mut self) {
        let now = self.now;
        let due: Vec<_> = self.spares_due.extract_if(|_, due| *due <= now).collect();
        for (variant, _) in due {
            if self.wants_spare(&variant)
                && let Err(error) = self.start_spare(variant)
            {
                self.host.log(&Author::runtime(), None, &format!("cannot start a spare instance: {error}"));
            }
        }
    }

    fn wants_spare(&self, variant: &Variant) -> bool {
        self.host.start_method() != Start::Compiled
            && (self.settings.sidecar.is_none() || self.pools.is_empty())
            && self.spare(variant).is_none()
            && self.memory_used() < self.settings.memory_bytes / 2
    }

    fn report_status(&mut self) {
        let status = CellStatus {
            in_use: !self.calls.is_empty()
                || self.is_warming()
                || self.instances.values().any(|instance| instance.is_stopping() || !self.is_stale(instance)),
            saturated: self.saturated_at.is_some_and(|at| self.now - at < SATURATION_HOLD),
            ..self.status
        };
        if status != self.status {
            self.status = status;
            self.broadcast(&Frame::json(Kind::Status, 0, &status));
        }
    }
}
