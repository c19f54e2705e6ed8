//! The watch of one watch trigger.

use std::collections::{HashMap, HashSet};
use std::error::Error;

use futures::stream::{self, BoxStream, StreamExt};
use kube::ResourceExt;
use kube::runtime::watcher::{self, Event};
use meitner_resources::{Kind, ObjectMeta};
use meitner_store::{Observation, Observer, Selection, Verb};

use crate::Cluster;
use crate::raw::Raw;

const WATCH_SECONDS: u32 = 120;
const PAGE_OBJECTS: u32 = 32;

impl Observer for Cluster {
    fn observe(&self, selection: Selection) -> BoxStream<'static, Result<Observation, Box<dyn Error + Send + Sync>>> {
        let Selection { kind, namespace, labels } = selection;
        let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let config =
            watcher::Config::default().labels(&labels.join(",")).timeout(WATCH_SECONDS).page_size(PAGE_OBJECTS);
        let mut known = Known::new(kind);
        let changes = watcher::watcher(self.objects(kind, &namespace), config).map(move |event| match event {
            Ok(event) => known.changes(event).into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error.into())],
        });
        changes.flat_map(stream::iter).boxed()
    }
}

/// Just enough of each object to tell what a new listing changes.
struct Known {
    kind: Kind,
    /// By UID.
    objects: HashMap<String, ObjectMeta>,
    /// Those that the running listing has not named yet.
    unlisted: HashSet<String>,
}

impl Known {
    fn new(kind: Kind) -> Self {
        Self { kind, objects: HashMap::new(), unlisted: HashSet::new() }
    }

    fn changes(&mut self, event: Event<Raw>) -> Vec<Observation> {
        let kind = self.kind;
        let observed =
            |verb, object: Raw| Observation { verb, name: object.name_any(), object: object.into_json(kind) };
        match event {
            Event::Init => {
                self.unlisted = self.objects.keys().cloned().collect();
                Vec::new()
            }
            Event::InitApply(object) | Event::Apply(object) => {
                let ObjectMeta { name, namespace, uid, resource_version, .. } = object.metadata.clone();
                let key = uid.clone().unwrap_or_default();
                self.unlisted.remove(&key);
                let outline = ObjectMeta { name, namespace, uid, resource_version, ..ObjectMeta::default() };
                match self.objects.insert(key, outline) {
                    None => vec![observed(Verb::Added, object)],
                    Some(old) if old.resource_version == object.metadata.resource_version => Vec::new(),
                    Some(_) => vec![observed(Verb::Modified, object)],
                }
            }
            Event::Delete(object) => {
                self.objects.remove(&object.uid().unwrap_or_default());
                vec![observed(Verb::Deleted, object)]
            }
            Event::InitDone => {
                let gone = self.unlisted.drain().filter_map(|uid| self.objects.remove(&uid));
                gone.map(|metadata| observed(Verb::Deleted, Raw::bare(metadata))).collect()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use meitner_resources::{Object, named};

    use super::*;

    #[test]
    fn a_new_listing_gives_only_what_was_missed() {
        let mut known = Known::new(Pod::kind());
        let mut list = |pods: &[(&str, &str)]| {
            let pods = pods.iter().map(|&(name, version)| {
                let uid = Some(name.into());
                let resource_version = Some(version.into());
                Event::InitApply(Raw::bare(ObjectMeta { uid, resource_version, ..named("shop", name) }))
            });
            let events = [Event::Init].into_iter().chain(pods).chain([Event::InitDone]);
            let changes = events.flat_map(|event| known.changes(event));
            changes.map(|change| format!("{} {}", change.verb, change.name)).collect::<Vec<_>>()
        };
        assert_eq!(list(&[("a", "1"), ("b", "1"), ("c", "1")]), ["ADDED a", "ADDED b", "ADDED c"]);
        assert_eq!(list(&[("a", "1"), ("b", "2"), ("d", "1")]), ["MODIFIED b", "ADDED d", "DELETED c"]);
    }
}
