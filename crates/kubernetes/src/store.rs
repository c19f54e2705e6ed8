//! The API server as the store.

use async_trait::async_trait;
use futures::stream::BoxStream;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use meitner_resources::review::is_optional;
use meitner_resources::{Kind, PROGRESS_FIELDS, dropped_field};
use meitner_store::{Backend, Event, Id, Json, Notice, Observer, Page, StatusFields, StoreError, Write};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Cluster, ClusterError, Reason, ask, ask_patiently, unless_gone};
use crate::raw::Raw;

/// The API server cuts pages by number, and not by size.
const PAGE_OBJECTS: u32 = (Page::MAX_BYTES >> 20) as u32;

#[async_trait]
impl Backend for Cluster {
    async fn get(&self, id: Id) -> Result<Option<Json>, StoreError> {
        let found = ask(self.objects(id.kind, &id.namespace).get_opt(&id.name)).await.map_err(unavailable)?;
        Ok(found.inspect(|object| self.history.note(id.kind, &object.metadata)).map(|object| object.into_json(id.kind)))
    }

    async fn list(&self, kind: Kind, namespace: Option<String>) -> Result<Vec<Json>, StoreError> {
        let objects = self.objects(kind, &namespace.unwrap_or_default());
        match ask(objects.list(&ListParams::default())).await {
            Err(error) if error.is_not_found() && is_optional(kind) => Ok(Vec::new()),
            list => Ok(list.map_err(unavailable)?.into_iter().map(|object| object.into_json(kind)).collect()),
        }
    }

    async fn page(&self, kind: Kind, namespace: String, from: Option<String>) -> Result<Page, StoreError> {
        let params = ListParams { continue_token: from, ..ListParams::default().limit(PAGE_OBJECTS) };
        let list = match ask(self.objects(kind, &namespace).list(&params)).await {
            Err(error) if error.is_not_found() && is_optional(kind) => return Ok(Page::default()),
            list => list.map_err(unavailable)?,
        };
        let next = list.metadata.continue_.filter(|token| !token.is_empty());
        Ok(Page { objects: list.items.into_iter().map(|object| object.into_json(kind)).collect(), next })
    }

    /// There are no transactions, so after a failure what was created is deleted again.
    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Option<Json>>, StoreError> {
        let mut results = Vec::new();
        for (index, write) in writes.iter().enumerate() {
            match self.write(write).await {
                Ok(result) => results.push(result),
                Err(error) => {
                    self.take_back(&writes[..index]).await;
                    return Err(error);
                }
            }
        }
        Ok(results)
    }

    async fn set_status(&self, id: Id, version: String, fields: StatusFields) -> Result<Json, StoreError> {
        self.patch_status(&id, json!({ "metadata": { "resourceVersion": version }, "status": fields })).await
    }

    fn watch(&self, kind: Kind) -> BoxStream<'static, Event> {
        Self::watch(self, kind, "", Default::default())
    }

    fn observer(&self) -> Option<&dyn Observer> {
        Some(self)
    }

    async fn report(&self, notice: Notice) {
        self.file_event(notice).await;
    }
}

fn unavailable(error: ClusterError) -> StoreError {
    StoreError::Unavailable(error.into())
}

/// For a write of this object that failed.
fn store_error(id: &Id, error: ClusterError) -> StoreError {
    match error.reason() {
        Some(Reason::UnknownKind) if is_optional(id.kind) => {
            StoreError::Invalid(format!("this cluster lacks the CRD of the kind {}", id.kind.name))
        }
        Some(Reason::NotFound | Reason::UnknownKind) => StoreError::NotFound(id.clone()),
        Some(Reason::AlreadyExists) => StoreError::Exists(id.clone()),
        Some(Reason::Conflict | Reason::QuotaConflict) => StoreError::Conflict(id.clone()),
        Some(Reason::OverQuota) => StoreError::OverQuota(error.to_string()),
        Some(Reason::Invalid) => StoreError::Invalid(error.to_string()),
        Some(Reason::Forbidden | Reason::Other) | None => unavailable(error),
    }
}

/// Where the CRD has a status subresource, the write of an object has left out how far its build or canary has come.
fn progress_to_write(kind: Kind, sent: &Value, kept: &Value, is_new: bool) -> Option<StatusFields> {
    let (sent, kept) = (&sent["status"], &kept["status"]);
    let differs = |name: &str| sent[name] != kept[name];
    let is_left_out = ["buildstatus", "lastUpdateTimestamp", "status"].into_iter().any(differs);
    (kind.is_fissions() && is_left_out && !(is_new && sent.is_null()))
        .then(|| PROGRESS_FIELDS.into_iter().map(|name| (name.into(), sent[name].clone())).collect())
}

impl Cluster {
    /// Gives the object as it is stored, or `None` for a deletion.
    async fn write(&self, write: &Write) -> Result<Option<Json>, StoreError> {
        let id = write.id();
        let objects = self.objects(id.kind, &id.namespace);
        let delete_params = DeleteParams::default();
        let (Write::Create(_, sent) | Write::Replace(_, sent)) = write else {
            let deleted = ask_patiently(|| objects.delete(&id.name, &delete_params)).await;
            unless_gone(deleted).map_err(|error| store_error(id, error))?;
            return Ok(None);
        };

        let is_new = matches!(write, Write::Create(..));
        let object = Raw::deserialize(sent)?;
        let params = PostParams::default();
        let outcome = if is_new {
            ask_patiently(|| objects.create(&params, &object)).await
        } else {
            self.replace(id, object).await
        };
        let stored = outcome.map_err(|error| store_error(id, error))?;
        self.history.note(id.kind, &stored.metadata);
        let stored = stored.into_json(id.kind);
        let kept: Value = stored.parse()?;

        // The API server silently drops the fields that the installed CRD does not have.
        if let Some(loss) = dropped_field(sent, &kept) {
            if is_new {
                let _ = ask(objects.delete(&id.name, &delete_params)).await;
            }
            return Err(StoreError::Invalid(format!("{id}: {loss}")));
        }
        match progress_to_write(id.kind, sent, &kept, is_new) {
            Some(progress) => {
                let patch = json!({ "metadata": { "uid": kept["metadata"]["uid"] }, "status": progress });
                match self.patch_status(id, patch).await {
                    // A CRD without the subresource has filled in a default, or the object has gone since.
                    Err(StoreError::NotFound(_)) => Ok(Some(stored)),
                    outcome => outcome.map(Some),
                }
            }
            None => Ok(Some(stored)),
        }
    }

    async fn replace(&self, id: &Id, mut object: Raw) -> Result<Raw, ClusterError> {
        let objects = self.objects(id.kind, &id.namespace);
        let params = PostParams::default();
        loop {
            let conflict = match ask_patiently(|| objects.replace(&id.name, &params, &object)).await {
                Err(error) if error.reason() == Some(Reason::Conflict) && id.kind.is_fissions() => error,
                outcome => return outcome,
            };
            let stored = ask(objects.get(&id.name)).await?.metadata;
            if !self.history.is_only_outdated_by_status(id.kind, &object.metadata, &stored) {
                return Err(conflict);
            }
            object.metadata.resource_version = stored.resource_version;
        }
    }

    async fn patch_status(&self, id: &Id, patch: Value) -> Result<Json, StoreError> {
        let objects = self.objects(id.kind, &id.namespace);
        let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
        let stored = ask_patiently(|| objects.patch_status(&id.name, &params, &patch)).await;
        Ok(stored.map_err(|error| store_error(id, error))?.into_json(id.kind))
    }

    /// Deletes what these writes created, the last first.
    async fn take_back(&self, done: &[Write]) {
        for write in done.iter().rev() {
            if let Write::Create(id, _) = write
                && let Err(error) = self.write(&Write::Delete(id.clone())).await
            {
                tracing::warn!(tenant = id.namespace, "cannot take back {id}: {error}");
            }
        }
    }
}
