//! The contract of the store's seam, held against SQLite or the API server.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use meitner_harness::PATIENCE;
use meitner_harness::cluster::Cluster;
use meitner_resources::{Namespace, Object, named};
use meitner_store::sqlite::Sqlite;
use meitner_store::{Cache, Store, StoreError, Write};

/// Runs a test with a store and a new namespace in it.
async fn with_store(test: impl AsyncFnOnce(&Store, &str)) {
    let folder = tempfile::tempdir().unwrap();
    let store = match Cluster::installed() {
        Some(Cluster { kubeconfig, context }) => {
            Store::new(meitner_kubernetes::Cluster::named(kubeconfig, context).await.unwrap())
        }
        None => Store::new(Sqlite::open(&folder.path().join("store.db")).unwrap()),
    };
    let name = format!("meitner-test-{:08x}", fastrand::u32(..));
    let namespace = store.create(&Namespace { metadata: named("", &name), ..Namespace::default() }).await.unwrap();
    tokio::time::timeout(PATIENCE, test(&store, &name)).await.unwrap();
    store.commit(vec![Write::delete(&namespace)]).await.unwrap();
}

fn note(namespace: &str, name: &str) -> ConfigMap {
    ConfigMap {
        metadata: named(namespace, name),
        data: Some([("text".into(), "first".into())].into()),
        ..ConfigMap::default()
    }
}

#[tokio::test]
async fn a_write_needs_a_free_name_or_the_current_version() {
    with_store(async |store, namespace| {
        let first = store.create(&note(namespace, "a")).await.unwrap();
        assert!(!first.uid().is_empty() && first.metadata.creation_timestamp.is_some());
        assert!(matches!(store.create(&note(namespace, "a")).await, Err(StoreError::Exists(_))));
        assert!(matches!(store.create(&note("meitner-test-absent", "a")).await, Err(StoreError::NotFound(_))));

        let second = store.replace(&ConfigMap { data: None, ..first.clone() }).await.unwrap();
        assert_eq!(second.uid(), first.uid());
        assert!(matches!(store.replace(&first).await, Err(StoreError::Conflict(_))));
        assert_eq!(store.get(namespace, "a").await.unwrap(), Some(second.clone()));
        assert!(store.list(Some(namespace)).await.unwrap().contains(&second));

        store.commit(vec![Write::delete(&second), Write::delete(&second)]).await.unwrap();
        assert_eq!(store.get::<ConfigMap>(namespace, "a").await.unwrap(), None);
    })
    .await;
}

#[tokio::test]
async fn a_commit_that_fails_creates_nothing() {
    with_store(async |store, namespace| {
        store.create(&note(namespace, "taken")).await.unwrap();
        let writes = ["new", "taken"].map(|name| Write::create(&note(namespace, name)).unwrap());
        assert!(matches!(store.commit(writes.into()).await, Err(StoreError::Exists(id)) if id.name == "taken"));
        assert_eq!(store.get::<ConfigMap>(namespace, "new").await.unwrap(), None);
        assert!(store.get::<ConfigMap>(namespace, "taken").await.unwrap().is_some());
    })
    .await;
}

#[tokio::test]
async fn a_cache_has_what_there_was_and_follows_each_change() {
    with_store(async |store, namespace| {
        let before = store.create(&note(namespace, "before")).await.unwrap();
        let cache: Arc<Cache<ConfigMap>> = store.cache(|_| ());
        cache.listed().await;
        assert_eq!(cache.get(namespace, "before").as_deref(), Some(&before));

        let after = store.create(&note(namespace, "after")).await.unwrap();
        store.commit(vec![Write::delete(&before)]).await.unwrap();
        cache.reached(namespace, "before", None).await;
        assert_eq!(cache.get(namespace, "after").as_deref(), Some(&after));
    })
    .await;
}
