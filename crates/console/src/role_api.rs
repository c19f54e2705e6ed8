//! What a role in another process may ask of a console. How it asks is not known here.

use std::io;
use std::sync::Arc;

use meitner_archives::Sources;
use meitner_ledger::{LedgerError, QueueTrigger, Runs};
use meitner_records::{Pages, Sink};
use meitner_resources::Object;
use meitner_router::Registrar;
use meitner_wire::logs::BatchId;
use meitner_wire::usage::Batch;

use crate::Platform;
use crate::records::logs::sound;
use crate::registrar::ConsoleRegistrar;

pub struct RoleApi(pub(crate) Arc<Platform>);

impl RoleApi {
    pub fn archives(&self) -> Arc<dyn Sources> {
        self.0.archives.clone()
    }

    pub fn runs(&self) -> Arc<dyn Runs> {
        self.0.ledger.clone()
    }

    pub fn registrar(&self) -> Arc<dyn Registrar> {
        Arc::new(ConsoleRegistrar(self.0.clone()))
    }

    /// As [`Runs::first_uid`]. The controller may see a restored tenant before this console does, so the tenant's
    /// records are filed under its new UID first.
    pub async fn first_uid(&self, trigger: QueueTrigger) -> Result<String, LedgerError> {
        let entered = self.0.custody.enter_tenant(&trigger.namespace).await;
        let namespace = entered.map_err(|error| LedgerError::unavailable(error.to_string()))?;
        if namespace.is_none_or(|namespace| namespace.uid() != trigger.tenant) {
            return Err(LedgerError::unavailable("the console has not seen the tenant yet"));
        }
        self.0.ledger.first_uid(trigger).await
    }

    /// The lines are checked, because tenants' pods may have made them up.
    pub async fn store_lines(&self, pages: Pages, batch: &BatchId) -> io::Result<()> {
        let pages: Pages = pages.into_iter().map(|(owner, lines)| (owner, sound(lines).collect())).collect();
        self.0.store_lines(&pages, batch).await
    }

    pub async fn store_usage(&self, batch: &Batch) -> io::Result<()> {
        self.0.store_usage(batch).await
    }
}
