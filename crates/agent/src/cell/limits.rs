//! Holds each function to its share of the cell's memory, scratch space and processes, so that none is stopped for another's sake.

use std::collections::HashMap;
use std::sync::Weak;
use std::time::{Duration, Instant};

use meitner_wire::{Failure, FailureKind};
use rustix::process::Pid;

use super::Cell;
use super::instances::{Instance, out_of_memory};
use crate::event::{InstanceId, PoolId};
use crate::headroom::is_at_process_limit;
use crate::homes::files::{self, MAX_DEPTH, MAX_FILES, Usage};
use crate::homes::{Homes, WORK};
use crate::memory;

/// Above this share of the limit the largest instance is killed, before the kernel kills the whole cell.
const MEMORY_PERCENT: u64 = 92;
const MEMORY_LAG: Duration = Duration::from_millis(200);
/// A function's files may take a quarter of the cell's memory, and those of all functions this share. Their volume holds half.
const ALL_FILES_PERCENT: u64 = 44;
const CENSUS_INTERVAL: Duration = Duration::from_millis(100);
/// After counting processes or files, the agent does other things for this many times as long.
const REST: u32 = 20;
/// An instance with more processes and threads than this has started some of its own.
const ORDINARY_TASKS: u64 = 32;
/// How long an instance may keep the cell at its limit of processes, while no other function is waiting to start.
const CROWDING_GRACE: Duration = Duration::from_secs(1);

pub struct Limits {
    pub census_due: Instant,
    /// Processes of instances that are gone were still there at the last census, or have not been looked for.
    pub has_strays: bool,
    /// Some instance has processes besides its own, which may grow while no call runs.
    pub has_helpers: bool,
    files_due: Instant,
    /// What the volumes held when files were last counted.
    volumes: [Usage; 2],
    /// When memory was last freed; the kernel's figures lag behind.
    relieved_at: Option<Instant>,
    /// The most processes and threads with which the cell has been seen to have room for more.
    proven_tasks: u64,
    /// When the cell was last at its limit of processes because of one instance, and that instance's pool.
    crowded: Option<(Instant, Option<PoolId>)>,
}

impl Limits {
    pub fn new(now: Instant) -> Self {
        Self {
            census_due: now,
            has_strays: false,
            has_helpers: false,
            files_due: now,
            volumes: Default::default(),
            relieved_at: None,
            proven_tasks: 0,
            crowded: None,
        }
    }
}

impl Instance {
    /// Its own process, and those that the last census found.
    pub fn pids(&self) -> impl Iterator<Item = Pid> + Clone {
        let helpers = self.family.pids.iter().copied().filter(|&pid| Some(pid) != self.process.pid);
        self.process.pid.into_iter().chain(helpers)
    }
}

impl Cell {
    pub(super) fn enforce_limits(&mut self) {
        if self.now >= self.limits.census_due {
            self.take_census();
            self.watch_processes();
        }
        self.watch_files();
        self.watch_memory();
        if self.limits.has_strays {
            self.take_census();
        }
    }

    fn take_census(&mut self) {
        let started = Instant::now();
        let (mut families, has_strays) = self.launcher.census.take(self.last_id, |id| self.instances.contains_key(&id));
        self.limits.has_strays = has_strays;
        self.limits.has_helpers = families.values().any(|family| family.pids.len() > 1);
        self.instances.iter_mut().for_each(|(id, instance)| instance.family = families.remove(id).unwrap_or_default());
        self.limits.census_due = self.now + CENSUS_INTERVAL.max(started.elapsed() * REST);
    }

    fn watch_memory(&mut self) {
        let census = &self.launcher.census;
        let over_own_limit = self.instances.iter().find_map(|(&id, instance)| {
            let limit = self.pools.get(&instance.pool?)?.revision.memory_bytes?;
            let is_over = instance.pids().map(|pid| memory::resident(census, pid)).sum::<u64>() > limit
                // Forks share pages, which that counts once for each.
                && (instance.family.pids.len() <= 1
                    || instance.pids().map(|pid| memory::proportional(census, pid)).sum::<u64>() > limit);
            is_over.then_some((id, limit))
        });
        if let Some((id, limit)) = over_own_limit {
            self.limits.relieved_at = Some(self.now);
            return self.remove_instance(id, Some(out_of_memory(limit)));
        }
        let has_settled = self.limits.relieved_at.is_none_or(|at| self.now - at >= MEMORY_LAG);
        if has_settled && self.memory_used() >= self.memory.limit / 100 * MEMORY_PERCENT {
            self.relieve_memory();
        }
    }

    /// Stops the instance that holds most, with all that it has started and its function has written.
    fn relieve_memory(&mut self) {
        self.take_census();
        // What is on its way out may be enough.
        if self.limits.has_strays || files::is_removing() {
            return;
        }
        let written = self.count_files();
        let weight = |instance: &Instance| {
            let files = instance.pool.and_then(|pool| written.get(&pool)).map_or(0, |usage| usage.bytes);
            files + instance.pids().map(|pid| memory::held(&self.launcher.census, pid)).sum::<u64>()
        };
        if let Some((&id, _)) = self.instances.iter().max_by_key(|(_, instance)| weight(instance)) {
            self.remove_instance(id, Some(out_of_memory(self.memory.limit)));
            self.limits.relieved_at = Some(Instant::now());
        }
    }

    /// What each pool with instances has written: in its scratch folders, beside its code, and to files without a name.
    fn count_files(&self) -> HashMap<PoolId, Usage> {
        let counted = self.pools.iter().filter_map(|(&id, pool)| {
            let (home, code) = (pool.home.upgrade()?, pool.code.as_ref()?);
            let beside_code = files::measure(&code.folder.join(WORK), code.usage.files + MAX_FILES).minus(code.usage);
            let pids = pool.instances.iter().filter_map(|id| self.instances.get(id)).flat_map(Instance::pids);
            let unnamed = Usage { bytes: memory::in_unnamed_files(&self.launcher.census, pids), files: 0 };
            Some((id, files::measure(home.scratch(), MAX_FILES).plus(beside_code).plus(unnamed)))
        });
        counted.collect()
    }

    fn watch_files(&mut self) {
        let Some(volumes) = self.launcher.homes.as_ref().map(Homes::roots) else { return };
        let (volumes, most_bytes) = (volumes.map(Usage::of_volume), self.memory.limit / 4);
        let is_too_much = |usage: Usage| usage.bytes > most_bytes || usage.files > MAX_FILES;
        if !is_too_much(volumes[0].plus(volumes[1]))
            || volumes == self.limits.volumes
            || self.now < self.limits.files_due
        {
            return;
        }
        let started = Instant::now();
        let written = self.count_files();
        (self.limits.volumes, self.limits.files_due) = (volumes, self.now + started.elapsed() * REST);

        let all = written.values().fold(Usage::default(), |all, &usage| all.plus(usage));
        let over_own_limit = written.iter().find(|&(_, &usage)| is_too_much(usage));
        let (pool, cause) = match over_own_limit {
            Some((&pool, usage)) if usage.bytes > most_bytes => {
                (Some(pool), format!("its files in /tmp and elsewhere take more than {} MiB", most_bytes >> 20))
            }
            Some((&pool, _)) => {
                (Some(pool), format!("it has made more than {MAX_FILES} files, or nested folders {MAX_DEPTH} deep"))
            }
            None if all.bytes > self.memory.limit / 100 * ALL_FILES_PERCENT => {
                let largest = written.iter().max_by_key(|(_, usage)| usage.bytes).map(|(&pool, _)| pool);
                (largest, "the cell's /tmp is nearly full, and its files take most of that".into())
            }
            None if all.files > 3 * MAX_FILES => {
                let largest = written.iter().max_by_key(|(_, usage)| usage.files).map(|(&pool, _)| pool);
                (largest, "the cell's /tmp has nearly all the files that it can hold, and most are its own".into())
            }
            None => return,
        };
        let failure = FailureKind::OutOfMemory.because(format!("the function ran out of scratch space: {cause}"));
        pool.into_iter().for_each(|pool| self.clear_out(pool, &failure));
    }

    /// Stops all of a pool's instances, and so removes its files. Its code is fetched anew, without what was written beside it.
    fn clear_out(&mut self, id: PoolId, failure: &Failure) {
        let Some(pool) = self.pools.get_mut(&id) else { return };
        pool.home = Weak::new();
        let instances = pool.instances.clone();
        self.outdate(id);
        instances.into_iter().for_each(|instance| self.remove_instance(instance, Some(failure.clone())));
        self.limits.relieved_at = Some(self.now);
    }

    /// The instance that has most processes and threads, if that is more than its runtime needs.
    fn most_prolific(&self) -> Option<(InstanceId, &Instance)> {
        let most = self.instances.iter().max_by_key(|(_, instance)| instance.family.tasks);
        most.filter(|(_, instance)| instance.family.tasks > ORDINARY_TASKS).map(|(&id, instance)| (id, instance))
    }

    /// An instance that takes the cell to its limit is told so in its log, and is stopped if it stays there.
    fn watch_processes(&mut self) {
        let tasks = self.instances.values().map(|instance| instance.family.tasks).sum();
        let Some((id, instance)) = self.most_prolific() else { return };
        let (pool, call, failure) = (instance.pool, instance.calls.first().copied(), too_many_processes(instance));
        let is_crowded = tasks > self.limits.proven_tasks && is_at_process_limit();
        let Some(instance) = self.instances.get_mut(&id) else { return };
        if !is_crowded {
            instance.crowding_since = None;
            self.limits.proven_tasks = self.limits.proven_tasks.max(tasks);
            return;
        }
        self.limits.crowded = Some((self.now, pool));
        match instance.crowding_since {
            Some(since) if self.now - since >= CROWDING_GRACE => self.remove_instance(id, Some(failure)),
            Some(_) => {}
            None => {
                instance.crowding_since = Some(self.now);
                pool.into_iter().for_each(|pool| self.report(pool, call, &failure.message));
            }
        }
    }

    /// Says whether the limit of processes explains why an instance of this pool has died or could not start.
    pub(super) fn blame_process_limit(&mut self, pool: Option<PoolId>, dying: Option<InstanceId>) -> Blame {
        if !is_at_process_limit() {
            // Those that took the room may have gone since.
            return match self.limits.crowded.filter(|(at, _)| self.now - *at < CROWDING_GRACE) {
                Some((_, culprit)) if culprit != pool => Blame::Sibling,
                _ => self.instance_at_limit(dying),
            };
        }
        self.take_census();
        match self.most_prolific().map(|(id, instance)| (id, instance.pool, too_many_processes(instance))) {
            Some((_, culprit, failure)) if culprit == pool => Blame::Itself(failure),
            Some((id, culprit, failure)) => {
                self.limits.crowded = Some((self.now, culprit));
                self.remove_instance(id, Some(failure));
                self.take_census();
                Blame::Sibling
            }
            None if self.limits.has_strays => Blame::Sibling,
            None => {
                Blame::Itself(FailureKind::Crash.because("the cell has reached its limit of processes and threads"))
            }
        }
    }

    fn instance_at_limit(&self, id: Option<InstanceId>) -> Blame {
        let crowding = id.and_then(|id| self.instances.get(&id)).filter(|instance| instance.crowding_since.is_some());
        crowding.map_or(Blame::Nobody, |instance| Blame::Itself(too_many_processes(instance)))
    }
}

pub enum Blame {
    Nobody,
    Itself(Failure),
    /// Which has been stopped, so that another attempt will find room.
    Sibling,
}

fn too_many_processes(instance: &Instance) -> Failure {
    let tasks = instance.family.tasks;
    FailureKind::Crash.because(format!("the function reached its cell's limit of processes and threads, with {tasks}"))
}
