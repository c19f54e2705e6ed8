//! Cells as pods.

mod pod;
mod state;

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::BoxStream;
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{DeleteParams, PostParams};
use kube::runtime::watcher;
use meitner_cells::{CellError, CellEvent, CellId, CellState, Cells, Group, Roster};
use meitner_resources::Object;
use meitner_store::{Cache, Change};
use parking_lot::Mutex;
pub use pod::{ACCOUNT, CELL_LABEL, CONSOLE_TOKEN_FILE, CellTemplate, JOB_ACCOUNT, LINK_PORT};
pub use state::{address_of, is_ready};

use crate::api::{Cluster, ask, ask_patiently, unless_gone};

/// How long a new pod's creator waits for the watch to show it.
const WATCH_LAG: Duration = Duration::from_secs(30);

/// Where tenants' pods run: in their own namespace, unless the operator has moved those of `default`.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    pub functions_of_default: Option<String>,
    pub builders_of_default: Option<String>,
}

impl Placement {
    fn home_of<'a>(&'a self, group: &'a Group) -> &'a str {
        let moved = if group.is_job { &self.builders_of_default } else { &self.functions_of_default };
        moved.as_deref().filter(|_| group.namespace == "default").unwrap_or(&group.namespace)
    }

    /// The namespaces that hold pods of a tenant's, besides its own.
    pub(crate) fn annexes(&self, tenant: &str) -> impl Iterator<Item = &str> {
        let moved = self.functions_of_default.iter().chain(&self.builders_of_default);
        moved.map(String::as_str).filter(move |&annex| tenant == "default" && annex != tenant)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Unproven {
    #[error("the token is not that of a cell")]
    Refused,
    #[error("cannot check the cell's token: {0}")]
    Unchecked(String),
}

pub struct Pods {
    cluster: Cluster,
    pub(crate) placement: Placement,
    /// Only the controller starts cells.
    template: OnceLock<CellTemplate>,
    pods: Arc<Cache<Pod>>,
    roster: Arc<Roster>,
    /// How many cells have each address.
    addresses: Arc<Mutex<HashMap<IpAddr, usize>>>,
}

impl Pods {
    pub fn follow(cluster: &Cluster, placement: Placement) -> Self {
        let (roster, addresses) = (Arc::<Roster>::default(), Arc::<Mutex<HashMap<_, _>>>::default());
        let events = cluster.watch(Pod::kind(), "", watcher::Config::default().labels(CELL_LABEL));
        let (known, counts, homes) = (roster.clone(), addresses.clone(), placement.clone());
        let pods = Cache::follow_with(events, state::slim, move |change| {
            count_addresses(&mut counts.lock(), change);
            announce(&known, &homes, change);
        });
        let (known, cache) = (roster.clone(), pods.clone());
        tokio::spawn(async move {
            cache.listed().await;
            known.announce(CellEvent::Listed);
        });
        Self { cluster: cluster.clone(), placement, template: OnceLock::new(), pods, roster, addresses }
    }

    pub fn start_cells_from(&self, template: CellTemplate) {
        let _ = self.template.set(template);
    }

    pub async fn listed(&self) {
        self.pods.listed().await;
    }

    pub fn is_listed(&self) -> bool {
        self.pods.is_listed()
    }

    /// Whether a connection from this address comes from a tenant's code.
    pub fn is_cell(&self, address: IpAddr) -> bool {
        self.addresses.lock().contains_key(&address.to_canonical())
    }

    /// Whether a tenant has pods, those that are ending included.
    pub(crate) fn has_any(&self, tenant: &str, uid: &str) -> bool {
        let pods = self.placement.annexes(tenant).chain([tenant]).flat_map(|namespace| self.pods.list(namespace));
        pods.filter_map(|pod| pod::cell_of(&pod, &self.placement)).any(|cell| cell.group.tenant_uid == uid)
    }

    /// The cell that a token was issued to.
    pub async fn identify(&self, token: &str) -> Result<CellId, Unproven> {
        let unchecked = |error: crate::api::ApiError| Unproven::Unchecked(error.to_string());
        let spec = TokenReviewSpec { token: token.to_owned().into(), audiences: Some(vec![pod::AUDIENCE.into()]) };
        let review = TokenReview { spec, ..TokenReview::default() };
        let review =
            ask(Api::all(self.cluster.0.clone()).create(&PostParams::default(), &review)).await.map_err(unchecked)?;
        let bearer = || {
            let status = review.status.filter(|it| it.authenticated == Some(true))?;
            let user =
                status.user.filter(|_| status.audiences.iter().flatten().any(|audience| audience == pod::AUDIENCE))?;
            let (namespace, account) =
                user.username.as_ref()?.strip_prefix("system:serviceaccount:")?.split_once(':')?;
            let pod = user.extra.as_ref()?.get("authentication.kubernetes.io/pod-name")?.first()?;
            matches!(account, ACCOUNT | JOB_ACCOUNT).then(|| (namespace.to_owned(), pod.clone()))
        };
        let (namespace, name) = bearer().ok_or(Unproven::Refused)?;
        let pod = ask(self.api(&namespace).get_opt(&name)).await.map_err(unchecked)?;
        pod.and_then(|pod| pod::cell_of(&pod, &self.placement)).ok_or(Unproven::Refused)
    }

    fn api(&self, namespace: &str) -> Api<Pod> {
        Api::namespaced(self.cluster.0.clone(), namespace)
    }
}

fn announce(roster: &Roster, placement: &Placement, change: &Change<'_, Pod>) {
    let [old, new] = [change.old, change.new].map(|pod| pod::cell_of(pod?, placement));
    if let Some(old) = old.filter(|old| new.as_ref() != Some(old)) {
        roster.announce(CellEvent::Changed(old, CellState::Gone(None)));
    }
    if let Some((cell, pod)) = new.zip(change.new) {
        roster.announce(CellEvent::Changed(cell, state::of(pod)));
    }
}

fn count_addresses(counts: &mut HashMap<IpAddr, usize>, change: &Change<'_, Pod>) {
    if let Some(address) = change.new.and_then(address_of) {
        *counts.entry(address).or_default() += 1;
    }
    if let Some(address) = change.old.and_then(address_of)
        && let Some(count @ 2..) = counts.remove(&address)
    {
        counts.insert(address, count - 1);
    }
}

#[async_trait]
impl Cells for Pods {
    async fn start(&self, cell: &CellId) -> Result<(), CellError> {
        let template = self.template.get().ok_or(CellError("only the controller starts cells".into()))?;
        let pod = template.pod(cell).map_err(|error| CellError(format!("its pod is malformed: {error}")))?;
        let namespace = self.placement.home_of(&cell.group);
        let (api, params) = (self.api(namespace), PostParams::default());
        let made = ask_patiently(|| api.create(&params, &pod)).await.map_err(|error| CellError(error.to_string()))?;
        // A pod that comes and goes between two listings is never seen, and would be waited for without end.
        let seen =
            tokio::time::timeout(WATCH_LAG, self.pods.reached(namespace, &cell.name, Some(made.version()))).await;
        seen.map_err(|_| CellError("its pod was made, but has not been seen since".into()))
    }

    async fn stop(&self, cell: &CellId, grace: Duration) -> Result<(), CellError> {
        let params = DeleteParams::default().grace_period(grace.as_secs().try_into().unwrap_or(u32::MAX));
        let api = self.api(self.placement.home_of(&cell.group));
        unless_gone(ask(api.delete(&cell.name, &params)).await).map_err(|error| CellError(error.to_string()))
    }

    fn watch(&self) -> BoxStream<'static, CellEvent> {
        self.roster.watch()
    }

    async fn live(&self) -> Result<(), String> {
        self.pods.live().await
    }
}
