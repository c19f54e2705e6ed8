//! What is set when a function is created, and can be changed without its code.

use std::collections::BTreeMap;

use axum::Json;
use jiff::Timestamp;
use meitner_resources::admission::Admissible;
use meitner_resources::{
    ASYNC, Function, HTTPTrigger, InvocationConfig, Object as _, Reference, annotations, rules, starter,
};
use meitner_store::Write;
use meitner_tenancy::route_prefix;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use utoipa::{PartialSchema, ToSchema};

use super::whole::Whole;
use crate::api::conditions::{IfMatch, Tag};
use crate::api::extract::{Caller, Fields, Name, given, parse};
use crate::api::unknown;
use crate::functions::updated;
use crate::{ApiError, Result, stamp};

/// Fields that are no settings, each with the route that changes it.
const ELSEWHERE: [(&str, &str); 5] = [
    ("timeout", "timeout"),
    ("entrypoint", "timeout"),
    ("code", "code"),
    ("archive", "archive"),
    ("buildcmd", "archive"),
];

/// A field that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
pub struct Settings {
    /// Default `<prefix>/<name>`.
    route: Option<String>,
    /// Default `["GET"]`.
    methods: Option<Vec<String>>,
    /// Anyone may call it, with no token.
    public: Option<bool>,
    /// All its environment variables.
    env: Option<BTreeMap<String, String>>,
    /// All the secrets that it can read.
    secrets: Option<Vec<String>>,
    /// How long from now until it is deleted, such as `30m`, `12h` or `7d`. `null` is for ever.
    #[serde(default, deserialize_with = "null_as_empty")]
    ttl: Option<String>,
    /// An alias that the route follows instead of the latest code. An empty one is none.
    alias: Option<String>,
    /// Or a version.
    version: Option<String>,
    /// `async` has the route queue every call. An empty one does not.
    invocation_mode: Option<String>,
    /// How queued calls are tried, as in the Function's `spec.invocation`.
    #[schema(value_type = Option<Object>)]
    invocation: Option<Box<InvocationConfig>>,
}

#[derive(Serialize, ToSchema)]
pub struct Patched {
    updated: bool,
    #[serde(flatten)]
    settings: CurrentSettings,
}

#[derive(Serialize, ToSchema)]
pub struct CurrentSettings {
    route: Option<String>,
    methods: Vec<String>,
    public: bool,
    env: BTreeMap<String, String>,
    secrets: Vec<String>,
    expires_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    alias: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    invocation_mode: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    invocation: Option<Box<InvocationConfig>>,
}

impl CurrentSettings {
    pub fn of(function: &Function, trigger: Option<&HTTPTrigger>) -> Self {
        Self {
            route: trigger.map(|trigger| trigger.spec.path().into()),
            methods: trigger.iter().flat_map(|trigger| trigger.spec.all_methods()).map(Into::into).collect(),
            public: trigger.is_some_and(HTTPTrigger::is_public),
            env: function.env().unwrap_or_default(),
            secrets: function.spec.secret_names().map(Into::into).collect(),
            expires_at: function.expires_at().map(stamp),
            alias: trigger.and_then(|trigger| trigger.spec.functionref.alias.clone()),
            version: trigger.and_then(|trigger| trigger.spec.functionref.version.clone()),
            invocation_mode: trigger.and_then(|trigger| trigger.spec.invocation_mode.clone()),
            invocation: function.spec.invocation.clone(),
        }
    }
}

fn null_as_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Option::deserialize(deserializer).map(|text: Option<String>| Some(text.unwrap_or_default()))
}

pub fn default_trigger(namespace: &str, function: &str) -> HTTPTrigger {
    starter::trigger(namespace, function, format!("/{}/{function}", route_prefix(namespace).unwrap_or(namespace)))
}

impl Settings {
    /// Those of a body, which may have other fields too.
    pub fn read(fields: &Value) -> Result<Self> {
        let settings: Self = parse(fields.to_string().as_bytes())?;
        unknown::refuse_dropped(&fields["invocation"], &json!(settings.invocation), "invocation").map(|()| settings)
    }

    fn are_of_the_route(&self) -> bool {
        let texts = [&self.route, &self.alias, &self.version, &self.invocation_mode];
        texts.iter().any(|text| text.is_some()) || self.methods.is_some() || self.public.is_some()
    }

    /// Needs the tenant's lock, so that the route stays free and the secrets stay.
    pub async fn apply(self, caller: &Caller, function: &mut Function, trigger: &mut HTTPTrigger) -> Result<()> {
        let namespace = &caller.tenant.name;
        if let Some(route) = self.route {
            let default = || default_trigger(namespace, function.name()).spec.relativeurl;
            (trigger.spec.relativeurl, trigger.spec.prefix) = (given(Some(route)).or_else(default), None);
            rules::route(trigger.spec.path())?;
        }
        if let Some(methods) = self.methods.filter(|methods| !methods.is_empty()) {
            let methods = Vec::from_iter(methods.iter().map(|method| method.to_ascii_uppercase()));
            rules::methods(&methods)?;
            (trigger.spec.methods, trigger.spec.method) = (Some(methods), None);
        }
        if let Some(public) = self.public {
            trigger.set_annotation(annotations::PUBLIC, public.then(|| "true".into()));
        }
        if self.alias.is_some() || self.version.is_some() {
            trigger.spec.functionref.repin(&self.alias, &self.version);
            caller.check_pin(function, &trigger.spec.functionref)?;
        }
        match self.invocation_mode.as_deref() {
            None => {}
            Some("" | ASYNC) => trigger.spec.invocation_mode = given(self.invocation_mode),
            Some(_) => return Err(ApiError::bad_request("invocation_mode must be async, or empty")),
        }
        if let Some(invocation) = self.invocation {
            function.spec.invocation = Some(invocation).filter(|it| **it != InvocationConfig::default());
        }
        if let Some(env) = self.env {
            function.set_env(&env);
        }
        if let Some(ttl) = self.ttl {
            let lifetime = given(Some(ttl)).map(|ttl| rules::ttl(&ttl)).transpose()?;
            function
                .set_annotation(annotations::EXPIRES_AT, lifetime.map(|lifetime| stamp(Timestamp::now() + lifetime)));
        }
        if let Some(names) = &self.secrets {
            let references = names.iter().map(|name| Reference { name: name.clone(), namespace: namespace.clone() });
            function.spec.secrets = (!names.is_empty()).then(|| references.collect());
        }
        function.check()?;
        for name in self.secrets.iter().flatten() {
            let missing =
                || ApiError::bad_request(format!("secrets names {name:?}, which does not exist; create it first"));
            caller.secret(name).await?.ok_or_else(missing)?;
        }
        Ok(())
    }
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
    let settings = Settings::read(&fields)?;
    let (platform, namespace) = (&caller.platform, &caller.tenant.name);
    let _unchanging = (platform.locks.function(namespace, &name).await?, caller.lock().await?);
    let Whole { mut function, trigger: stored, package } = Whole::matching(&caller, &name, &condition).await?;
    let mut trigger = stored.clone().unwrap_or_else(|| default_trigger(namespace, &name));
    let is_routed = settings.are_of_the_route();
    settings.apply(&caller, &mut function, &mut trigger).await?;

    let mut writes = Vec::new();
    if is_routed {
        if stored.as_ref().is_none_or(|stored| stored.spec.path() != trigger.spec.path()) {
            platform.check_route(&trigger)?;
        }
        if stored.is_none() {
            platform.has_room_for(namespace, HTTPTrigger::kind()).await?;
        }
        writes.push(if stored.is_some() { Write::replace(&trigger) } else { Write::create(&trigger) }?);
    }
    writes.push(updated(function.clone())?);
    let written = platform.catalog.commit(writes).await?;
    // A new trigger has got its UID.
    let trigger = match written.first().and_then(|it| it.object.as_ref()).filter(|_| is_routed) {
        Some(trigger) => Some(trigger.parse()?),
        None => stored,
    };
    let settings = CurrentSettings::of(&function, trigger.as_ref());
    Ok((Whole { function, trigger, package }.tag(), Json(Patched { updated: true, settings })))
}
