//! Completes staged deploys, whoever staged them, and clears away the routes of those that have ended.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use meitner_resources::admission::Admissible;
use meitner_resources::{BuildStatus, Function, HTTPTrigger, Next, NextRoute, Object, Package, annotations, starter};
use meitner_store::{Catalog, Write};
use meitner_tasks::Backoff;
use meitner_tenancy::Tenant;
use parking_lot::Mutex;

use super::Rollout;
use crate::routes::unstaged;
use crate::{DeployError, Result, RouteError};

/// Of the cause that is kept in the Function's annotation.
const MAX_ERROR_CHARACTERS: usize = 4000;

#[derive(Clone, PartialEq, Eq, Hash)]
struct FunctionId {
    namespace: String,
    name: String,
}

/// The functions that have a task, so that none has two. Each says whether it has changed since its task last looked.
#[derive(Default)]
pub struct Tasks(Mutex<HashMap<FunctionId, bool>>);

impl Tasks {
    /// Says whether the function needs a new task.
    fn note_change(&self, id: &FunctionId) -> bool {
        self.0.lock().insert(id.clone(), true).is_none()
    }

    /// Says whether the task has more to do. If not, it must end.
    fn take_change(&self, id: &FunctionId) -> bool {
        match self.0.lock().entry(id.clone()) {
            Entry::Occupied(mut entry) if *entry.get() => entry.insert(false),
            Entry::Occupied(entry) => entry.remove(),
            Entry::Vacant(_) => false,
        }
    }
}

/// The function as its staged deploy would make it, unless that has failed.
pub fn staged_function(catalog: &Catalog, function: &Function) -> Option<Function> {
    function.staged().filter(|staged| !has_failed_to_build(catalog, staged.namespace(), staged.spec.package_name()))
}

fn has_failed_to_build(catalog: &Catalog, namespace: &str, package: &str) -> bool {
    catalog.packages.get(namespace, package).is_some_and(|package| package.build_status() == BuildStatus::Failed)
}

fn has_staged_change(trigger: &HTTPTrigger) -> bool {
    trigger.annotation(annotations::NEXT).is_some()
}

impl Rollout {
    pub fn start(self: &Arc<Self>) {
        let rollout = self.clone();
        self.catalog.functions.listen(move |change| rollout.review(change.namespace, change.name));
        let rollout = self.clone();
        self.catalog.packages.listen(move |change| {
            for function in rollout.catalog.functions.list(change.namespace) {
                if Next::may_need(&function, change.name) || function.spec.package_name() == change.name {
                    rollout.review(change.namespace, function.name());
                }
            }
        });
        let rollout = self.clone();
        self.catalog.http_triggers.listen(move |change| {
            if let Some(trigger) = change.new.filter(|trigger| has_staged_change(trigger)) {
                rollout.review(change.namespace, &trigger.spec.functionref.name);
            }
        });
        for function in self.catalog.functions.all() {
            self.review(function.namespace(), function.name());
        }
    }

    /// Has a task look at the function, if there may be something to do.
    fn review(self: &Arc<Self>, namespace: &str, name: &str) {
        let Some(function) = self.catalog.functions.get(namespace, name) else { return };
        if self.due(&function).is_none() && self.unreleased(&function).is_none() && !self.has_staged_route(&function) {
            return;
        }
        let id = FunctionId { namespace: namespace.into(), name: name.into() };
        if self.tasks.note_change(&id) {
            let rollout = self.clone();
            meitner_tasks::spawn_restarting("rollout", move || rollout.clone().follow(id.clone()));
        }
    }

    fn has_staged_route(&self, function: &Function) -> bool {
        self.routes.triggers_of(function.namespace(), function.name()).iter().any(|trigger| has_staged_change(trigger))
    }

    /// The staged deploy, if its code is ready for the trial. One that is malformed is reported where it is read.
    fn due(&self, function: &Function) -> Option<(Next, Arc<Package>)> {
        let next = Next::of(function).ok()?.filter(|next| next.error.is_none())?;
        let package = self.catalog.packages.get(function.namespace(), &next.package)?;
        let is_built = !package.is_building() && package.build_status() != BuildStatus::Failed;
        is_built.then_some((next, package))
    }

    async fn follow(self: Arc<Self>, id: FunctionId) {
        let FunctionId { namespace, name } = &id;
        // For a start after a panic, when the change has been taken.
        self.tasks.note_change(&id);
        let mut backoff = Backoff::default();
        while self.tasks.take_change(&id) {
            let tenant = tokio::select! {
                tenant = self.runner.active_tenant(namespace) => tenant,
                _ = self.catalog.functions.wait_for(namespace, name, |found| found.is_none()) => continue,
            };
            match self.advance(&tenant, name).await {
                Ok(()) | Err(DeployError::NoFunction(_)) => backoff.reset(),
                Err(error) => {
                    tracing::warn!(tenant = namespace, "cannot switch function {name} to its new code: {error}");
                    self.tasks.note_change(&id);
                    backoff.wait().await;
                }
            }
        }
    }

    /// An error is one that another attempt may not meet.
    async fn advance(&self, tenant: &Tenant, name: &str) -> Result<()> {
        let _lock = self.locks.function(&tenant.name, name).await?;
        // Each kind has a watch of its own, so the Function may be seen before the route that was staged for it.
        self.catalog.catch_up(&tenant.name).await?;
        let Some(function) = self.catalog.functions.get(&tenant.name, name) else { return Ok(()) };
        if let Some((next, package)) = self.due(&function)
            && (next.is_automatic || tenant.policy().is_namespace_dedicated)
        {
            match self.complete(tenant, &function, &next, &package).await {
                Err(DeployError::Rejected(failure)) => self.fail(&function, next, &failure.message).await?,
                Err(error @ (DeployError::Route(_) | DeployError::Invalid(_))) => {
                    self.fail(&function, next, &error.to_string()).await?;
                }
                outcome => outcome?,
            }
        }
        self.release_stored(tenant, name).await?;
        self.clear_ended_routes(tenant, name).await
    }

    async fn complete(&self, tenant: &Tenant, function: &Function, next: &Next, package: &Package) -> Result<()> {
        if next.is_switched {
            return self.resume_switch(tenant, function, next).await;
        }
        let draft = next.switched(function, package);
        draft.check()?;
        self.release_and_try(tenant, &draft, next, package).await?;
        self.switch(tenant, function, next, package).await
    }

    async fn resume_switch(&self, tenant: &Tenant, function: &Function, next: &Next) -> Result<()> {
        let _lock = self.locks.tenant(&tenant.name).await?;
        let trigger = match next.route.as_ref().map(|id| self.routed(tenant, function, id)) {
            // It has been written.
            None | Some(Err(RouteError::Withdrawn)) => None,
            Some(trigger) => Some(trigger?),
        };
        self.finish_switch(function.clone(), trigger).await
    }

    async fn fail(&self, function: &Function, mut next: Next, cause: &str) -> Result<()> {
        let cause =
            if next.is_switched { format!("its code was changed, but not its route: {cause}") } else { cause.into() };
        next.error = Some(cause.chars().take(MAX_ERROR_CHARACTERS).collect());
        let mut function = function.clone();
        next.stage_on(&mut function);
        self.catalog.commit(vec![Write::replace(&function)?]).await?;
        Ok(())
    }

    async fn clear_ended_routes(&self, tenant: &Tenant, name: &str) -> Result<()> {
        let mut triggers = self.routes.triggers_of(&tenant.name, name);
        triggers.retain(|trigger| has_staged_change(trigger));
        if triggers.is_empty() {
            return Ok(());
        }
        // Read after the triggers, so that it is at least as new as the Function that they were staged for.
        let Some(function) = self.catalog.store.get::<Function>(&tenant.name, name).await? else { return Ok(()) };
        let mut writes = Vec::new();
        for trigger in triggers.into_iter().filter(|trigger| self.has_ended(trigger, &function)) {
            // Elsewhere, someone who may only edit a trigger could have it deleted by making it look like this.
            if starter::is_placeholder(&trigger) && tenant.policy().is_namespace_dedicated {
                writes.push(Write::delete(trigger.as_ref()));
            } else {
                writes.push(Write::replace(&unstaged(Arc::unwrap_or_clone(trigger)))?);
            }
        }
        if !writes.is_empty() {
            self.catalog.commit(writes).await?;
        }
        Ok(())
    }

    /// Whether the change that is staged on this trigger can never take effect. A malformed one stays for its author to see.
    fn has_ended(&self, trigger: &HTTPTrigger, function: &Function) -> bool {
        let Ok(Some(route)) = NextRoute::of(trigger) else { return false };
        let is_about_to_be_named = route.function_version == function.content_version();
        let is_named = Next::of(function).is_ok_and(|next| next.is_some_and(|next| next.route == Some(route.id)));
        let is_under_way = is_named && staged_function(&self.catalog, function).is_some();
        !is_about_to_be_named && !is_under_way
    }
}
