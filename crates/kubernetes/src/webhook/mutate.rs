//! The changes that let clients which know nothing of the status subresource work as they did without it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use meitner_resources::annotations::START_AGAIN;
use meitner_resources::review::Rules;
use meitner_resources::{BuildStatus, CanaryConfig, Object, ObjectMeta, Package};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Review;
use super::review::Request;
use crate::Cluster;

#[derive(Deserialize)]
struct Head {
    metadata: ObjectMeta,
    #[serde(default)]
    status: Value,
}

fn head(object: &RawValue) -> Option<Head> {
    serde_json::from_str(object.get()).ok()
}

fn add(path: &str, value: Value) -> Value {
    json!({ "op": "add", "path": path, "value": value })
}

pub fn mutate(cluster: &Cluster, Review { request }: &Review) -> Value {
    let mut patch = Vec::from_iter(later_version(cluster, request));
    if request.sub_resource.is_empty() {
        patch.extend(start_again(request));
        patch.extend(first_status(request));
        patch.extend(last_build(request));
    }
    if patch.is_empty() {
        return request.answer(json!({ "allowed": true }));
    }
    let patch = BASE64_STANDARD.encode(json!(patch).to_string());
    request.answer(json!({ "allowed": true, "patchType": "JSONPatch", "patch": patch }))
}

/// Keeps an edit from failing because the status has been written since the object was read. Fission's CLI would not
/// try again.
fn later_version(cluster: &Cluster, request: &Request) -> Option<Value> {
    let kind = Rules::all().into_iter().find(|rules| rules.kind.name == request.kind.kind)?.kind;
    let stored = head(request.old_object.as_ref()?)?.metadata;
    let edited = head(&request.object)?.metadata;
    let may_pass = cluster.history.is_only_outdated_by_status(kind, &edited, &stored);
    may_pass.then(|| add("/metadata/resourceVersion", stored.resource_version.into()))
}

/// Fission's CLI asks for a build or a canary by writing a whole status of `pending` with the object, where the API server
/// ignores it. An apply of a file that has that status asks for nothing: it leaves the reported fields in.
fn start_again(request: &Request) -> Option<Value> {
    let Head { metadata, status } = head(&request.object)?;
    let is_asked = |field: &str| status[field] == "pending" && status["observedGeneration"].is_null();
    let old = request.old_object.as_ref().map(|old| old.get());
    let is_needed = if request.kind.kind == Package::kind().name && is_asked("buildstatus") {
        let package: Package = serde_json::from_str(request.object.get()).ok()?;
        let kept = old.and_then(|old| serde_json::from_str::<Package>(old).ok()?.status);
        let has_input = package.source().is_some() || package.oci().is_some();
        has_input && !Package { status: kept, ..package }.is_building()
    } else if request.kind.kind == CanaryConfig::kind().name && is_asked("status") {
        !serde_json::from_str::<CanaryConfig>(old?).ok()?.is_pending()
    } else {
        false
    };
    let mut annotations = metadata.annotations.unwrap_or_default();
    annotations.insert(START_AGAIN.into(), "true".into());
    is_needed.then(|| add("/metadata/annotations", json!(annotations)))
}

/// Fission's `spec apply` replaces a Package with one that has only its source. What was built runs on, in case the new
/// source does not build. To remove it from a Package that is otherwise as it was built asks for the same build again.
fn last_build(request: &Request) -> Option<Value> {
    let read = |object: &RawValue| serde_json::from_str::<Package>(object.get()).ok();
    let old = read(request.old_object.as_ref().filter(|_| request.kind.kind == Package::kind().name)?)?;
    let new = read(&request.object).filter(|new| new.source().is_some() && new.deployment().is_none())?;
    let is_as_built = new.source() == old.source() && old.build_status() == BuildStatus::Succeeded;
    let was_built =
        old.source().is_some() && old.deployment().is_some() && new.spec.environment == old.spec.environment;
    (was_built && !is_as_built).then(|| add("/spec/deployment", json!(old.spec.deployment)))
}

/// For a CRD without the subresource. It holds no time, so that applying the same file again changes nothing.
fn first_status(request: &Request) -> Option<Value> {
    let package: Package =
        serde_json::from_str(request.object.get()).ok().filter(|_| request.kind.kind == Package::kind().name)?;
    let written = package.status.as_ref().and_then(|status| status.buildstatus.as_deref()).unwrap_or_default();
    // The CRD fills in `pending`, also where there is nothing to build and so nothing to wait for.
    let is_unset = written.is_empty() || written == BuildStatus::Pending.as_str() && package.source().is_none();
    let status = match (package.deployment(), package.source()) {
        (Some(_), _) => json!({ "buildstatus": BuildStatus::None.as_str() }),
        (None, Some(_)) => json!({ "buildstatus": BuildStatus::Pending.as_str() }),
        (None, None) => json!({
            "buildstatus": BuildStatus::Failed.as_str(),
            "buildlog": "The Package has neither a source nor a deployment archive.",
        }),
    };
    (is_unset && package.oci().is_none()).then(|| add("/status", status))
}
