//! Keeps the ledger's account of whose data is whose. It enters each tenant, function and trigger, gives a restored one
//! its data back, and records deletions. Pruning goes by that account, and never by absence alone.
//!
//! Whatever is missed here, in an outage or a flood, errs towards keeping: pruning sets it aside, or makes up for it.

mod deletions;
mod objects;
mod tenants;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use meitner_resources::{Function, FunctionVersion, MessageQueueTrigger, Object, Package, TimeTrigger};
use meitner_store::{Cache, Change, Store};
pub(crate) use objects::Subject;
use parking_lot::Mutex;
pub(crate) use tenants::{claim_predecessors, is_present};
use tokio::sync::{mpsc, oneshot};

use crate::{Platform, Result};

const BACKLOG: usize = 10_000;
const FLUSH_WAIT: Duration = Duration::from_secs(5);

pub struct Custody {
    pub(crate) schedules: Arc<Cache<TimeTrigger>>,
    pub(crate) queue_triggers: Arc<Cache<MessageQueueTrigger>>,
    /// By namespace: the UID and the mark that the ledger is known to have.
    entered: Mutex<HashMap<String, (String, String)>>,
    news: OnceLock<mpsc::Sender<News>>,
}

enum News {
    Appeared(Subject),
    Deleted(Subject),
    /// A Package or a version in this namespace has begun, or has ceased, to name these archives.
    Named(String, Vec<String>),
    Unnamed(String, Vec<String>),
    /// To be answered once all earlier news is dealt with.
    Flush(oneshot::Sender<()>),
}

impl Custody {
    pub fn new(store: &Store) -> Self {
        Self {
            schedules: store.cache(|_| ()),
            queue_triggers: store.cache(|_| ()),
            entered: Mutex::default(),
            news: OnceLock::new(),
        }
    }

    /// Waits until the deletions that the catalog has seen are on record.
    pub(crate) async fn flush(&self) {
        let (flush, flushed) = oneshot::channel();
        self.tell(News::Flush(flush));
        let _ = tokio::time::timeout(FLUSH_WAIT, flushed).await;
    }

    fn tell(&self, news: News) {
        if let Some(sender) = self.news.get() {
            let _ = sender.try_send(news);
        }
    }
}

pub fn start(platform: &Arc<Platform>) {
    let (sender, mut news) = mpsc::channel(BACKLOG);
    let _ = platform.custody.news.set(sender);
    let Platform { catalog, custody, .. } = platform.as_ref();
    follow_objects::<Function>(platform, &catalog.functions);
    follow_objects::<TimeTrigger>(platform, &custody.schedules);
    follow_objects::<MessageQueueTrigger>(platform, &custody.queue_triggers);
    follow_archives::<Package>(platform, &catalog.packages, |it| it.spec.stored_archives().collect());
    follow_archives::<FunctionVersion>(platform, &catalog.versions, |it| it.stored_archives().collect());
    let this = platform.clone();
    catalog.versions.listen(move |change| {
        // A restore may bring a version after its function.
        if let Some(version) = change.new
            && let Some(function) = this.catalog.functions.get(change.namespace, &version.spec.function_name)
            && !version.is_of(&function)
        {
            this.custody.tell(News::Appeared(Subject::of(function.as_ref())));
        }
    });
    tenants::follow(platform);

    let platform = platform.clone();
    tokio::spawn(async move {
        while let Some(news) = news.recv().await {
            if let Err(error) = platform.take(news).await {
                tracing::warn!("cannot record a change in the ledger: {error}");
            }
        }
    });
}

fn follow_objects<T: Object>(platform: &Arc<Platform>, cache: &Cache<T>) {
    let platform = platform.clone();
    cache.listen(move |&Change { old, new, is_witnessed, .. }| match (old, new) {
        (Some(old), None) if is_witnessed => platform.custody.tell(News::Deleted(Subject::of(old))),
        (_, Some(new)) if old.map(T::uid) != Some(new.uid()) => platform.custody.tell(News::Appeared(Subject::of(new))),
        _ => {}
    });
}

fn follow_archives<T: Object>(platform: &Arc<Platform>, cache: &Cache<T>, digests: fn(&T) -> Vec<String>) {
    let platform = platform.clone();
    cache.listen(move |&Change { namespace, old, new, is_witnessed, .. }| {
        let [old, new] = [old, new].map(|object| object.map(digests).unwrap_or_default());
        let beyond =
            |these: &[String], those: &[String]| Vec::from_iter(these.iter().filter(|it| !those.contains(it)).cloned());
        let (named, unnamed) = (beyond(&new, &old), beyond(&old, &new));
        if !named.is_empty() {
            platform.archives.note_use(namespace, &named);
            platform.custody.tell(News::Named(namespace.into(), named));
        }
        if is_witnessed && !unnamed.is_empty() {
            platform.custody.tell(News::Unnamed(namespace.into(), unnamed));
        }
    });
}

impl Platform {
    async fn take(&self, news: News) -> Result<()> {
        match news {
            News::Appeared(subject) => self.welcome(&subject).await,
            News::Deleted(subject) => self.record_removal(&subject).await,
            News::Named(namespace, digests) => self.withdraw_releases(&namespace, digests).await,
            News::Unnamed(namespace, digests) => self.record_releases(&namespace, digests).await,
            News::Flush(flush) => {
                let _ = flush.send(());
                Ok(())
            }
        }
    }
}
