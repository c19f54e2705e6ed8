//! Writes one workload, by server-side apply.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::networking::v1::Ingress;
use kube::api::{DeleteParams, Patch, PatchParams};
use meitner_cells::fingerprint;
use meitner_resources::labels::TENANT_UID;
use meitner_resources::{Object, ObjectMeta};
use meitner_store::Id;
use meitner_tenancy::Tenant;
use serde_json::{Value, json};

use super::{Content, POLL, TENANT, Workloads};
use crate::api::{ApiError, ask, ask_patiently, unless_gone};
use crate::cells::{MountError, merge_json};
use crate::raw::Raw;

/// Annotation on a head: the fingerprint of the whole workload, written last.
const APPLIED: &str = "meitner.io/applied";
/// Annotation on its pods.
const MOUNTS: &str = "meitner.io/mounts";

impl Workloads {
    /// `present` is the head as it was last seen.
    pub(super) async fn apply(
        &self,
        tenant: &Tenant,
        subject_uid: &str,
        id: &Id,
        Content { mut head, dependents, mounts }: Content,
        present: Option<ObjectMeta>,
    ) -> Result<(), String> {
        if !mounts.is_empty() {
            let vetted = mounts.check(&self.catalog.store, &tenant.name).await;
            if present.is_some() && matches!(vetted, Err(MountError::Forbidden(_))) {
                let _ = self.delete(id).await;
            }
            head["spec"]["template"]["metadata"]["annotations"][MOUNTS] = vetted.map_err(|it| it.to_string())?.into();
        }
        if id.kind == Deployment::kind() {
            let written = &mut head["spec"]["template"]["spec"];
            let mut spec = serde_json::from_value(written.take()).map_err(|error| error.to_string())?;
            self.pods.bound(&tenant.name, &mut spec).map_err(|error| error.to_string())?;
            *written = json!(spec);
        }
        let owner = self.pods.template.get().map(|template| &template.owner);
        let marks = json!({ "labels": { TENANT: tenant.name, TENANT_UID: tenant.uid }, "ownerReferences": [owner] });
        merge_json(&mut head, json!({ "metadata": marks }));
        let stamp = fingerprint(&(&head, Vec::from_iter(dependents.iter().map(|(_, object)| object))));
        if present.as_ref().and_then(|it| it.annotations.as_ref()?.get(APPLIED)) == Some(&stamp) {
            return Ok(());
        } else if present.is_none() {
            self.clear(id, |old| old.labels.iter().any(|it| it.contains_key(TENANT)), subject_uid).await?;
        }

        let uid = self.write(id, &head).await?.metadata.uid;
        let owner = json!({ "apiVersion": id.kind.api_version, "kind": id.kind.name, "name": id.name, "uid": uid });
        for (dependent, object) in dependents {
            let is_ours = |old: &ObjectMeta| {
                old.owner_references.iter().flatten().any(|it| it.name == id.name && it.kind == id.kind.name)
            };
            match (self.clear(&dependent, is_ours, subject_uid).await, object) {
                (cleared, Some(mut object)) => {
                    cleared?;
                    object["metadata"]["ownerReferences"] = json!([owner]);
                    self.write(&dependent, &object).await?;
                }
                (Ok(()), None) => self.delete(&dependent).await.map_err(|error| error.to_string())?,
                (Err(_), None) => {}
            }
        }
        head["metadata"]["annotations"][APPLIED] = stamp.into();
        let version = self.write(id, &head).await?.metadata.resource_version;
        // Or the next round would take it for unfinished.
        let seen = async {
            match id.kind == Ingress::kind() {
                true => self.ingresses.reached(&id.namespace, &id.name, version.as_deref()).await,
                false => self.deployments.reached(&id.namespace, &id.name, version.as_deref()).await,
            }
        };
        let _ = tokio::time::timeout(POLL, seen).await;
        Ok(())
    }

    /// Sees to it that the name is free or ours. What Fission made for the same object makes way.
    async fn clear(&self, id: &Id, is_ours: impl Fn(&ObjectMeta) -> bool, subject_uid: &str) -> Result<(), String> {
        let old = ask(self.cluster.objects(id.kind, &id.namespace).get_opt(&id.name)).await;
        match old.map_err(|error| format!("cannot read {id}: {error}"))?.map(|old| old.metadata) {
            Some(old) if old.owner_references.iter().flatten().any(|owner| owner.uid == subject_uid) => {
                self.delete(id).await.map_err(|error| format!("cannot replace {id}: {error}"))
            }
            Some(old) if !is_ours(&old) => Err(format!("{id} already exists, and is not the platform's")),
            _ => Ok(()),
        }
    }

    async fn write(&self, id: &Id, object: &Value) -> Result<Raw, String> {
        let mut whole =
            json!({ "apiVersion": id.kind.api_version, "kind": id.kind.name, "metadata": { "name": id.name } });
        merge_json(&mut whole, object.clone());
        let (api, params) = (self.cluster.objects(id.kind, &id.namespace), PatchParams::apply("meitner").force());
        let patch = Patch::Apply(whole);
        ask_patiently(|| api.patch(&id.name, &params, &patch)).await.map_err(|error| match error.is(404) {
            true => format!("cannot write {id}: is {} installed in the cluster?", id.kind.api_version),
            false => format!("cannot write {id}: {error}"),
        })
    }

    pub(super) async fn delete(&self, id: &Id) -> Result<(), ApiError> {
        unless_gone(
            ask(self.cluster.objects(id.kind, &id.namespace).delete(&id.name, &DeleteParams::background())).await,
        )
    }
}
