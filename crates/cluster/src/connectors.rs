//! The router's port for KEDA connectors. The [relay](crate::relay) of each has a URL of its own,
//! `/<namespace>/<trigger>/<token>`, which calls that trigger's function and no other, for as long as the trigger names it.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::Uri;
use meitner_kubernetes::ports;
use meitner_resources::{FunctionReference, MessageQueueTrigger, Object};
use meitner_router::{HttpError, Router};
use meitner_store::{Cache, Store};
use meitner_wire::Keyring;

pub fn url(platform_namespace: &str) -> String {
    format!("http://meitner-connectors.{platform_namespace}.svc:{}", ports::CONNECTORS)
}

#[derive(Clone)]
pub struct Connectors {
    triggers: Arc<Cache<MessageQueueTrigger>>,
    router: Arc<Router>,
    keys: Keyring,
}

impl Connectors {
    pub fn follow(store: &Store, router: Arc<Router>, keys: Keyring) -> Self {
        Self { triggers: store.cache_reported(), router, keys }
    }

    pub async fn serve(self, mut request: Request) -> Response {
        self.triggers.listed().await;
        let Some((namespace, function)) = self.function_at(request.uri().path()) else {
            return HttpError::not_found("no trigger has this URL").into_response();
        };
        // The function must not be told the token.
        *request.uri_mut() = Uri::default();
        self.router.call_function(&namespace, &function, request).await
    }

    /// Gives the function with its namespace.
    fn function_at(&self, path: &str) -> Option<(String, FunctionReference)> {
        let (namespace, rest) = path.strip_prefix('/')?.split_once('/')?;
        let (name, token) = rest.split_once('/')?;
        let trigger = self.triggers.get(namespace, name).filter(|trigger| !trigger.spec.is_native())?;
        let function = trigger.spec.functionref.as_ref()?;
        let is_right = self.keys.has_made(token, |key| key.connector_token(trigger.uid(), &function.name));
        is_right.then(|| (namespace.into(), function.clone()))
    }
}
