//! A seccomp filter that has the kernel ask this process about some system calls of others.

use std::fs::File;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;

use libc::{seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp, sock_filter, sock_fprog};
use rustix::fs::OFlags;

/// With this bit, x86-64 has a second number for each system call.
const X32_BIT: u32 = 0x4000_0000;

/// As much of a `sockaddr_in6` as holds its address.
const ADDRESS_BYTES: usize = 24;

pub struct Listener(OwnedFd);

pub enum Answer {
    /// The kernel makes the call as if nobody had been asked.
    Proceed,
    Return(i64),
}

impl Listener {
    /// It is asked about these calls of this thread, and of all that it starts. A process can have only one listener.
    #[expect(unsafe_code)]
    pub fn install(calls: &[libc::c_long]) -> io::Result<Self> {
        let statement = |code: u32, k: u32| sock_filter { code: code as u16, jt: 0, jf: 0, k };
        // The number of the system call.
        let mut filter = vec![
            statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0),
            statement(libc::BPF_ALU | libc::BPF_AND, !X32_BIT),
        ];
        for (&call, to_the_last) in calls.iter().zip((1..=calls.len() as u8).rev()) {
            filter.push(sock_filter { jt: to_the_last, ..statement(libc::BPF_JMP | libc::BPF_JEQ, call as u32) });
        }
        filter.push(statement(libc::BPF_RET, libc::SECCOMP_RET_ALLOW));
        filter.push(statement(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF));
        let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: the kernel only reads the program, which outlives the call.
        let listener =
            unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
        if listener < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(listener as i32) }))
    }

    /// Returns when no process has the filter any more. It must run on a thread that does not have it.
    pub fn serve(&self, decide: impl Fn(&seccomp_notif) -> io::Result<Answer>) {
        loop {
            let notice = match self.receive() {
                Ok(notice) => notice,
                // A signal has ended the wait, or the call that it was about.
                Err(error) if matches!(error.raw_os_error(), Some(libc::EINTR | libc::ENOENT)) => continue,
                Err(_) => return,
            };
            let mut answer = seccomp_notif_resp { id: notice.id, val: 0, error: 0, flags: 0 };
            match decide(&notice) {
                Ok(Answer::Return(value)) => answer.val = value,
                Ok(Answer::Proceed) => answer.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
                Err(error) => answer.error = -error.raw_os_error().unwrap_or(libc::EINVAL),
            }
            self.send(answer);
        }
    }

    /// Gives the caller a copy of a descriptor, under `number` or else under a free one. Gives that number.
    #[expect(unsafe_code)]
    pub fn hand_over(
        &self,
        notice: &seccomp_notif,
        source: BorrowedFd<'_>,
        number: Option<u32>,
        flags: OFlags,
    ) -> io::Result<i32> {
        let request = seccomp_notif_addfd {
            id: notice.id,
            flags: if number.is_some() { libc::SECCOMP_ADDFD_FLAG_SETFD as u32 } else { 0 },
            srcfd: source.as_raw_fd().cast_unsigned(),
            newfd: number.unwrap_or(0),
            newfd_flags: flags.bits(),
        };
        // SAFETY: this request reads a `seccomp_notif_addfd`.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request) })
    }

    #[expect(unsafe_code)]
    fn receive(&self) -> io::Result<seccomp_notif> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut notice = seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: this request fills in a `seccomp_notif`.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice) })?;
        Ok(notice)
    }

    /// It fails only if the caller has gone.
    #[expect(unsafe_code)]
    fn send(&self, mut answer: seccomp_notif_resp) {
        // SAFETY: this request takes a `seccomp_notif_resp`.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut answer) };
    }
}

fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// The address that a call of `bind` or `connect` names, if it is one of IP. The caller can still change it.
pub fn address_in(notice: &seccomp_notif) -> io::Result<Option<SocketAddr>> {
    let [_, pointer, length, ..] = notice.data.args;
    let mut bytes = [0; ADDRESS_BYTES];
    let length = ADDRESS_BYTES.min(length as u32 as usize);
    File::open(format!("/proc/{}/mem", notice.pid))?.read_exact_at(&mut bytes[..length], pointer)?;
    let [family_0, family_1, port_0, port_1, a, b, c, d, ipv6 @ ..] = bytes;
    let ip = match u16::from_ne_bytes([family_0, family_1]).into() {
        libc::AF_INET => IpAddr::from([a, b, c, d]),
        libc::AF_INET6 => IpAddr::from(ipv6),
        _ => return Ok(None),
    };
    Ok(Some(SocketAddr::new(ip, u16::from_be_bytes([port_0, port_1]))))
}
