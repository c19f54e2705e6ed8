//! What must hold of an HTTPTrigger.

use std::collections::BTreeMap;

use crate::admission::one_function;
use crate::pattern::{self, MAX_PATH_BYTES, Pattern};
use crate::rules::{self, Invalid, require};
use crate::{FunctionReference, GATEWAY, HTTPTriggerSpec, INGRESS, IngressConfig, RouteConfig, given};

const MAX_WEIGHTS: usize = 1000;
/// The Gateway API's own limits.
const MAX_HOSTS: usize = 16;
const MAX_PARENTS: usize = 32;
const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

impl HTTPTriggerSpec {
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        functions(&self.functionref)?;
        let field = if self.is_prefix() { "prefix" } else { "relativeurl" };
        // As a prefix it is largest, and in a console tenant every route is one.
        Pattern::new(self.path(), true).map_err(|error| Invalid::new(field, error))?;
        if let Some(host) = self.host() {
            rules::subdomain("host", host)?;
        }
        for method in self.all_methods() {
            rules::method(method)?;
        }
        require(
            self.is_async() || given(&self.invocation_mode).is_none(),
            "invocationMode",
            "must be async, or empty",
        )?;
        if let Some(cors) = &self.cors_config {
            cors.check()?;
        }
        self.route_config.as_deref().map(route_config).transpose()?;
        self.ingressconfig.as_ref().map_or(Ok(()), ingress)
    }
}

fn functions(reference: &FunctionReference) -> Result<(), Invalid> {
    if reference.kind == "name" {
        return one_function(reference);
    }
    require(reference.pin().is_none(), "functionref", "takes an alias or a version only with the type name")?;
    require(reference.kind == "function-weights", "functionref.type", "must be name or function-weights")?;
    let field = "functionref.functionweights";
    let weights = reference.functionweights.iter().flatten();
    require(weights.clone().count() <= MAX_WEIGHTS, field, format!("must name at most {MAX_WEIGHTS} functions"))?;
    for (name, &weight) in weights {
        rules::label(field, name)?;
        require(u32::try_from(weight).is_ok(), field, format!("must each be from 0 to {}", u32::MAX))?;
    }
    require(reference.weights().next().is_some(), field, "must have a weight above 0")
}

fn ingress(config: &IngressConfig) -> Result<(), Invalid> {
    given(&config.host).map(|name| host("ingressconfig.host", name)).transpose()?;
    given(&config.path).map(|text| path("ingressconfig.path", text)).transpose()?;
    given(&config.tls).map(|secret| rules::subdomain("ingressconfig.tls", secret)).transpose()?;
    annotations("ingressconfig.annotations", config.annotations.as_ref())
}

fn route_config(config: &RouteConfig) -> Result<(), Invalid> {
    let rule = format!("must be {INGRESS} or {GATEWAY}");
    require([INGRESS, GATEWAY].contains(&config.provider.as_str()), "routeConfig.provider", rule)?;
    require(config.hosts().count() <= MAX_HOSTS, "routeConfig.hostnames", format!("must be at most {MAX_HOSTS}"))?;
    config.hosts().try_for_each(|name| host("routeConfig.hostnames", name))?;
    given(&config.path).map(|text| path("routeConfig.path", text)).transpose()?;
    given(&config.tls).map(|secret| rules::subdomain("routeConfig.tls", secret)).transpose()?;
    annotations("routeConfig.annotations", config.annotations.as_ref())?;
    if !config.is_gateway() {
        return require(config.parents().is_empty(), "routeConfig.gateway", format!("needs the provider {GATEWAY}"));
    }

    require(given(&config.tls).is_none(), "routeConfig.tls", "is for an Ingress; a Gateway has its own certificates")?;
    let field = "routeConfig.gateway.parentRefs";
    require(
        (1..=MAX_PARENTS).contains(&config.parents().len()),
        field,
        format!("must name 1 to {MAX_PARENTS} Gateways"),
    )?;
    for parent in config.parents() {
        let names = [Some(parent.name.as_str()), given(&parent.namespace), given(&parent.section_name)];
        names.into_iter().flatten().try_for_each(|name| rules::subdomain(field, name))?;
        require(u16::try_from(parent.port.unwrap_or(0)).is_ok(), field, "must have ports up to 65535")?;
    }
    Ok(())
}

fn host(field: &'static str, name: &str) -> Result<(), Invalid> {
    if name == "*" { Ok(()) } else { rules::subdomain(field, name.strip_prefix("*.").unwrap_or(name)) }
}

fn path(field: &'static str, path: &str) -> Result<(), Invalid> {
    let is_path = path.starts_with('/') && path.len() <= MAX_PATH_BYTES && !path.contains(char::is_control);
    // The stock CLI copies the trigger's template here, and Go takes its braces as text.
    let is_regex = is_path && pattern::groups_in(&path.replace(['{', '}'], "%")).is_some();
    let rule = format!("must be a regular expression that starts with '/', of at most {MAX_PATH_BYTES} bytes");
    require(is_regex, field, rule)
}

fn annotations(field: &'static str, annotations: Option<&BTreeMap<String, String>>) -> Result<(), Invalid> {
    let annotations = annotations.into_iter().flatten();
    for (key, _) in annotations.clone() {
        require(is_qualified_name(key), field, format!("key {key:.64?} must be a name such as example.com/name"))?;
    }
    let size: usize = annotations.map(|(key, value)| key.len() + value.len()).sum();
    require(size <= MAX_ANNOTATION_BYTES, field, format!("must be at most {} KiB", MAX_ANNOTATION_BYTES / 1024))
}

fn is_qualified_name(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let (domain, name) = rules::split_key(&key);
    domain.is_none_or(|domain| rules::subdomain("", domain).is_ok()) && rules::is_label(&name.replace(['_', '.'], "-"))
}
