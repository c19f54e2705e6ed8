//! What a pod's status means for its cell.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition};
use meitner_cells::{Address, CellState};
use meitner_resources::{Executor, Object, labels, quantity};

use super::built_in::{CONTAINER, LINK_PORT};
use super::image::{SIDECAR, SIDECAR_LINK_PORT};
use super::labels::{EXECUTOR, IMAGE};

/// A container that waits for any other reason will not start by waiting longer.
const PASSING: [&str; 2] = ["ContainerCreating", "PodInitializing"];
/// What a node may have more of once another cell has gone.
const SHORTAGES: [&str; 3] = ["Insufficient cpu", "Insufficient memory", "Too many pods"];

/// The annotations in which a slimmed pod keeps what is needed of its spec. It is never written to the cluster.
const MEMORY: &str = "memory";
const FIRST_CONTAINER: &str = "container";

pub fn slim(pod: &mut Pod) {
    let spec = pod.spec.take().unwrap_or_default();
    let memory = spec.containers.iter().filter_map(|container| {
        let resources = container.resources.as_ref()?;
        let amount = resources.limits.iter().chain(&resources.requests).find_map(|side| side.get(MEMORY))?;
        quantity::bytes(&amount.0).ok()
    });
    let notes = pod.metadata.annotations.get_or_insert_default();
    notes.insert(MEMORY.into(), memory.fold(0, u64::saturating_add).to_string());
    notes.extend(spec.containers.first().map(|container| (FIRST_CONTAINER.into(), container.name.clone())));
    // A pod that poses as a cell must not make its node's address a cell's.
    if spec.host_network == Some(true) {
        pod.status = None;
    }
}

pub fn first_container(pod: &Pod) -> Option<&str> {
    pod.annotation(FIRST_CONTAINER)
}

/// A container with no limit counts for what it requests.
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

fn holds(pod: &Pod, name: &str) -> bool {
    condition(pod, name).is_some_and(|condition| condition.status == "True")
}

/// The scheduler says why only in words.
pub fn lacks_room(pod: &Pod) -> bool {
    let refusal = condition(pod, "PodScheduled").filter(|it| it.status != "True").and_then(|it| it.message.as_deref());
    refusal.is_some_and(|why| SHORTAGES.iter().any(|shortage| why.contains(shortage)))
}

pub fn is_ready(pod: &Pod) -> bool {
    holds(pod, "Ready")
}

/// Only a Deployment's image has a readiness probe, which costs up to a second. Else a router finds out by connecting.
pub fn of(pod: &Pod) -> CellState {
    let containers = || pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    let has_own_code = pod.label(EXECUTOR) == Some(Executor::Container.name());
    let port = if pod.label(labels::CELL) == Some(IMAGE) { SIDECAR_LINK_PORT } else { LINK_PORT };
    let status = pod.status.as_ref().filter(|status| status.phase.as_deref() == Some("Failed"));
    let of_pod = || status.map(|status| status.message.clone().unwrap_or("its pod failed".into()));
    if pod.metadata.deletion_timestamp.is_some() {
        CellState::Stopping
    } else if let Some(cause) = containers().find_map(|it| failure(it, has_own_code)).or_else(of_pod) {
        CellState::Failed(cause)
    } else if let Some(address) = address_of(pod).filter(|_| is_ready(pod)) {
        CellState::Up(Address::Tcp((address, port).into()))
    } else if holds(pod, "ContainersReady")
        && condition(pod, "Ready").is_some_and(|it| it.status != "True" && it.reason.is_none())
    {
        // A kubelet gives a reason. This is the node controller, speaking for one that has fallen silent.
        CellState::Failed("its node is not ready".into())
    } else if let Some(why) =
        condition(pod, "PodScheduled").filter(|it| it.status != "True").and_then(|it| it.message.clone())
    {
        CellState::Delayed(why)
    } else {
        CellState::Starting
    }
}

/// A container that has been restarted has lost its function, unless the pod brings its own code.
fn failure(container: &ContainerStatus, has_own_code: bool) -> Option<String> {
    let (state, is_agent) = (container.state.as_ref()?, [CONTAINER, SIDECAR].contains(&container.name.as_str()));
    let before = container.last_state.as_ref().filter(|_| !has_own_code || state.running.is_none());
    let ended = state.terminated.as_ref().or_else(|| before?.terminated.as_ref());
    // A tenant's further container may just have done its work.
    if let Some(ended) = ended.filter(|ended| is_agent || ended.exit_code != 0) {
        // Whoever calls may be told the cause, so a tenant's own container is not quoted.
        let said = ended.message.iter().filter(|_| is_agent);
        let last_words = said.filter_map(|message| message.lines().rfind(|line| line.starts_with("error: ")));
        let who = if is_agent { "agent".into() } else { format!("container {}", container.name) };
        return Some(match ended.reason.as_deref() {
            Some("OOMKilled") => "it ran out of memory".into(),
            _ => last_words.fold(format!("its {who} ended with status {}", ended.exit_code), |cause, words| {
                format!("{cause} ({:.500})", words.escape_debug().to_string())
            }),
        });
    }
    let waiting = state.waiting.as_ref()?;
    let reason = waiting.reason.as_deref().filter(|reason| !PASSING.contains(reason))?;
    Some(format!("{reason}: {}", waiting.message.as_deref().unwrap_or_default()))
}
