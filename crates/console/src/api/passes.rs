//! The entrance for those who have rights in a cluster, and no token. They come through the API server's proxy, which
//! does not say who they are.
//!
//! Whoever can create a Package in a namespace can run code there. Such a user creates one that is named after the
//! hash of a secret, and trades the secret for a pass. Those who can only read Packages learn nothing from the name.
//! A pass opens the namespace's code, data, calls and logs for a few minutes, and only at this entrance. It changes no Function
//! or route: a deploy is answered with the writes to make.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{delete, get, post, put};
use axum::{Json, Router};
use jiff::{SignedDuration, Timestamp};
use meitner_api::ErrorCode;
use meitner_api::passes::{Pass, PassRequest};
use meitner_api::tools::MCP_PATH;
use meitner_resources::{Object, labels, pass};
use meitner_tenancy::Tenant;
use meitner_wire::Key;

use super::functions::{deploy, invoke, load, versions};
use meitner_api::access::Role;
use meitner_membership::Rights;

use super::{
    BASE, Caller, Credential, Services, about, archives, guard, invocations, keys, logs, tools, topics, volumes,
};
use crate::limits::hold_permit;
use crate::request::Fields;
use crate::request::layers::keep_private;
use crate::request::unknown::refuse_query;
use crate::{ApiError, Result};

pub const LIFETIME: SignedDuration = SignedDuration::from_mins(5);
/// For the watch to bring the Package.
const PROOF_WAIT: Duration = Duration::from_secs(5);
const MAX_REQUEST_BYTES: u64 = 1024;

pub fn routes(services: Arc<Services>) -> Router {
    let api = Router::new()
        .route("/archives", get(archives::list).post(archives::upload))
        .route("/archives/{id}", get(archives::download).delete(archives::delete))
        .route("/packages/{name}/{part}", get(archives::of_package))
        .route("/functions/{name}", put(deploy::plan))
        .route("/functions/{name}/load", post(load::load))
        .route("/functions/{name}/test", post(invoke::test))
        .route("/functions/{name}/logs", get(logs::read))
        .route("/functions/{name}/versions", get(versions::list))
        .route("/functions/{name}/versions/{version}/code", get(versions::code))
        .route("/functions/{name}/versions/{version}/diff", get(versions::diff))
        .route("/invocations", get(invocations::list))
        .route("/invocations/{id}", get(invocations::describe))
        .route("/dead-letters", get(invocations::dead_letters))
        .route("/dead-letters/redrive", post(invocations::redrive))
        .route("/dead-letters/purge", post(invocations::purge))
        .route("/topics/{name}", get(topics::peek).post(topics::publish))
        .route("/keyspaces", get(keys::keyspaces))
        .route("/keyspaces/{name}", delete(keys::clear))
        .route("/keyspaces/{name}/keys", get(keys::list))
        .route("/keyspaces/{name}/value", get(keys::get))
        .route("/keyspaces/{name}/set", post(keys::set))
        .route("/keyspaces/{name}/delete", post(keys::delete))
        .route("/volumes", get(volumes::list))
        .route("/volumes/{name}", get(volumes::describe))
        .route("/volumes/{name}/files", get(volumes::download))
        .route(MCP_PATH, post(tools::serve))
        .route_layer(middleware::from_fn(refuse_query))
        .route_layer(middleware::from_fn_with_state(services.clone(), admit))
        .route("/passes", post(issue))
        .route("/version", get(about::version_for_anyone));
    let elsewhere = async || {
        ApiError::new(
            ErrorCode::UnknownPath,
            "a pass opens only archives, data, calls and logs; the rest needs a token",
        )
    };
    Router::new()
        .nest(BASE, api)
        .fallback(elsewhere)
        .layer(middleware::from_fn(hold_permit))
        .layer(middleware::map_response(keep_private))
        .with_state(services)
}

fn pass_for(key: &Key, tenant: &Tenant, until: i64) -> String {
    let proof = key.seed(&format!("pass {} {until}", tenant.uid));
    format!("{}.{until}.{}", tenant.name, hex::encode(proof))
}

async fn issue(
    State(services): State<Arc<Services>>,
    Fields(PassRequest { namespace, secret }): Fields<PassRequest, MAX_REQUEST_BYTES>,
) -> Result<Json<Pass>> {
    let name = pass::proof_name(&secret);
    let arrival = services.catalog.packages.wait_for(&namespace, &name, |package| package.is_some());
    let proof = tokio::time::timeout(PROOF_WAIT, arrival).await.ok().flatten();
    if !proof.is_some_and(|proof| pass::is_fresh_proof(proof.as_ref(), Timestamp::now())) {
        return Err(ApiError::unauthenticated("that namespace has no new Package that is named after this secret"));
    }
    if let Some(tenant) = services.router.table.tenant(&namespace) {
        let until = Timestamp::now() + LIFETIME;
        return Ok(Json(Pass { pass: pass_for(&services.keys.current(), &tenant, until.as_second()) }));
    }
    let stored = services.catalog.namespaces.get("", &namespace);
    if stored.is_some_and(|stored| stored.label(labels::MANAGED) == Some("true")) {
        return Err(ApiError::unavailable("the tenant is not ready; try again"));
    }
    let message = format!("namespace {namespace} is not a tenant; have it labelled {}=true", labels::MANAGED);
    Err(ApiError::new(ErrorCode::Forbidden, message))
}

/// The tenant that a pass opens, if it is genuine and has not expired.
fn tenant_of(services: &Services, pass: &str) -> Option<Arc<Tenant>> {
    let mut parts = pass.split('.');
    let tenant = services.router.table.tenant(parts.next()?)?;
    let until = parts.next()?.parse().ok()?;
    let is_genuine = services.keys.has_made(pass, |key| pass_for(key, &tenant, until));
    (is_genuine && Timestamp::now().as_second() < until).then_some(tenant)
}

async fn admit(State(services): State<Arc<Services>>, request: Request, next: Next) -> Result<Response> {
    let (mut request, body) = request.into_parts();
    let pass = request.headers.remove(pass::HEADER);
    let tenant = pass.and_then(|pass| tenant_of(&services, pass.to_str().ok()?));
    let tenant = tenant.ok_or_else(|| ApiError::unauthenticated("the pass is missing, wrong or expired"))?;
    let namespace = services.catalog.namespaces.get("", &tenant.name).unwrap_or_default();
    guard::admit(&services, &namespace, &request, false)?;
    // What a pass may do is decided by the routes above, and by the cluster.
    let rights = Rights::of_role(Role::Developer);
    request.extensions.insert(Caller { services, credential: Credential::Pass, tenant, rights, note: Arc::default() });
    Ok(next.run(Request::from_parts(request, body)).await)
}
