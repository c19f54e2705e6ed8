//! A tenant's data is filed under its namespace's UID. The Namespace also carries a mark, which a restore keeps and a
//! stranger's namespace of the same name lacks. The ledger knows the name that goes with each mark, so a mark that is
//! copied to another namespace leads nowhere.

use std::sync::Arc;

use meitner_archives::Uuid;
use meitner_ledger::{KnownTenant, Ledger, LedgerError};
use meitner_resources::{Namespace, Object, annotations, labels};
use meitner_store::{Catalog, StoreError};
use meitner_tenancy::{Source, Tenant, is_barred};
use tokio::sync::mpsc;

use super::BACKLOG;
use crate::{ApiError, Platform, Result};

const RESTORE_TIME: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);

/// Whether it has a claim to data, even if it is no tenant just now.
pub(crate) fn is_present(namespace: &Namespace) -> bool {
    namespace.metadata.deletion_timestamp.is_none() && !is_barred(namespace)
}

/// Gives a restored namespace the records of the tenants that it was. Gives their UIDs.
pub(crate) async fn claim_predecessors(
    ledger: &Ledger,
    catalog: &Catalog,
    namespace: &Namespace,
) -> Result<Vec<String>, LedgerError> {
    let Some(mark) = namespace.annotation(annotations::TENANT_ID).filter(|_| is_present(namespace)) else {
        return Ok(Vec::new());
    };
    // A ledger that was lost has forgotten whose the archives under that UID are. Then the mark has to do.
    if mark != namespace.uid()
        && Uuid::parse(mark).is_some()
        && !ledger.knows_mark(mark, namespace.uid()).await?
        && !catalog.namespaces.all().iter().any(|other| other.uid() == mark)
    {
        ledger.enter_tenant(mark, namespace.name(), mark).await?;
    }
    let is_predecessor = |known: &KnownTenant| {
        (known.mark == mark || known.uid == mark) && known.uid != namespace.uid() && known.deleted_at.is_none()
    };
    let mut claimed = Vec::new();
    for known in ledger.tenants_named(namespace.name()).await?.into_iter().filter(is_predecessor) {
        if known.heir.as_deref() != Some(namespace.uid()) {
            ledger.enter_tenant(namespace.uid(), namespace.name(), mark).await?;
            ledger.hand_over(&known.uid, namespace.uid()).await?;
            tracing::info!(tenant = namespace.name(), "it has been restored, and has the data of {} back", known.uid);
        }
        claimed.push(known.uid);
    }
    Ok(claimed)
}

/// Tenants have a task of their own, so that many new ones do not hold up the record of deletions.
pub(super) fn follow(platform: &Arc<Platform>) {
    let (changes, mut changed) = mpsc::channel::<String>(BACKLOG);
    platform.catalog.namespaces.listen(move |change| drop(changes.try_send(change.name.into())));
    let platform = platform.clone();
    tokio::spawn(async move {
        while let Some(name) = changed.recv().await {
            if let Err(error) = platform.keep_tenant(&name).await {
                tracing::warn!(tenant = name, "cannot enter the tenant in the ledger yet: {error}");
            }
        }
    });
}

impl Platform {
    /// Enters a tenant, and puts its mark on its Namespace if that lacks one.
    pub(crate) async fn keep_tenant(&self, name: &str) -> Result<()> {
        let Some(namespace) = self.enter_tenant(name).await? else { return Ok(()) };
        let entered = self.custody.entered.lock().get(name).cloned();
        // Only these may the console annotate.
        let is_listed = self.router.table.tenant(name).is_some_and(|tenant| tenant.source == Source::Env);
        if let Some((_, mark)) = entered.filter(|(uid, _)| uid == namespace.uid())
            && namespace.annotation(annotations::TENANT_ID).is_none()
            && (is_listed || namespace.label(labels::MANAGED) == Some("true"))
        {
            let stored = self.catalog.store.get::<Namespace>("", name).await?;
            let lacks_it =
                |it: &Namespace| it.uid() == namespace.uid() && it.annotation(annotations::TENANT_ID).is_none();
            let Some(mut stored) = stored.filter(lacks_it) else { return Ok(()) };
            stored.annotate(annotations::TENANT_ID, mark);
            match self.catalog.store.replace(&stored).await {
                // That other change brings the tenant here again.
                Ok(_) | Err(StoreError::Conflict(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Makes sure that the ledger knows a tenant, and that it has its predecessors' data. `None` if it is no tenant.
    pub(crate) async fn enter_tenant(&self, name: &str) -> Result<Option<Arc<Namespace>>> {
        let is_tenant = |it: &Arc<Namespace>| {
            is_present(it) && (it.label(labels::MANAGED) == Some("true") || self.router.table.tenant(name).is_some())
        };
        let Some(namespace) = self.catalog.namespaces.get("", name).filter(is_tenant) else {
            self.custody.entered.lock().remove(name);
            return Ok(None);
        };
        let (uid, annotated) = (namespace.uid(), namespace.annotation(annotations::TENANT_ID));
        let is_this = |entered: &(String, String)| entered.0 == uid && annotated.is_none_or(|mark| mark == entered.1);
        if self.custody.entered.lock().get(name).is_some_and(is_this) {
            return Ok(Some(namespace));
        }

        let known = self.ledger.tenants_named(name).await.map_err(ApiError::unavailable)?;
        let own = known.iter().find(|known| known.uid == uid);
        let mark = annotated.or(own.map(|own| own.mark.as_str())).unwrap_or(uid).to_owned();
        let is_entered = own.is_some_and(|own| own.mark == mark && own.heir.is_none() && own.deleted_at.is_none());
        // The cache may be behind a deletion or a restore, which this must not undo.
        if known.iter().any(|known| known.uid != uid || known.deleted_at.is_some())
            && !self.is_stored(&namespace).await?
        {
            return Ok(None);
        }
        if !is_entered {
            self.ledger.enter_tenant(uid, name, &mark).await.map_err(ApiError::unavailable)?;
        }
        let predecessors =
            claim_predecessors(&self.ledger, &self.catalog, &namespace).await.map_err(ApiError::unavailable)?;
        self.custody.entered.lock().insert(name.into(), (uid.into(), mark));
        // Functions that came before their tenant's data are waiting for it.
        if !predecessors.is_empty() {
            self.subjects(name).into_iter().for_each(|subject| self.custody.tell(super::News::Appeared(subject)));
        }
        Ok(Some(namespace))
    }

    /// Whether objects may still be on their way to a namespace, so that what they would keep must stay.
    pub(crate) fn is_being_restored(&self, name: &str) -> bool {
        self.catalog.namespaces.get("", name).is_some_and(|namespace| {
            let created_at = namespace.metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
            Tenant::of(&namespace, Source::Watcher).is_restored
                && self.clock.earliest().duration_since(created_at) < RESTORE_TIME
        })
    }

    /// Whether the store itself has this very namespace, and it is not going.
    pub(crate) async fn is_stored(&self, namespace: &Namespace) -> Result<bool> {
        let stored = self.catalog.store.get::<Namespace>("", namespace.name()).await?;
        Ok(stored.is_some_and(|stored| stored.uid() == namespace.uid() && is_present(&stored)))
    }

    /// Deletes a tenant's tokens, queued calls, logs and archives. Its usage stays.
    pub(crate) async fn erase(&self, tenant_uid: &str) -> Result<()> {
        self.ledger.forget(tenant_uid).await.map_err(ApiError::unavailable)?;
        for archive in self.archives.list(tenant_uid).await? {
            self.archives.delete(&archive).await?;
        }
        Ok(())
    }
}
