//! What is done around every request to an API.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Method};
use meitner_api::ErrorCode;

use crate::ApiError;
use crate::limits::PermitSlot;

pub async fn wrong_method(method: Method) -> ApiError {
    ApiError::new(ErrorCode::MethodNotAllowed, format!("this path does not take {method}; see the Allow header"))
}

/// A change runs to its end even if its client leaves, and counts as in flight until then.
pub async fn finish_changes(request: Request, next: Next) -> Response {
    if request.method().is_safe() {
        return next.run(request).await;
    }
    let permit = request.extensions().get::<PermitSlot>().cloned();
    let change = async move {
        let _permit = permit;
        next.run(request).await
    };
    let finished = tokio::spawn(meitner_telemetry::in_this_request(change)).await;
    finished.map_err(|error| ApiError::new(ErrorCode::Internal, error)).into_response()
}

pub async fn keep_private(mut response: Response) -> Response {
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
