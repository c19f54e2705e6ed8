//! Pods that have a tenant's volume.

use k8s_openapi::api::core::v1::{Container, PersistentVolumeClaimVolumeSource, PodAffinityTerm, PodSpec, Volume};
use meitner_cells::{CellError, Group, VOLUME_DIR};
use meitner_resources::{VolumeClaim, labels, volume};
use meitner_store::Store;

use super::harden::Demands;
use super::volumes::{add_mount, add_volume, mount_at};
use crate::selector;

const NAME: &str = "meitner-volume";
const NODE: &str = "kubernetes.io/hostname";

pub fn add_claim(spec: &mut PodSpec, container: &mut Container, claim: &str, demands: Demands) {
    let source = PersistentVolumeClaimVolumeSource { claim_name: claim.into(), read_only: None };
    add_volume(spec, Volume { name: NAME.into(), persistent_volume_claim: Some(source), ..Volume::default() });
    add_mount(container, mount_at(NAME, VOLUME_DIR));

    let security = spec.security_context.get_or_insert_default();
    security.fs_group = Some(demands.user());
    security.fs_group_change_policy = Some("OnRootMismatch".into());

    // Not every kind of storage keeps a second node out, and file locks work on one node only. The first pod that
    // matches its own rule may go anywhere.
    let together = PodAffinityTerm {
        label_selector: Some(selector::label(labels::VOLUME, claim)),
        topology_key: NODE.into(),
        ..PodAffinityTerm::default()
    };
    let affinity = spec.affinity.get_or_insert_default().pod_affinity.get_or_insert_default();
    affinity.required_during_scheduling_ignored_during_execution.get_or_insert_default().push(together);
}

/// A pod whose claim is missing would wait for it for ever.
pub async fn check_claim(store: &Store, group: &Group, namespace: &str, name: &str) -> Result<(), CellError> {
    let claim = store.get::<VolumeClaim>(namespace, name).await;
    match claim.map_err(|error| CellError::Start { cause: error.to_string() })?.filter(volume::is_volume) {
        None => Err(CellError::NoVolume(name.into())),
        Some(claim) if volume::is_being_restored(&claim) && !group.is_job() => {
            Err(CellError::Rejected { cause: format!("its volume {name} is being restored") })
        }
        Some(_) => Ok(()),
    }
}
