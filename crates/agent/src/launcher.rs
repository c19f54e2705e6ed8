//! Makes the processes of instances: by asking a zygote to fork, or by starting the runtime afresh.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use bytes::Bytes;
use command_fds::{CommandFdExt, FdMapping};
use futures::StreamExt;
use meitner_wire::{AgentConfig, Frame, Inbox, Launch, Outbox, Start, home, send_descriptors};
use rustix::process::{Pid, Resource, Rlimit};
use tokio::task::AbortHandle;

use crate::code::{Code, Program, WORKER};
use crate::event::{Event, Events, InstanceId};
use crate::homes::{self, CODE, Home, Homes};
use crate::host::{Origin, Process, ProcessSpec, Variant};
use crate::log::{Author, Log};
use crate::output::Output;
use crate::volume::{self, Volume};
use crate::{door, process};

/// The argument of `main` for a warm process.
const WARM_VARIANT: &str = "warm";

pub struct Launcher {
    launch: Launch,
    homes: Option<Homes>,
    volume: Option<Volume>,
    zygotes: HashMap<Variant, UnixStream>,
    events: Events,
    log: Arc<Log>,
}

pub struct ChildProcess {
    outbox: Outbox,
    output: Output,
    pid: Option<Pid>,
    reader: AbortHandle,
    /// Of a warm process: its socket once more, to ask for forks on.
    control: Option<UnixStream>,
}

/// The ends of its socket and pipes that a new process gets.
struct ChildEnds {
    socket: OwnedFd,
    stdout: OwnedFd,
    stderr: OwnedFd,
}

impl ChildEnds {
    /// What a zygote is sent for one fork.
    fn with_home<'a>(&'a self, home: Option<&'a Home>) -> Vec<BorrowedFd<'a>> {
        let mut descriptors = vec![self.socket.as_fd(), self.stdout.as_fd(), self.stderr.as_fd()];
        if let Some(home) = home {
            descriptors.push(home.descriptor());
            descriptors.extend(home.ruleset());
        }
        descriptors
    }
}

impl ChildProcess {
    pub fn set_pid(&mut self, pid: Pid) {
        self.pid = Some(pid);
    }
}

impl Process for ChildProcess {
    fn pid(&self) -> Option<Pid> {
        self.pid
    }

    fn send(&self, frame: Frame) {
        self.outbox.send(frame);
    }

    fn set_author(&self, author: Author) {
        self.output.set_author(author);
    }

    fn set_call(&self, head: Option<Bytes>) {
        self.output.set_call(head);
    }

    fn flush_output(&self, ends_line: bool) {
        self.output.flush(ends_line);
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        self.reader.abort();
        if let Some(pid) = self.pid {
            process::kill_group(pid);
        }
    }
}

impl Launcher {
    pub fn new(config: &AgentConfig, volume: Option<Volume>, events: Events, log: Arc<Log>) -> io::Result<Self> {
        let homes =
            config.separation.clone().map(|separation| Homes::new(config, separation, volume.as_ref())).transpose()?;
        let mut launch = config.launch.clone();
        if let Some(volume) = &volume {
            launch.env.insert(volume::VARIABLE.into(), volume.folder.files().display().to_string());
        }
        Ok(Self { launch, homes, volume, zygotes: HashMap::new(), events, log })
    }

    pub fn volume(&self) -> Option<&Volume> {
        self.volume.as_ref()
    }

    pub fn method(&self) -> Start {
        self.launch.start
    }

    pub fn homes(&self) -> Option<&Homes> {
        self.homes.as_ref()
    }

    /// A forked process gets its [tag](crate::process_table) only when it has said `HELLO`.
    pub fn start(&mut self, spec: ProcessSpec<'_, ChildProcess>, tag: Rlimit) -> io::Result<ChildProcess> {
        let ProcessSpec { id, origin, code, home } = spec;
        let (socket, output, child_ends) = self.make_channels()?;
        let mut control = None;
        let pid = match origin {
            Origin::Runtime(variant) => match self.command_for(id, variant, code, home) {
                Some((command, socket_fd)) => Some(self.spawn(command, child_ends, socket_fd, home, Some(tag))?),
                None => self.fork(variant, &child_ends, home).map(|()| None)?,
            },
            Origin::Warming => {
                control = Some(socket.try_clone()?);
                let command = self.runtime_command(&Some(WARM_VARIANT.into()), home);
                Some(self.spawn(command, child_ends, self.launch.socket_fd, home, Some(tag))?)
            }
            Origin::Warm(parent) => {
                let control = parent.control.as_ref().ok_or(io::ErrorKind::NotConnected)?;
                send_descriptors(control, &child_ends.with_home(home)).map(|()| None)?
            }
        };
        tokio::spawn(follow_output(id, output.clone(), self.events.clone()));

        socket.set_nonblocking(true)?;
        let (inbox, outbox) = meitner_wire::framed(Box::new(tokio::net::UnixStream::from_std(socket)?));
        let reader = tokio::spawn(read_frames(id, inbox, self.events.clone()));
        Ok(ChildProcess { outbox, output, pid, reader: reader.abort_handle(), control })
    }

    /// A socket and two pipes: the agent's ends of them, and the new process's.
    fn make_channels(&self) -> io::Result<(UnixStream, Output, ChildEnds)> {
        let (socket, child_socket) = UnixStream::pair()?;
        let (stdout, child_stdout) = io::pipe()?;
        let (stderr, child_stderr) = io::pipe()?;
        let output = Output::new(self.log.clone(), stdout, stderr)?;
        let ends = ChildEnds { socket: child_socket.into(), stdout: child_stdout.into(), stderr: child_stderr.into() };
        Ok((socket, output, ends))
    }

    /// The command that starts an instance, and the descriptor on which that expects its socket. `None` for a fork.
    fn command_for(
        &self,
        id: InstanceId,
        variant: &Variant,
        code: Option<&Code>,
        home: Option<&Home>,
    ) -> Option<(Command, i32)> {
        let launch = &self.launch;
        let Some(code) = code.filter(|code| code.program != Program::Runtime || launch.start == Start::Compiled) else {
            return (launch.start != Start::Forked).then(|| (self.runtime_command(variant, home), launch.socket_fd));
        };
        if let Program::Native(argument) = code.program {
            let mut command = self.command(&launch.native_program, home);
            command.arg(argument);
            return Some((command, 0));
        }
        let mut command;
        if launch.start == Start::Compiled {
            command = self.command(&code.path.join(WORKER), home);
            // Its path is a secret, and in a pod any function can read a command line.
            command.arg0(WORKER);
        } else {
            command = self.command(&launch.program, home);
            // The command line would win over the same option in a variable such as `NODE_OPTIONS`.
            let is_overruled = |argument: &&String| {
                let option = argument.split_once('=').map(|(option, _)| option);
                option.is_some_and(|option| code.env.values().any(|value| value.contains(option)))
            };
            command.args(launch.fresh_args.iter().filter(|argument| !is_overruled(argument))).args(variant);
        }
        if launch.start == Start::Forked {
            command.env("MEITNER_INSTANCE", "1");
        }
        command.envs(door::for_instance(&code.env, id)).current_dir(code.folders.on_disk.join(CODE));
        Some((command, launch.socket_fd))
    }

    fn command(&self, program: &Path, home: Option<&Home>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.launch.env);
        command.current_dir(match (home, &self.homes) {
            (Some(home), _) => home.scratch().join("tmp"),
            (None, Some(_)) => "/".into(),
            (None, None) => self.launch.folder.clone(),
        });
        command
    }

    fn runtime_command(&self, variant: &Variant, home: Option<&Home>) -> Command {
        let mut command = self.command(&self.launch.program, home);
        command.args(&self.launch.args).args(variant);
        command
    }

    fn fork(&mut self, variant: &Variant, ends: &ChildEnds, home: Option<&Home>) -> io::Result<()> {
        let descriptors = ends.with_home(home);
        if let Some(zygote) = self.zygotes.get(variant) {
            match send_descriptors(zygote, &descriptors) {
                // The zygote has died, so a new one is started.
                Err(error) if matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset) => {}
                sent => return sent,
            }
        }
        let (zygote, output, zygote_ends) = self.make_channels()?;
        self.spawn(self.runtime_command(variant, None), zygote_ends, self.launch.socket_fd, None, None)?;
        tokio::spawn(output.follow());
        let sent = send_descriptors(&zygote, &descriptors);
        self.zygotes.insert(variant.clone(), zygote);
        sent
    }

    /// A zygote has neither a home nor a tag.
    #[expect(unsafe_code)]
    fn spawn(
        &self,
        mut command: Command,
        ends: ChildEnds,
        socket_fd: i32,
        home: Option<&Home>,
        tag: Option<Rlimit>,
    ) -> io::Result<Pid> {
        command.process_group(0).stdin(Stdio::null()).stdout(ends.stdout).stderr(ends.stderr);
        let ruleset = home.and_then(Home::ruleset).map(|ruleset| ruleset.as_raw_fd());
        // Without Landlock, nothing else keeps a full volume from growing.
        let max_file_bytes =
            self.volume().map(|volume| if volume.is_full && !homes::has_landlock() { 0 } else { volume.bytes });
        let restrict = move || {
            if let Some(bytes) = max_file_bytes {
                process::limit_file_size(bytes)?;
            }
            if let Some(tag) = tag {
                rustix::process::setrlimit(Resource::Rss, tag)?;
            }
            rustix::thread::set_no_new_privs(true)?;
            if let Some(ruleset) = ruleset {
                homes::restrict_self(ruleset)?;
            }
            Ok(())
        };
        // SAFETY: it only makes system calls. The ruleset stays open, because `home` is borrowed until the child has started.
        unsafe { command.pre_exec(restrict) };

        // The mappings come after the restriction, because they may overwrite the ruleset's descriptor.
        let mut mappings = vec![FdMapping { parent_fd: ends.socket, child_fd: socket_fd }];
        if let Some(home) = home {
            mappings.push(FdMapping { parent_fd: home.descriptor().try_clone_to_owned()?, child_fd: home::DESCRIPTOR });
        }
        command.fd_mappings(mappings).map_err(io::Error::other)?;
        if let Some(homes) = &self.homes {
            let filters = homes.filters.clone();
            // SAFETY: it only makes system calls.
            unsafe { command.pre_exec(move || filters.install()) };
        }
        Ok(Pid::from_child(&command.spawn()?))
    }
}

async fn follow_output(id: InstanceId, output: Output, events: Events) {
    let stderr_tail = output.follow().await;
    let _ = events.send(Event::StderrClosed(id, stderr_tail));
}

async fn read_frames(id: InstanceId, mut inbox: Inbox, events: Events) {
    while let Some(Ok(frame)) = inbox.next().await {
        let _ = events.send(Event::FromInstance(id, frame));
    }
    let _ = events.send(Event::SocketClosed(id));
}
