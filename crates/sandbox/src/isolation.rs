//! Finds the strongest isolation that this host allows, by trying it.

use std::path::Path;

use ipnet::IpNet;
use meitner_resources::CellSize;

use crate::advice;
use crate::cgroups::Cgroup;
use crate::error::{Result, SandboxError};
use crate::shim_handle::ShimHandle;
use crate::spec::{Confinement, Namespaces, Network, SandboxSpec};

/// How often a trial is made that takes too long. A busy host is no reason to do without a layer.
const ATTEMPTS: usize = 3;

#[derive(Debug)]
pub struct Isolation {
    /// The parent of the cells' cgroups.
    pub(crate) cgroup: Option<Cgroup>,
    /// `None` where there are no namespaces.
    pub(crate) network: Option<Network>,
    /// Why `pasta` is not used.
    pub(crate) no_pasta: Option<String>,
    /// What is missing, each with what it means for tenants.
    pub weaknesses: Vec<String>,
}

/// Builds an empty sandbox, and ends it.
pub(crate) async fn attempt(confinement: Confinement) -> Result<()> {
    let spec = SandboxSpec { cgroups: Vec::new(), readable: Vec::new(), confinement, user_number: 0, agent: None };
    for _ in 0..ATTEMPTS {
        match ShimHandle::start(&spec, &[], "").await {
            Err(SandboxError::TimedOut) => continue,
            started => started?.kill().await,
        }
        return Ok(());
    }
    Err(SandboxError::TimedOut)
}

pub(crate) fn namespaces(network: Network, size: &CellSize) -> Confinement {
    Confinement::Namespaces(Namespaces {
        moved: Vec::new(),
        hidden: Vec::new(),
        memory_bytes: size.max_bytes,
        is_job: false,
        code: None,
        volume: None,
        network,
    })
}

pub(crate) async fn try_pasta(allowed: &[IpNet], size: &CellSize) -> Result<Network> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let program = std::env::split_paths(&path).map(|folder| folder.join("pasta")).find(|path| path.is_file());
    let program = program.ok_or(SandboxError::NoPasta)?;
    let network = Network::Pasta { program, allowed: allowed.into(), services: Vec::new() };
    attempt(namespaces(network.clone(), size)).await?;
    Ok(network)
}

fn try_cgroups(name: &str, size: &CellSize) -> Result<Cgroup> {
    let parent = Cgroup::claim(name)?;
    parent.count_children();
    let trial = parent.child("trial");
    let limited = trial.create_limited(size);
    trial.remove();
    limited.inspect_err(|_| parent.remove())?;
    Ok(parent)
}

impl Isolation {
    pub(crate) async fn probe(name: &str, size: &CellSize, allowed: &[IpNet], allow_weak: bool) -> Result<Self> {
        let mut found = Self { cgroup: None, network: None, no_pasta: None, weaknesses: Vec::new() };
        match try_cgroups(name, size) {
            Ok(parent) => found.cgroup = Some(parent),
            Err(error) => found.weaknesses.push(format!(
                "no cgroup limits, so one tenant can starve the others of CPU and memory ({error}). {}",
                advice::FOR_CGROUPS
            )),
        }
        found.probe_confinement(size, allowed, allow_weak).await.inspect_err(|_| found.release())?;
        if found.weaknesses.is_empty() || allow_weak {
            return Ok(found);
        }
        found.release();
        Err(SandboxError::TooWeak(found.weaknesses))
    }

    async fn probe_confinement(&mut self, size: &CellSize, allowed: &[IpNet], allow_weak: bool) -> Result<()> {
        match attempt(namespaces(Network::None, size)).await {
            Err(SandboxError::TimedOut) => return Err(SandboxError::TimedOut),
            Err(error) => return self.do_without_namespaces(&error).await,
            Ok(()) => {}
        }
        match try_pasta(allowed, size).await {
            Err(SandboxError::TimedOut) => return Err(SandboxError::TimedOut),
            Err(error) => self.do_without_pasta(&error, allow_weak),
            Ok(network) => self.network = Some(network),
        }
        Ok(())
    }

    async fn do_without_namespaces(&mut self, error: &SandboxError) -> Result<()> {
        self.weaknesses.push(format!(
            "no namespaces, so functions run as the server's user, see its processes and share its network ({error}). {}",
            advice::for_namespaces()
        ));
        attempt(Confinement::Landlock { writable: Path::new("/nonexistent").into(), volume: None }).await?;
        if !crate::shim::has_landlock() {
            self.weaknesses.push("no Landlock, so functions can read and write the server's files".into());
        }
        Ok(())
    }

    fn do_without_pasta(&mut self, error: &SandboxError, allow_weak: bool) {
        self.no_pasta = Some(error.to_string());
        if allow_weak {
            self.weaknesses.push(format!("functions share the host's network, its admin port included ({error})"));
            self.network = Some(Network::Host);
        } else {
            self.network = Some(Network::None);
        }
    }

    pub(crate) fn release(&self) {
        if let Some(cgroup) = &self.cgroup {
            cgroup.remove();
        }
    }

    /// The layers in force.
    pub fn layers(&self) -> String {
        let mut layers = vec![match self.network {
            Some(Network::Host) => "user, mount, PID and IPC namespaces",
            Some(_) => "user, mount, PID, IPC and network namespaces",
            None if crate::shim::has_landlock() => "Landlock",
            None => "no capabilities",
        }];
        layers.push("seccomp");
        if self.cgroup.is_some() {
            layers.push("cgroup limits");
        }
        layers.join("; ")
    }

    /// What functions can reach.
    pub fn reach(&self) -> String {
        match &self.network {
            Some(Network::Pasta { allowed, .. }) => {
                allowed.iter().fold("public addresses".into(), |reach, network| format!("{reach}, {network}"))
            }
            Some(Network::None) => format!("none ({})", self.no_pasta.as_deref().unwrap_or_default()),
            Some(Network::Host) | None => "the host's own".into(),
        }
    }
}
