//! The task that looks after one group.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use meitner_cells::{Address, CellId, CellState, Group};
use meitner_resources::DEFAULT_TIMEOUT_SECONDS;
use meitner_tenancy::{PartName, PartState, Record};
use meitner_wire::{Key, Kind};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use crate::Shared;
use crate::fleet::{Action, Circumstances, Fleet};

const RETRY: Duration = Duration::from_secs(1);
const GRACE_SLACK: Duration = Duration::from_secs(5);

struct Manager {
    shared: Arc<Shared>,
    group: Group,
    fleet: watch::Sender<Fleet>,
    /// One for each cell that is up, by its name.
    listeners: HashMap<String, AbortHandle>,
    tasks: JoinSet<()>,
    /// The longest timeout that a call in these cells may have.
    longest_timeout: Duration,
}

pub async fn manage(shared: Arc<Shared>, group: Group, fleet: watch::Sender<Fleet>) {
    let _ = shared.listed.subscribe().wait_for(|&listed| listed).await;
    let mut changes = fleet.subscribe();
    let longest_timeout = Duration::from_secs(DEFAULT_TIMEOUT_SECONDS.into());
    let mut manager =
        Manager { shared, group, fleet, listeners: HashMap::new(), tasks: JoinSet::new(), longest_timeout };
    loop {
        changes.mark_unchanged();
        manager.listen_to_cells();
        let circumstances = manager.circumstances();
        let action = changes.borrow().next(&circumstances);
        match action {
            Action::Answer(refusal) => manager.fleet.send_modify(|fleet| fleet.answer(refusal)),
            Action::Start => manager.start().await,
            Action::Stop(name) => manager.stop(name).await,
            Action::Wait(None) => drop(changes.changed().await),
            Action::Wait(Some(until)) => drop(tokio::time::timeout_at(until.into(), changes.changed()).await),
            Action::Finish if manager.finish(&changes) => return,
            Action::Finish => {}
        }
    }
}

impl Manager {
    fn circumstances(&mut self) -> Circumstances {
        let (Shared { catalog, settings, .. }, namespace) = (&*self.shared, &self.group.namespace);
        let timeouts = catalog.functions.list(namespace).into_iter().map(|function| function.spec.timeout());
        self.longest_timeout = timeouts.fold(self.longest_timeout, Duration::max);

        let cells: Vec<_> = self.shared.fleets_of(namespace).iter().map(|fleet| fleet.borrow().cells.len()).collect();
        let environments = catalog.environments.list(namespace).len();
        Circumstances {
            need: self.shared.need(&self.group),
            room: settings.cells_per_tenant.saturating_sub(cells.iter().sum()),
            reserved: environments.saturating_sub(cells.iter().filter(|&&count| count > 0).count()),
            idle_timeout: settings.cell_idle_timeout,
            now: Instant::now(),
        }
    }

    fn cell(&self, name: String) -> CellId {
        CellId { group: self.group.clone(), name }
    }

    async fn start(&self) {
        let cell = self.cell(format!("{}-{:012x}", self.group.language, fastrand::u64(..1 << 48)));
        self.observe(&cell, CellState::Starting);
        let started = async {
            self.provisioned().await?;
            self.shared.cells.start(&cell).await.map_err(|error| error.0)
        };
        if let Err(cause) = started.await {
            tracing::warn!(tenant = self.group.namespace, "cannot start a cell: {cause}");
            self.observe(&cell, CellState::Gone(Some(cause)));
        }
    }

    /// The one dependency between parts: no cell before `provisioning`.
    async fn provisioned(&self) -> Result<(), String> {
        let is_settled = |record: &Record| {
            !record.phase.is_live()
                || record.parts.get(&PartName::Provisioning).is_none_or(|part| part.state != PartState::Registering)
        };
        match self.shared.registry.wait_for(&self.group.namespace, is_settled).await {
            Some(record) if record.is_active(PartName::Provisioning) => Ok(()),
            record => {
                Err(record.and_then(|record| record.last_error).unwrap_or("the namespace is not a tenant".into()))
            }
        }
    }

    async fn stop(&self, name: String) {
        let cell = self.cell(name);
        match self.shared.cells.stop(&cell, self.longest_timeout + GRACE_SLACK).await {
            // It may have gone already.
            Ok(()) => self.fleet.send_modify(|fleet| {
                fleet.cells.entry(cell.name).and_modify(|cell| cell.state = CellState::Stopping);
            }),
            Err(error) => {
                tracing::warn!(tenant = self.group.namespace, "cannot stop cell {}: {error}", cell.name);
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    fn observe(&self, cell: &CellId, state: CellState) {
        self.fleet.send_modify(|fleet| fleet.observe(&cell.name, state, Instant::now()));
    }

    fn listen_to_cells(&mut self) {
        let fleet = self.fleet.borrow();
        let gone = self.listeners.extract_if(|name, _| fleet.cells.get(name).is_none_or(|cell| !cell.is_up()));
        gone.for_each(|(_, listener)| listener.abort());
        while self.tasks.try_join_next().is_some() {}
        for (name, cell) in &fleet.cells {
            if let CellState::Up(address) = &cell.state
                && !self.listeners.contains_key(name)
            {
                let key = self.cell(name.clone()).key(&self.shared.key);
                let listener = self.tasks.spawn(listen(name.clone(), address.clone(), key, self.fleet.clone()));
                self.listeners.insert(name.clone(), listener);
            }
        }
    }

    /// Says whether the group could be forgotten. Changes are made under the same lock, so none is lost.
    fn finish(&self, changes: &watch::Receiver<Fleet>) -> bool {
        let mut fleets = self.shared.fleets.lock();
        let is_unchanged = changes.has_changed().is_ok_and(|changed| !changed);
        if is_unchanged && let Some(groups) = fleets.get_mut(&self.group.namespace) {
            groups.remove(&self.group);
            if groups.is_empty() {
                fleets.remove(&self.group.namespace);
            }
        }
        is_unchanged
    }
}

/// Follows what a cell's agent says of it.
async fn listen(name: String, address: Address, key: Key, fleet: watch::Sender<Fleet>) {
    loop {
        if let Ok((mut inbox, _open)) = address.connect(&key).await {
            while let Some(Ok(frame)) = inbox.next().await {
                match (frame.kind, frame.message()) {
                    (Kind::Status, Ok(status)) => {
                        fleet.send_modify(|fleet| fleet.report(&name, status, Instant::now()))
                    }
                    (Kind::Retire, _) => {
                        return fleet
                            .send_modify(|fleet| drop(fleet.cells.entry(name).and_modify(|cell| cell.retired = true)));
                    }
                    _ => {}
                }
            }
        }
        tokio::time::sleep(RETRY).await;
    }
}
