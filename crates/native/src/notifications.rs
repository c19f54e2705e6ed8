//! A seccomp filter that has the kernel ask this process about some system calls of others.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use libc::{seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp, sock_filter, sock_fprog};
use rustix::fs::OFlags;

/// With this bit, x86-64 has a second number for each system call.
const X32_BIT: u32 = 0x4000_0000;

pub struct Listener(OwnedFd);

pub enum Answer {
    /// The kernel makes the call as if nobody had been asked.
    Proceed,
    Return(i64),
}

impl Listener {
    /// It is asked about these calls of this thread, and of all that it starts. A process can have only one listener.
    #[expect(unsafe_code)]
    pub fn install([first, second]: [libc::c_long; 2]) -> io::Result<Self> {
        let statement = |code: u32, k: u32| sock_filter { code: code as u16, jt: 0, jf: 0, k };
        let skip_if =
            |call: libc::c_long, jt| sock_filter { jt, ..statement(libc::BPF_JMP | libc::BPF_JEQ, call as u32) };
        let mut filter = [
            // The number of the system call.
            statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0),
            statement(libc::BPF_ALU | libc::BPF_AND, !X32_BIT),
            skip_if(first, 2),
            skip_if(second, 1),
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
