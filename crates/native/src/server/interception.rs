//! Gives a server its [own ports](super::ports), whatever its language and however it is linked.
//!
//! A seccomp filter has the kernel ask this process about each `bind` and `connect` of the server. Where one is about
//! a TCP port that stands for another, this process makes a socket on the real port, and puts it in the place of the
//! server's. That needs no privilege. It guards nothing: the server is free to do without.

use std::fs::{self, File};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, mpsc};
use std::{io, thread};

use libc::{seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp, sock_filter, sock_fprog};
use rustix::fs::OFlags;
use rustix::net::{self, AddressFamily};

use super::ports::{Ports, loopback_socket};

/// The length of the longer of `sockaddr_in` and `sockaddr_in6`, up to the end of the address.
const ADDRESS_BYTES: usize = 24;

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
    match install_filter() {
        Ok(listener) => drop(sender.send(listener)),
        Err(_) => ports.give_way(),
    }
    Ok(())
}

#[expect(unsafe_code)]
fn install_filter() -> io::Result<OwnedFd> {
    let statement = |code: u32, k: u32| sock_filter { code: code as u16, jt: 0, jf: 0, k };
    let skip_if = |call: libc::c_long, jt| sock_filter { jt, ..statement(libc::BPF_JMP | libc::BPF_JEQ, call as u32) };
    let mut filter = [
        // The number of the system call.
        statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0),
        skip_if(libc::SYS_bind, 2),
        skip_if(libc::SYS_connect, 1),
        statement(libc::BPF_RET, libc::SECCOMP_RET_ALLOW),
        statement(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF),
    ];
    let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // SAFETY: the kernel only reads the program, which outlives the call.
    let listener =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
    if listener < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

struct Supervisor {
    listener: OwnedFd,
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
        loop {
            let notice = match self.receive() {
                Ok(notice) => notice,
                // A signal has ended the wait, or the call that it was about.
                Err(error) if matches!(error.raw_os_error(), Some(libc::EINTR | libc::ENOENT)) => continue,
                Err(_) => return,
            };
            let mut answer = seccomp_notif_resp { id: notice.id, val: 0, error: 0, flags: 0 };
            match self.replace_socket(&notice) {
                Ok(true) => {}
                Ok(false) => answer.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
                Err(error) => answer.error = -error.raw_os_error().unwrap_or(libc::EINVAL),
            }
            self.send(answer);
        }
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
        self.put_in_place(notice, &socket, flags & OFlags::CLOEXEC)?;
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

    #[expect(unsafe_code)]
    fn receive(&self) -> io::Result<seccomp_notif> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut notice = seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: this request fills in a `seccomp_notif`.
        checked(unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice) })?;
        Ok(notice)
    }

    /// It fails only if the caller has gone.
    #[expect(unsafe_code)]
    fn send(&self, mut answer: seccomp_notif_resp) {
        // SAFETY: this request takes a `seccomp_notif_resp`.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut answer) };
    }

    #[expect(unsafe_code)]
    fn put_in_place(&self, notice: &seccomp_notif, socket: &OwnedFd, flags: OFlags) -> io::Result<()> {
        let request = seccomp_notif_addfd {
            id: notice.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SETFD as u32,
            srcfd: socket.as_raw_fd().cast_unsigned(),
            newfd: notice.data.args[0] as u32,
            newfd_flags: flags.bits(),
        };
        // SAFETY: this request reads a `seccomp_notif_addfd`.
        checked(unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request) })
    }
}

fn checked(result: libc::c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

impl SocketCall {
    /// `None` for any other kind of socket. It fails if the caller cannot be looked into.
    fn read(notice: &seccomp_notif) -> io::Result<Option<Self>> {
        let thread = notice.pid;
        let [descriptor, pointer, length, ..] = notice.data.args;
        let descriptor = descriptor as u32;
        let mut protocol = [0; 16];
        rustix::fs::getxattr(format!("/proc/{thread}/fd/{descriptor}"), "system.sockprotoname", &mut protocol)?;
        // Go listens with Multipath TCP.
        if !protocol.starts_with(b"TCP") && !protocol.starts_with(b"MPTCP") {
            return Ok(None);
        }
        let mut bytes = [0; ADDRESS_BYTES];
        let length = ADDRESS_BYTES.min(length as u32 as usize);
        File::open(format!("/proc/{thread}/mem"))?.read_exact_at(&mut bytes[..length], pointer)?;

        let table = fs::read_to_string(format!("/proc/{thread}/fdinfo/{descriptor}"))?;
        let flags = table.lines().find_map(|line| u32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
        let flags = flags.map(OFlags::from_bits_retain);
        Ok(address_in(bytes).zip(flags).map(|(address, flags)| Self { address, flags }))
    }
}

fn address_in(bytes: [u8; ADDRESS_BYTES]) -> Option<SocketAddr> {
    let family = u16::from_ne_bytes([bytes[0], bytes[1]]);
    let port = u16::from_be_bytes([bytes[2], bytes[3]]);
    let ip = match family.into() {
        libc::AF_INET => IpAddr::from(<[u8; 4]>::try_from(&bytes[4..8]).ok()?),
        libc::AF_INET6 => Ipv6Addr::from(<[u8; 16]>::try_from(&bytes[8..]).ok()?).into(),
        _ => return None,
    };
    Some(SocketAddr::new(ip, port))
}
