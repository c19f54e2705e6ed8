//! Takes the network away from the functions in a pod.
//!
//! A pod cannot make a network namespace, and many clusters do not enforce NetworkPolicies. So each socket that a
//! function asks for is made here instead, and tied to loopback. It takes a capability to untie one.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use libc::seccomp_notif;
use rustix::fs::OFlags;
use socket2::{Domain, Socket, Type};

use crate::notifications::{Answer, Listener, address_in};

/// It binds the processes that the calling thread starts from now on, and not this process itself.
pub fn confine_children() -> io::Result<()> {
    // If this kernel cannot do it, the cell must not start.
    tied_to_loopback()?;
    let (sender, receiver) = mpsc::channel::<Listener>();
    // Before the filter, which it would inherit.
    thread::Builder::new().spawn(move || {
        if let Ok(listener) = receiver.recv() {
            listener.serve(|notice| decide(&listener, notice));
        }
    })?;
    rustix::thread::set_no_new_privs(true)?;
    // io_uring makes sockets too, where no filter sees it.
    sender
        .send(Listener::install(&[libc::SYS_socket, libc::SYS_connect, libc::SYS_io_uring_setup])?)
        .map_err(io::Error::other)
}

/// For sockets it goes only by numbers, which the caller cannot change once it has made the call.
fn decide(listener: &Listener, notice: &seccomp_notif) -> io::Result<Answer> {
    if Path::new("/proc/self/task").join(notice.pid.to_string()).exists() {
        return Ok(Answer::Proceed);
    }
    if libc::c_long::from(notice.data.nr) == libc::SYS_connect {
        // This guards nothing. Without it, a connection to elsewhere would fail only after minutes.
        let ip = address_in(notice).ok().flatten().map(|address| address.ip().to_canonical());
        let is_elsewhere = ip.is_some_and(|ip| !ip.is_loopback() && !ip.is_unspecified());
        return if is_elsewhere { Err(io::Error::from_raw_os_error(libc::ENETUNREACH)) } else { Ok(Answer::Proceed) };
    }
    if libc::c_long::from(notice.data.nr) != libc::SYS_socket {
        return Err(io::Error::from_raw_os_error(libc::ENOSYS));
    }
    let [family, kind, protocol, ..] = notice.data.args.map(|argument| argument as i32);
    match (family, kind & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK), protocol) {
        (libc::AF_UNIX, ..) | (libc::AF_NETLINK, _, libc::NETLINK_ROUTE) => Ok(Answer::Proceed),
        (libc::AF_INET, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => {
            let socket = tied_to_loopback()?;
            socket.set_nonblocking(kind & libc::SOCK_NONBLOCK != 0)?;
            let flags = if kind & libc::SOCK_CLOEXEC == 0 { OFlags::empty() } else { OFlags::CLOEXEC };
            Ok(Answer::Return(listener.hand_over(notice, socket.as_fd(), None, flags)?.into()))
        }
        // Binding one to a link-local address ties it to another device, with no capability.
        (libc::AF_INET6, ..) => Err(io::Error::from_raw_os_error(libc::EAFNOSUPPORT)),
        // A datagram can name another device than its socket's.
        _ => Err(io::Error::from_raw_os_error(libc::EPROTONOSUPPORT)),
    }
}

fn tied_to_loopback() -> io::Result<Socket> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.bind_device(Some(b"lo"))?;
    Ok(socket)
}
