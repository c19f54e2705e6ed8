//! The API server as the store.

use async_trait::async_trait;
use futures::stream::BoxStream;
use kube::api::{DeleteParams, ListParams, PostParams};
use meitner_resources::review::is_optional;
use meitner_resources::{Kind, dropped_field};
use meitner_store::{Backend, Event, Id, Json, Notice, Observer, Page, StoreError, Write};
use serde::Deserialize;

use crate::api::{ApiError, Cluster, ask, ask_patiently, unless_gone};
use crate::raw::Raw;

/// The API server cuts pages by number, and not by size.
const PAGE_OBJECTS: u32 = (Page::MAX_BYTES >> 20) as u32;

#[async_trait]
impl Backend for Cluster {
    async fn get(&self, id: Id) -> Result<Option<Json>, StoreError> {
        let found = ask(self.objects(id.kind, &id.namespace).get_opt(&id.name)).await.map_err(unavailable)?;
        Ok(found.map(|object| object.into_json(id.kind)))
    }

    async fn list(&self, kind: Kind, namespace: Option<String>) -> Result<Vec<Json>, StoreError> {
        let objects = self.objects(kind, &namespace.unwrap_or_default());
        match ask(objects.list(&ListParams::default())).await {
            Err(error) if error.is(404) && is_optional(kind) => Ok(Vec::new()),
            list => Ok(list.map_err(unavailable)?.into_iter().map(|object| object.into_json(kind)).collect()),
        }
    }

    async fn page(&self, kind: Kind, namespace: String, from: Option<String>) -> Result<Page, StoreError> {
        let params = ListParams { continue_token: from, ..ListParams::default().limit(PAGE_OBJECTS) };
        let list = match ask(self.objects(kind, &namespace).list(&params)).await {
            Err(error) if error.is(404) && is_optional(kind) => return Ok(Page::default()),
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
                    for done in writes[..index].iter().rev().filter(|done| matches!(done, Write::Create(..))) {
                        if let Err(error) = self.write(&Write::Delete(done.id().clone())).await {
                            tracing::warn!(tenant = done.id().namespace, "cannot take back {}: {error}", done.id());
                        }
                    }
                    return Err(error);
                }
            }
        }
        Ok(results)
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

fn unavailable(error: ApiError) -> StoreError {
    StoreError::Unavailable(error.into())
}

impl Cluster {
    async fn write(&self, write: &Write) -> Result<Option<Json>, StoreError> {
        let (id, params) = (write.id(), PostParams::default());
        let objects = self.objects(id.kind, &id.namespace);
        let outcome = match write {
            Write::Create(_, object) => {
                let object = Raw::deserialize(object)?;
                ask_patiently(|| objects.create(&params, &object)).await.map(Some)
            }
            Write::Replace(_, object) => {
                let object = Raw::deserialize(object)?;
                ask_patiently(|| objects.replace(&id.name, &params, &object)).await.map(Some)
            }
            Write::Delete(_) => {
                let params = DeleteParams::default();
                unless_gone(ask_patiently(|| objects.delete(&id.name, &params)).await).map(|()| None)
            }
        };
        let stored =
            outcome.map(|object| object.map(|object| object.into_json(id.kind))).map_err(|error| match error {
                // The API server quotes the name of an object or a namespace that it misses.
                ApiError::Refused { code: 404, message, .. } if is_optional(id.kind) && !message.contains('"') => {
                    StoreError::Invalid(format!("this cluster lacks the CRD of the kind {}", id.kind.name))
                }
                ApiError::Refused { reason, .. } if reason == "AlreadyExists" => StoreError::Exists(id.clone()),
                ApiError::Refused { code: 409, .. } => StoreError::Conflict(id.clone()),
                ApiError::Refused { code: 404, .. } => StoreError::NotFound(id.clone()),
                ApiError::Refused { code: 403, message, .. } if message.contains("exceeded quota") => {
                    StoreError::OverQuota(message)
                }
                ApiError::Refused { code: 400 | 413 | 422, message, .. } => StoreError::Invalid(message),
                other => unavailable(other),
            })?;
        if let (Write::Create(_, sent) | Write::Replace(_, sent), Some(stored)) = (write, &stored)
            && let Some(loss) = dropped_field(sent, &stored.parse()?)
        {
            if matches!(write, Write::Create(..)) {
                let _ = ask(objects.delete(&id.name, &DeleteParams::default())).await;
            }
            return Err(StoreError::Invalid(format!("{id}: {loss}")));
        }
        Ok(stored)
    }
}
