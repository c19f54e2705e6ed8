//! What is set when a function is created, and can be changed without its code.

use axum::Json;
use jiff::Timestamp;
use meitner_api::functions::{CurrentSettings, Patched, Settings};
use meitner_api::stamp;
use meitner_deploy::{Routes, default_trigger, updated};
use meitner_resources::admission::Admissible;
use meitner_resources::{
    ASYNC, Function, HTTPTrigger, Mount, NO_NETWORK, Object as _, Package, RouteChange, annotations, rules,
};
use meitner_store::Write;
use serde_json::{Value, json};
use utoipa::PartialSchema;

use super::objects::FunctionObjects;
use super::{check_pin, check_secrets, features};
use crate::api::Caller;
use crate::request::conditions::{IfMatch, Tag};
use crate::request::{Fields, Name, given, json, unknown};
use crate::{ApiError, Result};

/// Fields that are no settings, each with the route that changes it.
const ELSEWHERE: [(&str, &str); 7] = [
    ("interface", "archive"),
    ("command", "archive"),
    ("timeout", "timeout"),
    ("entrypoint", "timeout"),
    ("code", "code"),
    ("archive", "archive"),
    ("buildcmd", "archive"),
];

pub fn current(function: &Function, trigger: Option<&HTTPTrigger>) -> CurrentSettings {
    CurrentSettings {
        route: trigger.map(|trigger| trigger.spec.path().into()),
        methods: trigger.iter().flat_map(|trigger| trigger.spec.all_methods()).map(Into::into).collect(),
        public: trigger.is_some_and(HTTPTrigger::is_public),
        // Variables that cannot be read keep the function from loading, and its state says so.
        env: function.env().unwrap_or_default(),
        secrets: function.spec.mounted_secrets().map(Into::into).collect(),
        env_from_secrets: function.env_from_secrets().map(Into::into).collect(),
        cors: trigger.and_then(|trigger| trigger.spec.cors_config.clone()),
        expires_at: function.expires_at().map(stamp),
        alias: trigger.and_then(|trigger| trigger.spec.functionref.alias.clone()),
        version: trigger.and_then(|trigger| trigger.spec.functionref.version.clone()),
        invocation_mode: trigger.and_then(|trigger| trigger.spec.invocation_mode.clone()),
        invocation: function.spec.invocation.clone(),
        state_config: function.spec.state.clone(),
        keyspace: function.keyspace().into(),
        tool: function.spec.tool.clone().map(|tool| (*tool).into()),
        volume: function.volume().map(Into::into),
        release: function.release_command().map(Into::into),
        network: (!function.has_network()).then(|| NO_NETWORK.into()),
        fresh: function.is_fresh(),
        suffix: function.suffix().into(),
    }
}

/// Those of a body, which may have other fields too.
pub fn read(fields: &Value) -> Result<Settings> {
    let settings: Settings = json::convert(fields)?;
    features::refuse_unknown(fields, &settings.features())?;
    unknown::refuse_dropped(&fields["cors"], &json!(settings.cors), "cors")?;
    Ok(settings)
}

fn changes_the_route(settings: &Settings) -> bool {
    settings.route.is_some()
        || settings.methods.is_some()
        || settings.public.is_some()
        || settings.cors.is_some()
        || settings.alias.is_some()
        || settings.version.is_some()
        || settings.invocation_mode.is_some()
}

/// It needs the tenant's lock, so that the route stays free and the secrets stay.
pub async fn apply(
    settings: Settings,
    caller: &Caller,
    function: &mut Function,
    trigger: &mut HTTPTrigger,
) -> Result<()> {
    apply_to_trigger(&settings, caller, function, trigger)?;
    let change = settings.features();
    change.apply(function);
    if let Some(env) = settings.env {
        function.set_env(&env);
    }
    if let Some(ttl) = settings.ttl {
        let expires_at = if ttl.is_empty() { None } else { Some(Timestamp::now() + rules::ttl(&ttl)?) };
        function.set_annotation(annotations::EXPIRES_AT, expires_at.map(stamp));
    }
    if let Some(names) = &settings.secrets {
        Mount::replace(&mut function.spec.secrets, &caller.tenant.name, names);
    }
    super::secrets_of(&settings.env_from_secrets)?;
    if let Some(sources) = &settings.env_from_secrets {
        function.set_env_from_secrets(sources);
    }
    function.name_secrets_of_variables();
    function.check()?;
    features::check(caller, function.name(), &change).await?;
    check_secrets(caller, function.name(), &settings.secrets, &settings.env_from_secrets).await
}

fn apply_to_trigger(
    settings: &Settings,
    caller: &Caller,
    function: &Function,
    trigger: &mut HTTPTrigger,
) -> Result<()> {
    let default_path = || default_trigger(&caller.tenant.name, function.name()).spec.path().to_owned();
    let mut change = RouteChange {
        path: settings.route.clone().map(|path| if path.is_empty() { default_path() } else { path }),
        methods: settings.methods.clone().filter(|methods| !methods.is_empty()),
        public: settings.public,
        cors: settings.cors.clone(),
        covers_subpaths: false,
    };
    change.path.as_ref().map(|path| caller.check_route(function.name(), path)).transpose()?;
    Routes::suit(&mut change, &caller.tenant, function.interface(), false);
    change.apply(trigger)?;
    if settings.alias.is_some() || settings.version.is_some() {
        trigger.spec.functionref.repin(&settings.alias, &settings.version);
        check_pin(caller, function, &trigger.spec.functionref)?;
    }
    match settings.invocation_mode.as_deref() {
        None => {}
        Some("" | ASYNC) => trigger.spec.invocation_mode = given(settings.invocation_mode.clone()),
        Some(_) => return Err(ApiError::bad_request("invocation_mode must be async, or empty")),
    }
    Ok(())
}

/// Change a function's settings
#[utoipa::path(patch, path = "/functions/{name}", operation_id = "change_function", params(("name" = String, Path)), request_body = Settings, responses((status = 200, description = "Done", body = Patched)))]
pub async fn patch(
    caller: Caller,
    Name(name): Name,
    condition: IfMatch,
    Fields(fields): Fields<Value>,
) -> Result<(Tag, Json<Patched>)> {
    if let Some((field, route)) = ELSEWHERE.iter().find(|(field, _)| !fields[field].is_null()) {
        return Err(ApiError::bad_request(format!(
            "{field} is not changed by PATCH; use PUT /functions/{name:.64}/{route}"
        )));
    }
    unknown::refuse_fields(&fields, &[Settings::schema()])?;
    let settings = read(&fields)?;
    let Caller { services, tenant, .. } = &caller;
    let _function_lock = services.locks.function(&tenant.name, &name).await?;
    let released = release_ahead(&caller, &name, &condition, &fields).await?;
    let _tenant_lock = caller.lock().await?;
    let mut objects = FunctionObjects::matching(&caller, &name, &condition).await?;
    if let Some(record) = released {
        objects.function.annotate(annotations::RELEASED, record);
    }
    let stored = services.deploys.routes.trigger_to_change(&tenant.name, &name);
    let mut trigger = Routes::base(stored.as_deref(), &tenant.name, &name);
    let has_new_route = changes_the_route(&settings);
    let before = objects.function.clone();
    apply(settings, &caller, &mut objects.function, &mut trigger).await?;
    if !objects.function.runs_like(&before) {
        caller.authorship(None)?.mark(&mut objects.function);
    }
    caller.note(&name, summary(&fields));

    let mut writes = Vec::new();
    if has_new_route {
        writes.push(route_write(&caller, stored.as_deref(), &trigger).await?);
    }
    writes.push(updated(objects.function.clone())?);
    let written = services.catalog.commit(writes).await?;
    if has_new_route {
        // A new trigger has got its UID, which is a part of the tag.
        let stored = written.first().and_then(|written| written.object.as_ref());
        objects.trigger = stored.map(|trigger| trigger.parse()).transpose()?;
    }
    let settings = current(&objects.function, objects.trigger.as_ref());
    Ok((objects.tag(), Json(Patched { updated: true, settings })))
}

/// Runs a release command that these settings make due, without the tenant's lock. Gives the record of its success.
async fn release_ahead(caller: &Caller, name: &str, condition: &IfMatch, fields: &Value) -> Result<Option<String>> {
    let settings = read(fields)?;
    if settings.release.is_none() && settings.volume.is_none() {
        return Ok(None);
    }
    let FunctionObjects { function, trigger, package } = FunctionObjects::matching(caller, name, condition).await?;
    let mut changed = function.clone();
    apply(settings, caller, &mut changed, &mut Routes::base(trigger.as_ref(), &caller.tenant.name, name)).await?;
    // A cell gets a secret only once a function names it.
    let can_run = |package: &Package| package.deployment().is_some() && changed.spec.secrets == function.spec.secrets;
    let Some(package) = package.filter(can_run) else { return Ok(None) };
    caller.services.deploys.deployer.release_ahead(&caller.tenant, &mut changed, &package).await?;
    Ok(changed.annotation(annotations::RELEASED).map(Into::into))
}

/// For the audit log. Variables often hold what should be a secret, so only their names are given.
fn summary(fields: &Value) -> String {
    let given = fields.as_object().into_iter().flatten().filter(|(field, value)| !value.is_null() || *field == "ttl");
    let describe = |(field, value): (&String, &Value)| match value.as_object().filter(|_| field == "env") {
        Some(variables) => format!("env {}", json!(variables.keys().collect::<Vec<_>>())),
        None => format!("{field} {value}"),
    };
    given.map(describe).collect::<Vec<_>>().join(", ")
}

async fn route_write(caller: &Caller, stored: Option<&HTTPTrigger>, trigger: &HTTPTrigger) -> Result<Write> {
    let deploys = &caller.services.deploys;
    if stored.is_none_or(|stored| stored.spec.path() != trigger.spec.path()) {
        deploys.routes.check(trigger)?;
    }
    if stored.is_some() {
        return Ok(Write::replace(trigger)?);
    }
    deploys.quotas.has_room_for(&caller.tenant.name, HTTPTrigger::kind()).await?;
    Ok(Write::create(trigger)?)
}
