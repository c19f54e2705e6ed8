use std::io;

use meitner_archives::Storage;
use meitner_artifacts::Upload;
use meitner_ledger::Survey;

use super::{Part, Record};

/// Where the ledger or the archives are.
#[derive(Clone, Copy, PartialEq)]
pub enum Location {
    DataFolder,
    /// A data folder that goes with its pod.
    Temporary,
    /// PostgreSQL, or S3.
    Elsewhere(&'static str),
}

impl Location {
    /// As a [`Record`] has it.
    pub const DATA_FOLDER: &str = "the data folder";

    /// What a [`Record`] says of a part that is here.
    pub(super) fn recorded(self) -> Option<&'static str> {
        match self {
            Self::DataFolder => Some(Self::DATA_FOLDER),
            Self::Temporary => None,
            Self::Elsewhere(name) => Some(name),
        }
    }

    /// Describes a ledger that is here.
    pub fn ledger(self, record: &Record, survey: Survey) -> Part {
        Part {
            id: survey.installation,
            tenants: survey.tenants.into_iter().collect(),
            ..self.empty_part("the ledger", record.ledger.as_deref())
        }
    }

    /// Describes archives that are here.
    pub async fn archives(self, record: &Record, storage: &dyn Storage) -> io::Result<Part> {
        let mut part = self.empty_part("the archives", record.archives.as_deref());
        part.id = storage.installation().await?;
        // A bucket may be large, and its tenants matter only where an id is missing.
        if part.id.is_none() || record.id.is_none() {
            let entries = storage.list(None).await?;
            let of_tenants = entries.into_iter().filter(|entry| Upload::of(entry).is_none());
            part.tenants = of_tenants.map(|entry| entry.tenant).collect();
        }
        Ok(part)
    }

    fn empty_part(self, name: &str, recorded: Option<&str>) -> Part {
        Part {
            title: format!("{name} in {}", self.recorded().unwrap_or(Self::DATA_FOLDER)),
            is_expected: recorded.is_some(),
            // What was kept elsewhere is missed even in a temporary folder.
            is_temporary: self == Self::Temporary && recorded.is_none(),
            ..Part::default()
        }
    }
}
