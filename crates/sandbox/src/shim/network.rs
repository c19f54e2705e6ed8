//! The cell's network, as it is before any tenant code runs.

use std::io;
use std::net::{IpAddr, Ipv4Addr};

use netlink_bindings::rt_link;
use netlink_bindings::traits::NetlinkRequest;
use netlink_socket2::NetlinkSocket;
use rustix::thread::UnshareFlags;

use super::standby_device::StandbyDevice;
use super::{firewall, unshare};
use crate::error::{Result, Step};
use crate::spec::Network;

pub const LOOPBACK_INDEX: u32 = 1;
// Link-local, so that they hide no network that an operator may want to allow, and tell nothing of the host's.
pub const CELL: Ipv4Addr = Ipv4Addr::new(169, 254, 1, 2);
pub const GATEWAY: Ipv4Addr = Ipv4Addr::new(169, 254, 1, 1);
/// `pasta` passes queries to this address on to the host's resolver.
pub const RESOLVER: Ipv4Addr = Ipv4Addr::new(169, 254, 1, 3);

/// A network with `pasta` has a standby device, which is for the shim to watch.
pub fn enter(network: &Network) -> Result<Option<StandbyDevice>> {
    match network {
        Network::Host => Ok(None),
        Network::None => enter_empty().map(|()| None),
        Network::Pasta { allowed, services, .. } => {
            let interfaces = if_addrs::get_if_addrs().step("list the host's addresses")?;
            let host = interfaces.iter().filter_map(|interface| match interface.ip() {
                IpAddr::V4(address) => Some(address),
                IpAddr::V6(_) => None,
            });
            enter_empty()?;
            // A new device looks for IPv6 routers again and again, which would pass for traffic and keep `pasta` running.
            // The kernel may have no IPv6, or a container may forbid this. Then `pasta` only stops later.
            let _ = std::fs::write("/proc/sys/net/ipv6/conf/default/router_solicitations", "0");
            firewall::install(allowed, services, host).step("install the cell's firewall")?;
            StandbyDevice::install().map(Some).step("make a network device with /dev/net/tun")
        }
    }
}

fn enter_empty() -> Result<()> {
    unshare(UnshareFlags::NEWNET).step("make a network namespace")?;
    bring_up(LOOPBACK_INDEX, None).step("bring up loopback")
}

pub fn bring_up(index: u32, mtu: Option<u32>) -> io::Result<()> {
    let up = libc::IFF_UP as u32;
    let link = rt_link::Ifinfomsg { ifi_index: index as i32, ifi_flags: up, ifi_change: up, ..Default::default() };
    let mut request = rt_link::Request::new().op_setlink_do(&link);
    if let Some(mtu) = mtu {
        request.encode().push_mtu(mtu);
    }
    configure(&request)
}

pub fn configure(request: &impl NetlinkRequest) -> io::Result<()> {
    NetlinkSocket::new().request(request)?.recv_ack().map_err(io::Error::other)
}

/// The cell's `/etc/resolv.conf`.
pub fn resolver_config(network: &Network) -> String {
    match network {
        Network::None => String::new(),
        Network::Pasta { .. } => format!("nameserver {RESOLVER}\noptions edns0\n"),
        Network::Host => std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default(),
    }
}
