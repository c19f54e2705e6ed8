//! Makes the processes of instances: by asking a zygote to fork, or by starting the runtime afresh.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use command_fds::{CommandFdExt, FdMapping};
use futures::StreamExt;
use meitner_wire::{AgentConfig, Launch, Outbox, Start, home, send_descriptors};
use rustix::process::{Pid, Resource, Rlimit};
use tokio::task::AbortHandle;

use crate::census::Census;
use crate::code::WORKER;
use crate::event::{Event, Events, InstanceId};
use crate::homes::{self, Home, Homes};
use crate::log::Log;
use crate::output::Output;
use crate::process;

/// A flavour of a runtime, such as Python with Flask loaded. `None` is the default one.
pub type Variant = Option<String>;

/// A function's folder and its variables.
type Code<'a> = (&'a Path, &'a BTreeMap<String, String>);

pub struct Launcher {
    launch: Launch,
    /// `None` where there are no functions to keep apart.
    pub homes: Option<Homes>,
    pub census: Census,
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
    pub fn new(config: &AgentConfig, events: Events, log: Arc<Log>) -> io::Result<Self> {
        let homes = config.separation.clone().map(|separation| Homes::new(config, separation)).transpose()?;
        let census = Census::new(config.separation.as_ref().map_or("/proc".into(), |it| it.proc_dir.clone()))?;
        Ok(Self { launch: config.launch.clone(), homes, census, zygotes: HashMap::new(), events, log })
    }

    pub fn method(&self) -> Start {
        self.launch.start
    }

    pub fn start(
        &mut self,
        id: InstanceId,
        variant: &Variant,
        code: Option<Code<'_>>,
        home: Option<&Home>,
    ) -> io::Result<Process> {
        let (socket, their_socket) = UnixStream::pair()?;
        let (output, [stdout, stderr]) = self.output()?;
        let theirs = [their_socket.into(), stdout, stderr];
        let tag = Some(self.census.tag_of(id));
        let pid = match (self.launch.start, code) {
            (Start::Forked, _) => self.fork(variant, &theirs, home).map(|()| None),
            (Start::Compiled, Some((folder, env))) => {
                // In a pod, any function can read a command line.
                self.spawn(self.command(&folder.join(WORKER)).arg0(WORKER).envs(env), theirs, home, tag)
            }
            _ => self.spawn(&mut self.runtime(variant), theirs, home, tag),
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
        command.env_clear().envs(&self.launch.env);
        command
    }

    fn runtime(&self, variant: &Variant) -> Command {
        let mut command = self.command(&self.launch.program);
        command.args(&self.launch.args).args(variant);
        command
    }

    fn fork(&mut self, variant: &Variant, theirs: &[OwnedFd; 3], home: Option<&Home>) -> io::Result<()> {
        let of_home = home.into_iter().flat_map(|home| [Some(home.descriptor()), home.ruleset()]).flatten();
        let descriptors = Vec::from_iter(theirs.iter().map(AsFd::as_fd).chain(of_home));
        match self.zygotes.get(variant).map(|zygote| send_descriptors(zygote, &descriptors)) {
            Some(Err(error)) if matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset) => {}
            Some(sent) => return sent,
            None => {}
        }
        let (zygote, their_socket) = UnixStream::pair()?;
        let (output, [stdout, stderr]) = self.output()?;
        self.spawn(&mut self.runtime(variant), [their_socket.into(), stdout, stderr], None, None)?;
        tokio::spawn(output.follow());
        let sent = send_descriptors(&zygote, &descriptors);
        self.zygotes.insert(variant.clone(), zygote);
        sent
    }

    /// A zygote has neither a home nor a tag.
    #[expect(unsafe_code)]
    fn spawn(
        &self,
        command: &mut Command,
        [socket, stdout, stderr]: [OwnedFd; 3],
        home: Option<&Home>,
        tag: Option<Rlimit>,
    ) -> io::Result<Option<Pid>> {
        command.process_group(0).stdin(Stdio::null()).stdout(stdout).stderr(stderr);
        command.current_dir(match (home, &self.homes) {
            (Some(home), _) => home.scratch().join("tmp"),
            (None, Some(_)) => "/".into(),
            (None, None) => self.launch.folder.clone(),
        });
        let ruleset = home.and_then(Home::ruleset).map(|ruleset| ruleset.as_raw_fd());
        let restrict = move || {
            tag.into_iter().try_for_each(|tag| rustix::process::setrlimit(Resource::Rss, tag))?;
            rustix::thread::set_no_new_privs(true)?;
            ruleset.into_iter().try_for_each(homes::restrict_self)
        };
        // SAFETY: it only makes system calls. The ruleset stays open, because `home` is borrowed until the child has started.
        unsafe { command.pre_exec(restrict) };

        // After that, because it may overwrite the ruleset's descriptor.
        let mut descriptors = vec![FdMapping { parent_fd: socket, child_fd: self.launch.socket_fd }];
        if let Some(home) = home {
            descriptors
                .push(FdMapping { parent_fd: home.descriptor().try_clone_to_owned()?, child_fd: home::DESCRIPTOR });
        }
        command.fd_mappings(descriptors).map_err(io::Error::other)?;
        if let Some(filters) = self.homes.as_ref().map(|homes| homes.filters.clone()) {
            // SAFETY: it only makes system calls.
            unsafe { command.pre_exec(move || filters.install()) };
        }
        Ok(Some(Pid::from_child(&command.spawn()?)))
    }
}
