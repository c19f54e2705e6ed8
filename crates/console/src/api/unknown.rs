//! Refuses what a request says and the API would not act on, since a misspelt field can grant, expose or lose something.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use serde_json::Value;
use utoipa::openapi::{RefOr, Schema};

use crate::{ApiError, Result};

/// For a body that is read as several types, none of which can tell alone.
pub fn refuse_fields(body: &Value, types: &[RefOr<Schema>]) -> Result<()> {
    let objects =
        types.iter().filter_map(|it| if let RefOr::T(Schema::Object(object)) = it { Some(object) } else { None });
    let known = Vec::from_iter(objects.flat_map(|object| object.properties.keys()).map(String::as_str));
    match body.as_object().and_then(|fields| fields.keys().find(|name| !known.contains(&name.as_str()))) {
        Some(name) => {
            Err(ApiError::bad_request(format!("unknown field `{name:.64}`, expected one of {}", known.join(", "))))
        }
        None => Ok(()),
    }
}

/// `kept` is what was `sent` under `path`, after a round trip through its type. An empty field says nothing, and may go.
pub fn refuse_dropped(sent: &Value, kept: &Value, path: &str) -> Result<()> {
    match sent {
        _ if kept.is_null() && !is_empty(sent) => {
            Err(ApiError::bad_request(format!("unknown field `{:.300}`", path.trim_start_matches('.'))))
        }
        Value::Object(fields) => fields
            .iter()
            .try_for_each(|(name, field)| refuse_dropped(field, &kept[name], &format!("{path}.{name:.64}"))),
        Value::Array(items) => {
            let mut items = items.iter().enumerate();
            items.try_for_each(|(index, item)| refuse_dropped(item, &kept[index], &format!("{path}[{index}]")))
        }
        _ => Ok(()),
    }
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
    let query = request.uri().query().filter(|_| !request.method().is_safe()).unwrap_or_default();
    if let Some((name, _)) = url::form_urlencoded::parse(query.as_bytes()).next() {
        let why = format!(
            "unknown parameter `{name:.64}`; a {} takes no query, and has its fields in the body",
            request.method()
        );
        return Err(ApiError::bad_request(why));
    }
    Ok(next.run(request).await)
}
