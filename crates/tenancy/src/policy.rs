//! What a tenant may do, and what the platform does on its behalf. Code asks the one field that it depends on, and not
//! how the tenant came to be.

use std::collections::BTreeMap;

use meitner_resources::{Namespace, labels};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    pub routing: Routing,
    /// The namespace holds nothing but what the platform put there. So the console may list and delete all of it, the
    /// egress policy covers every pod, and functions expire.
    pub is_namespace_dedicated: bool,
    /// It gets the quota, the Pod Security level and the strict egress policy whatever the operator's settings, and
    /// nothing that would connect to an address of its choice, as KEDA does.
    pub is_untrusted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routing {
    /// Its routes are below a prefix of its own, and private unless marked public. It has no hosts and no Ingresses.
    OwnPrefix,
    /// Its routes are public, and compete with other tenants' for paths and hosts.
    Shared,
}

impl Policy {
    /// For a tenant that the console made, for someone whom the operator need not know.
    pub const SELF_SERVICE: Self =
        Self { routing: Routing::OwnPrefix, is_namespace_dedicated: true, is_untrusted: true };
    /// For a namespace that the operator has labelled or listed.
    pub const LABELLED: Self = Self { routing: Routing::Shared, is_namespace_dedicated: false, is_untrusted: false };

    pub fn of(namespace: &Namespace) -> Self {
        namespace.metadata.labels.as_ref().map_or(Self::LABELLED, Self::of_labels)
    }

    pub(crate) fn of_labels(namespace_labels: &BTreeMap<String, String>) -> Self {
        match namespace_labels.get(labels::MANAGED_BY) {
            Some(manager) if manager == labels::CONSOLE => Self::SELF_SERVICE,
            _ => Self::LABELLED,
        }
    }

    pub fn has_own_prefix(self) -> bool {
        self.routing == Routing::OwnPrefix
    }
}
