//! What the store holds about the installation itself. `doctor` reads it there, and needs no running console.

use std::collections::BTreeMap;

use meitner_resources::{ConfigMap, named};
use meitner_store::{Store, StoreError};

/// Of a ConfigMap: in the platform's namespace, or in a standalone store in none.
pub const NAME: &str = "meitner-installation";
const ATTEMPTS: usize = 5;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub id: Option<String>,
    /// Where each of these parts is, once it has the id and unless it is temporary.
    pub ledger: Option<String>,
    pub archives: Option<String>,
    /// A line for each tenant that has data set aside.
    pub set_aside: Option<String>,
    /// What the console found wrong with its ledger's file.
    pub ledger_fault: Option<String>,
    /// Why a running console has stopped pruning.
    pub mismatch: Option<String>,
}

impl Record {
    /// Each with its key in the ConfigMap.
    fn fields(&mut self) -> [(&'static str, &mut Option<String>); 6] {
        [
            ("id", &mut self.id),
            ("ledger", &mut self.ledger),
            ("archives", &mut self.archives),
            ("set-aside", &mut self.set_aside),
            ("ledger-fault", &mut self.ledger_fault),
            ("misfit", &mut self.mismatch),
        ]
    }

    pub fn of(stored: Option<&ConfigMap>) -> Self {
        let mut record = Self::default();
        for (key, field) in record.fields() {
            *field = stored.and_then(|map| map.data.as_ref()?.get(key).cloned());
        }
        record
    }

    pub async fn read(store: &Store, namespace: &str) -> Result<Self, StoreError> {
        Ok(Self::of(store.get(namespace, NAME).await?.as_ref()))
    }

    /// Writes only if the change makes a difference.
    pub async fn change(store: &Store, namespace: &str, change: impl Fn(&mut Self)) -> Result<(), StoreError> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            match Self::try_change(store, namespace, &change).await {
                // Another console wrote first.
                Err(StoreError::Conflict(_) | StoreError::Exists(_)) if attempts < ATTEMPTS => {}
                outcome => return outcome,
            }
        }
    }

    async fn try_change(store: &Store, namespace: &str, change: &impl Fn(&mut Self)) -> Result<(), StoreError> {
        let stored = store.get::<ConfigMap>(namespace, NAME).await?;
        let before = Self::of(stored.as_ref());
        let mut record = before.clone();
        change(&mut record);
        if record == before {
            return Ok(());
        }
        let data = Some(record.into_data());
        match stored {
            Some(stored) => store.replace(&ConfigMap { data, ..stored }).await?,
            None => store.create(&ConfigMap { metadata: named(namespace, NAME), data, ..ConfigMap::default() }).await?,
        };
        Ok(())
    }

    fn into_data(mut self) -> BTreeMap<String, String> {
        self.fields().into_iter().filter_map(|(key, field)| Some((key.into(), field.take()?))).collect()
    }
}
