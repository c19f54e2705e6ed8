//! What is provisioned in a tenant's namespace. Nothing here does I/O.

use k8s_openapi::api::core::v1::{
    LimitRange, LimitRangeItem, LimitRangeSpec, ResourceQuota, ResourceQuotaSpec, ScopeSelector,
    ScopedResourceSelectorRequirement, ServiceAccount,
};
use k8s_openapi::api::networking::v1::{
    NetworkPolicy, NetworkPolicyEgressRule, NetworkPolicyIngressRule, NetworkPolicySpec,
};
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference};
use meitner_resources::quantity::Size;
use meitner_resources::{CellSize, Quota, QuotaName, QuotaUnit, labels};
use meitner_tenancy::Tenant;

use super::fence::{Fence, in_namespace};
use super::item::{Item, Provisioned, Quantities};
use crate::cells::labels::CONNECTOR;
use crate::cells::size::{MAX_DISK_BYTES, REQUESTED_DISK_BYTES};
use crate::selector;

/// What a ResourceQuota calls the limits that it can hold a tenant to.
const HARD_LIMITS: [(QuotaName, &str); 14] = [
    (QuotaName::Functions, "count/functions.fission.io"),
    (QuotaName::Packages, "count/packages.fission.io"),
    (QuotaName::HttpTriggers, "count/httptriggers.fission.io"),
    (QuotaName::TimeTriggers, "count/timetriggers.fission.io"),
    (QuotaName::OtherObjects, "count/environments.fission.io"),
    (QuotaName::OtherObjects, "count/kuberneteswatchtriggers.fission.io"),
    (QuotaName::OtherObjects, "count/messagequeuetriggers.fission.io"),
    (QuotaName::OtherObjects, "count/canaryconfigs.fission.io"),
    (QuotaName::OtherObjects, "count/functionaliases.fission.io"),
    (QuotaName::Pods, "pods"),
    (QuotaName::CpuRequestsMillis, "requests.cpu"),
    (QuotaName::CpuLimitsMillis, "limits.cpu"),
    (QuotaName::MemoryRequestsBytes, "requests.memory"),
    (QuotaName::MemoryLimitsBytes, "limits.memory"),
];

pub struct Blueprint {
    /// What the names of the platform's ClusterRoles start with.
    pub installation: String,
    /// It owns all that is provisioned, so that uninstalling takes it all along.
    pub owner: OwnerReference,
    pub quota: Quota,
    pub cell: CellSize,
    /// Give every tenant the limits that untrusted tenants get.
    pub confine_all: bool,
    /// Give the other tenants an egress policy too.
    pub fences_all: bool,
    pub fence: Fence,
    /// Of every pod that runs for a tenant.
    pub priority_class: String,
}

/// What to do about one object.
#[derive(Debug, PartialEq)]
pub enum Repair {
    Create(Provisioned),
    Replace(Provisioned),
    /// For a change to what cannot be changed.
    Recreate(Provisioned),
    Delete,
}

impl Blueprint {
    pub fn confines(&self, tenant: &Tenant) -> bool {
        self.confine_all || tenant.policy().is_untrusted
    }

    /// `None` if the object is as it should be. `tenant` is whose pods the namespace holds, if anyone's.
    pub fn repair(
        &self,
        item: Item,
        namespace: &str,
        tenant: Option<&Tenant>,
        actual: Option<Provisioned>,
    ) -> Option<Repair> {
        let Some(desired) = tenant.and_then(|tenant| self.desired(item, namespace, tenant)) else {
            return actual.is_some_and(|actual| actual.is_ours()).then_some(Repair::Delete);
        };
        let Some(mut actual) = actual else { return Some(Repair::Create(self.owned(item, desired))) };
        let is_in_order = if actual.is_ours() { actual.agrees_with(&desired) } else { item.may_be_foreign() };
        if is_in_order {
            None
        } else if actual.differs_immutably(&desired) {
            Some(Repair::Recreate(self.owned(item, desired)))
        } else {
            actual.overwrite_with(desired);
            Some(Repair::Replace(self.owned(item, actual)))
        }
    }

    fn owned(&self, item: Item, mut object: Provisioned) -> Provisioned {
        object.mark_as_ours();
        object.metadata_mut().name = Some(item.name().into());
        object.metadata_mut().owner_references = Some(vec![self.owner.clone()]);
        object
    }

    /// The fields that the platform sets, as the API server gives them back. `None` if the tenant gets no such object.
    fn desired(&self, item: Item, namespace: &str, tenant: &Tenant) -> Option<Provisioned> {
        let is_confined = self.confines(tenant);
        let is_dedicated = tenant.policy().is_namespace_dedicated;
        let cells = || selector::all_of([selector::exists(labels::CELL)]);
        let relaxed = || self.fence.relaxed(&[namespace, tenant.name.as_str()].into());
        Some(match item {
            Item::Account(_) => Provisioned::Account(ServiceAccount {
                automount_service_account_token: Some(false),
                ..ServiceAccount::default()
            }),
            Item::Role(_) => package_reader(),
            Item::Grant(name) => binding("Role", name, name, namespace),
            Item::ControllerGrant => self.grant_to("controller", "in-tenant"),
            Item::ConsoleGrant if is_dedicated => self.grant_to("console", "in-tenant"),
            Item::ConsoleGrant => self.grant_to("console", "mounts"),
            Item::Ingress => ingress_only_from(&self.fence.platform_namespace, cells()),
            Item::Egress if is_dedicated => egress(LabelSelector::default(), self.fence.confined()),
            // In another's namespace there may be pods that are none of the platform's business.
            Item::Egress if is_confined => egress(cells(), self.fence.confined()),
            Item::Egress if self.fences_all => egress(cells(), relaxed()),
            // A connector must reach its broker.
            Item::ConnectorEgress if is_confined && !is_dedicated => {
                egress(selector::label(labels::CELL, CONNECTOR), relaxed())
            }
            Item::Quota => quota(self.limits_of_namespace(tenant)?, None),
            Item::PodQuota if !is_confined => quota(self.limits_of_own_pods(tenant)?, Some(self.own_pods())),
            Item::Limits if is_confined => self.container_limits(),
            Item::Egress | Item::ConnectorEgress | Item::PodQuota | Item::Limits => return None,
        })
    }

    /// Gives one of the platform's roles the ClusterRole with these rights.
    fn grant_to(&self, role: &str, rights: &str) -> Provisioned {
        let cluster_role = format!("{}-{role}-{rights}", self.installation);
        binding("ClusterRole", &cluster_role, &format!("meitner-{role}"), &self.fence.platform_namespace)
    }

    /// A quota can tell pods apart by little else than their priority class.
    fn own_pods(&self) -> ScopeSelector {
        let requirement = ScopedResourceSelectorRequirement {
            scope_name: "PriorityClass".into(),
            operator: "In".into(),
            values: Some(vec![self.priority_class.clone()]),
        };
        ScopeSelector { match_expressions: Some(vec![requirement]) }
    }

    fn container_limits(&self) -> Provisioned {
        const DISK: &str = "ephemeral-storage";
        let resources = |millicores, memory_bytes, disk_bytes| {
            Quantities::from([
                ("cpu".into(), cpu(millicores)),
                ("memory".into(), size(memory_bytes)),
                (DISK.into(), size(disk_bytes)),
            ])
        };
        let cell = &self.cell;
        let limit = LimitRangeItem {
            type_: "Container".into(),
            default: Some(resources(cell.max_millicores, cell.max_bytes, MAX_DISK_BYTES)),
            default_request: Some(resources(cell.requested_millicores, cell.requested_bytes, REQUESTED_DISK_BYTES)),
            max: Some([(DISK.into(), size(MAX_DISK_BYTES))].into()),
            ..LimitRangeItem::default()
        };
        Provisioned::Limits(LimitRange { spec: Some(LimitRangeSpec { limits: vec![limit] }), ..LimitRange::default() })
    }

    /// A tenant that is not confined gets only the counts that the operator has set for it. The rest would bind the
    /// other workloads in its namespace too.
    fn limits_of_namespace(&self, tenant: &Tenant) -> Option<Quantities> {
        self.hard_limits(tenant, |name, key| {
            self.confines(tenant) || key.starts_with("count/") && tenant.quotas.0.contains_key(&name)
        })
    }

    /// The CPU and memory limits of a few images' pools soon add up to the usual quota, however little they use. So the
    /// usual quota binds each pod's limits alone, and their sum is bound only if the operator has set a quota for it.
    fn limits_of_own_pods(&self, tenant: &Tenant) -> Option<Quantities> {
        self.hard_limits(tenant, |name, key| {
            !key.starts_with("count/") && (!key.starts_with("limits.") || tenant.quotas.0.contains_key(&name))
        })
    }

    /// `None` if no limit `binds`.
    fn hard_limits(&self, tenant: &Tenant, binds: impl Fn(QuotaName, &str) -> bool) -> Option<Quantities> {
        let quota = self.quota.with(&tenant.quotas);
        let mut limits = Quantities::new();
        for (name, key) in HARD_LIMITS.into_iter().filter(|&(name, key)| binds(name, key)) {
            let limit = quota.limit(name);
            let quantity = match name.unit() {
                QuotaUnit::Count => Quantity(limit.to_string()),
                QuotaUnit::Bytes => size(limit),
                QuotaUnit::Millicores => cpu(limit),
            };
            limits.insert(key.into(), quantity);
        }
        (!limits.is_empty()).then_some(limits)
    }
}

fn package_reader() -> Provisioned {
    let rule = PolicyRule {
        api_groups: Some(vec!["fission.io".into()]),
        resources: Some(vec!["packages".into()]),
        verbs: vec!["get".into()],
        ..PolicyRule::default()
    };
    Provisioned::Role(Role { rules: Some(vec![rule]), ..Role::default() })
}

fn binding(role_kind: &str, role: &str, account: &str, account_namespace: &str) -> Provisioned {
    let role_ref = RoleRef { api_group: "rbac.authorization.k8s.io".into(), kind: role_kind.into(), name: role.into() };
    let subject = Subject {
        kind: "ServiceAccount".into(),
        name: account.into(),
        namespace: Some(account_namespace.into()),
        api_group: None,
    };
    Provisioned::Binding(RoleBinding { role_ref, subjects: Some(vec![subject]), ..RoleBinding::default() })
}

fn ingress_only_from(namespace: &str, pods: LabelSelector) -> Provisioned {
    let spec = NetworkPolicySpec {
        pod_selector: pods.into(),
        policy_types: Some(vec!["Ingress".into()]),
        ingress: Some(vec![NetworkPolicyIngressRule { from: Some(vec![in_namespace(namespace)]), ports: None }]),
        egress: None,
    };
    Provisioned::Policy(NetworkPolicy { spec: Some(spec), ..NetworkPolicy::default() })
}

fn egress(pods: LabelSelector, rules: Vec<NetworkPolicyEgressRule>) -> Provisioned {
    let spec = NetworkPolicySpec {
        pod_selector: pods.into(),
        policy_types: Some(vec!["Egress".into()]),
        ingress: None,
        egress: Some(rules),
    };
    Provisioned::Policy(NetworkPolicy { spec: Some(spec), ..NetworkPolicy::default() })
}

fn quota(hard: Quantities, scope_selector: Option<ScopeSelector>) -> Provisioned {
    let spec = ResourceQuotaSpec { hard: Some(hard), scope_selector, scopes: None };
    Provisioned::Quota(ResourceQuota { spec: Some(spec), ..ResourceQuota::default() })
}

fn cpu(millicores: u64) -> Quantity {
    Quantity(format!("{millicores}m"))
}

fn size(bytes: u64) -> Quantity {
    Quantity(Size(bytes).quantity())
}
