//! The changes that are still to be recorded in the ledger, in their order.
//!
//! A watch's listener cannot wait, so an event for which there is no room is lost.

use std::time::Duration;

use tokio::sync::{Mutex, mpsc, oneshot};

use crate::TrackedObject;

const CAPACITY: usize = 20_000;
/// The room that [`Event::Appeared`] may not take. Those come by the thousand in a listing, and pruning makes up for one
/// that is lost. For a lost deletion it can only set the data aside.
const RESERVED: usize = 10_000;
const FLUSH_WAIT: Duration = Duration::from_secs(5);

pub enum Event {
    Appeared(TrackedObject),
    Deleted(TrackedObject),
    /// A Package or a version has begun to name these archives.
    ArchivesNamed {
        namespace: String,
        digests: Vec<String>,
    },
    /// A Package or a version has ceased to name these archives.
    ArchivesUnnamed {
        namespace: String,
        digests: Vec<String>,
    },
}

enum Item {
    Event(Event),
    /// To be answered once all earlier events have been dealt with.
    Flush(oneshot::Sender<()>),
}

pub struct Backlog {
    sender: mpsc::Sender<Item>,
    receiver: Mutex<mpsc::Receiver<Item>>,
}

impl Default for Backlog {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel(CAPACITY);
        Self { sender, receiver: Mutex::new(receiver) }
    }
}

impl Backlog {
    pub fn push(&self, event: Event) {
        if matches!(event, Event::Appeared(_)) && self.sender.capacity() <= RESERVED {
            return;
        }
        let _ = self.sender.try_send(Item::Event(event));
    }

    /// For one consumer, which asks for the next event only when it has dealt with the last.
    pub async fn next(&self) -> Option<Event> {
        let mut receiver = self.receiver.lock().await;
        loop {
            match receiver.recv().await? {
                Item::Event(event) => return Some(event),
                // Its caller may have stopped waiting.
                Item::Flush(done) => _ = done.send(()),
            }
        }
    }

    /// Waits until the events so far have been dealt with, or for [`FLUSH_WAIT`].
    pub async fn flush(&self) {
        let flushed = async {
            let (done, is_done) = oneshot::channel();
            if self.sender.send(Item::Flush(done)).await.is_ok() {
                let _ = is_done.await;
            }
        };
        let _ = tokio::time::timeout(FLUSH_WAIT, flushed).await;
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::FutureExt;
    use meitner_resources::{Namespace, named};

    use super::*;

    fn object() -> TrackedObject {
        TrackedObject::of(&Namespace { metadata: named("", "ada"), ..Namespace::default() })
    }

    /// Takes all that there is, and counts the deletions.
    fn take_all(backlog: &Backlog) -> usize {
        let events = std::iter::from_fn(|| tokio::task::unconstrained(backlog.next()).now_or_never()?);
        events.filter(|event| matches!(event, Event::Deleted(_))).count()
    }

    #[tokio::test]
    async fn a_flood_of_new_objects_leaves_room_for_a_deletion() {
        let backlog = Backlog::default();
        for _ in 0..CAPACITY {
            backlog.push(Event::Appeared(object()));
        }
        backlog.push(Event::Deleted(object()));
        assert_eq!(take_all(&backlog), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_flush_waits_for_a_full_backlog() {
        let backlog = Backlog::default();
        for _ in 0..CAPACITY {
            backlog.push(Event::Deleted(object()));
        }
        let mut flush = pin!(backlog.flush());
        assert_eq!(flush.as_mut().now_or_never(), None);

        assert_eq!(take_all(&backlog), CAPACITY);
        // It enters the backlog only after this poll, and is answered in the next `take_all`.
        assert_eq!(flush.as_mut().now_or_never(), None);
        assert_eq!(take_all(&backlog), 0);
        assert_eq!(flush.now_or_never(), Some(()));
    }
}
