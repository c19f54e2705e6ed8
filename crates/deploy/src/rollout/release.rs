//! A function's release command runs before its code goes live.
//!
//! For a deploy that is the step before the trial, while the old code answers. A function that is new, or was changed
//! in another way, is in the store already. The router holds its calls until the command has ended.

use std::sync::Arc;

use meitner_resources::annotations::RELEASED;
use meitner_resources::{Function, Next, Object, Package, Release};
use meitner_store::{StoreError, Write};
use meitner_tenancy::Tenant;
use meitner_wire::FailureKind;

use super::Rollout;
use crate::{DeployError, Result};

impl Rollout {
    /// A preview shares the function's data, which must stay as the live code needs it.
    pub(super) async fn release_and_try(
        &self,
        tenant: &Tenant,
        draft: &Function,
        next: &Next,
        package: &Package,
    ) -> Result<()> {
        if next.preview.is_none() {
            self.release(tenant, draft, package).await?;
        }
        self.trial(tenant, draft).await
    }

    /// Runs the command of a function as it would be, unless that has succeeded for this code.
    pub async fn release(&self, tenant: &Tenant, draft: &Function, package: &Package) -> Result<()> {
        let Some(command) = draft.release_command().filter(|_| draft.release(package) != Release::Done) else {
            return Ok(());
        };
        let outcome = tokio::select! {
            outcome = self.runner.release(tenant, draft, command) => outcome,
            _ = self.catalog.functions.wait_for(draft.namespace(), draft.name(), |found| found.is_none()) => {
                return Err(DeployError::NoFunction(draft.name().into()));
            }
        };
        outcome.map_err(|failure| match failure.kind {
            FailureKind::Load => DeployError::Rejected(failure),
            _ => DeployError::NoTrial(failure),
        })
    }

    /// The function's own package, if its calls are waiting for the command.
    pub(super) fn unreleased(&self, function: &Function) -> Option<Arc<Package>> {
        let package = self.catalog.packages.get(function.namespace(), function.spec.package_name())?;
        (function.release(&package) == Release::Due && package.deployment().is_some()).then_some(package)
    }

    pub(super) async fn release_stored(&self, tenant: &Tenant, name: &str) -> Result<()> {
        let Some(function) = self.catalog.functions.get(&tenant.name, name) else { return Ok(()) };
        let Some(package) = self.unreleased(&function) else { return Ok(()) };
        let error = match self.release(tenant, &function, &package).await {
            Ok(()) => None,
            Err(DeployError::Rejected(failure)) => Some(failure.message),
            Err(error) => return Err(error),
        };
        let mut noted = Function::clone(&function);
        noted.note_release(&package, error);
        self.copy_release(&noted).await
    }

    /// Someone with a kubeconfig may have changed the function meanwhile, which must not make the command run again.
    async fn copy_release(&self, noted: &Function) -> Result<()> {
        loop {
            let stored = self.catalog.store.get::<Function>(noted.namespace(), noted.name()).await?;
            let Some(mut stored) = stored.filter(|stored| stored.uid() == noted.uid()) else { return Ok(()) };
            stored.set_annotation(RELEASED, noted.annotation(RELEASED).map(Into::into));
            match self.catalog.commit(vec![Write::replace(&stored)?]).await {
                Err(StoreError::Conflict(_)) => {}
                written => return Ok(written.map(drop)?),
            }
        }
    }
}
