//! The registry over a real store, with parts that do as the test says.

#![cfg(test)]

use std::sync::Arc;

use async_trait::async_trait;
use meitner_resources::{Namespace, Object, labels, named};
use meitner_store::sqlite::Sqlite;
use meitner_store::{Catalog, Store, Write};
use meitner_tenancy::{Part, PartError, PartName, Parts, Phase, Record, Registry, Removal, Settings, Source, Tenant};
use tokio::sync::watch;

/// Hangs for the tenant `slow`, fails for `broken` on its first two attempts, and always panics for `buggy`.
#[derive(Default)]
struct Scripted(watch::Sender<Vec<String>>);

#[async_trait]
impl Part for Scripted {
    async fn activate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.0.send_modify(|calls| calls.push(format!("+{}", tenant.uid)));
        match tenant.name.as_str() {
            "slow" => std::future::pending().await,
            "buggy" => panic!("a bug in a part"),
            "broken" if self.0.borrow().len() <= 2 => Err("no right".into()),
            _ => Ok(()),
        }
    }

    async fn deactivate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.0.send_modify(|calls| calls.push(format!("-{}", tenant.uid)));
        Ok(())
    }
}

struct World {
    catalog: Catalog,
    registry: Arc<Registry>,
    scripted: Arc<Scripted>,
    _folder: tempfile::TempDir,
}

impl World {
    async fn new(settings: Settings) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let catalog = Catalog::follow(Store::new(Sqlite::open(&folder.path().join("store.db")).unwrap()));
        catalog.listed().await;
        Self { catalog, registry: Registry::new(settings), scripted: Arc::default(), _folder: folder }
    }

    fn start(&self) {
        self.registry.start(&self.catalog.namespaces, Parts::from([(PartName::Router, self.scripted.clone() as _)]));
    }

    /// Makes the namespace if need be, and gives its UID.
    async fn label(&self, name: &str, value: &str) -> String {
        let stored = self.catalog.namespaces.get("", name);
        let mut namespace =
            stored.as_deref().cloned().unwrap_or(Namespace { metadata: named("", name), ..Namespace::default() });
        namespace.set_label(labels::MANAGED, value);
        let write = if stored.is_some() { Write::replace(&namespace) } else { Write::create(&namespace) };
        self.catalog.commit(vec![write.unwrap()]).await.unwrap();
        self.catalog.namespaces.get("", name).unwrap().uid().into()
    }

    async fn delete(&self, name: &str) {
        self.catalog.commit(vec![Write::delete(&*self.catalog.namespaces.get("", name).unwrap())]).await.unwrap();
    }

    async fn reaches(&self, name: &str, phase: Phase) -> Record {
        self.registry.wait_for(name, |record| record.phase == phase).await.unwrap()
    }

    async fn is_forgotten(&self, name: &str) {
        assert!(self.registry.wait_for(name, |_| false).await.is_none());
    }
}

#[tokio::test]
async fn each_source_makes_a_tenant_and_a_slow_one_delays_none() {
    let world = World::new(Settings { listed: ["listed".to_owned()].into(), ..Settings::default() }).await;
    for (name, value) in [("slow", "true"), ("listed", "true"), ("before", "true"), ("other", "True")] {
        world.label(name, value).await;
    }
    world.start();
    world.label("after", "true").await;
    world.label("listed", "false").await;
    for (name, source) in [("listed", Source::Env), ("before", Source::Backfill), ("after", Source::Watcher)] {
        assert_eq!(world.reaches(name, Phase::Active).await.tenant.source, source);
    }
    world.reaches("slow", Phase::Registering).await;
    assert_eq!(world.registry.summary().total, 4);
}

#[tokio::test]
async fn a_failed_part_is_on_the_record_until_a_retry_succeeds() {
    let world = World::new(Settings::default()).await;
    world.label("broken", "true").await;
    world.start();
    assert_eq!(world.reaches("broken", Phase::Failed).await.last_error.as_deref(), Some("router: no right"));
    assert_eq!(world.reaches("broken", Phase::Active).await.last_error, None);
}

#[tokio::test]
async fn a_tenant_whose_part_panics_is_tried_again_and_can_still_be_removed() {
    let world = World::new(Settings::default()).await;
    world.start();
    let uid = world.label("buggy", "true").await;
    world.scripted.0.subscribe().wait_for(|calls| calls.len() >= 2).await.unwrap();
    world.label("buggy", "false").await;
    world.is_forgotten("buggy").await;
    assert_eq!(world.scripted.0.borrow().last(), Some(&format!("-{uid}")));
}

#[tokio::test]
async fn a_new_namespace_with_an_old_name_starts_after_the_old_one_has_ended() {
    let world = World::new(Settings::default()).await;
    world.start();
    let old = world.label("shop", "true").await;
    world.reaches("shop", Phase::Active).await;
    world.delete("shop").await;
    let new = world.label("shop", "true").await;
    world.registry.wait_for("shop", |record| record.tenant.uid == new && record.phase == Phase::Active).await.unwrap();
    world.label("shop", "false").await;
    world.is_forgotten("shop").await;
    assert_eq!(
        *world.scripted.0.borrow(),
        [format!("+{old}"), format!("-{old}"), format!("+{new}"), format!("-{new}")]
    );
}

#[tokio::test]
async fn track_only_leaves_things_running_until_the_namespace_goes() {
    let world = World::new(Settings { removal: Removal::TrackOnly, ..Settings::default() }).await;
    world.start();
    let uid = world.label("shop", "true").await;
    world.reaches("shop", Phase::Active).await;
    world.label("shop", "false").await;
    world.reaches("shop", Phase::Removed).await;
    assert_eq!(*world.scripted.0.borrow(), [format!("+{uid}")]);
    world.delete("shop").await;
    world.is_forgotten("shop").await;
    assert_eq!(*world.scripted.0.borrow(), [format!("+{uid}"), format!("-{uid}")]);
}
