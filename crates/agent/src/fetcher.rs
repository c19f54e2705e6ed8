//! Brings what a pool needs from the console into the cell, and keeps it current.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use meitner_wire::{AgentConfig, Failure, FailureKind, PACKAGES_PATH, Revision};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use crate::event::{Event, Events, PoolId};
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
}

impl Fetcher {
    pub fn start(config: &AgentConfig, console: Console, events: Events) -> Self {
        let (orders, received) = mpsc::unbounded_channel();
        tokio::spawn(
            Worker { config: config.clone().into(), console, mounts: Mounts::default() }.run(received, events),
        );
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
                    Some(Order::Discard(pool)) => self.discard(pool).await,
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

    fn folder(&self, pool: PoolId) -> PathBuf {
        self.config.code_dir.join(pool.0.to_string())
    }

    async fn fetch(&mut self, pool: PoolId, revision: Revision) -> Result<PathBuf, Failure> {
        let (config, folder) = (self.config.clone(), self.folder(pool));
        if revision.package.is_empty() {
            return Ok(folder);
        }
        self.mounts.add(&self.console, &config, pool, &revision).await?;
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

    async fn discard(&mut self, pool: PoolId) {
        self.mounts.remove(pool);
        let _ = tokio::fs::remove_dir_all(self.folder(pool)).await;
    }
}
