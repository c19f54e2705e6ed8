//! The tenant's secrets. No answer, and no error, holds a value.

use std::collections::{BTreeMap, BTreeSet};

use axum::Json;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::StatusCode;
use meitner_api::secrets::{NewSecret, SecretChange, SecretSummary};
use meitner_api::{Deleted, ErrorCode, stamp};
use meitner_deploy::staged_function;
use meitner_resources::quantity::Size;
use meitner_resources::{ByteString, Function, Object as _, Secret, named, rules};
use meitner_store::Write;
use serde_json::Value;

use super::{Caller, listing};
use crate::request::conditions::{IfMatch, Tag};
use crate::request::{Fields, Name, given, required};
use crate::{ApiError, Result};

const OPAQUE: &str = "Opaque";
const REGISTRY: &str = "kubernetes.io/dockerconfigjson";
const REGISTRY_KEY: &str = ".dockerconfigjson";
const MAX_BYTES: usize = 256 * 1024;
const MAX_KEYS: usize = 100;

fn summarize(secret: Secret) -> SecretSummary {
    SecretSummary {
        name: secret.name().into(),
        created_at: secret.created_at().map(stamp),
        kind: secret.type_.unwrap_or(OPAQUE.into()),
        keys: secret.data.unwrap_or_default().into_keys().collect(),
    }
}

fn tagged(secret: Secret) -> (Tag, Json<SecretSummary>) {
    (Tag::of_object(&secret), Json(summarize(secret)))
}

fn is_the_tenants(secret: &Secret) -> bool {
    matches!(secret.type_.as_deref(), None | Some(OPAQUE | REGISTRY))
}

pub(super) async fn find(caller: &Caller, name: &str) -> Result<Option<Secret>> {
    Ok(caller.get(name).await?.filter(is_the_tenants))
}

async fn existing(caller: &Caller, name: &str) -> Result<Secret> {
    find(caller, name).await?.ok_or_else(|| ApiError::not_found(format!("there is no secret {name:.64?}")))
}

type Values = BTreeMap<String, ByteString>;

fn values_of(data: &Option<Value>, data_base64: &Option<Value>) -> Result<Values> {
    let mut values = Values::new();
    if let Some(data) = data {
        values.extend(decode(data, "data must be an object of text", |text| Some(text.into()))?);
    }
    if let Some(data) = data_base64 {
        let from_base64 = |text: &str| BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok();
        values.extend(decode(data, "data_base64 must be an object of base64", from_base64)?);
    }
    Ok(values)
}

fn checked(values: Values, kind: &str) -> Result<Values> {
    if !(1..=MAX_KEYS).contains(&values.len()) {
        return Err(ApiError::bad_request(format!("data must have 1 to {MAX_KEYS} keys")));
    }
    if values.values().map(|value| value.0.len()).sum::<usize>() > MAX_BYTES {
        return Err(ApiError::new(
            ErrorCode::TooLarge,
            format!("data is over the limit of {}", Size(MAX_BYTES as u64)),
        ));
    }
    let is_login = |value: &ByteString| serde_json::from_slice::<serde_json::Map<_, _>>(&value.0).is_ok();
    if kind == REGISTRY && !values.get(REGISTRY_KEY).is_some_and(is_login) {
        return Err(ApiError::bad_request(format!("data must have a JSON object under {REGISTRY_KEY}")));
    }
    Ok(values)
}

/// `rule` is the error for anything but an object of texts that `to_bytes` takes.
fn decode(data: &Value, rule: &str, to_bytes: fn(&str) -> Option<Vec<u8>>) -> Result<Values> {
    let mut values = Values::new();
    for (key, value) in data.as_object().ok_or_else(|| ApiError::bad_request(rule))? {
        rules::data_key(key)?;
        let bytes = value.as_str().and_then(to_bytes).ok_or_else(|| ApiError::bad_request(rule))?;
        values.insert(key.clone(), ByteString(bytes));
    }
    Ok(values)
}

/// List the secrets, without their values
#[utoipa::path(get, path = "/secrets", operation_id = "list_secrets", responses((status = 200, description = "Done", body = Vec<SecretSummary>)))]
pub async fn list(caller: Caller) -> Result<Response> {
    listing::list(caller, Secret::kind(), |object| {
        let summary = summarize(object.parse().ok().filter(is_the_tenants)?);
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
    let name = required("name", fields.name.clone())?;
    let kind = given(fields.kind.clone()).unwrap_or(OPAQUE.into());
    rules::subdomain("name", &name)?;
    let metadata = named(&caller.tenant.name, &name);
    let values = checked(values_of(&fields.data, &fields.data_base64)?, &kind)?;
    caller.note(&name, listed(values.keys()));
    let secret = Secret { metadata, data: Some(values), type_: Some(kind), ..Secret::default() };
    if !is_the_tenants(&secret) {
        return Err(ApiError::bad_request(format!("type must be {OPAQUE} or {REGISTRY}")));
    }
    let _lock = caller.lock().await?;
    let count = caller.services.catalog.store.count(Secret::kind(), &caller.tenant.name).await?;
    meitner_deploy::one_more("secrets", count, caller.services.deploys.quotas.of(&caller.tenant.name).secrets)?;
    Ok((StatusCode::CREATED, tagged(caller.write(Write::create(&secret)?).await?)))
}

/// Describe a secret, without its values
#[utoipa::path(get, path = "/secrets/{name}", operation_id = "get_secret", params(("name" = String, Path)), responses((status = 200, description = "Done", body = SecretSummary)))]
pub async fn describe(caller: Caller, Name(name): Name) -> Result<(Tag, Json<SecretSummary>)> {
    existing(&caller, &name).await.map(tagged)
}

/// Replace all of a secret's values
#[utoipa::path(put, path = "/secrets/{name}", operation_id = "replace_secret", params(("name" = String, Path)), request_body = NewSecret, responses((status = 200, description = "Done", body = SecretSummary)))]
pub async fn replace(
    caller: Caller,
    Name(name): Name,
    condition: IfMatch,
    Fields(fields): Fields<NewSecret>,
) -> Result<(Tag, Json<SecretSummary>)> {
    let _lock = caller.lock().await?;
    let mut secret = existing(&caller, &name).await?;
    condition.check(&Tag::of_object(&secret), "secret", &name)?;
    let kind = secret.type_.as_deref().unwrap_or(OPAQUE);
    for (field, sent, own) in [("name", &fields.name, name.as_str()), ("type", &fields.kind, kind)] {
        if given(sent.clone()).is_some_and(|sent| sent != own) {
            return Err(ApiError::bad_request(format!("{field} cannot be changed")));
        }
    }
    let values = checked(values_of(&fields.data, &fields.data_base64)?, kind)?;
    caller.note(&name, listed(values.keys()));
    secret.data = Some(values);
    caller.write(Write::replace(&secret)?).await.map(tagged)
}

/// Set or remove some of a secret's values, and keep the others
#[utoipa::path(patch, path = "/secrets/{name}", operation_id = "change_secret", params(("name" = String, Path)), request_body = SecretChange, responses((status = 200, description = "Done", body = SecretSummary)))]
pub async fn patch(
    caller: Caller,
    Name(name): Name,
    condition: IfMatch,
    Fields(change): Fields<SecretChange>,
) -> Result<(Tag, Json<SecretSummary>)> {
    let _lock = caller.lock().await?;
    let mut secret = existing(&caller, &name).await?;
    condition.check(&Tag::of_object(&secret), "secret", &name)?;
    let mut values = secret.data.take().unwrap_or_default();
    let set = values_of(&change.data, &change.data_base64)?;
    let removed = change.remove.unwrap_or_default();
    for key in &removed {
        let missing = || ApiError::bad_request(format!("remove names {key:.253?}, which the secret does not have"));
        values.remove(key).ok_or_else(missing)?;
    }
    caller.note(&name, listed(set.keys().chain(&removed)));
    values.extend(set);
    secret.data = Some(checked(values, secret.type_.as_deref().unwrap_or(OPAQUE))?);
    caller.write(Write::replace(&secret)?).await.map(tagged)
}

/// For the audit log.
fn listed<'a>(keys: impl Iterator<Item = &'a String>) -> String {
    Vec::from_iter(BTreeSet::from_iter(keys.map(String::as_str))).join(", ")
}

/// Delete a secret that no function names
#[utoipa::path(delete, path = "/secrets/{name}", operation_id = "delete_secret", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Deleted)))]
pub async fn delete(caller: Caller, Name(name): Name, condition: IfMatch) -> Result<Json<Deleted>> {
    let catalog = &caller.services.catalog;
    let _lock = caller.lock().await?;
    let secret = existing(&caller, &name).await?;
    condition.check(&Tag::of_object(&secret), "secret", &name)?;
    let functions = catalog.functions.list(&caller.tenant.name);
    let names_it = |function: &Function| function.spec.secret_names().any(|named| named == name);
    let needs_it = |function: &Function| {
        names_it(function) || staged_function(catalog, function).is_some_and(|staged| names_it(&staged))
    };
    if let Some(user) = functions.iter().find(|function| needs_it(function)) {
        return Err(ApiError::conflict(format!(
            "function {:?} uses this secret; take it out of its secrets first",
            user.name()
        )));
    }
    let named = caller.services.deploys.versions.named(&caller.tenant.name).await?;
    let mut versions = catalog.versions.list(&caller.tenant.name);
    versions.retain(|version| version.spec.snapshot.secret_names().any(|used| used == name));
    if let Some(user) = versions.iter().find(|version| named.contains(version.name())) {
        return Err(ApiError::conflict(format!(
            "version {:?} uses this secret, and an alias or a trigger names that",
            user.name()
        )));
    }
    catalog.commit(vec![Write::delete(&secret)]).await?;
    Ok(Json(Deleted::named(name)))
}
