//! The tenant's objects as they are stored, under the same rules as the rest of the API.

use axum::Json;
use axum::response::Response;
use http::StatusCode;
use meitner_api::Deleted;
use meitner_resources::admission::Admissible;
use meitner_resources::annotations::AUTHORSHIP;
use meitner_resources::review::{NO_WORKFLOWS, UNSUPPORTED_KINDS};
use meitner_resources::{
    CanaryConfig, ConfigMap, Environment, Executor, Function, FunctionAlias, FunctionVersion, HTTPTrigger, Kind,
    KubernetesWatchTrigger, MessageQueueTrigger, Next, Object as _, ObjectMeta, Package, TimeTrigger,
};
use meitner_store::{Id, Json as Stored, StoreError, Write};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Caller, Services, listing};
use crate::answers::{Share, as_json};
use crate::request::conditions::{IfMatch, Tag};
use crate::request::{Fields, Name, json, unknown};
use crate::{ApiError, Result};

const MAX_OBJECT_BYTES: u64 = 1 << 20;
const CATCH_UP: std::time::Duration = std::time::Duration::from_secs(5);
/// Kubernetes puts it in every namespace.
const CLUSTERS_OWN: &str = "kube-root-ca.crt";

type Body = Fields<Value, MAX_OBJECT_BYTES>;

/// A kind that the API serves.
#[derive(Clone, Copy)]
struct Served {
    kind: Kind,
    /// Checks an object, and gives it without the metadata that is not its writer's to set.
    admit: fn(&Value) -> Result<Value>,
}

fn served<T: Admissible>() -> Served {
    let admit = |sent: &Value| {
        let mut object: T = json::convert(sent)?;
        let mut kept = json!(object);
        // A cluster may have added a status, which is the platform's to write.
        kept["status"] = sent["status"].clone();
        unknown::refuse_dropped(sent, &kept, "")?;
        // The rest is the store's to write, or would bind the object to others.
        let ObjectMeta { name, namespace, labels, annotations, resource_version, .. } = object.meta().clone();
        *object.meta_mut() =
            ObjectMeta { name, namespace, labels, annotations, resource_version, ..ObjectMeta::default() };
        object.check_written()?;
        Ok(json!(object))
    };
    Served { kind: T::kind(), admit }
}

impl Served {
    fn named(plural: &str) -> Result<Self> {
        let all = [
            served::<Environment>(),
            served::<Package>(),
            served::<Function>(),
            served::<HTTPTrigger>(),
            served::<TimeTrigger>(),
            served::<KubernetesWatchTrigger>(),
            served::<MessageQueueTrigger>(),
            served::<CanaryConfig>(),
            served::<FunctionVersion>(),
            served::<FunctionAlias>(),
            served::<ConfigMap>(),
        ];
        if UNSUPPORTED_KINDS.iter().any(|kind| kind.plural == plural) {
            return Err(ApiError::not_found(NO_WORKFLOWS));
        }
        let unknown =
            || ApiError::not_found(format!("the kinds are {}", all.map(|served| served.kind.plural).join(", ")));
        all.into_iter().find(|served| served.kind.plural == plural).ok_or_else(unknown)
    }

    fn id(self, caller: &Caller, name: &str) -> Id {
        Id { kind: self.kind, namespace: caller.tenant.name.clone(), name: format!("{name:.253}") }
    }

    fn is_hidden(self, name: &str) -> bool {
        self.kind == ConfigMap::kind() && name == CLUSTERS_OWN
    }

    async fn get(self, caller: &Caller, name: &str) -> Result<Stored> {
        let id = self.id(caller, name);
        let found = caller.services.catalog.store.get_json(id.clone()).await?.filter(|_| !self.is_hidden(name));
        let found = found.filter(|object| caller.reaches_object(self.kind, object));
        Ok(found.ok_or(StoreError::NotFound(id))?)
    }

    /// Fills in what the path and the token say, and refuses an object that says otherwise. `stored` is what it replaces.
    fn admit(self, caller: &Caller, stored: Option<&Value>, mut object: Value) -> Result<(Id, Value)> {
        if self.kind == FunctionVersion::kind() {
            return Err(ApiError::bad_request(
                "a FunctionVersion is made by a deploy, and can only be read or deleted",
            ));
        }
        if !object["metadata"].is_object() {
            return Err(ApiError::bad_request("metadata is required, and must be an object"));
        }
        fill_in(&mut object["apiVersion"], "apiVersion", self.kind.api_version)?;
        fill_in(&mut object["kind"], "kind", self.kind.name)?;
        fill_in(&mut object["metadata"]["namespace"], "metadata.namespace", &caller.tenant.name)?;
        if let Some(name) = stored.and_then(|stored| stored["metadata"]["name"].as_str()) {
            fill_in(&mut object["metadata"]["name"], "metadata.name", name)?;
        }
        let mut object = (self.admit)(&object)?;
        caller.check_write(self.kind, &object)?;
        caller.may_write(self.kind, &object, stored)?;
        if self.kind == Function::kind() {
            object = json!(with_authorship(caller, json::convert(&object)?, stored.map(json::convert).transpose()?)?);
        }
        self.check_in_place(&caller.services, &object)?;
        let id = self.id(caller, object["metadata"]["name"].as_str().unwrap_or_default());
        if self.is_hidden(&id.name) {
            return Err(ApiError::bad_request(format!("metadata.name {CLUSTERS_OWN:?} is reserved; choose another")));
        }
        Ok((id, object))
    }

    /// What depends on the tenant's other objects, and on where the platform runs.
    fn check_in_place(self, services: &Services, object: &Value) -> Result<()> {
        let capabilities = services.router.table.capabilities();
        let unsupported = |what, reason| ApiError::bad_request(format!("{what} {reason}"));
        if self.kind == HTTPTrigger::kind() {
            services.deploys.routes.check(&json::convert(object)?)?;
        } else if self.kind == KubernetesWatchTrigger::kind() {
            services.catalog.store.observer()?;
        } else if self.kind == MessageQueueTrigger::kind() {
            let trigger: MessageQueueTrigger = json::convert(object)?;
            if !trigger.spec.is_native() {
                let message = "mqtkind keda needs Kubernetes, and a tenant that the operator has labelled";
                return Err(ApiError::bad_request(message));
            }
        } else if self.kind == Environment::kind() {
            let environment: Environment = json::convert(object)?;
            if environment.language().is_none() {
                capabilities.images.map_err(|reason| unsupported("runtime.image", reason))?;
            }
        } else if self.kind == Function::kind() {
            let function: Function = json::convert(object)?;
            if function.spec.executor() == Executor::Container {
                capabilities.containers().map_err(|reason| unsupported("ExecutorType container", reason))?;
            }
        }
        Ok(())
    }
}

/// Whatever the object says of its author is replaced.
fn with_authorship(caller: &Caller, mut function: Function, stored: Option<Function>) -> Result<Function> {
    let authorship = caller.authorship(None)?;
    let staged_before = stored.as_ref().and_then(|stored| Next::of(stored).ok()?);
    if let Some(next) = Next::of(&function)?.filter(|next| Some(next) != staged_before.as_ref()) {
        Next { authorship: Some(authorship.clone()), ..next }.stage_on(&mut function);
    }
    match stored.filter(|stored| stored.runs_like(&function)) {
        Some(same) => function.set_annotation(AUTHORSHIP, same.annotation(AUTHORSHIP).map(Into::into)),
        None => authorship.mark(&mut function),
    }
    Ok(function)
}

fn metadata_of(object: &Stored) -> ObjectMeta {
    #[derive(Deserialize)]
    struct Head {
        metadata: ObjectMeta,
    }
    object.parse::<Head>().map(|head| head.metadata).unwrap_or_default()
}

fn tagged(share: Share, kind: Kind, object: Stored) -> (Tag, Response) {
    (Tag::of_metadata(kind, &metadata_of(&object)), as_json(share.body(listing::as_stored(object))))
}

/// The share is reserved before the tenant's lock is taken, since the operator waits for that too.
async fn write(caller: &Caller, share: Share, write: Write) -> Result<(Tag, Response)> {
    let id = write.id().clone();
    let written = caller.write_json(write).await?;
    reach_subscribers(caller, &id, metadata_of(&written).resource_version.as_deref()).await;
    Ok(tagged(share, id.kind, written))
}

/// So that an event which is published next finds the topic's triggers as they now are. The catalog lacks that kind.
async fn reach_subscribers(caller: &Caller, id: &Id, version: Option<&str>) {
    if id.kind == MessageQueueTrigger::kind() {
        let reached = caller.services.custody.queue_triggers().reached(&id.namespace, &id.name, version);
        let _ = tokio::time::timeout(CATCH_UP, reached).await;
    }
}

fn fill_in(value: &mut Value, field: &str, expected: &str) -> Result<()> {
    if !value.is_null() && value != "" && value != expected {
        return Err(ApiError::bad_request(format!("{field} must be {expected:?}, or left out")));
    }
    *value = expected.into();
    Ok(())
}

/// List the objects of a `fission.io/v1` kind, or the ConfigMaps
#[utoipa::path(get, path = "/resources/{plural}", operation_id = "list_resources", params(("plural" = String, Path)), responses((status = 200, description = "Done", body = Vec<Object>)))]
pub async fn list(caller: Caller, Name(plural): Name) -> Result<Response> {
    let kind = Served::named(&plural)?.kind;
    let entry: listing::Entry = if kind == ConfigMap::kind() {
        |map| (metadata_of(&map).name? != CLUSTERS_OWN).then(|| listing::as_stored(map))
    } else {
        |object| Some(listing::as_stored(object))
    };
    listing::list(caller, kind, entry).await
}

/// Create an object
#[utoipa::path(post, path = "/resources/{plural}", operation_id = "create_resource", params(("plural" = String, Path)), request_body = Object, responses((status = 201, description = "Created", body = Object)))]
pub async fn create(caller: Caller, Name(plural): Name, Fields(object): Body) -> Result<(StatusCode, (Tag, Response))> {
    let share = caller.reserve(MAX_OBJECT_BYTES).await?;
    let _lock = caller.lock().await?;
    let (id, mut object) = Served::named(&plural)?.admit(&caller, None, object)?;
    object["metadata"]["resourceVersion"].take();
    caller.note(&format!("{plural}/{}", id.name), "");
    caller.services.deploys.quotas.has_room_for(&id.namespace, id.kind).await?;
    Ok((StatusCode::CREATED, write(&caller, share, Write::Create(id, object)).await?))
}

/// Read an object
#[utoipa::path(get, path = "/resources/{plural}/{name}", operation_id = "get_resource", params(("plural" = String, Path), ("name" = String, Path)), responses((status = 200, description = "Done", body = Object)))]
pub async fn get(caller: Caller, Name((plural, name)): Name<(String, String)>) -> Result<(Tag, Response)> {
    let share = caller.reserve(MAX_OBJECT_BYTES).await?;
    let served = Served::named(&plural)?;
    Ok(tagged(share, served.kind, served.get(&caller, &name).await?))
}

/// Replace an object. With a `resourceVersion`, only if it still has that one
#[utoipa::path(put, path = "/resources/{plural}/{name}", operation_id = "replace_resource", params(("plural" = String, Path), ("name" = String, Path)), request_body = Object, responses((status = 200, description = "Done", body = Object)))]
pub async fn replace(
    caller: Caller,
    Name((plural, name)): Name<(String, String)>,
    condition: IfMatch,
    Fields(object): Body,
) -> Result<(Tag, Response)> {
    let share = caller.reserve(MAX_OBJECT_BYTES).await?;
    let served = Served::named(&plural)?;
    let _lock = caller.lock().await?;
    let whole = served.get(&caller, &name).await?;
    let stored = metadata_of(&whole);
    condition.check(&Tag::of_metadata(served.kind, &stored), served.kind.name, &name)?;
    let (id, mut object) = served.admit(&caller, Some(&whole.parse()?), object)?;
    let version = &mut object["metadata"]["resourceVersion"];
    if version.as_str().is_none_or(str::is_empty) {
        *version = stored.resource_version.into();
    }
    write(&caller, share, Write::Replace(id, object)).await
}

/// Delete an object, and nothing with it
#[utoipa::path(delete, path = "/resources/{plural}/{name}", operation_id = "delete_resource", params(("plural" = String, Path), ("name" = String, Path)), responses((status = 200, description = "Done", body = Deleted)))]
pub async fn delete(
    caller: Caller,
    Name((plural, name)): Name<(String, String)>,
    condition: IfMatch,
) -> Result<Json<Deleted>> {
    let served = Served::named(&plural)?;
    let _lock = caller.lock().await?;
    let stored = served.get(&caller, &name).await?;
    caller.check_write(served.kind, &stored.parse()?)?;
    condition.check(&Tag::of_metadata(served.kind, &metadata_of(&stored)), served.kind.name, &name)?;
    if served.kind == FunctionVersion::kind()
        && caller.services.deploys.versions.named(&caller.tenant.name).await?.contains(&name)
    {
        return Err(ApiError::conflict(format!("an alias or a trigger names version {name:?}; change that first")));
    }
    caller.services.catalog.commit(vec![Write::Delete(served.id(&caller, &name))]).await?;
    reach_subscribers(&caller, &served.id(&caller, &name), None).await;
    Ok(Json(Deleted::named(name)))
}
