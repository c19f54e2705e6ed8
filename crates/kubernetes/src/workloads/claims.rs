//! Keeps a tenant's [`RouteClaims`] on its Namespace, and tells whom the operator has given a host.

use std::sync::Arc;

use jiff::Timestamp;
use meitner_resources::annotations::CLAIMS;
use meitner_resources::{Namespace, Object, labels};
use meitner_tenancy::{OwnDomain, Policy, RouteClaims, Tenant, granted_hosts, is_barred};

use super::Workloads;
use crate::api::ClusterError;

const LAST_NANOSECOND: u64 = 999_999_999;

impl Workloads {
    /// A tenant's Ingress depends on its Namespace, and on any that has its host.
    pub(super) fn requeue_on_namespaces(self: &Arc<Self>) {
        let this = self.clone();
        self.catalog.namespaces.listen(move |change| {
            this.requeue(change.name);
            let of_either = change.old.into_iter().chain(change.new);
            let domains = of_either.clone().flat_map(OwnDomain::verified_on).map(|domain| domain.name);
            let hosts: Vec<_> = of_either.flat_map(granted_hosts).chain(domains).collect();
            if hosts.is_empty() {
                return;
            }
            for trigger in this.catalog.http_triggers.all() {
                let published = trigger.spec.published().unwrap_or_default();
                if published.hosts().any(|host| hosts.iter().any(|granted| granted == host)) {
                    this.requeue(trigger.namespace());
                }
            }
        });
    }

    /// The namespaces that were given the host. They are read from the objects, so that they do not depend on which
    /// tenants a new leader has come to yet.
    pub(super) fn owners_of(&self, host: &str) -> Vec<String> {
        let namespaces = self.catalog.namespaces.all();
        let owners =
            namespaces.iter().filter(|namespace| granted_hosts(namespace).contains(host) && self.competes(namespace));
        owners.map(|namespace| namespace.name().to_owned()).collect()
    }

    pub(super) fn is_a_tenants_domain(&self, host: &str) -> bool {
        let namespaces = self.catalog.namespaces.all();
        namespaces.iter().flat_map(|namespace| OwnDomain::verified_on(namespace)).any(|domain| domain.name == host)
    }

    /// Whether it is a tenant whose routes share the router's port.
    fn competes(&self, namespace: &Namespace) -> bool {
        let is_asked_for =
            self.settings.listed.contains(namespace.name()) || namespace.label(labels::MANAGED) == Some("true");
        let is_gone = namespace.metadata.deletion_timestamp.is_some() || is_barred(namespace);
        is_asked_for && !is_gone && !Policy::of(namespace).has_own_prefix()
    }

    pub(super) async fn record_claims(&self, tenant: &Tenant) -> Result<(), ClusterError> {
        if tenant.policy().has_own_prefix() {
            return Ok(());
        }
        // Otherwise the record of a trigger that is not listed yet would be lost.
        self.catalog.http_triggers.listed().await;
        let namespace = self.catalog.namespaces.get("", &tenant.name);
        let Some(namespace) = namespace.filter(|namespace| namespace.uid() == tenant.uid) else { return Ok(()) };
        let recorded = RouteClaims::on(&namespace);
        let mut second = None;
        let claims = recorded.updated(&self.catalog.http_triggers.list(&tenant.name), |version| {
            // Within that second, edits are in the order in which they were stored.
            let nanosecond = 1 + version % LAST_NANOSECOND;
            let second = *second.get_or_insert_with(|| self.second_of_latest_claim());
            Timestamp::new(second, nanosecond as i32).unwrap_or(Timestamp::MAX)
        });
        if claims == recorded {
            return Ok(());
        }
        let annotations = [(CLAIMS, claims.annotation())].into();
        self.cluster.annotate_tenant(&self.catalog.namespaces, tenant, annotations).await
    }

    /// Edits are dated by this, and by no clock, because this process's may be behind the API server's.
    fn second_of_latest_claim(&self) -> i64 {
        let triggers = self.catalog.http_triggers.all();
        let created = triggers.iter().filter_map(|trigger| Some(trigger.metadata.creation_timestamp.as_ref()?.0));
        let mut namespaces = self.catalog.namespaces.all();
        namespaces.retain(|namespace| self.competes(namespace));
        let recorded = namespaces.iter().filter_map(|namespace| RouteClaims::on(namespace).latest());
        created.chain(recorded).max().unwrap_or_default().as_second()
    }
}
