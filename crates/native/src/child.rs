use std::io;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// Dropping it kills a process and those that it started.
pub struct Family(Option<Pid>);

impl Family {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let child = command.process_group(0).spawn()?;
        let leader = child.id().and_then(|id| Pid::from_raw(id as i32));
        Ok((child, Self(leader)))
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        let _ = self.0.map(|leader| kill_process_group(leader, Signal::KILL));
    }
}
