//! The task that looks after one group.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use meitner_cells::{CellId, CellState, Design, Group, NO_LANDLOCK};
use meitner_resources::{DEFAULT_TIMEOUT_SECONDS, Environment, Object, annotations};
use meitner_store::{Notice, StoreError};
use meitner_telemetry::METRICS;
use meitner_tenancy::{PartName, PartState, Record};
use meitner_wire::{Frame, Kind};
use tokio::sync::watch;

use crate::Shared;
use crate::fleet::{Action, Cell, Circumstances, Fleet};
use crate::listener::Listener;
use crate::need::Need;

const RETRY: Duration = Duration::from_secs(3);
const GRACE_SLACK: Duration = Duration::from_secs(5);
/// How long a suspended tenant's running calls may go on, whatever grace its functions and pods ask for.
const SUSPENDED_GRACE: Duration = Duration::from_secs(2);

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
    /// As last reported.
    trouble: Option<String>,
    /// As last seen: a deleted tenant's record may go before its cells.
    is_suspended: bool,
    /// The cells that have been stopped for that, by name.
    hurried: HashSet<String>,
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
        trouble: None,
        is_suspended: false,
        hurried: HashSet::new(),
    };
    loop {
        changes.mark_unchanged();
        manager.listen_to_cells();
        manager.follow_functions();
        manager.split_if_needed().await;
        let need = manager.shared.need(&manager.group);
        manager.hurry_if_suspended().await;
        let circumstances = manager.circumstances(need.as_ref());
        manager.fleet.send_if_modified(|fleet| fleet.forgive(&circumstances));
        manager.report_trouble(need.as_ref());
        let design = need.map(|need| need.design).unwrap_or_default();
        let action = changes.borrow().next(&circumstances);
        match action {
            Action::Answer(refusal) => manager.fleet.send_modify(|fleet| fleet.answer(refusal)),
            Action::Complain(cause) => manager.fleet.send_modify(|fleet| fleet.complain(cause)),
            Action::Start => manager.start(&design).await,
            Action::MakeRoom => {
                manager.shared.retire_idle_cell();
                manager.fleet.send_modify(|fleet| fleet.made_room = Some(Instant::now()));
            }
            Action::Scale(is_awake) => manager.scale(&design, is_awake).await,
            Action::Stop(name) => drop(manager.stop(name, manager.longest_timeout + GRACE_SLACK).await),
            Action::Wait(None) => drop(changes.changed().await),
            Action::Wait(Some(until)) => drop(tokio::time::timeout_at(until.into(), changes.changed()).await),
            Action::Finish if manager.finish(&changes) => return,
            Action::Finish => {}
        }
    }
}

impl Manager {
    fn follow_functions(&mut self) {
        let (all, namespace) = (&self.shared.catalog.functions, &self.group.namespace);
        let own = self.group.function.as_ref().map(|name| Vec::from_iter(all.get(namespace, name)));
        let functions = own.unwrap_or_else(|| all.list(namespace));
        self.longest_timeout = functions.iter().map(|it| it.spec.timeout()).fold(self.longest_timeout, Duration::max);
        let before = std::mem::replace(&mut self.functions, functions.iter().map(|it| it.uid().into()).collect());
        for deleted in before.difference(&self.functions) {
            self.listeners.values().for_each(|listener| listener.tell(Frame::json(Kind::Forget, 0, deleted)));
        }
    }

    /// Marks the Environment, so that routers and the controller all give each set of secrets its own group. The calls that
    /// are waiting follow their functions there.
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
                Err(error) => fleet.complain(format!("{NO_LANDLOCK}, and its Environment cannot be marked: {error}")),
            }
        });
    }

    async fn mark_environment(&self) -> Result<(), StoreError> {
        let (catalog, Group { namespace, environment: name, .. }) = (&self.shared.catalog, &self.group);
        let Some(mut environment) = catalog.store.get::<Environment>(namespace, name).await? else { return Ok(()) };
        environment.annotate(annotations::SPLIT_BY_SECRETS, "true");
        let written = catalog.store.replace(&environment).await?;
        let _ =
            tokio::time::timeout(RETRY, catalog.environments.reached(namespace, name, Some(written.version()))).await;
        Ok(())
    }

    fn circumstances(&self, need: Option<&Need>) -> Circumstances {
        let (Shared { catalog, cells, .. }, group) = (&*self.shared, &self.group);
        let (counts, is_cluster) = (self.shared.cell_counts(&group.namespace), cells.is_cluster());
        let environments = catalog.environments.list(&group.namespace).len();
        let is_first = (is_cluster || group.is_job) && self.fleet.borrow().cells.is_empty();
        let most = self.shared.most_cells(&group.namespace);
        let room = most.saturating_sub(counts.iter().sum()).max(is_first.into());
        // On a cluster a build counts against the quota too.
        let for_a_build = usize::from(is_cluster && most > 2);
        let is_delayed = |cell: &Cell| matches!(cell.state, CellState::Delayed(_));
        let is_crowded = self
            .fleet
            .borrow()
            .running()
            .any(|(name, cell)| is_delayed(cell) && cells.lacks_room(&self.cell(name.clone())));
        Circumstances {
            is_crowded,
            need: need.map(|need| need.bounds),
            is_deployed: group.is_deployed(),
            room: if is_cluster && !group.is_shared() { usize::MAX } else { room },
            reserved: environments.saturating_sub(counts.iter().filter(|&&count| count > 0).count()) + for_a_build,
            idle_timeout: need.map_or(Duration::ZERO, |need| need.idle_timeout),
            least_life: need.map_or(Duration::ZERO, |need| need.least_life),
            now: Instant::now(),
        }
    }

    /// Says why the group can get no cell: on the tenant's record if that is the platform's trouble, and else on the
    /// object that asks for them. A job's trouble goes to its own log.
    fn report_trouble(&mut self, need: Option<&Need>) {
        let is_moot = need.is_none() || self.group.is_job && self.fleet.borrow().cells.is_empty();
        self.fleet.send_if_modified(|fleet| is_moot && fleet.trouble.take().is_some());
        let trouble = self.fleet.borrow().trouble.clone().filter(|_| !self.group.is_job);
        if std::mem::replace(&mut self.trouble, trouble).is_some() == self.trouble.is_some() {
            return;
        } else if self.group.is_shared() {
            return self.shared.registry.requeue(&self.group.namespace, PartName::Executor);
        }
        let Some((cause, Need { design, .. })) = self.trouble.as_ref().zip(need) else { return };
        let about_function = design.function.as_deref().map(|it| Notice::warning(it, "NoCell", cause));
        let about_pool = || design.environment.as_deref().map(|it| Notice::warning(it, "NoCell", cause));
        about_function.or_else(about_pool).into_iter().for_each(|notice| self.shared.catalog.store.report(notice));
    }

    fn cell(&self, name: String) -> CellId {
        CellId { group: self.group.clone(), name }
    }

    async fn start(&self, design: &Design) {
        let (group, cells) = (&self.group, &self.shared.cells);
        let is_awaited = self.fleet.borrow().wanted.is_some();
        let place = match cells.reserve(is_awaited).await {
            Ok(place) => place,
            Err(full) => return self.fleet.send_modify(|fleet| fleet.turn_away(full.0, is_awaited, Instant::now())),
        };
        let warm = design.environment.as_ref().filter(|_| group.is_claimed()).and_then(|environment| {
            let (pool, mut name) = (Group::of_environment(&group.tenant_uid, environment), None);
            self.shared.change(&pool, |fleet| name = fleet.hand_over());
            name
        });
        let kind = group.language.map_or("poolmgr", |language| language.name());
        let new_name = || format!("{kind}{}-{:012x}", if group.is_job { "-job" } else { "" }, fastrand::u64(..1 << 48));
        let cell = self.cell(warm.clone().unwrap_or_else(new_name));
        self.fleet.send_modify(|fleet| fleet.begin(&cell.name, Instant::now()));
        let started = async {
            self.provisioned().await?;
            if warm.is_some() { cells.claim(&cell, design).await } else { cells.start(&cell, design, place).await }
                .map_err(|it| it.0)
        };
        if let Err(cause) = started.await {
            tracing::warn!(tenant = group.namespace, "cannot start a cell: {cause}");
            METRICS.cell_failures.inc();
            if warm.is_some() {
                let _ = cells.stop(&cell, Duration::ZERO).await;
            }
            self.fleet.send_modify(|fleet| fleet.observe(&cell.name, CellState::Gone(Some(cause)), Instant::now()));
        }
    }

    /// After a failure it is asked for again, for as long as it is needed.
    async fn scale(&self, design: &Design, is_awake: bool) {
        if let Err(error) = self.shared.cells.scale(&self.group, design, is_awake).await {
            tracing::warn!(tenant = self.group.namespace, "cannot scale a Deployment: {error}");
        }
        self.fleet.send_modify(|fleet| fleet.scaled = Some((Instant::now(), is_awake)));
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

    /// Says whether the cell could be told.
    async fn stop(&self, name: String, grace: Duration) -> bool {
        let cell = self.cell(name);
        let told = self.shared.cells.stop(&cell, grace).await;
        match &told {
            // It may have gone already.
            Ok(()) => self.fleet.send_modify(|fleet| {
                fleet.unstoppable = None;
                fleet.cells.entry(cell.name).and_modify(|cell| cell.state = CellState::Stopping);
            }),
            Err(error) => {
                tracing::warn!(tenant = self.group.namespace, "cannot stop cell {}: {error}", cell.name);
                self.fleet.send_modify(|fleet| fleet.unstoppable = Some(error.0.clone()));
                tokio::time::sleep(RETRY).await;
            }
        }
        told.is_ok()
    }

    /// Stops every cell, and a Deployment's before that does: a kubelet keeps to the first grace that it is given.
    async fn hurry_if_suspended(&mut self) {
        let record = self.shared.registry.record(&self.group.namespace);
        let record = record.filter(|record| record.tenant.uid == self.group.tenant_uid);
        self.is_suspended = record.map_or(self.is_suspended, |record| record.tenant.is_suspended);
        if !self.is_suspended {
            return self.hurried.clear();
        }
        let due = Vec::from_iter(self.fleet.borrow().cells.keys().filter(|it| !self.hurried.contains(*it)).cloned());
        for name in due {
            if self.stop(name.clone(), SUSPENDED_GRACE).await {
                self.hurried.insert(name);
            }
        }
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
