//! Fission's CLI finds a function's pods, and reads their logs, by labels that a shared cell cannot have for each of its
//! functions. So a function that is being called there gets a small pod with those labels, which prints its log alone.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{Container, Pod};
use kube::api::{DeleteParams, PostParams};
use kube::runtime::watcher;
use meitner_cells::{Design, Group, GroupKind};
use meitner_resources::labels::LOG_POD;
use meitner_resources::{CellSize, Executor, Function, Object, ObjectMeta, named};
use meitner_store::Cache;
use meitner_tenancy::Registry;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::labels::{self, FUNCTION_UID};
use super::pod::{PodInputs, add_common_fields};
use super::{Pods, harden};
use crate::api::{ask, unless_gone};

/// How long a function keeps its pod while newer ones wait, which bounds how fast pods come and go.
const LEAST_TURN: Duration = Duration::from_secs(30);
const INTERVAL: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(100);
const SIZE: CellSize =
    CellSize { requested_millicores: 1, max_millicores: 100, requested_bytes: 8 << 20, max_bytes: 48 << 20 };

pub struct LogPods {
    pods: Arc<Pods>,
    registry: Arc<Registry>,
    existing: Arc<Cache<Pod>>,
    /// Of all tenants together.
    most: usize,
    /// How long after the last report of a call a function counts as in use.
    lifetime: Duration,
    /// By the function's UID.
    in_use: Mutex<HashMap<String, Use>>,
    changed: Notify,
    /// Held while pods are made and deleted.
    turn: tokio::sync::Mutex<()>,
}

struct Use {
    namespace: String,
    function: String,
    /// Of its code and settings.
    revision: String,
    /// Of its first call in that revision, or after a rest.
    began_at: Instant,
    last_at: Instant,
    has_pod_since: Option<Instant>,
}

impl LogPods {
    pub fn start(pods: &Arc<Pods>, registry: &Arc<Registry>, most: usize, lifetime: Duration) -> Arc<Self> {
        let events = pods.cluster.watch(Pod::kind(), "", watcher::Config::default().labels(LOG_POD));
        let existing = Cache::follow(events, |pod: &mut Pod| pod.spec = None);
        let this = Arc::new(Self {
            pods: pods.clone(),
            registry: registry.clone(),
            existing,
            most,
            lifetime,
            in_use: Mutex::default(),
            changed: Notify::new(),
            turn: Default::default(),
        });
        let running = this.clone();
        meitner_tasks::spawn_restarting("log pods", move || running.clone().run());
        this
    }

    pub fn note_call(&self, namespace: &str, function: &str, revision: &str) {
        let Some((function, _)) = self.eligible(namespace, function) else { return };
        let now = Instant::now();
        let mut in_use = self.in_use.lock();
        let known = in_use.entry(function.uid().into()).or_insert_with(|| Use {
            namespace: namespace.into(),
            function: function.name().into(),
            revision: String::new(),
            began_at: now,
            last_at: now,
            has_pod_since: None,
        });
        known.last_at = now;
        if known.revision != revision {
            known.revision = revision.into();
            known.began_at = now;
            self.changed.notify_one();
        }
    }

    /// The function and its group, if it is in shared cells. A confined tenant's pods count against its quota, and it
    /// cannot use Fission's CLI.
    fn eligible(&self, namespace: &str, function: &str) -> Option<(Arc<Function>, Group)> {
        let catalog = &self.pods.catalog;
        let record = self.registry.record(namespace).filter(|it| it.phase.is_live() && !it.tenant.is_suspended)?;
        let function = catalog.functions.get(namespace, function)?;
        let environment = catalog.environments.get(namespace, &function.spec.environment.name)?;
        let group = Group::new(namespace, &record.tenant.uid, GroupKind::shared_by(&environment, &function.spec));
        let is_shared = group.is_shared() && function.spec.executor() == Executor::Pool && !function.needs_own_cell();
        (is_shared && !self.pods.demands(namespace).is_confined).then_some((function, group))
    }

    async fn run(self: Arc<Self>) {
        self.existing.listed().await;
        self.pods.catalog.listed().await;
        // Those of the last leader stay until it is known whether their functions are in use.
        for pod in self.existing.all() {
            if let Some(LoggedFunction { namespace, name, .. }) = self.pods.logged_by(&pod) {
                self.note_call(&namespace, &name, "");
            }
        }
        loop {
            self.reconcile().await;
            tokio::time::sleep(PAUSE).await;
            let _ = tokio::time::timeout(INTERVAL, self.changed.notified()).await;
        }
    }

    /// By UID: those whose turn has only just begun, and then those that came into use last.
    fn chosen(&self) -> HashMap<String, (Arc<Function>, Group)> {
        let mut in_use = self.in_use.lock();
        in_use.retain(|_, known| known.last_at.elapsed() < self.lifetime);
        let mut ranked: Vec<_> = in_use.iter_mut().collect();
        ranked.sort_by_key(|(_, known)| {
            Reverse((known.has_pod_since.is_some_and(|since| since.elapsed() < LEAST_TURN), known.began_at))
        });
        let mut chosen = HashMap::new();
        for (uid, known) in ranked {
            let found = (chosen.len() < self.most).then(|| self.eligible(&known.namespace, &known.function)).flatten();
            let found = found.filter(|(function, _)| function.uid() == uid);
            known.has_pod_since = found.as_ref().map(|_| known.has_pod_since.unwrap_or_else(Instant::now));
            chosen.extend(found.map(|found| (uid.clone(), found)));
        }
        chosen
    }

    /// Deletes the pods of a tenant that is being removed, while the controller still may.
    pub(crate) async fn remove(&self, tenant: &str) {
        let is_its_own = |pod: &Pod| {
            labels::function_of(pod).is_some_and(|(namespace, _)| namespace == tenant)
                && self.pods.is_at_home(pod, tenant)
        };
        // A pod may be in the making.
        drop(self.turn.lock().await);
        while !self.existing.filtered(is_its_own).is_empty() {
            self.changed.notify_one();
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn reconcile(&self) {
        let _turn = self.turn.lock().await;
        let mut wanted = self.chosen();
        for pod in self.existing.filtered(|pod| pod.metadata.deletion_timestamp.is_none()) {
            let uid = pod.label(FUNCTION_UID).unwrap_or_default();
            let has_ended = pod.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Failed"));
            let is_current = |(function, group): &(Arc<Function>, Group)| {
                self.pods.namespaces.of_group(group) == pod.namespace() && pod.name() == name_for(function)
            };
            if !has_ended && wanted.get(uid).is_some_and(is_current) {
                wanted.remove(uid);
                continue;
            }
            let params = DeleteParams::default().grace_period(1);
            if let Err(error) = unless_gone(ask(self.pods.api(pod.namespace()).delete(pod.name(), &params)).await) {
                tracing::debug!("cannot delete the log pod {}: {error}", pod.name());
            }
        }
        for (function, group) in wanted.into_values() {
            if let Err(error) = self.create(&function, &group).await {
                tracing::debug!(tenant = group.namespace, "cannot start a log pod for {}: {error}", function.name());
            }
        }
    }

    async fn create(&self, function: &Function, group: &Group) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let template = self.pods.cell_template()?;
        let namespace = self.pods.namespaces.of_group(group);
        let inputs = PodInputs { group, design: &Design::Plain, revision: None, demands: self.pods.demands(namespace) };
        let mut container =
            Container { name: "log".into(), image: Some(template.sidecar_image.clone()), ..Container::default() };
        template.run_agent(&mut container, &[], SIZE);
        container.args = Some(vec!["print-log".into(), template.console.clone()]);
        let mut spec = template.base_spec(None, false)?;
        spec.containers = vec![container];
        add_common_fields(&mut spec, &inputs);
        spec.termination_grace_period_seconds = Some(1);
        // It runs no code of the tenant's, and so can meet any level of Pod Security.
        harden(&mut spec, super::Demands { is_confined: true, ..inputs.demands });

        let metadata = ObjectMeta {
            labels: Some(labels::of_log_pod(function, group)),
            annotations: Some(inputs.annotations()),
            owner_references: Some(vec![template.controlling_owner()]),
            ..named(namespace, &name_for(function))
        };
        let pod = Pod { metadata, spec: Some(spec), status: None };
        let created = ask(self.pods.api(namespace).create(&PostParams::default(), &pod)).await?;
        let _ =
            tokio::time::timeout(INTERVAL, self.existing.reached(namespace, pod.name(), Some(created.version()))).await;
        Ok(())
    }
}

/// It changes with the labels.
fn name_for(function: &Function) -> String {
    let hash = meitner_cells::fingerprint(&(function.uid(), &function.spec.environment.name));
    format!("log-{}-{hash:.8}", format!("{:.45}", function.name()).trim_end_matches('-'))
}

/// The function whose log a pod prints.
pub struct LoggedFunction {
    pub namespace: String,
    pub name: String,
}

impl Pods {
    fn is_at_home(&self, pod: &Pod, tenant: &str) -> bool {
        tenant == pod.namespace() || self.namespaces.extra_of(tenant).any(|extra| extra == pod.namespace())
    }

    /// Labels are believed only of the namespace that the pod is in, and of a function that is there now.
    pub(super) fn logged_by(&self, pod: &Pod) -> Option<LoggedFunction> {
        let (namespace, name) = labels::function_of(pod).filter(|_| pod.label(LOG_POD).is_some())?;
        let function = self.catalog.functions.get(namespace, name)?;
        (self.is_at_home(pod, namespace) && pod.label(FUNCTION_UID) == Some(function.uid()))
            .then(|| LoggedFunction { namespace: namespace.into(), name: name.into() })
    }
}
