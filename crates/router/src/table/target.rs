use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use meitner_cells::Group;
use meitner_resources::admission::Admissible;
use meitner_resources::{BuildStatus, Function, Object};
use meitner_store::Catalog;
use meitner_tenancy::Tenant;
use meitner_wire::{Failure, FailureKind, Revision};
use parking_lot::Mutex;

use crate::metrics::Counts;

/// A function, with all that its calls need worked out in advance.
pub struct Target {
    pub function: Arc<Function>,
    /// Or why it cannot run.
    pub(crate) placement: Result<Placement, Failure>,
    pub(crate) counts: Arc<Counts>,
    loaded: Mutex<Option<Result<(), Failure>>>,
}

#[derive(PartialEq)]
pub(crate) struct Placement {
    pub group: Group,
    /// A [`Revision`] as JSON.
    pub revision: Vec<u8>,
    /// Makes every router prefer the same cell for this function.
    pub affinity: u64,
}

impl Target {
    /// `previous` is the target that this one replaces.
    pub(crate) fn new(
        catalog: &Catalog,
        tenant: &Tenant,
        function: Arc<Function>,
        idle_timeout: Duration,
        previous: Option<&Self>,
    ) -> Self {
        let previous = previous.filter(|previous| previous.function.uid() == function.uid());
        let placement = place(catalog, tenant, &function, idle_timeout);
        let loaded = previous.filter(|previous| previous.placement == placement).and_then(Self::loaded);
        // A failure may have been for want of time, which the change may have given.
        let loaded = loaded.filter(Result::is_ok);
        let counts = previous.map(|previous| previous.counts.clone()).unwrap_or_default();
        Self { function, placement, counts, loaded: Mutex::new(loaded) }
    }

    /// Whether it has no code yet, and is about to.
    pub fn is_building(&self) -> bool {
        self.placement.as_ref().is_err_and(|failure| failure.kind == FailureKind::Unavailable)
    }

    /// How the last attempt to load this code went, if this router has seen one.
    pub fn loaded(&self) -> Option<Result<(), Failure>> {
        self.loaded.lock().clone()
    }

    pub(crate) fn note_load(&self, outcome: Result<(), Failure>) {
        *self.loaded.lock() = Some(outcome);
    }
}

fn place(
    catalog: &Catalog,
    tenant: &Tenant,
    function: &Function,
    idle_timeout: Duration,
) -> Result<Placement, Failure> {
    let unfit = |why: String| FailureKind::Load.because(why);
    function.check().map_err(|invalid| unfit(invalid.to_string()))?;
    let spec = &function.spec;
    let (environment, package) = (&spec.environment.name, spec.package_name());
    let language = catalog.language(&tenant.name, environment).map_err(unfit)?;
    let code = catalog.packages.get(&tenant.name, package);
    let code = code.ok_or_else(|| unfit(format!("its Package {package:?} does not exist")))?;
    // What an earlier build made runs until another succeeds.
    if code.deployment().is_none() && code.is_building() {
        return Err(FailureKind::Unavailable.because("the function is still being built"));
    } else if code.deployment().is_none() && code.build_status() == BuildStatus::Failed {
        return Err(unfit(format!("its build failed; see the build log of Package {package:?}")));
    }

    let revision = Revision {
        function: function.name().into(),
        uid: function.uid().into(),
        package: package.into(),
        package_version: format!("{}/{}", code.uid(), code.metadata.generation.unwrap_or(0)),
        entrypoint: spec.entrypoint().unwrap_or_default().into(),
        env: function.env().unwrap_or_default(),
        secrets: spec.secret_names().map(Into::into).collect(),
        config_maps: spec.config_map_names().map(Into::into).collect(),
        max_instances: spec.max_instances(),
        slots: spec.calls_per_instance(),
        idle_ms: spec.idle_timeout().unwrap_or(idle_timeout).as_millis().try_into().unwrap_or(u64::MAX),
        memory_bytes: spec.memory_limit_bytes(),
    };
    let mut affinity = DefaultHasher::new();
    function.uid().hash(&mut affinity);
    Ok(Placement {
        group: Group::of(&tenant.name, &tenant.uid, environment, language),
        revision: serde_json::to_vec(&revision).map_err(|error| unfit(error.to_string()))?,
        affinity: affinity.finish(),
    })
}
