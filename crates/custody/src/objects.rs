//! Functions and triggers. One that appears in a restored tenant gets the records that its name had there. Any other is
//! new, whatever its name.

use std::sync::Arc;

use jiff::Timestamp;
use meitner_ledger::KnownObject;
use meitner_resources::{Function, FunctionVersion, Kind, Object, TimeTrigger, annotations};
use meitner_store::{Id, StoreError, Write};
use meitner_tenancy::Tenant;

use crate::{Custody, Result};

/// An object that has records in the ledger: a function, a time trigger or a message queue trigger.
pub struct TrackedObject {
    pub id: Id,
    pub uid: String,
    pub created_at: Timestamp,
}

impl TrackedObject {
    pub fn of(object: &impl Object) -> Self {
        Self { id: Id::of(object), uid: object.uid().into(), created_at: object.created_at().unwrap_or_default() }
    }

    fn of_each<T: Object>(objects: Vec<Arc<T>>) -> impl Iterator<Item = Self> {
        objects.into_iter().map(|object| Self::of(object.as_ref()))
    }
}

impl Custody {
    pub fn tracked_objects(&self, namespace: &str) -> Vec<TrackedObject> {
        TrackedObject::of_each(self.catalog.functions.list(namespace))
            .chain(TrackedObject::of_each(self.schedules.list(namespace)))
            .chain(TrackedObject::of_each(self.queue_triggers.list(namespace)))
            .collect()
    }

    /// Of all namespaces.
    pub fn schedules(&self) -> Vec<Arc<TimeTrigger>> {
        self.schedules.all()
    }

    /// The UID of an object as the store has it at this moment, even if the rest of it cannot be read.
    pub async fn stored_uid(&self, kind: Kind, namespace: &str, name: &str) -> Result<Option<String>, StoreError> {
        let id = Id { kind, namespace: namespace.into(), name: name.into() };
        let Some(stored) = self.catalog.store.get_json(id).await? else { return Ok(None) };
        Ok(stored.metadata()?.uid)
    }

    /// Enters an object in the ledger, and gives a restored function its versions.
    pub async fn enter_object(&self, object: &TrackedObject) -> Result<()> {
        let Id { kind, namespace, name } = &object.id;
        let known = self.find_or_enter(object).await?;
        let has_had_another_uid = known.is_some_and(|known| known.first_uid() != known.uid);
        if has_had_another_uid
            && *kind == Function::kind()
            && let Some(function) = self.catalog.functions.get(namespace, name)
        {
            let _lock = self.locks.versions(namespace, name).await?;
            self.claim_versions(&function).await?;
        }
        Ok(())
    }

    /// The object's entry in the ledger. `None` if it is in no tenant, or is gone.
    async fn find_or_enter(&self, object: &TrackedObject) -> Result<Option<KnownObject>> {
        let TrackedObject { id, uid, created_at } = object;
        let Some(namespace) = self.enter_tenant(&id.namespace).await? else { return Ok(None) };
        if let Some(known) = self.ledger.known_object(namespace.uid(), id.kind.name, &id.name).await? {
            if known.uid == *uid && !known.is_restored() {
                return Ok(Some(known));
            }
            // The entry under this name is about to change, which an outdated event must not cause.
            if self.stored_uid(id.kind, &id.namespace, &id.name).await?.as_ref() != Some(uid) {
                return Ok(None);
            }
            if known.is_restored() {
                return Ok(Some(self.ledger.restore_object(&known, uid).await?));
            }
        }
        let new = KnownObject::new(namespace.uid(), id.kind.name, &id.name, uid);
        if id.kind == Function::kind() {
            self.ledger.assign_calls(&new, *created_at).await?;
        }
        self.ledger.enter_object(&new).await?;
        Ok(Some(new))
    }

    /// Gives a function the versions that name a UID which it had. The caller holds the lock of its versions.
    pub async fn claim_versions(&self, function: &Function) -> Result<()> {
        let mut candidates = self.catalog.versions.list(function.namespace());
        candidates.retain(|version| version.spec.function_name == function.name() && !version.is_of(function));
        if candidates.is_empty() {
            return Ok(());
        }
        let Some(known) = self.find_or_enter(&TrackedObject::of(function)).await? else { return Ok(()) };
        let is_to_be_claimed = |version: &FunctionVersion| {
            !version.is_of(function) && version.function_uid().is_some_and(|uid| known.once_had(uid))
        };
        for cached in candidates.iter().filter(|version| is_to_be_claimed(version)) {
            // The catalog's copy lacks its code.
            let stored = self.catalog.store.get::<FunctionVersion>(cached.namespace(), cached.name()).await?;
            let Some(mut version) = stored.filter(is_to_be_claimed) else { continue };
            version.annotate(annotations::FUNCTION_UID, function.uid());
            self.catalog.commit(vec![Write::replace(&version)?]).await?;
        }
        Ok(())
    }

    /// The number of a function's next version. It passes over the numbers of versions that are set aside, and of those
    /// that a restore has yet to bring.
    pub async fn next_sequence(&self, tenant: &Tenant, function: &Function) -> Result<i64> {
        let known = if tenant.is_restored { self.find_or_enter(&TrackedObject::of(function)).await? } else { None };
        let last_in_ledger = known.map_or(0, |known| known.last_version);
        let last_in_store = self.last_sequence(function.namespace(), function.name());
        Ok(last_in_store.max(last_in_ledger).saturating_add(1))
    }

    /// The highest number of all versions under a function's name, or 0.
    pub fn last_sequence(&self, namespace: &str, function: &str) -> i64 {
        let versions = self.catalog.versions.list(namespace);
        let of_that_name = versions.iter().filter(|version| version.spec.function_name == function);
        of_that_name.map(|version| version.spec.sequence).max().unwrap_or(0)
    }
}
