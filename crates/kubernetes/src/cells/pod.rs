//! The pod of a cell, in layers: what the tenant's objects set, which has passed the allowlist; then what the operator
//! sets; then what the platform needs.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodSpec;
use meitner_cells::{Design, Group};
use meitner_resources::{CellSize, Executor, Language, Overrides, Quota};
use meitner_wire::Revision;
use serde_json::{Value, json};

use super::labels;
use super::merge::lay_over;

pub const ACCOUNT: &str = "fission-fetcher";
pub const JOB_ACCOUNT: &str = "fission-builder";
/// Not the API server's audience, so the token in a cell is of no use there.
pub const AUDIENCE: &str = "meitner-console";
pub const CONSOLE_TOKEN_FILE: &str = "/run/meitner/token";
pub(crate) const USER: u32 = 10001;
const TOKEN_VOLUME: &str = "meitner-token";
/// Where a pod runs. A confined tenant has no say in that.
const SCHEDULING: [&str; 7] = [
    "affinity",
    "nodeSelector",
    "priorityClassName",
    "runtimeClassName",
    "schedulerName",
    "tolerations",
    "topologySpreadConstraints",
];

/// What the operator says of cells.
pub struct CellTemplate {
    pub images: BTreeMap<Language, String>,
    pub size: CellSize,
    /// Of a tenant that has none of its own.
    pub quota: Quota,
    pub job_images: BTreeMap<Language, String>,
    pub job_size: CellSize,
    /// The variables of builder images.
    pub job_env: BTreeMap<String, String>,
    /// The platform's own image.
    pub sidecar_image: String,
    pub pull_policy: String,
    /// The internal API, as `host:port`.
    pub console: String,
    /// Scheduling, a runtime class, pull secrets and the like.
    pub base: PodSpec,
    /// An owner reference, so that uninstalling takes the cells along.
    pub owner: Value,
}

/// One pod to be made.
pub struct Order<'a> {
    pub group: &'a Group,
    pub design: &'a Design,
    /// What the pod of a Deployment loads.
    pub revision: Option<&'a Revision>,
    /// Its namespace admits only `restricted` pods, so the tenant is a stranger.
    pub is_confined: bool,
}

impl Order<'_> {
    pub(super) fn overrides(&self) -> Overrides<'_> {
        let of_function = self.design.function.as_deref().filter(|_| self.group.executor == Executor::Container);
        let of_environment = || self.design.environment.as_deref().map(|it| it.overrides(self.group.is_job));
        of_function.map(|function| function.overrides()).or_else(of_environment).unwrap_or_default()
    }

    pub fn labels(&self) -> labels::Labels {
        let Design { environment, function } = self.design;
        let owners = environment.iter().map(|it| &it.metadata).chain(function.iter().map(|it| &it.metadata));
        let inherited = owners.filter(|_| !self.is_confined).flat_map(labels::inherited);
        inherited.chain(labels::of_group(self.group, self.design)).collect()
    }
}

impl CellTemplate {
    /// Its `metadata` and `spec`.
    pub(crate) fn pod(&self, order: &Order<'_>) -> Value {
        let (group, environment, overrides) = (order.group, order.design.environment.as_deref(), order.overrides());
        let mut spec = self.tenants_part(overrides.podspec, order.is_confined);
        let mut others = std::mem::replace(&mut spec["containers"], json!([])).as_array().cloned().unwrap_or_default();
        others.retain(|container| container["name"] != overrides.name);
        let own = match group.language {
            Some(language) => self.built_in(order, language),
            None => self.with_sidecar(order),
        };

        let (_, token_file) = CONSOLE_TOKEN_FILE.rsplit_once('/').unwrap_or_default();
        let token = json!({ "serviceAccountToken": { "audience": AUDIENCE, "path": token_file } });
        let longest_call = order.design.function.as_ref().map_or(60, |function| function.spec.timeout().as_secs());
        let pull_secret = environment.and_then(|it| it.spec.imagepullsecret.as_deref()).unwrap_or_default();
        let common = json!({
            "serviceAccountName": if group.is_job { JOB_ACCOUNT } else { ACCOUNT },
            "restartPolicy": if group.is_deployed() { "Always" } else { "Never" },
            "terminationGracePeriodSeconds": spec["terminationGracePeriodSeconds"].as_u64().unwrap_or(0).max(longest_call + 5),
            "imagePullSecrets": [{ "name": pull_secret }],
            "volumes": [{ "name": TOKEN_VOLUME, "projected": { "sources": [token] } }],
        });
        [common, own].into_iter().for_each(|layer| lay_over(&mut spec, layer));
        // After the platform's own, which `kubectl logs` then picks. Their names cannot be taken.
        others
            .retain(|other| spec["containers"].as_array().into_iter().flatten().all(|it| it["name"] != other["name"]));
        lay_over(&mut spec, json!({ "containers": others }));
        harden(&mut spec, order.is_confined);

        let annotations = environment.filter(|_| !order.is_confined).map(|it| labels::annotations(&it.metadata));
        json!({ "metadata": { "labels": order.labels(), "annotations": annotations.unwrap_or_default() }, "spec": spec })
    }

    /// A tenant's pod, under the operator's settings.
    pub(crate) fn tenants_part(&self, podspec: Option<&PodSpec>, is_confined: bool) -> Value {
        let (mut spec, mut wished) = (json!({ "enableServiceLinks": false }), json!(podspec));
        wished
            .as_object_mut()
            .filter(|_| is_confined)
            .into_iter()
            .for_each(|it| it.retain(|key, _| !SCHEDULING.contains(&key.as_str())));
        [wished, json!(self.base)].into_iter().for_each(|layer| lay_over(&mut spec, layer));
        spec
    }

    /// What the agent's container has in every pod.
    pub(super) fn agent(&self, arguments: &[&str], size: CellSize) -> Value {
        let (token_folder, _) = CONSOLE_TOKEN_FILE.rsplit_once('/').unwrap_or_default();
        let common = ["--console", &self.console, "--memory", &size.max_bytes.to_string()].map(String::from);
        json!({
            "imagePullPolicy": self.pull_policy,
            "args": Vec::from_iter(arguments.iter().map(ToString::to_string).chain(common)),
            "resources": super::resources(size.into()),
            "securityContext": { "readOnlyRootFilesystem": true, "capabilities": { "drop": ["ALL"] } },
            "volumeMounts": [{ "name": TOKEN_VOLUME, "mountPath": token_folder, "readOnly": true }],
        })
    }
}

/// What holds of every pod that runs for a tenant.
pub(crate) fn harden(spec: &mut Value, is_confined: bool) {
    let mut pod = json!({ "seccompProfile": { "type": "RuntimeDefault" } });
    let mut each = json!({ "allowPrivilegeEscalation": false });
    if is_confined {
        // Most images would run as root.
        let user = spec["securityContext"]["runAsUser"].as_u64().filter(|&user| user > 0).unwrap_or(USER.into());
        lay_over(&mut pod, json!({ "runAsNonRoot": true, "runAsUser": user, "runAsGroup": USER, "fsGroup": USER }));
        each["capabilities"] = json!({ "drop": ["ALL"] });
    }
    lay_over(spec, json!({ "automountServiceAccountToken": false, "securityContext": pod }));
    let fields = json!({
        "securityContext": each,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        // The kubelet mounts a writable file of the node's at this path, so it is put where only root can open it.
        "terminationMessagePath": "/root/termination-log",
    });
    for list in ["containers", "initContainers"] {
        let containers = spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        containers.for_each(|container| lay_over(container, fields.clone()));
    }
}
