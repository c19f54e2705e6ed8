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

pub struct Census {
    /// Shows every process of the cell.
    pub proc_dir: PathBuf,
    /// Tags count down from here. It is random, because cells without namespaces see each other's processes.
    first_tag: u64,
}

/// An instance's process, and those that it has started.
#[derive(Default)]
pub struct Family {
    pub pids: Vec<Pid>,
    /// Processes and threads.
    pub tasks: u64,
}

impl Census {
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

    /// Kills the processes of the instances up to `last_id` that are gone, and says whether there were any.
    pub fn take(&self, last_id: u64, is_alive: impl Fn(InstanceId) -> bool) -> (HashMap<InstanceId, Family>, bool) {
        let (mut families, mut has_strays) = (HashMap::<_, Family>::new(), false);
        let entries = fs::read_dir(&self.proc_dir).into_iter().flatten().flatten();
        for pid in entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)) {
            let number = tag(pid).and_then(|tag| self.first_tag.checked_sub(tag));
            let Some(id) = number.filter(|number| (1..=last_id).contains(number)).map(InstanceId) else { continue };
            if is_alive(id) {
                let family = families.entry(id).or_default();
                family.pids.push(pid);
                family.tasks += self.threads(pid).unwrap_or(1);
            } else {
                has_strays |= process::kill_process(pid, Signal::KILL).is_ok();
            }
        }
        (families, has_strays)
    }

    pub fn read(&self, pid: Pid, file: &str) -> Option<String> {
        fs::read_to_string(self.proc_dir.join(format!("{pid}/{file}"))).ok()
    }

    fn threads(&self, pid: Pid) -> Option<u64> {
        // The fields after the name start with the third, and this is the twentieth.
        self.read(pid, "stat")?.rsplit_once(") ")?.1.split(' ').nth(17)?.parse().ok()
    }
}

/// The library can read only the caller's own limits.
#[expect(unsafe_code)]
fn tag(pid: Pid) -> Option<u64> {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: no new limit is given, and the old one is written to a value of the right type.
    let result = unsafe { libc::prlimit64(pid.as_raw_pid(), libc::RLIMIT_RSS, std::ptr::null(), &raw mut limit) };
    (result == 0).then_some(limit.rlim_max)
}
