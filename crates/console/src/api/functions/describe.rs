use axum::response::Response;
use futures::TryStreamExt;
use meitner_api::functions::{Description, SourceType, State};
use meitner_api::stamp;
use meitner_archives::Streamed;
use meitner_artifacts::ArtifactError;
use meitner_deploy::{MAX_INLINE_BYTES, build_error, loads};
use meitner_resources::{BuildStatus, Content, Function, Next, Object as _, Package, annotations};
use meitner_wire::FailureKind;

use super::objects::FunctionObjects;
use super::settings;
use crate::Result;
use crate::api::Caller;
use crate::request::Name;
use crate::request::conditions::Tag;

/// The code, as it is read and as it is written, and the Function.
const DESCRIPTION_BYTES: u64 = 4 << 20;

/// How the latest code that was sent has fared.
enum Progress {
    Building,
    Ready,
    Failed(String),
}

/// Describe a function
#[utoipa::path(get, path = "/functions/{name}", operation_id = "get_function", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Description)))]
pub async fn describe(caller: Caller, Name(name): Name) -> Result<(Tag, Response)> {
    let objects = FunctionObjects::read(&caller, &name).await?;
    let tag = objects.tag();
    let FunctionObjects { function, trigger, package } = objects;
    let (progress, build_log) = latest(&caller, &function, package.as_ref()).await?;
    let (state, error) = match progress {
        Progress::Building => (State::Building, None),
        Progress::Ready => (State::Ready, None),
        Progress::Failed(cause) => (State::Failed, Some(cause)),
    };

    let share = caller.reserve(DESCRIPTION_BYTES).await?;
    let code = match &package {
        Some(package) => code(&caller, package).await?,
        None => None,
    };
    let created_at = function.created_at().map(stamp);
    let archive_filename = package.as_ref().and_then(|package| package.annotation(annotations::ARCHIVE_FILENAME));
    let description = Description {
        namespace: caller.tenant.name.clone(),
        environment: function.spec.environment.name.clone(),
        package: function.spec.package_name().into(),
        entrypoint: function.spec.entrypoint().unwrap_or_default().into(),
        interface: function.interface().name().into(),
        command: function.annotation(annotations::COMMAND).map(Into::into),
        timeout: function.spec.timeout().as_secs(),
        updated_at: function.annotation(annotations::UPDATED_AT).map(Into::into).or(created_at.clone()),
        created_at,
        source_type: if code.as_deref() == Some("") { SourceType::Archive } else { SourceType::Code },
        code,
        archive_filename: archive_filename.unwrap_or_default().into(),
        url: caller.services.router.table.url(&caller.tenant.name, &name),
        settings: settings::current(&function, trigger.as_ref()),
        state,
        error,
        build_log,
        raw: function,
        name,
    };
    Ok((tag, share.json(&description)?))
}

/// The progress and the build log of the staged deploy, or else of the package that the function runs.
async fn latest(caller: &Caller, function: &Function, running: Option<&Package>) -> Result<(Progress, String)> {
    let next = match Next::of(function) {
        Ok(next) => next,
        Err(malformed) => return Ok((Progress::Failed(malformed.to_string()), String::new())),
    };
    if let Some(next) = next
        && let Some(package) = caller.get::<Package>(&next.package).await?
    {
        let progress = match next.error {
            _ if package.build_status() == BuildStatus::Failed => Progress::Failed(build_error(&package)),
            Some(cause) => Progress::Failed(cause),
            None => Progress::Building,
        };
        return Ok((progress, package.build_log().into()));
    }
    let progress = match running {
        Some(package) if package.build_status() == BuildStatus::Failed => Progress::Failed(build_error(package)),
        Some(package) if package.is_building() => Progress::Building,
        _ => load(caller, function).await,
    };
    Ok((progress, running.map(Package::build_log).unwrap_or_default().into()))
}

async fn load(caller: &Caller, function: &Function) -> Progress {
    let router = &caller.services.router;
    let Some(target) = router.table.target(function.namespace(), function.name()) else { return Progress::Building };
    match loads(router, target).await {
        None => Progress::Building,
        Some(Ok(())) => Progress::Ready,
        // Nothing can be tried, and nothing is known to be wrong with it.
        Some(Err(failure)) if failure.kind == FailureKind::Suspended => Progress::Ready,
        Some(Err(failure)) => Progress::Failed(failure.message),
    }
}

/// Empty for an archive or a file that is longer than `code` may be, and `None` if it is missing.
async fn code(Caller { services, tenant, .. }: &Caller, package: &Package) -> Result<Option<String>> {
    let code = match package.source().or(package.deployment()) {
        _ if package.annotation(annotations::ARCHIVE_FILENAME).is_some() => Vec::new(),
        None => return Ok(None),
        Some(Content::Layered(_) | Content::Remote(_)) => Vec::new(),
        Some(Content::Literal(code)) => code.into(),
        Some(Content::Stored(digest)) => match services.archives.stream(&tenant.uid, digest).await? {
            None => return Ok(None),
            Some(Streamed { bytes, .. }) if bytes > MAX_INLINE_BYTES as u64 => Vec::new(),
            Some(Streamed { pieces, .. }) => {
                pieces.map_ok(Vec::from).try_concat().await.map_err(ArtifactError::unavailable)?
            }
        },
    };
    if meitner_bundle::is_zip(&code) {
        return Ok(Some(String::new()));
    }
    // Code reads back as it was sent, with any byte-order mark.
    Ok(Some(String::from_utf8_lossy(&code).into()))
}
