//! Brings what a pool needs from the console into the cell, and keeps it current.

use std::sync::Arc;
use std::time::Duration;

use meitner_wire::{AgentConfig, Failure, FailureKind, PACKAGES_PATH, Revision, Sidecar};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, sleep_until};

use crate::code::Code;
use crate::code_store::{CodeStore, Placed};
use crate::door::Grants;
use crate::event::{Event, Events, PoolId};
use crate::homes::MOUNTS;
use crate::mounts::{Mounts, Named};
use crate::{ConsoleClient, code};

/// Changes to secrets must reach calls within 10 s.
const REFRESH_INTERVAL: Duration = Duration::from_secs(4);

enum FetchCommand {
    Fetch(PoolId, Box<Revision>),
    Discard(PoolId),
    Disown(PoolId),
    /// With the UID of a function.
    Forget(String),
}

pub struct Fetcher(mpsc::UnboundedSender<FetchCommand>);

struct FetchWorker {
    config: Arc<AgentConfig>,
    console: ConsoleClient,
    mounts: Mounts,
    /// `None` for a job and a sidecar.
    store: Option<CodeStore>,
    grants: Option<Grants>,
}

impl Fetcher {
    /// The task ends once the fetcher has been dropped, and the code is on the shelf.
    pub fn start(
        config: &AgentConfig,
        console: ConsoleClient,
        grants: Option<Grants>,
        events: Events,
    ) -> (Self, JoinHandle<()>) {
        let (commands, received) = mpsc::unbounded_channel();
        let config = Arc::new(config.clone());
        let scratch_dir = config.separation.as_ref().map(|separation| &separation.scratch_dir);
        let store = scratch_dir.map(|scratch_dir| CodeStore::open(config.clone(), scratch_dir, console.clone()));
        let worker = FetchWorker { config, console, mounts: Mounts::default(), store, grants };
        (Self(commands), meitner_tasks::spawn_essential("fetcher", worker.run(received, events)))
    }

    /// The answer is an [`Event::Fetched`].
    pub fn fetch(&self, pool: PoolId, revision: &Revision) {
        let _ = self.0.send(FetchCommand::Fetch(pool, revision.clone().into()));
    }

    pub fn discard(&self, pool: PoolId) {
        let _ = self.0.send(FetchCommand::Discard(pool));
    }

    pub fn disown(&self, pool: PoolId) {
        let _ = self.0.send(FetchCommand::Disown(pool));
    }

    pub fn forget(&self, function_uid: &str) {
        let _ = self.0.send(FetchCommand::Forget(function_uid.into()));
    }
}

impl FetchWorker {
    async fn run(mut self, mut commands: mpsc::UnboundedReceiver<FetchCommand>, events: Events) {
        let mut refresh_due = Instant::now();
        loop {
            tokio::select! {
                command = commands.recv() => match command {
                    Some(command) => self.carry_out(command, &events).await,
                    None => break,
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
        if let Some(store) = self.store {
            store.close();
        }
    }

    async fn carry_out(&mut self, command: FetchCommand, events: &Events) {
        match command {
            FetchCommand::Fetch(pool, revision) => {
                let code = self.fetch(pool, *revision).await;
                let _ = events.send(Event::Fetched(pool, code));
            }
            FetchCommand::Disown(pool) => {
                if let Some(store) = &mut self.store {
                    store.disown(pool);
                }
            }
            FetchCommand::Discard(pool) => {
                self.grants.as_ref().inspect(|grants| grants.revoke(pool));
                self.mounts.remove(pool);
                if let Some(store) = &mut self.store {
                    store.discard(pool);
                }
            }
            FetchCommand::Forget(function_uid) => {
                if let Some(store) = &mut self.store {
                    store.discard_shelved(&function_uid);
                }
            }
        }
    }

    /// For a pool that has fetched before, only the secrets come anew.
    async fn fetch(&mut self, pool: PoolId, revision: Revision) -> Result<Code, Failure> {
        let config = self.config.clone();
        let namespace = &config.identity.namespace;
        let no_token = |error| FailureKind::Unavailable.because(format!("cannot make its token: {error}"));
        if let Some((grants, sidecar)) = self.grants.as_ref().zip(config.sidecar.as_ref()) {
            let folder = sidecar.version.map(|_| config.code_dir.as_path());
            grants.issue_to_pod(pool, &revision, namespace, folder).map_err(no_token)?;
        }
        if revision.package.is_empty() {
            return Ok(Code::default());
        }
        let named = Named::fetch(&self.console, &config, &revision).await?;
        let mut env = named.variables(&revision)?;
        env.extend(revision.env.clone());
        if let Some(sidecar) = &config.sidecar {
            self.mounts.add(&config.mounts_dir, pool, named)?;
            return Ok(Code { env, ..self.fetch_for_image(sidecar.clone(), revision).await? });
        }
        let store =
            self.store.as_mut().ok_or_else(|| FailureKind::Unavailable.because("a job's cell runs no function"))?;
        self.mounts.remove(pool);
        store.shelve(pool);
        let Placed { family, folders, record } = store.place(pool, &revision, env).await?;
        let mounts = folders.in_memory.join(MOUNTS);
        self.mounts.add(&mounts, pool, named)?;
        let mut code = Code::new(&config, &revision, family, folders, record.is_zip, record.usage)?;
        // Only now, because a warm process gets the variables that its family has in common.
        if let Some(grants) = &self.grants {
            code.env.extend(grants.issue(pool, &revision, namespace, &mounts).map_err(no_token)?);
        }
        Ok(code)
    }

    /// An image gets its code in one piece.
    async fn fetch_for_image(&self, sidecar: Sidecar, revision: Revision) -> Result<Code, Failure> {
        let config = self.config.clone();
        let url = format!("{PACKAGES_PATH}{}", revision.package);
        let content = self.console.get(&url, &config.identity.package_token).await?;
        let saved = spawn_blocking(move || code::save_for_image(&config, &sidecar, &content, &revision)).await;
        let path = saved.map_err(|error| FailureKind::Unavailable.because(error))??;
        Ok(Code { path, ..Code::default() })
    }
}
