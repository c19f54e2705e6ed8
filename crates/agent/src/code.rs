//! Fetches functions' code from the console into the cell.

use std::path::PathBuf;

use meitner_wire::{AgentConfig, Failure, FailureKind, PACKAGES_PATH};
use tokio::sync::mpsc;

use crate::Console;
use crate::event::{Event, Events, PoolId};

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

pub struct Fetcher {
    orders: mpsc::UnboundedSender<(PoolId, String)>,
    code_dir: PathBuf,
}

impl Fetcher {
    pub fn start(config: &AgentConfig, mut console: Console, events: Events) -> Self {
        let (orders, mut received) = mpsc::unbounded_channel::<(PoolId, String)>();
        let fetcher = Self { orders, code_dir: config.code_dir.clone() };
        let config = config.clone();
        tokio::spawn(async move {
            while let Some((pool, package)) = received.recv().await {
                let code = console.get(&format!("{PACKAGES_PATH}{package}"), &config.identity.package_token).await;
                let _ = events.send(Event::Fetched(pool, code.and_then(|code| save(&config, pool, &code))));
                if console.is_lost() {
                    // A cell that cannot get code makes way for one that can.
                    let _ = events.send(Event::Retire);
                }
            }
        });
        fetcher
    }

    /// The answer is an [`Event::Fetched`].
    pub fn fetch(&self, pool: PoolId, package: &str) {
        let _ = self.orders.send((pool, package.into()));
    }

    pub fn discard(&self, pool: PoolId) {
        let _ = std::fs::remove_dir_all(self.code_dir.join(pool.0.to_string()));
    }
}

fn save(config: &AgentConfig, pool: PoolId, code: &[u8]) -> Result<PathBuf, Failure> {
    if code.starts_with(ZIP_MAGIC) {
        return Err(FailureKind::Load.because("the package is a zip archive; only a single source file can run"));
    }
    let folder = config.code_dir.join(pool.0.to_string());
    let file = folder.join(&config.launch.file_name);
    std::fs::create_dir_all(folder)
        .and_then(|()| std::fs::write(&file, code))
        .map_err(|error| FailureKind::Unavailable.because(format!("cannot save the function's code: {error}")))?;
    Ok(file)
}
