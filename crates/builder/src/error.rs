use std::io;

use meitner_bundle::BundleError;
use meitner_cells::Unsupported;
use meitner_resources::rules::Invalid;
use meitner_store::EnvironmentError;
use meitner_wire::Failure;

/// Why a build has failed. Its owner reads this at the end of the build's log.
#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    InvalidPackage(#[from] Invalid),
    #[error(transparent)]
    Environment(#[from] EnvironmentError),
    #[error("it has no source")]
    NoSource,
    #[error("its source has a malformed archive URL")]
    MalformedSourceUrl,
    #[error("its source is an archive that the tenant does not have")]
    UnknownSource,
    #[error(transparent)]
    ReadSource(io::Error),
    #[error("Environment {environment:?} has no builder image")]
    NoBuilder { environment: String },
    #[error("the image of Environment {environment:?} {reason}")]
    UnsupportedImage { environment: String, reason: Unsupported },
    #[error("it was stopped at its time limit of {seconds} s")]
    TimedOut { seconds: u64 },
    /// Routers and agents word their failures for calls to functions.
    #[error("{}", .0.message.replacen("the function", "the build", 1))]
    Job(Failure),
    #[error(transparent)]
    Archive(#[from] BundleError),
    #[error(transparent)]
    StoreResult(io::Error),
}
