use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, PodSpec, ResourceRequirements};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::object::{Embedded, resource};
use crate::{Health, Language, Object, annotations, given};

resource! {
    /// A language runtime, and optionally its builder.
    Environment, "environments", EnvironmentSpec, Health
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentSpec {
    /// The version of the protocol that the image speaks: 1, 2 or 3.
    pub version: i64,
    pub runtime: Runtime,
    pub builder: Option<Builder>,
    /// Warm pods, for as long as a function uses the environment. A built-in runtime needs at most one.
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

impl Environment {
    /// The built-in runtime that its image stands for. Without one, the image itself is run.
    pub fn language(&self) -> Option<Language> {
        Language::of_image(&self.spec.runtime.image).filter(|_| self.annotation(annotations::RUN_IMAGE) != Some("true"))
    }

    /// The release line of its built-in runtime. `None` is the operator's default.
    pub fn language_version(&self) -> Option<&str> {
        self.annotation(annotations::LANGUAGE_VERSION).filter(|line| !line.is_empty())
    }

    /// Whether its handlers were written for Fission's FastAPI image, which calls them in a way of its own.
    pub fn is_for_fastapi(&self) -> bool {
        self.spec.runtime.image.contains("/python-fastapi-env")
    }

    /// The image that builds its packages, unless a built-in builder does.
    pub fn builder_image(&self) -> Option<&str> {
        let image = given(&self.spec.builder.as_ref()?.image).filter(|_| self.spec.version > 1)?;
        let is_built_in = self.language().is_some_and(|language| Language::of_builder_image(image) == Some(language));
        (!is_built_in).then_some(image)
    }

    /// What it changes in the pod of a cell, or of a build.
    pub fn overrides(&self, for_builds: bool) -> Overrides<'_> {
        if for_builds {
            let builder = self.spec.builder.as_ref();
            let container = builder.and_then(|builder| builder.container.as_deref());
            let podspec = builder.and_then(|builder| builder.podspec.as_deref());
            Overrides::new("builder", container, podspec)
        } else {
            let runtime = &self.spec.runtime;
            Overrides::new(self.name(), runtime.container.as_deref(), runtime.podspec.as_deref())
        }
    }
}

impl EnvironmentSpec {
    /// How many warm pods an image gets.
    pub fn pool_size(&self) -> usize {
        match self.version {
            _ if self.holds_many_functions() => 1,
            ..3 => 3,
            _ => self.poolsize.and_then(|size| size.try_into().ok()).unwrap_or(0),
        }
    }

    pub fn holds_many_functions(&self) -> bool {
        given(&self.allowed_functions_per_container) == Some("infinite")
    }
}

/// What a tenant changes in a pod.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Overrides<'a> {
    /// The name of the container that runs the code.
    pub name: &'a str,
    pub container: Option<&'a Container>,
    pub podspec: Option<&'a PodSpec>,
}

impl<'a> Overrides<'a> {
    fn new(default_name: &'a str, container: Option<&'a Container>, podspec: Option<&'a PodSpec>) -> Self {
        let name = container.map(|container| container.name.as_str()).filter(|name| !name.is_empty());
        Self { name: name.unwrap_or(default_name), container, podspec }
    }

    /// The overrides of the container that runs the code. A later one wins over an earlier one.
    pub fn layers(self) -> impl Iterator<Item = &'a Container> {
        let listed = self.podspec.into_iter().flat_map(|podspec| &podspec.containers);
        self.container.into_iter().chain(listed.filter(move |container| container.name == self.name))
    }

    /// The variables that are written out. They apply even where there are no pods.
    pub fn variables(self) -> BTreeMap<String, String> {
        let variables = self.layers().flat_map(|container| container.env.iter().flatten());
        variables.filter_map(|variable| Some((variable.name.clone(), variable.value.clone()?))).collect()
    }
}
