//! The tenant's keys and values. A key is never in a path, because proxies rewrite slashes and dots there.

use axum::Json;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use meitner_api::invocations::Count;
use meitner_api::keys::{KeyPage, KeyToDelete, Keyspace, ListedKey, NewValue, StoredKey, WrittenKey};
use meitner_api::{Deleted, stamp};
use meitner_resources::{KeyLimits, Object, rules};
use meitner_state::{Action, Keys, Listed, Operation, Summary};

use super::Caller;
use crate::request::query::Query;
use crate::request::{Fields, Name, given};
use crate::{ApiError, Result};

/// Of the longest page or the largest value, with every character escaped.
const ANSWER_BYTES: u64 = 8 << 20;

/// With the limits of a function that uses it.
async fn open(caller: &Caller, name: &str) -> Result<Keys> {
    let Caller { services, tenant, rights, .. } = caller;
    let functions = services.catalog.functions.list(&tenant.name);
    let user = functions.iter().find(|function| function.keyspace() == name && rights.reaches(function.name()));
    if user.is_none() {
        rights.check_whole_tenant()?;
    }
    let limits = user.map_or(KeyLimits::WIDEST, |function| function.spec.key_limits());
    Ok(services.state.open((&tenant.name, &tenant.uid), name, limits).await?)
}

/// List the keyspaces that have keys, or that a function would write to
#[utoipa::path(get, path = "/keyspaces", operation_id = "list_keyspaces", responses((status = 200, description = "Done", body = Vec<Keyspace>)))]
pub async fn keyspaces(Caller { services, tenant, rights, .. }: Caller) -> Result<Json<Vec<Keyspace>>> {
    let mut keyspaces = Vec::new();
    for Summary { name, keys, bytes, mut functions } in services.state.keyspaces((&tenant.name, &tenant.uid)).await? {
        functions.retain(|function| rights.reaches(function));
        if !functions.is_empty() || rights.functions().is_none() {
            keyspaces.push(Keyspace { name, keys, bytes, functions });
        }
    }
    Ok(Json(keyspaces))
}

/// Delete all keys of a keyspace
#[utoipa::path(delete, path = "/keyspaces/{name}", operation_id = "clear_keyspace", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Count)))]
pub async fn clear(caller: Caller, Name(name): Name) -> Result<Json<Count>> {
    let count = open(&caller, &name).await?.clear().await?;
    caller.note(&name, format!("{count} keys"));
    Ok(Json(Count { count }))
}

/// List keys, in the order of their bytes
#[utoipa::path(get, path = "/keyspaces/{name}/keys", operation_id = "list_keys", params(("name" = String, Path), ("prefix" = Option<String>, Query), ("cursor" = Option<String>, Query, description = "Where an earlier page ended"), ("limit" = Option<usize>, Query, description = "Default 100, at most 1000")), responses((status = 200, description = "Done", body = KeyPage)))]
pub async fn list(caller: Caller, Name(name): Name, query: Query) -> Result<Response> {
    query.only(&["prefix", "cursor", "limit"])?;
    let keys = open(&caller, &name).await?;
    let share = caller.reserve(ANSWER_BYTES).await?;
    let prefix = query.text("prefix").unwrap_or_default();
    let page = keys.list(&prefix, query.text("cursor").as_deref(), query.page_size()?.into()).await?;
    let to_answer = |Listed { key, version, value_bytes: bytes, expires_at }| ListedKey {
        key,
        version,
        bytes,
        expires_at: expires_at.map(stamp),
    };
    share.json(&KeyPage { keys: page.keys.into_iter().map(to_answer).collect(), cursor: page.cursor })
}

/// Read a key's value
#[utoipa::path(get, path = "/keyspaces/{name}/value", operation_id = "get_value", params(("name" = String, Path), ("key" = String, Query)), responses((status = 200, description = "Done", body = StoredKey)))]
pub async fn get(caller: Caller, Name(name): Name, query: Query) -> Result<Response> {
    query.only(&["key"])?;
    let keys = open(&caller, &name).await?;
    let key = query.text("key").unwrap_or_default();
    let share = caller.reserve(ANSWER_BYTES).await?;
    let entry = keys.get(&key).await?.ok_or_else(|| ApiError::not_found(format!("there is no key {key:.200?}")))?;
    let (value, value_base64) = match String::from_utf8(entry.value) {
        Ok(text) => (Some(text), None),
        Err(other) => (None, Some(BASE64_STANDARD.encode(other.as_bytes()))),
    };
    share.json(&StoredKey { key, version: entry.version, expires_at: entry.expires_at.map(stamp), value, value_base64 })
}

/// Give a key a value
#[utoipa::path(post, path = "/keyspaces/{name}/set", operation_id = "set_value", params(("name" = String, Path)), request_body = NewValue, responses((status = 200, description = "Done", body = WrittenKey)))]
pub async fn set(caller: Caller, Name(name): Name, Fields(fields): Fields<NewValue>) -> Result<Json<WrittenKey>> {
    let NewValue { key, value, value_base64, ttl, if_version } = fields;
    let keys = open(&caller, &name).await?;
    let value = match (value, value_base64) {
        (Some(text), None) => text.into(),
        (None, Some(encoded)) => {
            BASE64_STANDARD.decode(encoded).map_err(|_| ApiError::bad_request("value_base64 is not base64"))?
        }
        _ => return Err(ApiError::bad_request("give exactly one of value and value_base64")),
    };
    let ttl = given(ttl).map(|text| rules::span("ttl", &text)).transpose()?;
    let outcome = keys.perform(Operation { key: key.clone(), action: Action::Set { value, ttl }, if_version }).await?;
    caller.note(&name, format!("{key:?}"));
    Ok(Json(WrittenKey { key, version: outcome.version }))
}

/// Delete a key, if it is there
#[utoipa::path(post, path = "/keyspaces/{name}/delete", operation_id = "delete_key", params(("name" = String, Path)), request_body = KeyToDelete, responses((status = 200, description = "Done", body = Deleted)))]
pub async fn delete(caller: Caller, Name(name): Name, Fields(fields): Fields<KeyToDelete>) -> Result<Json<Deleted>> {
    let KeyToDelete { key, if_version } = fields;
    open(&caller, &name).await?.perform(Operation { key: key.clone(), action: Action::Delete, if_version }).await?;
    caller.note(&name, format!("{key:?}"));
    Ok(Json(Deleted::named(key)))
}
