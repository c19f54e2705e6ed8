//! Gives pruning the rules by which versions and records are kept.

use async_trait::async_trait;
use jiff::Timestamp;
use meitner_archives::Entry;
use meitner_ledger::LedgerError;
use meitner_pruning::Retention;

use crate::Platform;

#[async_trait]
impl Retention for Platform {
    async fn trim_versions(&self, archives: &[Entry]) {
        self.deploys.versions.prune(archives).await;
    }

    async fn expire_records(&self, now: Timestamp) -> Result<(), LedgerError> {
        Platform::expire_records(self, now).await
    }
}
