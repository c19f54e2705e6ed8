//! Decides how many cells each tenant has.
//!
//! Each group of cells has a [`fleet::Fleet`], which holds what is known and makes the decisions, and a task that
//! carries them out. Both exist only while the group has cells or wants one. Nothing is stored: running cells are found
//! again by listing them.
//!
//! It must not know what runs the cells, nor anything of the calls and the instances in them.

mod connection;
mod fleet;
mod manager;
mod metering;
mod metrics;
mod need;
mod quota;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use fleet::Fleet;
use futures::StreamExt;
use jiff::Timestamp;
use manager::Manager;
use meitner_cells::{CellError, CellEvent, CellRequest, Cells, Demand, Group};
use meitner_resources::{CellSize, Object, Quota};
use meitner_store::{Catalog, WatchError};
use meitner_tasks::spawn_restarting;
use meitner_telemetry::{Held, METRICS};
use meitner_tenancy::{Part, PartError, PartName, Record, Registry, Tenant};
use meitner_wire::Keyring;
pub use metering::meter_cells;
use metrics::CellMetrics;
use parking_lot::Mutex;
use quota::QuotaUse;
use tokio::sync::{SetOnce, watch};

/// A cell that has only just come up is about to get the call that it was started for, so it does not give way.
const LEAST_IDLE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How long an instance may be idle, unless its function says otherwise.
    pub idle_timeout: Duration,
    /// How long a cell may be without instances.
    pub cell_idle_timeout: Duration,
    /// Of a tenant that has none of its own. [`Cells::quota_rule`] says how it binds each group.
    pub quota: Quota,
    pub cell: CellSize,
}

/// The `executor` part of tenancy, and what routers ask for cells.
#[derive(Clone)]
pub struct Controller(Arc<Shared>);

/// Why the `executor` part has failed for a tenant.
#[derive(Debug, thiserror::Error)]
enum ExecutorError {
    #[error("environment {environment} cannot get a cell: {cause}")]
    NoCell { environment: String, cause: CellError },
    #[error("cannot stop a cell: {0}")]
    Stop(CellError),
}

type Fleets = HashMap<Group, watch::Sender<Fleet>>;

struct Shared {
    catalog: Catalog,
    registry: Arc<Registry>,
    cells: Arc<dyn Cells>,
    keys: Keyring,
    settings: Settings,
    /// By namespace.
    fleets: Mutex<HashMap<String, Fleets>>,
    /// Set when the running cells are known. No cell is started or stopped before.
    listed: SetOnce<()>,
}

impl Controller {
    pub fn new(
        catalog: Catalog,
        registry: Arc<Registry>,
        cells: Arc<dyn Cells>,
        keys: Keyring,
        settings: Settings,
    ) -> Self {
        let shared =
            Shared { catalog, registry, cells, keys, settings, fleets: Mutex::default(), listed: SetOnce::new() };
        Self(Arc::new(shared))
    }

    /// The registry must have started, so that a cell with no tenant is known to be left over.
    ///
    /// It cannot be run again, because it would not hear of the cells that had gone meanwhile.
    pub async fn run(self) {
        let _leading = Held::new(&METRICS.leader);
        self.follow_objects();
        tokio::join!(self.follow_cells(), self.0.registry.requeue_on_change(PartName::Executor, || self.0.live()));
    }

    /// Whether the group is getting a cell without any call.
    pub fn is_starting(&self, group: &Group) -> bool {
        let fleet = self.0.fleets.lock().get(&group.namespace).and_then(|fleets| fleets.get(group).cloned());
        let is_under_way = |fleet: &Fleet| fleet.wanted.is_some() || fleet.running().next().is_some();
        fleet.is_some_and(|fleet| is_under_way(&fleet.borrow()))
            || group.is_deployed() && self.0.need(group).is_some_and(|need| need.bounds.least > 0)
    }

    fn follow_objects(&self) {
        let catalog = &self.0.catalog;
        let shared = self.0.clone();
        catalog.functions.listen(move |change| {
            // No agent is there to be told.
            if change.old.is_some_and(|old| change.new.is_none_or(|new| new.uid() != old.uid())) {
                shared.forget_resting(change.namespace, |_| true);
            }
            let deployed = change.new.filter(|new| change.old.is_none_or(|old| old.spec != new.spec));
            shared.review(change.namespace, deployed.map(|function| function.spec.environment.name.as_str()));
        });
        let shared = self.0.clone();
        meitner_cells::follow_windows(catalog, move |namespace| shared.review(namespace, None));
        let shared = self.0.clone();
        catalog.packages.listen(move |change| shared.review(change.namespace, None));
        let shared = self.0.clone();
        catalog.versions.listen(move |change| shared.review(change.namespace, None));
        let shared = self.0.clone();
        catalog.environments.listen(move |change| {
            let created = change.old.is_none().then_some(change.name);
            shared.review(change.namespace, created);
        });
    }

    async fn follow_cells(&self) {
        // Otherwise a cell could be taken for one that no function needs.
        self.0.catalog.listed().await;
        let mut events = self.0.cells.watch();
        let mut metrics = CellMetrics::default();
        while let Some(event) = events.next().await {
            match event {
                CellEvent::Changed(id, state) => {
                    if let Some(cause) = state.failure() {
                        tracing::warn!(tenant = id.group.namespace, "cell {} has failed: {cause}", id.name);
                    }
                    metrics.observe(&id, &state);
                    self.0.change(&id.group, |fleet| fleet.observe(&id.name, state, Instant::now()));
                }
                CellEvent::Listed => {
                    let _ = self.0.listed.set(());
                }
            }
        }
    }
}

impl Shared {
    /// Waits until objects and cells have been listed, unless a watch is broken.
    async fn live(&self) -> Result<(), WatchError> {
        self.catalog.live().await?;
        self.cells.live().await
    }

    async fn cells_listed(&self) {
        self.listed.wait().await;
    }

    /// Of the group's own tenant, and not of a later one with the same name.
    fn record_of(&self, group: &Group) -> Option<Record> {
        self.registry.record(&group.namespace).filter(|record| record.tenant.uid == group.tenant_uid)
    }

    /// Changes what is known of a group, and wakes its task.
    fn change(self: &Arc<Self>, group: &Group, change: impl FnOnce(&mut Fleet)) -> watch::Receiver<Fleet> {
        let mut fleets = self.fleets.lock();
        let of_tenant = fleets.entry(group.namespace.clone()).or_default();
        let fleet = of_tenant.entry(group.clone()).or_insert_with(|| self.start_manager(group.clone()));
        fleet.send_modify(change);
        fleet.subscribe()
    }

    /// Has a group looked at, even if it has no task yet.
    fn wake(self: &Arc<Self>, group: &Group) {
        self.change(group, |_| ());
    }

    fn start_manager(self: &Arc<Self>, group: Group) -> watch::Sender<Fleet> {
        let fleet = watch::Sender::<Fleet>::default();
        let shared = self.clone();
        let managed = fleet.clone();
        spawn_restarting("manager of a group of cells", move || {
            Manager::new(shared.clone(), group.clone(), managed.clone()).run()
        });
        fleet
    }

    /// Says whether the group could be forgotten. Changes are made under the same lock, so none is lost.
    fn forget_if_unchanged(&self, group: &Group, changes: &watch::Receiver<Fleet>) -> bool {
        let mut fleets = self.fleets.lock();
        let is_unchanged = changes.has_changed().is_ok_and(|changed| !changed);
        if is_unchanged && let Some(of_tenant) = fleets.get_mut(&group.namespace) {
            of_tenant.remove(group);
            if of_tenant.is_empty() {
                fleets.remove(&group.namespace);
            }
        }
        is_unchanged
    }

    fn groups_with_fleets(&self, namespace: &str) -> Fleets {
        self.fleets.lock().get(namespace).cloned().unwrap_or_default()
    }

    fn fleets_of(&self, namespace: &str) -> Vec<watch::Sender<Fleet>> {
        self.fleets.lock().get(namespace).into_iter().flat_map(HashMap::values).cloned().collect()
    }

    fn quota_use(&self, namespace: &str) -> QuotaUse {
        let quota = match self.catalog.namespaces.get("", namespace) {
            Some(namespace) => self.settings.quota.for_tenant(&namespace),
            None => self.settings.quota,
        };
        let fleets = self.groups_with_fleets(namespace);
        let counted = fleets.iter().filter(|(group, _)| self.cells.quota_rule(group).is_counted);
        QuotaUse {
            most_cells: quota.cells(&self.settings.cell).try_into().unwrap_or(usize::MAX),
            environments: self.catalog.environments.list(namespace).len(),
            counted: counted.map(|(_, fleet)| fleet.borrow().cells.len()).collect(),
        }
    }

    /// Has the cell stopped that has been idle for longest, of any tenant's.
    fn retire_idle_cell(&self) {
        let tenants: Vec<_> = self.fleets.lock().values().cloned().collect();
        // A Deployment would only replace its cell.
        let candidates = tenants.iter().flatten().filter(|(group, _)| !group.is_deployed() && !group.is_job());
        let spares = candidates.filter_map(|(group, fleet)| {
            let bounds = self.need(group)?.bounds;
            let (idle_since, name) = fleet.borrow().spare(bounds)?;
            (idle_since.elapsed() >= LEAST_IDLE).then_some((idle_since, name, fleet))
        });
        if let Some((_, name, fleet)) = spares.min_by_key(|&(idle_since, ..)| idle_since) {
            METRICS.cell_evictions.of("idle").inc();
            fleet.send_modify(|fleet| fleet.retire(&name));
        }
    }

    fn forget_resting(&self, namespace: &str, is_needless: impl Fn(&Group) -> bool) {
        for group in self.cells.resting(namespace).into_iter().filter(is_needless) {
            self.cells.forget(&group);
        }
    }

    /// Has a tenant's groups looked at again. `deployed` is an environment that is about to be called.
    fn review(self: &Arc<Self>, namespace: &str, deployed: Option<&str>) {
        for fleet in self.fleets_of(namespace) {
            fleet.send_modify(|_| ());
        }
        self.forget_resting(namespace, |group| self.need(group).is_none());
        let Some(record) = self.registry.record(namespace) else { return };
        let tenant_uid = &record.tenant.uid;
        for environment in self.catalog.environments.list(namespace) {
            let groups = self.groups_of(tenant_uid, &environment);
            // With several groups, it is not known which will be called.
            let expects_a_call = deployed == Some(environment.name()) && groups.len() == 1;
            for group in &groups {
                let Some(need) = self.need(group) else { continue };
                if expects_a_call && group.is_shared() {
                    self.change(group, |fleet| fleet.want(Instant::now()));
                } else if need.bounds.least > 0 {
                    self.wake(group);
                }
            }
        }
        for function in self.catalog.functions.list(namespace) {
            if function.spec.keeps_a_cell(Timestamp::now())
                && let Some(plan) = self.plan(tenant_uid, &function, None)
                && plan.bounds(Timestamp::now()).least > 0
            {
                self.wake(&plan.group);
            }
        }
    }
}

#[async_trait]
impl Demand for Controller {
    async fn ask_for(&self, CellRequest { group, count }: &CellRequest) -> Result<(), CellError> {
        // Other groups grow when their agents are saturated, or by an autoscaler.
        let count = if group.is_claimed() { *count } else { 0 };
        let mut fleet = self.0.change(group, |fleet| fleet.want_many(count, Instant::now()));
        let _ = fleet.wait_for(|fleet| fleet.wanted.is_none()).await;
        fleet.borrow().refusal.clone().map_or(Ok(()), Err)
    }
}

#[async_trait]
impl Part for Controller {
    async fn activate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.0.live().await?;
        self.0.cells_listed().await;
        self.0.review(&tenant.name, None);
        for (group, fleet) in self.0.groups_with_fleets(&tenant.name) {
            if group.is_shared() && fleet.borrow().fault.is_some() {
                let environment = group.environment().unwrap_or_default().to_owned();
                let retried = self.ask_for(&CellRequest { group, count: 1 }).await;
                retried.map_err(|cause| ExecutorError::NoCell { environment, cause })?;
            }
        }
        Ok(())
    }

    /// Returns when the cells have been told to stop. Their running calls may go on.
    async fn deactivate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.0.cells_listed().await;
        let is_stopped = |fleet: &Fleet| fleet.running().next().is_none();
        for fleet in self.0.fleets_of(&tenant.name) {
            fleet.send_modify(|_| ());
            let mut changes = fleet.subscribe();
            let fleet = changes.wait_for(|fleet| is_stopped(fleet) || fleet.stop_error.is_some()).await?;
            if let Some(cause) = &fleet.stop_error
                && !is_stopped(&fleet)
            {
                return Err(ExecutorError::Stop(cause.clone()).into());
            }
        }
        self.0.forget_resting(&tenant.name, |_| true);
        Ok(())
    }
}
