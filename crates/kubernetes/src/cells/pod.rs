//! The pod of a cell. Nothing that a tenant wrote goes into it but its environment's name.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Pod, PodSpec};
use meitner_cells::{CellId, Group, writable_folders};
use meitner_resources::quantity::Size;
use meitner_resources::{CellSize, Language, Object};
use serde_json::{Value, json};

use super::Placement;

pub const LINK_PORT: u16 = 8000;
pub const ACCOUNT: &str = "fission-fetcher";
pub const JOB_ACCOUNT: &str = "fission-builder";
/// Not the API server's audience, so the token in a cell is of no use there.
pub const AUDIENCE: &str = "meitner-console";
pub const CONSOLE_TOKEN_FILE: &str = "/run/meitner/token";
pub const CONTAINER: &str = "cell";
/// Its value is the language.
pub const CELL_LABEL: &str = "meitner.io/cell";
const JOB_LABEL: &str = "meitner.io/job";
const TENANT_UID_LABEL: &str = "meitner.io/tenant-uid";
const USER: u32 = 10001;

/// What the operator says of cells.
pub struct CellTemplate {
    pub images: BTreeMap<Language, String>,
    pub size: CellSize,
    pub job_images: BTreeMap<Language, String>,
    pub job_size: CellSize,
    pub pull_policy: String,
    /// The internal API, as `host:port`.
    pub console: String,
    /// Scheduling, a runtime class, pull secrets and the like. The platform's own fields win.
    pub base: PodSpec,
    /// An owner reference, so that uninstalling takes the cells along.
    pub owner: Value,
}

/// Labels are believed only of the namespace that the pod is in, where a tenant can pose as nobody but itself.
pub fn cell_of(pod: &Pod, placement: &Placement) -> Option<CellId> {
    let language = Language::named(pod.label(CELL_LABEL)?)?;
    let group = Group::of(
        pod.label("environmentNamespace")?,
        pod.label(TENANT_UID_LABEL)?,
        pod.label("environmentName")?,
        language,
    );
    let group = Group { is_job: pod.label(JOB_LABEL) == Some("true"), ..group };
    (placement.home_of(&group) == pod.namespace()).then(|| CellId { group, name: pod.name().into() })
}

impl CellTemplate {
    pub(super) fn pod(&self, CellId { group, name }: &CellId) -> serde_json::Result<Pod> {
        let (account, images, size) = if group.is_job {
            (JOB_ACCOUNT, &self.job_images, self.job_size)
        } else {
            (ACCOUNT, &self.images, self.size)
        };
        let CellSize { requested_millicores, max_millicores, requested_bytes, max_bytes } = size;
        let (token_folder, token_file) = CONSOLE_TOKEN_FILE.rsplit_once('/').unwrap_or_default();
        let token = json!({ "serviceAccountToken": { "audience": AUDIENCE, "path": token_file } });
        let mut volumes = vec![json!({ "name": "token", "projected": { "sources": [token] } })];
        let mut mounts = vec![json!({ "name": "token", "mountPath": token_folder, "readOnly": true })];
        // In memory, where they count towards the cell's limit and cannot fill the node's disk.
        for (folder, bytes) in writable_folders(group.is_job, max_bytes) {
            let name = folder.trim_start_matches('/');
            volumes
                .push(json!({ "name": name, "emptyDir": { "medium": "Memory", "sizeLimit": Size(bytes).quantity() } }));
            mounts.push(json!({ "name": name, "mountPath": folder }));
        }
        let bytes = max_bytes.to_string();
        let mut args = vec!["agent", group.language.name(), "--console", &self.console, "--memory", &bytes];
        args.extend(group.is_job.then_some("--job"));
        let own = json!({
            "serviceAccountName": account,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 65,
            "securityContext": {
                "runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER, "seccompProfile": { "type": "RuntimeDefault" },
            },
            "containers": [{
                "name": CONTAINER,
                "image": images.get(&group.language),
                "imagePullPolicy": self.pull_policy,
                "args": args,
                "resources": {
                    "requests": { "cpu": format!("{requested_millicores}m"), "memory": Size(requested_bytes).quantity() },
                    "limits": { "cpu": format!("{max_millicores}m"), "memory": Size(max_bytes).quantity() },
                },
                "securityContext": {
                    "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": { "drop": ["ALL"] },
                },
                "terminationMessagePolicy": "FallbackToLogsOnError",
                // The kubelet mounts a writable file of the node's at this path, so it is put where no cell can open it.
                "terminationMessagePath": "/root/termination-log",
                "volumeMounts": mounts,
            }],
            "volumes": volumes,
        });
        let mut spec = serde_json::to_value(&self.base)?;
        own.as_object().into_iter().flatten().for_each(|(field, value)| spec[field] = value.clone());
        let labels = json!({
            CELL_LABEL: group.language,
            JOB_LABEL: group.is_job.to_string(),
            TENANT_UID_LABEL: group.tenant_uid,
            "environmentName": group.environment,
            "environmentNamespace": group.namespace,
        });
        serde_json::from_value(
            json!({ "metadata": { "name": name, "labels": labels, "ownerReferences": [self.owner] }, "spec": spec }),
        )
    }
}
