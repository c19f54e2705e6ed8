//! The keeper's watch over a running cell.

use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, Signal, WaitOptions};

use super::pasta::Pasta;

/// The first process of a PID namespace ignores a signal until it has a handler, so the request to stop is repeated.
const REPEAT: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

/// Exits as the agent did, with 128 added to a signal.
pub fn until_the_end(agent: Pid, control: &UnixStream, pasta: Option<Pasta>) -> ExitCode {
    let _ = watch(agent, control, pasta);
    let _ = process::kill_process(agent, Signal::KILL);
    let status = process::waitpid(Some(agent), WaitOptions::empty()).ok().flatten().map(|(_, status)| status);
    kill_orphans();
    let code =
        status.and_then(|status| status.exit_status().or(status.terminating_signal().map(|signal| signal + 128)));
    ExitCode::from(code.unwrap_or(1) as u8)
}

pub fn kill_all(agent: Pid) {
    let _ = process::kill_process(agent, Signal::KILL);
    kill_orphans();
}

/// Returns when the agent has exited or the platform has let go.
fn watch(agent: Pid, mut control: &UnixStream, mut pasta: Option<Pasta>) -> std::io::Result<()> {
    let exit = process::pidfd_open(agent, PidfdFlags::empty())?;
    let mut stopping = false;
    loop {
        let sources = [exit.as_fd(), control.as_fd()].into_iter().chain(pasta.as_ref().map(Pasta::doorbell));
        let mut watched = Vec::from_iter(sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)));
        match poll(&mut watched, stopping.then_some(&REPEAT)) {
            Err(Errno::INTR) => continue,
            polled => polled?,
        };
        let [has_exited, was_told, has_rung] =
            std::array::from_fn(|at| watched.get(at).is_some_and(|watched| !watched.revents().is_empty()));
        if has_exited || was_told && control.read(&mut [0])? == 0 {
            return Ok(());
        }
        stopping |= was_told;
        if stopping {
            process::kill_process(agent, Signal::TERM)?;
        }
        match pasta.as_ref().filter(|_| has_rung).map(|pasta| pasta.answer(control)) {
            Some(Ok(true)) => pasta = None,
            Some(Err(error)) => drop(writeln!(std::io::stderr(), "The cell cannot reach the network: {error}")),
            _ => {}
        }
    }
}

/// A PID namespace ends with its first process. Without one, the cell's processes fall to the keeper one by one.
fn kill_orphans() {
    loop {
        let children = std::fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
        for child in children.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)) {
            let _ = process::kill_process(child, Signal::KILL);
        }
        if children.is_empty() || process::wait(WaitOptions::empty()).is_err() {
            return;
        }
    }
}
