//! What the passing of time does. One timer serves it all, so a call costs no timer of its own.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use meitner_wire::logs::Stream;
use meitner_wire::{CellStatus, FailureKind, Frame, Kind, Start};

use super::instances::{Instance, Stage};
use super::pools::Pool;
use super::{Cell, calls};
use crate::log::Author;

pub const WHILE_QUEUED: Duration = Duration::from_millis(4);
const WHILE_BUSY: Duration = Duration::from_millis(20);
pub const AT_REST: Duration = Duration::from_secs(1);

/// How long the last signs of a death are waited for; a child of the instance may hold its pipes open.
const DEATH_GRACE: Duration = Duration::from_millis(500);
/// How long the instances of an old revision outlive their last call, in case a router is behind.
const SUPERSEDED_IDLE: Duration = Duration::from_secs(1);
/// How many pools keep their code with no instance, which saves a cold start the fetch.
const DORMANT_POOLS: usize = 64;
const SATURATION_HOLD: Duration = Duration::from_secs(5);

/// When each function, by UID and version, was last called in any revision.
type LastCalls<'a> = HashMap<[&'a str; 2], Option<Instant>>;

fn lineage(Pool { revision, .. }: &Pool) -> [&str; 2] {
    [&revision.uid, &revision.version]
}

fn is_superseded(pool: &Pool, last_calls: &LastCalls<'_>) -> bool {
    pool.key.is_none() || last_calls.get(&lineage(pool)) > Some(&Some(pool.used_at))
}

impl Cell {
    pub(super) fn upkeep_interval(&self) -> Duration {
        match (self.queued, self.calls.len() + self.spares_due.len()) {
            (1.., _) => WHILE_QUEUED,
            (_, 1..) => WHILE_BUSY,
            _ if self.limits.has_strays || self.limits.has_helpers => WHILE_BUSY,
            _ => AT_REST,
        }
    }

    pub(super) fn upkeep(&mut self) {
        self.enforce_deadlines();
        self.reap_instances();
        self.enforce_limits();
        self.note_hogs();
        self.batch_busy_instances();
        let waiting: Vec<_> = self.pools.iter().filter(|(_, pool)| !pool.queue.is_empty()).map(|(&id, _)| id).collect();
        waiting.into_iter().for_each(|pool| self.scale(pool));
        self.age_call_counts();
        self.drop_dormant_pools();
        self.start_due_spares();
        self.report_status();
    }

    fn enforce_deadlines(&mut self) {
        let late = self.calls.iter().filter(|(_, call)| call.has_deadline()).filter_map(|(&id, call)| {
            let (limit, instance) = match call.stage {
                calls::Stage::Running(instance) => (call.timeout, Some(instance)),
                _ => (self.pools.get(&call.pool)?.revision.longest_wait(call.timeout), None),
            };
            (self.now - call.since >= limit).then_some((id, call.pool, limit.as_secs(), instance))
        });
        for (id, pool_id, seconds, instance) in late.collect::<Vec<_>>() {
            let Some(pool) = self.pools.get(&pool_id) else { continue };
            let loading = pool.instances.iter().find(|id| self.instances.get(id).is_some_and(Instance::is_coming));
            match (instance, loading) {
                (Some(instance), _) => {
                    let failure = FailureKind::Timeout.because(format!("the function timed out after {seconds} s"));
                    self.fail(id, &failure);
                    self.stop_work(instance, id);
                }
                (None, Some(&loading)) if !self.has_loaded_instance(pool_id) => {
                    let failure = FailureKind::Load.because(format!("loading timed out after {seconds} s"));
                    self.remove_instance(loading, Some(failure));
                }
                _ => self.fail(id, &FailureKind::Overloaded.because(format!("no instance was free for {seconds} s"))),
            }
        }
    }

    fn last_calls(&self) -> LastCalls<'_> {
        let mut last = LastCalls::new();
        for pool in self.pools.values() {
            let time = last.entry(lineage(pool)).or_default();
            *time = pool.called_at.max(*time);
        }
        last
    }

    /// Whether it has had no call for its function's idle time.
    fn is_stale(&self, instance: &Instance) -> bool {
        let pool = instance.pool.and_then(|id| self.pools.get(&id));
        pool.is_none_or(|pool| self.now - instance.since >= Duration::from_millis(pool.revision.idle_ms))
    }

    fn reap_instances(&mut self) {
        let last_calls = self.last_calls();
        let is_over = |instance: &Instance| {
            let (unused_for, pool) = (self.now - instance.since, instance.pool.and_then(|id| self.pools.get(&id)));
            match (&instance.stage, pool) {
                (Stage::Dying(death), _) => self.now - death.noticed_at >= DEATH_GRACE,
                (_, None) => false,
                _ if !instance.calls.is_empty() => false,
                (Stage::Draining, _) => true,
                _ if !instance.sockets.is_empty() => false,
                // Those who waited for it have left.
                (Stage::Starting | Stage::Loading, Some(pool)) => {
                    pool.queue.is_empty() && unused_for >= pool.revision.longest_wait(Duration::ZERO)
                }
                (Stage::Serving { .. }, Some(pool)) => {
                    self.sidecar.is_none() && self.is_stale(instance)
                        || is_superseded(pool, &last_calls) && unused_for >= SUPERSEDED_IDLE
                }
            }
        };
        let over: Vec<_> = self.instances.iter().filter(|(_, instance)| is_over(instance)).map(|(&id, _)| id).collect();
        for id in over {
            self.bury(id);
            self.remove_instance(id, None);
        }
    }

    fn drop_dormant_pools(&mut self) {
        // Code is kept in the cell's memory.
        let (last_calls, is_tight) = (self.last_calls(), LazyCell::new(|| self.memory_used() > self.memory.limit / 2));
        let dormant = self.pools.iter().filter(|(_, pool)| pool.instances.is_empty() && pool.queue.is_empty());
        let mut dormant: Vec<_> = dormant.collect();
        dormant.sort_by_key(|(_, pool)| Reverse(pool.used_at));
        let is_needless = |rank, pool| rank >= DORMANT_POOLS || is_superseded(pool, &last_calls) || *is_tight;
        let needless = dormant.into_iter().enumerate().filter(|&(rank, (_, pool))| is_needless(rank, pool));
        Vec::from_iter(needless.map(|(_, (&id, _))| id)).into_iter().for_each(|id| self.drop_pool(id));
    }

    fn start_due_spares(&mut self) {
        let now = self.now;
        for (variant, _) in self.spares_due.extract_if(|_, due| *due <= now).collect::<Vec<_>>() {
            if self.launcher.method() != Start::Compiled
                && (self.sidecar.is_none() || self.pools.is_empty())
                && self.spare(&variant).is_none()
                && self.memory_used() < self.memory.limit / 2
                && let Err(error) = self.start_instance(variant, None)
            {
                let message = format!("cannot start a spare instance: {error}");
                self.log.say(&Author::runtime(), Stream::Platform, None, &message);
            }
        }
    }

    fn report_status(&mut self) {
        let status = CellStatus {
            in_use: !self.calls.is_empty() || self.instances.values().any(|instance| !self.is_stale(instance)),
            saturated: self.saturated_at.is_some_and(|at| self.now - at < SATURATION_HOLD),
        };
        if status != self.status {
            self.status = status;
            self.broadcast(&Frame::json(Kind::Status, 0, &status));
        }
    }
}
