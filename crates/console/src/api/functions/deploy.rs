//! `PUT /functions/{name}`, for a tenant with a token and for a user with a pass.

use axum::Json;
use axum::extract::Request;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use meitner_api::functions::{DeployPlan, DeployRequest, Deployed};
use meitner_archives::Digest;
use meitner_deploy::{DeployError, MAX_INLINE_BYTES, Source, Zip, default_trigger};
use meitner_resources::RouteChange;
use serde_json::Value;

use super::objects::FunctionObjects;
use super::{check_secrets, features, language_named, note_deploy};
use crate::api::Caller;
use crate::api::form::{Submission, Upload, take_turn};
use crate::request::conditions::{IfMatch, Tag};
use crate::request::{Name, given, json, required};
use crate::{ApiError, Result};

/// Create a function, or change its code and settings together. If new code does not build or load, nothing changes
#[utoipa::path(put, path = "/functions/{name}", operation_id = "deploy_function", params(("name" = String, Path)), request_body(content((DeployRequest = "application/json"), (DeployRequest = "multipart/form-data"))), responses((status = 200, description = "Done", body = Deployed)))]
pub async fn deploy(
    caller: Caller,
    Name(name): Name,
    condition: IfMatch,
    request: Request,
) -> Result<(Tag, Json<Deployed>)> {
    let Caller { services, tenant, .. } = &caller;
    let (request, source) = read(&caller, &name, request).await?;
    let _lock = services.locks.function(&tenant.name, &name).await?;
    if condition.is_given() {
        FunctionObjects::matching(&caller, &name, &condition).await?;
    }
    check_secrets(&caller, &name, &request.secrets, &request.env_from_secrets).await?;
    features::check(&caller, &name, &request.features).await?;
    note_deploy(&caller, &request);
    let deployed = services.deploys.deployer.deploy(tenant, request, source).await?;
    if deployed.unchanged {
        caller.note_no_change();
    }
    Ok((FunctionObjects::read(&caller, &name).await?.tag(), Json(deployed)))
}

/// A pass shows only the right to create Packages. So its holder is told what to write, and not which Secrets exist.
pub async fn plan(caller: Caller, Name(name): Name, request: Request) -> Result<Json<DeployPlan>> {
    let (request, source) = read(&caller, &name, request).await?;
    features::check(&caller, &name, &request.features).await?;
    Ok(Json(caller.services.deploys.deployer.plan(&caller.tenant, request, source).await?))
}

async fn read(caller: &Caller, name: &str, request: Request) -> Result<(meitner_deploy::Request, Source)> {
    meitner_resources::rules::label("name", name)?;
    let (sent, upload) = match Submission::<Value>::read(caller, request).await? {
        Submission::Json(fields) => (fields, None),
        Submission::Form(fields, upload) => (fields, Some(upload)),
    };
    let mut fields: DeployRequest = json::convert(&sent)?;
    let features = fields.features();
    features::refuse_unknown(&sent, &features)?;
    drop(sent);
    let source = take_source(caller, &mut fields, upload).await?.named(fields.file_name);
    super::secrets_of(&fields.env_from_secrets)?;
    let default_path = || default_trigger(&caller.tenant.name, name).spec.path().to_owned();
    let route = RouteChange {
        path: fields.route.map(|path| if path.is_empty() { default_path() } else { path }),
        methods: fields.methods.filter(|methods| !methods.is_empty()),
        public: fields.public,
        cors: fields.cors,
        covers_subpaths: false,
    };
    route.path.as_ref().map(|path| caller.check_route(name, path)).transpose()?;
    let request = meitner_deploy::Request {
        name: name.into(),
        language: given(fields.language).as_deref().map(language_named).transpose()?,
        environment: given(fields.environment),
        entrypoint: fields.entrypoint,
        interface: super::interface_named(fields.interface)?,
        command: fields.command,
        env_from_secrets: fields.env_from_secrets,
        build_command: fields.buildcmd,
        build: fields.build,
        timeout: fields.timeout,
        variables: fields.env.unwrap_or_default(),
        secrets: fields.secrets,
        features,
        route: Some(route).filter(|route| !route.is_empty()),
        closed_environments: caller.closed_environments(),
        authorship: caller.authorship(fields.message.as_deref())?,
        is_preview: fields.preview == Some(true),
    };
    Ok((request, source))
}

async fn take_source(caller: &Caller, fields: &mut DeployRequest, upload: Option<Upload>) -> Result<Source> {
    match (fields.code.take(), fields.code_base64.take(), fields.archive_id.take(), upload) {
        (code @ Some(_), None, None, None) => Ok(Source::inline(required("code", code)?.into())?),
        (None, Some(encoded), None, None) => small_code(caller, decode(&encoded)?).await,
        (None, None, Some(id), None) => stored_archive(caller, &id).await,
        (None, None, None, Some(upload)) => Ok(upload.into_source()),
        _ => Err(ApiError::bad_request("give exactly one of code, code_base64, archive_id and archive")),
    }
}

fn decode(encoded: &str) -> Result<Bytes> {
    let content = BASE64_STANDARD.decode(encoded).map_err(|_| ApiError::bad_request("code_base64 is not base64"))?;
    match content.len() {
        0 => Err(ApiError::bad_request("code_base64 must not be empty")),
        bytes if bytes > MAX_INLINE_BYTES => Err(DeployError::CodeTooLarge(bytes).into()),
        _ => Ok(content.into()),
    }
}

/// It keeps no turn, so that a deploy which waits for its own function holds up no other. A small zip can still take long
/// to unpack, so each is first checked in the tenant's turn.
async fn small_code(caller: &Caller, content: Bytes) -> Result<Source> {
    if meitner_bundle::is_zip(&content) {
        let _turn = take_turn(caller).await?;
        Zip::check(content.clone(), None, String::new(), caller.services.settings.max_unpacked_bytes).await?;
    }
    Ok(Source::file_or_archive(content, None))
}

/// It is held in memory while it is checked, so it takes the tenant's turn as an upload does.
async fn stored_archive(caller: &Caller, id: &str) -> Result<Source> {
    let missing =
        || ApiError::bad_request(format!("archive_id {id:.64?} names no archive; upload it to /archives first"));
    let digest = Digest::parse(id).ok_or_else(missing)?;
    let turn = take_turn(caller).await?;
    let content = caller.services.archives.get(&caller.tenant.uid, &digest).await?.ok_or_else(missing)?;
    Ok(Source::file_or_archive(content, Some(turn)))
}
