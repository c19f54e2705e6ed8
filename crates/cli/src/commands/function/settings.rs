//! The flags that describe a function, on creating and on changing it.

use clap::Args;
use k8s_openapi::api::autoscaling::v2::{MetricSpec, MetricTarget, ResourceMetricSource};
use meitner_resources::{
    ConfigMap, Destination, ExecutionStrategy, Executor, Function, FunctionSpec, InvocationConfig, Mount, Object,
    RetryPolicy, Secret,
};

use super::keeping::{Provisioning, Streaming};
use super::variables::Variables;
use crate::commands::common::set;
use crate::commands::features::Features;
use crate::commands::flags::{Metadata, Resources};
use crate::commands::target::warn_if_missing;
use crate::connection::Connection;
use crate::{Result, fail};

const SPECIALIZATION_SECONDS: i64 = 120;

/// What a new function has before any flag applies.
pub fn defaults(executor: Executor) -> FunctionSpec {
    let mut spec = FunctionSpec { function_timeout: Some(60), idletimeout: Some(120), ..FunctionSpec::default() };
    if executor != Executor::Container {
        spec.concurrency = Some(500);
        spec.requests_per_pod = Some(1);
    }
    spec.invoke_strategy.strategy_type = Some("execution".into());
    strategy(&mut spec).specialization_timeout = Some(SPECIALIZATION_SECONDS);
    switch(&mut spec, executor);
    spec
}

fn strategy(spec: &mut FunctionSpec) -> &mut ExecutionStrategy {
    spec.invoke_strategy.execution_strategy.get_or_insert_default()
}

fn switch(spec: &mut FunctionSpec, executor: Executor) {
    let scale = if executor == Executor::Pool { Some(0) } else { Some(1) };
    let strategy = strategy(spec);
    *strategy = ExecutionStrategy {
        executor_type: Some(executor.name().into()),
        min_scale: scale,
        max_scale: scale,
        specialization_timeout: strategy.specialization_timeout,
        ..ExecutionStrategy::default()
    };
}

// For a function that runs a package.
#[derive(Args)]
pub struct Running {
    /// What to call in the package, such as main.main [default: the language's]
    #[arg(long, visible_alias = "entry")]
    entrypoint: Option<String>,
    /// poolmgr shares the environment's cells; newdeploy has its own [default: poolmgr]
    #[arg(long, value_name = "TYPE", value_parser = ["poolmgr", "newdeploy"], hide_possible_values = true)]
    executortype: Option<String>,
    /// How long an image may take to load it [default: 120, which is the least]
    #[arg(long, visible_alias = "st", value_name = "SECONDS", value_parser = clap::value_parser!(i64).range(SPECIALIZATION_SECONDS..))]
    specializationtimeout: Option<i64>,
    /// The most instances [default: 500]
    #[arg(long, visible_alias = "con", value_name = "COUNT", value_parser = clap::value_parser!(i64).range(0..))]
    concurrency: Option<i64>,
    /// The most calls that one instance runs at once [default: 1]
    #[arg(long, visible_alias = "rpp", value_name = "COUNT", value_parser = clap::value_parser!(i64).range(0..))]
    requestsperpod: Option<i64>,
    /// Use a new instance for each call
    #[arg(long, visible_alias = "yolo", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    onceonly: Option<bool>,
    /// Idle instances to keep [default: 0]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(i64).range(0..))]
    retainpods: Option<i64>,
}

impl Running {
    pub fn apply(&self, spec: &mut FunctionSpec) {
        if let Some(executor) = self.executortype.as_deref().and_then(Executor::named)
            && executor != spec.executor()
        {
            switch(spec, executor);
        }
        set(&mut spec.package.function_name, &self.entrypoint);
        set(&mut strategy(spec).specialization_timeout, &self.specializationtimeout);
        set(&mut spec.concurrency, &self.concurrency);
        set(&mut spec.requests_per_pod, &self.requestsperpod);
        set(&mut spec.once_only, &self.onceonly);
        set(&mut spec.retain_pods, &self.retainpods);
    }
}

// For any function.
#[derive(Args)]
pub struct Tuning {
    /// How long a call may take [default: 60]
    #[arg(long, visible_alias = "ft", value_name = "SECONDS", value_parser = clap::value_parser!(i64).range(1..))]
    fntimeout: Option<i64>,
    /// How long an instance may be idle [default: 120]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(i64).range(0..))]
    idletimeout: Option<i64>,
    /// A Secret that it may read. Together they replace the list, which '' empties
    #[arg(long, value_name = "NAME")]
    secret: Vec<String>,
    /// The same for a ConfigMap
    #[arg(long, value_name = "NAME")]
    configmap: Vec<String>,
    #[command(flatten)]
    variables: Variables,
    #[command(flatten)]
    scale: Scale,
    #[command(flatten)]
    provisioning: Provisioning,
    #[command(flatten)]
    streaming: Streaming,
    #[command(flatten)]
    retries: Retries,
    #[command(flatten)]
    features: Features,
    #[command(flatten)]
    resources: Resources,
    #[command(flatten)]
    metadata: Metadata,
}

impl Tuning {
    pub fn apply(&self, function: &mut Function) -> Result<()> {
        let namespace = function.namespace().to_owned();
        let spec = &mut function.spec;
        set(&mut spec.function_timeout, &self.fntimeout);
        set(&mut spec.idletimeout, &self.idletimeout);
        for (field, names) in [(&mut spec.secrets, &self.secret), (&mut spec.configmaps, &self.configmap)] {
            if !names.is_empty() {
                Mount::replace(field, &namespace, given(names));
            }
        }
        self.scale.apply(spec)?;
        self.provisioning.apply(spec)?;
        self.streaming.apply(spec);
        self.retries.apply(spec);
        self.resources.apply(&mut spec.resources)?;
        self.variables.apply(function)?;
        self.features.apply(function)?;
        self.metadata.apply(&mut function.metadata)
    }

    pub async fn warn_of_missing(&self, connection: Option<&Connection>) {
        let Some(connection) = connection else { return };
        for name in given(&self.secret) {
            warn_if_missing::<Secret>(connection, name).await;
        }
        for name in given(&self.configmap) {
            warn_if_missing::<ConfigMap>(connection, name).await;
        }
    }
}

fn given(names: &[String]) -> impl Iterator<Item = &String> {
    names.iter().filter(|name| !name.is_empty())
}

#[derive(Args)]
#[command(next_help_heading = "Scaling, for newdeploy and containers")]
struct Scale {
    /// The fewest cells [default: 1]
    #[arg(long, value_name = "COUNT")]
    minscale: Option<i64>,
    /// The most cells [default: --minscale]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(i64).range(1..))]
    maxscale: Option<i64>,
    /// The use of CPU above which cells are added [default: 80]
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(i32).range(1..=100))]
    targetcpu: Option<i32>,
}

impl Scale {
    fn apply(&self, spec: &mut FunctionSpec) -> Result<()> {
        if self.minscale.or(self.maxscale).is_none() && self.targetcpu.is_none() {
            return Ok(());
        }
        if spec.executor() == Executor::Pool {
            fail!("--minscale, --maxscale and --targetcpu do not apply to poolmgr; give --executortype newdeploy");
        }
        let strategy = strategy(spec);
        set(&mut strategy.min_scale, &self.minscale);
        strategy.max_scale = self.maxscale.or(strategy.max_scale.max(strategy.min_scale));
        if let Some(percent) = self.targetcpu {
            let target = MetricTarget {
                type_: "Utilization".into(),
                average_utilization: Some(percent),
                ..MetricTarget::default()
            };
            let metrics = strategy.hpa_metrics.get_or_insert_default();
            metrics.retain(|metric| metric.resource.as_ref().is_none_or(|resource| resource.name != "cpu"));
            metrics.retain(|metric| metric.container_resource.as_ref().is_none_or(|resource| resource.name != "cpu"));
            let resource = Some(ResourceMetricSource { name: "cpu".into(), target });
            metrics.push(MetricSpec { type_: "Resource".into(), resource, ..MetricSpec::default() });
            strategy.target_cpu_percent = None;
        }
        Ok(())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Asynchronous calls")]
struct Retries {
    /// How often a call is tried in all [default: 3]
    #[arg(long, value_name = "COUNT")]
    async_retry_max_attempts: Option<i64>,
    /// The wait after the first failure, which each further one doubles [default: 1s]
    #[arg(long, value_name = "TIME")]
    async_retry_backoff_base: Option<String>,
    /// The longest such wait [default: 5m]
    #[arg(long, value_name = "TIME")]
    async_retry_backoff_cap: Option<String>,
    /// How long after it was accepted a call may still be tried [default: 6h]
    #[arg(long, value_name = "TIME")]
    async_max_age: Option<String>,
    /// The function that is told of each call that succeeds; '' is none
    #[arg(long, value_name = "FUNCTION", conflicts_with = "async_on_success_topic")]
    async_on_success: Option<String>,
    /// Or the topic
    #[arg(long, value_name = "TOPIC")]
    async_on_success_topic: Option<String>,
    /// The function that is told of each call that has failed for good; '' is none
    #[arg(long, value_name = "FUNCTION", conflicts_with = "async_on_failure_topic")]
    async_on_failure: Option<String>,
    /// Or the topic
    #[arg(long, value_name = "TOPIC")]
    async_on_failure_topic: Option<String>,
}

impl Retries {
    fn apply(&self, spec: &mut FunctionSpec) {
        let mut config = spec.invocation.take().unwrap_or_default();
        let mut retry = config.retry.take().unwrap_or_default();
        set(&mut retry.max_attempts, &self.async_retry_max_attempts);
        set(&mut retry.backoff_base, &self.async_retry_backoff_base);
        set(&mut retry.backoff_cap, &self.async_retry_backoff_cap);
        set(&mut config.max_age, &self.async_max_age);
        for (field, function, topic) in [
            (&mut config.on_success, &self.async_on_success, &self.async_on_success_topic),
            (&mut config.on_failure, &self.async_on_failure, &self.async_on_failure_topic),
        ] {
            match (function.as_deref(), topic.as_deref()) {
                (None, None) => {}
                (Some(""), _) | (_, Some("")) => *field = None,
                (Some(name), _) => *field = Some(Destination::to_function(name)),
                (_, Some(name)) => *field = Some(Destination::to_topic(name)),
            }
        }
        config.retry = Some(retry).filter(|retry| *retry != RetryPolicy::default());
        spec.invocation = Some(config).filter(|config| **config != InvocationConfig::default());
    }
}
