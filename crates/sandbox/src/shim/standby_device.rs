//! Holds a cell's first packets while `pasta` starts, so that a cell that is not calling out needs no `pasta`.
//!
//! It is a device with the cell's last-resort route. What arrives there has passed the firewall, and passes it again when it
//! is sent on.

use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

use netlink_bindings::{rt_addr, rt_route};
use rustix::net::{self, AddressFamily, SendFlags, SocketFlags, SocketType, ipproto, netdevice};

use super::network::{CELL, bring_up, configure};

const NAME: &str = "standby";
/// As `pasta`'s. A connection keeps the segment size of its first packet.
const MTU: u32 = 65_520;
/// Behind the route that `pasta` adds.
const METRIC: u32 = 1000;
/// Twice what the device queues.
const PACKETS_AT_ONCE: usize = 1000;

/// The device goes when this is dropped.
pub struct StandbyDevice {
    device: OwnedFd,
    /// Sends whole packets, from within the cell's network.
    sender: OwnedFd,
}

impl StandbyDevice {
    /// In this process's network namespace.
    pub fn install() -> io::Result<Self> {
        let device = make_device()?;
        let sender = net::socket_with(AddressFamily::INET, SocketType::RAW, SocketFlags::CLOEXEC, Some(ipproto::RAW))?;
        let index = netdevice::name_to_index(&sender, NAME)?;
        let family = libc::AF_INET as u8;
        bring_up(index, Some(MTU))?;

        let address =
            rt_addr::Ifaddrmsg { ifa_family: family, ifa_prefixlen: 32, ifa_index: index, ..Default::default() };
        let mut request = rt_addr::Request::new().set_create().op_newaddr_do(&address);
        request.encode().push_local(CELL.into());
        configure(&request)?;

        let route = rt_route::Rtmsg {
            rtm_family: family,
            rtm_table: libc::RT_TABLE_MAIN,
            rtm_scope: libc::RT_SCOPE_LINK,
            rtm_type: libc::RTN_UNICAST,
            ..Default::default()
        };
        let mut request = rt_route::Request::new().set_create().op_newroute_do(&route);
        request.encode().push_oif(index).push_priority(METRIC);
        configure(&request)?;
        Ok(Self { device, sender })
    }

    /// The first is readable when packets have come.
    pub fn descriptors(&self) -> [BorrowedFd<'_>; 2] {
        [self.device.as_fd(), self.sender.as_fd()]
    }

    pub fn from_descriptors([device, sender]: [OwnedFd; 2]) -> Self {
        Self { device, sender }
    }

    /// The IPv4 packets that have come. The kernel also sends some for IPv6, unasked.
    pub fn packets(&self) -> impl Iterator<Item = Packet> {
        let mut buffer = vec![0; MTU as usize];
        let read = move || {
            let length = rustix::io::read(&self.device, &mut buffer[..]).ok()?;
            Some(Packet::parse(&buffer[..length]))
        };
        std::iter::from_fn(read).take(PACKETS_AT_ONCE).flatten()
    }

    /// Sends it by the cell's best route. One that cannot be sent is lost, as on any network.
    pub fn forward(&self, packet: &Packet) {
        let _ = net::sendto(&self.sender, &packet.bytes, SendFlags::DONTWAIT, &SocketAddrV4::new(packet.to, 0));
    }
}

pub struct Packet {
    to: Ipv4Addr,
    bytes: Vec<u8>,
}

impl Packet {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let to = *bytes.get(16..)?.first_chunk::<4>()?;
        (bytes.first()? >> 4 == 4).then(|| Self { to: to.into(), bytes: bytes.into() })
    }
}

#[expect(unsafe_code)]
fn make_device() -> io::Result<OwnedFd> {
    let device = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open("/dev/net/tun")?;
    // The kernel's `ifreq`: a name, and then a union that starts with the flags.
    let mut request = [0; size_of::<libc::ifreq>()];
    request[..NAME.len()].copy_from_slice(NAME.as_bytes());
    request[libc::IFNAMSIZ..][..2].copy_from_slice(&((libc::IFF_TUN | libc::IFF_NO_PI) as i16).to_ne_bytes());
    // SAFETY: the kernel reads and writes one `ifreq` there, and no more.
    match unsafe { libc::ioctl(device.as_raw_fd(), libc::TUNSETIFF, request.as_mut_ptr()) } {
        ..0 => Err(io::Error::last_os_error()),
        _ => Ok(device.into()),
    }
}
