//! What a pod can tell about the cluster's network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

/// The address to listen on. It stands for all of the pod's, because `kubectl port-forward` comes by loopback.
pub fn any_address(pod: IpAddr) -> IpAddr {
    if pod.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() }
}

/// The likely ranges of pods and Services, to which some clusters give addresses that look public. A pod is not told
/// the ranges, only one address of each.
pub fn cluster_networks(pod: IpAddr) -> Vec<IpNet> {
    let service = std::env::var("KUBERNETES_SERVICE_HOST").ok().and_then(|host| host.parse().ok());
    service.into_iter().chain([pod]).flat_map(|address| IpNet::new(address, 16)).collect()
}

/// This pod's name servers, node-local ones too. Cells are told the same.
pub fn name_servers() -> Vec<IpAddr> {
    let resolv_conf = std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
    resolv_conf.lines().filter_map(|line| line.strip_prefix("nameserver")?.trim().parse().ok()).collect()
}
