use meitner_artifacts::ArtifactError;
use meitner_bundle::BundleError;
use meitner_custody::CustodyError;
use meitner_locks::LockError;
use meitner_resources::quantity::Size;
use meitner_resources::rules::Invalid;
use meitner_resources::{HoldsNoCode, Language};
use meitner_store::{EnvironmentError, StoreError};
use meitner_wire::Failure;

use crate::MAX_INLINE_BYTES;

/// Every message is fit to be shown to the function's owner.
#[derive(Debug, thiserror::Error)]
pub enum DeployError {
    #[error("there is no function {0:.64?}")]
    NoFunction(String),
    #[error("function {0:?} already exists; update its code, or choose another name")]
    FunctionExists(String),
    #[error("function {0:?} runs a container image; choose another name")]
    IsContainer(String),
    #[error("function {0:?} is being switched to its last deploy; try again")]
    Switching(String),

    #[error("function {0:?} has a deploy under way; preview it when that has ended")]
    BeingDeployed(String),
    #[error("there is no function {0:?} to preview a change of; its first deploy cannot be a preview")]
    NothingToPreview(String),
    #[error("a preview has its function's route, so it cannot set route, methods, public or cors")]
    PreviewOfRoute,
    #[error("a preview has no secret that its function lacks; give the function {0:?} first")]
    PreviewOfSecret(String),
    #[error("a preview has no volume or keyspace that its function lacks; give it to the function first")]
    PreviewOfData,
    #[error(
        "the environment {0:?} has secrets, so a function can be put in it only by a developer, an owner or a token with the scope admin"
    )]
    ClosedEnvironment(String),

    #[error(transparent)]
    Unsure(#[from] meitner_detect::Unsure),
    #[error(transparent)]
    NoLanguageVersion(#[from] meitner_detect::NoVersion),
    #[error("language {language} cannot run here: {advice}")]
    LanguageMissing { language: Language, advice: String },
    #[error("function {function:?} is in {has}, and this is {given}; choose another name, or delete it first")]
    OtherLanguage { function: String, has: Language, given: Language },
    #[error("environment cannot be used: {0}")]
    Environment(#[from] EnvironmentError),
    #[error("environment {environment:?} is not for the language {language}")]
    EnvironmentNotFor { environment: String, language: Language },
    #[error("environment cannot be changed: function {function:?} has {environment:?}")]
    OtherEnvironment { function: String, environment: String },

    #[error("code is {0} bytes, over the limit of {limit}", limit = Size(MAX_INLINE_BYTES as u64))]
    CodeTooLarge(usize),
    #[error(transparent)]
    Archive(#[from] BundleError),
    /// The reader of zips has panicked on it.
    #[error("the archive is a damaged zip")]
    UnreadableArchive,
    #[error("its Package {0:?} has no deployment archive")]
    NoDeployment(String),
    #[error("its Package {0:?} has a malformed archive URL")]
    MalformedArchiveUrl(String),
    #[error("its Package {0:?} names an archive that the tenant does not have; deploy its code again")]
    LostArchive(String),

    #[error("the quota of {what} is used up ({used} of {limit}); delete one first")]
    OverQuota { what: String, used: usize, limit: u64 },
    #[error(transparent)]
    Route(#[from] RouteError),
    #[error(transparent)]
    Invalid(#[from] Invalid),

    /// The fault is the code's, so another attempt would end alike.
    #[error("nothing was changed, because the code does not load: {0}")]
    Rejected(Failure),
    /// The trial could not be held, and says nothing about the code.
    #[error("{0}")]
    NoTrial(Failure),

    #[error("function {function:?} has no version {version:.100?}")]
    NoVersion { function: String, version: String },
    #[error("function {0:?} has no other version to go back to")]
    NoOtherVersion(String),
    #[error("function {0:?} has no preview that is later than what it runs; name a version")]
    NoPreview(String),
    #[error("this cluster keeps no versions; its operator can apply `meitner crds`")]
    VersionsNotKept,
    #[error("nothing was changed, because {version} cannot run: {cause}")]
    CannotRestore { version: String, cause: RestoreError },

    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Lock(#[from] LockError),
    #[error(transparent)]
    Artifacts(#[from] ArtifactError),
    #[error(transparent)]
    Custody(#[from] CustodyError),
}

/// Why a function cannot have a route.
#[derive(Debug, thiserror::Error)]
pub enum RouteError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("route must not start with 12 hex digits other than the tenant's own prefix")]
    ForeignPrefix,
    #[error("every route of namespace {0} is public; only a console's tenants have private ones")]
    AlwaysPublic(String),
    #[error("route {path} is taken by function {function:?}")]
    Taken { path: String, function: String },
    #[error("HTTP trigger {0:?} has this route or its name; choose another route or name")]
    Clash(String),
    #[error("its new route asks for requests that a younger route of another namespace has")]
    Takeover,
    #[error("its HTTP trigger was deleted meanwhile, or given to another deploy; deploy it again")]
    Withdrawn,
}

/// What a version needs, and has lost since it was made.
#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error(transparent)]
    Code(HoldsNoCode),
    #[error(transparent)]
    Environment(EnvironmentError),
    #[error("its archive is lost; deploy its code again")]
    Archive,
    #[error("its volume {0:?} does not exist")]
    Volume(String),
    #[error("its secret {0:?} does not exist")]
    Secret(String),
    #[error("its ConfigMap {0:?} does not exist")]
    ConfigMap(String),
}
