//! A built-in runtime: one container, whose first process is the agent.

use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::{Container, PodSpec, VolumeMount};
use meitner_cells::{CODE_DIR, CellError, MAX_CODE_DIR_BYTES, folders_in_memory};
use meitner_resources::Language;
use meitner_wire::home;

use super::PodError;
use super::claims::add_claim;
use super::merge::merge;
use super::pod::{CellTemplate, PodInputs, escape_argument};
use super::volumes::{Folder, Medium, add_mount, add_volume};

pub const LINK_PORT: u16 = 8000;
pub const CONTAINER: &str = "cell";
/// Each volume there has its number as its name.
pub const MOVED_VOLUMES_DIR: &str = "/mnt/meitner";

impl CellTemplate {
    pub(super) fn add_built_in(
        &self,
        spec: &mut PodSpec,
        inputs: &PodInputs<'_>,
        language: Language,
    ) -> Result<(), PodError> {
        let is_job = inputs.group.is_job();
        let is_alone = inputs.design.function().is_some();
        let images = if is_job { &self.job_images } else { &self.images };
        let image = match inputs.design.language_version() {
            Some(line) => Some(
                self.version_images
                    .image(language, line, is_job)
                    .ok_or_else(|| PodError::NoImage(CellError::NoSuchVersion { language, line: line.into() }))?,
            ),
            None => images.get(&language),
        };
        let size = if is_job {
            self.job_size
        } else if is_alone {
            self.size.with(inputs.design.sizing())
        } else {
            self.size
        };

        let mut container = Container { name: CONTAINER.into(), image: image.cloned(), ..Container::default() };
        for layer in inputs.overrides().layers() {
            merge(&mut container, &variables_and_mounts(layer))?;
        }
        let moved_volumes = if is_job { Vec::new() } else { move_volumes(&mut container) };

        let mut arguments = vec!["agent", language.name()];
        if is_job {
            arguments.push("--job");
        } else if inputs.design.function().is_some_and(|function| !function.is_fresh()) {
            // It opens the pod's one /dev/shm, which would carry files from one fresh call to the next.
            arguments.push("--alone");
        } else if inputs.group.needs_landlock() {
            arguments.push("--needs-landlock");
        }
        if let Some(name) = inputs.design.volume(inputs.group) {
            arguments.extend(["--volume", name]);
            add_claim(spec, &mut container, name, inputs.demands);
        }
        if !inputs.design.has_network() {
            arguments.push("--no-network");
        }
        for path in &moved_volumes {
            arguments.extend(["--moved-volume", path]);
        }
        self.run_agent(&mut container, &arguments, size);

        // In memory a folder counts towards the cell's limit. On disk the kubelet holds it to its own.
        let in_memory =
            folders_in_memory(is_job, size.max_bytes).into_iter().map(|(path, bytes)| (path, Medium::Memory, bytes));
        let on_disk = (!is_job).then_some((CODE_DIR, Medium::Disk, MAX_CODE_DIR_BYTES));
        for (path, medium, max_bytes) in in_memory.chain(on_disk) {
            let folder = Folder { name: path.trim_start_matches('/'), path, medium, max_bytes };
            add_mount(&mut container, folder.mount());
            add_volume(spec, folder.volume());
        }
        spec.containers.push(container);

        let security = spec.security_context.get_or_insert_default();
        security.run_as_non_root = Some(true);
        security.run_as_user = Some(inputs.demands.user());
        security.run_as_group = Some(inputs.demands.user());
        Ok(())
    }
}

/// The rest of a tenant's container describes an image that does not run.
fn variables_and_mounts(container: &Container) -> Container {
    Container {
        env: container.env.clone(),
        env_from: container.env_from.clone(),
        volume_mounts: container.volume_mounts.clone(),
        ..Container::default()
    }
}

/// Nothing can be mounted in the folders that are links to each function's own. So such volumes are mounted elsewhere,
/// and the agent links to them. Gives the paths where they belong, as arguments for the agent.
fn move_volumes(container: &mut Container) -> Vec<String> {
    let Some(mounts) = &mut container.volume_mounts else { return Vec::new() };
    let links = home::links("/".as_ref());
    // The folders themselves are the platform's.
    mounts.retain(|mount| links.iter().all(|(link, _)| absolute_path(mount) != *link));

    let mut moved = Vec::new();
    for mount in mounts {
        let path = absolute_path(mount);
        if links.iter().any(|(link, _)| path.starts_with(link)) {
            mount.mount_path = format!("{MOVED_VOLUMES_DIR}/{}", moved.len());
            moved.push(escape_argument(&path.to_string_lossy()));
        }
    }
    moved
}

fn absolute_path(mount: &VolumeMount) -> PathBuf {
    Path::new("/").join(&mount.mount_path)
}
