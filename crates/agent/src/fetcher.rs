//! Brings what a pool needs from the console into the cell, and keeps it current.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use meitner_wire::{AgentConfig, Failure, FailureKind, PACKAGES_PATH, Revision};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use crate::code::Code;
use crate::event::{Event, Events, PoolId};
use crate::homes::{self, MOUNTS, files};
use crate::mounts::Mounts;
use crate::{ConsoleClient, code};

/// Changes to secrets must reach calls within 10 s.
const REFRESH_INTERVAL: Duration = Duration::from_secs(4);

enum FetchCommand {
    Fetch(PoolId, Box<Revision>),
    Discard(PoolId),
}

pub struct Fetcher(mpsc::UnboundedSender<FetchCommand>);

struct FetchWorker {
    config: Arc<AgentConfig>,
    console: ConsoleClient,
    mounts: Mounts,
    folders: HashMap<PoolId, PathBuf>,
}

impl Fetcher {
    pub fn start(config: &AgentConfig, console: ConsoleClient, events: Events) -> Self {
        let (commands, received) = mpsc::unbounded_channel();
        let worker =
            FetchWorker { config: config.clone().into(), console, mounts: Mounts::default(), folders: HashMap::new() };
        meitner_tasks::spawn_essential("fetcher", worker.run(received, events));
        Self(commands)
    }

    /// The answer is an [`Event::Fetched`].
    pub fn fetch(&self, pool: PoolId, revision: &Revision) {
        let _ = self.0.send(FetchCommand::Fetch(pool, revision.clone().into()));
    }

    pub fn discard(&self, pool: PoolId) {
        let _ = self.0.send(FetchCommand::Discard(pool));
    }
}

impl FetchWorker {
    async fn run(mut self, mut commands: mpsc::UnboundedReceiver<FetchCommand>, events: Events) {
        let mut refresh_due = Instant::now();
        loop {
            tokio::select! {
                command = commands.recv() => match command {
                    Some(FetchCommand::Fetch(pool, revision)) => {
                        let code = self.fetch(pool, *revision).await;
                        let _ = events.send(Event::Fetched(pool, code));
                    }
                    Some(FetchCommand::Discard(pool)) => self.discard(pool),
                    None => return,
                },
                () = sleep_until(refresh_due), if !self.mounts.is_empty() => {
                    self.mounts.refresh(&self.console, &self.config).await;
                    refresh_due = Instant::now() + REFRESH_INTERVAL;
                }
            }
            for pool in self.mounts.outdated.drain(..) {
                let _ = events.send(Event::Outdated(pool));
            }
            if self.console.is_lost() {
                // A cell that cannot get code makes way for one that can.
                let _ = events.send(Event::Retire);
            }
        }
    }

    async fn fetch(&mut self, pool: PoolId, revision: Revision) -> Result<Code, Failure> {
        let name = homes::random_name().map_err(|error| FailureKind::Unavailable.because(error))?;
        let config = self.config.clone();
        let folder = config.code_dir.join(name);
        if revision.package.is_empty() {
            return Ok(Code { path: folder.clone(), folder, usage: Default::default() });
        }
        self.folders.insert(pool, folder.clone());
        let mounts_dir = if config.separation.is_some() { folder.join(MOUNTS) } else { config.mounts_dir.clone() };
        self.mounts.add(&self.console, &config, &mounts_dir, pool, &revision).await?;
        let url = format!("{PACKAGES_PATH}{}", revision.package);
        let code = self.console.get(&url, &config.identity.package_token).await?;
        let is_zip = meitner_bundle::is_zip(&code);
        let save = move || code::save(&config, &folder, &code, &revision);
        // Unpacking can take seconds, while a thread would slow the cold start of one small file.
        if is_zip {
            tokio::task::spawn_blocking(save).await.map_err(|error| FailureKind::Unavailable.because(error))?
        } else {
            save()
        }
    }

    fn discard(&mut self, pool: PoolId) {
        self.mounts.remove(pool);
        if let Some(folder) = self.folders.remove(&pool) {
            files::remove(folder);
        }
    }
}
