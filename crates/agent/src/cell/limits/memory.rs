//! The limits on memory: a function's own, and the cell's.

use std::time::Duration;

use tokio::time::Instant;

use crate::cell::Cell;
use crate::cell::deaths::out_of_memory;
use crate::cell::instances::Instance;
use crate::homes::files;
use crate::host::Host;
use crate::memory::Measure;

/// Above this share of the limit the largest instance is killed, before the kernel kills the whole cell.
const MEMORY_PERCENT: u64 = 92;
/// How long the kernel's figures take to show that memory was freed.
const MEMORY_LAG: Duration = Duration::from_millis(200);

impl<H: Host> Cell<H> {
    pub(in crate::cell) fn memory_used(&self) -> u64 {
        self.host.memory_used(self.instances.values().flat_map(Instance::pids))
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
        let has_settled = self.limits.freed_at.is_none_or(|freed_at| self.now - freed_at >= MEMORY_LAG);
        if has_settled && self.memory_used() >= self.settings.memory_bytes / 100 * MEMORY_PERCENT {
            self.stop_largest_instance();
        }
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
        self.scan_processes();
        // What is on its way out may be enough.
        if self.limits.has_orphans || files::is_removing() {
            return;
        }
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
