//! How much memory the cell uses, not counting the page cache, which the kernel can take back.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::process::Pid;

use crate::census::Census;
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
pub fn resident(census: &Census, pid: Pid) -> u64 {
    let statm = census.read(pid, "statm").unwrap_or_default();
    let pages = |column| statm.split(' ').nth(column).and_then(|pages| pages.parse::<u64>().ok()).unwrap_or(0);
    pages(1).saturating_sub(pages(2)) * rustix::param::page_size() as u64
}

/// With the shared memory that it has mapped.
pub fn held(census: &Census, pid: Pid) -> u64 {
    resident(census, pid) + (sum(&census.read(pid, "status").unwrap_or_default(), &["RssShmem:"]) << 10)
}

/// Counts a share of each page that other processes have too. It is much slower to read.
pub fn proportional(census: &Census, pid: Pid) -> u64 {
    let exact = census.read(pid, "smaps_rollup").map(|table| sum(&table, &["Pss_Anon:", "Pss_Shmem:"]) << 10);
    exact.filter(|&bytes| bytes > 0).unwrap_or_else(|| resident(census, pid))
}

/// What is in the files that these processes hold open, and that are in no folder.
pub fn in_unnamed_files(census: &Census, pids: impl Iterator<Item = Pid>) -> u64 {
    let open =
        pids.flat_map(|pid| fs::read_dir(census.proc_dir.join(format!("{pid}/fd"))).into_iter().flatten().flatten());
    let unnamed = open.filter_map(|entry| fs::metadata(entry.path()).ok()).filter(|it| it.is_file() && it.nlink() == 0);
    let sizes: HashMap<_, _> = unnamed.map(|file| ((file.dev(), file.ino()), file.blocks() * 512)).collect();
    sizes.values().sum()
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

    /// `pids` is used only where there is no cgroup to ask.
    pub fn used(&self, census: &Census, pids: impl Iterator<Item = Pid> + Clone) -> u64 {
        if let Some(stat) = self.cgroup_file("memory.stat") {
            // Cgroup v2 calls it `anon` and v1 `rss`.
            return sum(&stat, &["anon", "rss", "shmem"]);
        }
        match pids.clone().map(|pid| resident(census, pid)).sum() {
            at_most if at_most < self.limit / 2 => at_most,
            _ => pids.map(|pid| proportional(census, pid)).sum(),
        }
    }

    /// How many processes the kernel has killed for lack of memory.
    pub fn oom_kills(&self) -> u64 {
        let table = self.cgroup_file("memory.events").or_else(|| self.cgroup_file("memory.oom_control"));
        sum(&table.unwrap_or_default(), &["oom_kill"])
    }
}
