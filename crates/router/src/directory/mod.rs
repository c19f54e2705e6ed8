//! The cells that are up, and this router's link to each.

mod activity;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::StreamExt;
use meitner_cells::{Address, CellEvent, CellId, CellRequest, CellState, Cells, ConnectError, Demand, Group};
use meitner_wire::{Failure, FailureKind, Key};
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::link::{Call, Link, LinkState};
use crate::table::Placement;

/// How soon a cell that could not be reached is tried again.
const RETRY: Duration = Duration::from_millis(50);
/// How long a call waits for a cell, whatever its own timeout.
const CELL_WAIT: Duration = Duration::from_secs(120);
/// How long after its deadline an agent may still report a call's timeout itself.
const DEADLINE_SLACK: Duration = Duration::from_secs(5);
/// How often the first call in a line looks for a cell with room.
const LINE_POLL: Duration = Duration::from_millis(1);
/// How long a call waits for a busy cell before another is asked for.
const GROW_AFTER: Duration = Duration::from_millis(20);
const ASK_AGAIN: Duration = Duration::from_millis(500);
const MAX_IN_LINE: usize = 1024;

/// The calls that wait for cells which take only so many. Each holds a reference, and the first the lock.
type Line = tokio::sync::Mutex<Option<Ask>>;

/// A line's last request for cells. It outlasts the call that made it, which may get a freed cell first.
struct Ask {
    count: usize,
    at: Instant,
    pending: Option<AbortOnDropHandle<Result<(), String>>>,
}

pub struct Directory {
    groups: RwLock<HashMap<Group, Vec<Arc<Cell>>>>,
    lines: Mutex<HashMap<Group, Weak<Line>>>,
    changed: Notify,
    demand: Arc<dyn Demand>,
    key: Key,
}

struct Cell {
    id: CellId,
    address: Address,
    up_since: Instant,
    link: Mutex<Option<Arc<Link>>>,
    connecting: tokio::sync::Mutex<()>,
}

impl Directory {
    pub fn follow(cells: &dyn Cells, demand: Arc<dyn Demand>, key: Key) -> Arc<Self> {
        let (groups, lines, changed) = Default::default();
        let directory = Arc::new(Self { groups, lines, changed, demand, key });
        let this = directory.clone();
        tokio::spawn(cells.watch().for_each(move |event| {
            if let CellEvent::Changed(id, state) = event {
                this.update(id, state);
            }
            std::future::ready(())
        }));
        directory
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
            if let CellState::Failed(cause) | CellState::Gone(Some(cause)) = &state {
                link.explain_end(cause);
            }
            link.retire();
        }
        if let CellState::Up(address) = state {
            cells.push(Arc::new(Cell {
                id,
                address,
                up_since: Instant::now(),
                link: Mutex::default(),
                connecting: Default::default(),
            }));
        } else if cells.is_empty() {
            groups.remove(&id.group);
        }
        self.changed.notify_waiters();
    }

    /// Opens a call, if that needs no wait.
    pub fn open_now(&self, placement: &Placement) -> Option<Call> {
        let has_line = || self.lines.lock().get(&placement.group).is_some_and(|line| line.strong_count() > 0);
        if placement.calls_per_cell.is_some() && has_line() {
            return None;
        }
        open_on(&self.pick(placement, &[])?.link()?, placement)
    }

    /// Opens a call to one of the group's cells, asking for a cell if there is none.
    pub async fn open(&self, placement: &Placement) -> Result<Call, Failure> {
        let (mut cause, line) = ("none came up".into(), self.line_for(placement));
        if line.as_ref().is_some_and(|line| Arc::strong_count(line) > MAX_IN_LINE) {
            return Err(FailureKind::Overloaded.because(format!("{MAX_IN_LINE} calls are already waiting")));
        }
        let opening = async {
            match (&line, placement.calls_per_cell) {
                (Some(line), Some(slots)) => self.open_in_turn(placement, slots, line, &mut cause).await,
                _ => self.open_slowly(placement, &mut cause).await,
            }
        };
        let (opened, seconds) = (tokio::time::timeout(CELL_WAIT, opening).await, CELL_WAIT.as_secs());
        if opened.is_err() && line.is_some() && self.calls_in(&placement.group) > 0 {
            return Err(FailureKind::Overloaded.because(format!("no instance was free for {seconds} s")));
        }
        let opened = opened.unwrap_or_else(|_| Err(format!("waited {seconds} s, and {cause}")));
        opened.map_err(|cause| FailureKind::Unavailable.because(format!("the function has no cell to run in: {cause}")))
    }

    async fn open_slowly(&self, placement: &Placement, cause: &mut String) -> Result<Call, String> {
        let mut changed = self.changed.notified();
        if let Some(call) = self.try_each(placement, cause).await {
            return Ok(call);
        }
        let asking = async {
            loop {
                self.ask_for(placement, 1).await?;
                tokio::time::sleep(RETRY).await;
            }
        };
        // Meanwhile: a cell may come up while the controller is slow to answer, or away.
        let trying = async {
            loop {
                let _ = tokio::time::timeout(RETRY, changed).await;
                changed = self.changed.notified();
                if let Some(call) = self.try_each(placement, cause).await {
                    return Ok(call);
                }
            }
        };
        tokio::select! {
            biased;
            opened = trying => opened,
            refused = asking => refused,
        }
    }

    /// The first in line asks for as many cells as all the calls need, and takes any that is freed meanwhile.
    async fn open_in_turn(
        &self,
        placement: &Placement,
        slots: usize,
        line: &Arc<Line>,
        cause: &mut String,
    ) -> Result<Call, String> {
        let arrived = Instant::now();
        let mut asked = line.lock().await;
        loop {
            if let Some(call) = self.try_each(placement, cause).await {
                return Ok(call);
            }
            if let Some(ask) = &mut *asked
                && let Some(answer) = ask.pending.take_if(|pending| pending.is_finished())
            {
                ask.at = Instant::now();
                if let Ok(Err(refusal)) = answer.await {
                    *asked = None;
                    return Err(refusal);
                }
            }
            let running = self.calls_in(&placement.group);
            let count = (running + Arc::strong_count(line)).div_ceil(slots);
            let is_news = |ask: &Ask| ask.pending.is_none() && (count > ask.count || ask.at.elapsed() >= ASK_AGAIN);
            if asked.as_ref().is_none_or(is_news) && (running == 0 || arrived.elapsed() >= GROW_AFTER) {
                let pending = Some(AbortOnDropHandle::new(tokio::spawn(self.ask_for(placement, count))));
                *asked = Some(Ask { count, at: Instant::now(), pending });
            }
            tokio::time::sleep(LINE_POLL).await;
        }
    }

    fn line_for(&self, placement: &Placement) -> Option<Arc<Line>> {
        placement.calls_per_cell?;
        let mut lines = self.lines.lock();
        lines.retain(|_, line| line.strong_count() > 0);
        let known = lines.entry(placement.group.clone()).or_default();
        let line = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&line);
        Some(line)
    }

    fn ask_for(&self, placement: &Placement, count: usize) -> impl Future<Output = Result<(), String>> + use<> {
        let (demand, request) = (self.demand.clone(), CellRequest { group: placement.group.clone(), count });
        async move { demand.ask_for(&request).await.map_err(|error| error.0) }
    }

    async fn try_each(&self, placement: &Placement, cause: &mut String) -> Option<Call> {
        let mut tried = Vec::new();
        loop {
            let cell = self.pick(placement, &tried)?;
            match cell.connect(&self.key).await.map(|link| open_on(&link, placement)) {
                Ok(None) => {}
                Ok(call) => return call,
                Err(error) => *cause = error.to_string(),
            }
            tried.push(cell.id.name.clone());
        }
    }

    pub fn count(&self, tenant_uid: &str) -> usize {
        self.groups.read().iter().filter(|(group, _)| group.tenant_uid == tenant_uid).map(|(_, it)| it.len()).sum()
    }

    /// This router's own.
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
        let (groups, is_spread) = (self.groups.read(), placement.group.is_deployed());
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
        let weight = |cell: &Cell| {
            let mut hasher = DefaultHasher::new();
            (affinity, &cell.id.name).hash(&mut hasher);
            hasher.finish()
        };
        // Saturated cells come last, and among them the least busy first.
        usable.min_by_key(|&(cell, backlog)| (backlog, weight(cell))).map(|(cell, _)| cell.clone())
    }
}

fn open_on(link: &Arc<Link>, placement: &Placement) -> Option<Call> {
    let call = link.open(placement.wait + placement.timeout + DEADLINE_SLACK)?;
    if placement.spends_cell {
        link.retire();
    }
    Some(call)
}

impl Cell {
    fn link(&self) -> Option<Arc<Link>> {
        self.link.lock().clone()
    }

    async fn connect(&self, key: &Key) -> Result<Arc<Link>, ConnectError> {
        let _alone = self.connecting.lock().await;
        if let Some(link) = self.link().filter(|link| link.state() != LinkState::Broken) {
            return Ok(link);
        }
        let (inbox, outbox) = self.address.connect(&self.id.key(key)).await?;
        Ok(self.link.lock().insert(Link::start(inbox, outbox)).clone())
    }
}
