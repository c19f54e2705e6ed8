//! A change to a function is loaded on trial before any of it is written, so a bad one changes nothing.
//!
//! A change whose code is being built is staged on the Function and on its trigger; see [`Next`]. That is all the state
//! there is, so any console completes it, also after a restart and when the client has gone.

mod background;
#[cfg(test)]
mod fixtures;
mod release;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use background::Tasks;
pub use background::staged_function;
use meitner_locks::Locks;
use meitner_resources::{Executor, Function, HTTPTrigger, Next, Object, Package, Release, annotations};
use meitner_store::{Catalog, Write};
use meitner_tenancy::Tenant;
use meitner_wire::FailureKind;

use crate::functions::commit_and_read;
use crate::routes::{RouteUpdate, unstaged};
use crate::runner::Runner;
use crate::{DeployError, Quotas, Result, RouteError, Routes, explain, updated};

/// Its methods need the function's lock, but for [`Self::start`].
pub(crate) struct Rollout {
    catalog: Catalog,
    locks: Arc<Locks>,
    quotas: Quotas,
    routes: Routes,
    runner: Arc<dyn Runner>,
    tasks: Tasks,
}

/// All that one deploy changes of a function that exists.
pub(crate) struct Change {
    /// As it is stored.
    pub function: Function,
    pub package: Package,
    pub next: Next,
    pub route: Option<RouteUpdate>,
}

impl Change {
    /// Whether the function is like this already, and no other deploy is staged on it.
    pub fn is_done(&self) -> bool {
        self.route.is_none()
            && self.next.is_in_effect(&self.function)
            && self.function.annotation(annotations::NEXT).is_none()
            && !matches!(self.function.release(&self.package), Release::Failed(_))
    }

    /// Whether its release command must run first, which may take minutes.
    pub fn needs_release(&self) -> bool {
        self.next.preview.is_none() && self.next.applied_to(&self.function).release(&self.package) != Release::Done
    }

    /// The same deploy, if it has been staged before and has not failed.
    pub fn as_staged(&self, routes: &Routes) -> Option<Next> {
        let staged = Next::of(&self.function).ok()??;
        let has_same_route = match (&staged.route, &self.route) {
            (Some(id), Some(route)) => {
                routes.staged(&self.function, id).is_some_and(|(_, staged)| staged.change == route.next.change)
            }
            (None, None) => true,
            _ => false,
        };
        (staged.error.is_none() && staged.asks_the_same_as(&self.next) && has_same_route).then_some(staged)
    }
}

impl Rollout {
    pub fn new(catalog: Catalog, locks: Arc<Locks>, quotas: Quotas, runner: Arc<dyn Runner>) -> Self {
        Self { routes: Routes::new(catalog.clone()), catalog, locks, quotas, runner, tasks: Tasks::default() }
    }

    /// Leaves a change to take effect once its package has been built. It replaces any that was staged.
    pub async fn stage(&self, change: &Change) -> Result<()> {
        // The route comes first, so that the Function never names one that is not there.
        self.stage_route(&change.function, change.route.as_ref()).await?;
        let mut function = change.function.clone();
        change.next.stage_on(&mut function);
        self.catalog.commit(vec![updated(function)?]).await?;
        Ok(())
    }

    async fn stage_route(&self, function: &Function, route: Option<&RouteUpdate>) -> Result<()> {
        let Some(route) = route else { return Ok(()) };
        let namespace = function.namespace();
        let _lock = self.locks.tenant(namespace).await?;
        // A deletion needs only this lock, and must not leave a placeholder behind.
        if self.catalog.functions.get(namespace, function.name()).is_none() {
            return Err(DeployError::NoFunction(function.name().into()));
        }
        if route.needs_a_new_trigger() {
            self.quotas.has_room_for(namespace, HTTPTrigger::kind()).await?;
        }
        self.catalog.commit(vec![route.to_write(&self.routes, function)?]).await?;
        Ok(())
    }

    /// Makes a change whose package needs no more building, if it loads. Otherwise even a staged change stays.
    pub async fn apply(&self, tenant: &Tenant, change: &Change) -> Result<()> {
        let draft = change.next.switched(&change.function, &change.package);
        if change.is_done() {
            self.trial(tenant, &draft).await?;
            self.runner.keep_version(draft.namespace(), draft.name()).await;
            return Ok(());
        }
        let function = if self.trial_needs_staging(&change.function, &draft) || change.needs_release() {
            self.staged_trial(tenant, change, &draft).await?
        } else {
            self.trial(tenant, &draft).await?;
            change.function.clone()
        };
        let switched = async {
            self.stage_route(&function, change.route.as_ref()).await?;
            self.switch(tenant, &function, &change.next, &change.package).await
        };
        // Left staged, it would take effect after its sender was told that it had failed.
        let outcome = switched.await;
        if outcome.is_err() {
            self.unstage(&function, &change.function).await;
        }
        outcome
    }

    /// A cell is started, and is given secrets, only for what a stored Function names. Functions may get their cells
    /// by their secrets, and on a tenant's own image by their code.
    fn trial_needs_staging(&self, stored: &Function, draft: &Function) -> bool {
        self.runs_own_image(stored)
            || stored.spec.environment.name != draft.spec.environment.name
            || !stored.spec.secret_names().eq(draft.spec.secret_names())
            || (stored.volume(), stored.has_network(), stored.keyspace())
                != (draft.volume(), draft.has_network(), draft.keyspace())
    }

    fn runs_own_image(&self, function: &Function) -> bool {
        let environment = self.catalog.environments.get(function.namespace(), &function.spec.environment.name);
        environment.is_some_and(|environment| environment.language().is_none())
    }

    /// A trial during which the change is staged. Gives the function as it is then stored.
    async fn staged_trial(&self, tenant: &Tenant, change: &Change, draft: &Function) -> Result<Function> {
        let mut staged = change.function.clone();
        change.next.stage_on(&mut staged);
        let staged: Function = commit_and_read(&self.catalog, vec![Write::replace(&staged)?]).await?;
        if let Err(error) = self.release_and_try(tenant, draft, &change.next, &change.package).await {
            self.unstage(&staged, &change.function).await;
            return Err(error);
        }
        Ok(staged)
    }

    /// Takes back what [`Self::staged_trial`] has written, if anything, and unless the function has changed since.
    async fn unstage(&self, staged: &Function, before: &Function) {
        if staged.version() == before.version() {
            return;
        }
        let mut restored = before.clone();
        restored.metadata.resource_version = staged.metadata.resource_version.clone();
        let write = async { self.catalog.commit(vec![Write::replace(&restored)?]).await };
        if let Err(error) = write.await {
            tracing::info!(tenant = staged.namespace(), "the deploy of {} stays as it is: {error}", staged.name());
        }
    }

    /// Stores the function if it loads. A deploy that is staged on it stays.
    pub async fn save_after_trial(&self, tenant: &Tenant, function: Function) -> Result<()> {
        self.trial(tenant, &function).await?;
        self.between_versions(&function, self.save(function.clone())).await
    }

    async fn trial(&self, tenant: &Tenant, draft: &Function) -> Result<()> {
        // Its Deployment's pods have the stored code, so a trial would test that, and refuse the deploy that mends it.
        // The Deployment keeps the old pods until new ones have loaded.
        if draft.spec.executor() == Executor::NewDeploy && self.runs_own_image(draft) {
            return Ok(());
        }
        let namespace = draft.namespace();
        let name = draft.name();
        let outcome = tokio::select! {
            outcome = self.runner.try_load(tenant, draft) => outcome,
            _ = self.catalog.functions.wait_for(namespace, name, |found| found.is_none()) => {
                return Err(DeployError::NoFunction(name.into()));
            }
        };
        // The store may know of a deletion before the catalog does.
        if self.catalog.store.get::<Function>(namespace, name).await?.is_none() {
            return Err(DeployError::NoFunction(name.into()));
        }
        match outcome {
            Ok(()) => Ok(()),
            Err(failure) if failure.kind == FailureKind::Load => {
                Err(DeployError::Rejected(explain(&self.catalog, draft, failure).await))
            }
            Err(failure) => Err(DeployError::NoTrial(failure)),
        }
    }

    /// Writes a change that has passed its trial. Its route must have been staged.
    async fn switch(&self, tenant: &Tenant, function: &Function, next: &Next, package: &Package) -> Result<()> {
        let mut switched = next.switched(function, package);
        if let Some(id) = &next.preview {
            return self.keep_as_preview(function, &switched, id).await;
        }
        switched.note_release(package, None);
        let write = async {
            match &next.route {
                Some(id) => self.save_with_route(tenant, switched, next, id).await,
                None => self.save(switched).await,
            }
        };
        self.between_versions(function, write).await
    }

    async fn keep_as_preview(&self, function: &Function, draft: &Function, id: &str) -> Result<()> {
        self.runner.keep_version(function.namespace(), function.name()).await;
        self.runner.keep_preview(function, draft, id).await?;
        if function.annotation(annotations::NEXT).is_some() {
            self.finish_switch(function.clone(), None).await?;
        }
        Ok(())
    }

    /// Keeps what ran before the write, so that there is a way back, and what runs after it. The trial has left a cell up.
    async fn between_versions(&self, function: &Function, write: impl Future<Output = Result<()>>) -> Result<()> {
        self.runner.keep_version(function.namespace(), function.name()).await;
        write.await?;
        self.runner.keep_version(function.namespace(), function.name()).await;
        Ok(())
    }

    async fn save(&self, function: Function) -> Result<()> {
        self.catalog.commit(vec![updated(function)?]).await?;
        Ok(())
    }

    async fn save_with_route(&self, tenant: &Tenant, mut switched: Function, next: &Next, id: &str) -> Result<()> {
        let _lock = self.locks.tenant(&tenant.name).await?;
        let trigger = self.routed(tenant, &switched, id)?;
        if self.catalog.store.has_transactions() {
            self.catalog.commit(vec![updated(switched)?, Write::replace(&trigger)?]).await?;
            return Ok(());
        }
        // The Function's write decides. If the rest breaks off, this mark has it done without another trial.
        Next { is_switched: true, ..next.clone() }.stage_on(&mut switched);
        let marked = commit_and_read(&self.catalog, vec![updated(switched)?]).await?;
        self.finish_switch(marked, Some(trigger)).await
    }

    /// Writes the route of a function that is marked as switched, and removes the mark.
    async fn finish_switch(&self, mut function: Function, trigger: Option<HTTPTrigger>) -> Result<()> {
        function.set_annotation(annotations::NEXT, None);
        let mut writes = Vec::new();
        if let Some(trigger) = trigger {
            writes.push(Write::replace(&trigger)?);
        }
        writes.push(Write::replace(&function)?);
        self.catalog.commit(writes).await?;
        Ok(())
    }

    /// The function's trigger with the change that is staged on it under this id. It needs the tenant's lock.
    ///
    /// Anyone who may edit the trigger can stage anything, and the webhook does not see the console's writes. So all
    /// that it would check is checked here.
    fn routed(&self, tenant: &Tenant, function: &Function, id: &str) -> Result<HTTPTrigger, RouteError> {
        let (stored, next) = self.routes.staged(function, id).ok_or(RouteError::Withdrawn)?;
        let trigger = self.routes.changed(tenant, function.name(), Some(&stored), &next.change)?;
        if self.runner.would_take_over(&stored, &trigger) {
            return Err(RouteError::Takeover);
        }
        Ok(unstaged(trigger))
    }
}
