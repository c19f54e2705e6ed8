//! A tenant's own image, with the agent as its sidecar: a runtime, a builder, or a container that brings its code.

use k8s_openapi::DeepMerge;
use k8s_openapi::api::core::v1::{
    Container, DownwardAPIVolumeFile, DownwardAPIVolumeSource, EnvVar, HTTPGetAction, LifecycleHandler,
    ObjectFieldSelector, PodSpec, Probe, Volume,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use meitner_cells::{CODE_DIR, Design};
use meitner_resources::{CellSize, Environment, Sizing};
use meitner_wire::Sidecar;
use meitner_wire::door;

use super::claims::add_claim;
use super::merge::{MergeError, merge, replace_or_push};
use super::pod::{CellTemplate, PodInputs, escape_argument};
use super::size::requirements;
use super::variables::{add_variables, mount_in_container, sources_of_container};
use super::volumes::{Folder, Medium, add_mount, add_volume, mount_at};

/// Fission's CLI leaves the container of this name out of a function's log.
pub const SIDECAR: &str = "fetcher";
/// Far from the ports that images use.
pub const SIDECAR_LINK_PORT: u16 = 18000;
/// For the kubelet: `/ready`, and `/drained`, which answers when the last call has ended.
pub const SIDECAR_HOOK_PORT: u16 = 18001;
pub const BUILD_DIR: &str = "/packages";
const RUNTIME_PORT: u16 = 8888;
const ROOT: i64 = 0;
/// It holds an archive in memory.
const SIDECAR_SIZE: CellSize =
    CellSize { requested_millicores: 10, max_millicores: 500, requested_bytes: 16 << 20, max_bytes: 384 << 20 };

/// Through these folders the sidecar hands an image what Fission's fetcher would.
const BUILDER_FOLDERS: &[Folder] =
    &[Folder { name: "packages", path: BUILD_DIR, medium: Medium::Disk, max_bytes: 4 << 30 }];
const RUNTIME_FOLDERS: &[Folder] = &[
    Folder { name: "userfunc", path: "/userfunc", medium: Medium::Disk, max_bytes: 2 << 30 },
    Folder { name: "secrets", path: "/secrets", medium: Medium::Memory, max_bytes: 32 << 20 },
    Folder { name: "configmaps", path: "/configs", medium: Medium::Disk, max_bytes: 32 << 20 },
];
const POD_INFO_VOLUME: &str = "podinfo";

/// Where the image listens.
pub fn port_of(inputs: &PodInputs<'_>) -> u16 {
    match inputs.design {
        Design::Container(function) => function.spec.port().unwrap_or(RUNTIME_PORT),
        _ => RUNTIME_PORT,
    }
}

impl CellTemplate {
    pub(super) fn add_image_and_sidecar(&self, spec: &mut PodSpec, inputs: &PodInputs<'_>) -> Result<(), MergeError> {
        let mut image = self.image(inputs)?;
        let mut sidecar = self.sidecar(inputs);
        let has_environment = inputs.design.environment().is_some();
        if has_environment {
            let is_job = inputs.group.is_job();
            for folder in if is_job { BUILDER_FOLDERS } else { RUNTIME_FOLDERS } {
                add_volume(spec, folder.volume());
                add_mount(&mut image, folder.mount());
                add_mount(&mut sidecar, folder.mount());
            }
            if !is_job {
                add_volume(spec, pod_info_volume());
                add_mount(&mut image, mount_at(POD_INFO_VOLUME, "/etc/podinfo"));
            }
        }
        if let Design::Container(function) = inputs.design {
            mount_in_container(spec, &mut image, &function.spec);
        }
        spec.containers.extend([image, sidecar]);
        // As a first process a runtime would not end on SIGTERM. An image with its own code may need to be one.
        spec.share_process_namespace = Some(has_environment);
        Ok(())
    }

    /// For the job that copies a volume, which needs only the agent.
    pub(super) fn add_copier(&self, spec: &mut PodSpec, inputs: &PodInputs<'_>, volume: &str) {
        let mut container =
            Container { name: SIDECAR.into(), image: Some(self.sidecar_image.clone()), ..Container::default() };
        self.run_agent(&mut container, &["sidecar", "--job", "--copies-volume"], SIDECAR_SIZE);
        let staging = Folder { max_bytes: 1 << 45, ..BUILDER_FOLDERS[0] };
        add_volume(spec, staging.volume());
        add_mount(&mut container, staging.mount());
        add_claim(spec, &mut container, volume, inputs.demands);
        spec.containers.push(container);
        let security = spec.security_context.get_or_insert_default();
        security.run_as_user = Some(inputs.demands.user());
        security.run_as_group = Some(inputs.demands.user());
    }

    fn image(&self, inputs: &PodInputs<'_>) -> Result<Container, MergeError> {
        let is_job = inputs.group.is_job();
        let mut container = match inputs.design {
            Design::Environment(environment) if is_job => self.builder(environment),
            Design::Environment(environment) | Design::Function { environment, .. } => {
                Container { image: Some(environment.spec.runtime.image.clone()), ..Container::default() }
            }
            Design::Container(function) => {
                Container { env_from: Some(sources_of_container(&function.spec)), ..Container::default() }
            }
            Design::Plain => Container::default(),
        };
        container.image_pull_policy = Some("IfNotPresent".into());
        let overrides = inputs.overrides();
        for layer in overrides.layers() {
            merge(&mut container, layer)?;
        }
        if let Some(function) = inputs.design.function() {
            add_variables(&mut container, &function.spec);
        }
        container.name = if overrides.name == SIDECAR { "runtime" } else { overrides.name }.into();

        if !is_job {
            container.resources.get_or_insert_default().merge_from(requirements(image_sizing(inputs)));
            let drain = LifecycleHandler { http_get: Some(sidecar_hook("/drained")), ..LifecycleHandler::default() };
            container.lifecycle.get_or_insert_default().pre_stop.get_or_insert(drain);
            for variable in door_variables(inputs.design.environment()) {
                replace_or_push(container.env.get_or_insert_default(), variable, |variable| &variable.name);
            }
        }
        Ok(container)
    }

    fn builder(&self, environment: &Environment) -> Container {
        let variable = |(name, value): (&String, &String)| EnvVar {
            name: name.clone(),
            value: Some(value.clone()),
            value_from: None,
        };
        Container {
            image: environment.builder_image().map(Into::into),
            command: Some(vec!["/builder".into(), BUILD_DIR.into()]),
            env: Some(self.job_env.iter().map(variable).collect()),
            resources: Some(requirements(self.job_size.into())),
            ..Container::default()
        }
    }

    fn sidecar(&self, inputs: &PodInputs<'_>) -> Container {
        let is_job = inputs.group.is_job();
        let mut container =
            Container { name: SIDECAR.into(), image: Some(self.sidecar_image.clone()), ..Container::default() };
        if is_job {
            let size = CellSize { max_bytes: self.job_size.max_bytes / 2, ..SIDECAR_SIZE };
            self.run_agent(&mut container, &["sidecar", "--job"], size);
        } else {
            let settings = escape_argument(&serde_json::json!(sidecar_settings(inputs)).to_string());
            self.run_agent(&mut container, &["sidecar", "--beside", &settings], SIDECAR_SIZE);
        }
        if inputs.revision.is_some() {
            container.readiness_probe = Some(Probe {
                http_get: Some(sidecar_hook("/ready")),
                period_seconds: Some(1),
                timeout_seconds: Some(5),
                ..Probe::default()
            });
        }
        let pod_sets_user = inputs.demands.is_confined
            || inputs.overrides().podspec.is_some_and(|spec| spec.security_context.is_some());
        if !pod_sets_user {
            // It must be able to read what a builder has made, and a builder is root unless its pod says otherwise.
            let user = if is_job { inputs.demands.assigned_user.unwrap_or(ROOT) } else { inputs.demands.user() };
            container.security_context.get_or_insert_default().run_as_user = Some(user);
        }
        container
    }
}

/// An image that holds many functions gets none, because the door could not tell those apart.
fn door_variables(environment: Option<&Environment>) -> Vec<EnvVar> {
    let url = format!("http://127.0.0.1:{}", door::SIDECAR_PORT);
    let mut variables = vec![(door::URL_VARIABLE, url.clone()), (door::TOKEN_VARIABLE, door::SIDECAR_TOKEN.into())];
    match environment {
        Some(environment) if environment.spec.holds_many_functions() => variables.clear(),
        Some(_) => variables.extend([
            (door::FISSION_URL_VARIABLE, url),
            (door::FISSION_TOKEN_VARIABLE, format!("{CODE_DIR}/{}", door::FISSION_TOKEN_FILE)),
        ]),
        None => {}
    }
    variables
        .into_iter()
        .map(|(name, value)| EnvVar { name: name.into(), value: Some(value), value_from: None })
        .collect()
}

/// A pool's pods are made before their function is known, so only a Deployment's have the function's size.
fn image_sizing(inputs: &PodInputs<'_>) -> Sizing {
    match inputs.design {
        Design::Function { environment, .. } if !inputs.group.is_deployed() => {
            Design::Environment(environment.clone()).sizing()
        }
        design => design.sizing(),
    }
}

fn sidecar_settings(inputs: &PodInputs<'_>) -> Sidecar {
    let spec = inputs.design.environment().map(|environment| &environment.spec);
    Sidecar {
        port: port_of(inputs),
        version: spec.and_then(|spec| spec.version.try_into().ok()),
        keeps_archive: spec.is_some_and(|spec| spec.keeparchive == Some(true)),
        is_shared: inputs.group.function().is_none() && spec.is_some_and(|spec| spec.holds_many_functions()),
        pinned: inputs.revision.cloned(),
    }
}

fn sidecar_hook(path: &str) -> HTTPGetAction {
    HTTPGetAction {
        port: IntOrString::Int(SIDECAR_HOOK_PORT.into()),
        path: Some(path.into()),
        ..HTTPGetAction::default()
    }
}

/// The pod's name and namespace, as files.
fn pod_info_volume() -> Volume {
    let file = |field: &str| DownwardAPIVolumeFile {
        path: field.into(),
        field_ref: Some(ObjectFieldSelector { field_path: format!("metadata.{field}"), api_version: None }),
        ..DownwardAPIVolumeFile::default()
    };
    let files = vec![file("name"), file("namespace")];
    let source = DownwardAPIVolumeSource { items: Some(files), ..DownwardAPIVolumeSource::default() };
    Volume { name: POD_INFO_VOLUME.into(), downward_api: Some(source), ..Volume::default() }
}
