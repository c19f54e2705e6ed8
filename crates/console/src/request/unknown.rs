//! Refuses what a request says and the API would not act on, since a misspelt field can grant, expose or lose something.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use serde_json::Value;
use utoipa::openapi::{RefOr, Schema};

use crate::{ApiError, Result};

/// For a body that is read as several types, none of which can tell alone.
pub fn refuse_fields(body: &Value, types: &[RefOr<Schema>]) -> Result<()> {
    let mut known = Vec::new();
    for schema in types {
        if let RefOr::T(Schema::Object(object)) = schema {
            known.extend(object.properties.keys().map(String::as_str));
        }
    }
    for (name, _) in body.as_object().into_iter().flatten() {
        if !known.contains(&name.as_str()) {
            let message = format!("unknown field `{name:.64}`, expected one of {}", known.join(", "));
            return Err(ApiError::bad_request(message));
        }
    }
    Ok(())
}

/// `kept` is what was `sent` under `path`, after a round trip through its type. An empty field says nothing, and may go.
pub fn refuse_dropped(sent: &Value, kept: &Value, path: &str) -> Result<()> {
    if kept.is_null() && !is_empty(sent) {
        return Err(ApiError::bad_request(format!("unknown field `{:.300}`", path.trim_start_matches('.'))));
    }
    for (name, field) in sent.as_object().into_iter().flatten() {
        refuse_dropped(field, &kept[name], &format!("{path}.{name:.64}"))?;
    }
    for (index, item) in sent.as_array().into_iter().flatten().enumerate() {
        refuse_dropped(item, &kept[index], &format!("{path}[{index}]"))?;
    }
    Ok(())
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        _ => false,
    }
}

/// No change reads its query. `?dryRun=true` must not delete, nor `?function=a` purge every function's dead letters.
pub async fn refuse_query(request: Request, next: Next) -> Result<Response> {
    let method = request.method();
    let query = request.uri().query().unwrap_or_default();
    if !method.is_safe()
        && let Some((name, _)) = url::form_urlencoded::parse(query.as_bytes()).next()
    {
        let why = format!("unknown parameter `{name:.64}`; a {method} takes no query, and has its fields in the body");
        return Err(ApiError::bad_request(why));
    }
    Ok(next.run(request).await)
}
