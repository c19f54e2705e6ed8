//! A console tenant's proven domains, each as an Ingress or an HTTPRoute that leads to the router.
//!
//! They are in the platform's namespace, beside the router's Service, and so are the Secrets that cert-manager makes.

use std::collections::BTreeMap;

use k8s_openapi::api::networking::v1::{Ingress, IngressSpec};
use meitner_cells::fingerprint;
use meitner_resources::{Kind, Namespace, Object, ObjectMeta};
use meitner_store::Id;
use meitner_tenancy::{OwnDomain, Tenant};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use super::Workloads;
use super::ingress::to_router;
use super::workload::{Content, Dependent, DependentObject, Root, Workload};
use crate::cells::Mounts;

pub const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";
const LISTENER_SET: Kind = Kind { api_version: GATEWAY_API, name: "ListenerSet", plural: "listenersets" };

/// The chart's `domains`. An empty text is none.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DomainSettings {
    ingress_class_name: String,
    gateway: Gateway,
    /// Of cert-manager.
    cluster_issuer: String,
    issuer: String,
    annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Gateway {
    name: String,
    namespace: String,
}

impl DomainSettings {
    pub fn has_tls(&self) -> bool {
        !self.cluster_issuer.is_empty() || !self.issuer.is_empty()
    }

    pub(super) fn has_gateway(&self) -> bool {
        !self.gateway.name.is_empty()
    }

    /// For the object that names the certificate's Secret.
    fn annotations_with_issuer(&self) -> BTreeMap<String, String> {
        let issuers =
            [("cert-manager.io/cluster-issuer", &self.cluster_issuer), ("cert-manager.io/issuer", &self.issuer)];
        let issuer =
            issuers.into_iter().find(|(_, name)| !name.is_empty()).map(|(key, name)| (key.into(), name.clone()));
        self.annotations.clone().into_iter().chain(issuer).collect()
    }
}

/// Only as much of it as is watched and written.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HttpRoute {
    pub metadata: ObjectMeta,
    #[serde(skip_deserializing)]
    pub spec: Option<Value>,
}

impl k8s_openapi::Resource for HttpRoute {
    const API_VERSION: &'static str = GATEWAY_API;
    const GROUP: &'static str = "gateway.networking.k8s.io";
    const KIND: &'static str = "HTTPRoute";
    const VERSION: &'static str = "v1";
    const URL_PATH_SEGMENT: &'static str = "httproutes";
    type Scope = k8s_openapi::NamespaceResourceScope;
}

impl k8s_openapi::Metadata for HttpRoute {
    type Ty = ObjectMeta;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl Workloads {
    pub(super) fn of_domains(&self, tenant: &Tenant) -> Vec<Workload> {
        let namespace = self.catalog.namespaces.get("", &tenant.name);
        let Some(namespace) = namespace.filter(|_| tenant.policy().has_own_prefix()) else { return Vec::new() };
        OwnDomain::verified_on(&namespace).iter().map(|domain| self.of_domain(&namespace, &domain.name)).collect()
    }

    fn of_domain(&self, namespace: &Namespace, host: &str) -> Workload {
        let settings = &self.settings.domains;
        // The hash tells `a-b.c` from `a.b-c`, and one tenant's objects from those of the next to have the domain.
        let hash = fingerprint(&(namespace.name(), host));
        let name = format!("domain-{}-{hash:.8}", format!("{host:.40}").replace('.', "-").trim_end_matches('-'));
        let id = |kind| Id { kind, namespace: self.settings.platform_namespace.clone(), name: name.clone() };
        let secret = settings.has_tls().then(|| format!("{name}-tls"));
        if settings.has_gateway() {
            let content = http_route(settings, host, secret, id(LISTENER_SET));
            return Workload::new(namespace, id(HttpRoute::kind()), Ok(content));
        }

        let class = Some(settings.ingress_class_name.clone()).filter(|class| !class.is_empty());
        let ingress = Ingress {
            metadata: ObjectMeta { annotations: Some(settings.annotations_with_issuer()), ..ObjectMeta::default() },
            spec: Some(IngressSpec {
                ingress_class_name: class,
                ..to_router(Some(host), "/", "Prefix", secret.as_deref())
            }),
            status: None,
        };
        let content =
            Content { root: Root::Ingress(ingress.into()), dependents: Vec::new(), mounts: Mounts::default() };
        Workload::new(namespace, id(Ingress::kind()), Ok(content))
    }
}

/// An HTTPRoute cannot name a certificate. With one, the domain gets a listener of its own, and its route hangs on that.
fn http_route(settings: &DomainSettings, host: &str, secret: Option<String>, listeners: Id) -> Content {
    let Gateway { name, namespace } = &settings.gateway;
    let gateway =
        json!({ "name": name, "namespace": if namespace.is_empty() { &listeners.namespace } else { namespace } });
    let parent = match secret {
        Some(_) => json!({ "kind": LISTENER_SET.name, "name": listeners.name }),
        None => gateway.clone(),
    };
    let route = HttpRoute {
        metadata: ObjectMeta { annotations: Some(settings.annotations.clone()), ..ObjectMeta::default() },
        spec: Some(json!({
            "parentRefs": [parent],
            "hostnames": [host],
            "rules": [{ "backendRefs": [{ "name": "router", "port": 80 }] }],
        })),
    };
    let listener_set = secret.map(|secret| {
        let tls = json!({ "mode": "Terminate", "certificateRefs": [{ "name": secret }] });
        let listener = json!({ "name": "https", "hostname": host, "port": 443, "protocol": "HTTPS", "tls": tls });
        DependentObject::ListenerSet {
            metadata: ObjectMeta { annotations: Some(settings.annotations_with_issuer()), ..ObjectMeta::default() }
                .into(),
            spec: json!({ "parentRef": gateway, "listeners": [listener] }),
        }
    });
    let dependents = vec![Dependent { id: listeners, object: listener_set }];
    Content { root: Root::HttpRoute(route.into()), dependents, mounts: Mounts::default() }
}
