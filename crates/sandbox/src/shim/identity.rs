//! Who the cell is: to the host a user that owns nothing, and to itself user 1000.

use std::fs;

use rustix::process::{self, DumpableBehavior, Gid, Resource, Rlimit, Uid};
use rustix::thread::{self, CapabilitySet, CapabilitySets, UnshareFlags};

use super::unshare;
use crate::error::{Result, Step};
use crate::spec::MAX_PROCESSES;

pub const TENANT_ID: u32 = 1000;
/// Above the ranges of accounts, directory services, subordinate ids and systemd's containers.
const HOST_IDS_START: u32 = 0x7100_0000;
pub const NOBODY: u32 = 65534;

/// The user that a cell of root's becomes. It has one of its own, so that no two cells share the kernel's allowances
/// for a user. An ordinary user's cells stay that user.
pub fn host_user(number: u32) -> Option<u32> {
    process::geteuid().is_root().then(|| HOST_IDS_START + number)
}

/// An ordinary user can make namespaces only as root of a user namespace.
pub fn gain_privilege() -> Result<()> {
    if process::geteuid().is_root() { Ok(()) } else { enter_user_namespace(0) }
}

/// The new user namespace has no rights over the mounts and the firewall, which its parent owns.
pub fn become_tenant(host_user: Option<u32>) -> Result<()> {
    if let Some(id) = host_user {
        // In a container, root may have few ids to give.
        switch_user(id).or_else(|_| switch_user(NOBODY)).step("give up root")?;
        // The switch handed /proc/self to root.
        process::set_dumpable_behavior(DumpableBehavior::Dumpable).step("own /proc/self")?;
    }
    enter_user_namespace(TENANT_ID)?;
    // Counted within the user namespace. It stands in for the cgroup where there is none.
    let most = process::getrlimit(Resource::Nproc).maximum.map_or(MAX_PROCESSES, |most| most.min(MAX_PROCESSES));
    limit(Resource::Nproc, most)
}

pub fn drop_privileges() -> Result<()> {
    let none = CapabilitySet::empty();
    thread::set_no_new_privs(true).step("forbid new privileges")?;
    thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
        .step("drop capabilities")?;
    // Keeps instances out of the agent's memory and descriptors.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable).step("hide the agent's memory")?;
    limit(Resource::Core, 0)
}

fn limit(resource: Resource, most: u64) -> Result<()> {
    process::setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) }).step("set a limit")
}

/// It keeps CAP_SYS_ADMIN, without which Ubuntu and some other hosts allow no user namespace. Entering one ends that.
fn switch_user(id: u32) -> rustix::io::Result<()> {
    let user = Uid::from_raw(id);
    let group = Gid::from_raw(id);
    thread::set_thread_groups(&[])?;
    thread::set_thread_res_gid(group, group, group)?;
    thread::set_keep_capabilities(true)?;
    thread::set_thread_res_uid(user, user, user)?;
    thread::set_keep_capabilities(false)?;
    let kept = CapabilitySet::SYS_ADMIN;
    thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
    )
}

fn enter_user_namespace(as_id: u32) -> Result<()> {
    let user = process::geteuid().as_raw();
    let group = process::getegid().as_raw();
    unshare(UnshareFlags::NEWUSER).step("make a user namespace")?;
    fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{as_id} {group} 1")))
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{as_id} {user} 1")))
        .step("map ids into a user namespace")
}
