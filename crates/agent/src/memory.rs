//! How much memory the cell uses, not counting the page cache, which the kernel can take back.

use std::fs;
use std::path::PathBuf;

use rustix::process::Pid;

use crate::process;

pub struct Memory {
    pub limit: u64,
    cgroup: Option<PathBuf>,
}

/// The sum of the named rows of a table such as `memory.stat`.
fn sum(table: &str, rows: &[&str]) -> u64 {
    let value = |line: &str| {
        let mut words = line.split_whitespace();
        rows.contains(&words.next()?).then(|| words.next()?.parse::<u64>().ok())?
    };
    table.lines().filter_map(value).sum()
}

/// Counts in full what the process still shares with its zygote.
pub fn resident(pid: Pid) -> u64 {
    let statm = process::read(pid, "statm").unwrap_or_default();
    let pages = |column| statm.split(' ').nth(column).and_then(|pages| pages.parse::<u64>().ok()).unwrap_or(0);
    pages(1).saturating_sub(pages(2)) * rustix::param::page_size() as u64
}

/// The most that the process has ever had resident, libraries and what it shares with its zygote included.
pub fn peak(pid: Pid) -> u64 {
    sum(&process::read(pid, "status").unwrap_or_default(), &["VmHWM:"]) << 10
}

impl Memory {
    pub fn new(limit: u64, cgroup: Option<PathBuf>) -> Self {
        Self { limit, cgroup }
    }

    fn cgroup_file(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.cgroup.as_ref()?.join(name)).ok()
    }

    /// `instances` is used only where there is no cgroup to ask.
    pub fn used(&self, instances: impl Iterator<Item = Pid> + Clone) -> u64 {
        if let Some(stat) = self.cgroup_file("memory.stat") {
            // Cgroup v2 calls it `anon` and v1 `rss`.
            return sum(&stat, &["anon", "rss", "shmem"]);
        }
        match instances.clone().map(resident).sum() {
            at_most if at_most < self.limit / 2 => at_most,
            // Exact, and much slower to read.
            _ => {
                instances.filter_map(|pid| process::read(pid, "smaps_rollup")).map(|it| sum(&it, &["Pss:"]) << 10).sum()
            }
        }
    }

    /// How many processes the kernel has killed for lack of memory.
    pub fn oom_kills(&self) -> u64 {
        let table = self.cgroup_file("memory.events").or_else(|| self.cgroup_file("memory.oom_control"));
        sum(&table.unwrap_or_default(), &["oom_kill"])
    }
}
