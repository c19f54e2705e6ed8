//! Functions and triggers. One that appears in a restored tenant gets the records that its name had there. Any other is
//! new, whatever its name.

use jiff::Timestamp;
use meitner_ledger::KnownObject;
use meitner_resources::{Function, FunctionVersion, Kind, Object, ObjectMeta, annotations};
use meitner_store::{Id, Write};
use meitner_tenancy::Tenant;
use serde::Deserialize;

use crate::{ApiError, Platform, Result};

/// An object that has records.
pub(crate) struct Subject {
    pub id: Id,
    pub uid: String,
    pub created_at: Timestamp,
}

impl Subject {
    pub fn of(object: &impl Object) -> Self {
        let created_at = object.meta().creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
        Self { id: Id::of(object), uid: object.uid().into(), created_at }
    }
}

impl Platform {
    pub(crate) fn subjects(&self, namespace: &str) -> Vec<Subject> {
        let mut subjects = Vec::from_iter(self.catalog.functions.list(namespace).iter().map(|it| Subject::of(&**it)));
        subjects.extend(self.custody.schedules.list(namespace).iter().map(|it| Subject::of(&**it)));
        subjects.extend(self.custody.queue_triggers.list(namespace).iter().map(|it| Subject::of(&**it)));
        subjects
    }

    /// The UID of an object as the store has it now, even if the rest of it cannot be read.
    pub(crate) async fn stored_uid(&self, kind: Kind, namespace: &str, name: &str) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Stamped {
            metadata: ObjectMeta,
        }

        let stored = self.catalog.store.get_json(Id { kind, namespace: namespace.into(), name: name.into() }).await?;
        Ok(stored.map(|json| json.parse::<Stamped>()).transpose()?.and_then(|object| object.metadata.uid))
    }

    /// Enters an object in the ledger, and gives a restored function its versions.
    pub(crate) async fn welcome(&self, subject: &Subject) -> Result<()> {
        let Id { kind, namespace, name } = &subject.id;
        if self.enter_object(subject).await?.is_some_and(|known| known.first_uid() != known.uid)
            && *kind == Function::kind()
            && let Some(function) = self.catalog.functions.get(namespace, name)
        {
            let _alone = self.locks.versions(namespace, name).await?;
            self.claim_versions(&function).await?;
        }
        Ok(())
    }

    /// `None` if it is in no tenant, or is gone.
    async fn enter_object(&self, Subject { id, uid, created_at }: &Subject) -> Result<Option<KnownObject>> {
        let Some(namespace) = self.enter_tenant(&id.namespace).await? else { return Ok(None) };
        let known = self.ledger.known_object(namespace.uid(), id.kind.name, &id.name).await;
        let known = known.map_err(ApiError::unavailable)?;
        if let Some(known) = &known {
            if known.uid == *uid && !known.is_restored() {
                return Ok(Some(known.clone()));
            } else if self.stored_uid(id.kind, &id.namespace, &id.name).await?.as_ref() != Some(uid) {
                return Ok(None);
            } else if known.is_restored() {
                return self.ledger.restore_object(known, uid).await.map(Some).map_err(ApiError::unavailable);
            }
        }
        let new = KnownObject::new(namespace.uid(), id.kind.name, &id.name, uid);
        if id.kind == Function::kind() {
            self.ledger.assign_calls(&new, *created_at).await.map_err(ApiError::unavailable)?;
        }
        self.ledger.enter_object(&new).await.map(|()| Some(new)).map_err(ApiError::unavailable)
    }

    /// Gives a function the versions that name a UID which it had.
    pub(crate) async fn claim_versions(&self, function: &Function) -> Result<()> {
        let mut others = self.catalog.versions.list(function.namespace());
        others.retain(|version| version.spec.function_name == function.name() && !version.is_of(function));
        if others.is_empty() {
            return Ok(());
        }
        let Some(known) = self.enter_object(&Subject::of(function)).await? else { return Ok(()) };
        let was_its_own = |version: &FunctionVersion| version.function_uid().is_some_and(|uid| known.once_had(uid));
        for other in others.iter().filter(|version| was_its_own(version)) {
            // The catalog's copy lacks its code.
            let stored = self.catalog.store.get::<FunctionVersion>(other.namespace(), other.name()).await?;
            let Some(mut version) = stored.filter(|it| was_its_own(it) && !it.is_of(function)) else { continue };
            version.annotate(annotations::FUNCTION_UID, function.uid());
            self.catalog.commit(vec![Write::replace(&version)?]).await?;
        }
        Ok(())
    }

    /// The number of a function's next version. It passes over the numbers of versions that are set aside, and of those
    /// that a restore has yet to bring.
    pub(crate) async fn next_sequence(&self, tenant: &Tenant, function: &Function) -> Result<i64> {
        let known = if tenant.is_restored { self.enter_object(&Subject::of(function)).await? } else { None };
        let last = self.last_sequence(function.namespace(), function.name());
        Ok(last.max(known.map_or(0, |known| known.last_version)).saturating_add(1))
    }

    /// Of all versions under a function's name, or 0.
    pub(crate) fn last_sequence(&self, namespace: &str, function: &str) -> i64 {
        let namesakes =
            self.catalog.versions.list(namespace).into_iter().filter(|it| it.spec.function_name == function);
        namesakes.map(|version| version.spec.sequence).max().unwrap_or(0)
    }
}
