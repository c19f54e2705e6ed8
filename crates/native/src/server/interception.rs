//! Gives a server its [own ports](super::ports), whatever its language and however it is linked.
//!
//! A seccomp filter has the kernel ask this process about each `bind` and `connect` of the server. Where one is about
//! a TCP port that stands for another, this process makes a socket on the real port, and puts it in the place of the
//! server's. That needs no privilege. It guards nothing: the server is free to do without.

use std::fs;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, mpsc};
use std::{io, thread};

use libc::seccomp_notif;
use rustix::fs::OFlags;
use rustix::net::{self, AddressFamily};

use super::ports::{Ports, loopback_socket};
use crate::notifications::{Answer, Listener, address_in};

/// From now on the processes that the calling thread starts are intercepted. A kernel that cannot do so, such as
/// gVisor's, leaves them as they are, and they must listen on `$PORT`.
pub fn begin(ports: Arc<Ports>) -> io::Result<()> {
    let (sender, receiver) = mpsc::channel();
    let supervised = ports.clone();
    // Before the filter, which it would inherit.
    thread::Builder::new().spawn(move || {
        if let Ok(listener) = receiver.recv() {
            Supervisor { listener, ports: supervised }.run();
        }
    })?;
    match Listener::install(&[libc::SYS_bind, libc::SYS_connect]) {
        Ok(listener) => drop(sender.send(listener)),
        Err(_) => ports.give_way(),
    }
    Ok(())
}

struct Supervisor {
    listener: Listener,
    ports: Arc<Ports>,
}

/// A `bind` or `connect` of a TCP socket.
struct SocketCall {
    address: SocketAddr,
    /// Those of the server's descriptor.
    flags: OFlags,
}

impl Supervisor {
    fn run(&self) {
        self.listener
            .serve(|notice| Ok(if self.replace_socket(notice)? { Answer::Return(0) } else { Answer::Proceed }));
    }

    /// Says whether it has done the call's work. If not, the kernel does it.
    fn replace_socket(&self, notice: &seccomp_notif) -> io::Result<bool> {
        let is_bind = libc::c_long::from(notice.data.nr) == libc::SYS_bind;
        let call = SocketCall::read(notice);
        if is_bind && call.is_err() {
            self.ports.give_way();
        }
        let Ok(Some(SocketCall { address, flags })) = call else { return Ok(false) };
        let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        let socket =
            if is_bind { self.ports.for_binding(address.port(), family)? } else { self.connected(address, family)? };
        let Some(socket) = socket else { return Ok(false) };
        rustix::io::ioctl_fionbio(&socket, flags.contains(OFlags::NONBLOCK))?;
        self.listener.hand_over(notice, socket.as_fd(), Some(notice.data.args[0] as u32), flags & OFlags::CLOEXEC)?;
        Ok(true)
    }

    /// `None` unless the address is one of the server's own.
    fn connected(&self, address: SocketAddr, family: AddressFamily) -> io::Result<Option<OwnedFd>> {
        let ip = address.ip().to_canonical();
        let real = self.ports.real(address.port()).filter(|_| ip.is_loopback() || ip.is_unspecified());
        let Some(real) = real else { return Ok(None) };
        let (socket, loopback) = loopback_socket(family)?;
        net::connect(&socket, &SocketAddr::new(loopback, real))?;
        Ok(Some(socket))
    }
}

impl SocketCall {
    /// `None` for any other kind of socket. It fails if the caller cannot be looked into.
    fn read(notice: &seccomp_notif) -> io::Result<Option<Self>> {
        let thread = notice.pid;
        let descriptor = notice.data.args[0] as u32;
        let mut protocol = [0; 16];
        rustix::fs::getxattr(format!("/proc/{thread}/fd/{descriptor}"), "system.sockprotoname", &mut protocol)?;
        // Go listens with Multipath TCP.
        if !protocol.starts_with(b"TCP") && !protocol.starts_with(b"MPTCP") {
            return Ok(None);
        }
        let address = address_in(notice)?;

        let table = fs::read_to_string(format!("/proc/{thread}/fdinfo/{descriptor}"))?;
        let flags = table.lines().find_map(|line| u32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
        let flags = flags.map(OFlags::from_bits_retain);
        Ok(address.zip(flags).map(|(address, flags)| Self { address, flags }))
    }
}
