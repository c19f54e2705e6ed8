use std::io;
use std::path::{Path, PathBuf};

use http::StatusCode;
use meitner_api::ErrorCode;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command failed. A message says what to do next, where there is something to do.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command cannot be carried out as it was given.
    #[error("{0}")]
    Failed(String),
    #[error("{kind} '{name}' not found in namespace {namespace}{advice}")]
    NotFound { kind: &'static str, name: String, namespace: String, advice: String },
    /// The console or the API server said no. Only the platform gives a `code`.
    #[error("{message}")]
    Refused { status: StatusCode, code: Option<ErrorCode>, message: String },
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

    pub fn has_status(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Refused { status, .. } if *status == wanted)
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
