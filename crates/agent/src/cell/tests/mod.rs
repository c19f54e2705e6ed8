//! The event loop, run on a [fake host](fake_host) with the clock paused. Each test plays the router.

mod deadlines;
mod deaths;
mod fake_host;
mod memory;
mod queueing;
mod reaping;
mod scaling;
mod updates;
mod warm;

use std::collections::HashMap;
use std::time::Duration;

use fake_host::{FakeHost, Work};
use futures::StreamExt;
use meitner_wire::{CellStatus, Failure, FailureKind, Frame, HeadWriter, Inbox, Kind, Revision};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use super::{Cell, CellSettings};
use crate::event::{Event, LinkId};

const CPUS: usize = 2;
const MEMORY_MIB: u64 = 1000;
const LINK: LinkId = LinkId(0);
/// Longer than any call here waits and runs.
const LONGEST_CALL: Duration = Duration::from_secs(300);

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// With the defaults of a Python function.
fn function(name: &str) -> Revision {
    Revision {
        function: name.into(),
        uid: name.into(),
        package: name.into(),
        max_instances: 500,
        slots: 1,
        idle_ms: 120_000,
        ..Revision::default()
    }
}

fn function_of_size(name: &str, mib: u64) -> Revision {
    Revision { env: [(fake_host::SIZE_VARIABLE.into(), mib.to_string())].into(), ..function(name) }
}

/// The last frame of a call.
struct Answer {
    frame: Frame,
    at: Instant,
}

impl Answer {
    /// The process that ran the call, which must have succeeded.
    #[track_caller]
    fn pid(&self) -> i32 {
        assert_eq!(self.frame.kind, Kind::Reply, "{:?}", self.frame);
        str::from_utf8(&self.frame.body).unwrap().parse().unwrap()
    }

    #[track_caller]
    fn assert_succeeded(&self) {
        assert_eq!(self.frame.kind, Kind::Reply, "{:?}", self.frame);
    }

    #[track_caller]
    fn assert_failed(&self, kind: FailureKind, message: &str) {
        assert_eq!(self.frame.kind, Kind::Fail, "{:?}", self.frame);
        assert_eq!(self.frame.message::<Failure>().unwrap(), kind.because(message));
    }
}

/// A running cell of [`CPUS`] and [`MEMORY_MIB`], and a router's link to it.
struct TestCell {
    host: FakeHost,
    event_loop: JoinHandle<()>,
    inbox: Inbox,
    /// Of the calls that are made from now on.
    timeout: Duration,
    last_call: u32,
    answers: HashMap<u32, Answer>,
    /// As the cell last reported it.
    status: CellStatus,
    is_retiring: bool,
}

impl TestCell {
    async fn start() -> Self {
        let (events, received) = mpsc::unbounded_channel();
        let host = FakeHost { machine: Default::default(), events };
        let settings = CellSettings {
            namespace: "shop".into(),
            cpus: CPUS,
            memory_bytes: MEMORY_MIB << 20,
            code_bytes: 1 << 30,
            sidecar: None,
        };
        let event_loop = tokio::spawn(Cell::new(settings, host.clone()).run(received));

        let (router_end, cell_end) = tokio::io::duplex(1 << 20);
        let (inbox, _) = meitner_wire::framed(Box::new(router_end));
        let (_, outbox) = meitner_wire::framed(Box::new(cell_end));
        let mut cell = Self {
            host,
            event_loop,
            inbox,
            timeout: secs(60),
            last_call: 0,
            answers: HashMap::new(),
            status: CellStatus::default(),
            is_retiring: false,
        };
        cell.emit(Event::LinkOpened(LINK, outbox));
        cell.wait(secs(1)).await;
        cell
    }

    fn emit(&self, event: Event) {
        assert!(self.host.events.send(event).is_ok(), "the cell has ended");
    }

    fn send(&self, frame: Frame) {
        self.emit(Event::FromLink(LINK, frame));
    }

    /// The call's number is its request id too.
    fn begin(&mut self, kind: Kind, revision: &Revision) -> u32 {
        self.last_call += 1;
        let mut head = HeadWriter::new(&serde_json::to_vec(revision).unwrap(), self.timeout);
        head.line(self.last_call.to_string()).line("GET").line("/");
        self.send(Frame { last: true, head: head.finish(), ..Frame::new(kind, self.last_call) });
        self.last_call
    }

    fn call(&mut self, revision: &Revision, work: Work) -> u32 {
        let call = self.begin(Kind::Call, revision);
        self.host.machine.lock().work.insert(call.to_string(), work);
        call
    }

    fn call_many(&mut self, count: usize, revision: &Revision, work: Work) -> Vec<u32> {
        (0..count).map(|_| self.call(revision, work)).collect()
    }

    /// Makes one call, and waits for its answer.
    async fn run(&mut self, revision: &Revision, work: Work) -> Answer {
        let call = self.call(revision, work);
        self.answer(call).await
    }

    /// Gives the process that served one short call.
    async fn warm_up(&mut self, revision: &Revision) -> i32 {
        self.run(revision, Work::Sleep(ms(1))).await.pid()
    }

    /// Takes one frame from the cell, and says whether one came in time.
    async fn receive(&mut self, deadline: Instant) -> bool {
        let Ok(frame) = timeout_at(deadline, self.inbox.next()).await else { return false };
        let frame = frame.unwrap().unwrap();
        match frame.kind {
            Kind::Status => self.status = frame.message().unwrap(),
            Kind::Retire => self.is_retiring = true,
            _ => {
                let earlier = self.answers.insert(frame.call, Answer { frame, at: Instant::now() });
                assert!(earlier.is_none(), "a call was answered twice");
            }
        }
        true
    }

    async fn wait(&mut self, time: Duration) {
        let deadline = Instant::now() + time;
        while self.receive(deadline).await {}
    }

    async fn answer(&mut self, call: u32) -> Answer {
        let deadline = Instant::now() + LONGEST_CALL;
        loop {
            if let Some(answer) = self.answers.remove(&call) {
                return answer;
            }
            assert!(self.receive(deadline).await, "call {call} was never answered");
        }
    }

    async fn all_succeed(&mut self, calls: Vec<u32>) {
        for call in calls {
            self.answer(call).await.assert_succeeded();
        }
    }

    /// How many processes have this revision's code.
    fn instances(&self, revision: &Revision) -> usize {
        let machine = self.host.machine.lock();
        machine.processes.values().filter(|process| process.package.as_ref() == Some(&revision.package)).count()
    }

    fn most_instances(&self) -> usize {
        self.host.machine.lock().most_instances
    }

    fn spares(&self) -> Vec<i32> {
        let machine = self.host.machine.lock();
        machine.processes.iter().filter(|(_, process)| process.package.is_none()).map(|(&pid, _)| pid).collect()
    }

    fn fetches(&self) -> usize {
        self.host.machine.lock().fetches
    }

    fn log(&self) -> Vec<String> {
        self.host.machine.lock().log.clone()
    }
}
