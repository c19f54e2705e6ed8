//! The pod of a cell, in layers: what the tenant's objects set, which has passed the allowlist; then what the operator
//! sets; then what the platform needs.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::{
    Capabilities, Container, LocalObjectReference, PodSpec, PodTemplateSpec, ProjectedVolumeSource, SecurityContext,
    ServiceAccountTokenProjection, Toleration, Volume, VolumeMount, VolumeProjection,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use meitner_cells::{Design, Group};
use meitner_resources::{CellSize, DEFAULT_TIMEOUT_SECONDS, Language, ObjectMeta, Overrides, Quota};
use meitner_wire::Revision;

use super::harden::{Demands, harden};
use super::labels::{self, Labels};
use super::merge::{MergeError, merge, replace_or_push};
use super::size::requirements;
use super::volumes::{add_mount, add_volume, mount_at};

pub const ACCOUNT: &str = "fission-fetcher";
pub const JOB_ACCOUNT: &str = "fission-builder";
/// Not the API server's audience, so the token in a cell is of no use there.
pub const AUDIENCE: &str = "meitner-console";
pub const CONSOLE_TOKEN_FILE: &str = "/run/meitner/token";
/// Without it the cluster autoscaler keeps a node for any pod that has an `emptyDir`, or a controller that it does not know.
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const TOKEN_VOLUME: &str = "meitner-token";
/// How much longer than its longest call a pod may take to end.
const GRACE_SLACK_SECONDS: i64 = 5;

/// What the operator says of cells.
pub struct CellTemplate {
    pub images: BTreeMap<Language, String>,
    pub size: CellSize,
    /// Of a tenant that has none of its own.
    pub quota: Quota,
    pub job_images: BTreeMap<Language, String>,
    pub version_images: super::VersionImages,
    pub job_size: CellSize,
    pub job_timeout: Duration,
    /// The variables of builder images.
    pub job_env: BTreeMap<String, String>,
    /// The platform's own image.
    pub sidecar_image: String,
    pub pull_policy: String,
    /// The internal API, as `host:port`.
    pub console: String,
    /// Scheduling, a runtime class, pull secrets and the like.
    pub base: PodSpec,
    /// So that uninstalling takes the cells along.
    pub owner: OwnerReference,
}

/// What one pod is made from, besides the template.
pub struct PodInputs<'a> {
    pub group: &'a Group,
    pub design: &'a Design,
    /// What the pod of an image's Deployment loads.
    pub revision: Option<&'a Revision>,
    pub demands: Demands,
}

impl PodInputs<'_> {
    pub(super) fn overrides(&self) -> Overrides<'_> {
        match self.design {
            Design::Plain => Overrides::default(),
            Design::Container(function) => function.overrides(),
            Design::Environment(environment) | Design::Function { environment, .. } => {
                environment.overrides(self.group.is_job())
            }
        }
    }

    pub fn labels(&self) -> Labels {
        let mut all = Labels::new();
        if !self.demands.is_confined {
            let environment = self.design.environment().map(|environment| &environment.metadata);
            let function = self.design.function().map(|function| &function.metadata);
            all.extend(environment.into_iter().chain(function).flat_map(labels::inherited));
        }
        all.extend(labels::of_group(self.group, self.design));
        all
    }

    pub(super) fn annotations(&self) -> Labels {
        let mut all = Labels::from([(SAFE_TO_EVICT.into(), "true".into())]);
        if let Some(environment) = self.design.environment().filter(|_| !self.demands.is_confined) {
            all.extend(labels::annotations(&environment.metadata));
        }
        all
    }

    fn longest_call(&self) -> Duration {
        let usual = Duration::from_secs(DEFAULT_TIMEOUT_SECONDS.into());
        self.design.function().map_or(usual, |function| function.spec.longest_call())
    }
}

impl CellTemplate {
    pub(crate) fn pod(&self, inputs: &PodInputs<'_>) -> Result<PodTemplateSpec, super::PodError> {
        let overrides = inputs.overrides();
        let mut spec = self.base_spec(overrides.podspec, inputs.demands.is_confined)?;
        let mut extra_containers = std::mem::take(&mut spec.containers);
        add_common_fields(&mut spec, inputs);
        match (inputs.group.language(), inputs.group.copied_volume()) {
            (Some(language), _) => self.add_built_in(&mut spec, inputs, language)?,
            (None, Some(volume)) => self.add_copier(&mut spec, inputs, volume),
            (None, None) => self.add_image_and_sidecar(&mut spec, inputs)?,
        }

        // They come after the platform's own, which `kubectl logs` then picks, and cannot take those names.
        let is_taken = |name: &str| name == overrides.name || spec.containers.iter().any(|own| own.name == name);
        extra_containers.retain(|container| !is_taken(&container.name));
        spec.containers.extend(extra_containers);
        harden(&mut spec, inputs.demands);

        let metadata = ObjectMeta {
            labels: Some(inputs.labels()),
            annotations: Some(inputs.annotations()),
            ..ObjectMeta::default()
        };
        Ok(PodTemplateSpec { metadata: Some(metadata), spec: Some(spec) })
    }

    /// `kubectl drain` evicts only the pods that declare a controller.
    pub(super) fn controlling_owner(&self) -> OwnerReference {
        OwnerReference { controller: Some(true), ..self.owner.clone() }
    }

    /// What a tenant sets of a pod, overridden by what the operator sets.
    pub(crate) fn base_spec(&self, of_tenant: Option<&PodSpec>, is_confined: bool) -> Result<PodSpec, MergeError> {
        let mut spec = PodSpec { enable_service_links: Some(false), ..PodSpec::default() };
        match of_tenant {
            Some(of_tenant) if is_confined => merge(&mut spec, &without_scheduling(of_tenant))?,
            Some(of_tenant) => merge(&mut spec, of_tenant)?,
            None => {}
        }
        merge(&mut spec, &self.base)?;
        Ok(spec)
    }

    /// Gives a container what the agent has in every pod.
    pub(super) fn run_agent(&self, container: &mut Container, arguments: &[&str], size: CellSize) {
        let memory = size.max_bytes.to_string();
        let common = ["--console", &self.console, "--memory", &memory];
        container.args = Some(arguments.iter().chain(&common).map(ToString::to_string).collect());
        container.image_pull_policy = Some(self.pull_policy.clone());
        container.resources = Some(requirements(size.into()));
        container.security_context = Some(SecurityContext {
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { add: None, drop: Some(vec!["ALL".into()]) }),
            ..SecurityContext::default()
        });
        let (token_folder, _) = token_folder_and_file();
        add_mount(container, VolumeMount { read_only: Some(true), ..mount_at(TOKEN_VOLUME, token_folder) });
    }
}

/// A confined tenant has no say in where its pods run.
fn without_scheduling(spec: &PodSpec) -> PodSpec {
    PodSpec {
        affinity: None,
        node_selector: None,
        priority_class_name: None,
        runtime_class_name: None,
        scheduler_name: None,
        tolerations: None,
        topology_spread_constraints: None,
        ..spec.clone()
    }
}

/// What the pod of every kind of cell has.
pub(super) fn add_common_fields(spec: &mut PodSpec, inputs: &PodInputs<'_>) {
    spec.service_account_name = Some(if inputs.group.is_job() { JOB_ACCOUNT } else { ACCOUNT }.into());
    spec.service_account = None;
    spec.restart_policy = Some(if inputs.group.is_deployed() { "Always" } else { "Never" }.into());
    allow_to_finish(spec, inputs.longest_call());

    let pull_secrets = spec.image_pull_secrets.get_or_insert_default();
    let of_environment = inputs.design.environment().and_then(|environment| environment.spec.imagepullsecret.clone());
    if let Some(name) = of_environment.filter(|name| !name.is_empty()) {
        replace_or_push(pull_secrets, LocalObjectReference { name }, |secret| &secret.name);
    }
    add_volume(spec, token_volume());
}

/// A pod ends as soon as its work has, so a long grace holds nothing up in vain.
pub(super) fn allow_to_finish(spec: &mut PodSpec, work: Duration) {
    let least_grace = work.as_secs() as i64 + GRACE_SLACK_SECONDS;
    spec.termination_grace_period_seconds = spec.termination_grace_period_seconds.max(Some(least_grace));
}

/// A pod that is given to a node just after that was lost never starts and never fails. By default it would hold its
/// group's calls up for five minutes.
pub(super) fn leave_a_lost_node(spec: &mut PodSpec) {
    let tolerations = spec.tolerations.get_or_insert_default();
    for taint in ["node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"] {
        if !tolerations.iter().any(|toleration| toleration.key.as_deref() == Some(taint)) {
            tolerations.push(Toleration {
                key: Some(taint.into()),
                operator: Some("Exists".into()),
                effect: Some("NoExecute".into()),
                toleration_seconds: Some(0),
                value: None,
            });
        }
    }
}

fn token_folder_and_file() -> (&'static str, &'static str) {
    CONSOLE_TOKEN_FILE.rsplit_once('/').unwrap_or_default()
}

/// The token with which the agent proves to the console whose cell it is.
fn token_volume() -> Volume {
    let (_, file) = token_folder_and_file();
    let token =
        ServiceAccountTokenProjection { audience: Some(AUDIENCE.into()), path: file.into(), expiration_seconds: None };
    let source = VolumeProjection { service_account_token: Some(token), ..VolumeProjection::default() };
    let projected = ProjectedVolumeSource { sources: Some(vec![source]), ..ProjectedVolumeSource::default() };
    Volume { name: TOKEN_VOLUME.into(), projected: Some(projected), ..Volume::default() }
}

/// Kubernetes would read `$(NAME)` in an argument as a variable.
pub(super) fn escape_argument(argument: &str) -> String {
    argument.replace('$', "$$")
}
