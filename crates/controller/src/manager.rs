//! The task that looks after one group: it gathers what its fleet decides by, and carries the decisions out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use meitner_cells::{CellError, CellId, CellState, Design, Group, GroupKind, Reservation};
use meitner_resources::{DEFAULT_TIMEOUT_SECONDS, Environment, Executor, Language, Object, annotations};
use meitner_store::{Notice, StoreError, Trouble};
use meitner_tasks::Backoff;
use meitner_telemetry::METRICS;
use meitner_tenancy::{PartName, PartState, Record};
use meitner_wire::{Frame, Kind};
use tokio::sync::watch;

use crate::Shared;
use crate::connection::AgentConnection;
use crate::fleet::{Action, Cell, Conditions, Fleet, Scaling};
use crate::need::Need;

/// The pauses after a cell could not be told to stop.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// How long the manager waits for the catalog to show what it has written.
const CATCH_UP: Duration = Duration::from_secs(3);
const GRACE_SLACK: Duration = Duration::from_secs(5);
/// How long a suspended tenant's running calls may go on, whatever grace its functions and pods ask for.
const SUSPENDED_GRACE: Duration = Duration::from_secs(2);

pub struct Manager {
    shared: Arc<Shared>,
    group: Group,
    fleet: watch::Sender<Fleet>,
    /// One for each cell that is up, by its name.
    connections: HashMap<String, AgentConnection>,
    /// Of the functions that may run in these cells, when last seen.
    function_uids: HashSet<String>,
    /// The longest timeout that a call in these cells may have.
    longest_timeout: Duration,
    /// As last reported.
    has_fault: bool,
    /// That fault, for the status of the object that asks for the cells.
    trouble: Option<Trouble>,
    /// As last seen, because a deleted tenant's record may go before its cells.
    is_suspended: bool,
    /// The cells that have been stopped for the suspension, by name.
    suspended_cells: HashSet<String>,
    stop_backoff: Backoff,
}

impl Manager {
    pub fn new(shared: Arc<Shared>, group: Group, fleet: watch::Sender<Fleet>) -> Self {
        Self {
            shared,
            group,
            fleet,
            connections: HashMap::new(),
            function_uids: HashSet::new(),
            longest_timeout: Duration::from_secs(DEFAULT_TIMEOUT_SECONDS.into()),
            has_fault: false,
            trouble: None,
            is_suspended: false,
            suspended_cells: HashSet::new(),
            stop_backoff: Backoff::between(FIRST_PAUSE, LONGEST_PAUSE),
        }
    }

    /// Returns when the group has no cells and needs none.
    pub async fn run(mut self) {
        self.shared.cells_listed().await;
        let mut changes = self.fleet.subscribe();
        loop {
            changes.mark_unchanged();
            self.connect_to_cells();
            self.follow_functions();
            self.split_if_needed().await;
            let need = self.shared.need(&self.group);
            self.stop_all_if_suspended().await;
            let conditions = self.conditions(need.as_ref());
            self.fleet.send_if_modified(|fleet| fleet.drop_excess_demand(&conditions));
            self.report_fault(need.as_ref());

            let design = need.map_or(Design::Plain, |need| need.design);
            let action = changes.borrow().next(&conditions);
            match action {
                Action::Answer(refusal) => self.fleet.send_modify(|fleet| fleet.answer(refusal)),
                Action::Fail(cause) => self.fleet.send_modify(|fleet| fleet.fail(cause)),
                Action::Start => self.start(&design).await,
                Action::MakeRoom => {
                    self.shared.retire_idle_cell();
                    self.fleet.send_modify(|fleet| fleet.made_room_at = Some(Instant::now()));
                }
                Action::Scale { is_awake } => self.scale(&design, is_awake).await,
                Action::Stop(name) => {
                    self.try_to_stop(&name, self.longest_timeout + GRACE_SLACK).await;
                }
                Action::Rest(name) => {
                    let told = self.shared.cells.rest(&self.cell(&name), self.longest_timeout + GRACE_SLACK).await;
                    if matches!(told, Ok(false)) {
                        self.fleet.send_modify(|fleet| fleet.put_off_rest(&name, Instant::now() + FIRST_PAUSE));
                    } else {
                        self.note_stop(&name, told.map(drop)).await;
                    }
                }
                Action::Wait(None) => {
                    let _ = changes.changed().await;
                }
                Action::Wait(Some(until)) => {
                    let _ = tokio::time::timeout_at(until.into(), changes.changed()).await;
                }
                Action::Finish if self.shared.forget_if_unchanged(&self.group, &changes) => return,
                Action::Finish => {}
            }
        }
    }

    fn cell(&self, name: &str) -> CellId {
        CellId { group: self.group.clone(), name: name.into() }
    }

    fn connect_to_cells(&mut self) {
        let fleet = self.fleet.borrow();
        self.connections.retain(|name, _| fleet.cells.get(name).is_some_and(Cell::is_up));
        for (name, cell) in &fleet.cells {
            if let CellState::Up(address) = &cell.state
                && !self.connections.contains_key(name)
            {
                let keys = self.shared.keys.clone();
                let connection = AgentConnection::start(self.cell(name), address.clone(), keys, self.fleet.clone());
                self.connections.insert(name.clone(), connection);
            }
        }
    }

    /// Notes how long calls may take, and tells the agents of functions that have been deleted.
    fn follow_functions(&mut self) {
        let cache = &self.shared.catalog.functions;
        let functions = match self.group.function() {
            Some(name) => cache.get(&self.group.namespace, name).into_iter().collect(),
            None => cache.list(&self.group.namespace),
        };
        for function in &functions {
            self.longest_timeout = self.longest_timeout.max(function.spec.longest_call());
        }
        let present = functions.iter().map(|function| function.uid().to_owned()).collect();
        for deleted in self.function_uids.difference(&present) {
            for connection in self.connections.values() {
                connection.tell(Frame::json(Kind::Forget, 0, deleted));
            }
        }
        self.function_uids = present;
    }

    /// Marks the Environment, so that routers and the controller all give each set of secrets its own group. The calls
    /// that are waiting follow their functions there.
    async fn split_if_needed(&self) {
        if !self.fleet.borrow().lacks_landlock {
            return;
        }
        let marked = self.mark_environment().await;
        self.fleet.send_modify(|fleet| {
            fleet.lacks_landlock = false;
            match marked {
                // Routers get time to see the mark.
                Ok(()) => fleet.wanted = fleet.wanted.map(|_| Instant::now()),
                // The next cell's failure brings another attempt.
                Err(StoreError::Conflict(_)) => {}
                Err(error) => fleet.fail(CellError::Split { cause: error.to_string() }),
            }
        });
    }

    async fn mark_environment(&self) -> Result<(), StoreError> {
        let catalog = &self.shared.catalog;
        let namespace = &self.group.namespace;
        let Some(name) = self.group.environment() else { return Ok(()) };
        let Some(mut environment) = catalog.store.get::<Environment>(namespace, name).await? else { return Ok(()) };
        environment.annotate(annotations::SPLIT_BY_SECRETS, "true");
        let written = catalog.store.replace(&environment).await?;
        let seen = catalog.environments.reached(namespace, name, Some(written.version()));
        let _ = tokio::time::timeout(CATCH_UP, seen).await;
        Ok(())
    }

    fn conditions(&self, need: Option<&Need>) -> Conditions {
        let quota = self.shared.quota_use(&self.group.namespace);
        let rule = self.shared.cells.quota_rule(&self.group);
        let fleet = self.fleet.borrow();
        let mut delayed = fleet.running().filter(|(_, cell)| matches!(cell.state, CellState::Delayed(_)));
        Conditions {
            need: need.map(|need| need.bounds),
            is_deployed: self.group.is_deployed(),
            is_crowded: delayed.any(|(name, _)| self.shared.cells.lacks_room(&self.cell(name))),
            room: quota.room(rule, fleet.cells.len()),
            reserved: quota.reserved(rule),
            idle_timeout: need.map_or(Duration::ZERO, |need| need.idle_timeout),
            least_life: need.map_or(Duration::ZERO, |need| need.least_life),
            now: Instant::now(),
        }
    }

    /// Says why the group can get no cell. For shared cells that is the platform's fault, and goes on the tenant's
    /// record. A job's goes to its own log. Any other goes on the object that asks for the cells.
    fn report_fault(&mut self, need: Option<&Need>) {
        let is_job_over = self.group.is_job() && self.fleet.borrow().cells.is_empty();
        if need.is_none() || is_job_over {
            self.fleet.send_if_modified(|fleet| fleet.fault.take().is_some());
        }
        let fault = self.fleet.borrow().fault.clone();
        if self.group.is_job() || fault.is_some() == self.has_fault {
            return;
        }
        self.has_fault = fault.is_some();
        let store = &self.shared.catalog.store;
        let notice = fault.zip(need).and_then(|(fault, need)| no_cell_notice(&need.design, &fault));
        self.trouble = notice.map(|notice| store.troubles.post(notice));
        if self.group.is_shared() {
            self.shared.registry.requeue(&self.group.namespace, PartName::Executor);
        } else if let Some(trouble) = &self.trouble {
            store.report(trouble.notice.clone());
        }
    }

    /// Says whether a cell was asleep. The fleet is locked meanwhile, so that it hears of the cell in the right order.
    fn wake(&self) -> bool {
        self.fleet.send_if_modified(|fleet| {
            let woken = self.shared.cells.wake(&self.group);
            woken.map(|name| fleet.note_start(&name, Instant::now())).is_some()
        })
    }

    async fn start(&self, design: &Design) {
        if self.wake() {
            return;
        }
        let is_awaited = self.fleet.borrow().wanted.is_some();
        let reservation = match self.shared.cells.reserve(is_awaited).await {
            Ok(reservation) => reservation,
            Err(full) => {
                self.fleet.send_modify(|fleet| fleet.note_host_full(full, is_awaited, Instant::now()));
                return;
            }
        };
        let warm_cell = self.take_from_pool(design);
        let is_warm = warm_cell.is_some();
        let cell = self.cell(&warm_cell.unwrap_or_else(|| self.new_name()));
        self.fleet.send_modify(|fleet| fleet.note_start(&cell.name, Instant::now()));

        let Err(cause) = self.start_or_claim(&cell, is_warm, design, reservation).await else { return };
        tracing::warn!(tenant = self.group.namespace, "cannot start a cell: {cause}");
        METRICS.cell_failures.inc();
        if is_warm {
            // Its pool has given it up, so nobody else would stop it.
            let _ = self.shared.cells.stop(&cell, Duration::ZERO).await;
        }
        self.fleet.send_modify(|fleet| fleet.observe(&cell.name, CellState::Gone(Some(cause)), Instant::now()));
    }

    async fn start_or_claim(
        &self,
        cell: &CellId,
        is_warm: bool,
        design: &Design,
        reservation: Reservation,
    ) -> Result<(), CellError> {
        self.provisioned().await?;
        let cells = &self.shared.cells;
        if is_warm { cells.claim(cell, design).await } else { cells.start(cell, design, reservation).await }
    }

    /// The name of a warm cell, if this group claims its cells and the pool has one.
    fn take_from_pool(&self, design: &Design) -> Option<String> {
        // A running pod cannot be given variables.
        let fits = self.group.is_claimed() && design.function().is_some_and(|function| !function.spec.has_variables());
        let environment = design.environment().filter(|_| fits)?;
        let pool = Group::new(&self.group.namespace, &self.group.tenant_uid, GroupKind::pool_of(environment));
        let mut name = None;
        self.shared.change(&pool, |fleet| name = fleet.hand_over());
        name
    }

    fn new_name(&self) -> String {
        let other = if self.group.copied_volume().is_some() { "volume" } else { Executor::Pool.name() };
        let runtime = self.group.language().map_or(other, Language::name);
        let role = if self.group.is_job() { "-job" } else { "" };
        format!("{runtime}{role}-{:012x}", fastrand::u64(..1 << 48))
    }

    /// The one dependency between parts: no cell before `provisioning`.
    async fn provisioned(&self) -> Result<(), CellError> {
        let is_settled = |record: &Record| {
            let provisioning = record.parts.get(&PartName::Provisioning);
            !record.phase.is_live() || provisioning.is_none_or(|part| part.state != PartState::Registering)
        };
        let record = self.shared.registry.wait_for(&self.group.namespace, is_settled).await;
        let record = record.ok_or(CellError::NotATenant)?;
        if record.is_active(PartName::Provisioning) {
            return Ok(());
        }
        Err(record.last_error.map_or(CellError::NotATenant, |cause| CellError::NotProvisioned { cause }))
    }

    /// After a failure the fleet asks for it again, for as long as it is needed.
    async fn scale(&self, design: &Design, is_awake: bool) {
        if let Err(error) = self.shared.cells.scale(&self.group, design, is_awake).await {
            tracing::warn!(tenant = self.group.namespace, "cannot scale a Deployment: {error}");
        }
        self.fleet.send_modify(|fleet| fleet.last_scaling = Some(Scaling { at: Instant::now(), is_awake }));
    }

    /// Says whether the cell could be told. If not, it has paused for the next attempt.
    async fn try_to_stop(&mut self, name: &str, grace: Duration) -> bool {
        let told = self.shared.cells.stop(&self.cell(name), grace).await;
        self.note_stop(name, told).await
    }

    async fn note_stop(&mut self, name: &str, told: Result<(), CellError>) -> bool {
        match told {
            Ok(()) => {
                self.fleet.send_modify(|fleet| fleet.note_stop(name));
                self.stop_backoff.reset();
                true
            }
            Err(error) => {
                tracing::warn!(tenant = self.group.namespace, "cannot stop cell {name}: {error}");
                self.fleet.send_modify(|fleet| fleet.stop_error = Some(error));
                self.stop_backoff.wait().await;
                false
            }
        }
    }

    /// It also stops a Deployment's cells, before the Deployment would: a kubelet keeps to the first grace that it is given.
    async fn stop_all_if_suspended(&mut self) {
        if let Some(record) = self.shared.record_of(&self.group) {
            self.is_suspended = record.tenant.is_suspended;
        }
        if !self.is_suspended || self.group.copied_volume().is_some() {
            self.suspended_cells.clear();
            return;
        }
        let names: Vec<_> = self.fleet.borrow().cells.keys().cloned().collect();
        for name in names {
            if !self.suspended_cells.contains(&name) && self.try_to_stop(&name, SUSPENDED_GRACE).await {
                self.suspended_cells.insert(name);
            }
        }
    }
}

fn no_cell_notice(design: &Design, fault: &CellError) -> Option<Notice> {
    match design.function() {
        Some(function) => Some(Notice::warning(function, "NoCell", fault)),
        None => Some(Notice::warning(design.environment()?, "NoCell", fault)),
    }
}
