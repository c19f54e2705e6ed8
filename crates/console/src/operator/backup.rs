//! What `meitner backup` and `meitner restore` need of a console: its archives, the volumes, and its ledger as lines of JSON.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::Body;
use axum::extract::Path;
use bytes::Bytes;
use futures::TryStreamExt;
use http::StatusCode;
use meitner_api::operator::RestoreState;
use meitner_archives::StoredFile;
use meitner_ledger::LedgerError;
use meitner_ledger::dump;
use meitner_resources::volume;
use meitner_router::read_body_within;
use meitner_tasks::Backoff;
use meitner_tenancy::Tenant;

use super::{Operator, OperatorApi, actions};
use crate::{ApiError, Result};

/// Far above the limits on what is built, which the installation that made the backup may have raised.
const MAX_FILE_BYTES: u64 = 8 << 30;
const FILE_TIMEOUT: Duration = Duration::from_secs(3600);
/// For a namespace that has just been labelled.
const TENANT_WAIT: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The operator's action that records a restore. Its detail is the backup's id.
const RESTORE: &str = "restore";

fn file_named(name: &str) -> Result<StoredFile> {
    StoredFile::parse(name).ok_or_else(|| ApiError::bad_request("that is not the name of a stored file"))
}

pub(super) async fn list_files(Operator(api): Operator) -> Result<Json<Vec<String>>> {
    Ok(Json(api.archives.stored_files().await?.iter().map(ToString::to_string).collect()))
}

pub(super) async fn read_file(Operator(api): Operator, Path(name): Path<String>) -> Result<Bytes> {
    let content = file_named(&name)?.read(api.storage.as_ref()).await.map_err(ApiError::unavailable)?;
    content.ok_or_else(|| ApiError::not_found("there is no such file"))
}

pub(super) async fn write_file(Operator(api): Operator, Path(name): Path<String>, body: Body) -> Result<StatusCode> {
    let file = file_named(&name)?;
    let content = read_body_within(body, MAX_FILE_BYTES, FILE_TIMEOUT).await?;
    match file.write(api.storage.as_ref(), content).await {
        Ok(()) => Ok(StatusCode::NO_CONTENT),
        Err(error) if error.kind() == std::io::ErrorKind::InvalidData => Err(ApiError::bad_request(error)),
        Err(error) => Err(ApiError::unavailable(error)),
    }
}

pub(super) async fn read_volume(
    Operator(api): Operator,
    Path((namespace, name)): Path<(String, String)>,
) -> Result<Body> {
    Ok(api.volumes.export(&*served(&api, &namespace).await?, &name).await?)
}

/// Only into a volume that a restore has made, so that no mistake replaces a tenant's files.
pub(super) async fn write_volume(
    Operator(api): Operator,
    Path((namespace, name)): Path<(String, String)>,
    body: Body,
) -> Result<StatusCode> {
    let tenant = served(&api, &namespace).await?;
    // The console has no rights in a new tenant's namespace until the controller has granted them.
    let deadline = Instant::now() + TENANT_WAIT;
    let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
    let claim = loop {
        match api.volumes.claim(&namespace, &name).await {
            Err(_) if Instant::now() < deadline => backoff.wait().await,
            found => break found?,
        }
    };
    if !volume::is_being_restored(&claim) {
        return Err(ApiError::conflict("this volume is not being restored"));
    }
    api.volumes.import(&tenant, &name, body).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// A volume is copied in a cell, which only a tenant can have.
async fn served(api: &OperatorApi, namespace: &str) -> Result<Arc<Tenant>> {
    let arrival = api.namespaces.table.serves_such(namespace, |_| true);
    tokio::time::timeout(TENANT_WAIT, arrival).await.map_err(|_| ApiError::not_found("its namespace is no tenant"))
}

pub(super) async fn dump_ledger(Operator(api): Operator) -> Body {
    Body::from_stream(dump::as_lines(api.ledger.clone()).inspect_err(|error| tracing::warn!("cannot dump: {error}")))
}

pub(super) async fn describe_restore(Operator(api): Operator, Path(id): Path<String>) -> Result<Json<RestoreState>> {
    Ok(Json(state_of(&api, &id).await?))
}

pub(super) async fn load_ledger(Operator(api): Operator, Path(id): Path<String>, body: Body) -> Result<StatusCode> {
    if state_of(&api, &id).await? != RestoreState::Possible {
        return Err(ApiError::conflict("this installation's ledger is in use"));
    }
    match dump::load_lines(&api.ledger, body.into_data_stream()).await {
        Err(LedgerError::Unusable(cause) | LedgerError::Malformed(cause)) => return Err(ApiError::bad_request(cause)),
        loaded => loaded?,
    }
    actions::record(&api, RESTORE, "", &id).await;
    Ok(StatusCode::NO_CONTENT)
}

async fn state_of(api: &OperatorApi, id: &str) -> Result<RestoreState> {
    let actions = api.ledger.actions(actions::LISTED_ACTIONS).await?;
    Ok(if actions.iter().any(|taken| taken.action == RESTORE && taken.detail == id) {
        RestoreState::LedgerLoaded
    } else if api.ledger.is_unused().await? {
        RestoreState::Possible
    } else {
        RestoreState::InUse
    })
}
