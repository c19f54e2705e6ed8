//! The few fields that the checks read of each kind of Kubernetes object. A field that is absent is empty.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde::de::IgnoredAny;

/// Declares structs that are read from camel-case JSON, with a default for each field.
macro_rules! views {
    ($($(#[$attribute:meta])* struct $name:ident { $($(#[$of_field:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$attribute])*
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {
            $($(#[$of_field])* pub $field: $type,)*
        }
    )*};
}

views! {
    struct Version { minor: String, }

    struct Metadata {
        name: String,
        namespace: String,
        labels: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
        deletion_timestamp: Option<String>,
    }
    /// An object of any kind.
    struct Named { metadata: Metadata, }

    struct Deployment { metadata: Metadata, spec: DeploymentSpec, status: DeploymentStatus, }
    struct DeploymentSpec { replicas: Option<u64>, template: PodTemplate, }
    struct DeploymentStatus { available_replicas: u64, updated_replicas: u64, }
    struct PodTemplate { metadata: Metadata, spec: PodSpec, }
    struct PodSpec { containers: Vec<Container>, volumes: Vec<Volume>, }
    struct Container { command: Vec<String>, env: Vec<Variable>, }
    struct Variable { name: String, value: String, }
    struct Volume { name: String, empty_dir: Option<IgnoredAny>, persistent_volume_claim: Option<Claim>, }
    struct Claim { claim_name: String, }

    struct Pod { status: PodStatus, }
    struct PodStatus { container_statuses: Vec<ContainerStatus>, }
    struct ContainerStatus { ready: bool, state: ContainerState, last_state: ContainerState, }
    struct ContainerState { terminated: Termination, }
    struct Termination { message: String, }

    /// A RoleBinding or a ClusterRoleBinding.
    struct Binding { metadata: Metadata, role_ref: RoleRef, subjects: Vec<Subject>, }
    struct RoleRef { kind: String, name: String, }
    struct Subject { kind: String, name: String, namespace: Option<String>, }

    struct WebhookConfiguration { webhooks: Vec<Webhook>, }
    struct Webhook { client_config: WebhookClient, namespace_selector: LabelSelector, }
    struct WebhookClient { ca_bundle: String, }

    /// What a node answers at `/configz`.
    struct NodeConfig { kubeletconfig: KubeletConfig, }
    struct KubeletConfig { pod_pids_limit: i64, }

    struct Crd { metadata: Metadata, spec: CrdSpec, }
    struct CrdSpec { names: CrdNames, versions: Vec<CrdVersion>, }
    struct CrdNames { kind: String, }
    struct CrdVersion { name: String, served: bool, schema: Validation, subresources: Subresources, }
    struct Subresources { status: Option<IgnoredAny>, }
    struct Validation {
        #[serde(rename = "openAPIV3Schema")]
        root: RootSchema,
    }
    struct RootSchema { properties: RootFields, }
    struct RootFields { spec: Schema, status: Option<IgnoredAny>, }
    struct Schema {
        properties: BTreeMap<String, IgnoredAny>,
        #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
        keeps_unknown_fields: bool,
    }
}

impl Metadata {
    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.get(name).map(String::as_str)
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations.get(name).map(String::as_str)
    }

    /// With its namespace, if it has one.
    pub fn full_name(&self) -> String {
        if self.namespace.is_empty() { self.name.clone() } else { format!("{}/{}", self.namespace, self.name) }
    }
}

impl Deployment {
    pub fn main_container(&self) -> Option<&Container> {
        self.spec.template.spec.containers.first()
    }

    /// Those of its main container.
    pub fn variables(&self) -> &[Variable] {
        self.main_container().map_or(&[], |container| &container.env)
    }
}
