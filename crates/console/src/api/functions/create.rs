use axum::Json;
use axum::extract::Request;
use http::StatusCode;
use meitner_resources::admission::Admissible;
use meitner_resources::{
    DEFAULT_TIMEOUT_SECONDS, Function, HTTPTrigger, Language, Object as _, Package, Reference, rules, starter,
};
use meitner_store::Write;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{PartialSchema, ToSchema};

use super::language_named;
use super::settings::{Settings, default_trigger};
use crate::api::extract::{Caller, given, parse, required};
use crate::api::form::Submission;
use crate::api::unknown;
use crate::code::{Code, Zip};
use crate::{ApiError, Result, stamp};

#[derive(Deserialize, ToSchema)]
pub struct Basics {
    /// Up to 57 lower-case letters, digits and `-`.
    #[schema(required, value_type = String)]
    name: Option<String>,
    /// `python`, `nodejs`, `go`, `php`, `ruby` or `binary`. Required without `environment`.
    language: Option<String>,
    /// An Environment that exists.
    environment: Option<String>,
    /// Required in JSON.
    code: Option<String>,
    entrypoint: Option<String>,
    /// In seconds. Default 60.
    timeout: Option<i64>,
    /// With an archive: a command to run instead of the default build.
    buildcmd: Option<String>,
}

/// Only describes the body. Its two halves are read apart, because `flatten` would lose the names of wrong fields.
#[derive(ToSchema)]
#[expect(dead_code)]
pub struct NewFunction {
    #[serde(flatten)]
    basics: Basics,
    #[serde(flatten)]
    settings: Settings,
    /// Required in a form: a zip. There lists are separated by commas, and `env` is JSON.
    #[schema(value_type = Option<String>, format = Binary)]
    archive: (),
}

#[derive(Serialize, ToSchema)]
pub struct CreatedFunction {
    name: String,
    package: String,
    httptrigger: String,
    route: String,
    expires_at: Option<String>,
    /// This and the next two only for an archive.
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    environment: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_type: Option<&'static str>,
}

/// Create a function from code or an archive
#[utoipa::path(post, path = "/functions", operation_id = "create_function", request_body(content((NewFunction = "application/json"), (NewFunction = "multipart/form-data"))), responses((status = 201, description = "Created", body = CreatedFunction)))]
pub async fn create(caller: Caller, request: Request) -> Result<(StatusCode, Json<CreatedFunction>)> {
    let (Caller { platform, tenant }, namespace) = (&caller, &caller.tenant.name);
    let (fields, upload) = match Submission::<Value>::read(&caller, request).await? {
        Submission::Json(fields) => (fields, None),
        Submission::Form(fields, upload) => (fields, Some(upload)),
    };
    unknown::refuse_fields(&fields, &[Basics::schema(), Settings::schema()])?;
    let (basics, settings) = (parse::<Basics>(fields.to_string().as_bytes())?, Settings::read(&fields)?);
    match (&upload, given(basics.buildcmd.clone())) {
        (Some(_), _) if basics.code.is_some() => return Err(ApiError::bad_request("give code or archive, not both")),
        (None, Some(_)) => return Err(ApiError::bad_request("buildcmd needs an archive")),
        _ => {}
    }

    let name = required("name", basics.name)?;
    rules::function_name(&name)?;
    let (environment, language) = environment(&caller, given(basics.environment), given(basics.language))?;
    let (entrypoint, timeout) = (given(basics.entrypoint), basics.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS.into()));
    rules::timeout(timeout)?;
    let code = match &upload {
        Some(upload) => Code::zipped(
            upload.check(&caller, entrypoint.as_deref().unwrap_or_default()).await?,
            given(basics.buildcmd),
        ),
        None => Code::inline(required("code", basics.code)?)?,
    };
    let entrypoint = entrypoint.unwrap_or_else(|| default_entrypoint(language, code.zip()));
    let package_name = format!("{name}-pkg");
    let mut function = starter::function(&name, &environment, language, &package_name, entrypoint);
    function.spec.function_timeout = Some(timeout);
    let mut trigger = default_trigger(namespace, &name);

    let _unchanging = (platform.locks.function(namespace, &name).await?, caller.lock().await?);
    settings.apply(&caller, &mut function, &mut trigger).await?;
    if caller.function(&name).is_ok() {
        return Err(ApiError::conflict(format!(
            "function {name:?} already exists; update its code, or choose another name"
        )));
    }
    platform.check_route(&trigger)?;
    for kind in [Function::kind(), Package::kind(), HTTPTrigger::kind()] {
        platform.has_room_for(namespace, kind).await?;
    }
    let package = platform.pack(tenant, [&package_name, &name], (environment.clone(), language), code).await?;
    package.check()?;

    let mut writes = Vec::new();
    if platform.catalog.environments.get(namespace, &environment.name).is_none() {
        writes.push(Write::create(&starter::environment(&environment, language))?);
    }
    writes.push(Write::create(&package)?);
    platform.create_function(writes, function.clone(), &trigger).await?;

    let created = CreatedFunction {
        name,
        package: package_name,
        httptrigger: trigger.name().into(),
        route: trigger.spec.path().into(),
        expires_at: function.expires_at().map(stamp),
        namespace: upload.is_some().then(|| namespace.clone()),
        environment: upload.is_some().then_some(environment.name),
        source_type: upload.is_some().then_some("archive"),
    };
    Ok((StatusCode::CREATED, Json(created)))
}

/// The one that is named, or the language's own, which may have yet to be made.
fn environment(caller: &Caller, named: Option<String>, language: Option<String>) -> Result<(Reference, Language)> {
    let language = match &named {
        Some(name) if language.is_none() => caller.language_of(name)?,
        _ => language_named(&required("language", language)?)?,
    };
    caller.platform.can_run(language)?;
    let (namespace, must_exist) = (caller.tenant.name.clone(), named.is_some());
    let name = named.unwrap_or(starter::environment_name(language));
    let exists = caller.platform.catalog.environments.get(&namespace, &name).is_some();
    if (must_exist || exists) && caller.language_of(&name)? != language {
        return Err(ApiError::bad_request(format!("environment {name:?} is not for the language {language}")));
    }
    Ok((Reference { name, namespace }, language))
}

fn default_entrypoint(language: Language, zip: Option<&Zip>) -> String {
    let lacks_main = |zip: &&Zip| !language.extensions().iter().any(|extension| zip.has(&format!("main.{extension}")));
    match (language, zip.filter(lacks_main)) {
        // The runtime then looks for `index.js`, or what `package.json` names.
        (Language::Nodejs, Some(_)) => String::new(),
        (Language::Binary, None) if zip.is_some() => language.file_name(),
        _ => language.default_entrypoint().into(),
    }
}
