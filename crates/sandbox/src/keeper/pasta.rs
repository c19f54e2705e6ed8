//! A cell's way out. `pasta` turns its packets into ordinary sockets of the host's, and needs no privilege for it.

use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::doorbell::Doorbell;
use super::network::{CELL, GATEWAY, RESOLVER};
use crate::error::{Result, SandboxError, Step};

const START_TIMEOUT: Timespec = Timespec { tv_sec: 10, tv_nsec: 0 };

/// A `pasta` that is yet to be started. It takes twice the memory of all the rest of a small cell.
pub struct Pasta {
    program: PathBuf,
    namespace: File,
    doorbell: Doorbell,
}

impl Pasta {
    /// Works only while the cell's process still has its privileges.
    pub fn prepare(program: &Path, cell: Pid, doorbell: Doorbell) -> Result<Self> {
        // Opened here, because `pasta` first gives up the right to look into another process.
        let namespace = File::open(format!("/proc/{cell}/ns/net")).to("open the cell's network namespace")?;
        Ok(Self { program: program.into(), namespace, doorbell })
    }

    /// Readable when the cell may want its way out.
    pub fn doorbell(&self) -> BorrowedFd<'_> {
        self.doorbell.descriptors()[0]
    }

    /// Starts it if the cell does, and says whether it has.
    pub fn answer(&self, platform: &UnixStream) -> Result<bool> {
        let Some(first) = self.doorbell.packets().next() else { return Ok(false) };
        // After a failure, what waits would only ask again at once.
        self.start(platform).inspect_err(|_| self.doorbell.packets().for_each(drop))?;
        [first].into_iter().chain(self.doorbell.packets()).for_each(|packet| self.doorbell.send_on(&packet));
        Ok(true)
    }

    /// Returns once the way out works. `pasta` stays behind in the cell's PID namespace, and so ends with the cell.
    pub fn start(&self, platform: &UnixStream) -> Result<()> {
        let [cell, gateway, resolver] = [CELL, GATEWAY, RESOLVER].map(|address| address.to_string());
        let mut pasta = Command::new(&self.program)
            .args(["--quiet", "--runas", "0", "--config-net", "--no-netns-quit", "--netns", "/proc/self/fd/0"])
            .args(["--ipv4-only", "--address", &cell, "--netmask", "24", "--gateway", &gateway, "--no-dhcp"])
            .args(["--dns-forward", &resolver])
            // By default it joins the cell's ports and the host's, both ways, and makes the gateway the host's loopback.
            .args(["--tcp-ports", "none", "--udp-ports", "none", "--tcp-ns", "none", "--udp-ns", "none", "--no-map-gw"])
            .stdin(self.namespace.try_clone().to("copy a descriptor")?)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .to("run pasta")?;
        // An ordinary user's cell can signal it, and must not hold up its keeper by that.
        let _ = await_exit(&pasta, platform);
        let _ = pasta.kill();
        if pasta.wait().to("wait for pasta")?.success() {
            return Ok(());
        }
        Err(SandboxError::Reported(format!(
            "pasta failed: {}",
            last_words(pasta).unwrap_or("it gave no reason".into())
        )))
    }
}

/// Also returns when that takes too long, or the platform lets go.
fn await_exit(process: &Child, platform: &UnixStream) -> io::Result<usize> {
    let exit = pidfd_open(Pid::from_child(process), PidfdFlags::empty())?;
    Ok(poll(&mut [PollFd::new(&exit, PollFlags::IN), PollFd::new(platform, PollFlags::RDHUP)], Some(&START_TIMEOUT))?)
}

/// It does not wait: a child of the process may hold the pipe open.
fn last_words(process: Child) -> Option<String> {
    let (stderr, mut said) = (process.stderr?, [0; 16 * 1024]);
    rustix::io::ioctl_fionbio(&stderr, true).ok()?;
    let length = rustix::io::read(&stderr, &mut said).ok()?;
    String::from_utf8_lossy(&said[..length]).trim().lines().last().map(String::from)
}
