//! The admin port: health, metrics and the tenant registry. It only reads.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Request};
use axum::response::IntoResponse;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use meitner_router::HttpError;
use meitner_tenancy::Registry;
use prometheus_client::encoding::text;
use tower_service::Service;

use crate::http::Handler;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn handler(registry: Arc<Registry>, mut metrics: prometheus_client::registry::Registry) -> impl Handler {
    registry.export_metrics(&mut metrics);
    let (metrics, for_summary) = (Arc::new(metrics), registry.clone());
    let encode = async move || {
        let mut body = String::new();
        text::encode(&mut body, &metrics).map_err(|error| HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
        Ok::<_, HttpError>(([(CONTENT_TYPE, OPENMETRICS)], body))
    };
    let record = async move |Path(name): Path<String>| {
        registry.record(&name).map(Json).ok_or_else(|| HttpError::not_found("there is no such tenant"))
    };
    let mut routes = axum::Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async || "ok\n"))
        .route("/metrics", get(encode))
        .route("/debug/tenants", get(async move || Json(for_summary.summary())))
        .route("/debug/tenants/{name}", get(record))
        .method_not_allowed_fallback(async || {
            HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "this path takes only GET")
        })
        .fallback(async || HttpError::not_found("no such path; try /healthz, /readyz, /metrics or /debug/tenants"));
    move |request: Request| async move { routes.call(request).await.into_response() }
}
