//! Secrets and ConfigMaps as files, at Fission's paths, for as long as a pool names them. Each pool has its own
//! copies, except in a sidecar.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use meitner_wire::{AgentConfig, CONFIG_MAPS_PATH, Failure, FailureKind, Files, Revision, SECRETS_PATH};

use crate::ConsoleClient;
use crate::event::PoolId;
use crate::variables::{self, Variables};

const SECRETS: &str = "secrets";
const CONFIGS: &str = "configs";

/// The Secrets and ConfigMaps that a revision names, before they are written.
pub struct Named(Vec<Fetched>);

struct Fetched {
    kind: &'static str,
    name: String,
    url: String,
    files: Arc<Files>,
}

impl Named {
    pub async fn fetch(console: &ConsoleClient, config: &AgentConfig, revision: &Revision) -> Result<Self, Failure> {
        let mut fetched = Vec::new();
        let kinds = [(SECRETS_PATH, SECRETS, &revision.secrets), (CONFIG_MAPS_PATH, CONFIGS, &revision.config_maps)];
        for (path, kind, names) in kinds {
            for name in names {
                let url = format!("{path}{name}");
                let files = fetch(console, config, &url).await?;
                fetched.push(Fetched { kind, name: name.clone(), url, files });
            }
        }
        Ok(Self(fetched))
    }

    /// Those that the revision takes from its secrets.
    pub fn variables(&self, revision: &Revision) -> Result<Variables, Failure> {
        let mut env = Variables::new();
        for source in &revision.env_from_secrets {
            if let Some(secret) = self.0.iter().find(|named| named.kind == SECRETS && named.name == source.secret) {
                variables::add_from_secret(&mut env, source, &secret.files)?;
            }
        }
        Ok(env)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Source {
    /// Where the console serves it.
    url: String,
    folder: PathBuf,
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

    pub fn add(&mut self, namespace: &str, mounts_dir: &Path, pool: PoolId, named: Named) -> Result<(), Failure> {
        for kind in [SECRETS, CONFIGS] {
            let all = mounts_dir.join(kind);
            fs::create_dir_all(&all).map_err(|error| write_failure(&all, &error))?;
        }
        for Fetched { kind, name, url, files } in named.0 {
            let source = Source { url, folder: mounts_dir.join(kind).join(namespace).join(name) };
            self.update(&source, files)?;
            self.mounts.entry(source).or_default().pools.insert(pool);
        }
        Ok(())
    }

    pub fn remove(&mut self, pool: PoolId) {
        for (source, _) in self.mounts.extract_if(|_, mount| mount.pools.remove(&pool) && mount.pools.is_empty()) {
            let _ = fs::remove_dir_all(source.folder);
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
                    let _ = fs::remove_dir_all(source.folder);
                }
                Err(_) => return,
            }
        }
    }

    fn update(&mut self, source: &Source, files: Arc<Files>) -> Result<(), Failure> {
        if self.mounts.get(source).is_none_or(|mount| mount.files != files) {
            write(&source.folder, &files).map_err(|error| write_failure(&source.folder, &error))?;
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
