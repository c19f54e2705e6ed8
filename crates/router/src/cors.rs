//! Answers preflights, and marks responses, for the routes that have a `corsConfig`.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS,
    ACCESS_CONTROL_REQUEST_METHOD, ORIGIN, VARY,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use meitner_api::ErrorCode;
use meitner_resources::cors::ANY;
use meitner_resources::{CorsConfig, HTTPTrigger};

use crate::{HttpError, Matched, Miss};

/// One request to a route that has a `corsConfig`.
pub struct Cors {
    trigger: Arc<HTTPTrigger>,
    origin: Option<HeaderValue>,
}

/// The answer to a preflight, if this is one and its route has a `corsConfig`. `find` looks up the route for a method.
///
/// It comes before any check of the caller, because a browser sends no credentials with it.
pub fn preflight(
    method: &Method,
    headers: &HeaderMap,
    find: impl Fn(&Method) -> Result<Matched, Miss>,
) -> Option<Response> {
    if method != Method::OPTIONS || !headers.contains_key(ORIGIN) {
        return None;
    }
    let wanted = Method::from_bytes(headers.get(ACCESS_CONTROL_REQUEST_METHOD)?.as_bytes()).ok()?;
    let matched = match find(&wanted) {
        // The browser then learns that the method is not among those allowed.
        Err(Miss::Method { allow, .. }) => find(&allow.split(',').next()?.parse().ok()?),
        found => found,
    };
    Cors::of(&matched.ok()?, headers)?.answer(headers)
}

impl Cors {
    pub fn of(matched: &Matched, request: &HeaderMap) -> Option<Self> {
        let trigger = matched.cors_trigger.clone()?;
        Some(Self { trigger, origin: request.get(ORIGIN).cloned() })
    }

    fn config(&self) -> Option<&CorsConfig> {
        self.trigger.spec.cors_config.as_deref()
    }

    /// What `Access-Control-Allow-Origin` is to be, unless the origin is refused.
    fn allowed_origin(&self, config: &CorsConfig) -> Option<HeaderValue> {
        if config.origins().iter().any(|allowed| allowed == ANY) {
            return Some(HeaderValue::from_static(ANY));
        }
        self.origin.clone().filter(|origin| config.origins().iter().any(|allowed| origin == allowed))
    }

    fn answer(&self, request: &HeaderMap) -> Option<Response> {
        let config = self.config()?;
        if self.allowed_origin(config).is_none() {
            let mut refusal =
                HttpError::new(ErrorCode::Forbidden, "this origin may not call this route").into_response();
            self.mark(refusal.headers_mut());
            return Some(refusal);
        }
        let mut response = StatusCode::NO_CONTENT.into_response();
        let headers = response.headers_mut();
        self.mark(headers);
        match config.allow_methods.as_deref() {
            Some(methods @ [_, ..]) => put(headers, ACCESS_CONTROL_ALLOW_METHODS, methods.join(", ")),
            _ => put(
                headers,
                ACCESS_CONTROL_ALLOW_METHODS,
                self.trigger.spec.all_methods().collect::<Vec<_>>().join(", "),
            ),
        }
        let names = config.allow_headers.as_deref().unwrap_or_default();
        // To a browser `*` covers neither `Authorization` nor a request with credentials.
        if names.iter().any(|name| name == ANY) {
            let asked = request.get(ACCESS_CONTROL_REQUEST_HEADERS).and_then(|list| list.to_str().ok());
            put(headers, ACCESS_CONTROL_ALLOW_HEADERS, asked.unwrap_or_default().into());
            headers.append(VARY, HeaderValue::from_static("Access-Control-Request-Headers"));
        } else {
            put(headers, ACCESS_CONTROL_ALLOW_HEADERS, names.join(", "));
        }
        if let Some(seconds) = config.max_age_seconds() {
            headers.insert(ACCESS_CONTROL_MAX_AGE, seconds.into());
        }
        Some(response)
    }

    /// The setting has the last word, so the function's own headers of this kind are dropped.
    pub fn mark(&self, response: &mut HeaderMap) {
        let Some(config) = self.config() else { return };
        for name in [ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_ALLOW_CREDENTIALS] {
            response.remove(name);
        }
        let allowed = self.allowed_origin(config);
        if allowed.as_ref().is_none_or(|origin| origin != ANY) {
            let _ = response.try_append(VARY, HeaderValue::from_static("Origin"));
        }
        let Some(origin) = allowed else { return };
        let _ = response.try_insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        if config.allows_credentials() {
            put(response, ACCESS_CONTROL_ALLOW_CREDENTIALS, "true".into());
        }
        put(response, ACCESS_CONTROL_EXPOSE_HEADERS, config.expose_headers.as_deref().unwrap_or_default().join(", "));
    }
}

/// Nothing, for an empty value.
fn put(headers: &mut HeaderMap, name: HeaderName, value: String) {
    if let Some(value) = HeaderValue::try_from(value).ok().filter(|value| !value.is_empty()) {
        let _ = headers.try_insert(name, value);
    }
}

/// Marks an answer, the platform's own errors included, so that a page can read them.
pub fn marked(cors: Option<Cors>, answer: impl IntoResponse) -> Response {
    let mut response = answer.into_response();
    if let Some(cors) = cors {
        cors.mark(response.headers_mut());
    }
    response
}
