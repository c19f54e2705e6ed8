//! Secrets and ConfigMaps as files, at Fission's paths, for as long as a pool names them. Each pool has its own
//! copies, except in a sidecar.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use meitner_wire::{
    AgentConfig, CONFIG_MAPS_PATH, Failure, FailureKind, Files, OPTIONAL, Revision, SECRETS_PATH, SecretVariables,
};

use crate::ConsoleClient;
use crate::event::PoolId;
use crate::variables::{self, Variables};

const SECRETS: &str = "secrets";
const CONFIGS: &str = "configs";

/// The Secrets and ConfigMaps that a revision names, before they are written.
pub struct Named(Vec<Fetched>);

struct Fetched {
    url: String,
    /// Within the folder of all mounts. `None` if it only gives variables.
    folder: Option<PathBuf>,
    files: Arc<Files>,
}

fn url_of(source: &SecretVariables) -> String {
    let path = if source.is_config_map { CONFIG_MAPS_PATH } else { SECRETS_PATH };
    if source.is_optional { format!("{path}{}?{OPTIONAL}", source.secret) } else { format!("{path}{}", source.secret) }
}

impl Named {
    pub async fn fetch(console: &ConsoleClient, config: &AgentConfig, revision: &Revision) -> Result<Self, Failure> {
        let mut fetched = Vec::new();
        for (path, kind, names, folders) in [
            (SECRETS_PATH, SECRETS, &revision.secrets, &revision.secret_paths),
            (CONFIG_MAPS_PATH, CONFIGS, &revision.config_maps, &revision.config_map_paths),
        ] {
            for name in names {
                let url = format!("{path}{name}");
                let files = fetch(console, config, &url).await?;
                let usual = || Path::new(&config.identity.namespace).join(name);
                let folder = Path::new(kind).join(folders.get(name).map_or_else(usual, PathBuf::from));
                fetched.push(Fetched { url, folder: Some(folder), files });
            }
        }
        for url in revision.env_from_secrets.iter().map(url_of) {
            if fetched.iter().all(|other| other.url != url) {
                let files = fetch(console, config, &url).await?;
                fetched.push(Fetched { url, folder: None, files });
            }
        }
        Ok(Self(fetched))
    }

    /// Those that the revision takes from them.
    pub fn variables(&self, revision: &Revision) -> Result<Variables, Failure> {
        let mut env = Variables::new();
        for source in &revision.env_from_secrets {
            let url = url_of(source);
            if let Some(fetched) = self.0.iter().find(|fetched| fetched.url == url) {
                variables::add_from_secret(&mut env, source, &fetched.files)?;
            }
        }
        Ok(env)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Source {
    /// Where the console serves it.
    url: String,
    /// With none, it is only watched for changes.
    folder: Option<PathBuf>,
}

impl Source {
    fn remove_files(&self) {
        if let Some(folder) = &self.folder {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

#[derive(Default)]
struct Mount {
    files: Arc<Files>,
    pools: HashSet<PoolId>,
}

#[derive(Default)]
pub struct Mounts {
    mounts: HashMap<Source, Mount>,
    /// The pools whose files have changed since they got them.
    pub outdated: Vec<PoolId>,
}

impl Mounts {
    pub fn is_empty(&self) -> bool {
        self.mounts.is_empty()
    }

    pub fn add(&mut self, mounts_dir: &Path, pool: PoolId, named: Named) -> Result<(), Failure> {
        for kind in [SECRETS, CONFIGS] {
            let all = mounts_dir.join(kind);
            fs::create_dir_all(&all).map_err(|error| write_failure(&all, &error))?;
        }
        for Fetched { url, folder, files } in named.0 {
            let source = Source { url, folder: folder.map(|folder| mounts_dir.join(folder)) };
            self.update(&source, files)?;
            self.mounts.entry(source).or_default().pools.insert(pool);
        }
        Ok(())
    }

    pub fn remove(&mut self, pool: PoolId) {
        for (source, _) in self.mounts.extract_if(|_, mount| mount.pools.remove(&pool) && mount.pools.is_empty()) {
            source.remove_files();
        }
    }

    /// While the console is away, the files stay as they are.
    pub async fn refresh(&mut self, console: &ConsoleClient, config: &AgentConfig) {
        let mut answers = HashMap::new();
        let sources: Vec<_> = self.mounts.keys().cloned().collect();
        for source in sources {
            // Each is asked for once, however many pools name it.
            let answer = match answers.remove(&source.url) {
                Some(answer) => answer,
                None => fetch(console, config, &source.url).await,
            };
            answers.insert(source.url.clone(), answer.clone());
            match answer.and_then(|files| self.update(&source, files)) {
                Ok(()) => {}
                // The console has refused it, or it cannot be written.
                Err(failure) if failure.kind == FailureKind::Load => {
                    if let Some(mount) = self.mounts.remove(&source) {
                        self.outdated.extend(mount.pools);
                    }
                    source.remove_files();
                }
                Err(_) => return,
            }
        }
    }

    fn update(&mut self, source: &Source, files: Arc<Files>) -> Result<(), Failure> {
        if self.mounts.get(source).is_none_or(|mount| mount.files != files) {
            if let Some(folder) = &source.folder {
                write(folder, &files).map_err(|error| write_failure(folder, &error))?;
            }
            let mount = self.mounts.entry(source.clone()).or_default();
            mount.files = files;
            self.outdated.extend(&mount.pools);
        }
        Ok(())
    }
}

async fn fetch(console: &ConsoleClient, config: &AgentConfig, url: &str) -> Result<Arc<Files>, Failure> {
    let files = serde_json::from_slice(&console.get(url, &config.identity.package_token).await?);
    files.map(Arc::new).map_err(|_| FailureKind::Unavailable.because("the console's answer is malformed"))
}

fn write_failure(folder: &Path, error: &io::Error) -> Failure {
    FailureKind::Load
        .because(format!("cannot write the files of {:?}: {error}", folder.file_name().unwrap_or_default()))
}

/// A reader sees each file whole, old or new.
fn write(folder: &Path, files: &Files) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    // No key starts with two dots.
    let draft = folder.join("..new");
    for (key, content) in files {
        fs::write(&draft, &content.0)?;
        fs::rename(&draft, folder.join(key))?;
    }
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        if name.to_str().is_none_or(|key| !files.contains_key(key)) {
            let _ = fs::remove_file(folder.join(name));
        }
    }
    Ok(())
}
