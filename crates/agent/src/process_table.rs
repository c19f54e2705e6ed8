//! Finds the processes that each instance has started, whatever session or parent they have since.
//!
//! An instance is tagged with a hard limit on its resident set that no other has. Linux does not enforce that limit, every child
//! inherits it, and the [filters](crate::homes::Filters) keep it from being changed. Unlike a cgroup, this needs no privilege.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{fs, io};

use rustix::process::{self, Pid, Resource, Rlimit, Signal};

use crate::event::InstanceId;

/// Far above any real memory, for the programs that read the limit.
const HIGHEST_TAG: u64 = 1 << 62;

pub struct ProcessTable {
    /// Shows every process of the cell.
    pub proc_dir: PathBuf,
    /// Tags count down from here. It is random, because cells without namespaces see each other's processes.
    first_tag: u64,
}

/// An instance's process, and those that it has started.
#[derive(Default)]
pub struct ProcessTree {
    pub pids: Vec<Pid>,
    /// Processes and threads.
    pub tasks: u64,
}

#[derive(Default)]
pub struct Scan {
    pub trees: HashMap<InstanceId, ProcessTree>,
    /// It found processes of instances that are gone.
    pub has_orphans: bool,
}

impl ProcessTable {
    pub fn new(proc_dir: PathBuf) -> io::Result<Self> {
        let highest = process::getrlimit(Resource::Rss).maximum.map_or(HIGHEST_TAG, |most| most.min(HIGHEST_TAG));
        let random = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self { proc_dir, first_tag: highest - random % (highest / 2 + 1) })
    }

    pub fn tag_of(&self, id: InstanceId) -> Rlimit {
        let tag = Some(self.first_tag.saturating_sub(id.0));
        Rlimit { current: tag, maximum: tag }
    }

    /// For a process that a zygote has forked, before it gets any code.
    pub fn tag(&self, pid: Pid, id: InstanceId) {
        let _ = process::prlimit(Some(pid), Resource::Rss, self.tag_of(id));
    }

    /// Also kills the processes of the instances up to `last_id` that are gone.
    pub fn scan(&self, last_id: u64, is_alive: impl Fn(InstanceId) -> bool) -> Scan {
        let mut scan = Scan::default();
        let entries = fs::read_dir(&self.proc_dir).into_iter().flatten().flatten();
        for pid in entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)) {
            let Some(id) = self.instance_of(pid, last_id) else { continue };
            if is_alive(id) {
                let tree = scan.trees.entry(id).or_default();
                tree.pids.push(pid);
                tree.tasks += self.threads(pid).unwrap_or(1);
            } else {
                scan.has_orphans |= process::kill_process(pid, Signal::KILL).is_ok();
            }
        }
        scan
    }

    fn instance_of(&self, pid: Pid, last_id: u64) -> Option<InstanceId> {
        let number = self.first_tag.checked_sub(read_tag(pid)?)?;
        (1..=last_id).contains(&number).then_some(InstanceId(number))
    }

    pub fn read(&self, pid: Pid, file: &str) -> Option<String> {
        fs::read_to_string(self.proc_dir.join(format!("{pid}/{file}"))).ok()
    }

    fn threads(&self, pid: Pid) -> Option<u64> {
        let stat = self.read(pid, "stat")?;
        let (_, after_name) = stat.rsplit_once(") ")?;
        // The fields after the name start with the third, and this is the twentieth.
        after_name.split(' ').nth(17)?.parse().ok()
    }
}

/// The library can read only the caller's own limits.
#[expect(unsafe_code)]
fn read_tag(pid: Pid) -> Option<u64> {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: no new limit is given, and the old one is written to a value of the right type.
    let result = unsafe { libc::prlimit64(pid.as_raw_pid(), libc::RLIMIT_RSS, std::ptr::null(), &raw mut limit) };
    (result == 0).then_some(limit.rlim_max)
}
