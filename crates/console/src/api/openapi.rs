//! What is the same for every route in the API's description.

use axum::Json;
use axum::routing::{MethodRouter, get};
use serde_json::json;
use utoipa::openapi::OpenApi;

use super::BASE;

/// The things that have an `ETag`.
const TAGGED: [&str; 4] =
    ["/functions/{name}", "/timetriggers/{name}", "/secrets/{name}", "/resources/{plural}/{name}"];

pub fn serve<S: Clone + Send + Sync + 'static>(routes: OpenApi) -> MethodRouter<S> {
    let mut document = json!(routes);
    document["info"] = json!({ "title": "Meitner", "version": env!("CARGO_PKG_VERSION") });
    document["servers"] = json!([{ "url": BASE }]);
    document["security"] = json!([{ "header": [] }, { "bearer": [] }]);
    document["components"]["securitySchemes"] = json!({
        "header": { "type": "apiKey", "in": "header", "name": "X-Auth-Token" },
        "bearer": { "type": "http", "scheme": "bearer" },
    });
    document["components"]["responses"]["Error"] = json!({
        "description": "What is wrong, and what to do",
        "content": { "application/json": { "schema": {
            "type": "object", "required": ["error"], "properties": { "error": { "type": "string" } },
        } } },
    });
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for operation in paths.filter_map(|path| path.as_object_mut()).flat_map(|path| path.values_mut()) {
        operation["responses"]["default"] = json!({ "$ref": "#/components/responses/Error" });
    }
    document["components"]["parameters"]["IfMatch"] = json!({
        "name": "If-Match", "in": "header", "schema": { "type": "string" },
        "description": "The `ETag` of an earlier answer. If the thing has changed since, the answer is 412",
    });
    let paths = document["paths"].as_object_mut().into_iter().flatten();
    for (_, methods) in paths.filter(|(path, _)| TAGGED.iter().any(|start| path.starts_with(start))) {
        let is_rollback = methods["post"]["operationId"] == "roll_back";
        let operations = methods.as_object_mut().into_iter().flatten();
        for (_, write) in operations.filter(|(method, _)| is_rollback || !matches!(method.as_str(), "get" | "post")) {
            if let Some(parameters) = write["parameters"].as_array_mut() {
                parameters.push(json!({ "$ref": "#/components/parameters/IfMatch" }));
            }
        }
    }
    // As text, which takes a tenth of the memory.
    let text = serde_json::value::to_raw_value(&document).map(std::sync::Arc::<serde_json::value::RawValue>::from).ok();
    get(async move || Json(text))
}
