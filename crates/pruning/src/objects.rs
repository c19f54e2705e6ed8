//! The records and versions of functions and triggers that are missing from a namespace which is there.

use std::collections::HashMap;

use meitner_custody::TrackedObject;
use meitner_ledger::KnownObject;
use meitner_resources::{Function, FunctionVersion, MessageQueueTrigger, Namespace, Object, TimeTrigger};
use meitner_store::Write;

use crate::set_aside::{SetAsideList, UNREPORTED};
use crate::{Namespaces, Pruner, Result};

impl Pruner {
    pub(crate) async fn prune_objects(&self, present: &Namespaces, aside: &mut SetAsideList) -> Result<()> {
        let mut by_tenant = HashMap::<String, Vec<KnownObject>>::new();
        for known in self.ledger.known_objects().await? {
            by_tenant.entry(known.tenant.clone()).or_default().push(known);
        }
        for (uid, namespace) in present {
            let known = by_tenant.remove(uid).unwrap_or_default();
            let records = self.prune_records(namespace, &known, aside).await;
            let versions = self.prune_versions(namespace, aside).await;
            if let Err(error) = records.and(versions) {
                aside.keep_all_of(uid, &error);
            }
        }
        self.prune_runs_without_a_schedule(aside).await
    }

    async fn prune_records(
        &self,
        namespace: &Namespace,
        known: &[KnownObject],
        aside: &mut SetAsideList,
    ) -> Result<()> {
        let objects = self.custody.tracked_objects(namespace.name());
        let mut missing: HashMap<_, _> =
            known.iter().map(|known| ((known.kind.as_str(), known.name.as_str()), known)).collect();
        for object in &objects {
            let known = missing.remove(&(object.id.kind.name, object.id.name.as_str()));
            self.update_entry(namespace, object, known).await?;
        }
        let kinds = [Function::kind(), TimeTrigger::kind(), MessageQueueTrigger::kind()];
        for KnownObject { tenant, kind, name, uid, .. } in missing.into_values() {
            if aside.put(tenant, kind, name, 0).allows_deletion()
                && let Some(kind) = kinds.into_iter().find(|candidate| candidate.name == kind)
                && self.custody.stored_uid(kind, namespace.name(), name).await?.is_none()
            {
                self.ledger.forget_object(tenant, uid).await?;
            }
        }
        Ok(())
    }

    /// Makes up for what the ledger has missed, such as an object that came while no console ran.
    async fn update_entry(
        &self,
        namespace: &Namespace,
        object: &TrackedObject,
        known: Option<&KnownObject>,
    ) -> Result<()> {
        if known.is_none_or(|known| known.uid != object.uid || known.is_restored()) {
            self.custody.enter_object(object).await?;
        }
        if object.id.kind == Function::kind() {
            let last = self.custody.last_sequence(namespace.name(), &object.id.name);
            if last > known.map_or(0, |known| known.last_version) {
                self.ledger.note_version(namespace.uid(), &object.uid, last).await?;
            }
        }
        Ok(())
    }

    /// The versions whose function is missing, or is another one of that name.
    async fn prune_versions(&self, namespace: &Namespace, aside: &mut SetAsideList) -> Result<()> {
        let catalog = &self.catalog;
        let tenant = namespace.name();
        if !self.custody.is_served(tenant) {
            return Ok(());
        }
        for version in catalog.versions.list(tenant) {
            let name = &version.spec.function_name;
            let function = catalog.functions.get(tenant, name);
            if function.as_ref().is_some_and(|function| version.is_of(function)) {
                continue;
            }
            let _lock = self.locks.versions(tenant, name).await?;
            if let Some(function) = &function {
                self.custody.claim_versions(function).await?;
            }
            let current = catalog.versions.get(tenant, version.name());
            if current.is_some_and(|current| current.uid() == version.uid())
                && aside.put(namespace.uid(), FunctionVersion::kind().name, version.name(), 0).allows_deletion()
            {
                let stored_uid = self.custody.stored_uid(Function::kind(), tenant, name).await?;
                let is_cache_right = stored_uid.as_deref() == function.as_deref().map(Function::uid);
                if is_cache_right {
                    catalog.commit(vec![Write::delete(version.as_ref())]).await?;
                }
            }
        }
        Ok(())
    }

    /// The ledger does not know whose these are, so they are set aside under no tenant.
    async fn prune_runs_without_a_schedule(&self, aside: &mut SetAsideList) -> Result<()> {
        let schedules = self.custody.schedules();
        for uid in self.ledger.unknown_schedules().await? {
            let exists = schedules.iter().any(|schedule| schedule.uid() == uid);
            if !exists && aside.put("", UNREPORTED, &uid, 0).allows_deletion() {
                self.ledger.forget_object("", &uid).await?;
            }
        }
        Ok(())
    }
}
