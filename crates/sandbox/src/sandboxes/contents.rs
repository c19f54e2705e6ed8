//! Works out what a cell sees of the host, and what its agent is told.

use std::fs::{DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use meitner_cells::{CODE_DIR, CellId, MAX_CODE_BYTES, PACKAGES_DIR, RUNTIME_DIR, SCRATCH_DIR};
use meitner_resources::CellSize;
use meitner_runtimes::{Layout, Runtime};
use meitner_wire::AgentConfig;

use super::Settings;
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
            agent.launch.env.insert("MEITNER_NO_NETWORK".into(), NO_NETWORK_HINT.into());
        }
        let cgroups = self.cgroup.map(Cgroup::join_files).unwrap_or_default();
        Ok(SandboxSpec { cgroups, readable, confinement, user_number: self.user_number, agent: Some(agent) })
    }

    fn is_job(&self) -> bool {
        self.id.group.is_job()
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
        let code = (!self.is_job()).then(|| self.scratch.join(CODE));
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
        };
        Ok((Confinement::Namespaces(namespaces), paths))
    }

    /// Also makes the cell's folder.
    fn on_host(&self) -> Result<(Confinement, CellPaths)> {
        let temporary = self.scratch.join("tmp");
        // For functions, the agent makes `tmp` a link to each one's own.
        let folder = if self.is_job() { &temporary } else { self.scratch };
        std::fs::create_dir_all(folder).step("make the cell's folder")?;
        let paths = CellPaths {
            runtime: self.runtime.folder.clone(),
            packages: self.runtime.packages.clone(),
            memory_cgroup: self.cgroup.map(|cgroup| cgroup.memory.clone()),
            temporary,
            code: self.scratch.join(CODE),
            mounts: self.scratch.into(),
            certificates: self.certificates.into(),
            program: self.settings.program.clone(),
        };
        Ok((Confinement::Landlock { writable: self.scratch.into() }, paths))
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
        }
    }
}
