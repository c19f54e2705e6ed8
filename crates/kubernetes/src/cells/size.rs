//! Bounds on the size of a pod that runs for a tenant. A LimitRange would bind the namespace's other workloads too.

use meitner_resources::quantity::{self, Size};
use meitner_resources::{CellSize, Quota};
use serde_json::Value;

/// What a container may write to its node's disk. A builder image's `/packages` is 4 GiB of it.
pub const MAX_DISK_BYTES: u64 = 5 << 30;
pub const REQUESTED_DISK_BYTES: u64 = 1 << 20;
const DISK: &str = "ephemeral-storage";

#[derive(Debug, thiserror::Error)]
pub enum Oversized {
    #[error("its pod may use {asked}m of CPU, and the tenant's quota allows {allowed}m")]
    Cpu { asked: u64, allowed: u64 },
    #[error("its pod may use {} of memory, and the tenant's quota allows {}", Size(*.asked), Size(*.allowed))]
    Memory { asked: u64, allowed: u64 },
    #[error("a container of its pod may use {} of disk, and the limit is {}", Size(*.0), Size(MAX_DISK_BYTES))]
    Disk(u64),
}

/// Gives each container what it lacks of the `usual` size, and holds the pod's limits to the quota's.
pub fn bound(spec: &mut Value, usual: CellSize, quota: &Quota) -> Result<(), Oversized> {
    // Init containers run one by one, and before the others.
    for (list, add) in [("containers", u64::saturating_add as fn(u64, u64) -> u64), ("initContainers", u64::max)] {
        let (mut millicores, mut bytes) = (0, 0);
        for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            let resources = &mut container["resources"];
            millicores = add(millicores, settle(resources, "cpu", usual.requested_millicores, usual.max_millicores));
            bytes = add(bytes, settle(resources, "memory", usual.requested_bytes, usual.max_bytes));
            let disk = settle(resources, DISK, REQUESTED_DISK_BYTES, MAX_DISK_BYTES);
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
    }
    Ok(())
}

/// Sets the request and the limit of one resource, and gives the limit. To Kubernetes a limit of zero is none.
fn settle(resources: &mut Value, name: &str, usual_request: u64, usual_limit: u64) -> u64 {
    let is_cpu = name == "cpu";
    let parse = if is_cpu { quantity::millicores } else { quantity::bytes };
    let asked = |side: &str| parse(resources[side][name].as_str()?).ok().filter(|&amount| amount > 0);
    let request = asked("requests");
    let limit = asked("limits").unwrap_or(usual_limit).max(request.unwrap_or(0));
    for (side, amount) in [("requests", request.unwrap_or(usual_request.min(limit))), ("limits", limit)] {
        resources[side][name] = Value::String(if is_cpu { format!("{amount}m") } else { Size(amount).quantity() });
    }
    limit
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn bounded(list: &str, each: Value, count: usize) -> Result<Value, String> {
        let usual =
            CellSize { requested_millicores: 25, max_millicores: 2000, requested_bytes: 64 << 20, max_bytes: 1 << 30 };
        let quota = Quota { max_millicores: 12_000, max_bytes: 6 << 30, ..Quota::default() };
        let mut spec = json!({ list: vec![json!({ "resources": each }); count] });
        bound(&mut spec, usual, &quota).map_err(|error| error.to_string())?;
        Ok(spec[list][0]["resources"].take())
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
