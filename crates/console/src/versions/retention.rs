//! Which versions go: the old, and those that take more room than a tenant has.

use std::collections::{BTreeMap, HashSet};

use meitner_archives::Entry;
use meitner_resources::{
    Function, FunctionAlias, HTTPTrigger, KEPT_VERSIONS, KubernetesWatchTrigger, MessageQueueTrigger, Object,
    TimeTrigger,
};
use meitner_store::Write;
use meitner_tenancy::Tenant;

use crate::{Platform, Result};

impl Platform {
    /// The versions that an alias or a trigger names, by the store, since a cache may be behind.
    pub(crate) async fn named_versions(&self, namespace: &str) -> Result<HashSet<String>> {
        let (store, namespace) = (&self.catalog.store, Some(namespace));
        let (aliases, routes, schedules, watches, queues) = tokio::try_join!(
            store.list::<FunctionAlias>(namespace),
            store.list::<HTTPTrigger>(namespace),
            store.list::<TimeTrigger>(namespace),
            store.list::<KubernetesWatchTrigger>(namespace),
            store.list::<MessageQueueTrigger>(namespace),
        )?;
        let references = (routes.into_iter().map(|it| it.spec.functionref))
            .chain(schedules.into_iter().map(|it| it.spec.functionref))
            .chain(watches.into_iter().map(|it| it.spec.functionref))
            .chain(queues.into_iter().filter_map(|it| it.spec.functionref));
        let by_aliases = aliases.iter().flat_map(|alias| alias.spec.versions()).map(String::from);
        Ok(references.filter_map(|it| it.version).chain(by_aliases).collect())
    }

    /// Needs the lock of the function's versions.
    pub(super) async fn trim_versions(&self, function: &Function) -> Result<()> {
        let versions = self.catalog.versions_of(function);
        let Some(old @ [_, ..]) = versions.get(KEPT_VERSIONS..) else { return Ok(()) };
        if self.custody.is_being_restored(function.namespace()) {
            return Ok(());
        }
        let named = self.named_versions(function.namespace()).await?;
        let unnamed = old.iter().filter(|version| !named.contains(version.name()));
        Ok(self.catalog.commit(unnamed.map(|version| Write::delete(version.as_ref())).collect()).await.map(drop)?)
    }

    /// `archives` are all that are stored.
    pub(crate) async fn sweep_versions(&self, archives: &[Entry]) {
        let mut by_tenant = BTreeMap::<&str, Vec<Entry>>::new();
        archives.iter().for_each(|entry| by_tenant.entry(&entry.tenant).or_default().push(entry.clone()));
        for tenant in self.catalog.namespaces.all().iter().filter_map(|it| self.router.table.tenant(it.name())) {
            let archives = by_tenant.remove(tenant.uid.as_str()).unwrap_or_default();
            if let Err(error) = self.sweep_old(&tenant).await.and(self.make_room(&tenant, archives).await) {
                tracing::warn!(tenant = tenant.name, "cannot prune versions: {error}");
            }
        }
    }

    async fn sweep_old(&self, Tenant { name: namespace, .. }: &Tenant) -> Result<()> {
        let mut counts = BTreeMap::<String, usize>::new();
        for version in self.catalog.versions.list(namespace) {
            *counts.entry(version.spec.function_name.clone()).or_default() += 1;
        }
        for name in counts.iter().filter(|&(_, &count)| count > KEPT_VERSIONS).map(|(name, _)| name) {
            let _alone = self.locks.versions(namespace, name).await?;
            if let Some(function) = self.catalog.store.get::<Function>(namespace, name).await? {
                self.trim_versions(&function).await?;
            }
        }
        Ok(())
    }

    /// The archives that only versions name may take as much again as the quota. Beyond that the oldest versions go,
    /// so that history never keeps a tenant from deploying.
    async fn make_room(&self, Tenant { name: namespace, .. }: &Tenant, mut archives: Vec<Entry>) -> Result<()> {
        self.archives.retain_history(namespace, &mut archives);
        let bytes = |archives: &[Entry]| archives.iter().map(|entry| entry.bytes).sum::<u64>();
        let limit = self.quota(namespace).stored_bytes;
        if bytes(&archives) <= limit || self.custody.is_being_restored(namespace) {
            return Ok(());
        }
        let (functions, named) = (self.catalog.functions.list(namespace), self.named_versions(namespace).await?);
        let mut older =
            Vec::from_iter(functions.iter().flat_map(|it| self.catalog.versions_of(it).into_iter().skip(1)));
        older.retain(|version| !named.contains(version.name()));
        older.sort_by_key(|version| (version.spec.published_at.clone(), version.spec.sequence));
        for version in older {
            let frees_some =
                version.stored_archives().any(|it| archives.iter().any(|entry| entry.digest.as_str() == it));
            if frees_some && bytes(&archives) > limit {
                self.catalog.commit(vec![Write::delete(version.as_ref())]).await?;
                self.archives.retain_history(namespace, &mut archives);
            }
        }
        Ok(())
    }
}
