//! Every deploy that loads leaves a FunctionVersion. The console alone writes them.

mod diff;
mod retention;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
pub use diff::{Side, difference};
use meitner_archives::Digest;
use meitner_artifacts::ArtifactStore;
use meitner_custody::Custody;
use meitner_ledger::Ledger;
use meitner_locks::Locks;
use meitner_resources::{
    Archive, Authorship, Content, Executor, Function, FunctionVersion, Object, Package, PackageSpec, annotations,
    version_name,
};
use meitner_router::{Deploy, Router};
use meitner_store::{Catalog, Id, StoreError, Write};
use meitner_tenancy::Tenant;

use crate::{DeployError, Packages, Quotas, Result, loads};

/// Longer code goes to the archives, because the store holds ten versions of it.
const MAX_LITERAL_BYTES: usize = 16 * 1024;
/// For the catalog to see what a router has seen.
const CATCH_UP: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Versions {
    pub(crate) catalog: Catalog,
    pub(crate) locks: Arc<Locks>,
    pub(crate) artifacts: Arc<ArtifactStore>,
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) custody: Arc<Custody>,
    pub(crate) router: Arc<Router>,
    pub(crate) packages: Packages,
    pub(crate) quotas: Quotas,
}

impl Versions {
    /// Fails on a cluster that lacks their CRD.
    pub fn check_kept(&self) -> Result<()> {
        if self.catalog.versions.is_listed() { Ok(()) } else { Err(DeployError::VersionsNotKept) }
    }

    /// One of a function's versions with its code, by its name, `v3` or `3`.
    pub async fn get(&self, function: &Function, version: &str) -> Result<FunctionVersion> {
        let name = version_name(function.name(), version);
        match self.catalog.store.get::<FunctionVersion>(function.namespace(), &name).await? {
            Some(found) if found.is_of(function) => Ok(found),
            _ => Err(DeployError::NoVersion { function: function.name().into(), version: name }),
        }
    }

    /// A version's code as it was sent: the source, if it was built. A container has none.
    pub async fn code_of(&self, tenant: &Tenant, version: &FunctionVersion) -> Result<Bytes> {
        let Some(package) = version.to_package(version.name()) else { return Ok(Bytes::new()) };
        self.packages.read(&tenant.uid, &package, package.source().or(package.deployment())).await
    }

    /// The version of what the function runs, unless that has yet to load.
    pub async fn current(&self, function: &Function) -> Result<Option<Arc<FunctionVersion>>> {
        let Some(latest) = self.latest(function) else { return Ok(None) };
        Ok(latest.is_like(&self.present(function).await?).then_some(latest))
    }

    /// The name of the latest version that differs from what the function runs.
    pub async fn last_unlike_present(&self, function: &Function) -> Result<String> {
        let versions = self.catalog.versions_of(function);
        let present = self.present(function).await?;
        match FunctionVersion::last_unlike(versions.iter().map(AsRef::as_ref), &present) {
            Some(version) => Ok(version.name().into()),
            None => Err(DeployError::NoOtherVersion(function.name().into())),
        }
    }

    /// The name of the latest version, if that is a preview.
    pub fn last_preview(&self, function: &Function) -> Result<String> {
        let versions = self.catalog.versions_of(function);
        match FunctionVersion::last_preview(versions.iter().map(AsRef::as_ref)) {
            Some(version) => Ok(version.name().into()),
            None => Err(DeployError::NoPreview(function.name().into())),
        }
    }

    /// The latest that the function has run.
    fn latest(&self, function: &Function) -> Option<Arc<FunctionVersion>> {
        self.catalog.versions_of(function).into_iter().find(|version| version.preview().is_none())
    }

    /// The function as it is, to compare versions with.
    async fn present(&self, function: &Function) -> Result<FunctionVersion> {
        Ok(FunctionVersion::of(function, self.package_of(function).await?.as_ref(), 0))
    }

    /// A function's Package with its code. A container has none.
    async fn package_of(&self, function: &Function) -> Result<Option<Package>> {
        Ok(self.catalog.store.get(function.namespace(), function.spec.package_name()).await?)
    }

    /// Gives what a function runs a version, if it loads within a few seconds. Nothing depends on that, and the
    /// function's next call makes up for a failure.
    pub async fn keep_current(&self, namespace: &str, name: &str) {
        let Some(target) = self.router.table.target(namespace, name) else { return };
        match self.current(&target.function).await {
            Ok(Some(version)) => {
                let _ = self.replace_lost_code(&target.function, &version).await;
            }
            Ok(None) if self.catalog.versions.is_listed() => {
                if let Some(deploy) = target.deploy()
                    && loads(&self.router, target).await == Some(Ok(()))
                {
                    let _ = self.register(&deploy).await;
                }
            }
            Ok(None) | Err(_) => {}
        }
    }

    /// A version keeps long code as an archive. If that is lost, the Package with the same code has it still.
    async fn replace_lost_code(&self, function: &Function, version: &FunctionVersion) -> Result<()> {
        if version.stored_archives().next().is_none() {
            return Ok(());
        }
        let Some(tenant) = self.router.table.tenant(function.namespace()) else { return Ok(()) };
        let Some(package) = self.package_of(function).await? else { return Ok(()) };
        for code in package.archives().filter_map(|archive| archive.literal.as_ref()) {
            let digest = Digest::of(&code.0);
            if version.stored_archives().any(|named| named == digest.as_str())
                && !self.artifacts.has(&tenant.uid, digest.as_str()).await?
            {
                self.artifacts.put(&tenant.uid, code.0.clone().into()).await?;
            }
        }
        Ok(())
    }

    /// Keeps a deploy that a router has seen load, unless it has been replaced.
    pub async fn register(&self, deploy: &Deploy) -> Result<()> {
        let Deploy { namespace, function: name, resource_version, content_version, package_version } = deploy;
        let seen = self.catalog.functions.reached(namespace, name, Some(resource_version));
        // If the catalog stays behind, the comparison below fails.
        let _ = tokio::time::timeout(CATCH_UP, seen).await;
        let function = self.catalog.functions.get(namespace, name);
        let Some(function) = function.filter(|function| function.content_version() == *content_version) else {
            return Ok(());
        };
        let outcome = self.add_if_it_runs(&function, package_version).await;
        outcome.inspect_err(|error| tracing::warn!(tenant = namespace, "cannot keep a version of {name}: {error}"))
    }

    async fn add_if_it_runs(&self, function: &Function, code_identity: &str) -> Result<()> {
        let package = self.package_of(function).await?;
        let runs_that_code = match &package {
            Some(package) => package.code_identity() == code_identity,
            None => function.spec.executor() == Executor::Container,
        };
        if runs_that_code {
            self.add(function, package.as_ref()).await?;
        }
        Ok(())
    }

    /// Gives the name of the function's latest version, which is new unless it was like this already. `None` if the
    /// function has changed since.
    pub(crate) async fn add(&self, function: &Function, package: Option<&Package>) -> Result<Option<String>> {
        self.add_as(function, function, package, None).await
    }

    /// `draft` is the function as it would be. Safe to repeat.
    pub(crate) async fn add_preview(&self, function: &Function, draft: &Function, id: &str) -> Result<()> {
        let package = self.package_of(draft).await?;
        match self.add_as(function, draft, package.as_ref(), Some(id)).await? {
            Some(_) => Ok(()),
            None => Err(StoreError::Conflict(Id::of(draft)).into()),
        }
    }

    /// Adds `function`, if `read` is still what is stored.
    async fn add_as(
        &self,
        read: &Function,
        function: &Function,
        package: Option<&Package>,
        preview: Option<&str>,
    ) -> Result<Option<String>> {
        let namespace = function.namespace();
        let Some(tenant) = self.router.table.tenant(namespace) else { return Ok(None) };
        if !self.catalog.versions.is_listed() {
            return Ok(None);
        }
        let _lock = self.locks.versions(namespace, function.name()).await?;
        let stored = self.catalog.functions.get(namespace, function.name());
        if stored.is_none_or(|stored| stored.content_version() != read.content_version()) {
            return Ok(None);
        }
        self.custody.claim_versions(function).await?;
        let earlier = self.catalog.versions_of(function);
        let sequence = self.custody.next_sequence(&tenant, function).await?;
        let mut version = FunctionVersion::of(function, package, sequence);
        let last_of_its_kind = earlier.iter().find(|earlier| earlier.preview() == preview);
        if let Some(same) = last_of_its_kind.filter(|last| last.is_like(&version)) {
            return Ok(Some(same.name().into()));
        }
        version.set_annotation(annotations::PREVIEW, preview.map(Into::into));
        if let Some(authorship) = Authorship::of(function)
            && earlier.iter().all(|earlier| Authorship::of(earlier.as_ref()).as_ref() != Some(&authorship))
        {
            authorship.mark(&mut version);
        }
        if let Some((package, code)) = package.zip(version.spec.package.as_mut()) {
            self.archive_code(&tenant, package, code).await?;
            version.spec.package_digest = code.deployment.as_ref().and_then(Archive::digest);
        }
        self.catalog.commit(vec![Write::create(&version)?]).await?;
        // Pruning makes up for a failure.
        let _ = self.ledger.note_version(&tenant.uid, function.uid(), sequence).await;
        self.trim(function).await?;
        Ok(Some(version.name().into()))
    }

    /// Moves to the archives what a version should not hold or name itself. `code` is its copy of the package's.
    async fn archive_code(&self, tenant: &Tenant, package: &Package, code: &mut PackageSpec) -> Result<()> {
        // What is at a URL may change or go.
        if let Some(remote @ Content::Remote(_)) = package.deployment() {
            let content = self.packages.read(&tenant.uid, package, Some(remote)).await?;
            let digest = self.artifacts.put(&tenant.uid, content).await?;
            code.deployment = Some(Archive::stored(digest.as_str()));
        }
        for archive in code.archives_mut() {
            // If the archives have no room for it, it stays where it is.
            if let Some(long) = archive.literal.as_ref().filter(|literal| literal.0.len() > MAX_LITERAL_BYTES)
                && let Ok(digest) = self.artifacts.put(&tenant.uid, long.0.clone().into()).await
            {
                *archive = Archive::stored(digest.as_str());
            }
        }
        Ok(())
    }
}
