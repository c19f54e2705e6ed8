//! What a pod's status means for its cell.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::{Container, ContainerStateTerminated, ContainerStatus, Pod, PodCondition};
use meitner_cells::{Address, CellError, CellState, NO_LANDLOCK};
use meitner_resources::{Executor, Object, labels, quantity};

use super::built_in::{CONTAINER, LINK_PORT};
use super::image::{SIDECAR, SIDECAR_LINK_PORT};
use super::labels::{EXECUTOR, IMAGE};

/// A container that waits for any other reason will not start by waiting longer.
const TRANSIENT_REASONS: [&str; 2] = ["ContainerCreating", "PodInitializing"];
/// What a node may have more of once another cell has gone.
const SHORTAGES: [&str; 3] = ["Insufficient cpu", "Insufficient memory", "Too many pods"];

/// The annotations in which a slimmed pod keeps what is needed of its spec. It is never written to the cluster.
const MEMORY: &str = "memory";
const FIRST_CONTAINER: &str = "container";

/// Drops what need not be kept in memory.
pub fn slim(pod: &mut Pod) {
    let spec = pod.spec.take().unwrap_or_default();
    let memory = spec.containers.iter().filter_map(memory_of).fold(0, u64::saturating_add);
    let annotations = pod.metadata.annotations.get_or_insert_default();
    annotations.insert(MEMORY.into(), memory.to_string());
    if let Some(container) = spec.containers.first() {
        annotations.insert(FIRST_CONTAINER.into(), container.name.clone());
    }
    // A pod that poses as a cell must not make its node's address a cell's.
    if spec.host_network == Some(true) {
        pod.status = None;
    }
}

/// A container with no limit counts for what it requests.
fn memory_of(container: &Container) -> Option<u64> {
    let resources = container.resources.as_ref()?;
    let amount = resources.limits.iter().chain(&resources.requests).find_map(|amounts| amounts.get(MEMORY))?;
    quantity::bytes(&amount.0).ok()
}

pub fn first_container(pod: &Pod) -> Option<&str> {
    pod.annotation(FIRST_CONTAINER)
}

pub fn memory_limit(pod: &Pod) -> Option<u64> {
    pod.annotation(MEMORY)?.parse().ok()
}

/// A pod that has ended still names the address that it has given back.
pub fn address_of(pod: &Pod) -> Option<IpAddr> {
    let status =
        pod.status.as_ref().filter(|status| !matches!(status.phase.as_deref(), Some("Failed" | "Succeeded")))?;
    status.pod_ip.as_ref()?.parse().ok()
}

fn condition<'a>(pod: &'a Pod, name: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == name)
}

fn is_true(pod: &Pod, name: &str) -> bool {
    condition(pod, name).is_some_and(|condition| condition.status == "True")
}

/// Why the scheduler has found no node for the pod. It says that only in words.
fn unschedulable_reason(pod: &Pod) -> Option<&str> {
    condition(pod, "PodScheduled").filter(|scheduled| scheduled.status != "True")?.message.as_deref()
}

pub fn lacks_room(pod: &Pod) -> bool {
    unschedulable_reason(pod).is_some_and(|reason| SHORTAGES.iter().any(|shortage| reason.contains(shortage)))
}

pub fn is_ready(pod: &Pod) -> bool {
    is_true(pod, "Ready")
}

/// A kubelet gives a reason when it says that a pod is not ready. The node controller, which speaks for a kubelet that
/// has fallen silent, does not.
fn has_lost_its_node(pod: &Pod) -> bool {
    let is_unexplained = |ready: &PodCondition| ready.status != "True" && ready.reason.is_none();
    is_true(pod, "ContainersReady") && condition(pod, "Ready").is_some_and(is_unexplained)
}

/// Only a Deployment's image has a readiness probe, which costs up to a second. Else a router finds out by connecting.
pub fn of(pod: &Pod) -> CellState {
    if pod.metadata.deletion_timestamp.is_some() {
        CellState::Stopping
    } else if let Some(cause) = failure(pod) {
        CellState::Failed(cause)
    } else if let Some(address) = address_of(pod).filter(|_| is_ready(pod)) {
        let port = if pod.label(labels::CELL) == Some(IMAGE) { SIDECAR_LINK_PORT } else { LINK_PORT };
        CellState::Up(Address::Tcp((address, port).into()))
    } else if has_lost_its_node(pod) {
        CellState::Failed(CellError::Died("its node is not ready".into()))
    } else if let Some(reason) = unschedulable_reason(pod) {
        CellState::Delayed(reason.into())
    } else {
        CellState::Starting
    }
}

fn failure(pod: &Pod) -> Option<CellError> {
    let status = pod.status.as_ref()?;
    let has_own_code = pod.label(EXECUTOR) == Some(Executor::Container.name());
    let mut containers = status.container_statuses.iter().flatten();
    if let Some(cause) = containers.find_map(|container| container_failure(container, has_own_code)) {
        return Some(cause);
    }
    let has_failed = status.phase.as_deref() == Some("Failed");
    has_failed.then(|| CellError::Died(status.message.as_deref().unwrap_or("its pod failed").into()))
}

fn container_failure(container: &ContainerStatus, has_own_code: bool) -> Option<CellError> {
    let state = container.state.as_ref()?;
    // A container that has been restarted has lost its function, unless the pod brings its own code.
    let has_recovered = has_own_code && state.running.is_some();
    let last_state = container.last_state.as_ref().filter(|_| !has_recovered);
    let ended = state.terminated.as_ref().or_else(|| last_state?.terminated.as_ref());
    // A tenant's further container may just have done its work.
    if let Some(ended) = ended.filter(|ended| is_agent(container) || ended.exit_code != 0) {
        return Some(cause_of_end(container, ended));
    }
    let waiting = state.waiting.as_ref()?;
    let reason = waiting.reason.as_deref().filter(|reason| !TRANSIENT_REASONS.contains(reason))?;
    Some(CellError::Died(format!("{reason}: {}", waiting.message.as_deref().unwrap_or_default())))
}

fn is_agent(container: &ContainerStatus) -> bool {
    [CONTAINER, SIDECAR].contains(&container.name.as_str())
}

fn cause_of_end(container: &ContainerStatus, ended: &ContainerStateTerminated) -> CellError {
    if ended.reason.as_deref() == Some("OOMKilled") {
        return CellError::Died("it ran out of memory".into());
    }
    let status = ended.exit_code;
    if !is_agent(container) {
        // Whoever calls may be told the cause, so a tenant's own container is not quoted.
        return CellError::Died(format!("its container {} ended with status {status}", container.name));
    }
    // The end of its log is all that Kubernetes passes on from an agent.
    let log = ended.message.as_deref().unwrap_or_default();
    match log.lines().rfind(|line| line.starts_with("error: ")) {
        Some(line) if line.contains(NO_LANDLOCK) => CellError::NoLandlock,
        Some(line) => {
            let line = line.escape_debug().to_string();
            CellError::Died(format!("its agent ended with status {status} ({line:.500})"))
        }
        None => CellError::Died(format!("its agent ended with status {status}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn after_the_end_of(container: &str, exit_code: i32, log: &str) -> CellState {
        let state = json!({ "terminated": { "exitCode": exit_code, "message": log } });
        let pod = json!({ "status": { "containerStatuses": [{ "name": container, "state": state }] } });
        of(&serde_json::from_value(pod).unwrap())
    }

    #[test]
    fn an_agents_last_error_is_quoted_and_a_tenants_container_is_not() {
        let died = |cause: &str| CellState::Failed(CellError::Died(cause.into()));
        let log = "error: first\nerror: last\nbye";
        assert_eq!(after_the_end_of(CONTAINER, 1, log), died("its agent ended with status 1 (error: last)"));
        assert_eq!(after_the_end_of("web", 1, log), died("its container web ended with status 1"));
        assert_eq!(after_the_end_of("web", 0, log), CellState::Starting);
    }

    #[test]
    fn only_an_agent_can_say_that_there_is_no_landlock() {
        let log = format!("error: {NO_LANDLOCK}");
        assert_eq!(after_the_end_of(CONTAINER, 1, &log), CellState::Failed(CellError::NoLandlock));
        assert_ne!(after_the_end_of("web", 1, &log), CellState::Failed(CellError::NoLandlock));
    }
}
