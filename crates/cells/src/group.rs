use meitner_resources::{Environment, Executor, FunctionSpec, Language, Object, annotations};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::secrets_of;

/// Cells that can stand in for each other: those of one environment, of one function, or of one job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Group {
    pub namespace: String,
    pub tenant_uid: String,
    /// Empty for a container, and for a check.
    pub environment: String,
    /// `None` for a tenant's own image, with the agent as its sidecar.
    pub language: Option<Language>,
    /// Its one cell has the tools to run a build or a check.
    #[serde(default)]
    pub is_job: bool,
    /// The function that has these cells to itself.
    #[serde(default)]
    pub function: Option<String>,
    /// The [set](secrets_of) that all of its functions name, where a cell cannot keep them apart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secrets: Option<String>,
    /// A Deployment keeps the cells of any but the default.
    #[serde(default)]
    pub executor: Executor,
    /// It changes when the cells must be replaced. Each job has its own.
    #[serde(default)]
    pub edition: String,
}

/// Short enough for a label, and the same in every role.
pub fn fingerprint(value: &impl Serialize) -> String {
    hex::encode(&Sha256::digest(serde_json::json!(value).to_string())[..10])
}

impl Group {
    /// The cells that an environment's functions share, or the pool of its image.
    pub fn of_environment(tenant_uid: &str, environment: &Environment) -> Self {
        let (spec, language) = (&environment.spec, environment.language());
        let (runtime, pull_secret) = (&spec.runtime, &spec.imagepullsecret);
        let edition = match language {
            Some(_) if runtime.container.is_none() && runtime.podspec.is_none() => String::new(),
            Some(_) => fingerprint(&(&runtime.container, &runtime.podspec, pull_secret)),
            None => {
                let loading = (spec.version, spec.keeparchive, spec.holds_many_functions());
                fingerprint(&(runtime, pull_secret, &spec.resources, loading))
            }
        };
        let (namespace, name) = (environment.namespace().into(), environment.name().into());
        Self { namespace, tenant_uid: tenant_uid.into(), environment: name, language, edition, ..Self::default() }
    }

    /// The cells that this function shares with others of its environment.
    pub fn shared_by(tenant_uid: &str, environment: &Environment, spec: &FunctionSpec) -> Self {
        let is_split =
            environment.language().is_some() && environment.annotation(annotations::SPLIT_BY_SECRETS) == Some("true");
        Self { secrets: is_split.then(|| secrets_of(spec)), ..Self::of_environment(tenant_uid, environment) }
    }

    /// Whether only the agent keeps its functions from each other's secrets.
    pub fn needs_landlock(&self) -> bool {
        self.is_shared() && self.secrets.is_none()
    }

    pub fn is_deployed(&self) -> bool {
        self.executor != Executor::Pool
    }

    /// Whether its cells are taken from an image's pool.
    pub fn is_claimed(&self) -> bool {
        self.language.is_none() && self.function.is_some() && !self.is_deployed()
    }

    /// Whether its cells are the platform's usual ones, which serve many functions.
    pub fn is_shared(&self) -> bool {
        self.language.is_some() && self.function.is_none() && !self.is_job
    }
}
