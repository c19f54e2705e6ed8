//! A watch that never ends: it lists again after a gap, and says when it is broken.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::stream::{self, BoxStream, StreamExt};
use kube::api::{ListParams, WatchParams};
use kube::runtime::watcher;
use kube::{Api, ResourceExt};
use meitner_resources::Kind;
use meitner_resources::review::is_optional;
use meitner_store::{Event, Id};
use meitner_tasks::Backoff;
use tokio::sync::mpsc;

use super::{Cluster, ClusterError, ask};
use crate::history::History;
use crate::raw::Raw;
use crate::workloads::GATEWAY_API;

/// Rights are checked when a watch opens, so a short one notices soon that they are gone.
const WATCH_SECONDS: u32 = 15;
const PAGE_OBJECTS: u32 = 100;
/// The API server itself gives up on a request after 60 s.
const PAGE_TIMEOUT: Duration = Duration::from_secs(70);
/// An API server that is away for less than this is restarting, and no watch counts as broken.
const OUTAGE: Duration = Duration::from_secs(30);
/// A watch that fails twice within this time is begun afresh.
const REPEAT_FAILURE: Duration = Duration::from_secs(10);
/// How often to look for an optional kind, which a cluster may do without for good.
const ABSENT_KIND_INTERVAL: Duration = Duration::from_secs(2);

impl Cluster {
    /// As [`Backend::watch`](meitner_store::Backend::watch), of the objects that `selection` picks.
    pub(crate) fn watch(&self, kind: Kind, namespace: &str, selection: watcher::Config) -> BoxStream<'static, Event> {
        let (events, mut received) = mpsc::channel(PAGE_OBJECTS as usize);
        let config = selection.timeout(WATCH_SECONDS).page_size(PAGE_OBJECTS);
        let watch = Watch { api: self.objects(kind, namespace), kind, config, events, history: self.history.clone() };
        meitner_tasks::spawn_restarting("a watch", move || watch.clone().run());
        stream::poll_fn(move |context| received.poll_recv(context)).boxed()
    }

    /// Watches the objects of one name, in all namespaces.
    pub(crate) fn watch_named(&self, kind: Kind, name: &str) -> BoxStream<'static, Event> {
        self.watch(kind, "", watcher::Config::default().fields(&format!("metadata.name={name}")))
    }
}

#[derive(Clone)]
struct Watch {
    api: Api<Raw>,
    kind: Kind,
    config: watcher::Config,
    events: mpsc::Sender<Event>,
    history: Arc<History>,
}

impl Watch {
    /// Returns when nobody reads the events.
    async fn run(self) {
        let endless = async {
            let mut worked_at = Instant::now();
            loop {
                self.follow(&mut worked_at).await;
                self.await_recovery().await;
            }
        };
        tokio::select! {
            () = endless => {}
            () = self.events.closed() => {}
        }
    }

    fn id(&self, object: &Raw) -> Id {
        Id { kind: self.kind, namespace: object.namespace().unwrap_or_default(), name: object.name_any() }
    }

    /// Lists and watches, and returns when that keeps failing.
    async fn follow(&self, worked_at: &mut Instant) {
        let mut changes = pin!(watcher(self.api.clone(), self.config.clone()));
        let mut failed_at: Option<Instant> = None;
        let mut has_listed = false;
        let mut time_limit = PAGE_TIMEOUT;
        while let Ok(Some(change)) = tokio::time::timeout(time_limit, changes.next()).await {
            // The watcher limits the time of its watches itself, but not that of its listings.
            match change {
                Ok(watcher::Event::Init) => time_limit = PAGE_TIMEOUT,
                Ok(watcher::Event::InitDone) => {
                    time_limit = Duration::MAX;
                    has_listed = true;
                }
                _ => {}
            }
            if has_listed {
                *worked_at = Instant::now();
            }
            let event = match change {
                Ok(watcher::Event::Init) => Event::Listing,
                Ok(watcher::Event::InitDone) => Event::Listed,
                Ok(watcher::Event::InitApply(object) | watcher::Event::Apply(object)) => {
                    self.history.note(self.kind, &object.metadata);
                    Event::Applied(self.id(&object), object.into_json(self.kind))
                }
                Ok(watcher::Event::Delete(object)) => {
                    self.history.forget(&self.id(&object));
                    Event::Deleted(self.id(&object))
                }
                Err(error) if worked_at.elapsed() >= OUTAGE => {
                    *worked_at = Instant::now();
                    Event::Broken(format!("{:.500}", error.to_string()))
                }
                Err(_) if failed_at.is_some_and(|last| last.elapsed() < REPEAT_FAILURE) => return,
                Err(_) => {
                    failed_at = Some(Instant::now());
                    continue;
                }
            };
            let _ = self.events.send(event).await;
        }
    }

    /// Returns when listing and watching both work again, and meanwhile says why they do not.
    async fn await_recovery(&self) {
        let started = Instant::now();
        let mut backoff = Backoff::between(Duration::from_millis(250), Duration::from_millis(500));
        let mut is_reported = false;
        backoff.wait().await;
        while let Err(error) = self.probe().await {
            let is_lasting = error.is_forbidden() || error.is_not_found() || started.elapsed() >= OUTAGE;
            if is_lasting && !is_reported {
                is_reported = self.events.send(Event::Broken(error.to_string())).await.is_ok();
            }
            if error.is_not_found() && (is_optional(self.kind) || self.kind.api_version == GATEWAY_API) {
                tokio::time::sleep(ABSENT_KIND_INTERVAL).await;
            } else {
                backoff.wait().await;
            }
        }
    }

    /// Tries a listing and a watch, for each of which there is a right of its own.
    async fn probe(&self) -> Result<(), ClusterError> {
        let watcher::Config { label_selector, field_selector, .. } = self.config.clone();
        let list = ListParams {
            label_selector: label_selector.clone(),
            field_selector: field_selector.clone(),
            ..ListParams::default().limit(1)
        };
        let watch = WatchParams { label_selector, field_selector, ..WatchParams::default() };
        ask(async {
            let version = self.api.list(&list).await?.metadata.resource_version;
            let _events = self.api.watch(&watch, &version.unwrap_or_default()).await?;
            Ok(())
        })
        .await
    }
}
