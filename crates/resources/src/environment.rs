use k8s_openapi::api::core::v1::{Container, PodSpec, ResourceRequirements};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::Language;
use crate::object::{Embedded, resource};

resource! {
    /// A language runtime, and optionally its builder.
    Environment, "environments", EnvironmentSpec
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentSpec {
    /// The version of the protocol that the image speaks: 1, 2 or 3.
    pub version: i64,
    pub runtime: Runtime,
    pub builder: Option<Builder>,
    /// Above 0, a cell is kept for as long as a function uses the environment.
    pub poolsize: Option<i64>,
    #[schemars(with = "Option<Embedded>")]
    pub resources: Option<ResourceRequirements>,
    /// In seconds.
    pub termination_grace_period: Option<i64>,
    /// Hand the zip over without unpacking it.
    pub keeparchive: Option<bool>,
    pub imagepullsecret: Option<String>,
    /// `single` or `infinite`.
    pub allowed_functions_per_container: Option<String>,
    pub allow_access_to_external_network: Option<bool>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Runtime {
    /// `meitner/<language>` names a built-in runtime.
    pub image: String,
    #[schemars(with = "Option<Embedded>")]
    pub container: Option<Box<Container>>,
    #[schemars(with = "Option<Embedded>")]
    pub podspec: Option<Box<PodSpec>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Builder {
    pub image: Option<String>,
    pub command: Option<String>,
    #[schemars(with = "Option<Embedded>")]
    pub container: Option<Box<Container>>,
    #[schemars(with = "Option<Embedded>")]
    pub podspec: Option<Box<PodSpec>>,
}

impl EnvironmentSpec {
    /// The language, if the image is a built-in runtime.
    pub fn language(&self) -> Option<Language> {
        Language::of_image(&self.runtime.image)
    }

    pub fn keeps_a_cell(&self) -> bool {
        // Before version 3 the pool has a fixed size.
        self.version < 3 || self.poolsize.unwrap_or(0) > 0
    }
}
