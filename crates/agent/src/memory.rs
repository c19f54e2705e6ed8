//! How much memory the cell uses, not counting the page cache, which the kernel can take back.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::process::Pid;

use crate::process;
use crate::process_table::ProcessTable;

const BLOCK_BYTES: u64 = 512;

/// A way to count one process's memory.
#[derive(Clone, Copy)]
pub enum Measure {
    /// Counts in full what the process still shares with its zygote.
    Resident,
    /// The same, with the shared memory that it has mapped.
    WithShared,
    /// Counts a share of each page that other processes have too. It is much slower to read.
    Proportional,
    /// The most that it has ever had resident, libraries and what it shares with its zygote included.
    Peak,
}

pub struct CellMemory {
    limit: u64,
    cgroup: Option<PathBuf>,
}

/// The sum of the named rows of a table such as `memory.stat`.
fn sum(table: &str, rows: &[&str]) -> u64 {
    let value = |line: &str| {
        let mut words = line.split_whitespace();
        if !rows.contains(&words.next()?) {
            return None;
        }
        words.next()?.parse::<u64>().ok()
    };
    table.lines().filter_map(value).sum()
}

/// The same in bytes, for a table in KiB that may have been unreadable.
fn sum_kib(table: Option<String>, rows: &[&str]) -> u64 {
    sum(&table.unwrap_or_default(), rows) << 10
}

pub fn of_process(processes: &ProcessTable, pid: Pid, measure: Measure) -> u64 {
    match measure {
        Measure::Resident => resident(processes, pid),
        Measure::WithShared => resident(processes, pid) + sum_kib(processes.read(pid, "status"), &["RssShmem:"]),
        Measure::Proportional => proportional(processes, pid),
        Measure::Peak => sum_kib(process::read(pid, "status"), &["VmHWM:"]),
    }
}

fn resident(processes: &ProcessTable, pid: Pid) -> u64 {
    let statm = processes.read(pid, "statm").unwrap_or_default();
    let pages = |column| statm.split(' ').nth(column).and_then(|pages| pages.parse::<u64>().ok()).unwrap_or(0);
    // All that are resident, less those of files and of shared memory.
    pages(1).saturating_sub(pages(2)) * rustix::param::page_size() as u64
}

fn proportional(processes: &ProcessTable, pid: Pid) -> u64 {
    match sum_kib(processes.read(pid, "smaps_rollup"), &["Pss_Anon:", "Pss_Shmem:"]) {
        0 => resident(processes, pid),
        bytes => bytes,
    }
}

/// What is in the files that these processes hold open, and that are in no folder.
pub fn in_unnamed_files(processes: &ProcessTable, pids: impl Iterator<Item = Pid>) -> u64 {
    // By device and inode, because a file may be open many times.
    let mut sizes = HashMap::new();
    for pid in pids {
        let Ok(descriptors) = fs::read_dir(processes.proc_dir.join(format!("{pid}/fd"))) else { continue };
        for descriptor in descriptors.flatten() {
            if let Ok(file) = fs::metadata(descriptor.path())
                && file.is_file()
                && file.nlink() == 0
            {
                sizes.insert((file.dev(), file.ino()), file.blocks() * BLOCK_BYTES);
            }
        }
    }
    sizes.values().sum()
}

impl CellMemory {
    pub fn new(limit: u64, cgroup: Option<PathBuf>) -> Self {
        Self { limit, cgroup }
    }

    fn cgroup_file(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.cgroup.as_ref()?.join(name)).ok()
    }

    /// `pids` is used only where there is no cgroup to ask.
    pub fn used(&self, processes: &ProcessTable, pids: impl Iterator<Item = Pid> + Clone) -> u64 {
        if let Some(stat) = self.cgroup_file("memory.stat") {
            // Cgroup v2 calls it `anon` and v1 `rss`.
            return sum(&stat, &["anon", "rss", "shmem"]);
        }
        let upper_bound = pids.clone().map(|pid| resident(processes, pid)).sum();
        if upper_bound < self.limit / 2 {
            return upper_bound;
        }
        pids.map(|pid| proportional(processes, pid)).sum()
    }

    /// How many processes the kernel has killed for lack of memory.
    pub fn oom_kills(&self) -> u64 {
        let table = self.cgroup_file("memory.events").or_else(|| self.cgroup_file("memory.oom_control"));
        sum(&table.unwrap_or_default(), &["oom_kill"])
    }
}
