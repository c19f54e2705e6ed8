//! Makes the processes of instances: by asking a zygote to fork, or by starting the runtime afresh.

use std::collections::HashMap;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use command_fds::{CommandFdExt, FdMapping};
use futures::StreamExt;
use meitner_wire::{Launch, Outbox};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::Pid;
use tokio::net::unix::pipe;
use tokio::task::AbortHandle;

use crate::event::{Event, Events, InstanceId};
use crate::output::{Label, Output};
use crate::process;

const RUNTIME_SOCKET_FD: i32 = 3;

/// A flavour of a runtime, such as Python with Flask loaded. `None` is the default one.
pub type Variant = Option<String>;

pub struct Launcher {
    launch: Launch,
    zygotes: HashMap<Variant, UnixStream>,
    events: Events,
    output: Output,
}

/// An instance's process. Dropping it kills it.
pub struct Process {
    pub outbox: Outbox,
    pub label: Label,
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
    pub fn new(launch: Launch, events: Events, output: Output) -> Self {
        Self { launch, zygotes: HashMap::new(), events, output }
    }

    pub fn start(&mut self, id: InstanceId, variant: &Variant) -> io::Result<Process> {
        let (socket, their_socket) = UnixStream::pair()?;
        let ((stdout, their_stdout), (stderr, their_stderr)) = (io::pipe()?, io::pipe()?);
        let theirs = [their_socket.into(), their_stdout.into(), their_stderr.into()];
        let pid =
            if self.launch.forks { self.fork(variant, &theirs).map(|()| None) } else { self.spawn(variant, theirs) }?;

        let (label, events) = (Label::default(), self.events.clone());
        tokio::spawn(self.copy(stdout, &label)?);
        let stderr = self.copy(stderr, &label)?;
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
        Ok(Process { outbox, label, pid, reader: reader.abort_handle() })
    }

    fn copy(&self, pipe: io::PipeReader, label: &Label) -> io::Result<impl Future<Output = String> + use<>> {
        Ok(self.output.clone().copy(pipe::Receiver::from_owned_fd(pipe.into())?, label.clone()))
    }

    fn spawn(&self, variant: &Variant, [socket, stdout, stderr]: [OwnedFd; 3]) -> io::Result<Option<Pid>> {
        let Launch { program, args, env, folder, .. } = &self.launch;
        let mut command = Command::new(program);
        command.args(args).args(variant).env_clear().envs(env).current_dir(folder).process_group(0);
        command.stdin(Stdio::null()).stdout(stdout).stderr(stderr);
        let socket = FdMapping { parent_fd: socket, child_fd: RUNTIME_SOCKET_FD };
        command.fd_mappings(vec![socket]).map_err(io::Error::other)?;
        Ok(Some(Pid::from_child(&command.spawn()?)))
    }

    fn fork(&mut self, variant: &Variant, descriptors: &[OwnedFd; 3]) -> io::Result<()> {
        match self.zygotes.get(variant).map(|zygote| send(zygote, descriptors)) {
            Some(Err(error)) if matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset) => {}
            Some(sent) => return sent,
            None => {}
        }
        let (zygote, their_socket) = UnixStream::pair()?;
        let (output, their_output) = io::pipe()?;
        self.spawn(variant, [their_socket.into(), their_output.try_clone()?.into(), their_output.into()])?;
        tokio::spawn(self.copy(output, &Label::default())?);
        let sent = send(&zygote, descriptors);
        self.zygotes.insert(variant.clone(), zygote);
        sent
    }
}

fn send(zygote: &UnixStream, descriptors: &[OwnedFd; 3]) -> io::Result<()> {
    let descriptors = descriptors.each_ref().map(AsFd::as_fd);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(zygote, &[IoSlice::new(b"f")], &mut attached, SendFlags::DONTWAIT | SendFlags::NOSIGNAL)?;
    Ok(())
}
