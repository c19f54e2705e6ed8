//! A cell's group as labels on its pod, with Fission's names where it has them.
//!
//! Pods outlive an upgrade, so what one release writes here the next must read as the same group.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use meitner_cells::{CellId, Design, Group, GroupKind, JobKind};
use meitner_resources::{Executor, Function, Language, Object, ObjectMeta, annotations, labels};

use super::PodNamespaces;

/// In place of a language, for a tenant's own image.
pub const IMAGE: &str = "image";
/// A KEDA connector is no cell, but is fenced and turned away like one.
pub const CONNECTOR: &str = "connector";
const EDITION: &str = "meitner.io/edition";
const SECRETS: &str = "meitner.io/secrets";

pub const EXECUTOR: &str = "executorType";
/// Whether the pod is an environment's, and not one function's.
const MANAGED: &str = "managed";
const ENVIRONMENT_NAME: &str = "environmentName";
const ENVIRONMENT_NAMESPACE: &str = "environmentNamespace";
const ENVIRONMENT_UID: &str = "environmentUid";
const FUNCTION_NAME: &str = "functionName";
const FUNCTION_NAMESPACE: &str = "functionNamespace";
pub(super) const FUNCTION_UID: &str = "functionUid";
const OF_FISSION: [&str; 8] = [
    EXECUTOR,
    MANAGED,
    ENVIRONMENT_NAME,
    ENVIRONMENT_NAMESPACE,
    ENVIRONMENT_UID,
    FUNCTION_NAME,
    FUNCTION_NAMESPACE,
    FUNCTION_UID,
];

pub type Labels = BTreeMap<String, String>;

/// Labels are believed only of the namespace that the pod is in, where a tenant can pose as nobody but itself.
pub fn cell_of(pod: &Pod, namespaces: &PodNamespaces) -> Option<CellId> {
    let namespace = pod.label(ENVIRONMENT_NAMESPACE).or(pod.label(FUNCTION_NAMESPACE))?;
    let group = Group::new(namespace, pod.label(labels::TENANT_UID)?, kind_of(pod)?);
    (namespaces.of_group(&group) == pod.namespace()).then(|| CellId { group, name: pod.name().into() })
}

/// `None` for labels that no cell has.
fn kind_of(pod: &Pod) -> Option<GroupKind> {
    // A label that does not apply may be there, and empty.
    let given = |key| pod.label(key).filter(|value| !value.is_empty()).map(String::from);
    let language = match pod.label(labels::CELL)? {
        IMAGE => None,
        name => Some(Language::named(name)?),
    };
    let environment = given(ENVIRONMENT_NAME);
    let edition = given(EDITION);

    if pod.label(labels::JOB) == Some("true") {
        let kind = match (environment, language) {
            (Some(environment), Some(language)) => JobKind::Build { environment, language },
            (Some(environment), None) => JobKind::ImageBuild { environment },
            (None, Some(language)) => JobKind::Check { language },
            (None, None) => JobKind::Volume { name: given(labels::VOLUME)? },
        };
        return Some(GroupKind::Job { id: edition?, kind });
    }

    let executor = pod.label(EXECUTOR).and_then(Executor::named).unwrap_or_default();
    Some(match (executor, language, given(FUNCTION_NAME)) {
        (Executor::Pool, Some(language), None) => {
            GroupKind::Shared { environment: environment?, language, secrets: given(SECRETS), edition }
        }
        (Executor::Pool, Some(language), Some(function)) => {
            GroupKind::Dedicated { environment: environment?, language, function, edition: edition? }
        }
        (Executor::Pool, None, None) => GroupKind::Pool { environment: environment?, edition: edition? },
        (Executor::Pool, None, Some(function)) => {
            GroupKind::Claimed { environment: environment?, function, edition: edition? }
        }
        (Executor::NewDeploy, Some(language), Some(function)) => {
            GroupKind::Deployment { environment: environment?, language, function, edition: edition? }
        }
        (Executor::NewDeploy, None, Some(function)) => {
            GroupKind::ImageDeployment { environment: environment?, function, edition: edition? }
        }
        (Executor::Container, None, Some(function)) => GroupKind::Container { function, edition: edition? },
        (Executor::NewDeploy, _, None) | (Executor::Container, ..) => return None,
    })
}

/// What picks the pods of one function's Deployment.
pub fn selector(group: &Group, function_uid: &str) -> Labels {
    Labels::from([(EXECUTOR.into(), group.executor().name().into()), (FUNCTION_UID.into(), function_uid.into())])
}

pub fn of_group(group: &Group, design: &Design) -> Labels {
    let mut all = Labels::new();
    let mut set = |key: &str, value: &str| all.insert(key.into(), value.into());
    set(labels::CELL, group.language().map_or(IMAGE, Language::name));
    set(labels::JOB, &group.is_job().to_string());
    set(labels::TENANT_UID, &group.tenant_uid);
    set(EDITION, edition_label(&group.kind));
    // A check has no environment, and has these all the same, because they name its tenant's namespace.
    if group.executor() != Executor::Container {
        set(ENVIRONMENT_NAME, group.environment().unwrap_or_default());
        set(ENVIRONMENT_NAMESPACE, &group.namespace);
        set(ENVIRONMENT_UID, design.environment().map_or("", Object::uid));
    }
    if let Some(function) = design.function() {
        set(FUNCTION_NAME, function.name());
        set(FUNCTION_NAMESPACE, function.namespace());
        set(FUNCTION_UID, function.uid());
    }
    if let Some(volume) = design.volume(group) {
        set(labels::VOLUME, volume);
    }
    if let GroupKind::Shared { secrets: Some(secrets), .. } = &group.kind {
        set(SECRETS, secrets);
    }
    if !group.is_job() {
        set(EXECUTOR, group.executor().name());
    }
    if !group.is_job() && !group.is_deployed() {
        set(MANAGED, &group.function().is_none().to_string());
    }
    all
}

/// Those that Fission gives a pod which has loaded the function, and none that would make it a cell.
pub(super) fn of_log_pod(function: &Function, group: &Group) -> Labels {
    let all = [
        (labels::LOG_POD, "true"),
        (EXECUTOR, Executor::Pool.name()),
        (MANAGED, "false"),
        (ENVIRONMENT_NAME, &function.spec.environment.name),
        (ENVIRONMENT_NAMESPACE, &group.namespace),
        (FUNCTION_NAME, function.name()),
        (FUNCTION_NAMESPACE, function.namespace()),
        (FUNCTION_UID, function.uid()),
    ];
    all.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// Its namespace and name.
pub(super) fn function_of(pod: &Pod) -> Option<(&str, &str)> {
    pod.label(FUNCTION_NAMESPACE).zip(pod.label(FUNCTION_NAME))
}

fn edition_label(kind: &GroupKind) -> &str {
    match kind {
        GroupKind::Shared { edition, .. } => edition.as_deref().unwrap_or_default(),
        GroupKind::Dedicated { edition, .. }
        | GroupKind::Pool { edition, .. }
        | GroupKind::Claimed { edition, .. }
        | GroupKind::Deployment { edition, .. }
        | GroupKind::ImageDeployment { edition, .. }
        | GroupKind::Container { edition, .. } => edition,
        GroupKind::Job { id, .. } => id,
    }
}

/// An object's own labels, but for those that the platform or Fission's CLI go by.
pub fn inherited(metadata: &ObjectMeta) -> impl Iterator<Item = (String, String)> {
    metadata.labels.clone().into_iter().flatten().filter(|(key, value)| {
        let poses_as_fission = key == "application" && value.starts_with("fission-");
        !(OF_FISSION.contains(&key.as_str()) || annotations::is_bookkeeping(key) || poses_as_fission)
    })
}

/// Those of an object's annotations that its pods may have.
pub fn annotations(metadata: &ObjectMeta) -> Labels {
    // An AppArmor profile is chosen by annotation, and so must be kept out like a field.
    let is_kept = |key: &str| !annotations::is_bookkeeping(key) && !key.contains("security.beta.kubernetes.io");
    metadata.annotations.clone().into_iter().flatten().filter(|(key, _)| is_kept(key)).collect()
}
