//! Decides how many cells each tenant has.
//!
//! Each group of cells has a [`fleet::Fleet`], which holds what is known and makes the decisions, and a task that
//! carries them out. Both exist only while the group has cells or wants one. Nothing is stored: running cells are found
//! again by listing them.

mod fleet;
mod listener;
mod manager;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use fleet::{Fleet, Need};
use futures::StreamExt;
use meitner_cells::{CellError, CellEvent, CellState, Cells, Demand, Group};
use meitner_resources::Object;
use meitner_store::Catalog;
use meitner_tenancy::{Part, PartError, PartName, Phase, Registry, Tenant};
use meitner_wire::Key;
use parking_lot::Mutex;
use tokio::sync::watch;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How long a cell may be without instances.
    pub cell_idle_timeout: Duration,
    pub cells_per_tenant: usize,
    /// Each environment may have one cell beyond that, because something else holds tenants to their quota.
    pub first_cell_is_free: bool,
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
        let this = self.0.clone();
        self.0.catalog.functions.listen(move |change| {
            let deployed = change.new.filter(|new| change.old.is_none_or(|old| old.spec != new.spec));
            this.review(change.namespace, deployed.map(|function| function.spec.environment.name.as_str()));
        });
        let this = self.0.clone();
        self.0
            .catalog
            .environments
            .listen(move |change| this.review(change.namespace, change.old.is_none().then_some(change.name)));

        tokio::join!(self.follow_cells(), self.0.registry.nudge_on_change(PartName::Executor, || self.0.live()));
    }

    async fn follow_cells(&self) {
        // Or a cell could be taken for one that no function needs.
        self.0.catalog.listed().await;
        let mut events = self.0.cells.watch();
        while let Some(event) = events.next().await {
            match event {
                CellEvent::Changed(id, state) => {
                    if let CellState::Gone(Some(cause)) | CellState::Failed(cause) = &state {
                        tracing::warn!(tenant = id.group.namespace, "cell {} has failed: {cause}", id.name);
                    }
                    self.0.change(&id.group, |fleet| fleet.observe(&id.name, state, Instant::now()));
                }
                CellEvent::Listed => drop(self.0.listed.send_replace(true)),
            }
        }
    }
}

impl Shared {
    async fn live(&self) -> Result<(), String> {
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

    /// How many cells each of a tenant's environments has. Jobs are limited by those who ask for them.
    fn cell_counts(&self, namespace: &str) -> Vec<usize> {
        let fleets = self.fleets.lock().get(namespace).cloned().unwrap_or_default();
        fleets.iter().filter(|(group, _)| !group.is_job).map(|(_, fleet)| fleet.borrow().cells.len()).collect()
    }

    /// Has a tenant's groups looked at again. `deployed` is an environment that is about to be called.
    fn review(self: &Arc<Self>, namespace: &str, deployed: Option<&str>) {
        self.fleets_of(namespace).iter().for_each(|fleet| fleet.send_modify(|_| ()));
        let Some(record) = self.registry.record(namespace) else { return };
        for environment in self.catalog.environments.list(namespace) {
            let Some(language) = environment.spec.language() else { continue };
            let group = Group::of(namespace, &record.tenant.uid, environment.name(), language);
            let is_deployed = deployed == Some(environment.name());
            if is_deployed || self.need(&group) == Need::Always {
                self.change(&group, |fleet| {
                    if is_deployed {
                        fleet.want(Instant::now())
                    }
                });
            }
        }
    }

    fn need(&self, group: &Group) -> Need {
        let Group { namespace, tenant_uid, environment, language, is_job } = group;
        let record = self.registry.record(namespace);
        let is_served =
            record.is_some_and(|record| record.tenant.uid == *tenant_uid && record.phase != Phase::Deregistering);
        if *is_job {
            return if is_served { Need::OnDemand } else { Need::None };
        }
        let runtime = self.catalog.environments.get(namespace, environment);
        let Some(runtime) = runtime.filter(|runtime| is_served && runtime.spec.language() == Some(*language)) else {
            return Need::None;
        };
        let functions = self.catalog.functions.list(namespace);
        let users = functions.iter().filter(|function| function.spec.environment.name == *environment);
        let needs = users.map(|function| {
            if runtime.spec.keeps_a_cell() || function.spec.keeps_a_cell() { Need::Always } else { Need::OnDemand }
        });
        needs.max().unwrap_or(Need::None)
    }
}

#[async_trait]
impl Demand for Controller {
    async fn ensure_cell(&self, group: &Group) -> Result<(), CellError> {
        let mut fleet = self.0.change(group, |fleet| fleet.want(Instant::now()));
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
            if !group.is_job && fleet.borrow().trouble.is_some() {
                let retried = self.ensure_cell(&group).await;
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
