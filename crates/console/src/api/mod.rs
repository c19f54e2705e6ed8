//! `/console/api`. Every error, from any layer, is an [`ErrorBody`](meitner_api::ErrorBody).

mod about;
mod archives;
mod audit;
mod caller;
mod domains;
mod form;
mod functions;
mod given_secrets;
mod guard;
mod invocations;
mod keys;
mod lint;
mod listing;
mod lists;
mod logs;
mod members;
mod openapi;
pub mod passes;
mod reach;
mod resources;
mod rules;
mod schedules;
mod secrets;
mod services;
mod sign_in;
mod status;
pub mod tokens;
mod tools;
mod topics;
mod usage;
mod volumes;

use std::sync::Arc;

use axum::routing::any;
use axum::{Router, middleware};
pub(crate) use caller::{Caller, Credential};
use meitner_api::ErrorCode;
use meitner_api::tools::MCP_PATH;
pub use services::{Services, Settings};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::ApiError;
use crate::limits::hold_permit;
use crate::observed::observed;
use crate::request::layers::{finish_changes, keep_private, wrong_method};
use crate::request::unknown::refuse_query;

const BASE: &str = "/console/api";

/// Each route is served and described from the same declaration. `rules` says who may use it.
pub fn routes(services: Arc<Services>) -> Router {
    let guard = middleware::from_fn_with_state(services.clone(), guard::guard);
    let changes = changes().route_layer(guard.clone()).route_layer(middleware::from_fn(finish_changes));
    let (api, description) = changes.merge(until_caller_leaves().route_layer(guard)).split_for_parts();
    let api = api.route("/openapi.json", openapi::serve(description)).method_not_allowed_fallback(wrong_method);
    // For `meitner mcp`, which finds it there with a pass too.
    let api = api.route(MCP_PATH, any(tools::for_token));
    let unknown_path = "no such path; the API is under /console/api, and functions under /fn";
    let routes = Router::new()
        .nest(BASE, api)
        .route(MCP_PATH, any(tools::for_token))
        .fallback(async move || ApiError::new(ErrorCode::UnknownPath, unknown_path))
        .layer(middleware::from_fn(hold_permit))
        .layer(middleware::map_response(keep_private))
        .with_state(services);
    observed(routes)
}

/// A change among these runs to its end even if its caller leaves.
fn changes() -> OpenApiRouter<Arc<Services>> {
    use functions::{create, delete, deploy, describe, settings, update, versions};

    OpenApiRouter::new()
        .routes(routes!(sign_in::options, sign_in::check))
        .routes(routes!(sign_in::authorize))
        .routes(routes!(sign_in::sessions, sign_in::begin))
        .routes(routes!(sign_in::end))
        .routes(routes!(status::me))
        .routes(routes!(status::status))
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
        .routes(routes!(versions::promote))
        .routes(routes!(invocations::list))
        .routes(routes!(invocations::describe))
        .routes(routes!(invocations::dead_letters))
        .routes(routes!(invocations::redrive))
        .routes(routes!(invocations::purge))
        .routes(routes!(topics::peek, topics::publish))
        .routes(routes!(keys::keyspaces))
        .routes(routes!(keys::clear))
        .routes(routes!(keys::list))
        .routes(routes!(keys::get))
        .routes(routes!(keys::set))
        .routes(routes!(keys::delete))
        .routes(routes!(volumes::list, volumes::create))
        .routes(routes!(volumes::describe, volumes::grow, volumes::delete))
        .routes(routes!(lists::time_triggers, schedules::create))
        .routes(routes!(schedules::describe, schedules::update, schedules::delete))
        .routes(routes!(schedules::runs))
        .routes(routes!(secrets::list, secrets::create))
        .routes(routes!(secrets::describe, secrets::replace, secrets::patch, secrets::delete))
        .routes(routes!(tokens::list, tokens::create))
        .routes(routes!(tokens::revoke))
        .routes(routes!(members::list, members::add))
        .routes(routes!(members::change, members::remove))
        .routes(routes!(domains::list, domains::add))
        .routes(routes!(domains::describe, domains::remove))
        .routes(routes!(domains::verify))
        .routes(routes!(audit::list))
        .routes(routes!(resources::list, resources::create))
        .routes(routes!(resources::get, resources::replace, resources::delete))
        .routes(routes!(archives::list, archives::upload))
        .routes(routes!(archives::download, archives::delete))
        .routes(routes!(archives::of_package))
        .routes(routes!(about::version))
        .routes(routes!(about::cells))
        .route_layer(middleware::from_fn(refuse_query))
}

fn until_caller_leaves() -> OpenApiRouter<Arc<Services>> {
    use functions::invoke;

    OpenApiRouter::new()
        .routes(routes!(logs::read))
        .routes(routes!(usage::report))
        .routes(routes!(volumes::download))
        .routes(routes!(invoke::invoke))
        .routes(routes!(invoke::test))
        .routes(routes!(functions::load::load))
        .routes(routes!(lint::lint))
}
