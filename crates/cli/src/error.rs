use std::io;
use std::path::{Path, PathBuf};

use http::StatusCode;
use kube::core::Status;
use meitner_api::ErrorCode;

use crate::spec::documents::Diagnostic;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command failed. A message says what to do next, where there is something to do.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command cannot be carried out as it was given.
    #[error("{0}")]
    Failed(String),
    #[error("{kind} '{name}' not found in namespace {namespace}{advice}")]
    NotFound { kind: &'static str, name: String, namespace: String, advice: String },
    #[error("{server} does not know the kind {kind}; install Meitner's chart, or choose another --kube-context")]
    UnknownKind { server: String, kind: &'static str },
    /// The platform said no.
    #[error("{message}")]
    Refused { code: ErrorCode, message: String },
    /// Another server said no, such as a proxy or the Kubernetes API server. Only the latter gives a `body`.
    #[error("{message}")]
    Http { status: StatusCode, message: String, body: Option<Box<Status>> },
    #[error("package '{package}' does not build:\n{log}")]
    BuildFailed { package: String, log: String },
    #[error(transparent)]
    Spec(#[from] Diagnostic),
    #[error("cannot reach {server}: {cause}")]
    Unreachable { server: String, cause: String },
    #[error("cannot {verb} {}: {source}", path.display())]
    File { verb: &'static str, path: PathBuf, source: io::Error },
    #[error(transparent)]
    Invalid(#[from] meitner_resources::rules::Invalid),
    #[error(transparent)]
    Bundle(#[from] meitner_bundle::BundleError),
    #[error("unexpected JSON: {0}")]
    Json(#[from] serde_json::Error),
    /// Whoever read the output has had enough. That is no failure.
    #[error("the output was closed")]
    Closed,
}

impl Error {
    pub fn failed(message: impl ToString) -> Self {
        Self::Failed(message.to_string())
    }

    /// For `map_err`, as in `Error::file("read", path)`.
    pub fn file(verb: &'static str, path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { verb, path: path.as_ref().into(), source }
    }

    pub fn has_code(&self, wanted: ErrorCode) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == wanted)
    }

    /// Never true of the platform's own errors, which are told apart by their codes.
    pub fn has_status(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Http { status, .. } if *status == wanted)
    }

    /// Whether a write has met another, on the console or on a cluster.
    pub fn is_conflict(&self) -> bool {
        self.has_code(ErrorCode::Conflict)
            || self.has_code(ErrorCode::AlreadyExists)
            || self.has_status(StatusCode::CONFLICT)
    }

    /// Whether the server has no such path, and so is probably not the one that was meant.
    pub fn is_unknown_path(&self) -> bool {
        self.has_code(ErrorCode::UnknownPath)
            || self.has_code(ErrorCode::NoRoute)
            || self.has_status(StatusCode::NOT_FOUND)
    }
}

/// The innermost cause, which is the one that says what happened on the network.
pub(crate) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

/// Returns an [`Error::Failed`] with a formatted message.
#[macro_export]
macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::Error::Failed(format!($($message)*))) };
}
