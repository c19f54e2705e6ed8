//! Records the deletions that the store has told of. Those that a namespace takes along as it goes do not count, because
//! it may be restored.

use std::collections::HashSet;
use std::sync::Arc;

use meitner_resources::{Function, Namespace, Object};
use meitner_store::Write;

use super::{Subject, is_present};
use crate::{ApiError, Platform, Result};

impl Platform {
    async fn if_staying(&self, namespace: &str) -> Result<Option<Arc<Namespace>>> {
        let Some(namespace) = self.catalog.namespaces.get("", namespace).filter(|it| is_present(it)) else {
            return Ok(None);
        };
        // Namespaces have a watch of their own, which may be behind.
        Ok(self.is_stored(&namespace).await?.then_some(namespace))
    }

    pub(super) async fn record_removal(&self, Subject { id, uid, created_at }: &Subject) -> Result<()> {
        let Some(namespace) = self.if_staying(&id.namespace).await? else { return Ok(()) };
        // Then it went with an earlier namespace of this name.
        if namespace.metadata.creation_timestamp.as_ref().is_some_and(|time| time.0 > *created_at) {
            return Ok(());
        }
        self.ledger.forget_object(namespace.uid(), uid).await.map_err(ApiError::unavailable)?;
        let mut versions = self.catalog.versions.list(&id.namespace);
        versions.retain(|version| id.kind == Function::kind() && version.function_uid() == Some(uid));
        if !versions.is_empty() {
            let _alone = self.locks.versions(&id.namespace, &id.name).await?;
            // Another console may have deleted them, and a new function have taken their names.
            versions.retain(|old| {
                self.catalog.versions.get(&id.namespace, old.name()).is_some_and(|it| it.uid() == old.uid())
            });
            self.catalog.commit(versions.iter().map(|version| Write::delete(version.as_ref())).collect()).await?;
        }
        Ok(())
    }

    /// Releases those of the archives that nothing else names.
    pub(super) async fn record_releases(&self, namespace: &str, mut digests: Vec<String>) -> Result<()> {
        let (packages, versions) = (self.catalog.packages.list(namespace), self.catalog.versions.list(namespace));
        let mut named = HashSet::<String>::from_iter(packages.iter().flat_map(|it| it.spec.stored_archives()));
        named.extend(versions.iter().flat_map(|version| version.stored_archives()));
        digests.retain(|digest| !named.contains(digest) && meitner_archives::Digest::parse(digest).is_some());
        if !digests.is_empty()
            && let Some(namespace) = self.if_staying(namespace).await?
        {
            self.ledger.release_archives(namespace.uid(), &digests).await.map_err(ApiError::unavailable)?;
        }
        Ok(())
    }

    pub(super) async fn withdraw_releases(&self, namespace: &str, digests: Vec<String>) -> Result<()> {
        let Some(namespace) = self.catalog.namespaces.get("", namespace) else { return Ok(()) };
        let archives = Vec::from_iter(digests.into_iter().map(|digest| (namespace.uid().to_owned(), digest)));
        self.ledger.withdraw_releases(&archives).await.map_err(ApiError::unavailable)
    }
}
