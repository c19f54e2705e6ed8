//! The tenant's objects as they are stored, under the same rules as the rest of the API.

use axum::Json;
use axum::response::Response;
use http::StatusCode;
use meitner_resources::admission::Admissible;
use meitner_resources::{
    CanaryConfig, ConfigMap, Environment, Executor, Function, FunctionAlias, FunctionVersion, HTTPTrigger, Kind,
    KubernetesWatchTrigger, MessageQueueTrigger, Object as _, ObjectMeta, Package, TimeTrigger,
};
use meitner_store::{Id, Json as Stored, StoreError, Write};
use serde::Deserialize;
use serde_json::{Value, json};

use super::conditions::{IfMatch, Tag};
use super::extract::{Caller, Fields, Name, parse};
use super::{Deleted, listing, unknown};
use crate::answers::{Share, as_json};
use crate::{ApiError, Platform, Result};

const MAX_OBJECT_BYTES: u64 = 1 << 20;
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
        let mut object: T = parse(sent.to_string().as_bytes())?;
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
        let unknown = || ApiError::not_found(format!("the kinds are {}", all.map(|it| it.kind.plural).join(", ")));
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
        let found = caller.platform.catalog.store.get_json(id.clone()).await?.filter(|_| !self.is_hidden(name));
        Ok(found.ok_or(StoreError::NotFound(id))?)
    }

    /// Fills in what the path and the token say, and refuses an object that says otherwise.
    fn admit(self, caller: &Caller, name: Option<&str>, mut object: Value) -> Result<(Id, Value)> {
        if self.kind == FunctionVersion::kind() {
            return Err(ApiError::bad_request(
                "a FunctionVersion is made by a deploy, and can only be read or deleted",
            ));
        } else if !object["metadata"].is_object() {
            return Err(ApiError::bad_request("metadata is required, and must be an object"));
        }
        settle(&mut object["apiVersion"], "apiVersion", self.kind.api_version)?;
        settle(&mut object["kind"], "kind", self.kind.name)?;
        settle(&mut object["metadata"]["namespace"], "metadata.namespace", &caller.tenant.name)?;
        name.map(|name| settle(&mut object["metadata"]["name"], "metadata.name", name)).transpose()?;
        let object = (self.admit)(&object)?;
        self.check_in_place(&caller.platform, object.to_string().as_bytes())?;
        let id = self.id(caller, object["metadata"]["name"].as_str().unwrap_or_default());
        if self.is_hidden(&id.name) {
            return Err(ApiError::bad_request(format!("metadata.name {CLUSTERS_OWN:?} is reserved; choose another")));
        }
        Ok((id, object))
    }

    /// What depends on the tenant's other objects, and on where the platform runs.
    fn check_in_place(self, platform: &Platform, object: &[u8]) -> Result<()> {
        let capabilities = platform.router.table.capabilities();
        let unsupported = |what, reason| ApiError::bad_request(format!("{what} {reason}"));
        match self.kind {
            kind if kind == HTTPTrigger::kind() => Ok(platform.deploys.routes.check(&parse(object)?)?),
            kind if kind == KubernetesWatchTrigger::kind() => Ok(platform.catalog.store.observer().map(drop)?),
            kind if kind == MessageQueueTrigger::kind() && !parse::<MessageQueueTrigger>(object)?.spec.is_native() => {
                Err(ApiError::bad_request("mqtkind keda needs Kubernetes, and a tenant that the operator has labelled"))
            }
            kind if kind == Environment::kind() && parse::<Environment>(object)?.language().is_none() => {
                capabilities.images.map_err(|reason| unsupported("runtime.image", reason))
            }
            kind if kind == Function::kind() && parse::<Function>(object)?.spec.executor() == Executor::Container => {
                capabilities.containers().map_err(|reason| unsupported("ExecutorType container", reason))
            }
            _ => Ok(()),
        }
    }
}

fn metadata_of(object: &Stored) -> ObjectMeta {
    #[derive(Deserialize)]
    struct Head {
        metadata: ObjectMeta,
    }
    object.parse::<Head>().map(|head| head.metadata).unwrap_or_default()
}

fn tagged(share: Share, object: Stored) -> (Tag, Response) {
    (Tag::of_object(&metadata_of(&object)), as_json(share.body(listing::as_stored(object))))
}

/// The share is reserved before the tenant's lock is taken, since the operator waits for that too.
async fn write(caller: &Caller, share: Share, write: Write) -> Result<(Tag, Response)> {
    let id = write.id().clone();
    let written = caller.platform.catalog.commit(vec![write]).await?.pop().and_then(|written| written.object);
    Ok(tagged(share, written.ok_or(StoreError::NotFound(id))?))
}

fn settle(value: &mut Value, field: &str, expected: &str) -> Result<()> {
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
    let entry: listing::Entry = match kind == ConfigMap::kind() {
        true => |map| (metadata_of(&map).name? != CLUSTERS_OWN).then(|| listing::as_stored(map)),
        false => |object| Some(listing::as_stored(object)),
    };
    listing::list(caller, kind, entry).await
}

/// Create an object
#[utoipa::path(post, path = "/resources/{plural}", operation_id = "create_resource", params(("plural" = String, Path)), request_body = Object, responses((status = 201, description = "Created", body = Object)))]
pub async fn create(caller: Caller, Name(plural): Name, Fields(object): Body) -> Result<(StatusCode, (Tag, Response))> {
    let share = caller.reserve(MAX_OBJECT_BYTES).await?;
    let _alone = caller.lock().await?;
    let (id, mut object) = Served::named(&plural)?.admit(&caller, None, object)?;
    object["metadata"]["resourceVersion"].take();
    caller.platform.deploys.quotas.has_room_for(&id.namespace, id.kind).await?;
    Ok((StatusCode::CREATED, write(&caller, share, Write::Create(id, object)).await?))
}

/// Read an object
#[utoipa::path(get, path = "/resources/{plural}/{name}", operation_id = "get_resource", params(("plural" = String, Path), ("name" = String, Path)), responses((status = 200, description = "Done", body = Object)))]
pub async fn get(caller: Caller, Name((plural, name)): Name<(String, String)>) -> Result<(Tag, Response)> {
    let share = caller.reserve(MAX_OBJECT_BYTES).await?;
    Ok(tagged(share, Served::named(&plural)?.get(&caller, &name).await?))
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
    let (_alone, served) = (caller.lock().await?, Served::named(&plural)?);
    let stored = metadata_of(&served.get(&caller, &name).await?);
    condition.check(&Tag::of_object(&stored), served.kind.name, &name)?;
    let (id, mut object) = served.admit(&caller, Some(&name), object)?;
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
    let (_alone, served) = (caller.lock().await?, Served::named(&plural)?);
    condition.check(&Tag::of_object(&metadata_of(&served.get(&caller, &name).await?)), served.kind.name, &name)?;
    if served.kind == FunctionVersion::kind()
        && caller.platform.deploys.versions.named(&caller.tenant.name).await?.contains(&name)
    {
        return Err(ApiError::conflict(format!("an alias or a trigger names version {name:?}; change that first")));
    }
    caller.platform.catalog.commit(vec![Write::Delete(served.id(&caller, &name))]).await?;
    Ok(Deleted::named(name))
}
