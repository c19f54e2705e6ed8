//! `/console/api`. Every error, from any layer, is `{"error": "…"}`.

mod about;
mod archives;
pub mod conditions;
pub mod extract;
mod form;
mod functions;
mod invocations;
mod lint;
mod listing;
mod lists;
mod openapi;
pub mod passes;
pub mod query;
mod resources;
mod schedules;
mod secrets;
mod session;
mod tokens;
pub mod unknown;

use axum::extract::Request;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Method};
use meitner_api::ErrorCode;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::records::{logs, usage};
use crate::seats::Seat;
use crate::{ApiError, Routes, seats};

const BASE: &str = "/console/api";

/// Each route is served and described from the same declaration.
pub fn routes() -> Routes {
    use functions::{create, delete, deploy, describe, invoke, settings, update, versions};

    let (api, description) = OpenApiRouter::new()
        .routes(routes!(session::auth))
        .routes(routes!(session::status))
        .routes(routes!(lists::environments))
        .routes(routes!(lists::packages))
        .routes(routes!(lists::http_triggers))
        .routes(routes!(lists::functions, create::create))
        .routes(routes!(describe::describe, deploy::deploy, settings::patch, delete::delete))
        .routes(routes!(update::code))
        .routes(routes!(update::archive))
        .routes(routes!(update::timeout))
        .routes(routes!(versions::list))
        .routes(routes!(versions::code))
        .routes(routes!(versions::diff))
        .routes(routes!(versions::roll_back))
        .routes(routes!(invocations::list))
        .routes(routes!(invocations::describe))
        .routes(routes!(invocations::dead_letters))
        .routes(routes!(invocations::redrive))
        .routes(routes!(invocations::purge))
        .routes(routes!(lists::time_triggers, schedules::create))
        .routes(routes!(schedules::describe, schedules::update, schedules::delete))
        .routes(routes!(schedules::runs))
        .routes(routes!(secrets::list, secrets::create))
        .routes(routes!(secrets::describe, secrets::replace, secrets::delete))
        .routes(routes!(tokens::list, tokens::create))
        .routes(routes!(tokens::revoke))
        .routes(routes!(resources::list, resources::create))
        .routes(routes!(resources::get, resources::replace, resources::delete))
        .routes(routes!(archives::list, archives::upload))
        .routes(routes!(archives::download, archives::delete))
        .routes(routes!(archives::of_package))
        .routes(routes!(about::version))
        .routes(routes!(about::cells))
        .route_layer(middleware::from_fn(finish_changes))
        .route_layer(middleware::from_fn(unknown::refuse_query))
        // These end when their caller leaves.
        .routes(routes!(logs::read))
        .routes(routes!(usage::of_tenant))
        .routes(routes!(invoke::invoke))
        .routes(routes!(invoke::test))
        .routes(routes!(functions::load::load))
        .routes(routes!(lint::lint))
        .split_for_parts();
    let api = api.route("/openapi.json", openapi::serve(description)).method_not_allowed_fallback(wrong_method);
    Routes::new()
        .nest(BASE, api)
        .fallback(async || {
            ApiError::new(
                ErrorCode::UnknownPath,
                "no such path; the API is under /console/api, and functions under /fn",
            )
        })
        .layer(middleware::from_fn(seats::keep))
        .layer(middleware::map_response(keep_private))
}

#[derive(Serialize, ToSchema)]
struct Deleted {
    deleted: bool,
    name: String,
}

impl Deleted {
    fn named(name: String) -> axum::Json<Self> {
        axum::Json(Self { deleted: true, name })
    }
}

pub async fn wrong_method(method: Method) -> ApiError {
    ApiError::new(ErrorCode::MethodNotAllowed, format!("this path does not take {method}; see the Allow header"))
}

/// A change runs to its end even if its client leaves.
pub async fn finish_changes(request: Request, next: Next) -> Response {
    if request.method().is_safe() {
        return next.run(request).await;
    }
    let seat = request.extensions().get::<Seat>().cloned();
    let finished = tokio::spawn(meitner_telemetry::in_this_request(async { (next.run(request).await, seat).0 })).await;
    finished.map_err(|error| ApiError::new(ErrorCode::Internal, error)).into_response()
}

pub async fn keep_private(mut response: Response) -> Response {
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
