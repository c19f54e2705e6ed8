//! Cells as pods.

mod built_in;
mod image;
pub(crate) mod labels;
mod merge;
mod mounts;
mod output;
mod pod;
pub(crate) mod size;
mod state;

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
pub use built_in::{LINK_PORT, MOVED_VOLUMES_DIR};
use futures::stream::BoxStream;
pub use image::{BUILD_DIR, SIDECAR_HOOK_PORT, SIDECAR_LINK_PORT, port_of};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::runtime::watcher;
use meitner_cells::{CellError, CellEvent, CellId, CellState, Cells, Design, Group, Reservation, Roster};
use meitner_resources::labels::{CELL, POD_SECURITY, RESTRICTED};
use meitner_resources::quantity::Size;
use meitner_resources::{Function, Object, Sizing};
use meitner_store::{Cache, Catalog, Change, WatchError};
pub use merge::lay_over;
pub use mounts::{Mounts, Refusal};
use parking_lot::Mutex;
pub use pod::{ACCOUNT, CONSOLE_TOKEN_FILE, CellTemplate, JOB_ACCOUNT, Order};
pub(crate) use pod::{USER, harden};
use serde_json::{Value, json};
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
    pub(crate) fn home_of<'a>(&'a self, group: &'a Group) -> &'a str {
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
    catalog: Catalog,
    pub(crate) placement: Placement,
    /// Only the controller starts cells.
    pub(crate) template: OnceLock<CellTemplate>,
    pods: Arc<Cache<Pod>>,
    roster: Arc<Roster>,
    /// How many cells have each address.
    addresses: Arc<Mutex<HashMap<IpAddr, usize>>>,
}

impl Pods {
    pub fn follow(cluster: &Cluster, catalog: &Catalog, placement: Placement) -> Self {
        let (roster, addresses) = (Arc::<Roster>::default(), Arc::<Mutex<HashMap<_, _>>>::default());
        let events = cluster.watch(Pod::kind(), "", watcher::Config::default().labels(CELL));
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
        Self {
            cluster: cluster.clone(),
            catalog: catalog.clone(),
            placement,
            template: OnceLock::new(),
            pods,
            roster,
            addresses,
        }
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
        pods.filter_map(|pod| labels::cell_of(&pod, &self.placement)).any(|cell| cell.group.tenant_uid == uid)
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
        pod.and_then(|pod| labels::cell_of(&pod, &self.placement)).ok_or(Unproven::Refused)
    }

    pub(crate) fn is_confined(&self, namespace: &str) -> bool {
        self.catalog.namespaces.get("", namespace).is_some_and(|it| it.label(POD_SECURITY) == Some(RESTRICTED))
    }

    /// Holds a pod that is to run for a tenant to that one's quota.
    pub(crate) fn bound(&self, tenant: &str, spec: &mut Value) -> Result<(), String> {
        let template = self.template.get().ok_or("only the controller starts pods")?;
        let quota = self.catalog.namespaces.get("", tenant).map_or(template.quota, |it| template.quota.for_tenant(&it));
        size::bound(spec, template.size, &quota).map_err(|error| error.to_string())
    }

    fn order<'a>(&self, group: &'a Group, design: &'a Design) -> Order<'a> {
        Order { group, design, revision: None, is_confined: self.is_confined(self.placement.home_of(group)) }
    }

    /// A pod that comes and goes between two listings is never seen, and would be waited for without end.
    async fn await_sight(&self, pod: &Pod) -> Result<(), CellError> {
        let seen = self.pods.reached(pod.namespace(), pod.name(), Some(pod.version()));
        tokio::time::timeout(WATCH_LAG, seen)
            .await
            .map_err(|_| failed("its pod was written, but has not been seen since"))
    }

    fn api(&self, namespace: &str) -> Api<Pod> {
        Api::namespaced(self.cluster.0.clone(), namespace)
    }
}

fn failed(cause: impl ToString) -> CellError {
    CellError(cause.to_string())
}

/// Of a function's Deployment, Service and autoscaler.
pub(crate) fn deployment_name(function: &Function) -> String {
    let name = format!("{}-{:.40}", function.spec.executor().name(), function.name());
    format!("{}-{:.8}", name.trim_end_matches('-'), function.uid())
}

/// A container's `resources`.
fn resources(sizing: Sizing) -> Value {
    let side = |millicores: Option<u64>, bytes: Option<u64>| json!({ "cpu": millicores.map(|it| format!("{it}m")), "memory": bytes.map(|it| Size(it).quantity()) });
    let (requests, limits) =
        (side(sizing.requested_millicores, sizing.requested_bytes), side(sizing.max_millicores, sizing.max_bytes));
    let mut resources = json!({});
    lay_over(&mut resources, json!({ "requests": requests, "limits": limits }));
    resources
}

fn announce(roster: &Roster, placement: &Placement, change: &Change<'_, Pod>) {
    let [old, new] = [change.old, change.new].map(|pod| labels::cell_of(pod?, placement));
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
    fn is_cluster(&self) -> bool {
        true
    }

    async fn start(&self, cell: &CellId, design: &Design, _: Reservation) -> Result<(), CellError> {
        let template = self.template.get().ok_or(failed("only the controller starts cells"))?;
        let (namespace, mut pod) =
            (self.placement.home_of(&cell.group), template.pod(&self.order(&cell.group, design)));
        self.bound(&cell.group.namespace, &mut pod["spec"]).map_err(failed)?;
        let mounts = Mounts::in_pod(&pod["spec"]);
        mounts.vet(&self.catalog.store, namespace).await.map_err(failed)?;
        lay_over(&mut pod, json!({ "metadata": { "name": cell.name, "ownerReferences": [template.owner] } }));
        let pod = serde_json::from_value(pod).map_err(|error| failed(format!("its pod is malformed: {error}")))?;
        let (api, params) = (self.api(namespace), PostParams::default());
        self.await_sight(&ask_patiently(|| api.create(&params, &pod)).await.map_err(failed)?).await?;
        // The admission policy guards the names of its Secrets only from when the pod exists.
        if let Err(refusal @ Refusal::Forbidden(_)) = mounts.vet(&self.catalog.store, namespace).await {
            self.stop(cell, Duration::ZERO).await?;
            return Err(failed(refusal));
        }
        Ok(())
    }

    fn lacks_room(&self, cell: &CellId) -> bool {
        self.pods.get(self.placement.home_of(&cell.group), &cell.name).is_some_and(|pod| state::lacks_room(&pod))
    }

    async fn claim(&self, cell: &CellId, design: &Design) -> Result<(), CellError> {
        let patch = Patch::Merge(json!({ "metadata": { "labels": self.order(&cell.group, design).labels() } }));
        let api = self.api(self.placement.home_of(&cell.group));
        self.await_sight(&ask(api.patch(&cell.name, &PatchParams::default(), &patch)).await.map_err(failed)?).await
    }

    async fn scale(&self, group: &Group, design: &Design, is_awake: bool) -> Result<(), CellError> {
        let function = design.function.as_deref().ok_or(failed("its function is gone"))?;
        let (api, name) =
            (self.cluster.objects(Deployment::kind(), self.placement.home_of(group)), deployment_name(function));
        // One that has yet to be made starts awake.
        let scale = match ask(api.get_scale(&name)).await {
            Err(error) if error.is(404) => return Ok(()),
            scale => scale.map_err(failed)?,
        };
        if scale.spec.and_then(|spec| spec.replicas).is_some_and(|replicas| replicas > 0) != is_awake {
            let replicas = if is_awake { function.spec.min_scale().max(1) } else { 0 };
            let patch = Patch::Merge(json!({ "spec": { "replicas": replicas } }));
            ask(api.patch_scale(&name, &PatchParams::default(), &patch)).await.map_err(failed)?;
        }
        Ok(())
    }

    async fn stop(&self, cell: &CellId, grace: Duration) -> Result<(), CellError> {
        let params = DeleteParams::default().grace_period(grace.as_secs().try_into().unwrap_or(u32::MAX));
        let api = self.api(self.placement.home_of(&cell.group));
        unless_gone(ask(api.delete(&cell.name, &params)).await).map_err(|error| CellError(error.to_string()))
    }

    fn watch(&self) -> BoxStream<'static, CellEvent> {
        self.roster.watch()
    }

    fn memory_limit(&self, cell: &CellId) -> Option<u64> {
        state::memory_limit(self.pods.get(self.placement.home_of(&cell.group), &cell.name)?.as_ref())
    }

    async fn live(&self) -> Result<(), WatchError> {
        self.pods.live().await
    }
}
