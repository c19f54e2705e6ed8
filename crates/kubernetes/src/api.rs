//! The API server, spoken to in JSON.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::stream::{self, BoxStream, StreamExt};
use k8s_openapi::api::rbac::v1::ClusterRole;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ApiResource, ListParams, WatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::watcher;
use kube::{Api, Client, Config, ResourceExt};
use meitner_resources::review::is_optional;
use meitner_resources::{Kind, Object};
use meitner_store::{Event, Id};
use tokio::sync::mpsc;

use crate::raw::Raw;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// Rights are checked when a watch opens, so a short one notices soon that they are gone.
const WATCH_SECONDS: u32 = 15;
const PAGE_OBJECTS: u32 = 100;
/// The API server itself gives up on a request after 60 s.
const PAGE_TIMEOUT: Duration = Duration::from_secs(70);
const LAG: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(500);
/// An API server that is away for less than this is restarting, and no watch counts as broken.
const OUTAGE: Duration = Duration::from_secs(30);
/// A watch that fails again within this time is begun afresh.
const RELAPSE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Cluster(pub(crate) Client);

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Refused { code: u16, reason: String, message: String },
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
}

impl ApiError {
    pub fn is(&self, wanted: u16) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == wanted)
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => {
                Self::Refused { code: status.code, reason: status.reason, message: status.message }
            }
            other => Self::Unreachable(other.to_string()),
        }
    }
}

/// Gives a request its time limit.
pub async fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    // Boxed, because a request is a large future and a thousand tenants may each hold one.
    let answer = tokio::time::timeout(REQUEST_TIMEOUT, Box::pin(request)).await;
    Ok(answer.map_err(|_| ApiError::Unreachable(format!("no answer within {REQUEST_TIMEOUT:?}")))??)
}

/// Asks again for a while if a write is refused: a new tenant's rights, and the counts of its quota, lag behind.
pub async fn ask_patiently<T, R: Future<Output = kube::Result<T>>>(request: impl Fn() -> R) -> Result<T, ApiError> {
    let started = Instant::now();
    loop {
        match ask(request()).await {
            Err(ApiError::Refused { code, message, .. })
                if (code == 403 || code == 409 && message.contains("resourcequotas")) && started.elapsed() < LAG =>
            {
                tokio::time::sleep(started.elapsed().max(Duration::from_millis(20))).await;
            }
            outcome => return outcome,
        }
    }
}

/// For a deletion: what is gone already is no error.
pub fn unless_gone<T>(outcome: Result<T, ApiError>) -> Result<(), ApiError> {
    outcome.map(drop).or_else(|error| if error.is(404) { Ok(()) } else { Err(error) })
}

impl Cluster {
    /// With the pod's service account, or else the user's kubeconfig.
    pub async fn connect() -> Result<Self, kube::Error> {
        Client::try_default().await.map(Self)
    }

    /// With one context of a kubeconfig file.
    pub async fn named(kubeconfig: &str, context: &str) -> Result<Self, kube::Error> {
        let options = KubeConfigOptions { context: Some(context.into()), ..KubeConfigOptions::default() };
        Client::try_from(Config::from_custom_kubeconfig(Kubeconfig::read_from(kubeconfig)?, &options).await?).map(Self)
    }

    /// A reference to the installation's own ClusterRole, which is there only to own what the platform makes.
    /// It waits for an API server that is away.
    pub async fn owner(&self, installation: &str) -> OwnerReference {
        let kind = ClusterRole::kind();
        let role = loop {
            match ask(self.objects(kind, "").get(installation)).await {
                Ok(role) => break role,
                Err(error) => tracing::warn!("cannot read the installation's ClusterRole: {error}"),
            }
            tokio::time::sleep(LAG).await;
        };
        OwnerReference {
            api_version: kind.api_version.into(),
            kind: kind.name.into(),
            name: installation.into(),
            uid: role.uid().unwrap_or_default(),
            ..OwnerReference::default()
        }
    }

    /// An empty namespace means the whole cluster.
    pub(crate) fn objects(&self, kind: Kind, namespace: &str) -> Api<Raw> {
        let (group, version) = kind.api_version.split_once('/').unwrap_or(("", kind.api_version));
        let resource = ApiResource {
            group: group.into(),
            version: version.into(),
            api_version: kind.api_version.into(),
            kind: kind.name.into(),
            plural: kind.plural.into(),
        };
        match namespace {
            "" => Api::all_with(self.0.clone(), &resource),
            _ => Api::namespaced_with(self.0.clone(), namespace, &resource),
        }
    }

    /// As [`Backend::watch`](meitner_store::Backend::watch), of the objects that `selection` picks.
    pub(crate) fn watch(&self, kind: Kind, namespace: &str, selection: watcher::Config) -> BoxStream<'static, Event> {
        let (events, mut received) = mpsc::channel(PAGE_OBJECTS as usize);
        let watch = Watch {
            api: self.objects(kind, namespace),
            kind,
            config: selection.timeout(WATCH_SECONDS).page_size(PAGE_OBJECTS),
            events,
        };
        tokio::spawn(async move {
            let endless = async {
                let mut worked_at = Instant::now();
                loop {
                    watch.follow(&mut worked_at).await;
                    watch.await_recovery().await;
                }
            };
            tokio::select! {
                () = endless => {}
                () = watch.events.closed() => {}
            }
        });
        stream::poll_fn(move |context| received.poll_recv(context)).boxed()
    }
}

struct Watch {
    api: Api<Raw>,
    kind: Kind,
    config: watcher::Config,
    events: mpsc::Sender<Event>,
}

impl Watch {
    /// Lists and watches, and returns when that keeps failing.
    async fn follow(&self, worked_at: &mut Instant) {
        let id = |object: &Raw| Id {
            kind: self.kind,
            namespace: object.namespace().unwrap_or_default(),
            name: object.name_any(),
        };
        let (mut changes, mut failed_at) = (pin!(watcher(self.api.clone(), self.config.clone())), None::<Instant>);
        let (mut has_listed, mut limit) = (false, PAGE_TIMEOUT);
        while let Ok(Some(change)) = tokio::time::timeout(limit, changes.next()).await {
            match change {
                Ok(watcher::Event::Init) => limit = PAGE_TIMEOUT,
                // The watcher limits its watches itself, but not its listings.
                Ok(watcher::Event::InitDone) => limit = Duration::MAX,
                _ => {}
            }
            has_listed |= matches!(change, Ok(watcher::Event::InitDone));
            if has_listed {
                *worked_at = Instant::now();
            }
            let event = match change {
                Ok(watcher::Event::Init) => Event::Listing,
                Ok(watcher::Event::InitDone) => Event::Listed,
                Ok(watcher::Event::InitApply(object) | watcher::Event::Apply(object)) => {
                    Event::Applied(id(&object), object.into_json(self.kind))
                }
                Ok(watcher::Event::Delete(object)) => Event::Deleted(id(&object)),
                Err(error) if worked_at.elapsed() >= OUTAGE => {
                    *worked_at = Instant::now();
                    Event::Broken(format!("{:.500}", error.to_string()))
                }
                Err(_) if failed_at.replace(Instant::now()).is_some_and(|last| last.elapsed() < RELAPSE) => return,
                Err(_) => continue,
            };
            let _ = self.events.send(event).await;
        }
    }

    /// Returns when listing and watching both work again, and meanwhile says why they do not.
    async fn await_recovery(&self) {
        let (label_selector, field_selector) = (self.config.label_selector.clone(), self.config.field_selector.clone());
        let list = ListParams {
            label_selector: label_selector.clone(),
            field_selector: field_selector.clone(),
            ..ListParams::default()
        };
        let watch = WatchParams { label_selector, field_selector, ..WatchParams::default() };
        let (started, mut said, mut pause) = (Instant::now(), false, RETRY);
        loop {
            tokio::time::sleep(pause).await;
            let attempt = async {
                let version = self.api.list(&list.clone().limit(1)).await?.metadata.resource_version;
                self.api.watch(&watch, &version.unwrap_or_default()).await.map(drop)
            };
            match ask(attempt).await {
                Ok(_) => return,
                Err(error) if !said && (error.is(403) || error.is(404) || started.elapsed() >= OUTAGE) => {
                    said = self.events.send(Event::Broken(error.to_string())).await.is_ok();
                }
                // A cluster may do without such a kind for good.
                Err(error) if error.is(404) && is_optional(self.kind) => pause = LAG,
                Err(_) => {}
            }
        }
    }
}
