//! Tells the leading controller, in batches and apart from the calls, which functions load and which do not.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use meitner_resources::Object;
use meitner_wire::Failure;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::{Router, Target};

/// A function that goes on being called is reported again after this long, so a report that is lost does no harm.
pub const SIGHTING_INTERVAL: Duration = Duration::from_secs(30);
const BETWEEN_BATCHES: Duration = Duration::from_millis(200);
const MAX_WAITING: usize = 500;
/// An error's start says what failed, and its end why.
const ERROR_START_BYTES: usize = 300;
const ERROR_END_BYTES: usize = 600;

#[async_trait]
pub trait Witness: Send + Sync + 'static {
    async fn tell(&self, sightings: Vec<Sighting>);
}

/// A function has answered or loaded, or has failed to load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub namespace: String,
    pub function: String,
    pub uid: String,
    /// See [`Target::revision`].
    pub revision: String,
    pub error: Option<String>,
    /// It was a call, and no trial.
    pub was_called: bool,
}

#[derive(Default)]
pub(crate) struct Told(AtomicU8);

const NOTHING: u8 = 0;
const ANSWERS: u8 = 1;
const FAILS: u8 = 2;

#[derive(Default)]
pub(crate) struct Sightings {
    waiting: Mutex<Vec<Sighting>>,
    added: Notify,
}

impl Target {
    /// `None` if it cannot run, or is a version, which says nothing of the function.
    pub fn sighting(&self, failure: Option<&Failure>, was_called: bool) -> Option<Sighting> {
        Some(Sighting {
            namespace: self.function.namespace().into(),
            function: self.function.name().into(),
            uid: self.function.uid().into(),
            revision: self.revision().filter(|_| self.version.is_none())?,
            error: failure.map(|failure| shorten(failure.message.trim())),
            was_called,
        })
    }
}

fn shorten(text: &str) -> String {
    if text.len() <= ERROR_START_BYTES + ERROR_END_BYTES {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(ERROR_START_BYTES)];
    format!("{start} … {}", &text[text.ceil_char_boundary(text.len() - ERROR_END_BYTES)..])
}

impl Router {
    pub fn report_to(self: &Arc<Self>, witness: Arc<dyn Witness>) {
        let router = self.clone();
        meitner_tasks::spawn_restarting("reports of loads", move || router.clone().send_sightings(witness.clone()));
        let router = self.clone();
        meitner_tasks::spawn_restarting("renewal of reports", move || router.clone().forget_what_was_told());
    }

    /// For a call. One that is like the last costs one read of memory.
    pub(crate) fn sight_call(&self, target: &Target, failure: Option<&Failure>) {
        let Told(told) = &target.told;
        let news = if failure.is_some() { FAILS } else { ANSWERS };
        if told.load(Ordering::Relaxed) != news && told.swap(news, Ordering::Relaxed) != news {
            self.sight(target.sighting(failure, true));
        }
    }

    pub(crate) fn sight_trial(&self, target: &Target, failure: Option<&Failure>) {
        target.told.0.store(NOTHING, Ordering::Relaxed);
        self.sight(target.sighting(failure, false));
    }

    fn sight(&self, sighting: Option<Sighting>) {
        let mut waiting = self.sightings.waiting.lock();
        if waiting.len() < MAX_WAITING {
            waiting.extend(sighting);
            self.sightings.added.notify_one();
        }
    }

    async fn send_sightings(self: Arc<Self>, witness: Arc<dyn Witness>) {
        loop {
            self.sightings.added.notified().await;
            let batch = std::mem::take(&mut *self.sightings.waiting.lock());
            if !batch.is_empty() {
                witness.tell(batch).await;
                tokio::time::sleep(BETWEEN_BATCHES).await;
            }
        }
    }

    async fn forget_what_was_told(self: Arc<Self>) {
        loop {
            tokio::time::sleep(SIGHTING_INTERVAL).await;
            for target in self.table.targets() {
                target.told.0.store(NOTHING, Ordering::Relaxed);
            }
        }
    }
}
