use std::collections::BTreeMap;

use axum::Json;
use http::StatusCode;
use meitner_resources::{
    DEFAULT_TIMEOUT_SECONDS, Environment, EnvironmentSpec, ExecutionStrategy, Function, FunctionPackage,
    FunctionReference, FunctionSpec, HTTPTrigger, HTTPTriggerSpec, InvokeStrategy, Language, Object, Package,
    PackageReference, Reference, Runtime, marks, rules,
};
use meitner_router::{HttpError, relative_route, split_prefix};
use meitner_store::Write;
use meitner_tenancy::route_prefix;
use serde::Deserialize;
use serde_json::{Value, json};

use super::checked_code;
use crate::api::extract::{Caller, Fields, required};
use crate::{Result, sweep};

#[derive(Deserialize)]
pub struct NewFunction {
    name: Option<String>,
    language: Option<String>,
    code: Option<String>,
    entrypoint: Option<String>,
    route: Option<String>,
    methods: Option<Vec<String>>,
    timeout: Option<i64>,
    public: Option<bool>,
    env: Option<BTreeMap<String, String>>,
    ttl: Option<String>,
    secrets: Option<Vec<String>>,
}

/// A new function's settings, checked and with the defaults filled in.
struct Draft {
    name: String,
    language: Language,
    entrypoint: String,
    route: String,
    methods: Vec<String>,
    timeout: i64,
    public: bool,
    env: BTreeMap<String, String>,
}

pub async fn create(caller: Caller, Fields(mut fields): Fields<NewFunction>) -> Result<(StatusCode, Json<Value>)> {
    let (Caller { platform, tenant }, code) = (&caller, fields.code.take());
    let (draft, code) = (Draft::new(&caller, fields)?, checked_code(code)?);
    let _unchanging =
        (platform.locks.function(&tenant.name, &draft.name).await, platform.locks.tenant(&tenant.name).await);
    draft.check_room(&caller)?;

    let environment = draft.environment(&tenant.name);
    let package_name = format!("{}-pkg", draft.name);
    let package = platform.pack(tenant, &package_name, &draft.name, Reference::to(&environment), code).await?;
    let trigger = draft.trigger(&tenant.name);
    let mut writes = Vec::new();
    if platform.catalog.environments.get(&tenant.name, environment.name()).is_none() {
        writes.push(Write::create(&environment)?);
    }
    writes.extend([Write::create(&package)?, Write::create(&draft.function(&package))?, Write::create(&trigger)?]);
    platform.catalog.commit(writes).await?;

    let created = json!({
        "name": draft.name,
        "package": package.name(),
        "httptrigger": trigger.name(),
        "route": draft.route,
        "expires_at": null,
    });
    Ok((StatusCode::CREATED, Json(created)))
}

fn language(caller: &Caller, name: &str) -> Result<Language> {
    let language = Language::named(name).ok_or_else(|| {
        HttpError::bad_request(format!("language must be one of {}", Language::ALL.map(Language::name).join(", ")))
    })?;
    match caller.platform.settings.missing_languages.get(&language) {
        Some(why) => Err(HttpError::bad_request(format!("language {language} cannot run here: {why}"))),
        None => Ok(language),
    }
}

impl Draft {
    fn new(caller: &Caller, fields: NewFunction) -> Result<Self> {
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let namespace = &caller.tenant.name;
        let name = required("name", fields.name)?;
        rules::function_name(&name)?;
        let language = language(caller, &required("language", fields.language)?)?;
        // Refused rather than ignored: the caller would rely on them.
        if given(fields.ttl).is_some() || fields.secrets.is_some_and(|names| !names.is_empty()) {
            return Err(HttpError::bad_request("ttl and secrets are not supported; leave them out"));
        }
        let methods = fields.methods.filter(|methods| !methods.is_empty()).unwrap_or_else(|| vec!["GET".into()]);
        let draft = Self {
            entrypoint: given(fields.entrypoint).unwrap_or_else(|| language.default_entrypoint().into()),
            route: given(fields.route)
                .unwrap_or_else(|| format!("/{}/{name}", route_prefix(namespace).unwrap_or(namespace))),
            methods: methods.iter().map(|method| method.to_ascii_uppercase()).collect(),
            timeout: fields.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS.into()),
            public: fields.public.unwrap_or(false),
            env: fields.env.unwrap_or_default(),
            name,
            language,
        };
        rules::entrypoint(&draft.entrypoint)?;
        rules::route(&draft.route)?;
        rules::methods(&draft.methods)?;
        rules::timeout(draft.timeout)?;
        rules::env(&draft.env)?;
        if split_prefix(&draft.route).is_some_and(|(prefix, _)| Some(prefix) != route_prefix(namespace)) {
            return Err(HttpError::bad_request(
                "route must not start with 12 hex digits other than the tenant's own prefix",
            ));
        }
        Ok(draft)
    }

    /// The name and the route are free, and the quota allows one more.
    fn check_room(&self, caller: &Caller) -> Result<()> {
        let (catalog, quota, namespace) =
            (&caller.platform.catalog, caller.platform.settings.quota, &caller.tenant.name);
        let conflict = |message: String| Err(HttpError::new(StatusCode::CONFLICT, message));
        if caller.function(&self.name).is_ok() {
            return conflict(format!(
                "function {:?} already exists; update its code, or choose another name",
                self.name
            ));
        }
        let (triggers, route) = (catalog.http_triggers.list(namespace), relative_route(namespace, &self.route));
        if let Some(holder) = triggers.iter().find(|trigger| relative_route(namespace, trigger.spec.path()) == route) {
            return conflict(format!("route {} is taken by function {:?}", self.route, holder.spec.functionref.name));
        }
        let packages = catalog.packages.list(namespace);
        for (what, used, limit) in [
            ("functions", catalog.functions.list(namespace).len(), quota.functions),
            ("packages", packages.iter().filter(|it| sweep::superseded(catalog, it).is_none()).count(), quota.packages),
            ("HTTP triggers", triggers.len(), quota.http_triggers),
        ] {
            if used >= limit {
                let message = format!("the quota of {what} is used up ({used} of {limit}); delete a function first");
                return Err(HttpError::new(StatusCode::FORBIDDEN, message));
            }
        }
        Ok(())
    }

    fn environment(&self, namespace: &str) -> Environment {
        let runtime = Runtime { image: self.language.image(), ..Runtime::default() };
        let spec = EnvironmentSpec { version: 3, runtime, poolsize: Some(0), ..EnvironmentSpec::default() };
        Environment::new(namespace, &format!("{}-env", self.language), spec)
    }

    fn function(&self, package: &Package) -> Function {
        let strategy = ExecutionStrategy { executor_type: Some("poolmgr".into()), ..ExecutionStrategy::default() };
        let spec = FunctionSpec {
            environment: package.spec.environment.clone(),
            package: FunctionPackage {
                packageref: Some(PackageReference::to(package)),
                function_name: Some(self.entrypoint.clone()),
            },
            function_timeout: Some(self.timeout),
            requests_per_pod: Some(self.language.calls_per_instance().into()),
            invoke_strategy: InvokeStrategy {
                strategy_type: Some("execution".into()),
                execution_strategy: Some(strategy),
            },
            ..FunctionSpec::default()
        };
        let mut function = Function::new(package.namespace(), &self.name, spec);
        if !self.env.is_empty() {
            function.annotate(marks::ENV, json!(self.env).to_string());
        }
        function
    }

    fn trigger(&self, namespace: &str) -> HTTPTrigger {
        let spec = HTTPTriggerSpec {
            functionref: FunctionReference::by_name(&self.name),
            relativeurl: Some(self.route.clone()),
            methods: Some(self.methods.clone()),
            ..HTTPTriggerSpec::default()
        };
        let mut trigger = HTTPTrigger::new(namespace, &format!("{}-route", self.name), spec);
        if self.public {
            trigger.annotate(marks::PUBLIC, "true");
        }
        trigger
    }
}
