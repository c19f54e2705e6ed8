//! The entrance for those who have rights in a cluster, and no token. They come through the API server's proxy, which
//! does not say who they are.
//!
//! Whoever can create a Package in a namespace can run code there. Such a user creates one that is named after the
//! hash of a secret, and trades the secret for a pass. Those who can only read Packages learn nothing from the name.
//! A pass opens the namespace's code, calls and logs for a few minutes, and only at this entrance. It changes no Function
//! or route: a deploy is answered with the writes to make.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{get, post, put};
use jiff::{SignedDuration, Timestamp};
use meitner_api::ErrorCode;
use meitner_resources::{Object, labels, pass};
use meitner_tenancy::Tenant;
use serde::Deserialize;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

use super::about::Version;
use super::extract::Fields;
use super::functions::{deploy, invoke, load, versions};
use super::{BASE, archives, invocations, keep_private};
use crate::identity::refused;
use crate::records::logs;
use crate::{ApiError, Platform, Result, Routes};

pub const LIFETIME: SignedDuration = SignedDuration::from_mins(5);
/// For the watch to bring the Package.
const PROOF_WAIT: Duration = Duration::from_secs(5);
const MAX_CLAIM_BYTES: u64 = 1024;

/// On a request whose pass is good. It stands in for a token.
#[derive(Clone)]
pub struct Admitted(pub Arc<Tenant>);

#[derive(Deserialize)]
struct Claim {
    namespace: String,
    secret: String,
}

pub fn routes(platform: &Arc<Platform>) -> Routes {
    let api = Routes::new()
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
        .route_layer(middleware::from_fn(super::unknown::refuse_query))
        .route_layer(middleware::from_fn_with_state(platform.clone(), admit))
        .route("/passes", post(issue))
        .route("/version", get(Version::now));
    let elsewhere = async || ApiError::not_found("a pass opens only archives, calls and logs; the rest needs a token");
    Routes::new()
        .nest(BASE, api)
        .fallback(elsewhere)
        .layer(middleware::from_fn(crate::seats::keep))
        .layer(middleware::map_response(keep_private))
}

fn pass_for(platform: &Platform, tenant: &Tenant, until: i64) -> String {
    let proof = platform.key.seed(&format!("pass {} {until}", tenant.uid));
    format!("{}.{until}.{}", tenant.name, hex::encode(proof))
}

async fn issue(
    State(platform): State<Arc<Platform>>,
    Fields(Claim { namespace, secret }): Fields<Claim, MAX_CLAIM_BYTES>,
) -> Result<Json<Value>> {
    let (catalog, name) = (&platform.catalog, pass::proof_name(&secret));
    let proof = tokio::time::timeout(PROOF_WAIT, catalog.packages.wait_for(&namespace, &name, |it| it.is_some())).await;
    if !proof.ok().flatten().is_some_and(|proof| pass::is_fresh_proof(proof.as_ref(), Timestamp::now())) {
        return Err(refused("that namespace has no new Package that is named after this secret"));
    }
    let is_labelled =
        || catalog.namespaces.get("", &namespace).is_some_and(|it| it.label(labels::MANAGED) == Some("true"));
    match platform.router.table.tenant(&namespace) {
        Some(tenant) => {
            Ok(Json(json!({ "pass": pass_for(&platform, &tenant, (Timestamp::now() + LIFETIME).as_second()) })))
        }
        None if is_labelled() => Err(ApiError::unavailable("the tenant is not ready; try again")),
        None => Err(ApiError::new(
            ErrorCode::Forbidden,
            format!("namespace {namespace} is not a tenant; have it labelled {}=true", labels::MANAGED),
        )),
    }
}

fn holder(platform: &Platform, pass: &str) -> Option<Arc<Tenant>> {
    let mut parts = pass.split('.');
    let (tenant, until) = (platform.router.table.tenant(parts.next()?)?, parts.next()?.parse().ok()?);
    let is_genuine: bool = pass_for(platform, &tenant, until).as_bytes().ct_eq(pass.as_bytes()).into();
    (is_genuine && Timestamp::now().as_second() < until).then_some(tenant)
}

async fn admit(State(platform): State<Arc<Platform>>, mut request: Request, next: Next) -> Result<Response> {
    let pass = request.headers_mut().remove(pass::HEADER);
    let tenant = pass.and_then(|pass| holder(&platform, pass.to_str().ok()?));
    request.extensions_mut().insert(Admitted(tenant.ok_or_else(|| refused("the pass is missing, wrong or expired"))?));
    Ok(next.run(request).await)
}
