//! A write of an object's status gives it a new `resourceVersion`, and so would fail the edit of anyone who had read it
//! just before. This remembers since when only the status has changed, so that such an edit can go ahead.

use std::collections::HashMap;

use meitner_resources::{Kind, ObjectMeta};
use meitner_store::Id;
use parking_lot::Mutex;

#[derive(Default)]
pub struct History(Mutex<HashMap<(&'static str, Box<str>), Stretch>>);

/// The versions of one object that differ only in its status.
struct Stretch {
    content_version: Box<str>,
    first: u64,
    last: u64,
}

fn key(kind: Kind, namespace: &str, name: &str) -> (&'static str, Box<str>) {
    (kind.name, format!("{namespace}/{name}").into())
}

fn key_of(kind: Kind, metadata: &ObjectMeta) -> (&'static str, Box<str>) {
    key(kind, metadata.namespace.as_deref().unwrap_or_default(), metadata.name.as_deref().unwrap_or_default())
}

fn version_of(metadata: &ObjectMeta) -> Option<u64> {
    metadata.resource_version.as_ref()?.parse().ok()
}

impl History {
    /// Of an object as the API server has given it.
    pub fn note(&self, kind: Kind, metadata: &ObjectMeta) {
        let Some(version) = version_of(metadata).filter(|_| kind.is_fissions()) else { return };
        let new = Stretch { content_version: kind.content_version(metadata).into(), first: version, last: version };
        let mut stretches = self.0.lock();
        match stretches.get_mut(&key_of(kind, metadata)) {
            Some(known) if known.content_version == new.content_version => {
                known.first = known.first.min(version);
                known.last = known.last.max(version);
            }
            Some(known) if known.last > version => {}
            _ => drop(stretches.insert(key_of(kind, metadata), new)),
        }
    }

    pub fn forget(&self, id: &Id) {
        self.0.lock().remove(&key(id.kind, &id.namespace, &id.name));
    }

    /// Whether an edit was made to an earlier version of the stored object, from which that differs only in its status.
    /// It learns nothing from the question, since anyone can send the webhook a review.
    pub fn is_only_outdated_by_status(&self, kind: Kind, edited: &ObjectMeta, stored: &ObjectMeta) -> bool {
        let Some((read, now)) = version_of(edited).zip(version_of(stored)) else { return false };
        self.0.lock().get(&key_of(kind, stored)).is_some_and(|stretch| {
            *stretch.content_version == kind.content_version(stored) && (stretch.first..now).contains(&read)
        })
    }
}

#[cfg(test)]
mod tests {
    use meitner_resources::{Function, Object, named};

    use super::*;

    fn at(version: u64, generation: i64) -> ObjectMeta {
        ObjectMeta {
            resource_version: Some(version.to_string()),
            generation: Some(generation),
            ..named("shop", "cart")
        }
    }

    #[test]
    fn an_edit_may_pass_a_write_of_the_status_and_no_other() {
        let history = History::default();
        let passes = |read, stored| history.is_only_outdated_by_status(Function::kind(), &at(read, 1), &stored);
        assert!(!passes(10, at(11, 1)), "what was never seen is not vouched for");
        history.note(Function::kind(), &at(10, 1));
        assert!(passes(10, at(12, 1)) && !passes(9, at(12, 1)));

        let mut labelled = at(13, 1);
        labelled.labels = Some([("a".into(), "b".into())].into());
        assert!(!passes(12, labelled));
        history.note(Function::kind(), &at(14, 2));
        assert!(!passes(12, at(14, 2)));
        history.note(Function::kind(), &at(12, 1));
        assert!(passes(14, at(15, 2)), "a watch that is behind undoes nothing");
    }
}
