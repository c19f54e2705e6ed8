//! The store, the ledger and the archives all carry one id. A console does not start on parts that do not belong
//! together, because each would make the others' data look unused.

mod judgement;
mod record;

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use judgement::{Findings, Misfit, Part};
use meitner_archives::Storage;
use meitner_ledger::{Ledger, LedgerError, Survey};
use meitner_resources::{Namespace, Object, marks};
use meitner_store::{Catalog, StoreError};
pub use record::{NAME, Record};

use crate::custody::claim_predecessors;
use crate::stock::Upload;

const LOCK_RETRY: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum InstallationError {
    #[error(transparent)]
    Misfit(#[from] Misfit),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
}

/// Where the ledger or the archives are.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    DataFolder,
    /// A data folder that goes with its pod.
    Temporary,
    /// PostgreSQL, or S3.
    Elsewhere(&'static str),
}

impl Place {
    /// As a [`Record`] has it.
    pub const DATA_FOLDER: &str = "the data folder";

    fn recorded(self) -> Option<&'static str> {
        match self {
            Self::DataFolder => Some(Self::DATA_FOLDER),
            Self::Temporary => None,
            Self::Elsewhere(name) => Some(name),
        }
    }

    fn part(self, name: &str, recorded: Option<&str>) -> Part {
        Part {
            title: format!("{name} in {}", self.recorded().unwrap_or(Self::DATA_FOLDER)),
            is_expected: recorded.is_some(),
            // What was kept elsewhere is missed even in a temporary folder.
            is_temporary: self == Self::Temporary && recorded.is_none(),
            ..Part::default()
        }
    }

    pub fn ledger(self, record: &Record, Survey { installation, tenants }: Survey) -> Part {
        Part {
            id: installation,
            tenants: tenants.into_iter().collect(),
            ..self.part("the ledger", record.ledger.as_deref())
        }
    }

    pub async fn archives(self, record: &Record, storage: &dyn Storage) -> io::Result<Part> {
        let id = storage.installation().await?;
        // A bucket may be large, and its tenants matter only where an id is missing.
        let entries = if id.is_some() && record.id.is_some() { Vec::new() } else { storage.list(None).await? };
        let tenants =
            entries.into_iter().filter(|entry| Upload::of(entry).is_none()).map(|entry| entry.tenant).collect();
        Ok(Part { id, tenants, ..self.part("the archives", record.archives.as_deref()) })
    }
}

/// The UIDs that these namespaces have, or say that they had.
pub fn tenants_among<'a>(namespaces: impl IntoIterator<Item = &'a Namespace>) -> BTreeSet<String> {
    let uids = namespaces.into_iter().flat_map(|it| [Some(it.uid()), it.annotation(marks::TENANT_ID)]);
    uids.flatten().map(String::from).collect()
}

pub struct Installation {
    pub catalog: Catalog,
    /// The namespace of its [`Record`].
    pub home: String,
    pub ledger: Arc<Ledger>,
    pub ledger_place: Place,
    /// Unless the ledger is in PostgreSQL.
    pub ledger_file: Option<PathBuf>,
    pub archives: Arc<dyn Storage>,
    pub archives_place: Place,
    /// The value of `--adopt`.
    pub adopted: Option<String>,
    /// Starts as `false`.
    pub has_seen_archives: AtomicBool,
}

impl Installation {
    /// Checks that the parts belong together, and gives the id to those that lack it. A bucket that is away is left
    /// for later. The catalog's namespaces must have been listed.
    pub async fn open(&self) -> Result<(), InstallationError> {
        self.verify().await?;
        // Before the first request, or a restored tenant's tokens would be refused.
        for namespace in self.catalog.namespaces.all() {
            claim_predecessors(&self.ledger, &namespace).await?;
        }
        Ok(())
    }

    pub async fn close(&self) {
        if let Err(error) = self.catalog.store.close().await {
            tracing::warn!("cannot close the store: {error}");
        }
        if let Err(error) = self.ledger.close().await {
            tracing::warn!("cannot close the ledger: {error}");
        }
    }

    /// Whether the archives are known to be this installation's. If they were away so far, it looks again.
    pub(crate) async fn owns_archives(&self) -> Result<bool, InstallationError> {
        if !self.has_seen_archives.load(Ordering::Relaxed) {
            self.verify().await?;
        }
        Ok(self.has_seen_archives.load(Ordering::Relaxed))
    }

    async fn verify(&self) -> Result<(), InstallationError> {
        let _alone = loop {
            match self.ledger.try_lock("installation").await? {
                Some(held) => break held,
                None => tokio::time::sleep(LOCK_RETRY).await,
            }
        };
        let record = Record::read(&self.catalog.store, &self.home).await?;
        let survey = Survey {
            installation: self.ledger.installation().await?,
            tenants: self.ledger.tenants_with_records().await?,
        };
        let ledger = self.ledger_place.ledger(&record, survey);
        let away = |error: &io::Error| tracing::warn!("cannot tell yet whose the archives are: {error}");
        let archives = self.archives_place.archives(&record, self.archives.as_ref()).await.inspect_err(away).ok();

        let mut tenants = tenants_among(self.catalog.namespaces.all().iter().map(AsRef::as_ref));
        let known = self.ledger.known_tenants().await?;
        let restored = Vec::from_iter(known.into_iter().filter(|it| tenants.contains(&it.mark)).map(|it| it.uid));
        tenants.extend(restored);
        let parts = [Some(ledger.clone()), archives.clone()].into_iter().flatten().collect();
        let findings = Findings { id: record.id, tenants, parts };
        let id =
            findings.judge(self.adopted.as_deref())?.map_or_else(|| uuid::Uuid::new_v4().to_string(), String::from);
        if self.adopted.is_some() {
            tracing::warn!("installation {id} has been adopted; take --adopt away, because it turns that check off");
        }

        self.note(|record| record.id = Some(id.clone())).await?;
        if ledger.id.as_ref() != Some(&id) {
            self.ledger.join_installation(&id).await?;
        }
        self.note(|record| record.ledger = self.ledger_place.recorded().map(Into::into)).await?;
        if let Some(archives) = archives
            && (archives.id.as_ref() == Some(&id)
                || self.archives.join_installation(&id).await.inspect_err(away).is_ok())
        {
            self.note(|record| record.archives = self.archives_place.recorded().map(Into::into)).await?;
            self.has_seen_archives.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    pub(crate) async fn note(&self, change: impl Fn(&mut Record)) -> Result<(), StoreError> {
        Record::change(&self.catalog.store, &self.home, change).await
    }

    /// Reads the ledger's whole file, and leaves word of any damage for `doctor`, which cannot reach a pod's volume.
    pub(crate) async fn check_ledger(&self) -> Result<(), StoreError> {
        let file = self.ledger_file.clone();
        let checked = tokio::task::spawn_blocking(move || Survey::of(&file?).err()).await;
        let fault = checked.ok().flatten().map(|error| error.0.to_string());
        if let Some(fault) = &fault {
            tracing::error!("the ledger's file is not sound: {fault}");
        }
        self.note(|record| record.ledger_fault.clone_from(&fault)).await
    }
}
