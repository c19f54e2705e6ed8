//! The cell's file system: an empty root with the system's files mounted read-only, code on disk, and scratch space in memory.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use meitner_cells::{CODE_DIR, SCRATCH_DIR, VOLUME_DIR, folders_in_memory};
use meitner_wire::home;
use rustix::fs::{Mode, StatVfsMountFlags};
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};

use super::identity::TENANT_ID;
use super::network;
use crate::error::{Result, Step};
use crate::spec::Namespaces;

/// Where the host's files are while the root is built.
const HOST: &str = "/.host";
pub const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
const STANDARD_LINKS: [(&str, &str); 4] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];
/// The cell's `/proc` hides a process from whoever may not trace it, and a process can forbid the agent that.
pub const AGENT_PROC_DIR: &str = "/run/meitner/proc";
const SHARED_MEMORY: &str = "/dev/shm";
const INERT: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// What to put in the root, each by its path there.
#[derive(Default)]
struct View {
    links: BTreeMap<PathBuf, PathBuf>,
    /// To real paths on the host.
    mounts: BTreeMap<PathBuf, PathBuf>,
}

impl View {
    /// Makes `path` lead where it does on the host, through the same symbolic links.
    fn add(&mut self, path: &Path) -> io::Result<()> {
        // It also rules out a loop of links.
        let real = path.canonicalize()?;
        self.add_links(path);
        self.mounts.insert(real.clone(), real);
        Ok(())
    }

    fn add_links(&mut self, path: &Path) -> PathBuf {
        let mut real = PathBuf::new();
        for component in path.components() {
            if component == Component::ParentDir {
                real.pop();
                continue;
            }
            real.push(component);
            if let Ok(target) = fs::read_link(&real) {
                self.links.insert(real.clone(), target.clone());
                real.pop();
                real = self.add_links(&real.join(target));
            }
        }
        real
    }
}

pub fn enter_root(readable: &[PathBuf], spec: &Namespaces) -> Result<()> {
    let mut view = View::default();
    for path in readable {
        // One that does not exist is skipped.
        let _ = view.add(path);
    }
    for (on_host, in_cell) in &spec.moved {
        view.links.retain(|link, _| !in_cell.starts_with(link));
        view.mounts.insert(in_cell.clone(), on_host.canonicalize().step(format_args!("find {}", on_host.display()))?);
    }
    view.links.extend(STANDARD_LINKS.map(|(link, target)| (link.into(), target.into())));
    if !spec.is_job {
        view.links.extend(home::links("/".as_ref()));
        view.links.insert(SHARED_MEMORY.into(), home::path("shm"));
    }
    let code = spec.code.as_ref().map(fs::canonicalize).transpose().step("find the folder for code")?;
    let volume = spec.volume.as_ref().map(fs::canonicalize).transpose().step("find the volume")?;
    let resolver = network::resolver_config(&spec.network);

    rustix::process::umask(Mode::from_raw_mode(0o022));
    switch_root().step("make the cell's root")?;
    let shared_memory = spec.is_job.then_some((SHARED_MEMORY, spec.memory_bytes / 8));
    for (folder, bytes) in folders_in_memory(spec.is_job, spec.memory_bytes).into_iter().chain(shared_memory) {
        let options = format!("mode=1777,size={bytes},nr_inodes=262144");
        mount_new("tmpfs", folder.as_ref(), INERT, &options).step(format_args!("mount {folder}"))?;
    }
    for (on_host, target) in [(code, CODE_DIR), (volume, VOLUME_DIR)] {
        if let Some(folder) = on_host {
            bind(&folder, target.as_ref())
                .and_then(|()| restrict(target.as_ref(), INERT))
                .step(format_args!("mount {target}"))?;
        }
    }
    mount_new("proc", "/proc".as_ref(), INERT | MountFlags::NOEXEC, "hidepid=2").step("mount /proc")?;
    if !spec.is_job {
        mount_new("proc", AGENT_PROC_DIR.as_ref(), INERT | MountFlags::NOEXEC, "").step("mount the agent's /proc")?;
    }
    for (link, target) in &view.links {
        make_parent(link).and_then(|()| symlink(target, link)).step(format_args!("link {}", link.display()))?;
    }
    for device in DEVICES.map(Path::new) {
        bind(device, device).step(format_args!("mount {}", device.display()))?;
    }
    // In order, so a folder comes before what is in it.
    let mut outermost = None;
    for (target, source) in &view.mounts {
        if outermost.is_none_or(|folder| !target.starts_with(folder)) {
            outermost = Some(target);
            bind(source, target).and_then(|()| seal(target)).step(format_args!("mount {}", source.display()))?;
        }
    }
    for folder in spec.hidden.iter().filter(|folder| folder.is_dir()) {
        mount_new("tmpfs", folder, INERT | MountFlags::RDONLY, "mode=555").step("hide a folder")?;
    }
    write_etc(&resolver).step("write /etc")?;
    mount::unmount(HOST, UnmountFlags::DETACH).step("leave the host's files")?;
    fs::remove_dir(HOST).and_then(|()| seal("/".as_ref())).step("seal the root")
}

/// The new root is first mounted over a folder that every host has; the switch uncovers that folder again.
fn switch_root() -> io::Result<()> {
    mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    mount_new("tmpfs", "/dev".as_ref(), INERT, "mode=755,size=1m")?;
    fs::create_dir(format!("/dev{HOST}"))?;
    rustix::process::pivot_root("/dev", format!("/dev{HOST}"))?;
    std::env::set_current_dir("/")
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn mount_new(kind: &str, folder: &Path, flags: MountFlags, options: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    Ok(mount::mount(kind, folder, kind, flags, CString::new(options)?.as_c_str())?)
}

fn bind(on_host: &Path, target: &Path) -> io::Result<()> {
    let source = Path::new(HOST).join(on_host.strip_prefix("/").unwrap_or(on_host));
    make_parent(target)?;
    if source.is_dir() {
        fs::create_dir_all(target)?;
    } else {
        fs::write(target, "")?;
    }
    Ok(mount::mount_bind(source, target)?)
}

/// Makes a mount read-only.
fn seal(mount_point: &Path) -> io::Result<()> {
    restrict(mount_point, MountFlags::RDONLY | INERT)
}

fn restrict(mount_point: &Path, restrictions: MountFlags) -> io::Result<()> {
    let mut flags = MountFlags::BIND | restrictions;
    // A user namespace may not clear what the host has set.
    flags.set(MountFlags::NOEXEC, rustix::fs::statvfs(mount_point)?.f_flag.contains(StatVfsMountFlags::NOEXEC));
    Ok(mount::mount_remount(mount_point, flags, "")?)
}

fn write_etc(resolver: &str) -> io::Result<()> {
    fs::create_dir_all("/etc")?;
    fs::write("/etc/passwd", format!("function:x:{TENANT_ID}:{TENANT_ID}::{SCRATCH_DIR}:/bin/false\n"))?;
    fs::write("/etc/group", format!("function:x:{TENANT_ID}:\n"))?;
    fs::write("/etc/hosts", "127.0.0.1 localhost cell\n")?;
    fs::write("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")?;
    fs::write("/etc/resolv.conf", resolver)
}
