//! The shim: a fresh, single-threaded process that builds one cell and stays outside it.
//!
//! ```text
//! platform ── shim ── agent (PID 1 of the cell) ── zygotes, instances, pasta
//! ```

mod dns;
mod files;
mod firewall;
mod identity;
mod landlock_rules;
mod monitor;
mod network;
mod pasta;
mod seccomp;
mod separation;
mod standby_device;
mod syscalls;
mod traffic;

use std::io::{self, BufRead, BufReader, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::ExitCode;

pub(crate) use identity::{NOBODY, host_user};
pub(crate) use landlock_rules::has_landlock;
use meitner_wire::{AgentConfig, Start};
use network::{Families, WayOut};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::process::{self, Signal};
use rustix::thread::UnshareFlags;

use crate::error::{Result, SandboxError, Step};
use crate::spec::{Answer, Confinement, Namespaces, Network, SandboxSpec};

/// The first argument that makes the binary a shim.
pub const COMMAND: &str = "cell-shim";

/// What the confined process needs to become the agent.
pub struct Confined {
    pub config: AgentConfig,
    pub listener: UnixListener,
    pub console: UnixStream,
}

/// Must be called before the process has a second thread. `agent` runs inside the cell.
pub fn run(agent: impl FnOnce(Confined) -> ExitCode) -> ExitCode {
    let Ok(control) = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from) else { return ExitCode::FAILURE };
    match build(&control) {
        Ok(Role::Shim(agent, way_out)) => monitor::run(agent, &control, way_out),
        Ok(Role::Agent(confined)) => {
            let _ = answer(&control, &Answer::Ready);
            drop(control);
            confined.map_or(ExitCode::SUCCESS, agent)
        }
        Err(error) => {
            let failure = match error {
                SandboxError::TimedOut => Answer::TimedOut,
                error => Answer::Failed(error.to_string()),
            };
            let _ = answer(&control, &failure);
            ExitCode::FAILURE
        }
    }
}

fn answer(mut control: &UnixStream, answer: &Answer) -> io::Result<()> {
    control.write_all((serde_json::to_string(answer)? + "\n").as_bytes())
}

#[expect(clippy::large_enum_variant, reason = "there is one for each process")]
enum Role {
    Shim(process::Pid, Option<WayOut>),
    /// `None` in a sandbox that is only a trial.
    Agent(Option<Confined>),
}

/// Returns twice, once in each role.
fn build(control: &UnixStream) -> Result<Role> {
    // Out of reach of the operator's terminal, and of its Ctrl-C: the platform drains first.
    process::setsid().step("start a session")?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null").step("open /dev/null")?).step("close stdin")?;
    let (spec, descriptors) = receive(control).step("read the spec")?;
    for join_file in &spec.cgroups {
        std::fs::write(join_file, "0").step("join the cell's cgroup")?;
    }
    let host_user = identity::host_user(spec.user_number);
    if let Confinement::Namespaces(_) = spec.confinement {
        identity::gain_privilege()?;
        unshare(UnshareFlags::NEWPID).step("make a PID namespace")?;
    }
    process::set_child_subreaper(Some(process::getpid())).step("adopt orphans")?;

    let families = Families::of_host();
    let (mut shim_end, mut cell_end) = UnixStream::pair().step("make a socket")?;
    if let Some(child) = fork().step("fork")? {
        drop(cell_end);
        drop(descriptors);
        let way_out = prepare_way_out(&spec, families, child, &shim_end, control);
        let way_out = way_out.inspect_err(|_| monitor::kill_all(child))?;
        // This answers the child's `wait_for_shim`. If the child has failed, it says why itself.
        let _ = shim_end.read_exact(&mut [0]).and_then(|()| shim_end.write_all(b"!"));
        return Ok(Role::Shim(child, way_out));
    }

    drop(shim_end);
    match &spec.confinement {
        Confinement::Namespaces(namespaces) => {
            let own = UnshareFlags::NEWNS | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS | UnshareFlags::NEWCGROUP;
            if let Some(for_shim) = network::enter(&namespaces.network, families)? {
                let for_shim: Vec<_> = for_shim.iter().map(AsFd::as_fd).collect();
                meitner_wire::send_descriptors(&cell_end, &for_shim).step("ask for a network")?;
            }
            unshare(own).step("make namespaces")?;
            rustix::system::sethostname(b"cell").step("set the host name")?;
            files::enter_root(&spec.readable, namespaces)?;
            // The shim can open its network namespace only while this process still has its privileges.
            wait_for_shim(&mut cell_end)?;
            identity::become_tenant(host_user)?;
        }
        Confinement::Landlock { writable, volume } => {
            wait_for_shim(&mut cell_end)?;
            landlock_rules::restrict(&spec.readable, writable, volume.as_deref())?;
        }
    }
    identity::drop_privileges()?;
    // After the change of user, which would clear it.
    process::set_parent_process_death_signal(Some(Signal::KILL)).step("follow the shim")?;
    seccomp::install(spec.confinement.shares_host_network())?;

    let Some(mut config) = spec.agent else { return Ok(Role::Agent(None)) };
    config.separation =
        (config.launch.start != Start::Job).then(|| separation::within(&spec.confinement, &spec.readable));
    let [listener, console] = <[OwnedFd; 2]>::try_from(descriptors).map_err(|_| SandboxError::NoAgentSockets)?;
    Ok(Role::Agent(Some(Confined { config, listener: listener.into(), console: console.into() })))
}

fn prepare_way_out(
    spec: &SandboxSpec,
    families: Families,
    child: process::Pid,
    cell: &UnixStream,
    control: &UnixStream,
) -> Result<Option<WayOut>> {
    let Confinement::Namespaces(Namespaces { network: Network::Pasta { program, .. }, .. }) = &spec.confinement else {
        return Ok(None);
    };
    let descriptors = receive_descriptors(cell).unwrap_or_default();
    // If the child has failed instead, it says why itself.
    let Some(way_out) = WayOut::prepare(program, families, child, descriptors)? else { return Ok(None) };
    // A cell with no agent is a trial of this host, and of its `pasta` too.
    if spec.agent.is_none() {
        way_out.pasta.start(control)?;
        return Ok(None);
    }
    Ok(Some(way_out))
}

/// Returns when the shim has done what it must do from outside.
fn wait_for_shim(shim: &mut UnixStream) -> Result<()> {
    shim.write_all(b"?").and_then(|()| shim.read_exact(&mut [0])).step("wait for the shim")
}

fn receive_descriptors(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(5))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC)?;
    Ok(match attached.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
        _ => Vec::new(),
    })
}

fn receive(control: &UnixStream) -> io::Result<(SandboxSpec, Vec<OwnedFd>)> {
    let descriptors = receive_descriptors(control)?;
    // The platform sends nothing more until it has an answer, so the buffer takes nothing that comes later.
    let mut line = String::new();
    BufReader::new(control).read_line(&mut line)?;
    Ok((serde_json::from_str(&line)?, descriptors))
}

#[expect(unsafe_code)]
fn fork() -> io::Result<Option<process::Pid>> {
    // SAFETY: the shim has one thread, so the child inherits no lock that another thread holds.
    match unsafe { libc::fork() } {
        ..0 => Err(io::Error::last_os_error()),
        pid => Ok(process::Pid::from_raw(pid)),
    }
}

#[expect(unsafe_code)]
fn unshare(namespaces: UnshareFlags) -> rustix::io::Result<()> {
    // SAFETY: the hazard is a descriptor table that other threads no longer share, and there is one thread.
    unsafe { rustix::thread::unshare_unsafe(namespaces) }
}
