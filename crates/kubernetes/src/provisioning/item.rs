//! The objects that are provisioned, and which of their fields the platform sets.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::api::core::v1::{LimitRange, LimitRangeSpec, ResourceQuota, ResourceQuotaSpec, ServiceAccount};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use meitner_resources::{Kind, Object, ObjectMeta, quantity};
use serde::Serialize;

use crate::cells::{ACCOUNT, JOB_ACCOUNT};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const PLATFORM: &str = "meitner";

/// Amounts, by the name of what they are of.
pub type Quantities = BTreeMap<String, Quantity>;

/// Names one provisioned object within a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Account(&'static str),
    Role(&'static str),
    Grant(&'static str),
    /// The rights of the platform's own roles.
    ControllerGrant,
    ConsoleGrant,
    Ingress,
    Egress,
    ConnectorEgress,
    Quota,
    /// For the platform's pods alone, in a namespace that it shares.
    PodQuota,
    Limits,
}

impl Item {
    pub const ALL: [Self; 14] = [
        Self::Account(ACCOUNT),
        Self::Account(JOB_ACCOUNT),
        Self::Role(ACCOUNT),
        Self::Role(JOB_ACCOUNT),
        Self::Grant(ACCOUNT),
        Self::Grant(JOB_ACCOUNT),
        Self::ControllerGrant,
        Self::ConsoleGrant,
        Self::Ingress,
        Self::Egress,
        Self::ConnectorEgress,
        Self::Quota,
        Self::PodQuota,
        Self::Limits,
    ];

    pub fn kind(self) -> Kind {
        match self {
            Self::Account(_) => ServiceAccount::kind(),
            Self::Role(_) => Role::kind(),
            Self::Grant(_) | Self::ControllerGrant | Self::ConsoleGrant => RoleBinding::kind(),
            Self::Ingress | Self::Egress | Self::ConnectorEgress => NetworkPolicy::kind(),
            Self::Quota | Self::PodQuota => ResourceQuota::kind(),
            Self::Limits => LimitRange::kind(),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Account(name) | Self::Role(name) | Self::Grant(name) => name,
            Self::ControllerGrant => "meitner-controller",
            Self::ConsoleGrant => "meitner-console",
            Self::Ingress => "meitner-ingress",
            Self::Egress => "meitner-egress",
            Self::ConnectorEgress => "meitner-connectors",
            Self::Quota | Self::Limits => "meitner",
            Self::PodQuota => "meitner-cells",
        }
    }

    pub fn parse(self, json: &str) -> serde_json::Result<Provisioned> {
        match self {
            Self::Account(_) => serde_json::from_str(json).map(Provisioned::Account),
            Self::Role(_) => serde_json::from_str(json).map(Provisioned::Role),
            Self::Grant(_) | Self::ControllerGrant | Self::ConsoleGrant => {
                serde_json::from_str(json).map(Provisioned::Binding)
            }
            Self::Ingress | Self::Egress | Self::ConnectorEgress => serde_json::from_str(json).map(Provisioned::Policy),
            Self::Quota | Self::PodQuota => serde_json::from_str(json).map(Provisioned::Quota),
            Self::Limits => serde_json::from_str(json).map(Provisioned::Limits),
        }
    }

    /// Whether an object that another platform made first is used as it is.
    pub fn may_be_foreign(self) -> bool {
        matches!(self, Self::Account(_) | Self::Role(_) | Self::Grant(_))
    }
}

impl fmt::Display for Item {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind().name, self.name())
    }
}

/// An object that is, or should be, in a tenant's namespace.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Provisioned {
    Account(ServiceAccount),
    Role(Role),
    Binding(RoleBinding),
    Policy(NetworkPolicy),
    Quota(ResourceQuota),
    Limits(LimitRange),
}

impl Provisioned {
    fn metadata(&self) -> &ObjectMeta {
        match self {
            Self::Account(ServiceAccount { metadata, .. })
            | Self::Role(Role { metadata, .. })
            | Self::Binding(RoleBinding { metadata, .. })
            | Self::Policy(NetworkPolicy { metadata, .. })
            | Self::Quota(ResourceQuota { metadata, .. })
            | Self::Limits(LimitRange { metadata, .. }) => metadata,
        }
    }

    pub fn metadata_mut(&mut self) -> &mut ObjectMeta {
        match self {
            Self::Account(ServiceAccount { metadata, .. })
            | Self::Role(Role { metadata, .. })
            | Self::Binding(RoleBinding { metadata, .. })
            | Self::Policy(NetworkPolicy { metadata, .. })
            | Self::Quota(ResourceQuota { metadata, .. })
            | Self::Limits(LimitRange { metadata, .. }) => metadata,
        }
    }

    pub fn is_ours(&self) -> bool {
        let manager = self.metadata().labels.as_ref().and_then(|labels| labels.get(MANAGED_BY));
        manager.is_some_and(|manager| manager == PLATFORM)
    }

    pub fn mark_as_ours(&mut self) {
        self.metadata_mut().labels.get_or_insert_default().insert(MANAGED_BY.into(), PLATFORM.into());
    }

    /// Takes from `desired` the fields that the platform sets, and keeps the rest.
    pub fn overwrite_with(&mut self, desired: Self) {
        match (self, desired) {
            (Self::Account(own), Self::Account(desired)) => {
                own.automount_service_account_token = desired.automount_service_account_token;
            }
            (Self::Role(own), Self::Role(desired)) => own.rules = desired.rules,
            (Self::Binding(own), Self::Binding(desired)) => {
                own.role_ref = desired.role_ref;
                own.subjects = desired.subjects;
            }
            (Self::Policy(own), Self::Policy(desired)) => own.spec = desired.spec,
            (Self::Quota(own), Self::Quota(desired)) => own.spec = desired.spec,
            (Self::Limits(own), Self::Limits(desired)) => own.spec = desired.spec,
            (own, desired) => *own = desired,
        }
    }

    /// Whether the fields that the platform sets are as in `desired`, however the API server spells a quantity.
    pub fn agrees_with(&self, desired: &Self) -> bool {
        let mut corrected = self.clone();
        corrected.overwrite_with(desired.clone());
        corrected.normalised() == self.clone().normalised()
    }

    /// Whether it differs from `desired` in what the API server lets nobody change.
    pub fn differs_immutably(&self, desired: &Self) -> bool {
        match (self, desired) {
            (Self::Binding(own), Self::Binding(desired)) => own.role_ref != desired.role_ref,
            (Self::Quota(own), Self::Quota(desired)) => {
                let own = own.spec.clone().unwrap_or_default();
                let desired = desired.spec.clone().unwrap_or_default();
                own.scopes != desired.scopes || own.scope_selector != desired.scope_selector
            }
            _ => false,
        }
    }

    /// With every quantity spelled in thousandths.
    fn normalised(mut self) -> Self {
        match &mut self {
            Self::Quota(ResourceQuota { spec: Some(ResourceQuotaSpec { hard, .. }), .. }) => normalise(hard),
            Self::Limits(LimitRange { spec: Some(LimitRangeSpec { limits }), .. }) => {
                for limit in limits {
                    normalise(&mut limit.default);
                    normalise(&mut limit.default_request);
                    normalise(&mut limit.max);
                }
            }
            _ => {}
        }
        self
    }
}

fn normalise(quantities: &mut Option<Quantities>) {
    for Quantity(text) in quantities.iter_mut().flat_map(BTreeMap::values_mut) {
        if let Ok(thousandths) = quantity::millicores(text) {
            *text = format!("{thousandths}m");
        }
    }
}
