//! Which archives of a tenant's Packages and versions are lost.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use meitner_resources::{Archive, FunctionVersion, Object};
use meitner_tenancy::Tenant;

use crate::Shared;
use crate::entry::Entry;

/// An archive is also looked for when its object changes, and when one of the tenant's functions fails to load.
const INTERVAL: Duration = Duration::from_secs(600);
/// Between two tenants in that search.
const PACE: Duration = Duration::from_millis(100);
/// A console that is away must not hold up the status.
const TIME_LIMIT: Duration = Duration::from_secs(3);

pub struct Checked {
    generation: i64,
    pub is_due: bool,
    lost: Vec<Archive>,
}

impl Shared {
    pub(crate) async fn look_for_lost_archives(self: Arc<Self>) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            let namespaces: Vec<_> = self.namespaces.lock().keys().cloned().collect();
            for namespace in namespaces {
                if self.with(&namespace, crate::Watched::doubt_archives) == Some(true) {
                    self.wake(&namespace);
                    tokio::time::sleep(PACE).await;
                }
            }
        }
    }

    fn archives_of(&self, entry: &Entry) -> Vec<Archive> {
        if let Some(package) = entry.package() {
            return package.source.iter().chain(&package.deployment).cloned().collect();
        }
        let is_version = entry.id.kind == FunctionVersion::kind();
        let version = self.catalog.versions.get(&entry.id.namespace, &entry.id.name).filter(|_| is_version);
        let deployment = version.and_then(|version| version.spec.package.as_ref()?.deployment.clone());
        deployment.filter(|archive| !archive.stored_parts().is_empty()).into_iter().collect()
    }

    pub(crate) async fn check_archives(&self, tenant: &Tenant, entries: &[Arc<Entry>]) -> io::Result<()> {
        let is_checked = |entry: &Entry| {
            let is_current = |checked: &Checked| checked.generation == entry.generation && !checked.is_due;
            self.with(&tenant.name, |watched| watched.archives.get(&entry.uid).is_some_and(is_current)) == Some(true)
        };
        let with_archives = entries.iter().map(|entry| (entry, self.archives_of(entry)));
        let due: Vec<_> = with_archives.filter(|(entry, own)| !own.is_empty() && !is_checked(entry)).collect();
        if due.is_empty() {
            return Ok(());
        }
        let all = due.iter().flat_map(|(_, archives)| archives.clone()).collect();
        let lost = tokio::time::timeout(TIME_LIMIT, self.archives.lost(&tenant.uid, all)).await??;
        self.with(&tenant.name, |watched| {
            for (entry, mut own) in due {
                own.retain(|archive| lost.contains(archive));
                watched
                    .archives
                    .insert(entry.uid.clone(), Checked { generation: entry.generation, is_due: false, lost: own });
            }
        });
        Ok(())
    }

    /// Those of its archives that were lost when they were last looked for.
    pub(crate) fn lost_of(&self, entry: &Entry) -> Vec<Archive> {
        let lost = |watched: &mut crate::Watched| {
            let checked = watched.archives.get(&entry.uid)?;
            (checked.generation == entry.generation).then(|| checked.lost.clone())
        };
        self.with(&entry.id.namespace, lost).flatten().unwrap_or_default()
    }
}

impl crate::Watched {
    /// Has them looked for in the next round, and says whether there are any.
    pub fn doubt_archives(&mut self) -> bool {
        for checked in self.archives.values_mut() {
            checked.is_due = true;
        }
        !self.archives.is_empty()
    }
}
