//! The store, the ledger and the archives all carry one id. A console does not start on parts that do not belong
//! together, because each would make the others' data look unused.

mod judgement;
mod record;

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use judgement::{Findings, Misfit, Part};
use meitner_archives::Storage;
use meitner_artifacts::Upload;
use meitner_ledger::{Ledger, LedgerError, Survey};
use meitner_resources::{Namespace, Object, annotations};
use meitner_store::{Catalog, StoreError};
pub use record::{NAME, Record};

use crate::custody::claim_predecessors;

const LOCK_RETRY: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum InstallationError {
    #[error(transparent)]
    Misfit(#[from] Misfit),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error("the first start needs the archives, to see that they are no other installation's: {0}")]
    Archives(io::Error),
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
    let uids = namespaces.into_iter().flat_map(|it| [Some(it.uid()), it.annotation(annotations::TENANT_ID)]);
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
}

impl Installation {
    /// Checks that the parts belong together, and gives the id to those that lack it. A bucket that is away is left
    /// for later, but for the first start. The catalog's namespaces must have been listed.
    pub async fn open(&self) -> Result<(), InstallationError> {
        self.verify().await?;
        if let Some(id) = &self.adopted {
            tracing::warn!("started with --adopt {id}; take that away, because it turns the check of the parts off");
        }
        // Before the first request, or a restored tenant's tokens would be refused.
        for namespace in self.catalog.namespaces.all() {
            claim_predecessors(&self.ledger, &self.catalog, &namespace).await?;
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

    /// Says whether the archives answered. It leaves word of a misfit for `doctor`.
    pub(crate) async fn verify_again(&self) -> Result<bool, InstallationError> {
        let verified = self.verify().await;
        if let Err(InstallationError::Misfit(misfit)) = &verified {
            // Without an id there is no record to leave it in.
            self.note(|record| record.misfit = record.id.as_ref().map(|_| misfit.to_string())).await?;
        }
        verified
    }

    async fn verify(&self) -> Result<bool, InstallationError> {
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
        let archives = match self.archives_place.archives(&record, self.archives.as_ref()).await {
            Err(error) if record.id.is_none() => return Err(InstallationError::Archives(error)),
            archives => archives.inspect_err(away).ok(),
        };

        let mut tenants = tenants_among(self.catalog.namespaces.all().iter().map(AsRef::as_ref));
        let known = self.ledger.known_tenants().await?;
        let restored = Vec::from_iter(known.into_iter().filter(|it| tenants.contains(&it.mark)).map(|it| it.uid));
        tenants.extend(restored);
        let parts = [Some(ledger.clone()), archives.clone()].into_iter().flatten().collect();
        let findings = Findings { id: record.id.clone(), tenants, parts };
        let id =
            findings.judge(self.adopted.as_deref())?.map_or_else(|| uuid::Uuid::new_v4().to_string(), String::from);

        // The store first, and then what it expects, so that a start which breaks off here can be made again.
        if record.id.as_ref() != Some(&id) {
            self.note(|record| record.id = Some(id.clone())).await?;
        }
        if ledger.id.as_ref() != Some(&id) {
            self.ledger.join_installation(&id).await?;
        }
        let has_archives = match archives {
            Some(archives) if archives.id.as_ref() == Some(&id) => true,
            Some(_) => self.archives.join_installation(&id).await.inspect_err(away).is_ok(),
            None => false,
        };
        let expect = |record: &mut Record| {
            (record.ledger, record.misfit) = (self.ledger_place.recorded().map(Into::into), None);
            if has_archives {
                record.archives = self.archives_place.recorded().map(Into::into);
            }
        };
        Ok(self.note(expect).await.map(|()| has_archives)?)
    }

    pub(crate) async fn note(&self, change: impl Fn(&mut Record)) -> Result<(), StoreError> {
        Record::change(&self.catalog.store, &self.home, change).await
    }

    /// Reads the ledger's whole file, and leaves word of any damage for `doctor`, which cannot reach a pod's volume.
    pub(crate) async fn check_ledger(&self) -> Result<(), StoreError> {
        let file = self.ledger_file.clone();
        let checked = tokio::task::spawn_blocking(move || Survey::of(&file?).err()).await;
        let fault = checked.ok().flatten().map(|error| error.cause().to_string());
        if let Some(fault) = &fault {
            tracing::error!("the ledger's file is not sound: {fault}");
        }
        self.note(|record| record.ledger_fault.clone_from(&fault)).await
    }
}
