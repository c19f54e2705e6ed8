//! What a pod's status means for its cell.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition};
use meitner_cells::{Address, CellState};

use super::LINK_PORT;

/// A container that waits for any other reason will not start by waiting longer.
const PASSING: [&str; 2] = ["ContainerCreating", "PodInitializing"];

pub fn slim(pod: &mut Pod) {
    // A pod that poses as a cell must not make its node's address a cell's.
    if pod.spec.take().is_some_and(|spec| spec.host_network == Some(true)) {
        pod.status = None;
    }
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

pub fn is_ready(pod: &Pod) -> bool {
    holds(pod, "Ready")
}

/// There is no readiness probe, which would cost up to a second: a router finds out by connecting.
pub fn of(pod: &Pod) -> CellState {
    let containers = || pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    let status = pod.status.as_ref().filter(|status| status.phase.as_deref() == Some("Failed"));
    let of_pod = || status.map(|status| status.message.clone().unwrap_or("its pod failed".into()));
    if pod.metadata.deletion_timestamp.is_some() {
        CellState::Stopping
    } else if let Some(cause) =
        containers().filter(|it| it.name == super::pod::CONTAINER).find_map(failure).or_else(of_pod)
    {
        CellState::Failed(cause)
    } else if let Some(address) = address_of(pod).filter(|_| is_ready(pod)) {
        CellState::Up(Address::Tcp((address, LINK_PORT).into()))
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

fn failure(container: &ContainerStatus) -> Option<String> {
    let state = container.state.as_ref()?;
    if let Some(ended) = &state.terminated {
        let last_words =
            ended.message.iter().filter_map(|message| message.lines().rfind(|line| line.starts_with("error: ")));
        return Some(match ended.reason.as_deref() {
            Some("OOMKilled") => "it ran out of memory".into(),
            _ => last_words.fold(format!("its agent ended with status {}", ended.exit_code), |cause, words| {
                format!("{cause} ({:.500})", words.escape_debug().to_string())
            }),
        });
    }
    let waiting = state.waiting.as_ref()?;
    let reason = waiting.reason.as_deref().filter(|reason| !PASSING.contains(reason))?;
    Some(format!("{reason}: {}", waiting.message.as_deref().unwrap_or_default()))
}
