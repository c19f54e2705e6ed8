//! Works out what a cell sees of the host, and what its agent is told.

use std::fs::{DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use meitner_cells::{
    CODE_DIR, CellId, MAX_CODE_BYTES, NETWORK_TAKEN_AWAY, NO_NETWORK_VARIABLE, PACKAGES_DIR, RUNTIME_DIR, SCRATCH_DIR,
    VOLUME_DIR,
};
use meitner_resources::CellSize;
use meitner_runtimes::{Layout, Runtime};
use meitner_wire::job::VOLUME_COMMAND;
use meitner_wire::{AgentConfig, VolumeMount};

use super::Settings;
use super::volumes::Mounted;
use crate::cgroups::Cgroup;
use crate::error::{Result, Step};
use crate::spec::{Confinement, Namespaces, Network, SandboxSpec};
use crate::system_files::{CERTIFICATE_FILES, SYSTEM_FILES};

/// In a cell's folder on the host.
pub const CODE: &str = "code";
const PROGRAM_FILE: &str = "/opt/meitner/meitner";
const CGROUP_DIR: &str = "/sys/fs/cgroup";
const NO_NETWORK_HINT: &str =
    "Functions have no network on this server: its operator can give them one by installing pasta.";

pub struct CellContents<'a> {
    pub settings: &'a Settings,
    pub id: &'a CellId,
    pub runtime: &'a Runtime,
    pub size: CellSize,
    pub cgroup: Option<&'a Cgroup>,
    /// The cell's folder on the host.
    pub scratch: &'a Path,
    pub user_number: u32,
    pub volume: Option<&'a Mounted>,
    pub has_network: bool,
    /// The file with the certificates that the host trusts.
    pub certificates: &'a Path,
}

/// Where the cell sees each of its folders.
struct CellPaths {
    runtime: PathBuf,
    packages: PathBuf,
    memory_cgroup: Option<PathBuf>,
    temporary: PathBuf,
    code: PathBuf,
    mounts: PathBuf,
    certificates: PathBuf,
    program: PathBuf,
    volume: Option<PathBuf>,
}

impl CellContents<'_> {
    /// `network` is `None` where there are no namespaces.
    pub fn spec(&self, network: Option<Network>) -> Result<SandboxSpec> {
        let has_no_network = matches!(network, Some(Network::None));
        let mut readable = self.readable_files();
        let (confinement, paths) = match network {
            Some(network) => self.in_namespaces(network)?,
            None => {
                readable.extend(self.own_folders().into_iter().map(|(on_host, _)| on_host));
                self.on_host()?
            }
        };
        let mut agent = self.agent_config(paths);
        if has_no_network {
            let hint = if self.has_network { NO_NETWORK_HINT } else { NETWORK_TAKEN_AWAY };
            agent.launch.env.insert(NO_NETWORK_VARIABLE.into(), hint.into());
        }
        let cgroups = self.cgroup.map(Cgroup::join_files).unwrap_or_default();
        Ok(SandboxSpec { cgroups, readable, confinement, user_number: self.user_number, agent: Some(agent) })
    }

    fn is_job(&self) -> bool {
        self.id.group.is_job()
    }

    fn volume_on_host(&self) -> Option<PathBuf> {
        self.volume.map(|volume| volume.folder.root.clone())
    }

    fn readable_files(&self) -> Vec<PathBuf> {
        let interpreter = &self.runtime.interpreter;
        let mut readable = interpreter.mounts.clone();
        readable.extend(SYSTEM_FILES.iter().map(PathBuf::from));
        if self.is_job() {
            readable.extend(interpreter.tools.iter().cloned());
        }
        readable
    }

    /// Each as the host has it, and where a cell with namespaces sees it.
    fn own_folders(&self) -> Vec<(PathBuf, PathBuf)> {
        let mut folders = vec![
            (self.runtime.folder.clone(), RUNTIME_DIR.into()),
            (self.runtime.packages.clone(), PACKAGES_DIR.into()),
            (self.settings.program.clone(), PROGRAM_FILE.into()),
        ];
        folders.extend(CERTIFICATE_FILES.map(|path| (self.certificates.into(), path.into())));
        if let Some(cgroup) = self.cgroup {
            folders.push((cgroup.memory.clone(), CGROUP_DIR.into()));
        }
        folders
    }

    /// Also makes the folder for code.
    fn in_namespaces(&self, network: Network) -> Result<(Confinement, CellPaths)> {
        // The copy of a volume may not fit in memory.
        let code = (!self.is_job() || self.volume.is_some()).then(|| self.scratch.join(CODE));
        if let Some(code) = &code {
            // The cell is a user of its own, and no other user can enter the folder above.
            let make = || {
                DirBuilder::new().recursive(true).mode(0o700).create(code)?;
                std::fs::set_permissions(code, Permissions::from_mode(0o1777))
            };
            make().step("make the cell's folder")?;
        }
        let namespaces = Namespaces {
            moved: self.own_folders(),
            hidden: self.runtime.interpreter.hidden.clone(),
            memory_bytes: self.size.max_bytes,
            is_job: self.is_job(),
            code,
            volume: self.volume_on_host(),
            network,
        };
        let paths = CellPaths {
            runtime: RUNTIME_DIR.into(),
            packages: PACKAGES_DIR.into(),
            memory_cgroup: self.cgroup.map(|_| CGROUP_DIR.into()),
            temporary: SCRATCH_DIR.into(),
            code: CODE_DIR.into(),
            mounts: "/".into(),
            certificates: CERTIFICATE_FILES[0].into(),
            program: PROGRAM_FILE.into(),
            volume: self.volume.map(|_| VOLUME_DIR.into()),
        };
        Ok((Confinement::Namespaces(namespaces), paths))
    }

    /// Also makes the cell's folder.
    fn on_host(&self) -> Result<(Confinement, CellPaths)> {
        let temporary = self.scratch.join("tmp");
        // For functions, the agent makes `tmp` a link to each one's own.
        let folder = if self.is_job() { &temporary } else { self.scratch };
        std::fs::create_dir_all(folder).step("make the cell's folder")?;
        std::fs::create_dir_all(self.scratch.join(CODE)).step("make the folder for code")?;
        let paths = CellPaths {
            runtime: self.runtime.folder.clone(),
            packages: self.runtime.packages.clone(),
            memory_cgroup: self.cgroup.map(|cgroup| cgroup.memory.clone()),
            temporary,
            code: self.scratch.join(CODE),
            mounts: self.scratch.into(),
            certificates: self.certificates.into(),
            program: self.settings.program.clone(),
            volume: self.volume_on_host(),
        };
        Ok((Confinement::Landlock { writable: self.scratch.into(), volume: self.volume_on_host() }, paths))
    }

    fn agent_config(&self, paths: CellPaths) -> AgentConfig {
        let layout = Layout {
            program: &paths.program,
            executable: &self.runtime.interpreter.executable,
            options: &self.runtime.interpreter.options,
            runtime: &paths.runtime,
            packages: &paths.packages,
            scratch: &paths.temporary,
        };
        let mut launch = meitner_runtimes::launch(self.runtime.language, self.is_job(), &layout, self.size.max_bytes);
        // For an OpenSSL that was built to look elsewhere.
        launch.env.insert("SSL_CERT_FILE".into(), paths.certificates.display().to_string());
        let mut volume =
            self.volume.zip(paths.volume).map(|(volume, root)| VolumeMount { name: volume.name.clone(), root });
        if let Some(copied) = volume.take_if(|_| self.is_job()) {
            launch.args =
                vec![VOLUME_COMMAND.into(), copied.root.display().to_string(), paths.code.display().to_string()];
        }
        let host_cpus = std::thread::available_parallelism().map_or(1, |cpus| cpus.get() as u64);
        AgentConfig {
            identity: self.id.identity(&self.settings.key),
            launch,
            code_dir: paths.code,
            mounts_dir: paths.mounts,
            // The shim adds it.
            separation: None,
            memory_cgroup: paths.memory_cgroup,
            memory_bytes: self.size.max_bytes,
            code_bytes: MAX_CODE_BYTES,
            cpus: self.size.max_millicores.div_ceil(1000).min(host_cpus) as u32,
            sidecar: None,
            volume,
        }
    }
}
