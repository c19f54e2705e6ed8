//! Every deploy that loads leaves a FunctionVersion. The console alone writes them.

mod diff;
mod retention;

use std::sync::Arc;
use std::time::Duration;

pub use diff::{Difference, Side};
use meitner_archives::Digest;
use meitner_resources::{Archive, Content, Executor, Function, FunctionVersion, Object, Package, version_name};
use meitner_router::Deploy;
use meitner_store::Write;

use crate::{ApiError, Platform, Result};

/// Longer code goes to the archives, because the store holds ten versions of it.
const MAX_INLINE_BYTES: usize = 16 * 1024;
/// For the catalog to see what a router has seen.
const CATCH_UP: Duration = Duration::from_secs(2);

impl Platform {
    /// A function's Package with its code, which a container lacks.
    async fn package_of(&self, function: &Function) -> Result<Option<Package>> {
        Ok(self.catalog.store.get(function.namespace(), function.spec.package_name()).await?)
    }

    /// The function as it is now, to compare versions with.
    pub(crate) async fn present(&self, function: &Function) -> Result<FunctionVersion> {
        Ok(FunctionVersion::of(function, self.package_of(function).await?.as_ref(), 0))
    }

    /// The version of what the function runs now, unless that has yet to load.
    pub(crate) async fn current_version(&self, function: &Function) -> Result<Option<Arc<FunctionVersion>>> {
        let Some(latest) = self.catalog.versions_of(function).into_iter().next() else { return Ok(None) };
        Ok(latest.is_like(&self.present(function).await?).then_some(latest))
    }

    /// Gives what a function runs now a version, if it loads within a few seconds. Nothing depends on that.
    pub(crate) async fn settle(&self, namespace: &str, name: &str) {
        let Some(target) = self.router.table.target(namespace, name) else { return };
        match self.current_version(&target.function).await {
            Ok(Some(version)) => drop(self.replace_lost_code(&target.function, &version).await),
            Ok(None) if self.catalog.versions.is_listed() => {
                if let Some(deploy) = target.deploy()
                    && self.loads(target).await == Some(Ok(()))
                {
                    let _ = self.register(&deploy).await;
                }
            }
            _ => {}
        }
    }

    /// A version keeps long code as an archive. If that is lost, the Package with the same code has it still.
    async fn replace_lost_code(&self, function: &Function, version: &FunctionVersion) -> Result<()> {
        let tenant = self.router.table.tenant(function.namespace());
        let Some(tenant) = tenant.filter(|_| version.stored_archives().next().is_some()) else { return Ok(()) };
        let Some(package) = self.package_of(function).await? else { return Ok(()) };
        for code in package.archives().filter_map(|archive| archive.literal.as_ref()) {
            let digest = Digest::of(&code.0);
            if version.stored_archives().any(|named| named == digest.as_str())
                && !self.archives.has(&tenant.uid, digest.as_str()).await?
            {
                self.archives.put(&tenant.uid, code.0.clone().into()).await?;
            }
        }
        Ok(())
    }

    /// Keeps a deploy that has loaded, unless it has been replaced.
    pub(crate) async fn register(&self, deploy: &Deploy) -> Result<()> {
        let Deploy { namespace, function: name, resource_version, package_version } = deploy;
        let _ = tokio::time::timeout(CATCH_UP, self.catalog.functions.reached(namespace, name, Some(resource_version)))
            .await;
        let function = self.catalog.functions.get(namespace, name);
        let Some(function) = function.filter(|function| function.version() == resource_version) else { return Ok(()) };
        let kept = async {
            let package = self.package_of(&function).await?;
            let is_that_code = match &package {
                Some(package) => package.code_identity() == *package_version,
                None => function.spec.executor() == Executor::Container,
            };
            if is_that_code { self.add_version(&function, package.as_ref()).await.map(drop) } else { Ok(()) }
        };
        kept.await.inspect_err(|error| tracing::warn!(tenant = namespace, "cannot keep a version of {name}: {error}"))
    }

    /// Gives the name of the function's latest version, which is new unless it was like this already. `None` if the
    /// function has changed since.
    pub(crate) async fn add_version(&self, function: &Function, package: Option<&Package>) -> Result<Option<String>> {
        let (catalog, namespace, name) = (&self.catalog, function.namespace(), function.name());
        let Some(tenant) = self.router.table.tenant(namespace).filter(|_| catalog.versions.is_listed()) else {
            return Ok(None);
        };
        let _alone = self.locks.versions(namespace, name).await?;
        if catalog.functions.get(namespace, name).is_none_or(|stored| stored.version() != function.version()) {
            return Ok(None);
        }
        self.custody.claim_versions(function).await?;
        let latest = catalog.versions_of(function).into_iter().next();
        let sequence = self.custody.next_sequence(&tenant, function).await?;
        let mut version = FunctionVersion::of(function, package, sequence);
        if let Some(latest) = latest.filter(|latest| latest.is_like(&version)) {
            return Ok(Some(latest.name().into()));
        }
        if let Some((package, code)) = package.zip(version.spec.package.as_mut()) {
            // What is at a URL may change or go.
            if let Some(remote @ Content::Remote(_)) = package.deployment() {
                let content = self.read(&tenant.uid, package, Some(remote)).await?;
                let digest = self.archives.put(&tenant.uid, content).await?;
                code.deployment = Some(Archive::stored(digest.as_str()));
            }
            for archive in code.archives_mut() {
                if let Some(long) = archive.literal.as_ref().filter(|literal| literal.0.len() > MAX_INLINE_BYTES)
                    && let Ok(digest) = self.archives.put(&tenant.uid, long.0.clone().into()).await
                {
                    *archive = Archive::stored(digest.as_str());
                }
            }
            version.spec.package_digest = code.deployment.as_ref().and_then(Archive::digest);
        }
        catalog.commit(vec![Write::create(&version)?]).await?;
        // Pruning makes up for a failure.
        let _ = self.ledger.note_version(&tenant.uid, function.uid(), sequence).await;
        self.trim_versions(function).await?;
        Ok(Some(version.name().into()))
    }

    /// One of a function's versions with its code, by its name, `v3` or `3`.
    pub(crate) async fn version(&self, function: &Function, version: &str) -> Result<FunctionVersion> {
        let name = version_name(function.name(), version);
        let found = self.catalog.store.get::<FunctionVersion>(function.namespace(), &name).await?;
        found
            .filter(|found| found.is_of(function))
            .ok_or_else(|| ApiError::not_found(format!("function {:?} has no version {name:.100?}", function.name())))
    }
}
