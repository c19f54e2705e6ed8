//! The one place where the errors of the platform's jobs become answers.

use axum::response::{IntoResponse, Response};
use meitner_api::ErrorCode;
use meitner_artifacts::ArtifactError;
use meitner_custody::CustodyError;
use meitner_deploy::{DeployError, RouteError};
use meitner_domains::DomainError;
use meitner_identity::{IdentityError, IssueError};
use meitner_ledger::LedgerError;
use meitner_locks::{Busy, LockError};
use meitner_logs::TooManyFollowers;
use meitner_membership::{Denied, MembershipError, RosterError};
use meitner_resources::rules::Invalid;
use meitner_router::{HttpError, Miss};
use meitner_state::StateError;
use meitner_store::StoreError;
use meitner_usage::ReportError;
use meitner_volumes::VolumeError;
use meitner_wire::Failure;

pub type Result<T, E = ApiError> = std::result::Result<T, E>;

/// An [`HttpError`] that the console can convert other crates' errors into.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ApiError(#[from] HttpError);

impl ApiError {
    pub fn new(code: ErrorCode, message: impl ToString) -> Self {
        Self(HttpError::new(code, message))
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(ErrorCode::InvalidRequest, message)
    }

    pub fn unauthenticated(message: impl ToString) -> Self {
        Self::new(ErrorCode::Unauthenticated, message)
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

    pub fn code(&self) -> ErrorCode {
        self.0.code
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        self.0.into_response()
    }
}

impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        Self(failure.into())
    }
}

impl From<Miss> for ApiError {
    fn from(miss: Miss) -> Self {
        Self(miss.into())
    }
}

impl From<Invalid> for ApiError {
    fn from(invalid: Invalid) -> Self {
        Self(invalid.into())
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        Self(error.into())
    }
}

impl From<LedgerError> for ApiError {
    fn from(error: LedgerError) -> Self {
        Self::unavailable(error)
    }
}

impl From<Busy> for ApiError {
    fn from(busy: Busy) -> Self {
        Self::new(ErrorCode::TooManyRequests, busy)
    }
}

impl From<LockError> for ApiError {
    fn from(error: LockError) -> Self {
        match error {
            LockError::Acquire(error) => error.into(),
            LockError::CatchUp(error) => error.into(),
        }
    }
}

impl From<ArtifactError> for ApiError {
    fn from(error: ArtifactError) -> Self {
        use ArtifactError::*;
        let code = match error {
            OverQuota { .. } | UploadsOverQuota { .. } => ErrorCode::QuotaExceeded,
            InheritedTooLarge { .. } | Url(_) | Pull(_) => ErrorCode::NotFound,
            Unavailable | Lock(_) | NoRandomness(_) | Interrupted(_) => ErrorCode::Unavailable,
        };
        Self::new(code, error)
    }
}

impl From<CustodyError> for ApiError {
    fn from(error: CustodyError) -> Self {
        match error {
            CustodyError::Store(error) => error.into(),
            CustodyError::Ledger(error) => error.into(),
            CustodyError::Lock(error) => error.into(),
            CustodyError::Archives(error) => error.into(),
            CustodyError::Volumes(_) => Self::unavailable(error),
        }
    }
}

impl From<StateError> for ApiError {
    fn from(error: StateError) -> Self {
        use StateError::*;
        let code = match error {
            BadKey | BadTransaction | Invalid(_) | NotANumber(_) => ErrorCode::InvalidRequest,
            VersionConflict { .. } => ErrorCode::PreconditionFailed,
            ValueTooLarge { .. } => ErrorCode::TooLarge,
            TooManyKeys(_) | TooManyKeyspaces | OverQuota(_) => ErrorCode::QuotaExceeded,
            Unavailable(_) => ErrorCode::Unavailable,
        };
        Self::new(code, error)
    }
}

impl From<VolumeError> for ApiError {
    fn from(error: VolumeError) -> Self {
        use VolumeError::*;
        let code = match error {
            Store(error) => return error.into(),
            Versions(error) => return error.into(),

            NoVolume(_) => ErrorCode::NotFound,
            Exists(_) => ErrorCode::AlreadyExists,
            InUse { .. } | CannotGrow(_) => ErrorCode::Conflict,
            OverQuota { .. } | TooMany(_) => ErrorCode::QuotaExceeded,
            Invalid(_) => ErrorCode::InvalidRequest,
            Folder(_) | Copy(_) => ErrorCode::Unavailable,
        };
        Self::new(code, error)
    }
}

impl From<RouteError> for ApiError {
    fn from(error: RouteError) -> Self {
        use RouteError::*;
        let code = match error {
            Invalid(_) | ForeignPrefix | AlwaysPublic(_) => ErrorCode::InvalidRequest,
            Taken { .. } | Clash(_) | Takeover | Withdrawn => ErrorCode::Conflict,
        };
        Self::new(code, error)
    }
}

impl From<DeployError> for ApiError {
    fn from(error: DeployError) -> Self {
        use DeployError::*;
        let code = match error {
            Route(error) => return error.into(),
            NoTrial(failure) => return failure.into(),
            Store(error) => return error.into(),
            Lock(error) => return error.into(),
            Artifacts(error) => return error.into(),
            Custody(error) => return error.into(),

            NoFunction(_) | NoVersion { .. } | NothingToPreview(_) => ErrorCode::NotFound,
            NoDeployment(_) | MalformedArchiveUrl(_) | LostArchive(_) => ErrorCode::NotFound,
            FunctionExists(_) => ErrorCode::AlreadyExists,
            IsContainer(_) | NoOtherVersion(_) | VersionsNotKept | CannotRestore { .. } => ErrorCode::Conflict,
            BeingDeployed(_) | NoPreview(_) => ErrorCode::Conflict,
            PreviewOfRoute | PreviewOfData | PreviewOfSecret(_) => ErrorCode::InvalidRequest,
            ClosedEnvironment(_) => ErrorCode::Forbidden,
            Switching(_) => ErrorCode::Unavailable,
            OverQuota { .. } => ErrorCode::QuotaExceeded,
            Rejected(_) => ErrorCode::CodeRejected,
            CodeTooLarge(_) => ErrorCode::TooLarge,
            Archive(ref cause) if cause.is_over_a_limit() => ErrorCode::TooLarge,
            Archive(_) | UnreadableArchive | Invalid(_) => ErrorCode::InvalidRequest,
            Unsure(_) | NoLanguageVersion(_) => ErrorCode::InvalidRequest,
            LanguageMissing { .. } | OtherLanguage { .. } => ErrorCode::InvalidRequest,
            Environment(_) | EnvironmentNotFor { .. } | OtherEnvironment { .. } => ErrorCode::InvalidRequest,
        };
        Self::new(code, error)
    }
}

impl From<IdentityError> for ApiError {
    fn from(error: IdentityError) -> Self {
        use IdentityError::*;
        let code = match error {
            Refused(_) => ErrorCode::Unauthenticated,
            RefusedTooOften(_) | NotChecked => ErrorCode::TooManyRequests,
            NoSignIn(_) => ErrorCode::InvalidRequest,
            SignInUnavailable(_) | ProviderUnavailable { .. } | Ledger(_) => ErrorCode::Unavailable,
        };
        Self::new(code, error)
    }
}

impl From<IssueError> for ApiError {
    fn from(error: IssueError) -> Self {
        let code = match error {
            IssueError::Quota { .. } => ErrorCode::QuotaExceeded,
            IssueError::Randomness(_) | IssueError::Ledger(_) => ErrorCode::Unavailable,
        };
        Self::new(code, error)
    }
}

impl From<MembershipError> for ApiError {
    fn from(error: MembershipError) -> Self {
        use MembershipError::*;
        let code = match error {
            Lock(error) => return error.into(),
            Store(error) => return error.into(),

            Roster(RosterError::NoMember(_)) => ErrorCode::NotFound,
            Roster(RosterError::Exists(_)) => ErrorCode::AlreadyExists,
            Roster(RosterError::Full) => ErrorCode::QuotaExceeded,
            Roster(RosterError::LastOwner) => ErrorCode::Conflict,
            Taken | TenantGone | MakerGone => ErrorCode::Unauthenticated,
            NoMember(_) | LeftOwn | OtherTenant => ErrorCode::NotAMember,
            Barred => ErrorCode::TenantBarred,
            TooManyDemoTenants { .. } => ErrorCode::QuotaExceeded,
            BeingMade | NotReady | Ledger(_) => ErrorCode::Unavailable,
        };
        Self::new(code, error)
    }
}

impl From<Denied> for ApiError {
    fn from(denied: Denied) -> Self {
        Self::new(ErrorCode::Forbidden, denied)
    }
}

impl From<DomainError> for ApiError {
    fn from(error: DomainError) -> Self {
        use DomainError::*;
        let code = match error {
            Lock(error) => return error.into(),
            Store(error) => return error.into(),

            NoDomain(_) => ErrorCode::NotFound,
            Reserved(_) | Taken(_) => ErrorCode::Conflict,
            Full => ErrorCode::QuotaExceeded,
        };
        Self::new(code, error)
    }
}

impl From<TooManyFollowers> for ApiError {
    fn from(error: TooManyFollowers) -> Self {
        Self::new(ErrorCode::TooManyRequests, error)
    }
}

impl From<ReportError> for ApiError {
    fn from(error: ReportError) -> Self {
        let code = match error {
            ReportError::Range | ReportError::TooManyRows => ErrorCode::InvalidRequest,
            ReportError::Csv(_) => ErrorCode::Internal,
            ReportError::Ledger(_) => ErrorCode::Unavailable,
        };
        Self::new(code, error)
    }
}

impl From<ApiError> for HttpError {
    fn from(error: ApiError) -> Self {
        error.0
    }
}
