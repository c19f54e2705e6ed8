//! What is provisioned in a tenant's namespace. Nothing here does I/O.

use k8s_openapi::api::core::v1::{LimitRange, ResourceQuota, ServiceAccount};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use meitner_resources::quantity::Size;
use meitner_resources::{CellSize, Kind, Object, Quota, QuotaName, QuotaUnit, labels, quantity};
use meitner_tenancy::Tenant;
use serde_json::{Map, Value, json};

use super::fence::{Fence, in_namespace};
use crate::cells::labels::CONNECTOR;
use crate::cells::size::{MAX_DISK_BYTES, REQUESTED_DISK_BYTES};
use crate::cells::{ACCOUNT, JOB_ACCOUNT};

const RBAC: &str = "rbac.authorization.k8s.io";
const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "meitner");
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
    /// An owner reference, so that uninstalling takes it all along.
    pub owner: OwnerReference,
    pub quota: Quota,
    pub cell: CellSize,
    /// Give every tenant the limits that the console's tenants get.
    pub confine_all: bool,
    /// Give the other tenants an egress policy too.
    pub fences_all: bool,
    pub fence: Fence,
    /// Of every pod that runs for a tenant.
    pub priority_class: String,
}

/// One provisioned object.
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

    pub fn id(self) -> (Kind, &'static str) {
        match self {
            Self::Account(name) => (ServiceAccount::kind(), name),
            Self::Role(name) => (Role::kind(), name),
            Self::Grant(name) => (RoleBinding::kind(), name),
            Self::ControllerGrant => (RoleBinding::kind(), "meitner-controller"),
            Self::ConsoleGrant => (RoleBinding::kind(), "meitner-console"),
            Self::Ingress => (NetworkPolicy::kind(), "meitner-ingress"),
            Self::Egress => (NetworkPolicy::kind(), "meitner-egress"),
            Self::Quota => (ResourceQuota::kind(), "meitner"),
            Self::ConnectorEgress => (NetworkPolicy::kind(), "meitner-connectors"),
            Self::PodQuota => (ResourceQuota::kind(), "meitner-cells"),
            Self::Limits => (LimitRange::kind(), "meitner"),
        }
    }

    /// Whether an object that another platform made first is used as it is.
    fn may_be_foreign(self) -> bool {
        matches!(self, Self::Account(_) | Self::Role(_) | Self::Grant(_))
    }
}

/// What to do about one object.
#[derive(Debug, PartialEq)]
pub enum Repair {
    Create(Value),
    Replace(Value),
    /// For a change to what cannot be changed.
    Recreate(Value),
    Delete,
}

pub fn is_ours(object: &Value) -> bool {
    object["metadata"]["labels"][MANAGED_BY.0] == MANAGED_BY.1
}

/// Whether an object differs in what the API server lets nobody change.
fn is_fixed_otherwise(fields: &Map<String, Value>, actual: &Value) -> bool {
    fields.get("roleRef").is_some_and(|role| *role != actual["roleRef"])
        || fields
            .get("spec")
            .is_some_and(|spec| ["scopes", "scopeSelector"].iter().any(|it| spec[it] != actual["spec"][it]))
}

/// Equal, however the API server spells a quantity.
fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, value)| right.get(key).is_some_and(|other| same(value, other)))
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| same(a, b))
        }
        (Value::String(left), Value::String(right)) if left != right => {
            matches!((quantity::millicores(left), quantity::millicores(right)), (Ok(left), Ok(right)) if left == right)
        }
        _ => left == right,
    }
}

impl Blueprint {
    pub fn confines(&self, tenant: &Tenant) -> bool {
        self.confine_all || tenant.policy().is_untrusted
    }

    /// `tenant` is whose pods the namespace holds, if anyone's.
    pub fn repair(
        &self,
        item: Item,
        namespace: &str,
        tenant: Option<&Tenant>,
        actual: Option<Value>,
    ) -> Option<Repair> {
        let Some(Value::Object(fields)) = tenant.and_then(|tenant| self.fields(item, namespace, tenant)) else {
            return actual.filter(is_ours).map(|_| Repair::Delete);
        };
        let (kind, name) = item.id();
        let blank = || json!({ "apiVersion": kind.api_version, "kind": kind.name, "metadata": { "name": name } });
        let (mut object, repair): (_, fn(Value) -> Repair) = match actual {
            None => (blank(), Repair::Create),
            Some(actual) if !is_ours(&actual) && item.may_be_foreign() => return None,
            Some(actual) if is_ours(&actual) && fields.iter().all(|(field, value)| same(value, &actual[field])) => {
                return None;
            }
            Some(actual) if is_fixed_otherwise(&fields, &actual) => (blank(), Repair::Recreate),
            Some(actual) => (actual, Repair::Replace),
        };
        object["metadata"]["labels"][MANAGED_BY.0] = MANAGED_BY.1.into();
        object["metadata"]["ownerReferences"] = json!([self.owner]);
        fields.into_iter().for_each(|(field, value)| object[field] = value);
        Some(repair(object))
    }

    /// The top-level fields that the platform sets, as the API server gives them back. `None` if the tenant gets no
    /// such object.
    fn fields(&self, item: Item, namespace: &str, tenant: &Tenant) -> Option<Value> {
        let cells = json!({ "matchExpressions": [{ "key": labels::CELL, "operator": "Exists" }] });
        let (platform, is_confined) = (in_namespace(&self.fence.home), self.confines(tenant));
        let neighbourly = || self.fence.neighbourly(&[namespace, tenant.name.as_str()].into());
        let disk = Size(MAX_DISK_BYTES).quantity();
        Some(match item {
            Item::Account(_) => json!({ "automountServiceAccountToken": false }),
            Item::Role(_) => {
                json!({ "rules": [{ "apiGroups": ["fission.io"], "resources": ["packages"], "verbs": ["get"] }] })
            }
            Item::Grant(name) => json!({
                "roleRef": { "apiGroup": RBAC, "kind": "Role", "name": name },
                "subjects": [{ "kind": "ServiceAccount", "name": name, "namespace": namespace }],
            }),
            Item::ControllerGrant => self.grant_to("controller", "in-tenant"),
            Item::ConsoleGrant => {
                self.grant_to("console", if tenant.policy().is_namespace_dedicated { "in-tenant" } else { "mounts" })
            }
            Item::Ingress => {
                json!({ "spec": { "podSelector": cells, "policyTypes": ["Ingress"], "ingress": [{ "from": [platform] }] } })
            }
            Item::Egress if tenant.policy().is_namespace_dedicated => egress(json!({}), self.fence.confined()),
            // In another's namespace there may be pods that are none of the platform's business.
            Item::Egress if is_confined => egress(cells, self.fence.confined()),
            Item::Egress if self.fences_all => egress(cells, neighbourly()),
            // A connector must reach its broker.
            Item::ConnectorEgress if is_confined && !tenant.policy().is_namespace_dedicated => {
                egress(json!({ "matchLabels": { labels::CELL: CONNECTOR } }), neighbourly())
            }
            Item::Quota => json!({ "spec": { "hard": self.limits_of_namespace(tenant)? } }),
            // A quota can tell pods apart by little else than their priority class.
            Item::PodQuota if !is_confined => {
                let scope = json!({ "scopeName": "PriorityClass", "operator": "In", "values": [self.priority_class] });
                json!({ "spec": { "hard": self.limits_of_own_pods(tenant)?, "scopeSelector": { "matchExpressions": [scope] } } })
            }
            Item::Limits if is_confined => json!({ "spec": { "limits": [{
                "type": "Container",
                "default": { "cpu": cpu(self.cell.max_millicores), "memory": Size(self.cell.max_bytes).quantity(), "ephemeral-storage": disk },
                "max": { "ephemeral-storage": disk },
                "defaultRequest": { "cpu": cpu(self.cell.requested_millicores), "memory": Size(self.cell.requested_bytes).quantity(), "ephemeral-storage": Size(REQUESTED_DISK_BYTES).quantity() },
            }] } }),
            Item::Egress | Item::ConnectorEgress | Item::PodQuota | Item::Limits => return None,
        })
    }

    fn grant_to(&self, role: &str, rights: &str) -> Value {
        json!({
            "roleRef": { "apiGroup": RBAC, "kind": "ClusterRole", "name": format!("{}-{role}-{rights}", self.installation) },
            "subjects": [{ "kind": "ServiceAccount", "name": format!("meitner-{role}"), "namespace": self.fence.home }],
        })
    }

    /// A tenant that is not confined gets only the counts that the operator has set for it. The rest would bind the
    /// other workloads in its namespace too.
    fn limits_of_namespace(&self, tenant: &Tenant) -> Option<Map<String, Value>> {
        self.hard_limits(tenant, |name, key| {
            self.confines(tenant) || key.starts_with("count/") && tenant.quotas.0.contains_key(&name)
        })
    }

    /// The limits of a few images' pools soon add up to the usual quota, however little they use. So that binds each pod
    /// alone, and their sum only where the operator has set one for the tenant.
    fn limits_of_own_pods(&self, tenant: &Tenant) -> Option<Map<String, Value>> {
        self.hard_limits(tenant, |name, key| {
            !key.starts_with("count/") && (!key.starts_with("limits.") || tenant.quotas.0.contains_key(&name))
        })
    }

    fn hard_limits(&self, tenant: &Tenant, binds: impl Fn(QuotaName, &str) -> bool) -> Option<Map<String, Value>> {
        let quota = self.quota.with(&tenant.quotas);
        let binding = HARD_LIMITS.into_iter().filter(|&(name, key)| binds(name, key));
        let text = |name: QuotaName| match (name.unit(), quota.limit(name)) {
            (QuotaUnit::Count, count) => count.to_string(),
            (QuotaUnit::Bytes, bytes) => Size(bytes).quantity(),
            (QuotaUnit::Millicores, millicores) => cpu(millicores),
        };
        Some(Map::from_iter(binding.map(|(name, key)| (key.into(), text(name).into())))).filter(|it| !it.is_empty())
    }
}

fn egress(pods: Value, rules: Vec<Value>) -> Value {
    json!({ "spec": { "podSelector": pods, "policyTypes": ["Egress"], "egress": rules } })
}

fn cpu(millicores: u64) -> String {
    format!("{millicores}m")
}
