//! The platform's volumes in a pod. Each takes the place of a tenant's with the same name or path.

use k8s_openapi::api::core::v1::{Container, EmptyDirVolumeSource, PodSpec, Volume, VolumeMount};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use meitner_resources::quantity::Size;

use super::merge::replace_or_push;

#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    Disk,
    Memory,
}

/// A volume that starts empty.
#[derive(Clone, Copy)]
pub struct Folder {
    pub name: &'static str,
    pub path: &'static str,
    pub medium: Medium,
    pub max_bytes: u64,
}

impl Folder {
    pub fn volume(self) -> Volume {
        let source = EmptyDirVolumeSource {
            medium: (self.medium == Medium::Memory).then(|| "Memory".into()),
            size_limit: Some(Quantity(Size(self.max_bytes).quantity())),
        };
        Volume { name: self.name.into(), empty_dir: Some(source), ..Volume::default() }
    }

    pub fn mount(self) -> VolumeMount {
        mount_at(self.name, self.path)
    }
}

pub fn mount_at(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { name: volume.into(), mount_path: path.into(), ..VolumeMount::default() }
}

pub fn add_volume(spec: &mut PodSpec, volume: Volume) {
    replace_or_push(spec.volumes.get_or_insert_default(), volume, |volume| &volume.name);
}

pub fn add_mount(container: &mut Container, mount: VolumeMount) {
    replace_or_push(container.volume_mounts.get_or_insert_default(), mount, |mount| &mount.mount_path);
}
