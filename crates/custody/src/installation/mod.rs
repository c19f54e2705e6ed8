//! The store, the ledger and the archives all carry one id. A console does not start on parts that do not belong
//! together, because each would make the others' data look unused.

mod findings;
mod location;
mod record;

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

pub use findings::{Findings, Mismatch, Part};
pub use location::Location;
use meitner_archives::Storage;
use meitner_ledger::{Ledger, LedgerError, Survey};
use meitner_locks::lock_in_ledger;
use meitner_resources::{Namespace, Object, annotations};
use meitner_store::{Catalog, StoreError};
pub use record::{NAME, Record};

use crate::restore::claim_all_predecessors;

#[derive(Debug, thiserror::Error)]
pub enum InstallationError {
    #[error(transparent)]
    Mismatch(#[from] Mismatch),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error("the first start needs the archives, to see that they are no other installation's: {0}")]
    Archives(io::Error),
}

/// Which parts are known to belong together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verified {
    AllParts,
    /// The archives did not answer, so they may be anyone's.
    StoreAndLedger,
}

/// The UIDs that these namespaces have, or say that they had.
pub fn tenants_among<'a>(namespaces: impl IntoIterator<Item = &'a Namespace>) -> BTreeSet<String> {
    let mut uids = BTreeSet::new();
    for namespace in namespaces {
        uids.insert(namespace.uid().to_owned());
        uids.extend(namespace.annotation(annotations::TENANT_ID).map(String::from));
    }
    uids
}

pub struct Installation {
    pub catalog: Catalog,
    /// Of its [`Record`].
    pub namespace: String,
    pub ledger: Arc<Ledger>,
    pub ledger_location: Location,
    /// Unless the ledger is in PostgreSQL.
    pub ledger_file: Option<PathBuf>,
    pub archives: Arc<dyn Storage>,
    pub archives_location: Location,
    /// The value of `--adopt`.
    pub adopted: Option<String>,
}

impl Installation {
    /// Checks that the parts belong together, and gives the id to those that lack it. A bucket that does not answer is
    /// left for later, except at the first start. The catalog's namespaces must have been listed.
    pub async fn open(&self) -> Result<(), InstallationError> {
        self.verify().await?;
        if let Some(id) = &self.adopted {
            tracing::warn!("started with --adopt {id}; take that away, because it turns the check of the parts off");
        }
        // Before the first request, or a restored tenant's tokens would be refused.
        Ok(claim_all_predecessors(&self.ledger, &self.catalog).await?)
    }

    pub async fn close(&self) {
        if let Err(error) = self.catalog.store.close().await {
            tracing::warn!("cannot close the store: {error}");
        }
        if let Err(error) = self.ledger.close().await {
            tracing::warn!("cannot close the ledger: {error}");
        }
    }

    /// The same check in a running console. A mismatch is put in the [`Record`], for `doctor`.
    pub async fn verify_again(&self) -> Result<Verified, InstallationError> {
        let verified = self.verify().await;
        if let Err(InstallationError::Mismatch(mismatch)) = &verified {
            // Without an id there is no record to put it in.
            self.change_record(|record| record.mismatch = record.id.is_some().then(|| mismatch.to_string())).await?;
        }
        verified
    }

    /// Reads the ledger's whole file. Any damage is put in the [`Record`], for `doctor`, which cannot reach a pod's volume.
    pub async fn check_ledger(&self) -> Result<(), StoreError> {
        let file = self.ledger_file.clone();
        let checked = tokio::task::spawn_blocking(move || Survey::of(&file?).err()).await;
        let fault = checked.ok().flatten().map(|error| error.cause().to_string());
        if let Some(fault) = &fault {
            tracing::error!("the ledger's file is not sound: {fault}");
        }
        self.change_record(|record| record.ledger_fault.clone_from(&fault)).await
    }

    pub async fn change_record(&self, change: impl Fn(&mut Record)) -> Result<(), StoreError> {
        Record::change(&self.catalog.store, &self.namespace, change).await
    }

    async fn verify(&self) -> Result<Verified, InstallationError> {
        let _lock = lock_in_ledger(&self.ledger, "installation").await?;
        let record = Record::read(&self.catalog.store, &self.namespace).await?;
        let ledger = self.describe_ledger(&record).await?;
        let archives = self.describe_archives(&record).await?;

        let mut parts = vec![ledger.clone()];
        parts.extend(archives.clone());
        let findings = Findings { id: record.id.clone(), tenants: self.tenants_in_store().await?, parts };
        let id = match findings.judge(self.adopted.as_deref())? {
            Some(id) => id.to_owned(),
            None => uuid::Uuid::new_v4().to_string(),
        };
        self.give_id(&id, &record, &ledger, archives.as_ref()).await
    }

    async fn describe_ledger(&self, record: &Record) -> Result<Part, LedgerError> {
        let survey = Survey {
            installation: self.ledger.installation().await?,
            tenants: self.ledger.tenants_with_records().await?,
        };
        Ok(self.ledger_location.ledger(record, survey))
    }

    /// `None` if they do not answer.
    async fn describe_archives(&self, record: &Record) -> Result<Option<Part>, InstallationError> {
        match self.archives_location.archives(record, self.archives.as_ref()).await {
            Err(error) if record.id.is_none() => Err(InstallationError::Archives(error)),
            archives => Ok(archives.inspect_err(warn_of_archives).ok()),
        }
    }

    /// The UIDs of the store's namespaces, with all that they had before they were restored.
    async fn tenants_in_store(&self) -> Result<BTreeSet<String>, LedgerError> {
        let mut uids = tenants_among(self.catalog.namespaces.all().iter().map(AsRef::as_ref));
        let mut known = self.ledger.restored_tenants().await?;
        known.retain(|tenant| uids.contains(&tenant.stable_id));
        uids.extend(known.into_iter().map(|tenant| tenant.uid));
        Ok(uids)
    }

    /// The store gets the id first, then the other parts, and only then does the store expect those. So a start that
    /// breaks off here can be made again.
    async fn give_id(
        &self,
        id: &str,
        record: &Record,
        ledger: &Part,
        archives: Option<&Part>,
    ) -> Result<Verified, InstallationError> {
        if record.id.as_deref() != Some(id) {
            self.change_record(|record| record.id = Some(id.into())).await?;
        }
        if ledger.id.as_deref() != Some(id) {
            self.ledger.join_installation(id).await?;
        }
        let archives_have_it = match archives {
            Some(archives) if archives.id.as_deref() == Some(id) => true,
            Some(_) => self.archives.join_installation(id).await.inspect_err(warn_of_archives).is_ok(),
            None => false,
        };
        let expect_parts = |record: &mut Record| {
            record.mismatch = None;
            record.ledger = self.ledger_location.recorded().map(String::from);
            if archives_have_it {
                record.archives = self.archives_location.recorded().map(String::from);
            }
        };
        self.change_record(expect_parts).await?;
        Ok(if archives_have_it { Verified::AllParts } else { Verified::StoreAndLedger })
    }
}

fn warn_of_archives(error: &io::Error) {
    tracing::warn!("cannot tell yet whose the archives are: {error}");
}
