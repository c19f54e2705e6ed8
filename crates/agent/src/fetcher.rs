//! Brings what a pool needs from the console into the cell, and keeps it current.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use meitner_wire::{AgentConfig, Failure, FailureKind, PACKAGES_PATH, Revision};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use crate::code::Code;
use crate::event::{Event, Events, PoolId};
use crate::homes::{MOUNTS, PoolFolders, files};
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
    fetched: HashMap<PoolId, Fetched>,
}

struct Fetched {
    folders: PoolFolders,
    /// Of the code.
    bytes: u64,
}

impl Fetcher {
    pub fn start(config: &AgentConfig, console: ConsoleClient, events: Events) -> Self {
        let (commands, received) = mpsc::unbounded_channel();
        let worker =
            FetchWorker { config: config.clone().into(), console, mounts: Mounts::default(), fetched: HashMap::new() };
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
        let config = self.config.clone();
        let folders = PoolFolders::new(&config).map_err(|error| FailureKind::Unavailable.because(error))?;
        if revision.package.is_empty() {
            return Ok(Code { path: folders.on_disk.clone(), folders, ..Code::default() });
        }
        let room_bytes = config.code_bytes.saturating_sub(self.fetched.values().map(|fetched| fetched.bytes).sum());
        self.fetched.insert(pool, Fetched { folders: folders.clone(), bytes: 0 });
        let mounts_dir =
            if config.separation.is_some() { folders.in_memory.join(MOUNTS) } else { config.mounts_dir.clone() };
        let mut env = self.mounts.add(&self.console, &config, &mounts_dir, pool, &revision).await?;
        env.extend(revision.env.clone());

        let url = format!("{PACKAGES_PATH}{}", revision.package);
        let content = self.console.get(&url, &config.identity.package_token).await?;
        let is_zip = meitner_bundle::is_zip(&content);
        let save = move || code::save(&config, folders, &content, &revision, env, room_bytes);
        // Unpacking can take seconds, while a thread would slow the cold start of one small file.
        let code = if is_zip {
            tokio::task::spawn_blocking(save).await.map_err(|error| FailureKind::Unavailable.because(error))??
        } else {
            save()?
        };
        self.fetched.insert(pool, Fetched { folders: code.folders.clone(), bytes: code.usage.bytes });
        Ok(code)
    }

    fn discard(&mut self, pool: PoolId) {
        self.mounts.remove(pool);
        if let Some(Fetched { folders, .. }) = self.fetched.remove(&pool) {
            files::remove_now(&folders.in_memory);
            files::remove(folders.on_disk);
        }
    }
}
