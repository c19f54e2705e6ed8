//! Makes the processes of instances: by asking a zygote to fork, or by starting the runtime afresh.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use command_fds::{CommandFdExt, FdMapping};
use futures::StreamExt;
use meitner_wire::{Launch, Outbox, Start, send_descriptors};
use rustix::process::Pid;
use tokio::task::AbortHandle;

use crate::code::WORKER;
use crate::event::{Event, Events, InstanceId};
use crate::log::Log;
use crate::output::Output;
use crate::process;

/// A flavour of a runtime, such as Python with Flask loaded. `None` is the default one.
pub type Variant = Option<String>;

/// A function's folder and its variables.
type Code<'a> = (&'a Path, &'a BTreeMap<String, String>);

pub struct Launcher {
    launch: Launch,
    zygotes: HashMap<Variant, UnixStream>,
    events: Events,
    log: Arc<Log>,
}

/// An instance's process. Dropping it kills it.
pub struct Process {
    pub outbox: Outbox,
    pub output: Output,
    /// A forked process is unknown until its `HELLO`. Until then it exits when its socket closes.
    pub pid: Option<Pid>,
    reader: AbortHandle,
}

impl Drop for Process {
    fn drop(&mut self) {
        self.reader.abort();
        self.pid.into_iter().for_each(process::kill);
    }
}

impl Launcher {
    pub fn new(launch: Launch, events: Events, log: Arc<Log>) -> Self {
        Self { launch, zygotes: HashMap::new(), events, log }
    }

    pub fn method(&self) -> Start {
        self.launch.start
    }

    pub fn start(&mut self, id: InstanceId, variant: &Variant, code: Option<Code<'_>>) -> io::Result<Process> {
        let (socket, their_socket) = UnixStream::pair()?;
        let (output, [stdout, stderr]) = self.output()?;
        let theirs = [their_socket.into(), stdout, stderr];
        let pid = match (self.launch.start, code) {
            (Start::Forked, _) => self.fork(variant, &theirs).map(|()| None),
            (Start::Compiled, Some((folder, env))) => self.spawn(self.command(&folder.join(WORKER)).envs(env), theirs),
            _ => self.spawn(&mut self.runtime(variant), theirs),
        }?;

        let (stderr, events) = (output.clone().follow(), self.events.clone());
        tokio::spawn(async move {
            let _ = events.send(Event::StderrClosed(id, stderr.await));
        });

        socket.set_nonblocking(true)?;
        let (mut inbox, outbox) = meitner_wire::framed(Box::new(tokio::net::UnixStream::from_std(socket)?));
        let events = self.events.clone();
        let reader = tokio::spawn(async move {
            while let Some(Ok(frame)) = inbox.next().await {
                let _ = events.send(Event::FromInstance(id, frame));
            }
            let _ = events.send(Event::SocketClosed(id));
        });
        Ok(Process { outbox, output, pid, reader: reader.abort_handle() })
    }

    /// With the ends that a process writes its stdout and stderr to.
    fn output(&self) -> io::Result<(Output, [OwnedFd; 2])> {
        let ((stdout, their_stdout), (stderr, their_stderr)) = (io::pipe()?, io::pipe()?);
        Ok((Output::new(self.log.clone(), stdout, stderr)?, [their_stdout.into(), their_stderr.into()]))
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.launch.env).current_dir(&self.launch.folder);
        command
    }

    fn runtime(&self, variant: &Variant) -> Command {
        let mut command = self.command(&self.launch.program);
        command.args(&self.launch.args).args(variant);
        command
    }

    fn fork(&mut self, variant: &Variant, descriptors: &[OwnedFd; 3]) -> io::Result<()> {
        match self.zygotes.get(variant).map(|zygote| send(zygote, descriptors)) {
            Some(Err(error)) if matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset) => {}
            Some(sent) => return sent,
            None => {}
        }
        let (zygote, their_socket) = UnixStream::pair()?;
        let (output, [stdout, stderr]) = self.output()?;
        self.spawn(&mut self.runtime(variant), [their_socket.into(), stdout, stderr])?;
        tokio::spawn(output.follow());
        let sent = send(&zygote, descriptors);
        self.zygotes.insert(variant.clone(), zygote);
        sent
    }

    fn spawn(&self, command: &mut Command, [socket, stdout, stderr]: [OwnedFd; 3]) -> io::Result<Option<Pid>> {
        command.process_group(0).stdin(Stdio::null()).stdout(stdout).stderr(stderr);
        let socket = FdMapping { parent_fd: socket, child_fd: self.launch.socket_fd };
        command.fd_mappings(vec![socket]).map_err(io::Error::other)?;
        Ok(Some(Pid::from_child(&command.spawn()?)))
    }
}

fn send(zygote: &UnixStream, descriptors: &[OwnedFd; 3]) -> io::Result<()> {
    send_descriptors(zygote, &descriptors.each_ref().map(AsFd::as_fd))
}
