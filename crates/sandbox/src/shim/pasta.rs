//! A cell's way out. `pasta` turns its packets into ordinary sockets of the host's, and needs no privilege for it.

use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::network::{CELL, GATEWAY, RESOLVER};
use super::standby_device::StandbyDevice;
use crate::error::{Result, SandboxError, Step};

const START_TIMEOUT: Timespec = Timespec { tv_sec: 10, tv_nsec: 0 };

/// A `pasta` that starts with the cell's first packet, because it takes twice the memory of all the rest of a small cell.
pub struct LazyNetwork {
    program: PathBuf,
    namespace: File,
    device: StandbyDevice,
}

impl LazyNetwork {
    /// Works only while the cell's process still has its privileges.
    pub fn prepare(program: &Path, cell: Pid, device: StandbyDevice) -> Result<Self> {
        // Opened here, because `pasta` first gives up the right to look into another process.
        let namespace = File::open(format!("/proc/{cell}/ns/net")).step("open the cell's network namespace")?;
        Ok(Self { program: program.into(), namespace, device })
    }

    /// Readable when the cell may want its way out.
    pub fn demand(&self) -> BorrowedFd<'_> {
        self.device.descriptors()[0]
    }

    /// Starts `pasta` if the cell has sent a packet, and says whether it has.
    pub fn start_if_wanted(&self, platform: &UnixStream) -> Result<bool> {
        let Some(first) = self.device.packets().next() else { return Ok(false) };
        if let Err(error) = self.start(platform) {
            // The packets that wait are discarded, or they would ask for another attempt at once.
            for _discarded in self.device.packets() {}
            return Err(error);
        }
        self.device.forward(&first);
        for packet in self.device.packets() {
            self.device.forward(&packet);
        }
        Ok(true)
    }

    /// Returns once the way out works. `pasta` stays behind in the cell's PID namespace, and so ends with the cell.
    pub fn start(&self, platform: &UnixStream) -> Result<()> {
        let cell = CELL.to_string();
        let gateway = GATEWAY.to_string();
        let resolver = RESOLVER.to_string();
        let mut pasta = Command::new(&self.program)
            .args(["--quiet", "--runas", "0", "--config-net", "--no-netns-quit", "--netns", "/proc/self/fd/0"])
            .args(["--ipv4-only", "--address", &cell, "--netmask", "24", "--gateway", &gateway, "--no-dhcp"])
            .args(["--dns-forward", &resolver])
            // By default it joins the cell's ports and the host's, both ways, and makes the gateway the host's loopback.
            .args(["--tcp-ports", "none", "--udp-ports", "none", "--tcp-ns", "none", "--udp-ns", "none", "--no-map-gw"])
            .stdin(self.namespace.try_clone().step("copy a descriptor")?)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .step("run pasta")?;
        // An ordinary user's cell can signal it, and must not hold up its shim by that.
        let _ = await_exit(&pasta, platform);
        let _ = pasta.kill();
        if pasta.wait().step("wait for pasta")?.success() {
            return Ok(());
        }
        Err(SandboxError::PastaFailed { last_line: last_line_of_stderr(pasta) })
    }
}

/// Also returns when that takes too long, or the platform lets go.
fn await_exit(process: &Child, platform: &UnixStream) -> io::Result<usize> {
    let exit = pidfd_open(Pid::from_child(process), PidfdFlags::empty())?;
    Ok(poll(&mut [PollFd::new(&exit, PollFlags::IN), PollFd::new(platform, PollFlags::RDHUP)], Some(&START_TIMEOUT))?)
}

/// It does not wait: a child of the process may hold the pipe open.
fn last_line_of_stderr(process: Child) -> Option<String> {
    let stderr = process.stderr?;
    let mut said = [0; 16 * 1024];
    rustix::io::ioctl_fionbio(&stderr, true).ok()?;
    let length = rustix::io::read(&stderr, &mut said).ok()?;
    String::from_utf8_lossy(&said[..length]).trim().lines().last().map(String::from)
}
