//! A volume is a PersistentVolumeClaim with the platform's label, in a standalone server's store too.

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, PersistentVolumeClaimSpec};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::quantity::{self, Size};
use crate::rules::{self, Invalid, require};
use crate::{Object, annotations, labels, named};

pub type VolumeClaim = PersistentVolumeClaim;

const MIN_BYTES: u64 = 1 << 20;
const MAX_BYTES: u64 = 1 << 44;
const STORAGE: &str = "storage";

/// A size as a user gives it. Whole MiB, because that is the finest that provisioners take.
pub fn parse_size(text: &str) -> Result<u64, Invalid> {
    let bytes = quantity::bytes(text).ok().filter(|bytes| (MIN_BYTES..=MAX_BYTES).contains(bytes));
    let bytes = bytes.ok_or_else(|| Invalid::new("size", "must be from 1Mi to 16Ti, such as 500Mi or 2Gi"))?;
    Ok(bytes.next_multiple_of(MIN_BYTES))
}

/// Without a storage class it gets the cluster's default one.
pub fn new(namespace: &str, name: &str, bytes: u64, storage_class: Option<String>) -> Result<VolumeClaim, Invalid> {
    rules::label("name", name)?;
    let spec = PersistentVolumeClaimSpec {
        access_modes: Some(vec!["ReadWriteOnce".into()]),
        storage_class_name: storage_class,
        ..PersistentVolumeClaimSpec::default()
    };
    let mut claim = VolumeClaim { metadata: named(namespace, name), spec: Some(spec), status: None };
    claim.set_label(labels::VOLUME, name);
    grow(&mut claim, bytes)?;
    Ok(claim)
}

/// Other claims in the namespace are none of the platform's business.
pub fn is_volume(claim: &VolumeClaim) -> bool {
    claim.label(labels::VOLUME).is_some() && claim.metadata.deletion_timestamp.is_none()
}

pub fn is_being_restored(claim: &VolumeClaim) -> bool {
    claim.annotation(annotations::RESTORING).is_some()
}

pub fn bytes(claim: &VolumeClaim) -> u64 {
    let requests = claim.spec.as_ref().and_then(|spec| spec.resources.as_ref()?.requests.as_ref());
    requests.and_then(|requests| quantity::bytes(&requests.get(STORAGE)?.0).ok()).unwrap_or(0)
}

pub fn grow(claim: &mut VolumeClaim, new_bytes: u64) -> Result<(), Invalid> {
    let old_bytes = bytes(claim);
    require(new_bytes >= old_bytes, "size", format!("must be at least {}: a volume cannot shrink", Size(old_bytes)))?;
    let requests =
        claim.spec.get_or_insert_default().resources.get_or_insert_default().requests.get_or_insert_default();
    requests.insert(STORAGE.into(), Quantity(Size(new_bytes).quantity()));
    Ok(())
}
