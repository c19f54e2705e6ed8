//! The limits on the files that functions write.

use std::collections::HashMap;
use std::sync::Weak;

use meitner_wire::{Failure, FailureKind};
use tokio::time::Instant;

use super::REST_FACTOR;
use crate::cell::Cell;
use crate::cell::instances::Instance;
use crate::cell::pools::Pool;
use crate::event::PoolId;
use crate::homes::files::{self, MAX_DEPTH, MAX_FILES, Usage};
use crate::host::Host;

/// The files of all functions may take this share of the cell's memory. Their volume holds half.
const ALL_FILES_PERCENT: u64 = 44;
const MAX_FILES_OF_ALL: u64 = 3 * MAX_FILES;

/// What tells when files must be counted again.
#[derive(Default)]
pub struct FileState {
    /// What the scratch volume held at the last count.
    scratch_volume: Usage,
    /// The most that a function had written then.
    most_written: Usage,
    /// What the disk held at the last upkeep. Others write to it too, so only its growth since the count says anything.
    disk: Option<Usage>,
    disk_growth: Usage,
}

/// The limit that is broken.
#[derive(Debug, PartialEq, thiserror::Error)]
enum Excess {
    #[error("its files in /tmp and elsewhere take more than {limit_mib} MiB")]
    OwnBytes { limit_mib: u64 },
    #[error("it has made more than {MAX_FILES} files, or nested folders {MAX_DEPTH} deep")]
    OwnFiles,
    #[error("the cell's /tmp is nearly full, and its files take most of that")]
    CellBytes,
    #[error("the cell's /tmp has nearly all the files that it can hold, and most are its own")]
    CellFiles,
}

fn own_excess(usage: Usage, memory_bytes: u64) -> Option<Excess> {
    let limit_bytes = memory_bytes / 4;
    if usage.bytes > limit_bytes {
        Some(Excess::OwnBytes { limit_mib: limit_bytes >> 20 })
    } else if usage.files > MAX_FILES {
        Some(Excess::OwnFiles)
    } else {
        None
    }
}

/// The pool that must lose its files, if any.
fn find_excess(written: &HashMap<PoolId, Usage>, memory_bytes: u64) -> Option<(PoolId, Excess)> {
    for (&pool, &usage) in written {
        if let Some(excess) = own_excess(usage, memory_bytes) {
            return Some((pool, excess));
        }
    }
    let total = written.values().copied().fold(Usage::default(), Usage::plus);
    if total.bytes > memory_bytes / 100 * ALL_FILES_PERCENT {
        let (&largest, _) = written.iter().max_by_key(|(_, usage)| usage.bytes)?;
        Some((largest, Excess::CellBytes))
    } else if total.files > MAX_FILES_OF_ALL {
        let (&largest, _) = written.iter().max_by_key(|(_, usage)| usage.files)?;
        Some((largest, Excess::CellFiles))
    } else {
        None
    }
}

impl<H: Host> Cell<H> {
    pub(super) fn enforce_scratch_limits(&mut self) {
        let Some(homes) = self.host.homes() else { return };
        let in_memory = Usage::of_volume(homes.scratch_dir());
        let on_disk = Usage::of_volume(homes.code_dir());
        let files = &mut self.limits.files;
        files.disk_growth = files.disk_growth.plus(on_disk.minus(files.disk.unwrap_or(on_disk)));
        files.disk = Some(on_disk);
        // Counting is slow. It waits until the volumes have changed, and may hold more than one function may.
        let most = in_memory.plus(files.most_written).plus(files.disk_growth);
        let has_changed = in_memory != files.scratch_volume || files.disk_growth != Usage::default();
        if own_excess(most, self.settings.memory_bytes).is_none() || !has_changed || self.now < self.limits.files_due {
            return;
        }
        let started = Instant::now();
        let written = self.count_files();
        let most_written = written.values().copied().fold(Usage::default(), Usage::most);
        self.limits.files =
            FileState { scratch_volume: in_memory, disk: Some(on_disk), disk_growth: Usage::default(), most_written };
        self.limits.files_due = self.now + started.elapsed() * REST_FACTOR;

        if let Some((pool, excess)) = find_excess(&written, self.settings.memory_bytes) {
            let failure = FailureKind::OutOfMemory.because(format!("the function ran out of scratch space: {excess}"));
            self.stop_and_remove_files(pool, &failure);
        }
    }

    /// What each pool with instances has written.
    pub(super) fn count_files(&self) -> HashMap<PoolId, Usage> {
        self.pools.iter().filter_map(|(&id, pool)| Some((id, self.written_by(pool)?))).collect()
    }

    fn written_by(&self, pool: &Pool) -> Option<Usage> {
        let home = pool.home.upgrade()?;
        let code = pool.code.as_ref()?;
        let beside_code = files::measure(&code.folders.on_disk, code.usage.files + MAX_FILES).minus(code.usage);
        let pids = self.instances_of(pool).flat_map(Instance::pids);
        let unnamed = Usage { bytes: self.host.unnamed_file_bytes(pids), files: 0 };
        let in_scratch = files::measure(&home.scratch(), MAX_FILES);
        Some(in_scratch.plus(beside_code).plus(unnamed))
    }

    /// A pool's files go with its last instance. Its code is fetched anew, without what was written beside it.
    fn stop_and_remove_files(&mut self, id: PoolId, failure: &Failure) {
        let Some(pool) = self.pools.get_mut(&id) else { return };
        pool.home = Weak::new();
        let instances = pool.instances.clone();
        self.outdate(id);
        for instance in instances {
            self.remove_instance(instance, Some(failure.clone()));
        }
        self.limits.freed_at = Some(self.now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In a cell of 100 MiB. Pools are numbered from 0, and each has written so many MiB and so many files.
    fn excess(written: &[(u64, u64)]) -> Option<(PoolId, Excess)> {
        let usages = written.iter().map(|&(mib, files)| Usage { bytes: mib << 20, files });
        find_excess(&(0..).map(PoolId).zip(usages).collect(), 100 << 20)
    }

    #[test]
    fn a_function_may_write_a_quarter_of_the_memory_in_65536_files() {
        assert_eq!(excess(&[(25, 65_536), (1, 1)]), None);
        assert_eq!(excess(&[(1, 1), (26, 1)]), Some((PoolId(1), Excess::OwnBytes { limit_mib: 25 })));
        assert_eq!(excess(&[(1, 65_537), (25, 1)]), Some((PoolId(0), Excess::OwnFiles)));
    }

    #[test]
    fn when_all_together_write_too_much_the_one_that_has_most_gives_way() {
        assert_eq!(excess(&[(21, 1), (23, 1)]), None);
        assert_eq!(excess(&[(22, 9), (23, 1)]), Some((PoolId(1), Excess::CellBytes)));
        let many_files = [(9, 50_000), (1, 60_000), (1, 50_000), (1, 50_000)];
        assert_eq!(excess(&many_files), Some((PoolId(1), Excess::CellFiles)));
    }
}
