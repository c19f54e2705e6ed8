use axum::Json;
use axum::response::{IntoResponse, Response};
use http::header::{ALLOW, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use meitner_api::{ErrorBody, ErrorCode};
use meitner_resources::rules::Invalid;
use meitner_store::StoreError;
use meitner_wire::{Failure, FailureKind};

use crate::Miss;

/// An answer of the platform's own, from any layer: an [`ErrorBody`].
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct HttpError {
    pub code: ErrorCode,
    pub message: String,
    allow: Option<String>,
}

impl HttpError {
    pub fn new(code: ErrorCode, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), allow: None }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(ErrorCode::InvalidRequest, message)
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self::new(ErrorCode::NotFound, message)
    }

    pub fn conflict(message: impl ToString) -> Self {
        Self::new(ErrorCode::Conflict, message)
    }

    pub fn unavailable(message: impl ToString) -> Self {
        Self::new(ErrorCode::Unavailable, message)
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
pub struct PlatformFault(pub String);

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let status = self.code.status();
        let extra = match status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((RETRY_AFTER, HeaderValue::from(1)))
            }
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            _ => self.allow.and_then(|methods| Some((ALLOW, methods.try_into().ok()?))),
        };
        let body = ErrorBody { error: self.message.clone(), code: self.code };
        let mut response = (status, Json(body)).into_response();
        response.headers_mut().extend(extra);
        if matches!(status, StatusCode::INTERNAL_SERVER_ERROR | StatusCode::SERVICE_UNAVAILABLE) {
            response.extensions_mut().insert(PlatformFault(self.message));
        }
        response
    }
}

pub(crate) fn status_of(failure: &Failure) -> StatusCode {
    code_of(failure).status()
}

fn code_of(failure: &Failure) -> ErrorCode {
    match failure.kind {
        FailureKind::Load => ErrorCode::LoadFailed,
        FailureKind::OutOfMemory => ErrorCode::OutOfMemory,
        FailureKind::Crash => ErrorCode::FunctionFailed,
        FailureKind::Timeout => ErrorCode::Timeout,
        FailureKind::Overloaded => ErrorCode::TooManyRequests,
        FailureKind::Unavailable => ErrorCode::Unavailable,
        FailureKind::BadRequest => ErrorCode::InvalidRequest,
        FailureKind::Suspended => ErrorCode::TenantSuspended,
        FailureKind::TooLarge => ErrorCode::TooLarge,
    }
}

impl From<Failure> for HttpError {
    fn from(failure: Failure) -> Self {
        let lead = if failure.kind == FailureKind::Load { "the function does not load: " } else { "" };
        Self::new(code_of(&failure), format_args!("{lead}{failure}"))
    }
}

impl From<Miss> for HttpError {
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::NoRoute => Self::new(ErrorCode::NoRoute, "no function has this route"),
            Miss::Method { allow, .. } => {
                let error = Self::new(ErrorCode::MethodNotAllowed, format_args!("this route takes only {allow}"));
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
            StoreError::Exists(_) => Self::new(ErrorCode::AlreadyExists, error),
            StoreError::Conflict(_) => Self::conflict(error),
            StoreError::NotFound(_) => Self::not_found(error),
            StoreError::OverQuota(_) => Self::new(ErrorCode::QuotaExceeded, error),
            StoreError::Invalid(_) => Self::bad_request(error),
            StoreError::Malformed(_) => Self::new(ErrorCode::Internal, error),
            StoreError::Unavailable(_) => Self::unavailable(error),
        }
    }
}
