//! The cells that are up, and this router's link to each.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use meitner_cells::{Address, CellEvent, CellId, CellState, Cells, ConnectError, Demand, Group};
use meitner_wire::{Failure, FailureKind, Key};
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use crate::link::{Call, Link, Standing};

/// How soon a cell that could not be reached is tried again.
const RETRY: Duration = Duration::from_millis(50);
/// How long a call waits for a cell, whatever its own timeout.
const CELL_WAIT: Duration = Duration::from_secs(120);

pub struct Directory {
    groups: RwLock<HashMap<Group, Vec<Arc<Cell>>>>,
    changed: Notify,
    demand: Arc<dyn Demand>,
    key: Key,
}

struct Cell {
    id: CellId,
    address: Address,
    link: Mutex<Option<Arc<Link>>>,
    connecting: tokio::sync::Mutex<()>,
}

impl Directory {
    pub fn follow(cells: &dyn Cells, demand: Arc<dyn Demand>, key: Key) -> Arc<Self> {
        let directory = Arc::new(Self { groups: RwLock::default(), changed: Notify::new(), demand, key });
        let this = directory.clone();
        tokio::spawn(cells.watch().for_each(move |event| {
            if let CellEvent::Changed(id, state) = event {
                this.update(id, state);
            }
            std::future::ready(())
        }));
        directory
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
            cells.push(Arc::new(Cell { id, address, link: Mutex::default(), connecting: Default::default() }));
        } else if cells.is_empty() {
            groups.remove(&id.group);
        }
        self.changed.notify_waiters();
    }

    /// Opens a call to one of the group's cells, asking for a cell if there is none. The call must end within `limit`.
    pub async fn open(&self, group: &Group, affinity: u64, limit: Duration) -> Result<Call, Failure> {
        if let Some(call) = self.pick(group, affinity, &[]).and_then(|cell| cell.link()?.open(limit)) {
            return Ok(call);
        }
        let mut cause = "none came up".into();
        // Boxed, to keep the future of a warm call small.
        let opening = Box::pin(tokio::time::timeout(CELL_WAIT, self.open_slowly(group, affinity, limit, &mut cause)));
        let opened = opening.await.unwrap_or_else(|_| Err(format!("waited {} s, and {cause}", CELL_WAIT.as_secs())));
        opened.map_err(|cause| FailureKind::Unavailable.because(format!("the function has no cell to run in: {cause}")))
    }

    async fn open_slowly(
        &self,
        group: &Group,
        affinity: u64,
        limit: Duration,
        cause: &mut String,
    ) -> Result<Call, String> {
        loop {
            let (changed, mut tried) = (self.changed.notified(), Vec::new());
            while let Some(cell) = self.pick(group, affinity, &tried) {
                match cell.connect(&self.key).await.map(|link| link.open(limit)) {
                    Ok(Some(call)) => return Ok(call),
                    Ok(None) => {}
                    Err(error) => *cause = error.to_string(),
                }
                tried.push(cell.id.name.clone());
            }
            self.demand.ensure_cell(group).await.map_err(|error| error.0)?;
            let _ = tokio::time::timeout(RETRY, changed).await;
        }
    }

    /// Rendezvous hashing: a cell that comes or goes moves only its own share of the functions.
    fn pick(&self, group: &Group, affinity: u64, except: &[String]) -> Option<Arc<Cell>> {
        let groups = self.groups.read();
        let cells = groups.get(group)?;
        let usable = cells.iter().filter(|cell| !except.contains(&cell.id.name)).filter_map(|cell| {
            match cell.link().map(|link| link.standing()) {
                Some(Standing::Retired) => None,
                Some(Standing::Open { saturated: true, calls }) => Some((cell, Some(calls))),
                _ => Some((cell, None)),
            }
        });
        let weight = |cell: &Cell| {
            let mut hasher = DefaultHasher::new();
            (affinity, &cell.id.name).hash(&mut hasher);
            hasher.finish()
        };
        // Saturated cells come last, and among them the least busy first.
        usable.min_by_key(|&(cell, backlog)| (backlog, weight(cell))).map(|(cell, _)| cell.clone())
    }
}

impl Cell {
    fn link(&self) -> Option<Arc<Link>> {
        self.link.lock().clone()
    }

    async fn connect(&self, key: &Key) -> Result<Arc<Link>, ConnectError> {
        let _alone = self.connecting.lock().await;
        if let Some(link) = self.link().filter(|link| link.standing() != Standing::Broken) {
            return Ok(link);
        }
        let (inbox, outbox) = self.address.connect(&self.id.key(key)).await?;
        Ok(self.link.lock().insert(Link::start(inbox, outbox)).clone())
    }
}
