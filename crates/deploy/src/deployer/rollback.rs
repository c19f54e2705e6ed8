//! Going back to a version, or on to a preview. Either has loaded before, so it needs no build and no trial.

use meitner_resources::{
    Authorship, ConfigMap, Function, FunctionVersion, Object, Package, Secret, VolumeClaim, annotations,
    is_for_tenants, volume,
};
use meitner_store::Write;
use meitner_tenancy::Tenant;

use super::Deployer;
use crate::functions::commit_and_read;
use crate::{DeployError, RestoreError, Result, updated};

/// A function after a rollback.
pub struct Restored {
    pub function: Function,
    /// `None` for a container.
    pub package: Option<Package>,
    /// The version whose code and settings it has again.
    pub from: String,
    /// The version that it is. If that could not be written, the first call makes up for it.
    pub version: Option<String>,
}

impl Deployer {
    /// Runs the release command of a function that is about to be written so, and notes that on it. Otherwise the
    /// command would run afterwards, and its failure would leave the function with no code that answers.
    pub async fn release_ahead(&self, tenant: &Tenant, function: &mut Function, package: &Package) -> Result<()> {
        match self.rollout.release(tenant, function, package).await {
            Ok(()) => function.note_release(package, None),
            // It needs other cells than the function has now, and so runs once the function has been changed.
            Err(DeployError::NoTrial(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Gives a function the code and settings of one of its versions. It needs the function's lock.
    pub async fn restore(
        &self,
        tenant: &Tenant,
        mut function: Function,
        version: FunctionVersion,
        authorship: &Authorship,
    ) -> Result<Restored> {
        if let Some(cause) = self.lost_by(tenant, &version).await? {
            return Err(DeployError::CannotRestore { version: version.name().into(), cause });
        }

        let package = match version.new_package(fastrand::u32(..)) {
            Some(package) => Some(self.replace_unused_packages(&function, &package).await?),
            None => None,
        };
        version.restore(&mut function, package.as_ref());
        if let Some(package) = &package {
            self.release_ahead(tenant, &mut function, package).await?;
        }
        authorship.mark(&mut function);
        let function: Function = commit_and_read(&self.catalog, vec![updated(function)?]).await?;
        let new_version = self.versions.add(&function, package.as_ref()).await.ok().flatten();
        Ok(Restored { function, package, from: version.name().into(), version: new_version })
    }

    /// In a commit of its own, so that routers hear of the Package before they hear of the Function.
    async fn replace_unused_packages(&self, function: &Function, package: &Package) -> Result<Package> {
        let mut writes: Vec<_> = self.packages.unused(function).iter().map(|old| Write::delete(old.as_ref())).collect();
        writes.push(Write::create(package)?);
        Ok(commit_and_read(&self.catalog, writes).await?)
    }

    /// The first thing that the version needs, and that has been deleted since it was made.
    async fn lost_by(&self, tenant: &Tenant, version: &FunctionVersion) -> Result<Option<RestoreError>> {
        let spec = &version.spec.snapshot;
        let store = &self.catalog.store;
        if let Err(cause) = version.check_whole() {
            return Ok(Some(RestoreError::Code(cause)));
        }
        if let Some(code) = &version.spec.package {
            if let Err(cause) = self.catalog.environment(&tenant.name, &spec.environment.name) {
                return Ok(Some(RestoreError::Environment(cause)));
            }
            if let Some(deployment) = &code.deployment
                && self.packages.is_lost(tenant, deployment).await?
            {
                return Ok(Some(RestoreError::Archive));
            }
        }
        if let Some(name) = version.setting(annotations::VOLUME)
            && !store.get::<VolumeClaim>(&tenant.name, name).await?.is_some_and(|claim| volume::is_volume(&claim))
        {
            return Ok(Some(RestoreError::Volume(name.into())));
        }
        for name in spec.secret_names().filter(|name| !spec.does_without(name, true)) {
            if !store.get::<Secret>(&tenant.name, name).await?.is_some_and(|secret| is_for_tenants(&secret)) {
                return Ok(Some(RestoreError::Secret(name.into())));
            }
        }
        for name in spec.config_map_names().filter(|name| !spec.does_without(name, false)) {
            if store.get::<ConfigMap>(&tenant.name, name).await?.is_none() {
                return Ok(Some(RestoreError::ConfigMap(name.into())));
            }
        }
        Ok(None)
    }
}
