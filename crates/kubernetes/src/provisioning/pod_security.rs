//! The label that holds a namespace's pods to the `restricted` level.

use kube::api::{Patch, PatchParams};
use meitner_resources::labels::{POD_SECURITY, RESTRICTED};
use meitner_resources::{Namespace, Object};
use meitner_store::Catalog;
use serde_json::json;

use crate::api::{Cluster, ask};

/// The label's value before the platform set it; empty if there was none.
const BEFORE: &str = "meitner.io/pod-security-before";

/// Sets the label, or puts back what was there before it was set. Says whether that changed anything.
pub async fn set(cluster: &Cluster, catalog: &Catalog, name: &str, is_restricted: bool) -> Result<bool, String> {
    let Some(namespace) = catalog.namespaces.get("", name) else { return Ok(false) };
    let (level, before) = match (is_restricted, namespace.label(POD_SECURITY), namespace.annotation(BEFORE)) {
        (true, Some(RESTRICTED), _) | (false, _, None) => return Ok(false),
        (true, level, before) => (Some(RESTRICTED), Some(before.or(level).unwrap_or_default())),
        (false, _, Some(before)) => (Some(before).filter(|level| !level.is_empty()), None),
    };
    let patch =
        Patch::Merge(json!({ "metadata": { "labels": { POD_SECURITY: level }, "annotations": { BEFORE: before } } }));
    let patched = ask(cluster.objects(Namespace::kind(), "").patch(name, &PatchParams::default(), &patch)).await;
    patched.map(|_| true).map_err(|error| format!("cannot set the Pod Security level: {error}"))
}
