use axum::response::Response;
use futures::TryStreamExt;
use meitner_archives::Streamed;
use meitner_artifacts::ArtifactError;
use meitner_resources::{BuildStatus, Content, Function, Next, Object as _, Package, annotations};
use meitner_wire::{Failure, FailureKind};
use serde::Serialize;
use utoipa::ToSchema;

use super::settings::CurrentSettings;
use super::whole::Whole;
use crate::api::conditions::Tag;
use crate::api::extract::{Caller, Name};
use crate::code::{MAX_INLINE_BYTES, build_error};
use crate::{Result, stamp};

/// The code, as it is read and as it is written, and the Function.
const DESCRIPTION_BYTES: u64 = 4 << 20;

#[derive(Serialize, ToSchema)]
pub struct Description {
    name: String,
    namespace: String,
    environment: String,
    package: String,
    entrypoint: String,
    timeout: u64,
    created_at: Option<String>,
    updated_at: Option<String>,
    /// Empty for an archive.
    code: Option<String>,
    /// `code` or `archive`.
    source_type: &'static str,
    archive_filename: String,
    /// Where it answers on its own host. Null unless it is public, and the platform has a function domain.
    url: Option<String>,
    #[serde(flatten)]
    settings: CurrentSettings,
    /// Of the latest code that was sent, which may not be what answers.
    state: State,
    error: Option<String>,
    build_log: String,
    #[schema(value_type = Object)]
    raw: Function,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Building,
    Ready,
    Failed,
}

/// Describe a function
#[utoipa::path(get, path = "/functions/{name}", operation_id = "get_function", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Description)))]
pub async fn describe(caller: Caller, Name(name): Name) -> Result<(Tag, Response)> {
    let whole = Whole::read(&caller, &name).await?;
    let (tag, Whole { function, trigger, package }) = (whole.tag(), whole);
    let next = match Next::of(&function) {
        Some(next) => caller.get::<Package>(&next.package).await?.zip(Some(next)),
        None => None,
    };
    let latest = next.as_ref().map(|(package, _)| package).or(package.as_ref());
    let (state, error) = match (latest, &next) {
        (Some(package), _) if package.build_status() == BuildStatus::Failed => {
            (State::Failed, Some(build_error(package)))
        }
        (_, Some((_, Next { error: Some(error), .. }))) => (State::Failed, Some(error.clone())),
        (Some(package), _) if package.is_building() || next.is_some() => (State::Building, None),
        _ => match loads(&caller, &name).await {
            None => (State::Building, None),
            Some(Ok(())) => (State::Ready, None),
            // Nothing can be tried, and nothing is known to be wrong with it.
            Some(Err(failure)) if failure.kind == FailureKind::Suspended => (State::Ready, None),
            Some(Err(failure)) => (State::Failed, Some(failure.message)),
        },
    };

    let share = caller.reserve(DESCRIPTION_BYTES).await?;
    let code = match &package {
        Some(package) => code(&caller, package).await?,
        None => None,
    };
    let created_at = function.metadata.creation_timestamp.as_ref().map(|time| stamp(time.0));
    let description = Description {
        namespace: caller.tenant.name.clone(),
        environment: function.spec.environment.name.clone(),
        package: function.spec.package_name().into(),
        entrypoint: function.spec.entrypoint().unwrap_or_default().into(),
        timeout: function.spec.timeout().as_secs(),
        updated_at: function.annotation(annotations::UPDATED_AT).map(Into::into).or(created_at.clone()),
        created_at,
        source_type: if code.as_deref() == Some("") { "archive" } else { "code" },
        code,
        archive_filename: package
            .as_ref()
            .and_then(|it| it.annotation(annotations::ARCHIVE_FILENAME))
            .unwrap_or_default()
            .into(),
        url: caller.platform.router.table.url(&caller.tenant.name, &name),
        settings: CurrentSettings::of(&function, trigger.as_ref()),
        state,
        error,
        build_log: latest.map(Package::build_log).unwrap_or_default().into(),
        raw: function,
        name,
    };
    Ok((tag, share.json(&description)?))
}

/// Empty for an archive or a file that is longer than `code` may be, and `None` if it is missing.
async fn code(Caller { platform, tenant }: &Caller, package: &Package) -> Result<Option<String>> {
    let code = match package.source().or(package.deployment()) {
        _ if package.annotation(annotations::ARCHIVE_FILENAME).is_some() => Vec::new(),
        None => return Ok(None),
        Some(Content::Remote(_)) => Vec::new(),
        Some(Content::Literal(code)) => code.into(),
        Some(Content::Stored(digest)) => match platform.archives.stream(&tenant.uid, digest).await? {
            None => return Ok(None),
            Some(Streamed { bytes, .. }) if bytes > MAX_INLINE_BYTES as u64 => Vec::new(),
            Some(Streamed { pieces, .. }) => {
                pieces.map_ok(Vec::from).try_concat().await.map_err(ArtifactError::unavailable)?
            }
        },
    };
    Ok(Some(if meitner_bundle::is_zip(&code) { String::new() } else { String::from_utf8_lossy(&code).into() }))
}

async fn loads(Caller { platform, tenant }: &Caller, name: &str) -> Option<Result<(), Failure>> {
    platform.loads(platform.router.table.target(&tenant.name, name)?).await
}
