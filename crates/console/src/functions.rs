//! What the API and the console's own tasks both do to a function.

use std::sync::Arc;

use meitner_resources::{
    BuildStatus, Function, HTTPTrigger, Language, Object, Package, TimeTrigger, annotations, labels,
};
use meitner_store::Write;
use meitner_wire::{Failure, FailureKind};

use crate::code::build_error;
use crate::{ApiError, Platform, Result, stamp};

pub fn no_function(name: &str) -> ApiError {
    ApiError::not_found(format!("there is no function {name:.64?}"))
}

/// The write that stores a changed object, with the time of the change.
pub fn updated(mut object: impl Object) -> Result<Write> {
    object.annotate(annotations::UPDATED_AT, stamp(jiff::Timestamp::now()));
    Ok(Write::replace(&object)?)
}

impl Platform {
    pub(crate) fn can_run(&self, language: Language) -> Result<()> {
        match self.settings.missing_languages.get(&language) {
            Some(why) => Err(ApiError::bad_request(format!("language {language} cannot run here: {why}"))),
            None => Ok(()),
        }
    }

    pub(crate) fn function(&self, namespace: &str, name: &str) -> Result<Arc<Function>> {
        self.catalog.functions.get(namespace, name).ok_or_else(|| no_function(name))
    }

    /// Creates it and its trigger, after what it needs. The tenant's lock must be held.
    pub(crate) async fn create_function(
        &self,
        mut writes: Vec<Write>,
        mut function: Function,
        trigger: &HTTPTrigger,
    ) -> Result<()> {
        let can_break_off = !self.catalog.store.has_transactions();
        function.set_annotation(annotations::UNFINISHED, can_break_off.then(|| "true".into()));
        writes.extend([Write::create(&function)?, Write::create(trigger)?]);
        let written = self.catalog.commit(writes).await?;
        let stored = written.into_iter().find(|it| it.id.kind == Function::kind()).and_then(|it| it.object);
        if let Some(stored) = stored.filter(|_| can_break_off) {
            let mut function: Function = stored.parse()?;
            function.set_annotation(annotations::UNFINISHED, None);
            self.catalog.commit(vec![Write::replace(&function)?]).await?;
        }
        Ok(())
    }

    /// Takes the function's triggers, packages, versions and aliases along. Its queued calls, archives and cells follow.
    ///
    /// It needs the tenant's lock, and not the function's own, which an update holds while code loads. That update
    /// will fail.
    pub(crate) async fn delete_function(&self, function: &Function) -> Result<()> {
        let (catalog, namespace, name) = (&self.catalog, function.namespace(), function.name());
        if !catalog.store.has_transactions() {
            let mut marked = function.clone();
            marked.annotate(annotations::UNFINISHED, "true");
            // A function that can no longer be written can still be deleted.
            let _ = catalog.store.replace(&marked).await;
        }
        let mut writes = Vec::new();
        let routes = catalog.http_triggers.list(namespace);
        writes.extend(routes.iter().filter(|it| it.spec.functionref.name == name).map(|it| Write::delete(it.as_ref())));
        let schedules: Vec<TimeTrigger> = catalog.store.list(Some(namespace)).await?;
        writes.extend(schedules.iter().filter(|it| it.spec.functionref.name == name).map(Write::delete));
        writes.push(Write::delete(function));
        let no_new_version = self.locks.versions(namespace, name).await?;
        writes.extend(catalog.versions_of(function).iter().map(|version| Write::delete(version.as_ref())));
        let aliases = catalog.aliases.list(namespace);
        writes.extend(aliases.iter().filter(|it| it.spec.function_name == name).map(|it| Write::delete(it.as_ref())));
        let functions = catalog.functions.list(namespace);
        for package in catalog.packages.list(namespace) {
            let is_its_own =
                package.name() == function.spec.package_name() || package.label(labels::FUNCTION) == Some(name);
            let is_shared =
                functions.iter().any(|other| other.name() != name && other.spec.package_name() == package.name());
            if is_its_own && !is_shared {
                writes.push(Write::delete(package.as_ref()));
            }
        }
        catalog.commit(writes).await?;
        // Recording the deletion may need this lock.
        drop(no_new_version);
        self.custody.flush().await;
        Ok(())
    }

    /// A call's failure as the function's owner is told of it: with the cause, if that was a build.
    pub(crate) async fn explain(&self, function: &Function, failure: Failure) -> Failure {
        let (namespace, name) = (function.namespace(), function.spec.package_name());
        let is_unbuilt = |it: Arc<Package>| it.build_status() == BuildStatus::Failed && it.deployment().is_none();
        if failure.kind == FailureKind::Load
            && self.catalog.packages.get(namespace, name).is_some_and(is_unbuilt)
            && let Ok(Some(package)) = self.catalog.store.get(namespace, name).await
        {
            return FailureKind::Load.because(build_error(&package));
        }
        failure
    }
}
