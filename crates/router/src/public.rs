//! The router's own port, where anyone may call.

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::header::HOST;
use http::uri::Authority;

use crate::{Delivery, HttpError, Miss, Router};

impl Router {
    pub async fn serve(&self, request: Request) -> Response {
        let host = request.headers().get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let path = request.uri().path();
        match self.table.find_public(request.method(), host.as_ref().map_or("", Authority::host), path) {
            Ok(matched) => {
                let answer = self.call(Delivery::to(&matched), request).await;
                answer.map_err(HttpError::for_anyone).into_response()
            }
            Err(Miss::NoRoute) if matches!(path, "/" | "/router-healthz") => ().into_response(),
            Err(miss) => HttpError::from(miss).into_response(),
        }
    }
}
