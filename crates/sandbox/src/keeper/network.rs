//! The cell's network. `pasta` turns its packets into ordinary sockets of the host's, and needs no privilege for it.

use std::fs::File;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;
use std::process::{Command, Stdio};

use netlink_bindings::rt_link;
use netlink_socket2::NetlinkSocket;
use rustix::process::Pid;
use rustix::thread::UnshareFlags;

use super::{firewall, unshare};
use crate::error::{Result, SandboxError, Step};
use crate::plan::Network;

pub const LOOPBACK_INDEX: u32 = 1;
// Link-local, so that they hide no network that an operator may want to allow, and tell nothing of the host's.
const CELL: &str = "169.254.1.2";
const GATEWAY: &str = "169.254.1.1";
/// `pasta` passes queries to this address on to the host's resolver.
pub const RESOLVER: Ipv4Addr = Ipv4Addr::new(169, 254, 1, 3);

pub fn enter(network: &Network) -> Result<()> {
    match network {
        Network::Host => Ok(()),
        Network::None => enter_empty(),
        Network::Pasta { allowed, services, .. } => {
            let interfaces = if_addrs::get_if_addrs().to("list the host's addresses")?;
            let host = interfaces.iter().filter_map(|interface| match interface.ip() {
                IpAddr::V4(address) => Some(address),
                IpAddr::V6(_) => None,
            });
            enter_empty()?;
            firewall::install(allowed, services, host).to("install the cell's firewall")
        }
    }
}

fn enter_empty() -> Result<()> {
    unshare(UnshareFlags::NEWNET).to("make a network namespace")?;
    let up = libc::IFF_UP as u32;
    let loopback =
        rt_link::Ifinfomsg { ifi_index: LOOPBACK_INDEX as i32, ifi_flags: up, ifi_change: up, ..Default::default() };
    let request = rt_link::Request::new().op_setlink_do(&loopback);
    let mut socket = NetlinkSocket::new();
    socket.request(&request).and_then(|mut reply| reply.recv_ack().map_err(io::Error::other)).to("bring up loopback")
}

/// Returns once the way out works. `pasta` stays behind in the cell's PID namespace, and so ends with the cell.
pub fn attach_pasta(program: &Path, cell: Pid) -> Result<()> {
    // Opened here, because `pasta` first gives up the right to look into another process.
    let namespace = File::open(format!("/proc/{cell}/ns/net")).to("open the cell's network namespace")?;
    let pasta = Command::new(program)
        .args(["--quiet", "--runas", "0", "--config-net", "--no-netns-quit", "--netns", "/proc/self/fd/0"])
        .args(["--ipv4-only", "--address", CELL, "--netmask", "24", "--gateway", GATEWAY, "--no-dhcp"])
        .args(["--dns-forward", &RESOLVER.to_string()])
        // By default it joins the cell's ports and the host's, both ways, and makes the gateway the host's loopback.
        .args(["--tcp-ports", "none", "--udp-ports", "none", "--tcp-ns", "none", "--udp-ns", "none", "--no-map-gw"])
        .stdin(namespace)
        .stdout(Stdio::null())
        .output()
        .to("run pasta")?;
    if pasta.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&pasta.stderr);
    Err(SandboxError::Reported(format!("pasta failed: {}", said.trim().lines().last().unwrap_or("it gave no reason"))))
}

/// The cell's `/etc/resolv.conf`.
pub fn resolver_config(network: &Network) -> String {
    match network {
        Network::None => String::new(),
        Network::Pasta { .. } => format!("nameserver {RESOLVER}\noptions edns0\n"),
        Network::Host => std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default(),
    }
}
