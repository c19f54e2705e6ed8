//! A function's life: deploys and their rollout, versions, expiry and deletion.
//!
//! A deploy goes like this. The [`Deployer`] compares the request with what is stored, and decides what must change.
//! A new function is written whole, route included. For one that exists, the change is first tried, or staged if its
//! code needs a build; the [`Rollout`] loads the code on trial, and only then writes the Function and its route.
//!
//! This crate must not know how a request arrives or is answered, who sent it, or which mode is running.

mod code;
mod deployer;
mod error;
mod expiry;
mod functions;
mod packages;
mod quota;
mod rollout;
mod routes;
mod runner;
mod versions;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use code::{MAX_INLINE_BYTES, Source, Zip};
pub use deployer::{Deployer, NewFunction, Request, Restored, Update};
pub use error::{DeployError, RestoreError, RouteError};
use expiry::Expiry;
pub use functions::{Functions, updated};
use meitner_artifacts::ArtifactStore;
use meitner_custody::{Clock, Custody};
use meitner_ledger::Ledger;
use meitner_locks::Locks;
use meitner_resources::{Language, Quota};
use meitner_router::Router;
use meitner_store::Catalog;
pub use packages::{Packages, build_error, explain};
pub use quota::{Quotas, one_more};
use rollout::Rollout;
pub use rollout::staged_function;
pub use routes::{Routes, default_trigger};
use runner::LiveRunner;
pub use runner::loads;
pub use versions::{Side, Versions, difference};

type Result<T, E = DeployError> = std::result::Result<T, E>;

pub struct Settings {
    /// The default, for what the operator has not set for a tenant.
    pub quota: Quota,
    pub max_unpacked_bytes: u64,
    /// Languages that this platform cannot run, each with what to do about it.
    pub missing_languages: BTreeMap<Language, String>,
    /// The versions that projects can choose among, the default one first.
    pub language_versions: BTreeMap<Language, Vec<String>>,
}

/// What this crate's parts are made from. Each keeps only those that it uses.
pub struct Dependencies {
    pub catalog: Catalog,
    pub locks: Arc<Locks>,
    pub artifacts: Arc<ArtifactStore>,
    pub ledger: Arc<Ledger>,
    pub custody: Arc<Custody>,
    pub clock: Arc<Clock>,
    pub router: Arc<Router>,
}

/// This crate's parts, wired together.
pub struct Deploys {
    pub deployer: Deployer,
    pub functions: Functions,
    pub packages: Packages,
    pub quotas: Quotas,
    pub routes: Routes,
    pub versions: Versions,
    rollout: Arc<Rollout>,
    expiry: Expiry,
}

impl Deploys {
    pub fn new(dependencies: Dependencies, settings: Settings) -> Self {
        let Dependencies { catalog, locks, artifacts, ledger, custody, clock, router } = dependencies;
        let quotas = Quotas::new(catalog.clone(), settings.quota);
        let routes = Routes::new(catalog.clone());
        let packages = Packages::new(catalog.clone(), artifacts.clone(), quotas.clone());
        let functions = Functions::new(catalog.clone(), locks.clone(), custody.clone());
        let versions = Versions {
            catalog: catalog.clone(),
            locks: locks.clone(),
            artifacts,
            ledger,
            custody,
            router: router.clone(),
            packages: packages.clone(),
            quotas: quotas.clone(),
        };
        let runner = Arc::new(LiveRunner { router: router.clone(), versions: versions.clone() });
        let rollout = Arc::new(Rollout::new(catalog.clone(), locks.clone(), quotas.clone(), runner));
        let deployer = Deployer {
            catalog: catalog.clone(),
            locks: locks.clone(),
            functions: functions.clone(),
            packages: packages.clone(),
            quotas: quotas.clone(),
            routes: routes.clone(),
            versions: versions.clone(),
            rollout: rollout.clone(),
            max_unpacked_bytes: settings.max_unpacked_bytes,
            missing_languages: settings.missing_languages,
            language_versions: settings.language_versions,
        };
        let expiry = Expiry { catalog, locks, table: router.table.clone(), clock, functions: functions.clone() };
        Self { deployer, functions, packages, quotas, routes, versions, rollout, expiry }
    }

    /// Starts what goes on by itself: rollouts and expiry. The catalog must have been listed.
    pub fn start(&self) {
        self.rollout.start();
        self.expiry.start();
    }
}
