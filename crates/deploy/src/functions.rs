//! Writing a function's objects together, and deleting them together.
//!
//! A cluster has no transactions. There a Function is marked as unfinished during either, and expiry deletes one that
//! keeps the mark.

use std::sync::Arc;

use meitner_custody::Custody;
use meitner_locks::Locks;
use meitner_resources::{Function, Object, Package, TimeTrigger, annotations, labels};
use meitner_store::{Catalog, StoreError, Write};

use crate::{DeployError, Result};

#[derive(Clone)]
pub struct Functions {
    catalog: Catalog,
    locks: Arc<Locks>,
    custody: Arc<Custody>,
}

/// The write that stores a changed object, with the time of the change.
pub fn updated(mut object: impl Object) -> Result<Write, StoreError> {
    object.annotate(annotations::UPDATED_AT, format!("{:.0}", jiff::Timestamp::now()));
    Write::replace(&object)
}

/// Commits, and gives the object of this kind as it is then stored. One of the writes must make or replace one.
pub(crate) async fn commit_and_read<T: Object>(catalog: &Catalog, writes: Vec<Write>) -> Result<T, StoreError> {
    let written = catalog.commit(writes).await?;
    let mut of_the_kind = written.into_iter().filter(|written| written.id.kind == T::kind());
    match of_the_kind.find_map(|written| written.object) {
        Some(stored) => stored.parse(),
        None => Err(StoreError::Unavailable(format!("it has not returned the {} that it wrote", T::KIND).into())),
    }
}

impl Functions {
    pub(crate) fn new(catalog: Catalog, locks: Arc<Locks>, custody: Arc<Custody>) -> Self {
        Self { catalog, locks, custody }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Result<Arc<Function>> {
        self.catalog.functions.get(namespace, name).ok_or_else(|| DeployError::NoFunction(name.into()))
    }

    /// Creates it after what it needs, and before its route. The tenant's lock must be held.
    pub(crate) async fn create(&self, needs: Vec<Write>, mut function: Function, route: Write) -> Result<()> {
        let can_break_off = !self.catalog.store.has_transactions();
        function.set_annotation(annotations::UNFINISHED, can_break_off.then(|| "true".into()));
        let mut writes = needs;
        writes.extend([Write::create(&function)?, route]);
        let mut stored: Function = commit_and_read(&self.catalog, writes).await?;
        if can_break_off {
            stored.set_annotation(annotations::UNFINISHED, None);
            self.catalog.commit(vec![Write::replace(&stored)?]).await?;
        }
        Ok(())
    }

    /// Takes the function's triggers, packages, versions and aliases along. Its queued calls, archives and cells follow.
    ///
    /// It needs the tenant's lock, and not the function's own, which an update holds while code loads. That update
    /// will fail.
    pub async fn delete(&self, function: &Function) -> Result<()> {
        if !self.catalog.store.has_transactions() {
            let mut marked = function.clone();
            marked.annotate(annotations::UNFINISHED, "true");
            // A function that cannot be written any more can still be deleted.
            let _ = self.catalog.store.replace(&marked).await;
        }
        let mut writes = self.trigger_deletions(function).await?;
        writes.push(Write::delete(function));

        let no_new_version = self.locks.versions(function.namespace(), function.name()).await?;
        writes.extend(self.version_deletions(function));
        writes.extend(self.own_packages(function).iter().map(|package| Write::delete(package.as_ref())));
        self.catalog.commit(writes).await?;
        // Recording the deletion may need this lock.
        drop(no_new_version);
        self.custody.flush().await;
        Ok(())
    }

    async fn trigger_deletions(&self, function: &Function) -> Result<Vec<Write>> {
        let mut routes = self.catalog.http_triggers.list(function.namespace());
        routes.retain(|route| route.spec.functionref.name == function.name());
        let mut schedules: Vec<TimeTrigger> = self.catalog.store.list(Some(function.namespace())).await?;
        schedules.retain(|schedule| schedule.spec.functionref.name == function.name());

        let routes = routes.iter().map(|route| Write::delete(route.as_ref()));
        Ok(routes.chain(schedules.iter().map(Write::delete)).collect())
    }

    /// With their aliases.
    fn version_deletions(&self, function: &Function) -> Vec<Write> {
        let versions = self.catalog.versions_of(function);
        let mut aliases = self.catalog.aliases.list(function.namespace());
        aliases.retain(|alias| alias.spec.function_name == function.name());

        let versions = versions.iter().map(|version| Write::delete(version.as_ref()));
        versions.chain(aliases.iter().map(|alias| Write::delete(alias.as_ref()))).collect()
    }

    /// The one that it runs and those that were made for it, unless another function runs them.
    fn own_packages(&self, function: &Function) -> Vec<Arc<Package>> {
        let mut others = self.catalog.functions.list(function.namespace());
        others.retain(|other| other.name() != function.name());
        let mut packages = self.catalog.packages.list(function.namespace());
        packages.retain(|package| {
            let is_its_own = package.name() == function.spec.package_name()
                || package.label(labels::FUNCTION) == Some(function.name());
            is_its_own && others.iter().all(|other| other.spec.package_name() != package.name())
        });
        packages
    }
}
