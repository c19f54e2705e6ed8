//! The state of a cell, and the loop that changes it.

mod calls;
mod instances;
mod limits;
mod pools;
mod reports;
mod scaling;
mod sidecar;
mod sockets;
mod upkeep;

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use calls::{Call, CallId};
use instances::Instance;
use limits::Limits;
use meitner_wire::{AgentConfig, CellStatus, Frame, Kind, Outbox, Sidecar};
use pools::Pool;
use tokio::sync::mpsc;

use crate::event::{Event, InstanceId, LinkId, PoolId};
use crate::fetcher::Fetcher;
use crate::launcher::{Launcher, Variant};
use crate::log::Log;
use crate::memory::Memory;

const EVENTS_PER_TURN: usize = 256;

pub struct Cell {
    namespace: String,
    cpus: usize,
    sidecar: Option<Sidecar>,
    launcher: Launcher,
    fetcher: Fetcher,
    memory: Memory,
    limits: Limits,
    log: Arc<Log>,

    links: HashMap<LinkId, Link>,
    calls: HashMap<CallId, Call>,
    pools: HashMap<PoolId, Pool>,
    pools_by_revision: HashMap<Bytes, PoolId>,
    instances: HashMap<InstanceId, Instance>,
    /// The variants whose spare was taken, and when to start the next.
    spares_due: HashMap<Variant, Instant>,

    /// Read once for each batch of events.
    now: Instant,
    last_id: u64,
    queued: usize,
    saturated_at: Option<Instant>,
    status: CellStatus,
    retiring: bool,
}

struct Link {
    outbox: Outbox,
    /// By the router's own number for each.
    calls: HashMap<u32, CallId>,
}

impl Cell {
    pub fn new(config: AgentConfig, launcher: Launcher, fetcher: Fetcher, log: Arc<Log>) -> Self {
        let now = Instant::now();
        Self {
            namespace: config.identity.namespace,
            cpus: config.cpus.max(1) as usize,
            sidecar: config.sidecar,
            launcher,
            fetcher,
            memory: Memory::new(config.memory_bytes, config.memory_cgroup),
            limits: Limits::new(now),
            log,
            links: HashMap::new(),
            calls: HashMap::new(),
            pools: HashMap::new(),
            pools_by_revision: HashMap::new(),
            instances: HashMap::new(),
            spares_due: HashMap::from([(None, now)]),
            now,
            last_id: 0,
            queued: 0,
            saturated_at: None,
            status: CellStatus::default(),
            retiring: false,
        }
    }

    pub async fn run(mut self, mut events: mpsc::UnboundedReceiver<Event>) {
        let (mut batch, mut upkeep_due) = (Vec::new(), self.now);
        let mut timer = pin!(tokio::time::sleep_until(upkeep_due.into()));
        while !(self.retiring && self.links.is_empty()) {
            if self.now >= upkeep_due {
                self.upkeep();
                upkeep_due = self.now + upkeep::AT_REST;
                timer.as_mut().reset(upkeep_due.into());
            }
            let wanted = self.now + self.upkeep_interval();
            if wanted < upkeep_due {
                upkeep_due = wanted;
                timer.as_mut().reset(upkeep_due.into());
            }
            tokio::select! {
                biased;
                _ = events.recv_many(&mut batch, EVENTS_PER_TURN) => {}
                () = &mut timer => {}
            }
            self.now = Instant::now();
            batch.drain(..).for_each(|event| self.handle(event));
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::LinkOpened(id, outbox) => {
                outbox.send(Frame::json(Kind::Status, 0, &self.status));
                if self.retiring {
                    outbox.send(Frame::new(Kind::Retire, 0));
                }
                self.links.insert(id, Link { outbox, calls: HashMap::new() });
            }
            Event::FromLink(id, frame) => self.on_link_frame(id, frame),
            Event::LinkClosed(id) => {
                let calls = self.links.remove(&id).map(|link| link.calls).unwrap_or_default();
                calls.into_values().for_each(|call| self.cancel(call));
            }
            Event::FromInstance(id, frame) => self.on_instance_frame(id, frame),
            Event::SocketClosed(id) => self.note_death(id, |death| death.socket_closed = true),
            Event::StderrClosed(id, tail) => self.on_stderr_closed(id, tail),
            Event::Exited(pid, status) => {
                let found = self.instances.iter().find(|(_, instance)| instance.process.pid == Some(pid));
                if let Some((&id, _)) = found {
                    crate::process::kill(pid);
                    self.note_death(id, |death| death.status = Some(status));
                }
            }
            Event::Fetched(pool, code) => self.on_code(pool, code),
            Event::Outdated(pool) => self.on_outdated(pool),
            Event::Retire => self.retire(),
        }
    }

    fn retire(&mut self) {
        if !std::mem::replace(&mut self.retiring, true) {
            self.broadcast(&Frame::new(Kind::Retire, 0));
        }
    }

    fn broadcast(&self, frame: &Frame) {
        self.links.values().for_each(|link| link.outbox.send(frame.clone()));
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}
