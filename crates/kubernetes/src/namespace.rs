//! What the controller records on a tenant's Namespace.

use std::collections::BTreeMap;
use std::time::Duration;

use kube::api::{Patch, PatchParams};
use meitner_resources::{Namespace, Object};
use meitner_store::Cache;
use meitner_tenancy::Tenant;
use serde_json::json;

use crate::api::{Cluster, ClusterError, ask, unless_gone};

const CACHE_LAG: Duration = Duration::from_secs(4);

impl Cluster {
    /// Sets annotations, and removes those that are `None`. It waits a while for `cache` to show the write, because the
    /// next one starts from what the cache says.
    pub(crate) async fn annotate_tenant(
        &self,
        cache: &Cache<Namespace>,
        tenant: &Tenant,
        annotations: BTreeMap<&str, Option<String>>,
    ) -> Result<(), ClusterError> {
        // With the UID, the patch fails on a new namespace of the same name.
        let patch = Patch::Merge(json!({ "metadata": { "uid": tenant.uid, "annotations": annotations } }));
        let namespaces = self.objects(Namespace::kind(), "");
        let patched = ask(namespaces.patch(&tenant.name, &PatchParams::default(), &patch)).await;
        if let Ok(namespace) = &patched {
            let seen = cache.reached("", &tenant.name, namespace.metadata.resource_version.as_deref());
            let _ = tokio::time::timeout(CACHE_LAG, seen).await;
        }
        unless_gone(patched)
    }
}
