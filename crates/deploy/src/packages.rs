//! Code as Packages hold it: small code in the object, and larger code in the tenant's archives.

use std::sync::Arc;

use bytes::Bytes;
use meitner_archives::Digest;
use meitner_artifacts::ArtifactStore;
use meitner_resources::admission::Admissible;
use meitner_resources::{
    Archive, BuildStatus, Content, Function, MAX_LITERAL_BYTES, Next, Object, Package, annotations, labels, starter,
};
use meitner_store::{Catalog, Write};
use meitner_tenancy::Tenant;
use meitner_wire::{Failure, FailureKind};

use crate::code::Code;
use crate::{DeployError, Quotas, Result};

/// So much of the end of a failed build's log is given as its cause.
const CAUSE_BYTES: usize = 2000;

#[derive(Clone)]
pub struct Packages {
    catalog: Catalog,
    artifacts: Arc<ArtifactStore>,
    quotas: Quotas,
}

impl Packages {
    pub(crate) fn new(catalog: Catalog, artifacts: Arc<ArtifactStore>, quotas: Quotas) -> Self {
        Self { catalog, artifacts, quotas }
    }

    /// A Package of this name for the function. Large code goes to the archives; the Package is not stored yet.
    pub(crate) async fn pack(&self, tenant: &Tenant, name: &str, function: &Function, code: Code) -> Result<Package> {
        let archive = if code.content.len() <= MAX_LITERAL_BYTES {
            Archive::literal(code.content.to_vec())
        } else {
            Archive::stored(self.artifacts.put(&tenant.uid, code.content.clone()).await?.as_str())
        };
        let mut environment = function.spec.environment.clone();
        // An object that was written by hand may leave it empty.
        environment.namespace = tenant.name.clone();
        let mut package = starter::package(name, function.name(), environment, archive, code.needs_build);
        package.build_for(code.build_target());
        package.spec.buildcmd = code.build_command;
        if let Some(zip) = code.zip {
            package.set_annotation(annotations::ARCHIVE_FILENAME, zip.file_name);
            package.set_annotation(annotations::SOURCE_ROOT, Some(zip.root).filter(|root| !root.is_empty()));
        }
        package.check()?;
        Ok(package)
    }

    /// The stored Package of this name, if it holds this very code, and can run or may yet.
    pub(crate) async fn holding(
        &self,
        tenant: &Tenant,
        name: &str,
        environment: &str,
        code: &Code,
    ) -> Result<Option<Package>> {
        let Some(package) = self.catalog.store.get::<Package>(&tenant.name, name).await? else { return Ok(None) };
        let sent = if code.needs_build { package.source() } else { package.deployment() };
        let is_same_content = match sent {
            Some(Content::Literal(bytes)) => bytes == code.content,
            Some(Content::Stored(digest)) => digest == Digest::of(&code.content).as_str(),
            Some(Content::Layered(_) | Content::Remote(_)) | None => false,
        };
        let root = code.zip.as_ref().map_or("", |zip| &zip.root);
        let is_built_alike = package.source().is_some() == code.needs_build
            && package.build_target() == code.build_target()
            && package.spec.environment.name == environment
            && package.spec.buildcmd == code.build_command
            && package.annotation(annotations::SOURCE_ROOT).unwrap_or_default() == root;
        if !is_same_content || !is_built_alike || package.build_status() == BuildStatus::Failed {
            return Ok(None);
        }
        for archive in package.archives() {
            if self.is_lost(tenant, archive).await? {
                return Ok(None);
            }
        }
        Ok(Some(package))
    }

    /// Whether it should be among the tenant's archives, and is not.
    pub(crate) async fn is_lost(&self, tenant: &Tenant, archive: &Archive) -> Result<bool> {
        for digest in archive.stored_parts() {
            if !self.artifacts.has(&tenant.uid, digest).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Stores a Package in place of those that the function has left behind. So a function never has more than three,
    /// however fast it is updated: the one that answers, one that is staged, and this one.
    ///
    /// `is_staged_at_once` says that it takes the staged one's place whether or not it works.
    pub(crate) async fn add(&self, function: &Function, package: &Package, is_staged_at_once: bool) -> Result<()> {
        let mut spare = self.unused(function);
        // A malformed deploy is about to be replaced, and nothing can complete it.
        if let Ok(Some(next)) = Next::of(function) {
            let namespace = function.namespace();
            let superseded = spare.iter().filter(|old| old.name() != next.package).count();
            let staying = self.catalog.packages.list(namespace).len().saturating_sub(superseded);
            let is_full = staying as u64 >= self.quotas.of(namespace).packages;
            // The new code may yet be refused, so the staged one goes only for want of room, and if it is lost anyway.
            let is_lost = |staged: &Package| {
                is_staged_at_once || next.error.is_some() || staged.build_status() == BuildStatus::Failed
            };
            spare.retain(|old| old.name() != next.package || (is_full && is_lost(old)));
        }
        let mut writes: Vec<_> = spare.iter().map(|old| Write::delete(old.as_ref())).collect();
        writes.push(Write::create(package)?);
        self.catalog.commit(writes).await?;
        Ok(())
    }

    /// Those that were made for this function, and that no function runs.
    pub(crate) fn unused(&self, function: &Function) -> Vec<Arc<Package>> {
        let functions = self.catalog.functions.list(function.namespace());
        let mut packages = self.catalog.packages.list(function.namespace());
        packages.retain(|package| {
            package.label(labels::FUNCTION) == Some(function.name())
                && functions.iter().all(|user| user.spec.package_name() != package.name())
        });
        packages
    }

    /// Deletes a package that never answered a call, which ends its build.
    pub(crate) async fn discard(&self, function: &Function, package: &str) {
        if let Some(unused) = self.unused(function).iter().find(|unused| unused.name() == package) {
            // If this fails, it is collected later.
            let _ = self.catalog.commit(vec![Write::delete(unused.as_ref())]).await;
        }
    }

    /// The bytes of a package's source or deployment. One that has a layer is made one zip.
    pub async fn read(&self, tenant_uid: &str, package: &Package, content: Option<Content<'_>>) -> Result<Bytes> {
        let name = || package.name().to_owned();
        let stored = async |digest| {
            let digest = Digest::parse(digest).ok_or_else(|| DeployError::MalformedArchiveUrl(name()))?;
            self.artifacts.get(tenant_uid, &digest).await?.ok_or_else(|| DeployError::LostArchive(name()))
        };
        match content {
            None => Err(DeployError::NoDeployment(name())),
            Some(Content::Literal(code)) => Ok(Bytes::copy_from_slice(code)),
            Some(Content::Stored(digest)) => stored(digest).await,
            Some(Content::Layered(layered)) => {
                let code = stored(layered.code).await?;
                let layer = stored(layered.layer).await?;
                let flat = tokio::task::spawn_blocking(move || meitner_bundle::flatten(&code, &layer)).await;
                Ok(flat.map_err(|_| DeployError::UnreadableArchive)??.into())
            }
            Some(Content::Remote(url)) => Ok(self.artifacts.fetch(tenant_uid, url).await?),
        }
    }
}

/// The end of a failed build's log, which is where the cause is.
pub fn build_error(package: &Package) -> String {
    let log = package.build_log().trim_end();
    let start = log.ceil_char_boundary(log.len().saturating_sub(CAUSE_BYTES));
    log[start..].into()
}

/// A call's failure as the function's owner is told of it: with the cause, if that was a build.
pub async fn explain(catalog: &Catalog, function: &Function, failure: Failure) -> Failure {
    let namespace = function.namespace();
    let name = function.spec.package_name();
    let is_unbuilt =
        |package: Arc<Package>| package.build_status() == BuildStatus::Failed && package.deployment().is_none();
    // The catalog's copy lacks the log.
    if failure.kind == FailureKind::Load
        && catalog.packages.get(namespace, name).is_some_and(is_unbuilt)
        && let Ok(Some(package)) = catalog.store.get(namespace, name).await
    {
        return FailureKind::Load.because(build_error(&package));
    }
    failure
}
