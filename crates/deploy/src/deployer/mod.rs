//! Decides what a request changes, and makes the change.
//!
//! The deciding is the same for every caller. Only the first writes differ: the console makes them for a tenant with a
//! token, and gives a user with a kubeconfig a plan, which they carry out with their own rights.

mod create;
mod environments;
mod rollback;
mod update;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use create::NewFunction;
use meitner_api::functions::{DeployPlan, Deployed};
use meitner_detect::{Asked, Found};
use meitner_locks::Locks;
use meitner_resources::{Authorship, Executor, FeatureChange, Function, Interface, Language, Next, RouteChange, rules};
use meitner_store::Catalog;
use meitner_tenancy::Tenant;
pub use rollback::Restored;
pub use update::Update;
use uuid::Uuid;

use crate::rollout::Rollout;
use crate::{DeployError, Functions, Packages, Quotas, Result, RouteError, Routes, Source, Versions};

pub struct Deployer {
    pub(crate) catalog: Catalog,
    pub(crate) locks: Arc<Locks>,
    pub(crate) functions: Functions,
    pub(crate) packages: Packages,
    pub(crate) quotas: Quotas,
    pub(crate) routes: Routes,
    pub(crate) versions: Versions,
    pub(crate) rollout: Arc<Rollout>,
    pub(crate) max_unpacked_bytes: u64,
    pub(crate) missing_languages: BTreeMap<Language, String>,
    pub(crate) language_versions: BTreeMap<Language, Vec<String>>,
}

/// What a function is to be, besides its code. What is `None` stays as it is, or has its default.
#[derive(Default)]
pub struct Request {
    pub name: String,
    pub language: Option<Language>,
    pub environment: Option<String>,
    /// Those that it must not be put in, whether by name or by what its files ask for. It may stay in one.
    pub closed_environments: BTreeSet<String>,
    pub entrypoint: Option<String>,
    pub interface: Option<Interface>,
    /// An empty one takes back an earlier choice.
    pub command: Option<String>,
    /// An empty one is none.
    pub build_command: Option<String>,
    /// Overrules whether the code itself asks for a build.
    pub build: Option<bool>,
    pub timeout: Option<i64>,
    /// `None` removes a variable.
    pub variables: BTreeMap<String, Option<String>>,
    pub secrets: Option<Vec<String>>,
    pub env_from_secrets: Option<Vec<String>>,
    pub features: FeatureChange,
    /// With `Some`, even an empty change, a function that has no route gets one.
    pub route: Option<RouteChange>,
    pub authorship: Authorship,
    /// It is to become a version with a URL of its own, and to leave the function as it is.
    pub is_preview: bool,
}

impl Request {
    fn asked(&self, language: Option<Language>) -> Asked {
        Asked {
            language,
            interface: self.interface,
            entrypoint: self.entrypoint.clone(),
            command: self.command.clone(),
        }
    }

    fn check_is_open(&self, environment: &str) -> Result<()> {
        if self.closed_environments.contains(environment) {
            return Err(DeployError::ClosedEnvironment(environment.into()));
        }
        Ok(())
    }

    fn to_next(&self, package: &str, found: &Found) -> Result<Next> {
        self.timeout.map(rules::timeout).transpose()?;
        Ok(Next {
            package: package.into(),
            entrypoint: Some(found.entrypoint.clone()),
            startup: found.startup.clone(),
            env_from_secrets: self.env_from_secrets.clone(),
            variables: self.variables.clone(),
            timeout: self.timeout,
            secrets: self.secrets.clone(),
            features: FeatureChange { procfile_release: found.release.clone(), ..self.features.clone() },
            authorship: Some(self.authorship.clone()),
            preview: self.is_preview.then(|| Uuid::new_v4().simple().to_string()),
            is_automatic: true,
            ..Next::default()
        })
    }

    /// The change of the route, as far as it means anything for this tenant.
    fn route_for(&self, tenant: &Tenant) -> Result<Option<RouteChange>, RouteError> {
        let Some(mut change) = self.route.clone() else { return Ok(None) };
        if !tenant.policy().has_own_prefix() && change.public.take() == Some(false) {
            return Err(RouteError::AlwaysPublic(tenant.name.clone()));
        }
        Ok(Some(change))
    }
}

impl Deployer {
    /// Creates the function, or changes it if the new code builds and loads. Sent again, it changes nothing more.
    ///
    /// It needs the function's lock.
    pub async fn deploy(&self, tenant: &Tenant, request: Request, source: Source) -> Result<Deployed> {
        match self.stored(tenant, &request)? {
            Some(function) => self.update(tenant, &function, request, source, Update::Idempotent).await,
            None => self.deploy_new(tenant, request, source).await,
        }
    }

    /// What someone must write for the same. It writes no object, so it needs no lock: each step names the version that
    /// it was decided on. The cluster holds those writes to its own quotas.
    pub async fn plan(&self, tenant: &Tenant, request: Request, source: Source) -> Result<DeployPlan> {
        // Such a user's last writes have gone straight to the store.
        self.catalog.catch_up(&tenant.name).await?;
        match self.stored(tenant, &request)? {
            Some(function) => self.plan_update(tenant, &function, request, source).await,
            None => self.plan_new(tenant, request, source).await,
        }
    }

    pub fn can_run(&self, language: Language) -> Result<()> {
        match self.missing_languages.get(&language) {
            Some(advice) => Err(DeployError::LanguageMissing { language, advice: advice.clone() }),
            None => Ok(()),
        }
    }

    fn stored(&self, tenant: &Tenant, request: &Request) -> Result<Option<Arc<Function>>> {
        match self.catalog.functions.get(&tenant.name, &request.name) {
            Some(function) if function.spec.executor() == Executor::Container => {
                Err(DeployError::IsContainer(request.name.clone()))
            }
            None if request.is_preview => Err(DeployError::NothingToPreview(request.name.clone())),
            function => Ok(function),
        }
    }
}
