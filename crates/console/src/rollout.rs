//! New code is loaded on trial before its Function points at it, so a bad update changes nothing.
//!
//! While new code is being built, the Function names it in an annotation. So the rollout outlives a restart.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use meitner_resources::{BuildStatus, Function, Next, Object, Package, labels};
use meitner_router::Target;
use meitner_tenancy::{Tenant, is_suspended};
use meitner_wire::{Failure, FailureKind};

use crate::functions::{no_function, updated};
use crate::{ApiError, Platform, Result};

const RETRY: Duration = Duration::from_secs(2);
const LOAD_WAIT: Duration = Duration::from_secs(3);

pub fn start(platform: &Arc<Platform>) {
    let this = platform.clone();
    let review = move |function: Option<&Function>| {
        if let Some(function) = function.filter(|function| this.built_next(function).is_some()) {
            tokio::spawn(this.clone().roll_out(function.namespace().into(), function.name().into()));
        }
    };
    let (on_function, on_package, functions) = (review.clone(), review.clone(), platform.catalog.functions.clone());
    functions.listen(move |change| on_function(change.new));
    platform.catalog.packages.listen(move |change| {
        let name = change.new.and_then(|package| package.label(labels::FUNCTION));
        on_package(name.and_then(|name| functions.get(change.namespace, name)).as_deref());
    });
    platform.catalog.functions.all().iter().for_each(|function| review(Some(function)));
}

impl Platform {
    /// The outer error is that the function has been deleted meanwhile.
    async fn load(&self, tenant: &Tenant, function: &Function) -> Result<Result<(), Failure>> {
        let (namespace, name) = (function.namespace(), function.name());
        let draft = self.router.table.draft(tenant, function.clone());
        let outcome = tokio::select! {
            outcome = self.router.load(&draft) => outcome,
            _ = self.catalog.functions.wait_for(namespace, name, |found| found.is_none()) => Ok(()),
        };
        // From the store, which may know of a deletion before the catalog does.
        self.catalog.store.get::<Function>(namespace, name).await?.ok_or_else(|| no_function(name))?;
        Ok(outcome)
    }

    /// Whether a function's code loads, if that is known in time. The attempt goes on, so the next to ask knows.
    pub(crate) async fn loads(&self, target: Arc<Target>) -> Option<Result<(), Failure>> {
        if target.is_building() {
            return None;
        } else if let known @ Some(_) = target.loaded() {
            return known;
        }
        let router = self.router.clone();
        tokio::time::timeout(LOAD_WAIT, tokio::spawn(async move { router.load(&target).await })).await.ok()?.ok()
    }

    async fn save(&self, function: Function) -> Result<()> {
        let (namespace, name) = (function.namespace().to_owned(), function.name().to_owned());
        // So that there is a way back. After the trial, a cell is up.
        self.settle(&namespace, &name).await;
        self.catalog.commit(vec![updated(function)?]).await?;
        self.settle(&namespace, &name).await;
        Ok(())
    }

    /// Stores the function if it loads.
    pub(crate) async fn save_after_trial(&self, tenant: &Tenant, function: Function) -> Result<()> {
        match self.load(tenant, &function).await? {
            Ok(()) => self.save(function).await,
            Err(failure) if failure.kind == FailureKind::Load => {
                let failure = self.explain(&function, failure).await;
                Err(ApiError::bad_request(format!("nothing was changed, because the code does not load: {failure}")))
            }
            Err(failure) => Err(failure.into()),
        }
    }

    fn built_next(&self, function: &Function) -> Option<(Next, Arc<Package>)> {
        let next = Next::of(function).filter(|next| next.error.is_none())?;
        let package = self.catalog.packages.get(function.namespace(), &next.package)?;
        (package.build_status() == BuildStatus::Succeeded).then_some((next, package))
    }

    async fn roll_out(self: Arc<Self>, namespace: String, name: String) {
        while let Err(error) = self.try_next(&namespace, &name).await
            && error.code().status() != StatusCode::NOT_FOUND
        {
            tracing::warn!(tenant = namespace, "cannot switch function {name} to its new code: {error}");
            tokio::time::sleep(RETRY).await;
            self.catalog.namespaces.wait_for("", &namespace, |it| !it.is_some_and(is_suspended)).await;
        }
    }

    async fn try_next(&self, namespace: &str, name: &str) -> Result<()> {
        let _unchanging = self.locks.function(namespace, name).await?;
        let mut function = Function::clone(&*self.function(namespace, name)?);
        let tenant = self.router.table.tenant(namespace).filter(|tenant| tenant.policy().is_namespace_dedicated);
        let Some((tenant, (mut next, package))) = tenant.zip(self.built_next(&function)) else { return Ok(()) };
        let draft = next.switched(function.clone(), &package);
        match self.load(&tenant, &draft).await? {
            Ok(()) => function = draft,
            Err(failure) if failure.kind == FailureKind::Load => {
                next.error = Some(format!("{:.4000}", failure.message));
                next.mark(&mut function);
            }
            Err(failure) => return Err(failure.into()),
        }
        self.save(function).await
    }
}
