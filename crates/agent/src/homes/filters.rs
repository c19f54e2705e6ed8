//! The seccomp filters of functions' processes, on top of the cell's own.
//!
//! Programs close all their descriptors before they start another, which would cut that one off from `/tmp` and `/secrets`. So
//! the home's descriptor cannot be closed. Nor can a process shed its [tag](crate::process_table), or set another's limits.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use meitner_wire::home::DESCRIPTOR;
use seccompiler::SeccompCmpOp::{Eq, Ge, Gt, Le, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// Up to here, closing a range of descriptors one by one is quick.
const LONG_RANGE: u32 = 1 << 20;
/// Where the range that Python's `subprocess` closes ends. If that is refused, it closes just the open descriptors.
const PYTHONS_END: i32 = i32::MAX;

type Syscalls = BTreeMap<i64, Vec<SeccompRule>>;

#[derive(Clone)]
pub struct Filters(Arc<[BpfProgram]>);

impl Filters {
    pub fn new(has_volume: bool) -> io::Result<Self> {
        let programs = || {
            let mut programs = vec![answering(0, ignored()?)?, answering(libc::ENOSYS, refused()?)?];
            if has_volume {
                programs.push(answering(libc::EOPNOTSUPP, reserving_space()?)?);
            }
            Ok::<_, BackendError>(programs)
        };
        Ok(Self(programs().map_err(io::Error::other)?.into()))
    }

    /// Also forbids new privileges. It allocates nothing, and so may run between `fork` and `exec`.
    pub fn install(&self) -> io::Result<()> {
        for program in self.0.iter() {
            seccompiler::apply_filter(program).map_err(|_| io::Error::last_os_error())?;
        }
        Ok(())
    }
}

fn answering(errno: i32, calls: Syscalls) -> Result<BpfProgram, BackendError> {
    let answer = SeccompAction::Errno(errno.unsigned_abs());
    SeccompFilter::new(calls, SeccompAction::Allow, answer, std::env::consts::ARCH.try_into()?)?.try_into()
}

fn number(index: u8, test: SeccompCmpOp, value: impl Into<i64>) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value.into().unsigned_abs())
}

fn is_given(pointer: u8) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(pointer, SeccompCmpArgLen::Qword, Ne, 0)
}

fn when<const N: usize>(all: [Result<SeccompCondition, BackendError>; N]) -> Result<SeccompRule, BackendError> {
    SeccompRule::new(all.into_iter().collect::<Result<_, _>>()?)
}

/// These do nothing, and report success.
fn ignored() -> Result<Syscalls, BackendError> {
    let is_home = || number(0, Eq, DESCRIPTOR);
    // Refused, glibc's `closefrom` would try to close the descriptor for ever, and a plain loop would take minutes.
    let close_from =
        when([number(0, Le, DESCRIPTOR), number(1, Gt, LONG_RANGE), number(1, Ne, PYTHONS_END), number(2, Eq, 0)])?;
    Ok(Syscalls::from([
        (libc::SYS_close, vec![when([is_home()])?]),
        (libc::SYS_close_range, vec![close_from]),
        (libc::SYS_fcntl, vec![when([is_home(), number(1, Eq, libc::F_SETFD), number(2, Ne, 0)])?]),
        (libc::SYS_ioctl, vec![when([is_home(), number(1, Eq, libc::FIOCLEX as u32)])?]),
        (libc::SYS_setrlimit, vec![when([number(0, Eq, libc::RLIMIT_RSS)])?]),
        (libc::SYS_prlimit64, vec![when([number(1, Eq, libc::RLIMIT_RSS), is_given(2)])?]),
    ]))
}

/// These take any amount of a disk in an instant, before a volume's watcher could look. Programs fall back to writing.
fn reserving_space() -> Result<Syscalls, BackendError> {
    // FS_IOC_RESVSP, FS_IOC_RESVSP64 and FS_IOC_ZERO_RANGE.
    let requests = [0x4030_5828, 0x4030_582a, 0x4030_5839].map(|request| when([number(1, Eq, request)]));
    Ok(Syscalls::from([
        (libc::SYS_fallocate, Vec::new()),
        (libc::SYS_ioctl, requests.into_iter().collect::<Result<_, _>>()?),
    ]))
}

/// These look unimplemented.
fn refused() -> Result<Syscalls, BackendError> {
    // The caller then goes through its descriptors one by one.
    let covers_home = |other| when([number(0, Le, DESCRIPTOR), number(1, Ge, DESCRIPTOR), other]);
    let mut calls = Syscalls::from([
        (
            libc::SYS_close_range,
            vec![
                covers_home(number(1, Le, LONG_RANGE))?,
                covers_home(number(1, Eq, PYTHONS_END))?,
                covers_home(number(2, Ne, 0))?,
            ],
        ),
        (libc::SYS_prlimit64, vec![when([number(0, Ne, 0), is_given(2)])?]),
    ]);
    // What these make is open to the whole cell, and outlives its maker.
    calls.extend(
        [libc::SYS_shmget, libc::SYS_semget, libc::SYS_msgget, libc::SYS_mq_open].map(|call| (call, Vec::new())),
    );
    Ok(calls)
}
