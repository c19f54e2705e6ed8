//! Writes one workload, by server-side apply.

use std::collections::BTreeMap;
use std::time::Duration;

use kube::api::{DeleteParams, Patch, PatchParams};
use meitner_cells::fingerprint;
use meitner_resources::labels::TENANT_UID;
use meitner_resources::{ObjectMeta, named};
use meitner_store::Id;
use meitner_tenancy::Tenant;
use serde::Serialize;
use serde_json::json;

use super::workload::{Content, Dependent, Root, WorkloadError};
use super::{TENANT, Workloads};
use crate::api::{ClusterError, ask, ask_patiently, owner_reference, unless_gone};
use crate::cells::{MountError, Mounts, merge_json};

/// Annotation on a root: the fingerprint of the whole workload, written last.
pub(super) const APPLIED: &str = "meitner.io/applied";
/// Annotation on its pods: the fingerprint of the Secrets and ConfigMaps that they name.
const MOUNTS: &str = "meitner.io/mounts";
const CACHE_LAG: Duration = Duration::from_secs(4);

impl Workloads {
    /// `present` is the metadata of the root as it was last seen.
    pub(super) async fn apply(
        &self,
        tenant: &Tenant,
        subject_uid: &str,
        id: &Id,
        Content { mut root, dependents, mounts }: Content,
        present: Option<ObjectMeta>,
    ) -> Result<(), WorkloadError> {
        let completed = self.complete_pods(tenant, &mut root, &mounts).await;
        // Running pods must not keep a Secret that is not for tenants.
        if present.is_some() && matches!(completed, Err(WorkloadError::Mount(MountError::Forbidden(_)))) {
            let _ = self.delete(id).await;
        }
        completed?;

        let mut metadata = ObjectMeta {
            labels: Some([(TENANT.into(), tenant.name.clone()), (TENANT_UID.into(), tenant.uid.clone())].into()),
            owner_references: Some(vec![self.pods.cell_template()?.owner.clone()]),
            ..named("", &id.name)
        };
        let dependent_objects: Vec<_> = dependents.iter().map(|dependent| &dependent.object).collect();
        let applied = fingerprint(&(&root, &metadata, dependent_objects));
        match present {
            Some(present) if present.annotations.as_ref().and_then(|all| all.get(APPLIED)) == Some(&applied) => {
                return Ok(());
            }
            Some(_) => {}
            None => {
                let is_ours = |old: &ObjectMeta| old.labels.as_ref().is_some_and(|labels| labels.contains_key(TENANT));
                self.free_name(id, is_ours, subject_uid).await?;
            }
        }

        let root_uid = self.write(id, &root, &metadata).await?.uid;
        for dependent in &dependents {
            self.apply_dependent(dependent, id, root_uid.clone(), subject_uid).await?;
        }
        metadata.annotations = Some(BTreeMap::from([(APPLIED.into(), applied)]));
        let version = self.write(id, &root, &metadata).await?.resource_version;

        // Until the cache shows this write, the next round would take the workload for unfinished.
        let seen = async {
            match root {
                Root::Deployment(_) => self.deployments.reached(&id.namespace, &id.name, version.as_deref()).await,
                Root::Ingress(_) => self.ingresses.reached(&id.namespace, &id.name, version.as_deref()).await,
                Root::HttpRoute(_) => self.http_routes.reached(&id.namespace, &id.name, version.as_deref()).await,
            }
        };
        let _ = tokio::time::timeout(CACHE_LAG, seen).await;
        Ok(())
    }

    /// Ties a Deployment's pods to the versions of what they mount, and holds them to the tenant's quota.
    async fn complete_pods(&self, tenant: &Tenant, root: &mut Root, mounts: &Mounts) -> Result<(), WorkloadError> {
        let Root::Deployment(deployment) = root else { return Ok(()) };
        let pod = &mut deployment.spec.get_or_insert_default().template;
        if !mounts.is_empty() {
            let versions = mounts.check(&self.catalog.store, &tenant.name).await?;
            pod.metadata.get_or_insert_default().annotations.get_or_insert_default().insert(MOUNTS.into(), versions);
        }
        Ok(self.pods.bound(&tenant.name, pod.spec.get_or_insert_default())?)
    }

    async fn apply_dependent(
        &self,
        Dependent { id, object }: &Dependent,
        root: &Id,
        root_uid: Option<String>,
        subject_uid: &str,
    ) -> Result<(), WorkloadError> {
        let is_ours = |old: &ObjectMeta| {
            old.owner_references.iter().flatten().any(|owner| owner.name == root.name && owner.kind == root.kind.name)
        };
        let freed = self.free_name(id, is_ours, subject_uid).await;
        let Some(object) = object else {
            // One that is not known to be ours is left alone.
            if freed.is_ok() {
                self.delete(id).await.map_err(|error| WorkloadError::request("delete", id, error))?;
            }
            return Ok(());
        };
        freed?;
        let owner = owner_reference(root.kind, &root.name, root_uid);
        self.write(id, object, &ObjectMeta { owner_references: Some(vec![owner]), ..named("", &id.name) }).await?;
        Ok(())
    }

    /// Sees to it that the name is free or ours. What Fission made for the same subject is deleted.
    async fn free_name(
        &self,
        id: &Id,
        is_ours: impl Fn(&ObjectMeta) -> bool,
        subject_uid: &str,
    ) -> Result<(), WorkloadError> {
        let old = ask(self.cluster.objects(id.kind, &id.namespace).get_opt(&id.name)).await;
        let Some(old) = old.map_err(|error| WorkloadError::request("read", id, error))? else { return Ok(()) };
        if old.metadata.owner_references.iter().flatten().any(|owner| owner.uid == subject_uid) {
            self.delete(id).await.map_err(|error| WorkloadError::request("replace", id, error))
        } else if is_ours(&old.metadata) {
            Ok(())
        } else {
            Err(WorkloadError::NameTaken(id.clone()))
        }
    }

    /// Adds `metadata` to the object's own, and gives the metadata that is stored.
    async fn write(
        &self,
        id: &Id,
        object: &impl Serialize,
        metadata: &ObjectMeta,
    ) -> Result<ObjectMeta, WorkloadError> {
        // Merging also leaves out the empty texts that Fission's CLI writes, as it does for every pod.
        let mut body = json!({ "apiVersion": id.kind.api_version, "kind": id.kind.name });
        merge_json(&mut body, json!(object));
        merge_json(&mut body, json!({ "metadata": metadata }));

        let objects = self.cluster.objects(id.kind, &id.namespace);
        let params = PatchParams::apply("meitner").force();
        let patch = Patch::Apply(body);
        match ask_patiently(|| objects.patch(&id.name, &params, &patch)).await {
            Ok(stored) => Ok(stored.metadata),
            Err(error) if error.is_not_found() => Err(WorkloadError::NotInstalled(id.clone())),
            Err(error) => Err(WorkloadError::request("write", id, error)),
        }
    }

    pub(super) async fn delete(&self, id: &Id) -> Result<(), ClusterError> {
        let objects = self.cluster.objects(id.kind, &id.namespace);
        unless_gone(ask(objects.delete(&id.name, &DeleteParams::background())).await)
    }
}
