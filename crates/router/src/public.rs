//! The router's own ports: the public one, and a private one that also calls any function by its name.

use std::borrow::Cow;
use std::sync::Arc;

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::header::{HOST, LOCATION};
use http::{HeaderMap, Method, StatusCode};
use meitner_resources::{FISSION_VERSION, FunctionReference};
use serde_json::json;

use crate::call::MODE;
use crate::table::{Decoded, INTERNAL};
use crate::{Delivery, HttpError, Login, Miss, Router};

#[derive(Clone)]
pub struct Port {
    router: Arc<Router>,
    login: Option<Arc<Login>>,
    is_private: bool,
}

impl Port {
    pub fn public(router: Arc<Router>, login: Option<Login>) -> Self {
        Self { router, login: login.map(Arc::new), is_private: false }
    }

    /// This port with the internal routes. Only a listener on loopback may serve it.
    pub fn private(&self) -> Self {
        Self { is_private: true, ..self.clone() }
    }

    pub async fn serve(self, request: Request) -> Response {
        self.answer(request).await.into_response()
    }

    async fn answer(&self, mut request: Request) -> Result<Response, HttpError> {
        let (table, uri) = (&self.router.table, request.uri().clone());
        let decoded = Decoded::new(uri.path());
        let path = decoded.path();
        if let Some(cleaned) = path.cleaned() {
            let location = uri.query().map(|query| format!("{cleaned}?{query}")).unwrap_or(cleaned);
            return Ok((StatusCode::MOVED_PERMANENTLY, [(LOCATION, location)]).into_response());
        }
        if let Some(login) = self.login.as_ref().filter(|login| login.path.as_bytes() == path.bytes) {
            return match *request.method() {
                Method::POST => Box::pin(login.issue(request)).await,
                _ => Err(Miss::Method { allow: "POST".into(), is_public: true }.into()),
            };
        }
        let found = match self.is_private.then(|| path.split_first()).flatten() {
            Some((INTERNAL, rest)) => table.find_internal(rest).ok_or(Miss::NoRoute),
            _ => table.find_public(request.method(), &host(request.headers()), path),
        };
        let mut admit = || self.login.iter().try_for_each(|login| login.admit(request.headers_mut()));
        match (found, path.bytes) {
            (Ok(matched), _) => {
                admit()?;
                self.router.call_route(&matched, request).await.map_err(HttpError::for_anyone)
            }
            (Err(_), b"/router-healthz") => Ok(().into_response()),
            (Err(_), b"/_version") => admit().map(|()| version()),
            (Err(Miss::NoRoute), b"/") => admit().map(IntoResponse::into_response),
            (Err(miss), _) => Err(miss.into()),
        }
    }
}

impl Router {
    /// Calls a trigger's function, with no check of the caller.
    pub async fn call_function(&self, namespace: &str, function: &FunctionReference, mut request: Request) -> Response {
        // A connector takes the answer for the function's own, whatever headers its record has.
        request.headers_mut().remove(MODE);
        let Some(target) = self.table.target(namespace, &function.name) else {
            return HttpError::from(Miss::NoRoute).into_response();
        };
        let pin = function.pin();
        let answer =
            self.call(Delivery { target: &target, route: Arc::default(), path: "/", pin: pin.as_ref() }, request).await;
        answer.map_err(HttpError::for_anyone).into_response()
    }
}

/// In lower case, and without its port.
fn host(headers: &HeaderMap) -> Cow<'_, str> {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()?.split(':').next()).unwrap_or_default();
    if host.bytes().any(|byte| byte.is_ascii_uppercase()) { host.to_ascii_lowercase().into() } else { host.into() }
}

fn version() -> Response {
    let build = json!({ "GitCommit": concat!("meitner-", env!("CARGO_PKG_VERSION")), "BuildDate": "", "Version": FISSION_VERSION });
    let time = json!({ "Timezone": "UTC", "CurrentTime": jiff::Timestamp::now() });
    Json(json!({ "Build": build, "ServerTime": time })).into_response()
}
