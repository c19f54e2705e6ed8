//! What a role in another process may ask of a console. How it asks is not known here.

use std::io;
use std::sync::Arc;

use meitner_archives::Sources;
use meitner_custody::Custody;
use meitner_ledger::{Ledger, LedgerError, QueueTrigger, Runs};
use meitner_logs::sanitize;
use meitner_records::{Pages, Sink};
use meitner_resources::Object;
use meitner_router::Registrar;
use meitner_wire::logs::BatchId;
use meitner_wire::usage::Batch;

#[derive(Clone)]
pub struct RoleApi {
    pub(crate) archives: Arc<dyn Sources>,
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) custody: Arc<Custody>,
    pub(crate) registrar: Arc<dyn Registrar>,
    pub(crate) sink: Arc<dyn Sink>,
}

impl RoleApi {
    pub fn archives(&self) -> Arc<dyn Sources> {
        self.archives.clone()
    }

    pub fn runs(&self) -> Arc<dyn Runs> {
        self.ledger.clone()
    }

    pub fn registrar(&self) -> Arc<dyn Registrar> {
        self.registrar.clone()
    }

    /// As [`Runs::first_uid`]. The controller may see a restored tenant before this console does, so the tenant's
    /// records are filed under its new UID first.
    pub async fn first_uid(&self, trigger: QueueTrigger) -> Result<String, LedgerError> {
        let entered = self.custody.enter_tenant(&trigger.namespace).await;
        let namespace = entered.map_err(|error| LedgerError::unavailable(error.to_string()))?;
        if namespace.is_none_or(|namespace| namespace.uid() != trigger.tenant) {
            return Err(LedgerError::unavailable("the console has not seen the tenant yet"));
        }
        self.ledger.first_uid(trigger).await
    }

    /// The lines are checked, because tenants' pods may have made them up.
    pub async fn store_lines(&self, pages: Pages, batch: &BatchId) -> io::Result<()> {
        let pages: Pages = pages.into_iter().map(|(owner, lines)| (owner, sanitize(lines).collect())).collect();
        self.sink.store_lines(&pages, batch).await
    }

    pub async fn store_usage(&self, batch: &Batch) -> io::Result<()> {
        self.sink.store_usage(batch).await
    }
}
