//! The admin port: health, metrics, profiles, the tenant registry, and beside a console the operator's API and page.
//!
//! It does not know the mode, or who may connect. Whoever serves it marks requests as [`Anonymous`].

mod profiles;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json};
use http::header::CONTENT_TYPE;
use meitner_api::ErrorCode;
use meitner_api::operator::OPERATOR_PATH;
use meitner_console::{Console, StorageMetrics};
use meitner_pages::Site;
use meitner_process::Footprint;
use meitner_router::{HttpError, Router};
use meitner_server::Handler;
use meitner_telemetry::METRICS;
use meitner_tenancy::Registry;
use meitner_triggers::kafka;
use prometheus_client::encoding::text;
use prometheus_client::registry::Registry as MetricRegistry;
use tower_service::Service;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The extension of a request from someone who may not learn the names of tenants and their functions.
#[derive(Clone, Copy)]
pub struct Anonymous;

/// What a process tells its admin port. The port answers before the rest of the process has started.
#[derive(Clone, Default)]
pub struct Admin {
    /// For the process's Kafka triggers to record in.
    pub queue_metrics: kafka::Metrics,
    is_ready: Arc<AtomicBool>,
    console: Arc<OnceLock<Arc<Console>>>,
}

impl Admin {
    /// Says whether the process is ready for traffic. At first it is not.
    pub fn set_ready(&self, is_ready: bool) {
        self.is_ready.store(is_ready, Ordering::Relaxed);
    }

    /// Adds the operator's API and page, and the metrics of the archives. A process has at most one console.
    pub fn set_console(&self, console: Arc<Console>) {
        self.console.get_or_init(|| console);
    }

    pub fn handler(&self, registry: Arc<Registry>, router: &Router) -> impl Handler + use<> {
        let mut general = MetricRegistry::default();
        general.register_collector(Box::new(Footprint));
        METRICS.export(&mut general);
        registry.export_metrics(&mut general);
        general.register_collector(Box::new(StorageMetrics(self.console.clone())));
        let mut queues = MetricRegistry::default();
        queues.register_collector(Box::new(self.queue_metrics.clone()));
        let metrics = Metrics { calls: router.metrics(), queues, general };

        let mut routes = routes().with_state(Arc::new(Sources { admin: self.clone(), registry, metrics }));
        let console = self.console.clone();
        move |request: Request| async move {
            if let Some(console) = console.get() {
                if let Some(page) = Site::Operator.serve(&request) {
                    return page;
                }
                if request.uri().path().starts_with(OPERATOR_PATH) {
                    return console.serve_operator(request).await;
                }
            }
            routes.call(request).await.into_response()
        }
    }
}

/// What the answers are made from.
struct Sources {
    admin: Admin,
    registry: Arc<Registry>,
    metrics: Metrics,
}

struct Metrics {
    /// These two name tenants and functions.
    calls: meitner_router::Metrics,
    queues: MetricRegistry,
    general: MetricRegistry,
}

impl Metrics {
    fn encode(&self, may_show_names: bool) -> Result<String, std::fmt::Error> {
        let mut body = String::new();
        if may_show_names {
            body = self.calls.to_string();
            text::encode_registry(&mut body, &self.queues)?;
        }
        text::encode(&mut body, &self.general)?;
        Ok(body)
    }
}

fn routes() -> axum::Router<Arc<Sources>> {
    let unknown_path =
        "no such path; try /healthz, /readyz, /metrics, /debug/tenants, /debug/pprof/profile or /debug/pprof/heap";
    axum::Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .route("/debug/tenants", get(tenant_summary))
        .route("/debug/tenants/{name}", get(tenant_record))
        .route("/debug/pprof/profile", get(profiles::cpu))
        .route("/debug/pprof/heap", get(profiles::heap))
        .method_not_allowed_fallback(async || HttpError::new(ErrorCode::MethodNotAllowed, "this path takes only GET"))
        .fallback(async move || HttpError::new(ErrorCode::UnknownPath, unknown_path))
}

async fn readiness(State(sources): State<Arc<Sources>>) -> Result<&'static str, HttpError> {
    if sources.admin.is_ready.load(Ordering::Relaxed) { Ok("ok\n") } else { Err(HttpError::unavailable("not ready")) }
}

async fn metrics(
    State(sources): State<Arc<Sources>>,
    anonymous: Option<Extension<Anonymous>>,
) -> Result<Response, HttpError> {
    let body =
        sources.metrics.encode(anonymous.is_none()).map_err(|error| HttpError::new(ErrorCode::Internal, error))?;
    Ok(([(CONTENT_TYPE, OPENMETRICS)], body).into_response())
}

async fn tenant_summary(State(sources): State<Arc<Sources>>) -> Response {
    Json(sources.registry.summary()).into_response()
}

async fn tenant_record(
    State(sources): State<Arc<Sources>>,
    Path(name): Path<String>,
    anonymous: Option<Extension<Anonymous>>,
) -> Result<Response, HttpError> {
    refuse_anonymous(anonymous)?;
    let record = sources.registry.record(&name).ok_or_else(|| HttpError::not_found("there is no such tenant"))?;
    Ok(Json(record).into_response())
}

fn refuse_anonymous(anonymous: Option<Extension<Anonymous>>) -> Result<(), HttpError> {
    match anonymous {
        Some(_) => Err(HttpError::new(ErrorCode::Unauthenticated, "this needs the metrics token, or a port-forward")),
        None => Ok(()),
    }
}
