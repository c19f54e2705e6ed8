//! The Ingress of an HTTP trigger. It is in the platform's namespace, because it must be beside the router's Service.

use k8s_openapi::api::networking::v1::Ingress;
use meitner_cells::fingerprint;
use meitner_resources::admission::Admissible;
use meitner_resources::{HTTPTrigger, Object};
use meitner_store::Id;
use meitner_tenancy::{Tenant, ingress_host};
use serde_json::json;

use super::ingress_rules::{self, Request};
use super::{Content, Workload, Workloads};

impl Workloads {
    pub(super) fn of_routes(&self, tenant: &Tenant) -> Vec<Workload> {
        let mut triggers = self.catalog.http_triggers.list(&tenant.name);
        triggers.retain(|trigger| trigger.spec.createingress == Some(true) && trigger.check().is_ok());
        let workload = |trigger: &HTTPTrigger| {
            let name =
                format!("{}-{}-{:.6}", tenant.name, trigger.name(), fingerprint(&(&tenant.name, trigger.name())));
            let head = Id { kind: Ingress::kind(), namespace: self.settings.home.clone(), name };
            Workload::new(trigger, head, self.ingress(tenant, trigger))
        };
        triggers.iter().map(|trigger| workload(trigger)).collect()
    }

    fn ingress(&self, tenant: &Tenant, trigger: &HTTPTrigger) -> Result<Content, String> {
        let (spec, config) = (&trigger.spec, trigger.spec.ingressconfig.clone().unwrap_or_default());
        let [path, secret] = [config.path, config.tls].map(|text| text.filter(|it| !it.is_empty()));
        let (host, path) = (ingress_host(trigger), path.as_deref().unwrap_or(spec.path()));
        let domain = self.settings.hostnames.function_domain.as_ref();
        let annotations = config.annotations.unwrap_or_default();
        if tenant.policy().has_own_prefix() {
            return Err("tenants of the console get no Ingresses".into());
        } else if host.is_some() && host == self.settings.console_host.as_deref() {
            return Err("its host is the console's".into());
        } else if domain.zip(host).is_some_and(|(domain, host)| domain.name == host || domain.below(host).is_some()) {
            return Err("its host is in the function domain".into());
        }
        let owners = host.map(|host| self.owners_of(host)).unwrap_or_default();
        let has_own_host = owners.contains(&tenant.name);
        if !has_own_host && !owners.is_empty() {
            return Err("its host is another namespace's".into());
        }
        let request = Request { has_own_host, path, secret: secret.as_deref(), annotations: &annotations };
        ingress_rules::check(&request, &self.catalog.namespaces.get("", &tenant.name).unwrap_or_default())?;

        let backend = json!({ "service": { "name": "router", "port": { "number": 80 } } });
        let path = json!({ "path": path, "pathType": "ImplementationSpecific", "backend": backend });
        let labels = json!({ "triggerName": trigger.name(), "triggerNamespace": tenant.name, "functionName": spec.functionref.name });
        let head = json!({
            "metadata": { "labels": labels, "annotations": annotations },
            "spec": {
                "rules": [{ "host": host.unwrap_or_default(), "http": { "paths": [path] } }],
                "tls": secret.map(|secret| json!([{ "hosts": Vec::from_iter(host), "secretName": secret }])),
            },
        });
        Ok(Content { head, dependents: Vec::new(), mounts: Default::default() })
    }
}
