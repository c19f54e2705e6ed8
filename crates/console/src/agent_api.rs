//! The API for agents. A cell's token opens its own tenant's packages and what its functions mount, and takes their logs.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Request};
use axum::middleware;
use axum::response::Response;
use axum::routing::{get, post};
use http::StatusCode;
use http::request::Parts;
use meitner_cells::Scope;
use meitner_deploy::staged_function;
use meitner_records::Owner;
use meitner_resources::{
    ByteString, ConfigMap, Function, FunctionSpec, FunctionVersion, Namespace, Object, Package, Secret,
};
use meitner_router::read_body;
use meitner_wire::logs::LOGS_PATH;
use meitner_wire::{CONFIG_MAPS_PATH, FileContent, Files, OF_A_VERSION, PACKAGES_PATH, SECRETS_PATH};
use subtle::ConstantTimeEq;

use crate::answers::{SMALL_BYTES, as_json};
use crate::api::extract::MAX_JSON_BYTES;
use crate::identity::{bearer, refused};
use crate::{ApiError, Platform, Result, Routes, seats};

pub fn routes() -> Routes {
    Routes::new()
        .route(&format!("{PACKAGES_PATH}{{name}}"), get(package))
        .route(&format!("{SECRETS_PATH}{{name}}"), get(secret))
        .route(&format!("{CONFIG_MAPS_PATH}{{name}}"), get(config_map))
        .route(LOGS_PATH, post(logs))
        .layer(middleware::from_fn(seats::keep))
}

struct Agent {
    platform: Arc<Platform>,
    namespace: Arc<Namespace>,
    scope: Scope,
}

impl FromRequestParts<Arc<Platform>> for Agent {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, platform: &Arc<Platform>) -> Result<Self> {
        let token = bearer(&request.headers).unwrap_or_default();
        let claimed = Scope::claimed_by(token)
            .and_then(|(scope, name)| Some((scope, platform.catalog.namespaces.get("", name)?)));
        let proven = claimed.filter(|(scope, namespace)| {
            scope.token(&platform.key, namespace.name(), namespace.uid()).as_bytes().ct_eq(token.as_bytes()).into()
        });
        let (scope, namespace) = proven.ok_or_else(|| refused("the cell's token is not that of a tenant"))?;
        platform.limits.agents.wait(namespace.name(), request).await;
        Ok(Self { platform: platform.clone(), namespace, scope })
    }
}

impl Agent {
    /// Apart from the tenant's own, so that answers which it leaves unread keep none of its functions from loading.
    fn holder(&self) -> String {
        format!("cells of {}", self.namespace.name())
    }

    async fn send(&self, files: &Files) -> Result<Response> {
        let text = serde_json::to_vec(files).map_err(ApiError::unavailable)?;
        if text.len() <= SMALL_BYTES {
            return Ok(as_json(text.into()));
        }
        let share = self.platform.reserve(&self.holder(), text.len() as u64).await.map_err(retried)?;
        Ok(as_json(share.body(text.into())))
    }

    async fn get<T: Object>(&self, name: &str) -> Result<T> {
        self.platform.catalog.store.get(self.namespace.name(), name).await?.ok_or_else(|| missing::<T>(name))
    }

    /// A namespace may hold the secrets of other things than functions.
    async fn mounted<T: Object>(&self, name: &str, names_it: impl Fn(&FunctionSpec) -> bool) -> Result<T> {
        let (catalog, namespace) = (&self.platform.catalog, self.namespace.name());
        let has_it = |function: &str, spec: &FunctionSpec| names_it(spec) && self.scope.covers(function, spec);
        // A trial needs what the staged deploy names.
        let function_has_it = |function: &Function| {
            has_it(function.name(), &function.spec)
                || staged_function(catalog, function).is_some_and(|staged| has_it(function.name(), &staged.spec))
        };
        let is_named = catalog.functions.list(namespace).iter().any(|function| function_has_it(function))
            || catalog.versions.list(namespace).iter().any(|it| has_it(&it.spec.function_name, &it.spec.snapshot))
            // The router that sent the call may be ahead of this catalog.
            || catalog.store.list::<Function>(Some(namespace)).await?.iter().any(function_has_it);
        if is_named { self.get(name).await } else { Err(missing::<T>(name)) }
    }
}

/// An agent takes any 4xx for a fault of the function's.
fn retried(error: ApiError) -> ApiError {
    if error.code().status() == StatusCode::TOO_MANY_REQUESTS { ApiError::unavailable(error) } else { error }
}

fn missing<T: Object>(name: &str) -> ApiError {
    ApiError::not_found(format!("its {} {name:.253?} does not exist", T::KIND))
}

fn files(data: Option<BTreeMap<String, ByteString>>) -> Files {
    data.into_iter().flatten().map(|(key, ByteString(bytes))| (key, FileContent(bytes))).collect()
}

async fn package(agent: Agent, Path(name): Path<String>) -> Result<Response> {
    let package = match name.strip_prefix(OF_A_VERSION) {
        Some(name) => {
            agent.get::<FunctionVersion>(name).await?.to_package(name).ok_or_else(|| missing::<Package>(name))?
        }
        None => agent.get(&name).await?,
    };
    agent
        .platform
        .send_code(&agent.holder(), agent.namespace.uid(), &package, package.deployment())
        .await
        .map_err(retried)
}

async fn secret(agent: Agent, Path(name): Path<String>) -> Result<Response> {
    let secret: Secret = agent.mounted(&name, |spec| spec.secret_names().any(|named| named == name)).await?;
    if !meitner_resources::is_for_tenants(&secret) {
        return Err(ApiError::bad_request(format!("its Secret {name:?} is of a kind that functions may not read")));
    }
    agent.send(&files(secret.data)).await
}

async fn config_map(agent: Agent, Path(name): Path<String>) -> Result<Response> {
    let map: ConfigMap = agent.mounted(&name, |spec| spec.config_map_names().any(|named| named == name)).await?;
    let texts = map.data.into_iter().flatten().map(|(key, text)| (key, FileContent(text.into())));
    agent.send(&texts.chain(files(map.binary_data)).collect()).await
}

async fn logs(Agent { platform, namespace, .. }: Agent, request: Request) -> Result<()> {
    let query = request.uri().query().unwrap_or_default().to_owned();
    let lines = serde_json::from_slice(&read_body(request.into_body(), MAX_JSON_BYTES).await?);
    platform
        .take_lines(Owner::new(namespace.name(), namespace.uid()), &query, lines.map_err(ApiError::bad_request)?)
        .await
}
