//! The admin port: health, metrics, the tenant registry, and beside a console the operator's API.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use axum::extract::{Path, Request};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Extension, Json};
use http::header::CONTENT_TYPE;
use meitner_api::ErrorCode;
use meitner_console::{Console, OPERATOR_PATH, StorageMetrics};
use meitner_pages::Site;
use meitner_router::{HttpError, Router};
use meitner_telemetry::METRICS;
use meitner_tenancy::Registry;
use meitner_triggers::kafka;
use prometheus_client::encoding::text;
use tower_service::Service;

use crate::http::Handler;
use crate::process::Footprint;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Whether the role is ready for traffic.
#[derive(Clone, Default)]
pub struct Readiness(Arc<AtomicBool>);

impl Readiness {
    pub fn set(&self, is_ready: bool) {
        self.0.store(is_ready, Ordering::Relaxed);
    }
}

/// The console of this process, once it has one.
pub type Operated = Arc<OnceLock<Arc<Console>>>;

/// The extension of a request from someone who may not learn the names of tenants and their functions.
#[derive(Clone, Copy)]
pub struct Stranger;

pub fn handler(
    registry: Arc<Registry>,
    router: &Router,
    queues: kafka::Metrics,
    readiness: Readiness,
    console: Operated,
) -> impl Handler + use<> {
    let mut metrics = prometheus_client::registry::Registry::default();
    metrics.register_collector(Box::new(Footprint));
    METRICS.export(&mut metrics);
    registry.export_metrics(&mut metrics);
    metrics.register_collector(Box::new(StorageMetrics(console.clone())));
    let (calls, mut of_queues) = (router.metrics(), prometheus_client::registry::Registry::default());
    of_queues.register_collector(Box::new(queues));
    let ready = async move || {
        readiness.0.load(Ordering::Relaxed).then_some("ok\n").ok_or_else(|| HttpError::unavailable("not ready"))
    };
    let (metrics, of_queues, for_summary) = (Arc::new(metrics), Arc::new(of_queues), registry.clone());
    let encode = async move |stranger: Option<Extension<Stranger>>| {
        let failed = |error: std::fmt::Error| HttpError::new(ErrorCode::Internal, error);
        let mut body = String::new();
        if stranger.is_none() {
            body = calls.to_string();
            text::encode_registry(&mut body, &of_queues).map_err(failed)?;
        }
        text::encode(&mut body, &metrics).map_err(failed)?;
        Ok::<_, HttpError>(([(CONTENT_TYPE, OPENMETRICS)], body))
    };
    let record = async move |Path(name): Path<String>, stranger: Option<Extension<Stranger>>| {
        if stranger.is_some() {
            return Err(HttpError::new(ErrorCode::Unauthenticated, "this needs the metrics token, or a port-forward"));
        }
        registry.record(&name).map(Json).ok_or_else(|| HttpError::not_found("there is no such tenant"))
    };
    let mut routes = axum::Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(encode))
        .route("/debug/tenants", get(async move || Json(for_summary.summary())))
        .route("/debug/tenants/{name}", get(record))
        .method_not_allowed_fallback(async || HttpError::new(ErrorCode::MethodNotAllowed, "this path takes only GET"))
        .fallback(async || HttpError::not_found("no such path; try /healthz, /readyz, /metrics or /debug/tenants"));
    move |request: Request| async move {
        if let Some(page) = console.get().and_then(|_| Site::Operator.serve(&request)) {
            return page;
        }
        match console.get().filter(|_| request.uri().path().starts_with(OPERATOR_PATH)) {
            Some(console) => console.serve_operator(request).await,
            None => routes.call(request).await.into_response(),
        }
    }
}
