//! The cells that are up, and this router's link to each.

mod activity;
mod queue;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::BoxStream;
use meitner_cells::{
    Address, CellError, CellEvent, CellId, CellRequest, CellState, Cells, ConnectError, Demand, Group,
};
use meitner_tasks::Backoff;
use meitner_wire::handshake::HandshakeError;
use meitner_wire::{Failure, FailureKind, Inbox, Keyring, Outbox};
use parking_lot::{Mutex, RwLock};
use queue::{MAX_QUEUED_CALLS, PerGroup, Queue};
use tokio::sync::Notify;

use crate::link::{Call, Link, LinkState};
use crate::table::Placement;

/// The pauses before a cell that could not be reached is tried again.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
/// How soon the controller is asked again if it has a cell that this router cannot use.
const ASK_INTERVAL: Duration = Duration::from_millis(50);
/// How long a call waits for a cell, whatever its own timeout.
const CELL_WAIT: Duration = Duration::from_secs(120);
/// How long after its deadline an agent may still report a call's timeout itself.
const DEADLINE_SLACK: Duration = Duration::from_secs(5);

pub struct Directory {
    groups: RwLock<HashMap<Group, Vec<Arc<Cell>>>>,
    queues: PerGroup<Queue>,
    /// Each wakes the first call of a group's queue, when a call has joined the queue or has left a cell.
    wakeups: PerGroup<Notify>,
    /// A cell has come or gone.
    changed: Notify,
    demand: Arc<dyn Demand>,
    keys: Keyring,
}

struct Cell {
    id: CellId,
    address: Address,
    up_since: Instant,
    link: Mutex<Option<Arc<Link>>>,
    connecting: tokio::sync::Mutex<()>,
    /// Its group's, if calls queue for it.
    wakeup: Option<Arc<Notify>>,
}

/// What has come of trying each cell of a group once.
enum Attempt {
    Opened(Call),
    /// There is none that is up and has room.
    NoCell,
    Unreachable,
}

impl Directory {
    fn new(demand: Arc<dyn Demand>, keys: Keyring) -> Self {
        Self {
            groups: RwLock::default(),
            queues: PerGroup::default(),
            wakeups: PerGroup::default(),
            changed: Notify::new(),
            demand,
            keys,
        }
    }

    pub fn follow(cells: &dyn Cells, demand: Arc<dyn Demand>, keys: Keyring) -> Arc<Self> {
        let directory = Arc::new(Self::new(demand, keys));
        // A new watch would not tell of the cells that had gone meanwhile.
        meitner_tasks::spawn_essential("directory of cells", directory.clone().apply_events(cells.watch()));
        directory
    }

    async fn apply_events(self: Arc<Self>, mut events: BoxStream<'static, CellEvent>) {
        while let Some(event) = events.next().await {
            if let CellEvent::Changed(id, state) = event {
                self.update(id, state);
            }
        }
    }

    pub fn of_tenant(&self, uid: &str) -> Vec<CellId> {
        let groups = self.groups.read();
        let cells = groups.iter().filter(|(group, _)| group.tenant_uid == uid).flat_map(|(_, cells)| cells);
        cells.map(|cell| cell.id.clone()).collect()
    }

    fn update(&self, id: CellId, state: CellState) {
        let mut groups = self.groups.write();
        let cells = groups.entry(id.group.clone()).or_default();
        if cells.iter().any(|cell| cell.id == id && state == CellState::Up(cell.address.clone())) {
            return;
        }
        for link in cells.extract_if(.., |cell| cell.id == id).filter_map(|cell| cell.link()) {
            if let Some(cause) = state.failure() {
                link.explain_end(&cause.to_string());
            }
            link.retire();
        }
        if let CellState::Up(address) = state {
            let wakeup = id.group.is_claimed().then(|| self.wakeups.get_or_create(&id.group));
            cells.push(Arc::new(Cell {
                id,
                address,
                up_since: Instant::now(),
                link: Mutex::default(),
                connecting: Default::default(),
                wakeup,
            }));
        } else if cells.is_empty() {
            groups.remove(&id.group);
        }
        self.changed.notify_waiters();
    }

    /// Opens a call, if that needs no wait.
    pub fn open_now(&self, placement: &Placement) -> Option<Call> {
        if placement.calls_per_cell.is_some() && self.queues.contains(&placement.group) {
            return None;
        }
        open_on(&self.pick(placement, &[])?.link()?, placement)
    }

    /// Opens a call to one of the group's cells, asking for a cell if there is none.
    pub async fn open(&self, placement: &Placement) -> Result<Call, Failure> {
        let mut last_error = None;
        let outcome = match placement.calls_per_cell {
            None => tokio::time::timeout(CELL_WAIT, self.open_when_up(placement, &mut last_error)).await,
            Some(calls_per_cell) => {
                let queue = self.queues.get_or_create(&placement.group);
                if Arc::strong_count(&queue) > MAX_QUEUED_CALLS {
                    return Err(
                        FailureKind::Overloaded.because(format!("{MAX_QUEUED_CALLS} calls are already waiting"))
                    );
                }
                let opening = self.open_in_turn(placement, calls_per_cell, &queue, &mut last_error);
                tokio::time::timeout(CELL_WAIT, opening).await
            }
        };
        match outcome {
            Ok(opened) => opened.map_err(no_cell),
            Err(_) => Err(self.timeout_failure(placement, last_error)),
        }
    }

    pub fn has_one_of(&self, group: &Group) -> bool {
        self.groups.read().contains_key(group)
    }

    /// Opens a call to each of the cells that are up and come first for the function, however busy they are.
    pub async fn open_on_some(&self, placement: &Placement, most: usize) -> Vec<Call> {
        let mut cells = self.groups.read().get(&placement.group).cloned().unwrap_or_default();
        cells.sort_by_key(|cell| cell.weight(placement.affinity));
        let mut calls = Vec::new();
        for cell in cells {
            if calls.len() < most
                && let Ok(link) = cell.connect(&self.keys).await
            {
                calls.extend(open_on(&link, placement));
            }
        }
        calls
    }

    fn timeout_failure(&self, placement: &Placement, last_error: Option<ConnectError>) -> Failure {
        let seconds = CELL_WAIT.as_secs();
        if placement.calls_per_cell.is_some() && self.calls_in(&placement.group) > 0 {
            return FailureKind::Overloaded.because(format!("no instance was free for {seconds} s"));
        }
        match last_error {
            Some(error) => no_cell(format!("waited {seconds} s, and {error}")),
            None => no_cell(format!("waited {seconds} s, and none came up")),
        }
    }

    /// For cells that take any number of calls.
    async fn open_when_up(
        &self,
        placement: &Placement,
        last_error: &mut Option<ConnectError>,
    ) -> Result<Call, CellError> {
        let mut changed = self.changed.notified();
        let mut attempt = self.try_each(placement, last_error).await;
        let trying = async {
            let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
            loop {
                match attempt {
                    Attempt::Opened(call) => return call,
                    Attempt::NoCell => changed.await,
                    Attempt::Unreachable => {
                        let _ = tokio::time::timeout(backoff.next_pause(), changed).await;
                    }
                }
                changed = self.changed.notified();
                attempt = self.try_each(placement, last_error).await;
            }
        };
        // Side by side, because a cell may come up while the controller is slow to answer, or away.
        tokio::select! {
            biased;
            call = trying => Ok(call),
            refusal = self.ask_until_refused(placement) => Err(refusal),
        }
    }

    async fn ask_until_refused(&self, placement: &Placement) -> CellError {
        loop {
            if let Err(refusal) = self.ask_for(placement, 1).await {
                return refusal;
            }
            tokio::time::sleep(ASK_INTERVAL).await;
        }
    }

    fn ask_for(&self, placement: &Placement, count: usize) -> impl Future<Output = Result<(), CellError>> + use<> {
        let demand = self.demand.clone();
        let request = CellRequest { group: placement.group.clone(), count };
        async move { demand.ask_for(&request).await }
    }

    async fn try_each(&self, placement: &Placement, last_error: &mut Option<ConnectError>) -> Attempt {
        let mut tried = Vec::new();
        while let Some(cell) = self.pick(placement, &tried) {
            match cell.connect(&self.keys).await {
                Ok(link) => {
                    if let Some(call) = open_on(&link, placement) {
                        return Attempt::Opened(call);
                    }
                }
                Err(error) => *last_error = Some(error),
            }
            tried.push(cell.id.name.clone());
        }
        if tried.is_empty() { Attempt::NoCell } else { Attempt::Unreachable }
    }

    pub fn count(&self, tenant_uid: &str) -> usize {
        let groups = self.groups.read();
        groups.iter().filter(|(group, _)| group.tenant_uid == tenant_uid).map(|(_, cells)| cells.len()).sum()
    }

    /// The calls that this router has open in a group's cells.
    fn calls_in(&self, group: &Group) -> usize {
        let calls = |cell: &Arc<Cell>| match cell.link().map(|link| link.state()) {
            Some(LinkState::Open { calls, .. }) => calls,
            _ => 0,
        };
        self.groups.read().get(group).into_iter().flatten().map(calls).sum()
    }

    /// Rendezvous hashing: a cell that comes or goes moves only its own share of the functions. The cells of a
    /// Deployment share its calls instead, because its autoscaler goes by their average.
    fn pick(&self, placement: &Placement, except: &[String]) -> Option<Arc<Cell>> {
        let is_spread = placement.group.is_deployed();
        let groups = self.groups.read();
        let cells = groups.get(&placement.group)?;
        let usable = cells.iter().filter(|cell| !except.contains(&cell.id.name)).filter_map(|cell| {
            match cell.link().map(|link| link.state()) {
                Some(LinkState::Retired) => None,
                Some(LinkState::Open { calls, .. }) if placement.calls_per_cell.is_some_and(|most| calls >= most) => {
                    None
                }
                Some(LinkState::Open { saturated, calls }) if saturated || is_spread => Some((cell, Some(calls))),
                _ => Some((cell, None)),
            }
        });
        let affinity = if is_spread { fastrand::u64(..) } else { placement.affinity };
        // Saturated cells come last, and among them the least busy first.
        usable.min_by_key(|&(cell, backlog)| (backlog, cell.weight(affinity))).map(|(cell, _)| cell.clone())
    }
}

fn no_cell(cause: impl std::fmt::Display) -> Failure {
    FailureKind::Unavailable.because(format!("the function has no cell to run in: {cause}"))
}

fn open_on(link: &Arc<Link>, placement: &Placement) -> Option<Call> {
    let call = link.open(placement.wait + placement.timeout + DEADLINE_SLACK)?;
    if placement.spends_cell {
        link.retire();
    }
    Some(call)
}

impl Cell {
    fn weight(&self, affinity: u64) -> u64 {
        let mut hasher = DefaultHasher::new();
        (affinity, &self.id.name).hash(&mut hasher);
        hasher.finish()
    }

    fn link(&self) -> Option<Arc<Link>> {
        self.link.lock().clone()
    }

    async fn connect(&self, keys: &Keyring) -> Result<Arc<Link>, ConnectError> {
        let _connecting = self.connecting.lock().await;
        if let Some(link) = self.link().filter(|link| link.state() != LinkState::Broken) {
            return Ok(link);
        }
        let (inbox, outbox) = self.greet(keys).await?;
        let link = Link::start(inbox, outbox, self.wakeup.clone());
        *self.link.lock() = Some(link.clone());
        Ok(link)
    }

    /// A cell from before a change of key takes calls until the controller has replaced it.
    async fn greet(&self, keys: &Keyring) -> Result<(Inbox, Outbox), ConnectError> {
        for key in keys.accepted() {
            match self.address.connect(&self.id.key(&key)).await {
                Err(ConnectError::Handshake(HandshakeError::WrongKey)) => {}
                greeted => return greeted,
            }
        }
        Err(HandshakeError::WrongKey.into())
    }
}
