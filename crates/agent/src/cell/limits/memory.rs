//! The limits on memory: a function's own, and the cell's.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::Instant;

use crate::cell::Cell;
use crate::cell::deaths::out_of_memory;
use crate::cell::instances::Instance;
use crate::homes::files;
use crate::host::Host;
use crate::memory::Measure;

/// Above this share of the limit the largest instance is killed, before the kernel acts. In a pod under cgroup v2, that
/// kills the whole cell.
const MEMORY_PERCENT: u64 = 92;
/// How long the kernel's figures take to show that memory was freed.
const MEMORY_LAG: Duration = Duration::from_millis(200);
/// More than one CPU can fill in a millisecond.
const FASTEST_GROWTH_BYTES: u64 = 4 << 20;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(2);

impl<H: Host> Cell<H> {
    pub(in crate::cell) fn memory_used(&self) -> u64 {
        self.host.memory_used(self.instances.values().flat_map(Instance::pids))
    }

    /// Pauses every instance while the cell is full. Those that grow would otherwise take what is left before the agent
    /// has found the largest, and the kernel has freed its memory.
    pub(super) fn pause_if_needed(&mut self) {
        self.limits.used_bytes = self.memory_used();
        let mut paused = HashSet::new();
        if self.is_full() || self.limits.is_holding_still {
            paused.extend(self.instances.values().flat_map(Instance::pids));
        }
        paused.iter().for_each(|&pid| self.host.pause(pid, true));
        self.limits.paused.difference(&paused).for_each(|&pid| self.host.pause(pid, false));
        self.limits.paused = paused;
    }

    pub(super) fn enforce_memory_limits(&mut self) {
        let over_own_limit = self.instances.iter().find_map(|(&id, instance)| {
            let limit = self.pool_of(instance)?.revision.memory_bytes?;
            self.uses_more_than(instance, limit).then_some((id, limit))
        });
        if let Some((id, limit)) = over_own_limit {
            self.limits.freed_at = Some(self.now);
            return self.remove_instance(id, Some(out_of_memory(limit)));
        }
        if !self.is_full() {
            return;
        }
        // It may find more processes to pause.
        self.scan_processes();
        self.pause_if_needed();
        if self.is_full() && !self.is_freeing_memory() {
            self.stop_largest_instance();
        }
    }

    fn is_full(&self) -> bool {
        self.limits.used_bytes >= self.settings.memory_bytes / 100 * MEMORY_PERCENT
    }

    /// The least time in which functions could take the cell from its last reading to its limit.
    pub(in crate::cell) fn time_to_fill(&self) -> Duration {
        let free_bytes = self.settings.memory_bytes.saturating_sub(self.limits.used_bytes);
        let cpus = self.settings.cpus.max(1) as u64;
        Duration::from_millis(free_bytes / (FASTEST_GROWTH_BYTES * cpus)).max(SHORTEST_INTERVAL)
    }

    /// What is on its way out may be enough.
    fn is_freeing_memory(&self) -> bool {
        let has_just_freed = self.limits.freed_at.is_some_and(|freed_at| self.now - freed_at < MEMORY_LAG);
        has_just_freed || self.limits.has_orphans || files::is_removing()
    }

    fn memory_of(&self, instance: &Instance<H::Process>, measure: Measure) -> u64 {
        instance.pids().map(|pid| self.host.memory_of(pid, measure)).sum()
    }

    fn uses_more_than(&self, instance: &Instance<H::Process>, limit: u64) -> bool {
        if self.memory_of(instance, Measure::Resident) <= limit {
            return false;
        }
        // Forks share pages, which the quick measure counts once for each.
        let has_forks = instance.tree.pids.len() > 1;
        !has_forks || self.memory_of(instance, Measure::Proportional) > limit
    }

    /// An instance counts with all that it has started and its function has written.
    fn stop_largest_instance(&mut self) {
        let written = self.count_files();
        let largest = self.instances.iter().max_by_key(|(_, instance)| {
            let file_bytes = instance.pool.and_then(|pool| written.get(&pool)).map_or(0, |usage| usage.bytes);
            file_bytes + self.memory_of(instance, Measure::WithShared)
        });
        if let Some((&id, _)) = largest {
            self.remove_instance(id, Some(out_of_memory(self.settings.memory_bytes)));
            self.limits.freed_at = Some(Instant::now());
        }
    }
}
