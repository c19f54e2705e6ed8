use meitner_resources::{Environment, Executor, FunctionSpec, Language, Object, annotations};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::secrets_of;

/// Cells that can stand in for each other: those of one environment, of one function, or of one job.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Group {
    pub namespace: String,
    pub tenant_uid: String,
    pub kind: GroupKind,
}

/// The workload that a group's cells run.
///
/// An `edition` is a fingerprint of what the cells are made from. When it changes there is a new group, and the old
/// one's cells are stopped. Running pods carry it as a label, so a release that computed it differently would replace
/// them all.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GroupKind {
    /// Cells of a built-in runtime, for many functions. This is the usual kind.
    Shared {
        environment: String,
        language: Language,
        /// The [set](secrets_of) that all of its functions name, where a cell cannot keep them apart.
        secrets: Option<String>,
        /// `None` if the Environment does not change the platform's pod.
        edition: Option<String>,
    },
    /// Cells of a built-in runtime, for one function.
    Dedicated { environment: String, language: Language, function: String, edition: String },
    /// Warm cells of a tenant's image, which wait to be claimed. If the image holds many functions, they serve those.
    Pool { environment: String, edition: String },
    /// Cells of a tenant's image that one function has taken from the pool.
    Claimed { environment: String, function: String, edition: String },
    /// The Deployment of a `newdeploy` function on a built-in runtime.
    Deployment { environment: String, language: Language, function: String, edition: String },
    /// The Deployment of a `newdeploy` function on a tenant's image.
    ImageDeployment { environment: String, function: String, edition: String },
    /// The Deployment of a `container` function, whose image brings its code.
    Container { function: String, edition: String },
    /// One cell, for one job.
    Job { id: String, kind: JobKind },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    /// A build by the built-in builder of a language.
    Build { environment: String, language: Language },
    /// A build by the Environment's own builder image.
    ImageBuild { environment: String },
    /// A syntax check.
    Check { language: Language },
    /// A copy of a volume, out or in.
    Volume { name: String },
}

/// Short enough for a label, and the same in every role.
pub fn fingerprint(value: &impl Serialize) -> String {
    hex::encode(&Sha256::digest(serde_json::json!(value).to_string())[..10])
}

impl GroupKind {
    /// The cells that this function shares with others of its environment, or the pool of the environment's image.
    pub fn shared_by(environment: &Environment, spec: &FunctionSpec) -> Self {
        let Some(language) = environment.language() else { return Self::pool_of(environment) };
        let is_split = environment.annotation(annotations::SPLIT_BY_SECRETS) == Some("true");
        Self::Shared {
            environment: environment.name().into(),
            language,
            secrets: is_split.then(|| secrets_of(spec)),
            edition: built_in_edition(environment),
        }
    }

    /// For an environment that runs a tenant's image.
    pub fn pool_of(environment: &Environment) -> Self {
        Self::Pool { environment: environment.name().into(), edition: image_edition(environment) }
    }
}

/// Of what an Environment changes in the pod of a built-in runtime.
pub(crate) fn built_in_edition(environment: &Environment) -> Option<String> {
    let spec = &environment.spec;
    let has_overrides = spec.runtime.container.is_some() || spec.runtime.podspec.is_some();
    let of_overrides =
        has_overrides.then(|| fingerprint(&(&spec.runtime.container, &spec.runtime.podspec, &spec.imagepullsecret)));
    match environment.language_version() {
        Some(line) => Some(fingerprint(&(of_overrides, line))),
        None => of_overrides,
    }
}

/// Of all that an Environment says about the pod of its image.
pub(crate) fn image_edition(environment: &Environment) -> String {
    let spec = &environment.spec;
    let loading = (spec.version, spec.keeparchive, spec.holds_many_functions());
    fingerprint(&(&spec.runtime, &spec.imagepullsecret, &spec.resources, loading))
}

impl Group {
    pub fn new(namespace: &str, tenant_uid: &str, kind: GroupKind) -> Self {
        Self { namespace: namespace.into(), tenant_uid: tenant_uid.into(), kind }
    }

    /// `None` for a container, and for a check.
    pub fn environment(&self) -> Option<&str> {
        match &self.kind {
            GroupKind::Shared { environment, .. }
            | GroupKind::Dedicated { environment, .. }
            | GroupKind::Pool { environment, .. }
            | GroupKind::Claimed { environment, .. }
            | GroupKind::Deployment { environment, .. }
            | GroupKind::ImageDeployment { environment, .. }
            | GroupKind::Job {
                kind: JobKind::Build { environment, .. } | JobKind::ImageBuild { environment }, ..
            } => Some(environment),
            GroupKind::Container { .. }
            | GroupKind::Job { kind: JobKind::Check { .. } | JobKind::Volume { .. }, .. } => None,
        }
    }

    /// `None` for a tenant's own image, which has the agent as its sidecar, and for the copy of a volume.
    pub fn language(&self) -> Option<Language> {
        match &self.kind {
            GroupKind::Shared { language, .. }
            | GroupKind::Dedicated { language, .. }
            | GroupKind::Deployment { language, .. }
            | GroupKind::Job { kind: JobKind::Build { language, .. } | JobKind::Check { language }, .. } => {
                Some(*language)
            }
            GroupKind::Pool { .. }
            | GroupKind::Claimed { .. }
            | GroupKind::ImageDeployment { .. }
            | GroupKind::Container { .. }
            | GroupKind::Job { kind: JobKind::ImageBuild { .. } | JobKind::Volume { .. }, .. } => None,
        }
    }

    /// The function that has these cells to itself.
    pub fn function(&self) -> Option<&str> {
        match &self.kind {
            GroupKind::Dedicated { function, .. }
            | GroupKind::Claimed { function, .. }
            | GroupKind::Deployment { function, .. }
            | GroupKind::ImageDeployment { function, .. }
            | GroupKind::Container { function, .. } => Some(function),
            GroupKind::Shared { .. } | GroupKind::Pool { .. } | GroupKind::Job { .. } => None,
        }
    }

    /// Fission's name for what keeps its cells.
    pub fn executor(&self) -> Executor {
        match self.kind {
            GroupKind::Deployment { .. } | GroupKind::ImageDeployment { .. } => Executor::NewDeploy,
            GroupKind::Container { .. } => Executor::Container,
            GroupKind::Shared { .. }
            | GroupKind::Dedicated { .. }
            | GroupKind::Pool { .. }
            | GroupKind::Claimed { .. }
            | GroupKind::Job { .. } => Executor::Pool,
        }
    }

    /// Whether a Deployment keeps its cells.
    pub fn is_deployed(&self) -> bool {
        self.executor() != Executor::Pool
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.kind, GroupKind::Shared { .. })
    }

    pub fn is_claimed(&self) -> bool {
        matches!(self.kind, GroupKind::Claimed { .. })
    }

    pub fn is_job(&self) -> bool {
        matches!(self.kind, GroupKind::Job { .. })
    }

    /// The volume that its job copies.
    pub fn copied_volume(&self) -> Option<&str> {
        match &self.kind {
            GroupKind::Job { kind: JobKind::Volume { name }, .. } => Some(name),
            _ => None,
        }
    }

    /// Whether only the agent keeps its functions from each other's secrets.
    pub fn needs_landlock(&self) -> bool {
        matches!(self.kind, GroupKind::Shared { secrets: None, .. })
    }
}
