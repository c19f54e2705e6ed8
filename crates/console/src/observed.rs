//! A request to one of the console's APIs in the metrics, and as a span.

use std::time::Instant;

use axum::Router;
use axum::extract::{MatchedPath, Request};
use axum::middleware::{self, Next};
use axum::response::Response;
use http::StatusCode;
use meitner_telemetry::{Attribute, CLIENT_LEFT, METRICS, Span, method_name};

pub fn observed(routes: Router) -> Router {
    routes.layer(middleware::from_fn(observe))
}

/// It is recorded when dropped, so also if the client leaves first.
struct Observed {
    began: Instant,
    /// The template, so nothing of the client's.
    route: Option<MatchedPath>,
    method: &'static str,
    status: u16,
    span: Option<Span>,
}

async fn observe(request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let method = method_name(request.method());
    let template = route.as_ref().map(MatchedPath::as_str);
    let span = template.and_then(|route| Span::begin(request.headers(), false, || format!("{method} {route}")));
    let mut observed = Observed { began: Instant::now(), route, method, status: CLIENT_LEFT, span };
    let response = match &observed.span {
        Some(span) => span.around(next.run(request)).await,
        None => next.run(request).await,
    };
    observed.status = response.status().as_u16();
    response
}

impl Drop for Observed {
    fn drop(&mut self) {
        let route = self.route.as_ref().map_or("", MatchedPath::as_str);
        let is_an_operation = self.route.is_some() && self.status != StatusCode::METHOD_NOT_ALLOWED;
        let (counted_route, counted_method) = if is_an_operation { (route, self.method) } else { ("OTHER", "OTHER") };
        METRICS.count_api_request(counted_route, counted_method, self.status, self.began.elapsed());
        if let Some(span) = &self.span {
            span.describe(|| {
                [Attribute::new("http.route", route.to_owned()), Attribute::new("http.request.method", self.method)]
            });
            span.end(self.status, None);
        }
    }
}
