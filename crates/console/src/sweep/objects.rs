//! The records and versions of functions and triggers that are missing from a namespace which is there.

use std::collections::HashMap;

use meitner_ledger::KnownObject;
use meitner_resources::{Function, FunctionVersion, MessageQueueTrigger, Namespace, Object, TimeTrigger};
use meitner_store::Write;

use super::set_aside::{Shelf, TRACE, Term};
use super::{Namespaces, Result};
use crate::Platform;

impl Platform {
    pub(super) async fn prune_objects(&self, present: &Namespaces, shelf: &mut Shelf) -> Result<()> {
        let mut by_tenant = HashMap::<String, Vec<KnownObject>>::new();
        for known in self.ledger.known_objects().await? {
            by_tenant.entry(known.tenant.clone()).or_default().push(known);
        }
        for (uid, namespace) in present {
            let records = self.prune_records(namespace, by_tenant.remove(uid).unwrap_or_default(), shelf).await;
            if let Err(error) = records.and(self.prune_versions(namespace, shelf).await) {
                shelf.keep_all_of(uid, &error);
            }
        }
        let schedules = self.custody.schedules.all();
        for uid in self.ledger.unknown_schedules().await? {
            if !schedules.iter().any(|it| it.uid() == uid) && shelf.put("", TRACE, &uid, 0) != Term::Running {
                self.ledger.forget_object("", &uid).await?;
            }
        }
        Ok(())
    }

    /// Also enters the objects that came while no console ran.
    async fn prune_records(&self, namespace: &Namespace, known: Vec<KnownObject>, shelf: &mut Shelf) -> Result<()> {
        let mut missing: HashMap<_, _> = known.iter().map(|it| ((it.kind.as_str(), it.name.clone()), it)).collect();
        for subject in self.subjects(namespace.name()) {
            let known = missing.remove(&(subject.id.kind.name, subject.id.name.clone()));
            if known.is_none_or(|known| known.uid != subject.uid || known.is_restored()) {
                self.welcome(&subject).await?;
            }
            if subject.id.kind == Function::kind() {
                let last = self.last_sequence(namespace.name(), &subject.id.name);
                if last > known.map_or(0, |known| known.last_version) {
                    self.ledger.note_version(namespace.uid(), &subject.uid, last).await?;
                }
            }
        }
        let kinds = [Function::kind(), TimeTrigger::kind(), MessageQueueTrigger::kind()];
        for KnownObject { tenant, kind, name, uid, .. } in missing.into_values() {
            if shelf.put(tenant, kind, name, 0) != Term::Running
                && let Some(kind) = kinds.into_iter().find(|it| it.name == kind)
                && self.stored_uid(kind, namespace.name(), name).await?.is_none()
            {
                self.ledger.forget_object(tenant, uid).await?;
            }
        }
        Ok(())
    }

    async fn prune_versions(&self, namespace: &Namespace, shelf: &mut Shelf) -> Result<()> {
        let (catalog, tenant) = (&self.catalog, namespace.name());
        // The console may write only in tenants.
        if self.router.table.tenant(tenant).is_none() {
            return Ok(());
        }
        for version in catalog.versions.list(tenant) {
            let name = &version.spec.function_name;
            let function = catalog.functions.get(tenant, name);
            if function.as_ref().is_some_and(|function| version.is_of(function)) {
                continue;
            }
            let _alone = self.locks.versions(tenant, name).await?;
            if let Some(function) = &function {
                self.claim_versions(function).await?;
            }
            let is_unchanged = catalog.versions.get(tenant, version.name()).is_some_and(|it| it.uid() == version.uid());
            if is_unchanged
                && shelf.put(namespace.uid(), FunctionVersion::kind().name, version.name(), 0) != Term::Running
            {
                let stored = self.stored_uid(Function::kind(), tenant, name).await?;
                if stored.as_deref() == function.as_deref().map(Function::uid) {
                    catalog.commit(vec![Write::delete(version.as_ref())]).await?;
                }
            }
        }
        Ok(())
    }
}
