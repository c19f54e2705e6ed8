//! The tenant's secrets. No answer, and no error, holds a value.

use std::collections::BTreeMap;

use axum::Json;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::StatusCode;
use meitner_api::ErrorCode;
use meitner_resources::quantity::Size;
use meitner_resources::{ByteString, Object as _, Secret, named, rules};
use meitner_store::Write;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::conditions::{IfMatch, Tag};
use super::extract::{Caller, Fields, Name, given, required};
use super::{Deleted, listing};
use crate::{ApiError, Result, stamp};

const OPAQUE: &str = "Opaque";
const REGISTRY: &str = "kubernetes.io/dockerconfigjson";
const REGISTRY_KEY: &str = ".dockerconfigjson";
const MAX_BYTES: usize = 256 * 1024;
const MAX_KEYS: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSecret {
    /// Required to create one.
    name: Option<String>,
    /// `Opaque`, the default, or `kubernetes.io/dockerconfigjson`. It cannot be changed.
    #[serde(rename = "type")]
    kind: Option<String>,
    /// Each key becomes a file with this text.
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    data: Option<Value>,
    /// The same, for values that are not text.
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    data_base64: Option<Value>,
}

#[derive(Serialize, ToSchema)]
pub struct SecretSummary {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    keys: Vec<String>,
    created_at: Option<String>,
}

impl From<Secret> for SecretSummary {
    fn from(secret: Secret) -> Self {
        Self {
            name: secret.name().into(),
            kind: secret.type_.unwrap_or(OPAQUE.into()),
            keys: secret.data.unwrap_or_default().into_keys().collect(),
            created_at: secret.metadata.creation_timestamp.map(|time| stamp(time.0)),
        }
    }
}

fn tagged(secret: Secret) -> (Tag, Json<SecretSummary>) {
    (Tag::of_object(&secret.metadata), Json(secret.into()))
}

fn is_the_tenants(secret: &Secret) -> bool {
    matches!(secret.type_.as_deref(), None | Some(OPAQUE | REGISTRY))
}

impl Caller {
    pub async fn secret(&self, name: &str) -> Result<Option<Secret>> {
        Ok(self.get(name).await?.filter(is_the_tenants))
    }

    async fn existing_secret(&self, name: &str) -> Result<Secret> {
        self.secret(name).await?.ok_or_else(|| ApiError::not_found(format!("there is no secret {name:.64?}")))
    }
}

impl NewSecret {
    fn values(&self, kind: &str) -> Result<BTreeMap<String, ByteString>> {
        let mut values = BTreeMap::new();
        for (field, object, is_encoded) in [("data", &self.data, false), ("data_base64", &self.data_base64, true)] {
            let Some(object) = object else { continue };
            let wrong = || {
                ApiError::bad_request(format!(
                    "{field} must be an object of {}",
                    if is_encoded { "base64" } else { "text" }
                ))
            };
            for (key, value) in object.as_object().ok_or_else(wrong)? {
                rules::data_key(key)?;
                let text = value.as_str().ok_or_else(wrong)?;
                let bytes = if is_encoded {
                    BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok()
                } else {
                    Some(text.into())
                };
                values.insert(key.clone(), ByteString(bytes.ok_or_else(wrong)?));
            }
        }
        let is_login = |value: &ByteString| serde_json::from_slice::<serde_json::Map<_, _>>(&value.0).is_ok();
        if !(1..=MAX_KEYS).contains(&values.len()) {
            Err(ApiError::bad_request(format!("data must have 1 to {MAX_KEYS} keys")))
        } else if values.values().map(|value| value.0.len()).sum::<usize>() > MAX_BYTES {
            Err(ApiError::new(ErrorCode::TooLarge, format!("data is over the limit of {}", Size(MAX_BYTES as u64))))
        } else if kind == REGISTRY && !values.get(REGISTRY_KEY).is_some_and(is_login) {
            Err(ApiError::bad_request(format!("data must have a JSON object under {REGISTRY_KEY}")))
        } else {
            Ok(values)
        }
    }
}

/// List the secrets, without their values
#[utoipa::path(get, path = "/secrets", operation_id = "list_secrets", responses((status = 200, description = "Done", body = Vec<SecretSummary>)))]
pub async fn list(caller: Caller) -> Result<Response> {
    listing::list(caller, Secret::kind(), |object| {
        let summary = SecretSummary::from(object.parse().ok().filter(is_the_tenants)?);
        serde_json::to_vec(&summary).ok().map(Into::into)
    })
    .await
}

/// Create a secret
#[utoipa::path(post, path = "/secrets", operation_id = "create_secret", request_body = NewSecret, responses((status = 201, description = "Created", body = SecretSummary)))]
pub async fn create(
    caller: Caller,
    Fields(fields): Fields<NewSecret>,
) -> Result<(StatusCode, (Tag, Json<SecretSummary>))> {
    let (name, kind) = (required("name", fields.name.clone())?, given(fields.kind.clone()).unwrap_or(OPAQUE.into()));
    rules::subdomain("name", &name)?;
    let metadata = named(&caller.tenant.name, &name);
    let secret = Secret { metadata, data: Some(fields.values(&kind)?), type_: Some(kind), ..Secret::default() };
    if !is_the_tenants(&secret) {
        return Err(ApiError::bad_request(format!("type must be {OPAQUE} or {REGISTRY}")));
    }
    let _alone = caller.lock().await?;
    meitner_deploy::one_more(
        "secrets",
        caller.platform.catalog.store.count(Secret::kind(), &caller.tenant.name).await?,
        caller.platform.deploys.quotas.of(&caller.tenant.name).secrets,
    )?;
    Ok((StatusCode::CREATED, tagged(caller.write(Write::create(&secret)?).await?)))
}

/// Describe a secret, without its values
#[utoipa::path(get, path = "/secrets/{name}", operation_id = "get_secret", params(("name" = String, Path)), responses((status = 200, description = "Done", body = SecretSummary)))]
pub async fn describe(caller: Caller, Name(name): Name) -> Result<(Tag, Json<SecretSummary>)> {
    caller.existing_secret(&name).await.map(tagged)
}

/// Replace all of a secret's values
#[utoipa::path(put, path = "/secrets/{name}", operation_id = "replace_secret", params(("name" = String, Path)), request_body = NewSecret, responses((status = 200, description = "Done", body = SecretSummary)))]
pub async fn replace(
    caller: Caller,
    Name(name): Name,
    condition: IfMatch,
    Fields(fields): Fields<NewSecret>,
) -> Result<(Tag, Json<SecretSummary>)> {
    let _alone = caller.lock().await?;
    let mut secret = caller.existing_secret(&name).await?;
    condition.check(&Tag::of_object(&secret.metadata), "secret", &name)?;
    let kind = secret.type_.as_deref().unwrap_or(OPAQUE);
    for (field, sent, own) in [("name", &fields.name, name.as_str()), ("type", &fields.kind, kind)] {
        if given(sent.clone()).is_some_and(|sent| sent != own) {
            return Err(ApiError::bad_request(format!("{field} cannot be changed")));
        }
    }
    secret.data = Some(fields.values(kind)?);
    caller.write(Write::replace(&secret)?).await.map(tagged)
}

/// Delete a secret that no function names
#[utoipa::path(delete, path = "/secrets/{name}", operation_id = "delete_secret", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Deleted)))]
pub async fn delete(caller: Caller, Name(name): Name, condition: IfMatch) -> Result<Json<Deleted>> {
    let (_alone, catalog) = (caller.lock().await?, &caller.platform.catalog);
    let secret = caller.existing_secret(&name).await?;
    condition.check(&Tag::of_object(&secret.metadata), "secret", &name)?;
    let functions = catalog.functions.list(&caller.tenant.name);
    if let Some(user) = functions.iter().find(|function| function.spec.secret_names().any(|named| named == name)) {
        return Err(ApiError::conflict(format!(
            "function {:?} uses this secret; take it out of its secrets first",
            user.name()
        )));
    }
    let (named, mut versions) = (
        caller.platform.deploys.versions.named(&caller.tenant.name).await?,
        catalog.versions.list(&caller.tenant.name),
    );
    versions.retain(|version| version.spec.snapshot.secret_names().any(|used| used == name));
    if let Some(user) = versions.iter().find(|version| named.contains(version.name())) {
        return Err(ApiError::conflict(format!(
            "version {:?} uses this secret, and an alias or a trigger names that",
            user.name()
        )));
    }
    catalog.commit(vec![Write::delete(&secret)]).await?;
    Ok(Deleted::named(name))
}
