//! A [`Host`] whose processes are a few lines of state. They follow the runtime protocol, and take only virtual time.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use meitner_wire::{FailureKind, Frame, Hello, Kind, Load, Loaded, Revision, Start, Warmed};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal};

use crate::code::Code;
use crate::event::{Event, Events, Exit, InstanceId, PoolId};
use crate::homes::Homes;
use crate::host::{Host, Origin, Process, ProcessSpec};
use crate::log::Author;
use crate::memory::Measure;
use crate::process_table::Scan;

/// The variable in which a function says how many MiB each of its instances takes once it has loaded.
pub const SIZE_VARIABLE: &str = "MIB";
/// The variable in which an app says how many seconds it takes to stop.
pub const STOP_VARIABLE: &str = "STOP_SECONDS";
/// Entrypoints that do not load. Any other does.
pub const BROKEN: &str = "broken";
pub const NEVER_LOADS: &str = "never-loads";
pub const DIES_LOADING: &str = "dies-loading";
pub const WAITS_FOR_PACKAGES: &str = "waits-for-packages";
/// These load, and have imported libraries. The second refuses a warm process's fork, and the third fails in one.
pub const IMPORTS: &str = "imports";
pub const UNFIT: &str = "imports-unfit";
pub const FAILS_WARM: &str = "imports-fails-warm";
pub const WARM_MIB: u64 = 200;
pub const LAST_STDERR: &str = "a private detail";

const LOAD_TIME: Duration = Duration::from_millis(5);
const QUICK_CALLS_PER_MILLISECOND: usize = 16;

/// What a call does in its instance.
#[derive(Clone, Copy)]
pub enum Work {
    /// It waits for something, such as a database.
    Sleep(Duration),
    /// It keeps a CPU busy.
    Compute(Duration),
    /// It takes a fraction of a millisecond. Its instance is asleep whenever the agent looks.
    Quick,
    /// Its instance grows to so many MiB, and then sleeps for a second.
    Allocate(u64),
    Die(Exit),
    /// The kernel kills its instance for lack of memory.
    OomKill,
    /// Its instance exits, and leaves a child that holds its pipes open.
    ExitLeavingAChild,
}

#[derive(Default)]
pub struct Machine {
    pub processes: BTreeMap<i32, ProcessState>,
    /// The most processes that were ever alive with a function at one time.
    pub most_instances: usize,
    /// By request id.
    pub work: HashMap<String, Work>,
    pub fetches: usize,
    pub log: Vec<String>,
    oom_kills: u64,
}

#[derive(Default)]
pub struct ProcessState {
    /// The package that it was told to load. `None` for a spare.
    pub package: Option<String>,
    pub is_warm: bool,
    pub is_warm_fork: bool,
    pub is_paused: bool,
    bytes: u64,
    stop_time: Option<Duration>,
    computing_calls: usize,
    time_computed: Duration,
    quick_calls: usize,
}

#[derive(Clone)]
pub struct FakeHost {
    pub machine: Arc<Mutex<Machine>>,
    pub events: Events,
}

pub struct FakeProcess {
    host: FakeHost,
    id: InstanceId,
    is_adopted: bool,
}

/// The process's id. Instances are numbered from 1, which no instance's process can be.
fn pid_of(id: InstanceId) -> i32 {
    id.0 as i32 + 1
}

impl FakeHost {
    fn emit(&self, event: Event) {
        // The loop may have ended.
        let _ = self.events.send(event);
    }

    fn with_process(&self, id: InstanceId, change: impl FnOnce(&mut ProcessState)) {
        if let Some(process) = self.machine.lock().processes.get_mut(&pid_of(id)) {
            change(process);
        }
    }

    /// A process that has been killed by then says nothing.
    fn send_after(&self, id: InstanceId, delay: Duration, frame: Frame, change: fn(&mut ProcessState)) {
        let host = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            host.with_process(id, |process| {
                change(process);
                host.emit(Event::FromInstance(id, frame));
            });
        });
    }

    fn load(&self, id: InstanceId, load: &Load) {
        let stop_time = load.env.get(STOP_VARIABLE).map(|seconds| Duration::from_secs(seconds.parse().unwrap()));
        self.with_process(id, |process| {
            process.stop_time = stop_time;
            process.package = Some(load.path.display().to_string());
            process.bytes = load.env.get(SIZE_VARIABLE).map_or(1, |mib| mib.parse::<u64>().unwrap()) << 20;
        });
        {
            let mut machine = self.machine.lock();
            let instances = machine.processes.values().filter(|process| process.package.is_some()).count();
            machine.most_instances = machine.most_instances.max(instances);
        }
        let is_warm_fork = self.machine.lock().processes[&pid_of(id)].is_warm_fork;
        let imports = load.entrypoint.starts_with(IMPORTS);
        let answer = match load.entrypoint.as_str() {
            UNFIT if is_warm_fork => Frame::json(Kind::Unfit, 0, &"it is unfit"),
            FAILS_WARM if is_warm_fork => return self.die(id, Exit::Status(1)),
            NEVER_LOADS => return,
            DIES_LOADING => return self.die(id, Exit::Status(1)),
            BROKEN => Frame::json(Kind::Fail, 0, &FailureKind::Load.because("a syntax error")),
            WAITS_FOR_PACKAGES => Frame::json(Kind::Waiting, 0, &meitner_wire::Wait::Packages),
            _ => Frame::json(
                Kind::Loaded,
                0,
                &Loaded { slots: 1000, sockets: false, stops: stop_time.is_some(), imports },
            ),
        };
        self.send_after(id, LOAD_TIME, answer, |_| {});
    }

    /// The reply's body is the id of the process.
    fn run_call(&self, id: InstanceId, call: &Frame) {
        let work = self.machine.lock().work[meitner_wire::request_id(&call.head).unwrap()];
        let body = pid_of(id).to_string().into();
        let reply = Frame { last: true, head: "200".into(), body, ..Frame::new(Kind::Reply, call.call) };
        match work {
            Work::Sleep(time) => self.send_after(id, time, reply, |_| {}),
            Work::Compute(time) => {
                self.with_process(id, |process| {
                    process.computing_calls += 1;
                    process.time_computed += time;
                });
                self.send_after(id, time, reply, |process| process.computing_calls -= 1);
            }
            Work::Quick => self.with_process(id, |process| {
                // The clock moves by whole milliseconds, so one call in many takes the time of them all.
                process.quick_calls += 1;
                if process.quick_calls.is_multiple_of(QUICK_CALLS_PER_MILLISECOND) {
                    self.send_after(id, Duration::from_millis(1), reply, |_| {});
                } else {
                    self.emit(Event::FromInstance(id, reply));
                }
            }),
            Work::Allocate(mib) => {
                self.with_process(id, |process| process.bytes = mib << 20);
                self.send_after(id, Duration::from_secs(1), reply, |_| {});
            }
            Work::Die(exit) => self.die(id, exit),
            Work::OomKill => {
                self.machine.lock().oom_kills += 1;
                self.die(id, Exit::Signal(Signal::KILL.as_raw()));
            }
            Work::ExitLeavingAChild => self.exit(id, Exit::Status(0)),
        }
    }

    fn stop(&self, id: InstanceId) {
        let time = self.machine.lock().processes[&pid_of(id)].stop_time.unwrap();
        let host = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(time).await;
            host.die(id, Exit::Status(0));
        });
    }

    fn die(&self, id: InstanceId, exit: Exit) {
        self.emit(Event::SocketClosed(id));
        self.emit(Event::StderrClosed(id, LAST_STDERR.into()));
        self.exit(id, exit);
    }

    fn exit(&self, id: InstanceId, exit: Exit) {
        self.machine.lock().processes.remove(&pid_of(id));
        self.emit(Event::Exited(Pid::from_raw(pid_of(id)).unwrap(), exit));
    }
}

impl Host for FakeHost {
    type Process = FakeProcess;

    fn fetch_code(&self, pool: PoolId, revision: &Revision) {
        self.machine.lock().fetches += 1;
        let code = Code { path: revision.package.as_str().into(), env: revision.env.clone(), ..Code::default() };
        self.emit(Event::Fetched(pool, Ok(code)));
    }

    fn discard_code(&self, _: PoolId) {}

    fn disown_code(&self, _: PoolId) {}

    fn forget_code(&self, _: &str) {}

    fn start_method(&self) -> Start {
        Start::Forked
    }

    fn homes(&self) -> Option<&Homes> {
        None
    }

    fn volume(&self) -> Option<&crate::volume::Volume> {
        None
    }

    fn start_process(
        &mut self,
        ProcessSpec { id, origin, .. }: ProcessSpec<'_, FakeProcess>,
    ) -> io::Result<FakeProcess> {
        let state = match origin {
            Origin::Runtime(_) => ProcessState::default(),
            Origin::Warming => ProcessState { is_warm: true, bytes: WARM_MIB << 20, ..ProcessState::default() },
            Origin::Warm(_) => ProcessState { is_warm_fork: true, ..ProcessState::default() },
        };
        self.machine.lock().processes.insert(pid_of(id), state);
        self.emit(Event::FromInstance(id, Frame::json(Kind::Hello, 0, &Hello { pid: pid_of(id) })));
        Ok(FakeProcess { host: self.clone(), id, is_adopted: false })
    }

    fn adopt(&self, process: &mut FakeProcess, _: InstanceId, _: Pid) {
        process.is_adopted = true;
    }

    fn prefer_as_oom_victim(&self, _: Pid) {}

    fn schedule_as_batch(&self, _: Pid, _: bool) {}

    fn kill_group(&self, _: Pid) {}

    fn pause(&self, pid: Pid, is_paused: bool) {
        if let Some(process) = self.machine.lock().processes.get_mut(&pid.as_raw_pid()) {
            process.is_paused = is_paused;
        }
    }

    fn is_asleep(&self, pid: Pid) -> bool {
        self.machine.lock().processes.get(&pid.as_raw_pid()).is_some_and(|process| process.computing_calls == 0)
    }

    fn is_stopped(&self, _: Pid) -> bool {
        true
    }

    fn time_computed(&self, pid: Pid) -> Option<Duration> {
        Some(self.machine.lock().processes.get(&pid.as_raw_pid())?.time_computed)
    }

    fn scan_processes(&self, _: u64, _: impl Fn(InstanceId) -> bool) -> Scan {
        Scan::default()
    }

    fn is_at_process_limit(&self) -> bool {
        false
    }

    fn memory_used(&self, pids: impl Iterator<Item = Pid> + Clone) -> u64 {
        pids.map(|pid| self.memory_of(pid, Measure::Resident)).sum()
    }

    fn memory_of(&self, pid: Pid, _: Measure) -> u64 {
        self.machine.lock().processes.get(&pid.as_raw_pid()).map_or(0, |process| process.bytes)
    }

    fn unnamed_file_bytes(&self, _: impl Iterator<Item = Pid>) -> u64 {
        0
    }

    fn oom_kills(&self) -> u64 {
        self.machine.lock().oom_kills
    }

    fn log(&self, _: &Author, request_id: Option<&str>, message: &str) {
        self.machine.lock().log.push(format!("{}: {message}", request_id.unwrap_or_default()));
    }
}

impl Process for FakeProcess {
    fn pid(&self) -> Option<Pid> {
        Pid::from_raw(pid_of(self.id)).filter(|_| self.is_adopted)
    }

    fn send(&self, frame: Frame) {
        match frame.kind {
            Kind::Load => self.host.load(self.id, &frame.message().unwrap()),
            Kind::Call => self.host.run_call(self.id, &frame),
            Kind::Retire => self.host.stop(self.id),
            Kind::Imports => {
                self.host.emit(Event::FromInstance(self.id, Frame { body: "a\nb\nc\nd\ne".into(), ..frame }))
            }
            Kind::Warm => {
                self.host.send_after(self.id, LOAD_TIME, Frame::json(Kind::Loaded, 0, &Warmed::default()), |_| {})
            }
            _ => {}
        }
    }

    fn set_author(&self, _: Author) {}

    fn set_call(&self, _: Option<Bytes>) {}

    fn flush_output(&self, _: bool) {}
}

impl Drop for FakeProcess {
    fn drop(&mut self) {
        self.host.machine.lock().processes.remove(&pid_of(self.id));
    }
}
