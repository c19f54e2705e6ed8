//! The task that looks after one group.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use meitner_cells::{CellId, CellState, Group};
use meitner_resources::{DEFAULT_TIMEOUT_SECONDS, Object};
use meitner_tenancy::{PartName, PartState, Record};
use meitner_wire::{Frame, Kind};
use tokio::sync::watch;

use crate::Shared;
use crate::fleet::{Action, Cell, Circumstances, Fleet, Need};
use crate::listener::Listener;

const RETRY: Duration = Duration::from_secs(3);
const GRACE_SLACK: Duration = Duration::from_secs(5);
/// How long a job's cell waits for its job, whose owner may have gone.
const JOB_IDLE_TIMEOUT: Duration = Duration::from_secs(10);

struct Manager {
    shared: Arc<Shared>,
    group: Group,
    fleet: watch::Sender<Fleet>,
    /// One for each cell that is up, by its name.
    listeners: HashMap<String, Listener>,
    /// The UIDs of the tenant's functions, when last seen.
    functions: HashSet<String>,
    /// The longest timeout that a call in these cells may have.
    longest_timeout: Duration,
    had_trouble: bool,
}

pub async fn manage(shared: Arc<Shared>, group: Group, fleet: watch::Sender<Fleet>) {
    let _ = shared.listed.subscribe().wait_for(|&listed| listed).await;
    let mut changes = fleet.subscribe();
    let longest_timeout = Duration::from_secs(DEFAULT_TIMEOUT_SECONDS.into());
    let mut manager = Manager {
        shared,
        group,
        fleet,
        listeners: HashMap::new(),
        functions: HashSet::new(),
        longest_timeout,
        had_trouble: false,
    };
    loop {
        changes.mark_unchanged();
        manager.listen_to_cells();
        manager.follow_functions();
        let circumstances = manager.circumstances();
        manager.report_trouble(circumstances.need);
        let action = changes.borrow().next(&circumstances);
        match action {
            Action::Answer(refusal) => manager.fleet.send_modify(|fleet| fleet.answer(refusal)),
            Action::Complain(cause) => manager.fleet.send_modify(|fleet| fleet.complain(cause)),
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
    fn follow_functions(&mut self) {
        let functions = self.shared.catalog.functions.list(&self.group.namespace);
        self.longest_timeout = functions.iter().map(|it| it.spec.timeout()).fold(self.longest_timeout, Duration::max);
        let before = std::mem::replace(&mut self.functions, functions.iter().map(|it| it.uid().into()).collect());
        for deleted in before.difference(&self.functions) {
            self.listeners.values().for_each(|listener| listener.tell(Frame::json(Kind::Forget, 0, deleted)));
        }
    }

    fn circumstances(&self) -> Circumstances {
        let (Shared { catalog, settings, .. }, namespace) = (&*self.shared, &self.group.namespace);
        let cells = self.shared.cell_counts(namespace);
        let environments = catalog.environments.list(namespace).len();
        let is_first = (settings.first_cell_is_free || self.group.is_job) && self.fleet.borrow().cells.is_empty();
        Circumstances {
            need: self.shared.need(&self.group),
            room: settings.cells_per_tenant.saturating_sub(cells.iter().sum()).max(is_first.into()),
            reserved: environments.saturating_sub(cells.iter().filter(|&&count| count > 0).count()),
            idle_timeout: if self.group.is_job { JOB_IDLE_TIMEOUT } else { settings.cell_idle_timeout },
            now: Instant::now(),
        }
    }

    /// Has the tenant's record say whether the group can get a cell.
    fn report_trouble(&mut self, need: Need) {
        // A job's trouble goes to its own log.
        let is_moot = need == Need::None || self.group.is_job && self.fleet.borrow().cells.is_empty();
        self.fleet.send_if_modified(|fleet| is_moot && fleet.trouble.take().is_some());
        let has_trouble = !self.group.is_job && self.fleet.borrow().trouble.is_some();
        if std::mem::replace(&mut self.had_trouble, has_trouble) != has_trouble {
            self.shared.registry.nudge(&self.group.namespace, PartName::Executor);
        }
    }

    fn cell(&self, name: String) -> CellId {
        CellId { group: self.group.clone(), name }
    }

    async fn start(&self) {
        let kind = if self.group.is_job { "-job" } else { "" };
        let cell = self.cell(format!("{}{kind}-{:012x}", self.group.language, fastrand::u64(..1 << 48)));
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
                fleet.unstoppable = None;
                fleet.cells.entry(cell.name).and_modify(|cell| cell.state = CellState::Stopping);
            }),
            Err(error) => {
                tracing::warn!(tenant = self.group.namespace, "cannot stop cell {}: {error}", cell.name);
                self.fleet.send_modify(|fleet| fleet.unstoppable = Some(error.0));
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    fn observe(&self, cell: &CellId, state: CellState) {
        self.fleet.send_modify(|fleet| fleet.observe(&cell.name, state, Instant::now()));
    }

    fn listen_to_cells(&mut self) {
        let fleet = self.fleet.borrow();
        self.listeners.retain(|name, _| fleet.cells.get(name).is_some_and(Cell::is_up));
        for (name, cell) in &fleet.cells {
            if let CellState::Up(address) = &cell.state
                && !self.listeners.contains_key(name)
            {
                let key = self.cell(name.clone()).key(&self.shared.key);
                let listener = Listener::start(name.clone(), address.clone(), key, self.fleet.clone());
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
