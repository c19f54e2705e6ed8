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
use crate::{Console, code};

/// Changes to secrets must reach calls within 10 s.
const REFRESH: Duration = Duration::from_secs(4);

enum Order {
    Fetch(PoolId, Box<Revision>),
    Discard(PoolId),
}

pub struct Fetcher(mpsc::UnboundedSender<Order>);

struct Worker {
    config: Arc<AgentConfig>,
    console: Console,
    mounts: Mounts,
    folders: HashMap<PoolId, PathBuf>,
}

impl Fetcher {
    pub fn start(config: &AgentConfig, console: Console, events: Events) -> Self {
        let (orders, received) = mpsc::unbounded_channel();
        let worker =
            Worker { config: config.clone().into(), console, mounts: Mounts::default(), folders: HashMap::new() };
        tokio::spawn(worker.run(received, events));
        Self(orders)
    }

    /// The answer is an [`Event::Fetched`].
    pub fn fetch(&self, pool: PoolId, revision: &Revision) {
        let _ = self.0.send(Order::Fetch(pool, revision.clone().into()));
    }

    pub fn discard(&self, pool: PoolId) {
        let _ = self.0.send(Order::Discard(pool));
    }
}

impl Worker {
    async fn run(mut self, mut orders: mpsc::UnboundedReceiver<Order>, events: Events) {
        let mut refresh_due = Instant::now();
        loop {
            tokio::select! {
                order = orders.recv() => match order {
                    Some(Order::Fetch(pool, revision)) => {
                        drop(events.send(Event::Fetched(pool, self.fetch(pool, *revision).await)));
                    }
                    Some(Order::Discard(pool)) => self.discard(pool),
                    None => return,
                },
                () = sleep_until(refresh_due), if !self.mounts.is_empty() => {
                    self.mounts.refresh(&self.console, &self.config).await;
                    refresh_due = Instant::now() + REFRESH;
                }
            }
            self.mounts.outdated.drain(..).for_each(|pool| drop(events.send(Event::Outdated(pool))));
            if self.console.is_lost() {
                // A cell that cannot get code makes way for one that can.
                let _ = events.send(Event::Retire);
            }
        }
    }

    async fn fetch(&mut self, pool: PoolId, revision: Revision) -> Result<Code, Failure> {
        let name = homes::random_name().map_err(|error| FailureKind::Unavailable.because(error))?;
        let (config, folder) = (self.config.clone(), self.config.code_dir.join(name));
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
        self.folders.remove(&pool).into_iter().for_each(files::remove);
    }
}
