use axum::Json;
use axum::response::{IntoResponse, Response};
use http::header::{ALLOW, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use meitner_resources::rules::Invalid;
use meitner_store::StoreError;
use meitner_wire::{Failure, FailureKind};

use crate::Miss;

/// An answer of the platform's own, from any layer: `{"error": "…"}`.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct HttpError {
    pub status: StatusCode,
    pub message: String,
    allow: Option<String>,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string(), allow: None }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn conflict(message: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub fn unavailable(message: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    /// For a caller who may not be the function's owner, and so must not see its code.
    pub fn for_anyone(mut failure: Failure) -> Self {
        if failure.kind == FailureKind::Load {
            failure.message = "its owner can see why in the console".into();
        }
        failure.into()
    }
}

/// The extension of an error that is the platform's own trouble, and so belongs in its log.
#[derive(Clone)]
pub struct Trouble(pub String);

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let extra = match self.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((RETRY_AFTER, HeaderValue::from(1)))
            }
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            _ => self.allow.and_then(|methods| Some((ALLOW, methods.try_into().ok()?))),
        };
        let mut response = (self.status, Json(serde_json::json!({ "error": self.message }))).into_response();
        response.headers_mut().extend(extra);
        if matches!(self.status, StatusCode::INTERNAL_SERVER_ERROR | StatusCode::SERVICE_UNAVAILABLE) {
            response.extensions_mut().insert(Trouble(self.message));
        }
        response
    }
}

pub(crate) fn status_of(failure: &Failure) -> StatusCode {
    match failure.kind {
        FailureKind::Load | FailureKind::OutOfMemory | FailureKind::Crash => StatusCode::BAD_GATEWAY,
        FailureKind::Timeout => StatusCode::GATEWAY_TIMEOUT,
        FailureKind::Overloaded => StatusCode::TOO_MANY_REQUESTS,
        FailureKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        FailureKind::BadRequest => StatusCode::BAD_REQUEST,
        FailureKind::Suspended => StatusCode::FORBIDDEN,
        FailureKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
    }
}

impl From<Failure> for HttpError {
    fn from(failure: Failure) -> Self {
        let lead = if failure.kind == FailureKind::Load { "the function does not load: " } else { "" };
        Self::new(status_of(&failure), format_args!("{lead}{failure}"))
    }
}

impl From<Miss> for HttpError {
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::NoRoute => Self::not_found("no function has this route"),
            Miss::Method { allow, .. } => {
                let error = Self::new(StatusCode::METHOD_NOT_ALLOWED, format_args!("this route takes only {allow}"));
                Self { allow: Some(allow), ..error }
            }
        }
    }
}

impl From<Invalid> for HttpError {
    fn from(invalid: Invalid) -> Self {
        Self::bad_request(invalid)
    }
}

impl From<StoreError> for HttpError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Exists(_) | StoreError::Conflict(_) => Self::conflict(error),
            StoreError::NotFound(_) => Self::not_found(error),
            StoreError::OverQuota(_) => Self::new(StatusCode::FORBIDDEN, error),
            StoreError::Invalid(_) => Self::bad_request(error),
            StoreError::Malformed(_) => Self::new(StatusCode::INTERNAL_SERVER_ERROR, error),
            StoreError::Unavailable(_) => Self::unavailable(error),
        }
    }
}
