//! Which of a cluster's objects a backup holds, and what it keeps of each.

use meitner_resources::review::Rules;
use meitner_resources::{ConfigMap, Kind, Object, Secret, VolumeClaim, annotations, labels};
use serde_json::{Value, json};

/// A new cluster gives an object all other metadata anew.
const KEPT_METADATA: [&str; 4] = ["name", "namespace", "labels", "annotations"];
const KEPT_OF_CLAIM: [&str; 3] = ["accessModes", "resources", "storageClassName"];
/// What a cluster puts into every namespace.
const OF_THE_CLUSTER: [&str; 2] = ["kube-root-ca.crt", "openshift-service-ca.crt"];
/// These mean nothing in another cluster.
const LOCAL_SECRET_TYPES: [&str; 2] = ["kubernetes.io/service-account-token", "helm.sh/release.v1"];

/// The kinds that are in tenants' namespaces. What an object needs comes before it.
pub fn kinds() -> impl Iterator<Item = Kind> {
    [Secret::kind(), ConfigMap::kind(), VolumeClaim::kind()].into_iter().chain(Rules::all().map(|rules| rules.kind))
}

/// An empty namespace means the whole cluster.
pub fn path_of(kind: Kind, namespace: &str) -> String {
    let api = if kind.api_version.contains('/') { "apis" } else { "api" };
    let within = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    format!("/{api}/{}{within}/{}", kind.api_version, kind.plural)
}

pub fn metadata<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

fn is_being_deleted(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// `None` unless it is a tenant, or was one and may have data.
pub fn of_namespace(mut namespace: Value) -> Option<Value> {
    let is_labelled = namespace["metadata"]["labels"][labels::MANAGED] == "true";
    let has = |annotation| namespace["metadata"]["annotations"][annotation].is_string();
    if is_being_deleted(&namespace) || !(is_labelled || has(annotations::TENANT_ID) || has(annotations::PHASE)) {
        return None;
    }
    let uid = json!(metadata(&namespace, "uid"));
    let mut notes = namespace["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    notes.entry(annotations::TENANT_ID).or_insert(uid);
    // The new cluster has a status of its own, and OpenShift gives the namespace other users there.
    let status = [annotations::PHASE, annotations::PARTS, annotations::LAST_ERROR];
    notes.retain(|name, _| !status.contains(&name.as_str()) && !name.starts_with("openshift.io/sa.scc."));
    namespace["metadata"]["annotations"] = notes.into();
    let metadata = kept_metadata(&namespace);
    Some(json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata }))
}

/// `None` for what a cluster or the platform makes by itself, and for the platform's own Secrets.
pub fn of_tenant(kind: Kind, mut object: Value) -> Option<Value> {
    if kind == VolumeClaim::kind() {
        return of_volume(object);
    }
    let is_fissions = kind.api_version.contains('/');
    let is_made_anew = object["metadata"]["labels"]["meitner.io/workload-of"].is_string()
        || OF_THE_CLUSTER.contains(&metadata(&object, "name"))
        || LOCAL_SECRET_TYPES.iter().any(|local| object["type"] == *local)
        || object["metadata"]["labels"]["app.kubernetes.io/name"] == "meitner";
    if is_being_deleted(&object) || (is_made_anew && !is_fissions) {
        return None;
    }
    object["metadata"] = kept_metadata(&object);
    // The items of a list may lack these.
    object["apiVersion"] = kind.api_version.into();
    object["kind"] = kind.name.into();
    Some(object)
}

/// `None` for a claim that is no volume. What binds it to this cluster's storage is left out, and it is marked, so that
/// no function gets it before it has its files again.
fn of_volume(claim: Value) -> Option<Value> {
    if is_being_deleted(&claim) || !claim["metadata"]["labels"][labels::VOLUME].is_string() {
        return None;
    }
    let mut metadata = kept_metadata(&claim);
    let mut notes = metadata["annotations"].as_object().cloned().unwrap_or_default();
    notes.retain(|name, _| !name.contains("kubernetes.io/"));
    notes.insert(annotations::RESTORING.into(), "true".into());
    metadata["annotations"] = notes.into();
    let mut spec = claim["spec"].as_object().cloned().unwrap_or_default();
    spec.retain(|field, _| KEPT_OF_CLAIM.contains(&field.as_str()));
    Some(json!({ "apiVersion": "v1", "kind": VolumeClaim::kind().name, "metadata": metadata, "spec": spec }))
}

fn kept_metadata(object: &Value) -> Value {
    let mut metadata = object["metadata"].as_object().cloned().unwrap_or_default();
    metadata.retain(|field, _| KEPT_METADATA.contains(&field.as_str()));
    metadata.into()
}
