//! The tenant's volumes.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use meitner_api::Deleted;
use meitner_api::volumes::{NewSize, NewVolume, Volume, VolumeSize};
use meitner_resources::quantity::Size;
use meitner_resources::{Object, VolumeClaim, volume};
use meitner_volumes::VolumeError;

use super::Caller;
use super::archives::send_in_turn;
use crate::request::{Fields, Name, required};
use crate::{ApiError, Result};

/// A token for some functions reaches the volumes that those have.
fn reaches(Caller { services, tenant, rights, .. }: &Caller, name: &str) -> bool {
    let has_it = |function: &String| {
        services.catalog.functions.get(&tenant.name, function).is_some_and(|function| function.volume() == Some(name))
    };
    rights.functions().is_none_or(|functions| functions.iter().any(has_it))
}

async fn find(caller: &Caller, name: &str) -> Result<VolumeClaim> {
    if !reaches(caller, name) {
        return Err(VolumeError::NoVolume(name.into()).into());
    }
    Ok(caller.services.volumes.claim(&caller.tenant.name, name).await?)
}

async fn description(caller: &Caller, claim: &VolumeClaim) -> Result<Volume> {
    let mut volume = caller.services.volumes.describe(&caller.tenant, claim).await?;
    volume.functions.retain(|function| caller.rights.reaches(function));
    Ok(volume)
}

fn bytes_of(size: Option<VolumeSize>) -> Result<u64> {
    match size {
        Some(VolumeSize::Text(text)) => Ok(volume::parse_size(text.trim())?),
        Some(VolumeSize::Bytes(bytes)) => Ok(volume::parse_size(&bytes.to_string())?),
        None => Err(ApiError::bad_request("size is required, such as 500Mi or 2Gi")),
    }
}

/// List the volumes
#[utoipa::path(get, path = "/volumes", operation_id = "list_volumes", responses((status = 200, description = "Done", body = Vec<Volume>)))]
pub async fn list(caller: Caller) -> Result<Json<Vec<Volume>>> {
    let mut volumes = Vec::new();
    for claim in caller.services.volumes.claims(&caller.tenant.name).await? {
        if reaches(&caller, claim.name()) {
            volumes.push(description(&caller, &claim).await?);
        }
    }
    Ok(Json(volumes))
}

/// Create a volume
#[utoipa::path(post, path = "/volumes", operation_id = "create_volume", request_body = NewVolume, responses((status = 201, description = "Created", body = Volume)))]
pub async fn create(caller: Caller, Fields(fields): Fields<NewVolume>) -> Result<(StatusCode, Json<Volume>)> {
    let Caller { services, tenant, .. } = &caller;
    let name = required("name", fields.name)?;
    let bytes = bytes_of(fields.size)?;
    let _lock = caller.lock().await?;
    let claim = services.volumes.create(tenant, &name, bytes, &services.deploys.quotas.of(&tenant.name)).await?;
    caller.note(&name, Size(bytes).to_string());
    Ok((StatusCode::CREATED, Json(description(&caller, &claim).await?)))
}

/// Describe a volume
#[utoipa::path(get, path = "/volumes/{name}", operation_id = "get_volume", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Volume)))]
pub async fn describe(caller: Caller, Name(name): Name) -> Result<Json<Volume>> {
    Ok(Json(description(&caller, &find(&caller, &name).await?).await?))
}

/// Give a volume a larger size
#[utoipa::path(patch, path = "/volumes/{name}", operation_id = "grow_volume", params(("name" = String, Path)), request_body = NewSize, responses((status = 200, description = "Done", body = Volume)))]
pub async fn grow(caller: Caller, Name(name): Name, Fields(fields): Fields<NewSize>) -> Result<Json<Volume>> {
    let Caller { services, tenant, .. } = &caller;
    let bytes = bytes_of(fields.size)?;
    let lock = caller.lock().await?;
    let claim = services.volumes.grow(tenant, &name, bytes, &services.deploys.quotas.of(&tenant.name)).await?;
    drop(lock);
    caller.note(&name, Size(bytes).to_string());
    Ok(Json(description(&caller, &claim).await?))
}

/// Delete a volume that no function has, with its files
#[utoipa::path(delete, path = "/volumes/{name}", operation_id = "delete_volume", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Deleted)))]
pub async fn delete(caller: Caller, Name(name): Name) -> Result<Json<Deleted>> {
    let _lock = caller.lock().await?;
    caller.services.volumes.delete(&caller.tenant, &name).await?;
    Ok(Json(Deleted::named(name)))
}

/// Download a volume's files as they are at one moment, as a tar with gzip
#[utoipa::path(get, path = "/volumes/{name}/files", operation_id = "download_volume", params(("name" = String, Path)), responses((status = 200, description = "Done", body = String, content_type = "application/gzip")))]
pub async fn download(caller: Caller, Name(name): Name) -> Result<Response> {
    find(&caller, &name).await?;
    let headers = [
        (CONTENT_TYPE, "application/gzip".into()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.tar.gz\"")),
    ];
    let answer = async { Ok((headers, caller.services.volumes.export(&caller.tenant, &name).await?).into_response()) };
    send_in_turn(&caller, answer).await
}
