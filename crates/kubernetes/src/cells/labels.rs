//! A cell's group as labels on its pod, with Fission's names where it has them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use meitner_cells::{CellId, Design, Group};
use meitner_resources::{Executor, Language, Object, ObjectMeta, annotations, labels};

use super::Placement;

pub const IMAGE: &str = "image";
/// A KEDA connector is no cell, but is fenced and turned away like one.
pub const CONNECTOR: &str = "connector";
const EDITION: &str = "meitner.io/edition";
const SECRETS: &str = "meitner.io/secrets";
pub const EXECUTOR: &str = "executorType";
const ENVIRONMENT: [&str; 3] = ["environmentName", "environmentNamespace", "environmentUid"];
const FUNCTION: [&str; 3] = ["functionName", "functionNamespace", "functionUid"];

pub type Labels = BTreeMap<String, String>;

/// Labels are believed only of the namespace that the pod is in, where a tenant can pose as nobody but itself.
pub fn cell_of(pod: &Pod, placement: &Placement) -> Option<CellId> {
    let kind = pod.label(labels::CELL)?;
    let group = Group {
        namespace: pod.label(ENVIRONMENT[1]).or(pod.label(FUNCTION[1]))?.into(),
        tenant_uid: pod.label(labels::TENANT_UID)?.into(),
        environment: pod.label(ENVIRONMENT[0]).unwrap_or_default().into(),
        language: if kind == IMAGE { None } else { Some(Language::named(kind)?) },
        is_job: pod.label(labels::JOB) == Some("true"),
        function: pod.label(FUNCTION[0]).map(Into::into),
        secrets: pod.label(SECRETS).map(Into::into),
        executor: pod.label(EXECUTOR).and_then(Executor::named).unwrap_or_default(),
        edition: pod.label(EDITION).unwrap_or_default().into(),
    };
    (placement.home_of(&group) == pod.namespace()).then(|| CellId { group, name: pod.name().into() })
}

/// What picks the pods of one function's Deployment.
pub fn selector(group: &Group, function_uid: &str) -> Labels {
    [(EXECUTOR, group.executor.name()), (FUNCTION[2], function_uid)]
        .map(|(key, value)| (key.into(), value.into()))
        .into()
}

pub fn of_group(group: &Group, design: &Design) -> Labels {
    let mut labels = vec![
        (labels::CELL, group.language.map_or(IMAGE, Language::name)),
        (labels::JOB, if group.is_job { "true" } else { "false" }),
        (labels::TENANT_UID, &group.tenant_uid),
        (EDITION, &group.edition),
    ];
    if group.executor != Executor::Container {
        let uid = design.environment.as_deref().map_or("", Object::uid);
        labels.extend(ENVIRONMENT.into_iter().zip([&group.environment, &group.namespace, uid]));
    }
    if let Some(function) = design.function.as_deref() {
        labels.extend(FUNCTION.into_iter().zip([function.name(), function.namespace(), function.uid()]));
    }
    labels.extend(group.secrets.as_deref().map(|set| (SECRETS, set)));
    labels.extend((!group.is_job).then_some((EXECUTOR, group.executor.name())));
    if !group.is_job && !group.is_deployed() {
        labels.push(("managed", if group.function.is_some() { "false" } else { "true" }));
    }
    labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// An object's own labels, but for those that the platform or Fission's CLI go by.
pub fn inherited(metadata: &ObjectMeta) -> impl Iterator<Item = (String, String)> {
    metadata.labels.clone().into_iter().flatten().filter(|(key, value)| {
        let is_ours = ENVIRONMENT.iter().chain(&FUNCTION).chain(&[EXECUTOR, "managed"]).any(|ours| ours == key);
        !(is_ours || annotations::is_bookkeeping(key) || key == "application" && value.starts_with("fission-"))
    })
}

pub fn annotations(metadata: &ObjectMeta) -> Labels {
    // An AppArmor profile is chosen by annotation, and so must be kept out like a field.
    let is_kept = |key: &str| !annotations::is_bookkeeping(key) && !key.contains("security.beta.kubernetes.io");
    metadata.annotations.clone().into_iter().flatten().filter(|(key, _)| is_kept(key)).collect()
}
