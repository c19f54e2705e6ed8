use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::autoscaling::v2::{HorizontalPodAutoscalerBehavior, MetricSpec};
use k8s_openapi::api::core::v1::{PodSpec, ResourceRequirements};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::object::{Embedded, resource};
use crate::{
    FunctionStatus, InvocationConfig, Mount, Object, Overrides, ProvisionedConcurrency, Reference, StateConfig,
    Streaming, ToolConfig, Variable, VariablesFrom, annotations, given,
};

pub const DEFAULT_TIMEOUT_SECONDS: u32 = 60;
/// Longer timeouts are cut to this.
pub const MAX_TIMEOUT_SECONDS: u32 = 24 * 60 * 60;

resource! {
    /// A package's entry point, and how to run it.
    Function, "functions", FunctionSpec, FunctionStatus
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FunctionSpec {
    pub environment: Reference,
    pub package: FunctionPackage,
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub secrets: Option<Vec<Mount>>,
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub configmaps: Option<Vec<Mount>>,
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub env: Option<Vec<Variable>>,
    /// A later one wins over an earlier one, and `env` over them all.
    pub env_from: Option<Vec<VariablesFrom>>,
    #[schemars(with = "Option<Embedded>")]
    pub resources: Option<ResourceRequirements>,
    /// In seconds. 0 means 60.
    pub function_timeout: Option<i64>,
    /// Seconds until an idle instance is stopped.
    pub idletimeout: Option<i64>,
    /// The most instances. 0 means 500.
    pub concurrency: Option<i64>,
    /// The most calls that one instance runs at once. 0 means 1.
    pub requests_per_pod: Option<i64>,
    /// Use a new instance, with new files, for each call.
    pub once_only: Option<bool>,
    pub retain_pods: Option<i64>,
    pub provisioned_concurrency: Option<Box<ProvisionedConcurrency>>,
    /// Replaces `functionTimeout` with limits for long responses.
    pub streaming: Option<Box<Streaming>>,
    /// Has no effect: every deploy that loads becomes a version.
    #[schemars(with = "Option<Embedded>")]
    pub versioning: Option<Box<serde_json::Value>>,
    /// For asynchronous calls.
    pub invocation: Option<Box<InvocationConfig>>,
    pub state: Option<Box<StateConfig>>,
    /// Makes it a tool for agents.
    pub tool: Option<Box<ToolConfig>>,
    #[schemars(with = "Option<Embedded>")]
    pub podspec: Option<Box<PodSpec>>,
    #[serde(rename = "InvokeStrategy")]
    pub invoke_strategy: InvokeStrategy,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FunctionPackage {
    pub packageref: Option<PackageReference>,
    /// The entry point.
    pub function_name: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PackageReference {
    pub name: Option<String>,
    pub namespace: Option<String>,
    /// Only signals a change: the live Package is what runs.
    pub resourceversion: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct InvokeStrategy {
    /// `execution`.
    pub strategy_type: Option<String>,
    pub execution_strategy: Option<ExecutionStrategy>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ExecutionStrategy {
    /// `poolmgr`, `newdeploy` or `container`.
    pub executor_type: Option<String>,
    pub min_scale: Option<i64>,
    pub max_scale: Option<i64>,
    #[serde(rename = "TargetCPUPercent")]
    pub target_cpu_percent: Option<i64>,
    /// In seconds.
    pub specialization_timeout: Option<i64>,
    #[serde(rename = "hpaMetrics")]
    #[schemars(with = "Option<Vec<Embedded>>")]
    pub hpa_metrics: Option<Vec<MetricSpec>>,
    #[serde(rename = "hpaBehavior")]
    #[schemars(with = "Option<Embedded>")]
    pub hpa_behavior: Option<Box<HorizontalPodAutoscalerBehavior>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Executor {
    #[default]
    Pool,
    NewDeploy,
    Container,
}

impl Executor {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pool => "poolmgr",
            Self::NewDeploy => "newdeploy",
            Self::Container => "container",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Pool, Self::NewDeploy, Self::Container].into_iter().find(|executor| executor.name() == name)
    }
}

impl PackageReference {
    pub fn to(package: &crate::Package) -> Self {
        Self {
            name: Some(package.name().into()),
            namespace: Some(package.namespace().into()),
            resourceversion: package.metadata.resource_version.clone(),
        }
    }
}

pub(crate) fn positive(field: Option<i64>, default: u32) -> u32 {
    field.filter(|&number| number > 0).map_or(default, |number| number.try_into().unwrap_or(u32::MAX))
}

impl FunctionSpec {
    pub fn package_name(&self) -> &str {
        self.package.packageref.as_ref().and_then(|reference| given(&reference.name)).unwrap_or_default()
    }

    pub fn entrypoint(&self) -> Option<&str> {
        given(&self.package.function_name)
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(positive(self.function_timeout, DEFAULT_TIMEOUT_SECONDS).min(MAX_TIMEOUT_SECONDS).into())
    }

    /// `None` leaves it to the operator's default. An explicit 0 is honoured.
    pub fn idle_timeout(&self) -> Option<Duration> {
        self.idletimeout.and_then(|seconds| seconds.try_into().ok()).map(Duration::from_secs)
    }

    pub fn max_instances(&self) -> u32 {
        positive(self.concurrency, 500)
    }

    pub fn calls_per_instance(&self) -> u32 {
        positive(self.requests_per_pod, 1)
    }

    pub fn strategy(&self) -> Option<&ExecutionStrategy> {
        self.invoke_strategy.execution_strategy.as_ref()
    }

    pub fn executor(&self) -> Executor {
        self.strategy().and_then(|strategy| Executor::named(given(&strategy.executor_type)?)).unwrap_or_default()
    }

    pub fn min_scale(&self) -> u32 {
        positive(self.strategy().and_then(|strategy| strategy.min_scale), 0)
    }

    pub fn max_scale(&self) -> u32 {
        positive(self.strategy().and_then(|strategy| strategy.max_scale), 1).max(self.min_scale())
    }

    pub fn retained(&self) -> u32 {
        positive(self.retain_pods, 0)
    }

    /// How long an image may take to load the function.
    pub fn specialization_timeout(&self) -> Duration {
        let seconds = positive(self.strategy().and_then(|strategy| strategy.specialization_timeout), 0);
        Duration::from_secs(seconds.clamp(120, 3600).into())
    }

    /// The port of a `container` function.
    pub fn port(&self) -> Option<u16> {
        let port = self.podspec.as_ref()?.containers.first()?.ports.as_ref()?.first()?.container_port;
        port.try_into().ok().filter(|&port| port > 0)
    }
}

impl Function {
    /// The pod of a `container` function.
    pub fn overrides(&self) -> Overrides<'_> {
        let podspec = self.spec.podspec.as_deref();
        let name = podspec.and_then(|podspec| podspec.containers.first()).map_or("", |container| &container.name);
        Overrides { name, container: None, podspec }
    }

    /// The variables in its annotation, which the console and `meitner deploy` set.
    pub fn env(&self) -> Result<BTreeMap<String, String>, serde_json::Error> {
        self.annotation(annotations::ENV).map_or(Ok(BTreeMap::new()), serde_json::from_str)
    }

    pub fn set_env(&mut self, env: &BTreeMap<String, String>) {
        self.set_annotation(annotations::ENV, (!env.is_empty()).then(|| serde_json::json!(env).to_string()));
    }

    pub fn expires_at(&self) -> Option<jiff::Timestamp> {
        self.annotation(annotations::EXPIRES_AT)?.parse().ok()
    }
}
