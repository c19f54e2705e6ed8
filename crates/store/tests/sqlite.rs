#![cfg(test)]

use meitner_resources::{Environment, EnvironmentSpec, Namespace, Object, named};
use meitner_store::sqlite::Sqlite;
use meitner_store::{Catalog, Store};

#[tokio::test]
async fn a_listing_longer_than_a_page_is_whole_after_reopening() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Store::new(Sqlite::open(&folder.path().join("store.db")).unwrap());
    let store = open();
    let mut written = Vec::new();
    store.create(&Namespace { metadata: named("", "shop"), ..Namespace::default() }).await.unwrap();
    for number in 100..200 {
        written.push(
            store.create(&Environment::new("shop", &format!("e{number}"), EnvironmentSpec::default())).await.unwrap(),
        );
    }
    drop(store);

    let catalog = Catalog::follow(open());
    catalog.listed().await;
    assert!(catalog.environments.all().iter().map(AsRef::as_ref).eq(&written));
    let version = |object: &Environment| object.version().parse::<u64>().unwrap();
    assert!(version(&catalog.store.replace(&written[0]).await.unwrap()) > version(&written[99]));
}
