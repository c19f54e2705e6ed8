//! The router's port for KEDA connectors, each of whose [relay](super::relay) has a URL of its own: `/<namespace>/<trigger>/<token>`.
//! It calls that trigger's function and no other, for as long as the trigger names it.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::Uri;
use meitner_resources::{FunctionReference, MessageQueueTrigger, Object};
use meitner_router::{HttpError, Router};
use meitner_store::Cache;
use meitner_wire::Key;
use subtle::ConstantTimeEq;

pub const PORT: u16 = 8890;

pub fn url(home: &str) -> String {
    format!("http://meitner-connectors.{home}.svc:{PORT}")
}

#[derive(Clone)]
pub struct Connectors {
    pub triggers: Arc<Cache<MessageQueueTrigger>>,
    pub router: Arc<Router>,
    pub key: Key,
}

impl Connectors {
    pub async fn serve(self, mut request: Request) -> Response {
        self.triggers.listed().await;
        let Some((namespace, function)) = self.function_at(request.uri().path()) else {
            return HttpError::not_found("no trigger has this URL").into_response();
        };
        // Or the function would be told the token.
        *request.uri_mut() = Uri::default();
        self.router.call_function(&namespace, &function, request).await
    }

    fn function_at(&self, path: &str) -> Option<(String, FunctionReference)> {
        let ["", namespace, name, token] = Vec::from_iter(path.splitn(4, '/'))[..] else { return None };
        let trigger = self.triggers.get(namespace, name).filter(|trigger| !trigger.spec.is_native())?;
        let function = trigger.spec.functionref.as_ref()?;
        let is_its_own: bool =
            self.key.connector_token(trigger.uid(), &function.name).as_bytes().ct_eq(token.as_bytes()).into();
        is_its_own.then(|| (namespace.into(), function.clone()))
    }
}
