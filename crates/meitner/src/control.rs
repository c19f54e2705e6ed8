//! The controller's side of the platform, wired once for both modes: the builder, the triggers, a tenant's parts, and
//! the loops that only the leader runs.

use std::sync::Arc;

use meitner_archives::Sources;
use meitner_builder::Builder;
use meitner_cells::Cells;
use meitner_controller::Controller;
use meitner_health::Reporter;
use meitner_ledger::Runs;
use meitner_router::Router;
use meitner_store::Catalog;
use meitner_tasks::{spawn_essential, spawn_restarting};
use meitner_tenancy::{Part, PartName, Parts, Registry};
use meitner_triggers::{Counters, Dependencies, Triggers, kafka};

/// What the builder and the triggers work with.
pub struct Wiring {
    pub catalog: Catalog,
    pub registry: Arc<Registry>,
    /// Jobs and ticks are sent through it.
    pub router: Arc<Router>,
    pub archives: Arc<dyn Sources>,
    pub runs: Arc<dyn Runs>,
    pub counters: Arc<dyn Counters>,
    pub builds: meitner_builder::Settings,
    pub kafka: Option<kafka::Settings>,
    pub queue_metrics: kafka::Metrics,
}

/// What the leader works with besides.
pub struct Leadership {
    pub controller: Controller,
    pub cells: Arc<dyn Cells>,
    pub provisioning: Arc<dyn Part>,
    /// Every router that must serve a tenant before it is active.
    pub routers: Arc<dyn Part>,
}

pub struct Control {
    pub triggers: Triggers,
    archives: Arc<dyn Sources>,
    builds: meitner_builder::Settings,
    catalog: Catalog,
    registry: Arc<Registry>,
    router: Arc<Router>,
}

impl Control {
    /// Nothing is built or fired before [`Self::lead`].
    pub fn new(wiring: Wiring) -> Self {
        let Wiring { catalog, registry, router, .. } = wiring;
        let triggers = Triggers::new(Dependencies {
            store: catalog.store.clone(),
            router: router.clone(),
            runs: wiring.runs,
            counters: wiring.counters,
            kafka: wiring.kafka,
            metrics: wiring.queue_metrics,
        });
        Self { triggers, archives: wiring.archives, builds: wiring.builds, catalog, registry, router }
    }

    /// Activates tenants and runs their cells, for as long as the process lives. Routers must report to what it gives.
    pub fn lead(&self, leadership: Leadership) -> Arc<Reporter> {
        let Leadership { controller, cells, provisioning, routers } = leadership;
        let Self { catalog, router, archives, builds, .. } = self;
        let builder = Builder::new(catalog.clone(), router.clone(), cells.clone(), archives.clone(), builds.clone());
        let parts: [(PartName, Arc<dyn Part>); _] = [
            (PartName::Provisioning, provisioning),
            (PartName::Executor, Arc::new(controller.clone())),
            (PartName::Builder, Arc::new(builder)),
            (PartName::Router, routers),
            (PartName::Triggers, Arc::new(self.triggers.clone())),
        ];
        self.registry.start(&self.catalog.namespaces, Parts::from(parts));
        let registry = self.registry.clone();
        let reporter = Reporter::start(catalog.clone(), registry, router.clone(), controller.clone(), archives.clone());
        spawn_essential("controller", controller.run());
        let meter = self.router.records.meter.clone();
        spawn_restarting("cell metering", move || meitner_controller::meter_cells(cells.clone(), meter.clone()));
        spawn_essential("route conflicts", self.router.table.clone().report_conflicts());
        Arc::new(reporter)
    }
}
