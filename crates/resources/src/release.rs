//! The command that runs once before a function's code goes live, such as a database's migrations.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Function, Object, Package, annotations};

/// The longest that it may take.
pub const RELEASE_TIMEOUT: Duration = Duration::from_secs(600);

/// How the command last ended. It is kept in `meitner.io/released`.
#[derive(Serialize, Deserialize)]
struct Record {
    /// A fingerprint of the code, the command and the volume.
    of: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Release {
    /// It has succeeded for this code, or the function has no such command.
    Done,
    Due,
    Failed(String),
}

impl Function {
    /// The one that was chosen, or else the Procfile's.
    pub fn release_command(&self) -> Option<&str> {
        self.annotation(annotations::RELEASE).or(self.annotation(annotations::PROCFILE_RELEASE))
    }

    pub fn release(&self, package: &Package) -> Release {
        let Some(subject) = self.subject_of_release(package) else { return Release::Done };
        let record = self.annotation(annotations::RELEASED).and_then(|json| serde_json::from_str::<Record>(json).ok());
        match record.filter(|record| record.of == subject) {
            None => Release::Due,
            Some(record) => record.error.map_or(Release::Done, Release::Failed),
        }
    }

    pub fn note_release(&mut self, package: &Package, error: Option<String>) {
        let record = self.subject_of_release(package).map(|of| Record { of, error });
        self.set_annotation(annotations::RELEASED, record.map(|record| serde_json::json!(record).to_string()));
    }

    /// It has no UID in it, so that a restore from a backup runs nothing.
    fn subject_of_release(&self, package: &Package) -> Option<String> {
        let subject =
            serde_json::json!([self.release_command()?, self.volume(), package.name(), package.code_version()]);
        Some(hex::encode(&Sha256::digest(subject.to_string())[..10]))
    }
}
