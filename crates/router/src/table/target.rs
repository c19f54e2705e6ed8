use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use meitner_cells::{Capabilities, Group, Plan, fingerprint};
use meitner_records::{Account, Meter, Owner};
use meitner_resources::{Function, FunctionVersion, Object, Release};
use meitner_store::Catalog;
use meitner_tenancy::{SUSPENDED, Tenant};
use meitner_wire::{Failure, FailureKind, Revision};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::metrics::Counts;
use crate::witness::Told;

/// How long a call waits for its function's first build.
const BUILD_WAIT: Duration = Duration::from_secs(600);
/// Each kind has its own watch, so a Function may be seen before the Package that was written for it.
const WATCH_SKEW: Duration = Duration::from_secs(1);

/// A function, with all that its calls need worked out in advance.
pub struct Target {
    pub function: Arc<Function>,
    pub(crate) is_app: bool,
    /// `None` for the function's latest code.
    pub(crate) version: Option<Arc<FunctionVersion>>,
    /// Or why it cannot run.
    placement: Result<Placement, Failure>,
    /// When it went from able to run to unable.
    broke_at: Option<Instant>,
    pub(crate) counts: Arc<Counts>,
    pub(crate) account: Arc<Account>,
    pub(crate) limits: Arc<TenantLimits>,
    loaded: Mutex<Option<Result<(), Failure>>>,
    /// The registrar has been told that this deploy loads.
    pub(crate) is_registered: AtomicBool,
    /// What the witness has lately been told of it.
    pub(crate) told: Told,
    /// The versions that calls have asked for.
    pub(super) pinned: Mutex<Vec<Arc<Self>>>,
}

/// Which cells take a function's calls, and on what terms.
#[derive(PartialEq)]
pub(crate) struct Placement {
    pub group: Group,
    /// A [`Revision`] as JSON.
    pub revision: Vec<u8>,
    pub package_version: String,
    /// Makes every router prefer the same cell for this function.
    pub affinity: u64,
    /// How many calls a cell takes at once, where more calls need more cells.
    pub calls_per_cell: Option<usize>,
    /// A cell takes one call in its life.
    pub spends_cell: bool,
    /// How long a call may wait for an instance.
    pub wait: Duration,
    pub timeout: Duration,
}

/// What all targets are made with.
pub(crate) struct TargetSettings {
    pub idle_timeout: Duration,
    pub capabilities: Capabilities,
    pub meter: Arc<Meter>,
    pub max_calls: u32,
}

/// What all the targets of one tenant share.
pub(crate) struct TenantLimits {
    /// One for each call in flight.
    permits: Arc<Semaphore>,
    max_calls: u32,
    /// Held while one of its deploys is registered.
    pub registering: tokio::sync::Mutex<()>,
}

impl TargetSettings {
    pub fn new_limits(&self) -> Arc<TenantLimits> {
        Arc::new(TenantLimits {
            permits: Arc::new(Semaphore::new(self.max_calls as usize)),
            max_calls: self.max_calls,
            registering: Default::default(),
        })
    }
}

impl Placement {
    pub fn new(group: Group, revision: &Revision, timeout: Duration) -> Self {
        let mut affinity = DefaultHasher::new();
        revision.uid.hash(&mut affinity);
        let spends_cell = group.is_claimed() && revision.once;
        Self {
            revision: serde_json::json!(revision).to_string().into(),
            package_version: revision.package_version.clone(),
            affinity: affinity.finish(),
            calls_per_cell: group.is_claimed().then_some(if spends_cell { 1 } else { revision.slots as usize }),
            wait: revision.longest_wait(timeout),
            spends_cell,
            timeout,
            group,
        }
    }
}

impl Target {
    /// `previous` is the target that this one replaces.
    pub(crate) fn new(
        catalog: &Catalog,
        tenant: &Tenant,
        function: Arc<Function>,
        version: Option<Arc<FunctionVersion>>,
        settings: &TargetSettings,
        limits: Arc<TenantLimits>,
        previous: Option<&Self>,
    ) -> Self {
        let previous = previous.filter(|previous| previous.function.uid() == function.uid());
        let plan = if tenant.is_suspended {
            Err(FailureKind::Suspended.because(SUSPENDED))
        } else {
            Plan::new(catalog, &tenant.uid, &function, version.as_deref(), settings.idle_timeout, settings.capabilities)
        };
        let placement = plan.map(|plan| Placement::new(plan.group, &plan.revision, function.spec.longest_call()));
        let loaded = previous.filter(|previous| previous.placement == placement).and_then(Self::loaded);
        // A failure may have been for want of time, which the change may have given.
        let loaded = loaded.filter(Result::is_ok);
        let is_broken = version.is_none() && placement.as_ref().is_err_and(|it| it.kind == FailureKind::Load);
        let broke_at = match previous {
            Some(previous) if is_broken && previous.placement.is_ok() => Some(Instant::now()),
            Some(previous) if is_broken => previous.broke_at,
            _ => None,
        };
        let owner = Owner::new(&tenant.name, &tenant.uid);
        Self {
            account: settings.meter.account(owner, Some((function.name(), function.uid()))),
            counts: previous.map(|previous| previous.counts.clone()).unwrap_or_default(),
            loaded: Mutex::new(loaded),
            // A version is no new deploy.
            is_registered: AtomicBool::new(version.is_some()),
            told: Told::default(),
            pinned: Mutex::default(),
            is_app: function.interface().is_app(),
            function,
            version,
            placement,
            broke_at,
            limits,
        }
    }

    /// No call reaches code whose release command has not succeeded.
    pub(crate) fn after_release(mut self, catalog: &Catalog) -> Self {
        let package = catalog.packages.get(self.function.namespace(), self.function.spec.package_name());
        let Some(package) = package.filter(|_| self.placement.is_ok()) else { return self };
        self.placement = Err(match self.function.release(&package) {
            Release::Done => return self,
            Release::Due => FailureKind::Unavailable.because("its release command has not ended yet"),
            Release::Failed(cause) => FailureKind::Load.because(cause),
        });
        Self { loaded: Mutex::default(), ..self }
    }

    /// Whether it has no code to run yet, and is about to.
    pub fn is_building(&self) -> bool {
        self.placement.as_ref().is_err_and(|failure| failure.kind == FailureKind::Unavailable)
    }

    /// How long a call should wait for a successor, because this one cannot run and that one may.
    pub(crate) fn successor_wait(&self) -> Option<Duration> {
        if self.is_building() { Some(BUILD_WAIT) } else { WATCH_SKEW.checked_sub(self.broke_at?.elapsed()) }
    }

    pub(crate) fn suspension(&self) -> Option<&Failure> {
        self.placement.as_ref().err().filter(|failure| failure.kind == FailureKind::Suspended)
    }

    /// Counts a call among its tenant's calls in flight, until the permit is dropped.
    pub(crate) fn take_permit(&self) -> Result<OwnedSemaphorePermit, Failure> {
        let TenantLimits { permits, max_calls, .. } = &*self.limits;
        let permit = permits.clone().try_acquire_owned();
        permit.map_err(|_| FailureKind::Overloaded.because(format!("the tenant has {max_calls} calls in flight")))
    }

    pub(crate) fn placement(&self) -> Result<&Placement, Failure> {
        self.placement.as_ref().map_err(Clone::clone)
    }

    /// The cells that take its calls, or why it cannot run.
    pub fn group(&self) -> Result<&Group, Failure> {
        Ok(&self.placement()?.group)
    }

    /// A fingerprint of what a cell loads for it, which is the same in every router.
    pub fn revision(&self) -> Option<String> {
        let Placement { group, revision, wait, .. } = self.placement().ok()?;
        Some(fingerprint(&(group, String::from_utf8_lossy(revision), wait)))
    }

    /// How the last attempt to load this code went, if this router has seen one.
    pub fn loaded(&self) -> Option<Result<(), Failure>> {
        self.loaded.lock().clone()
    }

    pub(crate) fn note_load(&self, outcome: Result<(), Failure>) {
        *self.loaded.lock() = Some(outcome);
    }
}
