//! The keeper: a fresh, single-threaded process that builds one cell and stays outside it.
//!
//! ```text
//! platform ── keeper ── agent (PID 1 of the cell) ── zygotes, instances, pasta
//! ```

mod doorbell;
mod files;
mod firewall;
mod identity;
mod network;
mod pasta;
mod paths;
mod seccomp;
mod separation;
mod supervise;
mod syscalls;

use std::io::{self, BufRead, BufReader, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::ExitCode;

use doorbell::Doorbell;
use meitner_wire::{AgentConfig, Start};
use pasta::Pasta;
pub(crate) use paths::has_landlock;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::process::{self, Signal};
use rustix::thread::UnshareFlags;

use crate::error::{Result, SandboxError, Step};
use crate::plan::{Confinement, Namespaces, Network, Plan, READY};

/// The first argument that makes the binary a keeper.
pub const COMMAND: &str = "cell-keeper";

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
        Ok(Role::Keeper(agent, pasta)) => supervise::until_the_end(agent, &control, pasta),
        Ok(Role::Agent(confined)) => {
            let _ = (&control).write_all(format!("{READY}\n").as_bytes());
            drop(control);
            confined.map_or(ExitCode::SUCCESS, agent)
        }
        Err(error) => {
            let _ = (&control).write_all(format!("{}\n", error.to_string().replace('\n', "; ")).as_bytes());
            ExitCode::FAILURE
        }
    }
}

#[expect(clippy::large_enum_variant, reason = "there is one for each process")]
enum Role {
    Keeper(process::Pid, Option<Pasta>),
    Agent(Option<Confined>),
}

/// Returns twice, once in each role.
fn build(control: &UnixStream) -> Result<Role> {
    // Out of reach of the operator's terminal, and of its Ctrl-C: the platform drains first.
    process::setsid().to("start a session")?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null").to("open /dev/null")?).to("close stdin")?;
    let (plan, descriptors) = receive(control).to("read the plan")?;
    for entrance in &plan.cgroups {
        std::fs::write(entrance, "0").to("join the cell's cgroup")?;
    }
    let host_user = identity::host_user();
    if let Confinement::Namespaces(_) = plan.confinement {
        identity::gain_privilege()?;
        unshare(UnshareFlags::NEWPID).to("make a PID namespace")?;
    }
    process::set_child_subreaper(Some(process::getpid())).to("adopt orphans")?;

    let (mut keeper_end, mut cell_end) = UnixStream::pair().to("make a socket")?;
    if let Some(child) = fork().to("fork")? {
        drop((cell_end, descriptors));
        let pasta = prepare_pasta(&plan, child, &keeper_end, control).inspect_err(|_| supervise::kill_all(child))?;
        let _ = keeper_end.read_exact(&mut [0]).and_then(|()| keeper_end.write_all(b"!"));
        return Ok(Role::Keeper(child, pasta));
    }

    drop(keeper_end);
    match &plan.confinement {
        Confinement::Namespaces(namespaces) => {
            let own = UnshareFlags::NEWNS | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS | UnshareFlags::NEWCGROUP;
            if let Some(doorbell) = network::enter(&namespaces.network)? {
                meitner_wire::send_descriptors(&cell_end, &doorbell.descriptors()).to("ask for a network")?;
            }
            unshare(own).to("make namespaces")?;
            rustix::system::sethostname(b"cell").to("set the host name")?;
            files::enter_root(&plan.readable, namespaces)?;
            // The keeper can open its network namespace only while this process still has its privileges.
            meet(&mut cell_end)?;
            identity::become_tenant(host_user)?;
        }
        Confinement::Landlock { writable } => {
            meet(&mut cell_end)?;
            paths::restrict(&plan.readable, writable)?;
        }
    }
    identity::drop_privileges()?;
    // After the change of user, which would clear it.
    process::set_parent_process_death_signal(Some(Signal::KILL)).to("follow the keeper")?;
    seccomp::install(plan.confinement.shares_host_network())?;

    let Some(mut config) = plan.agent else { return Ok(Role::Agent(None)) };
    config.separation =
        (config.launch.start != Start::Job).then(|| separation::within(&plan.confinement, &plan.readable));
    let [listener, console] = <[OwnedFd; 2]>::try_from(descriptors)
        .map_err(|_| SandboxError::Reported("the agent's sockets did not arrive".into()))?;
    Ok(Role::Agent(Some(Confined { config, listener: listener.into(), console: console.into() })))
}

fn prepare_pasta(plan: &Plan, child: process::Pid, cell: &UnixStream, control: &UnixStream) -> Result<Option<Pasta>> {
    let Confinement::Namespaces(Namespaces { network: Network::Pasta { program, .. }, .. }) = &plan.confinement else {
        return Ok(None);
    };
    // If the child has failed instead, it says why itself.
    let Ok(descriptors) = receive_descriptors(cell).unwrap_or_default().try_into() else { return Ok(None) };
    let pasta = Pasta::prepare(program, child, Doorbell::from_descriptors(descriptors))?;
    // A cell with no agent is a trial of this host, and of its `pasta` too.
    if plan.agent.is_some() { Ok(Some(pasta)) } else { pasta.start(control).map(|()| None) }
}

/// Waits until the keeper has done its share.
fn meet(keeper: &mut UnixStream) -> Result<()> {
    keeper.write_all(b"?").and_then(|()| keeper.read_exact(&mut [0])).to("wait for the keeper")
}

fn receive_descriptors(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC)?;
    Ok(match attached.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
        _ => Vec::new(),
    })
}

fn receive(control: &UnixStream) -> io::Result<(Plan, Vec<OwnedFd>)> {
    let descriptors = receive_descriptors(control)?;
    // The platform sends nothing more until it has an answer, so the buffer takes nothing that comes later.
    let mut line = String::new();
    BufReader::new(control).read_line(&mut line)?;
    Ok((serde_json::from_str(&line)?, descriptors))
}

#[expect(unsafe_code)]
fn fork() -> io::Result<Option<process::Pid>> {
    // SAFETY: the keeper has one thread, so the child inherits no lock that another thread holds.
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
