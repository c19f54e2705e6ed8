//! Cells as pods.

mod built_in;
mod claims;
mod harden;
mod identity;
mod image;
pub(crate) mod labels;
mod log_pods;
mod merge;
mod mounts;
mod output;
mod pod;
pub(crate) mod size;
mod state;
#[cfg(test)]
mod tests;
mod variables;
mod versions;
mod volumes;

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
pub use built_in::{LINK_PORT, MOVED_VOLUMES_DIR};
use futures::stream::BoxStream;
pub use harden::{Demands, harden};
pub use identity::IdentifyError;
pub use image::{BUILD_DIR, SIDECAR_HOOK_PORT, SIDECAR_LINK_PORT, port_of};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Pod, PodSpec};
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::runtime::watcher;
pub use log_pods::{LogPods, LoggedFunction};
use meitner_cells::{
    Capabilities, CellError, CellEvent, CellId, CellState, Cells, Design, Group, KnownCells, QuotaRule, Reservation,
};
use meitner_resources::labels::CELL;
use meitner_resources::{Function, Language, Object, ObjectMeta};
use meitner_store::{Cache, Catalog, Change, WatchError};
pub use merge::{MergeError, merge_json, replace_or_push};
pub use mounts::{MountError, Mounts};
use parking_lot::Mutex;
pub use pod::{ACCOUNT, CONSOLE_TOKEN_FILE, CellTemplate, JOB_ACCOUNT, PodInputs};
use pod::{allow_to_finish, leave_a_lost_node};
use serde_json::json;
use size::Oversized;
pub use state::{address_of, is_ready};
pub use versions::VersionImages;

use crate::api::{Cluster, ClusterError, ask, ask_patiently, unless_gone};

/// How long a new pod's creator waits for the watch to show it.
const WATCH_LAG: Duration = Duration::from_secs(30);

/// Where tenants' pods run: in their own namespace, unless the operator has moved those of `default`.
#[derive(Clone, Debug, Default)]
pub struct PodNamespaces {
    pub functions_of_default: Option<String>,
    pub builders_of_default: Option<String>,
}

impl PodNamespaces {
    pub(crate) fn of_group<'a>(&'a self, group: &'a Group) -> &'a str {
        let moved = if group.is_job() && group.copied_volume().is_none() {
            &self.builders_of_default
        } else {
            &self.functions_of_default
        };
        moved.as_deref().filter(|_| group.namespace == "default").unwrap_or(&group.namespace)
    }

    /// The namespaces that hold pods of a tenant's, besides its own.
    pub(crate) fn extra_of(&self, tenant: &str) -> impl Iterator<Item = &str> {
        let moved = self.functions_of_default.iter().chain(&self.builders_of_default);
        moved.map(String::as_str).filter(move |&extra| tenant == "default" && extra != tenant)
    }
}

/// Why no pod can be made of a tenant's objects.
#[derive(Debug, thiserror::Error)]
pub enum PodError {
    #[error("only the controller starts pods")]
    NoTemplate,
    #[error(transparent)]
    Malformed(#[from] MergeError),
    #[error(transparent)]
    NoImage(CellError),
    #[error(transparent)]
    Oversized(#[from] Oversized),
}

impl From<PodError> for CellError {
    fn from(error: PodError) -> Self {
        match error {
            PodError::NoImage(cause) => cause,
            PodError::NoTemplate => Self::NotTheController,
            PodError::Malformed(_) | PodError::Oversized(_) => Self::Rejected { cause: error.to_string() },
        }
    }
}

impl From<MountError> for CellError {
    fn from(error: MountError) -> Self {
        match error {
            MountError::Forbidden(_) => Self::Rejected { cause: error.to_string() },
            MountError::Read(_) => Self::Start { cause: error.to_string() },
        }
    }
}

pub struct Pods {
    cluster: Cluster,
    catalog: Catalog,
    pub(crate) namespaces: PodNamespaces,
    /// Only the controller starts cells.
    pub(crate) template: OnceLock<CellTemplate>,
    pods: Arc<Cache<Pod>>,
    cells: Arc<KnownCells>,
    /// How many cells have each address.
    addresses: Arc<Mutex<HashMap<IpAddr, usize>>>,
}

impl Pods {
    pub fn follow(cluster: &Cluster, catalog: &Catalog, namespaces: PodNamespaces) -> Self {
        let cells = Arc::<KnownCells>::default();
        let addresses = Arc::<Mutex<HashMap<_, _>>>::default();
        let events = cluster.watch(Pod::kind(), "", watcher::Config::default().labels(CELL));
        let pods = Cache::follow_with(events, state::slim, {
            let cells = cells.clone();
            let addresses = addresses.clone();
            let namespaces = namespaces.clone();
            move |change| {
                count_addresses(&mut addresses.lock(), change);
                announce(&cells, &namespaces, change);
            }
        });
        meitner_tasks::spawn_essential("first listing of cells", announce_listing(cells.clone(), pods.clone()));
        Self {
            cluster: cluster.clone(),
            catalog: catalog.clone(),
            namespaces,
            template: OnceLock::new(),
            pods,
            cells,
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

    /// Waits until a tenant has no pod, not even one that is ending.
    pub(crate) async fn all_ended(&self, tenant: &str, uid: &str) {
        let is_its_own =
            |pod: &Pod| labels::cell_of(pod, &self.namespaces).is_some_and(|cell| cell.group.tenant_uid == uid);
        let any_pod = || {
            let namespaces = self.namespaces.extra_of(tenant).chain([tenant]);
            namespaces.flat_map(|namespace| self.pods.list(namespace)).find(|pod| is_its_own(pod))
        };
        while let Some(pod) = any_pod() {
            self.pods.wait_for(pod.namespace(), pod.name(), |current| !current.is_some_and(is_its_own)).await;
        }
    }

    pub(crate) fn demands(&self, namespace: &str) -> Demands {
        self.catalog.namespaces.get("", namespace).map(|namespace| Demands::of(&namespace)).unwrap_or_default()
    }

    pub(crate) fn cell_template(&self) -> Result<&CellTemplate, PodError> {
        self.template.get().ok_or(PodError::NoTemplate)
    }

    /// Holds a pod that is to run for a tenant to that one's quota.
    pub(crate) fn bound(&self, tenant: &str, spec: &mut PodSpec) -> Result<(), PodError> {
        let template = self.cell_template()?;
        let quota = match self.catalog.namespaces.get("", tenant) {
            Some(namespace) => template.quota.for_tenant(&namespace),
            None => template.quota,
        };
        Ok(size::bound(spec, template.size, &quota)?)
    }

    fn inputs<'a>(&self, group: &'a Group, design: &'a Design) -> PodInputs<'a> {
        PodInputs { group, design, revision: None, demands: self.demands(self.namespaces.of_group(group)) }
    }

    fn new_pod(&self, cell: &CellId, design: &Design) -> Result<Pod, PodError> {
        let template = self.cell_template()?;
        let pod = template.pod(&self.inputs(&cell.group, design))?;
        let mut spec = pod.spec.unwrap_or_default();
        self.bound(&cell.group.namespace, &mut spec)?;
        leave_a_lost_node(&mut spec);
        if cell.group.function().is_none() {
            allow_to_finish(&mut spec, self.longest_work(&cell.group, template));
        }
        let metadata = ObjectMeta {
            name: Some(cell.name.clone()),
            owner_references: Some(vec![template.controlling_owner()]),
            ..pod.metadata.unwrap_or_default()
        };
        Ok(Pod { metadata, spec: Some(spec), status: None })
    }

    /// Of a cell that is no one function's. The controller gives a grace of its own, so this counts for an eviction.
    fn longest_work(&self, group: &Group, template: &CellTemplate) -> Duration {
        if group.is_job() {
            return template.job_timeout;
        }
        let functions = self.catalog.functions.list(&group.namespace);
        functions.iter().map(|function| function.spec.longest_call()).max().unwrap_or_default()
    }

    /// As the watch last saw it, and [slimmed](state::slim).
    fn pod_of(&self, cell: &CellId) -> Option<Arc<Pod>> {
        self.pods.get(self.namespaces.of_group(&cell.group), &cell.name)
    }

    /// It gives up, because a pod that comes and goes between two listings is never seen.
    async fn wait_until_seen(&self, pod: &Pod) -> Result<(), CellError> {
        let seen = self.pods.reached(pod.namespace(), pod.name(), Some(pod.version()));
        tokio::time::timeout(WATCH_LAG, seen).await.map_err(|_| CellError::NeverSeen)
    }

    async fn scale_deployment(&self, group: &Group, function: &Function, is_awake: bool) -> Result<(), ClusterError> {
        let api = self.cluster.objects(Deployment::kind(), self.namespaces.of_group(group));
        let name = deployment_name(function);
        let scale = match ask(api.get_scale(&name)).await {
            // One that has yet to be made starts awake.
            Err(error) if error.is_not_found() => return Ok(()),
            scale => scale?,
        };
        let was_awake = scale.spec.and_then(|spec| spec.replicas).is_some_and(|replicas| replicas > 0);
        if was_awake != is_awake {
            let replicas = if is_awake { function.spec.least_cells(jiff::Timestamp::now()).max(1) } else { 0 };
            let patch = Patch::Merge(json!({ "spec": { "replicas": replicas } }));
            ask(api.patch_scale(&name, &PatchParams::default(), &patch)).await?;
        }
        Ok(())
    }

    fn api(&self, namespace: &str) -> Api<Pod> {
        Api::namespaced(self.cluster.client.clone(), namespace)
    }
}

/// Of a function's Deployment, Service and autoscaler.
pub(crate) fn deployment_name(function: &Function) -> String {
    let name = format!("{}-{:.40}", function.spec.executor().name(), function.name());
    format!("{}-{:.8}", name.trim_end_matches('-'), function.uid())
}

async fn announce_listing(cells: Arc<KnownCells>, pods: Arc<Cache<Pod>>) {
    pods.listed().await;
    cells.announce(CellEvent::Listed);
}

/// A pod whose labels have changed is gone from one group, and new in another.
fn announce(cells: &KnownCells, namespaces: &PodNamespaces, change: &Change<'_, Pod>) {
    let old = change.old.and_then(|pod| labels::cell_of(pod, namespaces));
    let new = change.new.and_then(|pod| labels::cell_of(pod, namespaces));
    if let Some(old) = old.filter(|old| new.as_ref() != Some(old)) {
        cells.announce(CellEvent::Changed(old, CellState::Gone(None)));
    }
    if let Some((cell, pod)) = new.zip(change.new) {
        cells.announce(CellEvent::Changed(cell, state::of(pod)));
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
    fn capabilities(&self) -> Capabilities {
        Capabilities::ALL
    }

    /// The tenant's ResourceQuota is what binds, and builds count against it too. The controller only keeps shared
    /// cells from growing into all of it.
    fn quota_rule(&self, group: &Group) -> QuotaRule {
        if group.is_shared() {
            QuotaRule { is_counted: true, assured_cells: 1, leaves_room_for_a_build: true }
        } else {
            QuotaRule::EXEMPT
        }
    }

    fn toolchain(&self, language: Language, line: Option<&str>) -> String {
        let Some(template) = self.template.get() else { return String::new() };
        let other = line.and_then(|line| template.version_images.image(language, line, true));
        other.or(template.job_images.get(&language)).cloned().unwrap_or_default()
    }

    async fn start(&self, cell: &CellId, design: &Design, _: Reservation) -> Result<(), CellError> {
        let namespace = self.namespaces.of_group(&cell.group);
        let pod = self.new_pod(cell, design)?;
        let mounts = pod.spec.as_ref().map(Mounts::in_pod).unwrap_or_default();
        mounts.check(&self.catalog.store, namespace).await?;
        if let Some(name) = design.volume(&cell.group) {
            claims::check_claim(&self.catalog.store, &cell.group, namespace, name).await?;
        }

        let api = self.api(namespace);
        let params = PostParams::default();
        let created = ask_patiently(|| api.create(&params, &pod)).await;
        let created = created.map_err(|error| CellError::Start { cause: error.to_string() })?;
        self.wait_until_seen(&created).await?;

        // The admission policy guards the names of its Secrets only from when the pod exists.
        if let Err(refusal @ MountError::Forbidden(_)) = mounts.check(&self.catalog.store, namespace).await {
            self.stop(cell, Duration::ZERO).await?;
            return Err(refusal.into());
        }
        Ok(())
    }

    fn lacks_room(&self, cell: &CellId) -> bool {
        self.pod_of(cell).is_some_and(|pod| state::lacks_room(&pod))
    }

    async fn claim(&self, cell: &CellId, design: &Design) -> Result<(), CellError> {
        let patch = Patch::Merge(json!({ "metadata": { "labels": self.inputs(&cell.group, design).labels() } }));
        let api = self.api(self.namespaces.of_group(&cell.group));
        let patched = ask(api.patch(&cell.name, &PatchParams::default(), &patch)).await;
        let patched = patched.map_err(|error| CellError::Claim { cause: error.to_string() })?;
        self.wait_until_seen(&patched).await
    }

    async fn scale(&self, group: &Group, design: &Design, is_awake: bool) -> Result<(), CellError> {
        let function = design.function().ok_or(CellError::FunctionGone)?;
        let scaled = self.scale_deployment(group, function, is_awake).await;
        scaled.map_err(|error| CellError::Scale { cause: error.to_string() })
    }

    async fn stop(&self, cell: &CellId, grace: Duration) -> Result<(), CellError> {
        let params = DeleteParams::default().grace_period(grace.as_secs().try_into().unwrap_or(u32::MAX));
        let api = self.api(self.namespaces.of_group(&cell.group));
        let deleted = unless_gone(ask(api.delete(&cell.name, &params)).await);
        deleted.map_err(|error| CellError::Stop { cause: error.to_string() })
    }

    fn watch(&self) -> BoxStream<'static, CellEvent> {
        self.cells.watch()
    }

    fn memory_limit(&self, cell: &CellId) -> Option<u64> {
        state::memory_limit(self.pod_of(cell)?.as_ref())
    }

    async fn live(&self) -> Result<(), WatchError> {
        self.pods.live().await
    }
}
