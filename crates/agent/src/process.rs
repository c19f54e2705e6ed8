//! The cell's processes, as the kernel sees them.

use std::time::Duration;
use std::{fs, io};

use procfs::FromRead;
use procfs::process::Stat;
use rustix::process::{self, Pid, Signal, WaitOptions};
use tokio::signal::unix::{SignalKind, signal};

use crate::event::{Event, Events, Exit};

/// Adopts orphans, which is how forked instances become the agent's children, and reports every exit.
pub fn reap_children(events: Events) -> io::Result<()> {
    process::set_child_subreaper(Some(process::getpid()))?;
    let mut exits = signal(SignalKind::child())?;
    meitner_tasks::spawn_essential("child reaper", async move {
        while exits.recv().await.is_some() {
            while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
                let signal = status.terminating_signal().map(Exit::Signal);
                if let Some(exit) = signal.or(status.exit_status().map(Exit::Status)) {
                    let _ = events.send(Event::Exited(pid, exit));
                }
            }
        }
    });
    Ok(())
}

/// Kills an instance and its process group. A [scan](crate::process_table) finds those that have left the group.
pub fn kill_group(pid: Pid) {
    let _ = process::kill_process_group(pid, Signal::KILL);
}

pub fn pause(pid: Pid, is_paused: bool) {
    let _ = process::kill_process(pid, if is_paused { Signal::STOP } else { Signal::CONT });
}

/// A write beyond the limit then fails, and does not end the process. It may run between `fork` and `exec`.
#[expect(unsafe_code)]
pub fn limit_file_size(bytes: u64) -> std::io::Result<()> {
    // SAFETY: this installs no handler, and is safe in a signal handler and so after a fork.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    Ok(process::setrlimit(process::Resource::Fsize, process::Rlimit { current: Some(bytes), maximum: Some(bytes) })?)
}

/// If memory runs out faster than the agent notices, the kernel takes an instance and not the agent.
pub fn prefer_as_oom_victim(pid: Pid) {
    let _ = fs::write(format!("/proc/{pid}/oom_score_adj"), "1000");
}

pub fn read(pid: Pid, file: &str) -> Option<String> {
    fs::read_to_string(format!("/proc/{pid}/{file}")).ok()
}

/// Whether the process is waiting for something other than a CPU.
pub fn is_asleep(pid: Pid) -> bool {
    let Some(stat) = read(pid, "stat") else { return false };
    // The state is the first field after the name.
    stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with('S'))
}

/// Whether no thread of the process can run. One that has gone counts as stopped.
pub fn is_stopped(proc_dir: &std::path::Path, pid: Pid) -> bool {
    let mut threads = fs::read_dir(proc_dir.join(format!("{pid}/task"))).into_iter().flatten().flatten();
    threads.all(|thread| {
        Stat::from_file(thread.path().join("stat")).is_ok_and(|stat| "TtZX".contains(stat.state))
            || !thread.path().exists()
    })
}

/// The processor time of its main thread.
pub fn time_computed(pid: Pid) -> Option<Duration> {
    let stat = Stat::from_file(format!("/proc/{pid}/task/{pid}/stat")).ok()?;
    Some(Duration::from_millis((stat.utime + stat.stime).saturating_mul(1000) / procfs::ticks_per_second()))
}

/// A batch process that wakes waits for a free CPU, and does not interrupt what runs. It gets no less time for that.
#[expect(unsafe_code)]
pub fn schedule_as_batch(pid: Pid, is_batch: bool) {
    let policy = if is_batch { libc::SCHED_BATCH } else { libc::SCHED_OTHER };
    // SAFETY: the kernel only reads the priority, which is all that its `sched_param` holds.
    unsafe { libc::syscall(libc::SYS_sched_setscheduler, pid.as_raw_pid(), policy, &0_i32) };
}
