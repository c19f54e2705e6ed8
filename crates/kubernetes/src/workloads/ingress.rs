//! The Ingress or the HTTPRoute of an HTTP trigger. It is in the platform's namespace, because it must be beside the
//! router's Service.

use k8s_openapi::api::networking::v1::{
    HTTPIngressPath, HTTPIngressRuleValue, Ingress, IngressBackend, IngressRule, IngressServiceBackend, IngressSpec,
    IngressTLS, ServiceBackendPort,
};
use meitner_cells::fingerprint;
use meitner_resources::admission::Admissible;
use meitner_resources::{HTTPTrigger, Object, ObjectMeta, ParentReference, RouteConfig};
use meitner_store::Id;
use meitner_tenancy::Tenant;
use serde_json::{Value, json};

use super::Workloads;
use super::domains::HttpRoute;
use super::ingress_rules::{self, IngressError, Request};
use super::workload::{Content, Root, Workload, WorkloadError};
use crate::cells::Mounts;

impl Workloads {
    pub(super) fn of_routes(&self, tenant: &Tenant) -> Vec<Workload> {
        let workload = |trigger: &HTTPTrigger| {
            let config = trigger.spec.published().filter(|_| trigger.check().is_ok())?;
            // The hash tells the trigger `b-c` of `a` from the trigger `c` of `a-b`.
            let hash = fingerprint(&(&tenant.name, trigger.name()));
            let name = format!("{}-{}-{hash:.6}", tenant.name, trigger.name());
            let kind = if config.is_gateway() { HttpRoute::kind() } else { Ingress::kind() };
            let root = Id { kind, namespace: self.settings.platform_namespace.clone(), name };
            Some(Workload::new(trigger, root, self.route_content(tenant, trigger, &config)))
        };
        self.catalog.http_triggers.list(&tenant.name).iter().filter_map(|trigger| workload(trigger)).collect()
    }

    fn route_content(
        &self,
        tenant: &Tenant,
        trigger: &HTTPTrigger,
        config: &RouteConfig,
    ) -> Result<Content, WorkloadError> {
        if tenant.policy().has_own_prefix() {
            return Err(IngressError::OwnPrefix.into());
        }
        let mut has_own_host = config.hosts().next().is_some();
        for host in config.hosts() {
            has_own_host &= self.check_host(tenant, host)?;
        }
        let path = config.path.as_deref().filter(|path| !path.is_empty()).unwrap_or(trigger.spec.path());
        let secret = config.tls.as_deref().filter(|secret| !secret.is_empty());
        let annotations = config.annotations.clone().unwrap_or_default();
        let namespace = self.catalog.namespaces.get("", &tenant.name).unwrap_or_default();
        ingress_rules::check(&Request { has_own_host, path, secret, annotations: &annotations }, &namespace)?;

        let labels = [
            ("triggerName".into(), trigger.name().into()),
            ("triggerNamespace".into(), tenant.name.clone()),
            ("functionName".into(), trigger.spec.functionref.name.clone()),
        ];
        let metadata = ObjectMeta { labels: Some(labels.into()), annotations: Some(annotations), ..Default::default() };
        let root = if config.is_gateway() {
            Root::HttpRoute(HttpRoute { metadata, spec: Some(through_gateway(config, path)) }.into())
        } else {
            let spec = Some(to_router(config.hosts().next(), path, "ImplementationSpecific", secret));
            Root::Ingress(Ingress { metadata, spec, status: None }.into())
        };
        Ok(Content { root, dependents: Vec::new(), mounts: Mounts::default() })
    }

    /// Refuses a host that the tenant cannot have. Says whether the operator has given it this one.
    fn check_host(&self, tenant: &Tenant, host: &str) -> Result<bool, IngressError> {
        if self.settings.hostnames.console_host.as_deref() == Some(host) {
            return Err(IngressError::ConsoleHost);
        }
        if let Some(domain) = &self.settings.hostnames.function_domain
            && (domain.name == host || domain.below(host).is_some())
        {
            return Err(IngressError::FunctionDomain);
        }
        let owners = self.owners_of(host);
        let is_own = owners.contains(&tenant.name);
        if !is_own && (!owners.is_empty() || self.is_a_tenants_domain(host)) {
            return Err(IngressError::OthersHost);
        }
        Ok(is_own)
    }
}

fn through_gateway(config: &RouteConfig, path: &str) -> Value {
    let parent = |parent: &ParentReference| ParentReference {
        name: parent.name.clone(),
        namespace: parent.namespace.clone().filter(|name| !name.is_empty()),
        section_name: parent.section_name.clone().filter(|name| !name.is_empty()),
        port: parent.port.filter(|&port| port > 0),
    };
    // A Gateway knows no templates, so it gets the segments before the first variable.
    let prefix = path.split_once('{').map_or(path, |(start, _)| start.trim_end_matches(|letter| letter != '/'));
    json!({
        "parentRefs": config.parents().iter().map(parent).collect::<Vec<_>>(),
        "hostnames": config.hosts().collect::<Vec<_>>(),
        "rules": [{
            "matches": [{ "path": { "type": "PathPrefix", "value": prefix } }],
            "backendRefs": [{ "name": "router", "port": 80 }],
        }],
    })
}

pub(super) fn to_router(host: Option<&str>, path: &str, path_type: &str, tls_secret: Option<&str>) -> IngressSpec {
    let port = Some(ServiceBackendPort { number: Some(80), name: None });
    let backend =
        IngressBackend { service: Some(IngressServiceBackend { name: "router".into(), port }), resource: None };
    let path = HTTPIngressPath { path: Some(path.into()), path_type: path_type.into(), backend };
    let rule = IngressRule {
        host: Some(host.unwrap_or_default().into()),
        http: Some(HTTPIngressRuleValue { paths: vec![path] }),
    };
    let tls = tls_secret.map(|secret| {
        let hosts = host.into_iter().map(Into::into).collect();
        vec![IngressTLS { hosts: Some(hosts), secret_name: Some(secret.into()) }]
    });
    IngressSpec { rules: Some(vec![rule]), tls, ..IngressSpec::default() }
}
