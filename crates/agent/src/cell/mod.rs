//! The state of a cell, and the loop that changes it.

mod calls;
mod deaths;
mod fresh;
mod instances;
mod keeping;
mod limits;
mod logging;
mod policy;
mod pools;
mod scaling;
mod sidecar;
mod sockets;
mod spreading;
#[cfg(test)]
mod tests;
mod upkeep;
mod warm;

use std::collections::HashMap;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use calls::{Call, CallId};
use instances::Instance;
use limits::LimitState;
use meitner_wire::{AgentConfig, CellStatus, Frame, GENERATION, Kind, Outbox, Sidecar};
use pools::Pool;
use tokio::sync::mpsc;
use tokio::time::Instant;
use warm::WarmFamily;

use crate::event::{Event, InstanceId, LinkId, PoolId};
use crate::family::FamilyId;
use crate::host::{Host, Variant};

const EVENTS_PER_TURN: usize = 256;
/// A loop that is this late has been put to sleep with its cell.
const OVERSLEPT: Duration = Duration::from_secs(3);

/// What the loop needs of the agent's configuration.
pub struct CellSettings {
    namespace: String,
    cpus: usize,
    memory_bytes: u64,
    code_bytes: u64,
    sidecar: Option<Sidecar>,
}

impl From<AgentConfig> for CellSettings {
    fn from(config: AgentConfig) -> Self {
        Self {
            namespace: config.identity.namespace,
            cpus: config.cpus.max(1) as usize,
            memory_bytes: config.memory_bytes,
            code_bytes: config.code_bytes,
            sidecar: config.sidecar,
        }
    }
}

pub struct Cell<H: Host> {
    settings: CellSettings,
    host: H,
    limits: LimitState,

    links: HashMap<LinkId, InboundLink>,
    calls: HashMap<CallId, Call>,
    pools: HashMap<PoolId, Pool>,
    pools_by_revision: HashMap<Bytes, PoolId>,
    instances: HashMap<InstanceId, Instance<H::Process>>,
    /// The variants whose spare was taken, and when to start the next.
    spares_due: HashMap<Variant, Instant>,
    /// Those whose instances have said what they import.
    families: HashMap<FamilyId, WarmFamily>,

    /// Read once for each batch of events.
    now: Instant,
    last_id: u64,
    /// How many calls wait, in all pools together.
    queued: usize,
    saturated_at: Option<Instant>,
    /// When it last looked at how long its instances compute.
    spread_at: Instant,
    status: CellStatus,
    is_retiring: bool,
}

/// A connection from a router or the controller.
struct InboundLink {
    outbox: Outbox,
    /// By the router's own number for each.
    calls: HashMap<u32, CallId>,
}

impl<H: Host> Cell<H> {
    pub fn new(settings: CellSettings, host: H) -> Self {
        let now = Instant::now();
        Self {
            settings,
            host,
            limits: LimitState::new(now),
            links: HashMap::new(),
            calls: HashMap::new(),
            pools: HashMap::new(),
            pools_by_revision: HashMap::new(),
            instances: HashMap::new(),
            spares_due: HashMap::from([(None, now)]),
            families: HashMap::new(),
            now,
            last_id: 0,
            queued: 0,
            saturated_at: None,
            spread_at: Instant::now(),
            status: CellStatus { generation: GENERATION, ..CellStatus::default() },
            is_retiring: false,
        }
    }

    /// Returns when the cell has retired, its last link has closed and its apps have shut down.
    pub async fn run(mut self, mut events: mpsc::UnboundedReceiver<Event>) {
        let mut batch = Vec::new();
        let mut upkeep_due = self.now;
        let mut timer = pin!(tokio::time::sleep_until(upkeep_due));
        while !self.wind_down() {
            if self.now >= upkeep_due {
                self.upkeep();
                upkeep_due = self.now + upkeep::AT_REST;
                timer.as_mut().reset(upkeep_due);
            }
            let wanted = self.now + self.upkeep_interval();
            if wanted < upkeep_due {
                upkeep_due = wanted;
                timer.as_mut().reset(upkeep_due);
            }
            tokio::select! {
                biased;
                _ = events.recv_many(&mut batch, EVENTS_PER_TURN) => {}
                () = &mut timer => {}
            }
            self.now = Instant::now();
            if self.now >= upkeep_due + OVERSLEPT {
                self.distrust_secrets();
            }
            for event in batch.drain(..) {
                self.handle(event);
            }
        }
    }

    /// Once no more calls can come, it asks the apps to stop. Says whether nothing is left to wait for.
    fn wind_down(&mut self) -> bool {
        if !self.is_retiring || !self.links.is_empty() {
            return false;
        }
        let apps = self.instances.iter().filter(|(_, instance)| instance.stops && instance.is_idle());
        for id in apps.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.stop_instance(id);
        }
        !self.instances.values().any(Instance::is_stopping)
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::LinkOpened(id, outbox) => self.on_link_opened(id, outbox),
            Event::FromLink(id, frame) => self.on_link_frame(id, frame),
            Event::LinkClosed(id) => self.on_link_closed(id),
            Event::FromInstance(id, frame) => self.on_instance_frame(id, frame),
            Event::SocketClosed(id) => self.on_socket_closed(id),
            Event::StderrClosed(id, tail) => self.on_stderr_closed(id, tail),
            Event::Exited(pid, exit) => self.on_exit(pid, exit),
            Event::Fetched(pool, code) => self.on_code(pool, code),
            Event::Outdated(pool) => self.on_outdated(pool),
            Event::WhichCalls { pool, instance, answer } => drop(answer.send(self.running_heads(pool, instance))),
            Event::VolumeFull => self.on_volume_full(),
            Event::Retire => self.retire(),
        }
    }

    fn on_link_opened(&mut self, id: LinkId, outbox: Outbox) {
        outbox.send(Frame::json(Kind::Status, 0, &self.status));
        if self.is_retiring {
            outbox.send(Frame::new(Kind::Retire, 0));
        }
        self.links.insert(id, InboundLink { outbox, calls: HashMap::new() });
    }

    fn on_link_closed(&mut self, id: LinkId) {
        let Some(link) = self.links.remove(&id) else { return };
        for call in link.calls.into_values() {
            self.cancel(call);
        }
    }

    fn retire(&mut self) {
        if !self.is_retiring {
            self.is_retiring = true;
            self.broadcast(&Frame::new(Kind::Retire, 0));
        }
    }

    fn broadcast(&self, frame: &Frame) {
        for link in self.links.values() {
            link.outbox.send(frame.clone());
        }
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}
