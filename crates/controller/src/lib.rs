//! Decides how many cells each tenant has.
//!
//! Each group of cells has a [`fleet::Fleet`], which holds what is known and makes the decisions, and a task that
//! carries them out. Both exist only while the group has cells or wants one. Nothing is stored: running cells are found
//! again by listing them.

mod census;
mod fleet;
mod listener;
mod manager;
mod metering;
mod need;
mod refusals;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use census::Census;
use fleet::Fleet;
use futures::StreamExt;
use meitner_cells::{CellError, CellEvent, CellRequest, CellState, Cells, Demand, Group};
use meitner_resources::{CellSize, Object, Quota};
use meitner_store::{Catalog, WatchError};
use meitner_telemetry::{Held, METRICS};
use meitner_tenancy::{Part, PartError, PartName, Registry, Tenant};
use meitner_wire::Key;
pub use metering::meter_cells;
use parking_lot::Mutex;
pub use refusals::report_refusals;
use tokio::sync::watch;

/// A cell that has only just come up is about to get the call that it was started for.
const LEAST_IDLE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How long an instance may be idle, unless its function says otherwise.
    pub idle_timeout: Duration,
    /// How long a cell may be without instances.
    pub cell_idle_timeout: Duration,
    /// On a cluster the tenant's ResourceQuota is what binds, and this only limits how far shared cells grow.
    pub quota: Quota,
    pub cell: CellSize,
}

/// The `executor` part of tenancy, and what routers ask for cells.
#[derive(Clone)]
pub struct Controller(Arc<Shared>);

struct Shared {
    catalog: Catalog,
    registry: Arc<Registry>,
    cells: Arc<dyn Cells>,
    key: Key,
    settings: Settings,
    /// By namespace.
    fleets: Mutex<HashMap<String, HashMap<Group, watch::Sender<Fleet>>>>,
    /// The running cells are known. No cell is started or stopped before.
    listed: watch::Sender<bool>,
}

impl Controller {
    pub fn new(catalog: Catalog, registry: Arc<Registry>, cells: Arc<dyn Cells>, key: Key, settings: Settings) -> Self {
        let (fleets, listed) = Default::default();
        Self(Arc::new(Shared { catalog, registry, cells, key, settings, fleets, listed }))
    }

    /// The registry must have started, so that a cell with no tenant is known to be left over.
    pub async fn run(self) {
        let _leading = Held::new(&METRICS.leader);
        let this = self.0.clone();
        self.0.catalog.functions.listen(move |change| {
            let deployed = change.new.filter(|new| change.old.is_none_or(|old| old.spec != new.spec));
            this.review(change.namespace, deployed.map(|function| function.spec.environment.name.as_str()));
        });
        let this = self.0.clone();
        self.0.catalog.packages.listen(move |change| this.review(change.namespace, None));
        let this = self.0.clone();
        self.0.catalog.versions.listen(move |change| this.review(change.namespace, None));
        let this = self.0.clone();
        self.0
            .catalog
            .environments
            .listen(move |change| this.review(change.namespace, change.old.is_none().then_some(change.name)));

        tokio::join!(self.follow_cells(), self.0.registry.requeue_on_change(PartName::Executor, || self.0.live()));
    }

    async fn follow_cells(&self) {
        // Or a cell could be taken for one that no function needs.
        self.0.catalog.listed().await;
        let (mut events, mut census) = (self.0.cells.watch(), Census::default());
        while let Some(event) = events.next().await {
            match event {
                CellEvent::Changed(id, state) => {
                    if let CellState::Gone(Some(cause)) | CellState::Failed(cause) = &state {
                        tracing::warn!(tenant = id.group.namespace, "cell {} has failed: {cause}", id.name);
                    }
                    census.observe(&id, &state);
                    self.0.change(&id.group, |fleet| fleet.observe(&id.name, state, Instant::now()));
                }
                CellEvent::Listed => drop(self.0.listed.send_replace(true)),
            }
        }
    }
}

impl Shared {
    async fn live(&self) -> Result<(), WatchError> {
        self.catalog.live().await?;
        self.cells.live().await
    }

    /// Changes what is known of a group, and wakes its task.
    fn change(self: &Arc<Self>, group: &Group, change: impl FnOnce(&mut Fleet)) -> watch::Receiver<Fleet> {
        let mut fleets = self.fleets.lock();
        let fleet = fleets.entry(group.namespace.clone()).or_default().entry(group.clone()).or_insert_with(|| {
            let fleet = watch::Sender::default();
            tokio::spawn(manager::manage(self.clone(), group.clone(), fleet.clone()));
            fleet
        });
        fleet.send_modify(change);
        fleet.subscribe()
    }

    fn fleets_of(&self, namespace: &str) -> Vec<watch::Sender<Fleet>> {
        self.fleets.lock().get(namespace).into_iter().flat_map(HashMap::values).cloned().collect()
    }

    /// How many cells fit a tenant's quota.
    fn most_cells(&self, namespace: &str) -> usize {
        let Settings { quota, cell, .. } = self.settings;
        let quota = self.catalog.namespaces.get("", namespace).map_or(quota, |it| quota.for_tenant(&it));
        quota.cells(&cell).try_into().unwrap_or(usize::MAX)
    }

    /// How many cells each of a tenant's groups has that count here. Jobs are limited by those who ask for them.
    fn cell_counts(&self, namespace: &str) -> Vec<usize> {
        let counts = |group: &Group| if self.cells.is_cluster() { group.is_shared() } else { !group.is_job };
        let fleets = self.fleets.lock().get(namespace).cloned().unwrap_or_default();
        fleets.iter().filter(|(group, _)| counts(group)).map(|(_, fleet)| fleet.borrow().cells.len()).collect()
    }

    /// Has the cell stopped that has been idle for longest, of any tenant's. A Deployment would only replace its own.
    fn retire_idle_cell(&self) {
        let all =
            Vec::from_iter(self.fleets.lock().values().flatten().map(|(group, fleet)| (group.clone(), fleet.clone())));
        let spares =
            all.iter().filter(|(group, _)| !group.is_deployed() && !group.is_job).filter_map(|(group, fleet)| {
                let bounds = self.need(group)?.bounds;
                let (since, name) = fleet.borrow().spare(bounds).filter(|(since, _)| since.elapsed() >= LEAST_IDLE)?;
                Some((since, name, fleet))
            });
        if let Some((_, name, fleet)) = spares.min_by_key(|&(since, ..)| since) {
            METRICS.cell_evictions.of("idle").inc();
            fleet.send_modify(|fleet| fleet.retire(&name));
        }
    }

    /// Has a tenant's groups looked at again. `deployed` is an environment that is about to be called.
    fn review(self: &Arc<Self>, namespace: &str, deployed: Option<&str>) {
        self.fleets_of(namespace).iter().for_each(|fleet| fleet.send_modify(|_| ()));
        let Some(record) = self.registry.record(namespace) else { return };
        for environment in self.catalog.environments.list(namespace) {
            let groups = self.groups_of(&record.tenant.uid, &environment);
            for group in &groups {
                match self.need(group) {
                    Some(_) if group.is_shared() && groups.len() == 1 && deployed == Some(environment.name()) => {
                        self.change(group, |fleet| fleet.want(Instant::now()));
                    }
                    Some(need) if need.bounds.least > 0 => drop(self.change(group, |_| ())),
                    _ => {}
                }
            }
        }
        let functions = self.catalog.functions.list(namespace);
        let kept = functions.iter().filter(|function| function.spec.keeps_a_cell());
        for plan in kept.filter_map(|it| self.plan(&record.tenant.uid, it, None)).filter(|plan| plan.bounds().least > 0)
        {
            self.change(&plan.group, |_| ());
        }
    }
}

#[async_trait]
impl Demand for Controller {
    async fn ask_for(&self, CellRequest { group, count }: &CellRequest) -> Result<(), CellError> {
        let count = if group.is_claimed() { *count } else { 0 };
        let mut fleet = self.0.change(group, |fleet| fleet.want_many(count, Instant::now()));
        let _ = fleet.wait_for(|fleet| fleet.wanted.is_none()).await;
        fleet.borrow().refusal.clone().map_or(Ok(()), |cause| Err(CellError(cause)))
    }
}

#[async_trait]
impl Part for Controller {
    async fn activate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.0.live().await?;
        self.0.listed.subscribe().wait_for(|&listed| listed).await?;
        self.0.review(&tenant.name, None);
        let fleets = self.0.fleets.lock().get(&tenant.name).cloned().unwrap_or_default();
        for (group, fleet) in fleets {
            if group.is_shared() && fleet.borrow().trouble.is_some() {
                let retried = self.ask_for(&CellRequest { group: group.clone(), count: 1 }).await;
                retried.map_err(|cause| format!("environment {} cannot get a cell: {cause}", group.environment))?;
            }
        }
        Ok(())
    }

    /// Returns when the cells have been told to stop. Their running calls may go on.
    async fn deactivate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.0.listed.subscribe().wait_for(|&listed| listed).await?;
        for fleet in self.0.fleets_of(&tenant.name) {
            fleet.send_modify(|_| ());
            let is_stopped = |fleet: &Fleet| fleet.running().next().is_none();
            let mut changes = fleet.subscribe();
            let fleet = changes.wait_for(|fleet| is_stopped(fleet) || fleet.unstoppable.is_some()).await?;
            if let Some(cause) = fleet.unstoppable.as_ref().filter(|_| !is_stopped(&fleet)) {
                return Err(format!("cannot stop a cell: {cause}").into());
            }
        }
        Ok(())
    }
}
