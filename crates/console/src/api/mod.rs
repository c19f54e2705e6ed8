//! `/console/api`. Every error, from any layer, is `{"error": "…"}`.

mod extract;
mod functions;
mod session;

use std::sync::Arc;

use axum::Json;
use axum::extract::Request;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use extract::Caller;
use http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Method, StatusCode};
use meitner_resources::{Environment, Function, HTTPTrigger, Object, Package, TimeTrigger};
use meitner_router::HttpError;

use crate::{Platform, Result};

pub fn routes(platform: Arc<Platform>) -> axum::Router {
    let api = axum::Router::new()
        .route("/auth", post(session::auth))
        .route("/ns/status", get(session::status))
        .route("/environments", get(list::<Environment>))
        .route("/packages", get(list::<Package>))
        .route("/httptriggers", get(list::<HTTPTrigger>))
        .route("/timetriggers", get(list::<TimeTrigger>))
        .route("/functions", get(list::<Function>).post(functions::create))
        .route("/functions/{name}", get(functions::describe).delete(functions::delete))
        .route("/functions/{name}/code", put(functions::update_code))
        .route("/functions/{name}/timeout", put(functions::update_timeout))
        .route_layer(middleware::from_fn(finish_changes))
        // A call ends when its caller leaves.
        .route("/functions/{name}/invoke", post(functions::invoke))
        .method_not_allowed_fallback(async |method: Method| {
            HttpError::new(
                StatusCode::METHOD_NOT_ALLOWED,
                format!("this path does not take {method}; see the Allow header"),
            )
        });
    axum::Router::new()
        .nest("/console/api", api)
        .fallback(async || HttpError::not_found("no such path; the API is under /console/api, and functions under /fn"))
        .layer(middleware::map_response(keep_private))
        .with_state(platform)
}

/// A change runs to its end even if its client leaves.
async fn finish_changes(request: Request, next: Next) -> Response {
    if request.method().is_safe() {
        return next.run(request).await;
    }
    let finished = tokio::spawn(next.run(request)).await;
    finished.map_err(|error| HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, error)).into_response()
}

async fn keep_private(mut response: Response) -> Response {
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

async fn list<T: Object>(Caller { platform, tenant }: Caller) -> Result<Json<Vec<T>>> {
    Ok(Json(platform.catalog.store.list(Some(&tenant.name)).await?))
}
