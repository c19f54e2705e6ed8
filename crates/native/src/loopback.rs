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
use socket2::{Socket, Type};

use crate::notifications::{Answer, Listener};

/// It binds the processes that the calling thread starts from now on, and not this process itself.
pub fn confine_children() -> io::Result<()> {
    // If this kernel cannot do it, the cell must not start.
    tied_to_loopback(libc::AF_INET)?;
    let (sender, receiver) = mpsc::channel::<Listener>();
    // Before the filter, which it would inherit.
    thread::Builder::new().spawn(move || {
        if let Ok(listener) = receiver.recv() {
            listener.serve(|notice| decide(&listener, notice));
        }
    })?;
    rustix::thread::set_no_new_privs(true)?;
    // io_uring makes sockets too, where no filter sees it.
    sender.send(Listener::install([libc::SYS_socket, libc::SYS_io_uring_setup])?).map_err(io::Error::other)
}

/// It goes only by numbers, which the caller cannot change once it has made the call.
fn decide(listener: &Listener, notice: &seccomp_notif) -> io::Result<Answer> {
    if Path::new("/proc/self/task").join(notice.pid.to_string()).exists() {
        return Ok(Answer::Proceed);
    }
    if libc::c_long::from(notice.data.nr) != libc::SYS_socket {
        return Err(io::Error::from_raw_os_error(libc::ENOSYS));
    }
    let [family, kind, protocol, ..] = notice.data.args.map(|argument| argument as i32);
    match (family, kind & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK), protocol) {
        (libc::AF_UNIX, ..) | (libc::AF_NETLINK, _, libc::NETLINK_ROUTE) => Ok(Answer::Proceed),
        (libc::AF_INET | libc::AF_INET6, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => {
            let socket = tied_to_loopback(family)?;
            socket.set_nonblocking(kind & libc::SOCK_NONBLOCK != 0)?;
            let flags = if kind & libc::SOCK_CLOEXEC == 0 { OFlags::empty() } else { OFlags::CLOEXEC };
            Ok(Answer::Return(listener.hand_over(notice, socket.as_fd(), None, flags)?.into()))
        }
        // A datagram can name another device than its socket's.
        _ => Err(io::Error::from_raw_os_error(libc::EPROTONOSUPPORT)),
    }
}

fn tied_to_loopback(family: i32) -> io::Result<Socket> {
    let socket = Socket::new(family.into(), Type::STREAM, None)?;
    socket.bind_device(Some(b"lo"))?;
    Ok(socket)
}
