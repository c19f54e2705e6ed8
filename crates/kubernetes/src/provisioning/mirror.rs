//! A live copy of the objects of one kind and one name, in all namespaces.

use std::collections::{HashMap, HashSet};

use futures::stream::{BoxStream, StreamExt};
use meitner_store::{Event, Json};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;

#[derive(Default)]
pub struct Mirror {
    /// By namespace, and as text, which is a tenth of the size.
    objects: Mutex<HashMap<String, Json>>,
    /// `None` before the first listing.
    health: watch::Sender<Option<Result<(), String>>>,
}

impl Mirror {
    pub fn get(&self, namespace: &str) -> Option<Value> {
        self.objects.lock().get(namespace)?.parse().ok()
    }

    pub fn namespaces(&self) -> Vec<String> {
        self.objects.lock().keys().cloned().collect()
    }

    /// Waits for the first listing, unless the watch is broken.
    pub async fn live(&self) -> Result<(), String> {
        self.health.subscribe().wait_for(Option::is_some).await.ok().and_then(|health| health.clone()).unwrap_or(Ok(()))
    }

    /// Calls `changed` with each namespace whose object has come, changed or gone.
    pub async fn follow(&self, mut events: BoxStream<'static, Event>, changed: impl Fn(&str)) {
        let mut unconfirmed = HashSet::new();
        let set = |namespace: &str, object: Option<Json>| {
            match object {
                Some(object) => self.objects.lock().insert(namespace.into(), object),
                None => self.objects.lock().remove(namespace),
            };
            changed(namespace);
        };
        while let Some(event) = events.next().await {
            match event {
                Event::Listing => unconfirmed = self.namespaces().into_iter().collect(),
                Event::Listed => {
                    std::mem::take(&mut unconfirmed).iter().for_each(|namespace| set(namespace, None));
                    self.health.send_replace(Some(Ok(())));
                }
                Event::Applied(id, object) => {
                    unconfirmed.remove(&id.namespace);
                    set(&id.namespace, Some(object));
                }
                Event::Deleted(id) => set(&id.namespace, None),
                Event::Broken(reason) => drop(self.health.send_replace(Some(Err(reason)))),
            }
        }
    }
}
