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
    pub misfit: Option<String>,
}

impl Record {
    fn fields(&mut self) -> [(&'static str, &mut Option<String>); 6] {
        [
            ("id", &mut self.id),
            ("ledger", &mut self.ledger),
            ("archives", &mut self.archives),
            ("set-aside", &mut self.set_aside),
            ("ledger-fault", &mut self.ledger_fault),
            ("misfit", &mut self.misfit),
        ]
    }

    pub fn of(stored: Option<&ConfigMap>) -> Self {
        let mut record = Self::default();
        for (key, field) in record.fields() {
            *field = stored.and_then(|map| map.data.as_ref()?.get(key).cloned());
        }
        record
    }

    pub async fn read(store: &Store, home: &str) -> Result<Self, StoreError> {
        Ok(Self::of(store.get(home, NAME).await?.as_ref()))
    }

    /// Writes only if the change makes a difference.
    pub async fn change(store: &Store, home: &str, change: impl Fn(&mut Self)) -> Result<(), StoreError> {
        let mut attempts = 0;
        loop {
            let stored = store.get::<ConfigMap>(home, NAME).await?;
            let mut record = Self::of(stored.as_ref());
            change(&mut record);
            if record == Self::of(stored.as_ref()) {
                return Ok(());
            }
            let fields = record.fields().into_iter().filter_map(|(key, field)| Some((key.into(), field.take()?)));
            let data = Some(BTreeMap::from_iter(fields));
            let written = match stored {
                Some(stored) => store.replace(&ConfigMap { data, ..stored }).await,
                None => store.create(&ConfigMap { metadata: named(home, NAME), data, ..ConfigMap::default() }).await,
            };
            attempts += 1;
            match written {
                Err(StoreError::Conflict(_) | StoreError::Exists(_)) if attempts < ATTEMPTS => {}
                outcome => return outcome.map(drop),
            }
        }
    }
}
