//! Keeps a tenant's [`RouteClaims`] on its Namespace, and tells whom the operator has given a host.

use std::sync::Arc;

use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use meitner_resources::annotations::CLAIMS;
use meitner_resources::{Namespace, Object, labels};
use meitner_tenancy::{RouteClaims, Source, Tenant, granted_hosts, ingress_host, is_barred};
use serde_json::json;

use super::{POLL, Workloads};
use crate::api::{ApiError, ask, unless_gone};

const LAST_NANOSECOND: u64 = 999_999_999;

impl Workloads {
    /// A tenant's Ingress depends on its Namespace, and on any that is given its host.
    pub(super) fn review_on_claims(self: &Arc<Self>) {
        let this = self.clone();
        self.catalog.namespaces.listen(move |change| {
            this.review(change.name);
            let hosts = Vec::from_iter(change.old.into_iter().chain(change.new).flat_map(granted_hosts));
            if hosts.is_empty() {
                return;
            }
            for trigger in this.catalog.http_triggers.all() {
                if ingress_host(&trigger).is_some_and(|host| hosts.iter().any(|granted| granted == host)) {
                    this.review(trigger.namespace());
                }
            }
        });
    }

    /// The namespaces that were given the host. They are read from the objects, so that they do not depend on which
    /// tenants a new leader has come to yet.
    pub(super) fn owners_of(&self, host: &str) -> Vec<String> {
        let namespaces = self.catalog.namespaces.all();
        let owners = namespaces.iter().filter(|it| granted_hosts(it).contains(host) && self.competes(it));
        owners.map(|namespace| namespace.name().to_owned()).collect()
    }

    /// Whether it is a tenant whose routes share the router's port.
    fn competes(&self, namespace: &Namespace) -> bool {
        let is_asked_for =
            self.settings.listed.contains(namespace.name()) || namespace.label(labels::MANAGED) == Some("true");
        let is_gone = namespace.metadata.deletion_timestamp.is_some() || is_barred(namespace);
        is_asked_for && !is_gone && !Tenant::of(namespace, Source::Watcher).policy().has_own_prefix()
    }

    pub(super) async fn record_claims(&self, tenant: &Tenant) -> Result<(), ApiError> {
        if tenant.policy().has_own_prefix() {
            return Ok(());
        }
        // Or the record of a trigger that is not listed yet would go.
        self.catalog.http_triggers.listed().await;
        let namespace = self.catalog.namespaces.get("", &tenant.name);
        let Some(namespace) = namespace.filter(|it| it.uid() == tenant.uid) else { return Ok(()) };
        let (recorded, mut second) = (RouteClaims::on(&namespace), None);
        let claims = recorded.updated(&self.catalog.http_triggers.list(&tenant.name), |version| {
            // Within that second, edits are in the order in which they were stored.
            let nanosecond = 1 + version % LAST_NANOSECOND;
            let second = *second.get_or_insert_with(|| self.second_of_latest_claim());
            Timestamp::new(second, nanosecond as i32).unwrap_or(Timestamp::MAX)
        });
        if claims == recorded {
            return Ok(());
        }
        let metadata = json!({ "uid": tenant.uid, "annotations": { CLAIMS: claims.annotation() } });
        let (api, patch) = (self.cluster.objects(Namespace::kind(), ""), Patch::Merge(json!({ "metadata": metadata })));
        let patched = ask(api.patch(&tenant.name, &PatchParams::default(), &patch)).await;
        if let Ok(namespace) = &patched {
            // The next round starts from what the cache says.
            let seen =
                self.catalog.namespaces.reached("", &tenant.name, namespace.metadata.resource_version.as_deref());
            let _ = tokio::time::timeout(POLL, seen).await;
        }
        unless_gone(patched)
    }

    /// Edits are dated by this, and by no clock, because this process's may be behind the API server's.
    fn second_of_latest_claim(&self) -> i64 {
        let (triggers, namespaces) = (self.catalog.http_triggers.all(), self.catalog.namespaces.all());
        let created = triggers.iter().filter_map(|it| Some(it.metadata.creation_timestamp.as_ref()?.0));
        let recorded = namespaces.iter().filter(|it| self.competes(it)).filter_map(|it| RouteClaims::on(it).latest());
        created.chain(recorded).max().unwrap_or_default().as_second()
    }
}
