//! The API for agents. A cell's token opens its own tenant's packages and what its functions mount, and takes their logs.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, RawQuery, Request};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use http::request::Parts;
use meitner_api::ErrorCode;
use meitner_cells::Scope;
use meitner_deploy::staged_function;
use meitner_identity::bearer;
use meitner_logs::{LogStore, sanitize};
use meitner_records::{Owner, Records};
use meitner_resources::{
    ByteString, ConfigMap, Content, Function, FunctionSpec, FunctionVersion, Namespace, Object, Package, Secret, volume,
};
use meitner_router::read_body;
use meitner_store::Catalog;
use meitner_volumes::Volumes;
use meitner_wire::logs::{BatchId, LOGS_PATH, RESENT};
use meitner_wire::{
    CODE_PART, CONFIG_MAPS_PATH, FileContent, Files, Keyring, LAYER_HEADER, LAYER_PART, OF_A_VERSION, OPTIONAL,
    PACKAGES_PATH, SECRETS_PATH, VOLUMES_PATH, VolumeFacts,
};

use crate::answers::{Budget, CodeSender, SMALL_BYTES, as_json};
use crate::limits::{ConcurrencyLimit, hold_permit};
use crate::request::MAX_JSON_BYTES;
use crate::{ApiError, Result};

/// Of one tenant's agents. Each may hold a whole package.
const REQUESTS_AT_ONCE: usize = 4;

pub struct AgentApi {
    pub catalog: Catalog,
    pub keys: Keyring,
    pub code: CodeSender,
    pub budget: Budget,
    pub logs: Arc<LogStore>,
    pub volumes: Arc<Volumes>,
    pub records: Arc<Records>,
    pub requests: ConcurrencyLimit<REQUESTS_AT_ONCE>,
}

impl AgentApi {
    /// The tenant that a cell's token is of, and what it opens there.
    pub fn identify(&self, token: &str) -> Result<(Arc<Namespace>, Scope)> {
        let find = || {
            let (scope, name) = Scope::claimed_by(token)?;
            let namespace = self.catalog.namespaces.get("", name)?;
            let is_genuine = self.keys.has_made(token, |key| scope.token(key, namespace.name(), namespace.uid()));
            is_genuine.then_some((namespace, scope))
        };
        find().ok_or_else(|| ApiError::unauthenticated("the cell's token is not that of a tenant"))
    }
}

pub fn routes(api: Arc<AgentApi>) -> Router {
    Router::new()
        .route(&format!("{PACKAGES_PATH}{{name}}"), get(package))
        .route(&format!("{SECRETS_PATH}{{name}}"), get(secret))
        .route(&format!("{CONFIG_MAPS_PATH}{{name}}"), get(config_map))
        .route(&format!("{VOLUMES_PATH}{{name}}"), get(volume))
        .route(LOGS_PATH, post(logs))
        .layer(middleware::from_fn(hold_permit))
        .with_state(api)
}

/// An agent whose token is good.
struct Agent {
    api: Arc<AgentApi>,
    namespace: Arc<Namespace>,
    scope: Scope,
}

impl FromRequestParts<Arc<AgentApi>> for Agent {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, api: &Arc<AgentApi>) -> Result<Self> {
        let (namespace, scope) = api.identify(bearer(&request.headers).unwrap_or_default())?;
        api.requests.acquire(namespace.name(), request).await;
        Ok(Self { api: api.clone(), namespace, scope })
    }
}

impl Agent {
    /// Apart from the tenant's own, so that answers which it leaves unread keep none of its functions from loading.
    fn budget_holder(&self) -> String {
        format!("cells of {}", self.namespace.name())
    }

    async fn send(&self, files: &Files) -> Result<Response> {
        let text = serde_json::to_vec(files).map_err(ApiError::unavailable)?;
        if text.len() <= SMALL_BYTES {
            return Ok(as_json(text.into()));
        }
        let share = self.api.budget.reserve(&self.budget_holder(), text.len() as u64).await.map_err(as_retryable)?;
        Ok(as_json(share.body(text.into())))
    }

    async fn get<T: Object>(&self, name: &str) -> Result<T> {
        self.api.catalog.store.get(self.namespace.name(), name).await?.ok_or_else(|| missing::<T>(name))
    }

    /// A namespace may hold the secrets of other things than functions. One that is optional and missing is empty.
    async fn mounted<T: Object + Default>(
        &self,
        name: &str,
        RawQuery(query): RawQuery,
        names_it: impl Fn(&FunctionSpec) -> bool,
    ) -> Result<T> {
        let catalog = &self.api.catalog;
        let namespace = self.namespace.name();
        let has_it = |function: &str, spec: &FunctionSpec| names_it(spec) && self.scope.covers(function, spec);
        // A trial needs what the staged deploy names.
        let function_has_it = |function: &Function| {
            has_it(function.name(), &function.spec)
                || staged_function(catalog, function).is_some_and(|staged| has_it(function.name(), &staged.spec))
        };
        let version_has_it = |version: &FunctionVersion| has_it(&version.spec.function_name, &version.spec.snapshot);
        let is_named = catalog.functions.list(namespace).iter().any(|function| function_has_it(function))
            || catalog.versions.list(namespace).iter().any(|version| version_has_it(version))
            // The router that sent the call may be ahead of this catalog.
            || catalog.store.list::<Function>(Some(namespace)).await?.iter().any(function_has_it);
        if !is_named {
            return Err(missing::<T>(name));
        }
        let if_missing = (query.as_deref() == Some(OPTIONAL)).then(T::default);
        catalog.store.get(namespace, name).await?.or(if_missing).ok_or_else(|| missing::<T>(name))
    }
}

/// An agent takes any 4xx for a fault of the function's.
pub fn as_retryable(error: ApiError) -> ApiError {
    if error.code() == ErrorCode::TooManyRequests { ApiError::unavailable(error) } else { error }
}

fn missing<T: Object>(name: &str) -> ApiError {
    ApiError::not_found(format!("its {} {name:.253?} does not exist", T::KIND))
}

fn files(data: Option<BTreeMap<String, ByteString>>) -> Files {
    data.into_iter().flatten().map(|(key, ByteString(bytes))| (key, FileContent(bytes))).collect()
}

async fn package(agent: Agent, Path(name): Path<String>, RawQuery(query): RawQuery) -> Result<Response> {
    let package = match name.strip_prefix(OF_A_VERSION) {
        Some(name) => {
            let version: FunctionVersion = agent.get(name).await?;
            version.to_package(name).ok_or_else(|| missing::<Package>(name))?
        }
        None => agent.get(&name).await?,
    };
    let holder = agent.budget_holder();
    let send = async |content| {
        agent.api.code.of_package(&holder, agent.namespace.uid(), &package, content).await.map_err(as_retryable)
    };
    let (layered, digest) = match (package.spec.layered(), query.as_deref()) {
        (Some(layered), Some(CODE_PART)) => (layered, layered.code),
        (Some(layered), Some(LAYER_PART)) => (layered, layered.layer),
        _ => return send(package.deployment()).await,
    };
    let part = send(Some(Content::Stored(digest))).await?;
    Ok(([(LAYER_HEADER, layered.layer)], part).into_response())
}

async fn secret(agent: Agent, Path(name): Path<String>, query: RawQuery) -> Result<Response> {
    let secret: Secret = agent.mounted(&name, query, |spec| spec.secret_names().any(|named| named == name)).await?;
    if !meitner_resources::is_for_tenants(&secret) {
        return Err(ApiError::bad_request(format!("its Secret {name:?} is of a kind that functions may not read")));
    }
    agent.send(&files(secret.data)).await
}

async fn config_map(agent: Agent, Path(name): Path<String>, query: RawQuery) -> Result<Response> {
    let map: ConfigMap = agent.mounted(&name, query, |spec| spec.config_map_names().any(|named| named == name)).await?;
    let texts = map.data.into_iter().flatten().map(|(key, text)| (key, FileContent(text.into())));
    agent.send(&texts.chain(files(map.binary_data)).collect()).await
}

async fn volume(agent: Agent, Path(name): Path<String>) -> Result<Json<VolumeFacts>> {
    let claim = agent.api.volumes.claim(agent.namespace.name(), &name).await?;
    Ok(Json(VolumeFacts { uid: claim.uid().into(), bytes: volume::bytes(&claim) }))
}

/// Takes an agent's lines, unless it has sent this batch before.
async fn logs(Agent { api, namespace, .. }: Agent, request: Request) -> Result<()> {
    let (head, body) = request.into_parts();
    let body = read_body(body, MAX_JSON_BYTES).await?;
    let lines = serde_json::from_slice(&body).map_err(ApiError::bad_request)?;

    let query = head.uri.query().unwrap_or_default();
    let is_resent = query.ends_with(RESENT);
    if let Some(batch) = BatchId::of_query(query.strip_suffix(RESENT).unwrap_or(query)) {
        let is_new = api.logs.is_new_batch(namespace.uid(), batch, is_resent).await;
        // The cause is not for a tenant's cell.
        if !is_new.map_err(|_| ApiError::unavailable("the ledger is unavailable"))? {
            return Ok(());
        }
    }
    api.records.journal.write(Owner::new(namespace.name(), namespace.uid()), sanitize(lines));
    Ok(())
}
