//! The label that holds a namespace's pods to the `restricted` level. Both functions say whether they changed anything.

use kube::api::{Patch, PatchParams};
use meitner_resources::labels::{POD_SECURITY, RESTRICTED};
use meitner_resources::{Namespace, Object};
use serde_json::json;

use crate::api::{Cluster, ClusterError, ask};

/// The label's value before the platform set it; empty if there was none.
const BEFORE: &str = "meitner.io/pod-security-before";

pub async fn restrict(cluster: &Cluster, namespace: &Namespace) -> Result<bool, ClusterError> {
    let level = namespace.label(POD_SECURITY);
    if level == Some(RESTRICTED) {
        return Ok(false);
    }
    let before = namespace.annotation(BEFORE).or(level).unwrap_or_default();
    write(cluster, namespace, Some(RESTRICTED), Some(before)).await?;
    Ok(true)
}

/// Puts back the level that the namespace had before it was restricted.
pub async fn restore(cluster: &Cluster, namespace: &Namespace) -> Result<bool, ClusterError> {
    let Some(before) = namespace.annotation(BEFORE) else { return Ok(false) };
    let level = (!before.is_empty()).then_some(before);
    write(cluster, namespace, level, None).await?;
    Ok(true)
}

/// `None` removes the label or the annotation.
async fn write(
    cluster: &Cluster,
    namespace: &Namespace,
    level: Option<&str>,
    before: Option<&str>,
) -> Result<(), ClusterError> {
    let metadata = json!({ "labels": { POD_SECURITY: level }, "annotations": { BEFORE: before } });
    let patch = Patch::Merge(json!({ "metadata": metadata }));
    ask(cluster.objects(Namespace::kind(), "").patch(namespace.name(), &PatchParams::default(), &patch)).await?;
    Ok(())
}
