//! Bounds on the size of a pod that runs for a tenant. A LimitRange would bind the namespace's other workloads too.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, PodSpec, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use meitner_resources::quantity::{self, Size};
use meitner_resources::{CellSize, Quota, Sizing};

/// What a container may write to its node's disk. A builder image's `/packages` is 4 GiB of it.
pub const MAX_DISK_BYTES: u64 = 5 << 30;
pub const REQUESTED_DISK_BYTES: u64 = 1 << 20;
const CPU: &str = "cpu";
const MEMORY: &str = "memory";
const DISK: &str = "ephemeral-storage";

/// Requests or limits, by the name of the resource.
type Amounts = BTreeMap<String, Quantity>;

#[derive(Debug, thiserror::Error)]
pub enum Oversized {
    #[error("its pod may use {asked}m of CPU, and the tenant's quota allows {allowed}m")]
    Cpu { asked: u64, allowed: u64 },
    #[error("its pod may use {} of memory, and the tenant's quota allows {}", Size(*.asked), Size(*.allowed))]
    Memory { asked: u64, allowed: u64 },
    #[error("a container of its pod may use {} of disk, and the limit is {}", Size(*.0), Size(MAX_DISK_BYTES))]
    Disk(u64),
}

/// A container's `resources`.
pub fn requirements(sizing: Sizing) -> ResourceRequirements {
    let amounts = |millicores: Option<u64>, bytes: Option<u64>| {
        let mut amounts = Amounts::new();
        for (resource, amount) in [(CPU, millicores), (MEMORY, bytes)] {
            if let Some(amount) = amount {
                write(&mut amounts, resource, amount);
            }
        }
        amounts
    };
    ResourceRequirements {
        requests: Some(amounts(sizing.requested_millicores, sizing.requested_bytes)),
        limits: Some(amounts(sizing.max_millicores, sizing.max_bytes)),
        ..ResourceRequirements::default()
    }
}

/// Gives each container what it lacks of the `usual` size, and holds the pod's limits to the quota's.
pub fn bound(spec: &mut PodSpec, usual: CellSize, quota: &Quota) -> Result<(), Oversized> {
    bound_containers(&mut spec.containers, u64::saturating_add, usual, quota)?;
    // Init containers run one by one, and before the others.
    bound_containers(spec.init_containers.as_deref_mut().unwrap_or_default(), u64::max, usual, quota)
}

/// `combine` gives what two containers use together.
fn bound_containers(
    containers: &mut [Container],
    combine: fn(u64, u64) -> u64,
    usual: CellSize,
    quota: &Quota,
) -> Result<(), Oversized> {
    let mut millicores = 0;
    let mut bytes = 0;
    for container in containers {
        let resources = container.resources.get_or_insert_default();
        millicores = combine(millicores, fill_in(resources, CPU, usual.requested_millicores, usual.max_millicores));
        bytes = combine(bytes, fill_in(resources, MEMORY, usual.requested_bytes, usual.max_bytes));
        let disk = fill_in(resources, DISK, REQUESTED_DISK_BYTES, MAX_DISK_BYTES);
        if disk > MAX_DISK_BYTES {
            return Err(Oversized::Disk(disk));
        }
    }
    if millicores > quota.max_millicores {
        return Err(Oversized::Cpu { asked: millicores, allowed: quota.max_millicores });
    }
    if bytes > quota.max_bytes {
        return Err(Oversized::Memory { asked: bytes, allowed: quota.max_bytes });
    }
    Ok(())
}

/// Sets the request and the limit of one resource, and gives the limit.
fn fill_in(resources: &mut ResourceRequirements, resource: &str, usual_request: u64, usual_limit: u64) -> u64 {
    let requests = resources.requests.get_or_insert_default();
    let limits = resources.limits.get_or_insert_default();
    let request = read(requests, resource);
    let limit = read(limits, resource).unwrap_or(usual_limit).max(request.unwrap_or(0));
    write(requests, resource, request.unwrap_or(usual_request.min(limit)));
    write(limits, resource, limit);
    limit
}

/// In millicores or bytes. To Kubernetes a limit of zero is none.
fn read(amounts: &Amounts, resource: &str) -> Option<u64> {
    let Quantity(text) = amounts.get(resource)?;
    let amount = if resource == CPU { quantity::millicores(text) } else { quantity::bytes(text) };
    amount.ok().filter(|&amount| amount > 0)
}

fn write(amounts: &mut Amounts, resource: &str, amount: u64) {
    let text = if resource == CPU { format!("{amount}m") } else { Size(amount).quantity() };
    amounts.insert(resource.into(), Quantity(text));
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn bounded(list: &str, each: Value, count: usize) -> Result<Value, String> {
        let usual =
            CellSize { requested_millicores: 25, max_millicores: 2000, requested_bytes: 64 << 20, max_bytes: 1 << 30 };
        let quota = Quota { max_millicores: 12_000, max_bytes: 6 << 30, ..Quota::default() };
        let mut spec = serde_json::from_value(json!({ list: vec![json!({ "resources": each }); count] })).unwrap();
        bound(&mut spec, usual, &quota).map_err(|error| error.to_string())?;
        Ok(json!(spec)[list][0]["resources"].take())
    }

    #[test]
    fn a_container_gets_the_limits_that_it_lacks_or_sets_to_zero() {
        let usual = json!({
            "requests": { "cpu": "25m", "memory": "64Mi", DISK: "1Mi" },
            "limits": { "cpu": "2000m", "memory": "1Gi", DISK: "5Gi" },
        });
        assert_eq!(bounded("containers", Value::Null, 1), Ok(usual.clone()));
        assert_eq!(bounded("initContainers", json!({ "limits": { "cpu": "0", "memory": "0" } }), 9), Ok(usual));
        let own =
            bounded("containers", json!({ "requests": { "cpu": "3" }, "limits": { "memory": "32Mi" } }), 1).unwrap();
        assert_eq!([&own["limits"]["cpu"], &own["requests"]["memory"]], ["3000m", "32Mi"]);
    }

    #[test]
    fn a_pod_over_the_quota_is_refused_with_both_figures() {
        let refusal = |list, each, count| bounded(list, each, count).unwrap_err();
        assert_eq!(
            refusal("containers", Value::Null, 7),
            "its pod may use 14000m of CPU, and the tenant's quota allows 12000m"
        );
        assert!(refusal("initContainers", json!({ "requests": { "memory": "64Gi" } }), 1).contains("64 GiB of memory"));
        assert!(refusal("containers", json!({ "limits": { DISK: "6Gi" } }), 1).contains("6 GiB of disk"));
    }
}
