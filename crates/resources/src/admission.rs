//! What must hold of a whole object, however it was written.

use crate::rules::{self, Invalid, require};
use crate::{
    Archive, BUILT_IN_TOPICS, BuildStatus, CanaryConfig, ConfigMap, Content, Environment, Executor, Function,
    FunctionAlias, FunctionReference, FunctionVersion, FunctionVersionSpec, HTTPTrigger, KubernetesWatchTrigger,
    MAX_LITERAL_BYTES, MessageQueueTrigger, MessageQueueTriggerSpec, Next, NextRoute, Object, Package, TimeTrigger,
    annotations, given, version_name,
};

const MAX_SCALE: i64 = 10_000;
const MAX_BUILD_COMMAND: usize = 1024;
const MAX_SELECTED_LABELS: usize = 32;
const MAX_RETRIES: i64 = 1000;
const MAX_CANARY_HOURS: u64 = 720;
/// The platform itself consumes only the first.
const QUEUE_TYPES: [&str; 8] =
    ["kafka", "aws-sqs-queue", "aws-kinesis-stream", "gcp-pubsub", "stan", "nats-jetstream", "rabbitmq", "redis"];

pub trait Admissible: Object {
    fn check(&self) -> Result<(), Invalid>;

    fn check_name(&self) -> Result<(), Invalid> {
        rules::label("metadata.name", self.name())
    }

    /// Apart from [`Self::check`], because an object whose staged deploy is malformed goes on working.
    fn check_staged(&self) -> Result<(), Invalid> {
        Ok(())
    }

    /// Says of each field that is given and accepted, and that nothing acts on, that it has no effect.
    fn unheeded(&self) -> Vec<&'static str> {
        Vec::new()
    }

    /// All that must hold when the object is written.
    fn check_written(&self) -> Result<(), Invalid> {
        self.check_name()?;
        self.check()?;
        self.check_staged()
    }
}

/// No reference leaves its namespace.
pub(crate) fn same_namespace(object: &impl Object, field: &'static str, namespace: &str) -> Result<(), Invalid> {
    require(namespace.is_empty() || namespace == object.namespace(), field, "must be in the object's own namespace")
}

fn archive(field: &'static str, archive: &Archive) -> Result<(), Invalid> {
    let kind = given(&archive.kind);
    require(matches!(kind, None | Some("literal" | "url" | "oci")), field, "type must be literal, url or oci")?;
    require(kind != Some("oci") || archive.oci.is_some(), field, "of the type oci must have oci.image")?;
    if let Some(image) = &archive.oci {
        image.check()?;
        let is_only_its_copy = matches!(archive.content(), None | Some(Content::Stored(_)));
        require(is_only_its_copy, field, "must not have both oci and a literal or a url")?;
    }
    let size = archive.literal.as_ref().map_or(0, |literal| literal.0.len());
    require(size <= MAX_LITERAL_BYTES, field, format!("literal must be at most {MAX_LITERAL_BYTES} bytes"))?;
    let Some(checksum) = &archive.checksum else { return Ok(()) };
    let is_sha256_or_unset = match given(&checksum.kind) {
        Some(kind) => kind == "sha256",
        None => given(&checksum.sum).is_none(),
    };
    require(is_sha256_or_unset, field, "checksum type must be sha256")
}

fn strategy(Function { spec, .. }: &Function) -> Result<(), Invalid> {
    let is_known = matches!(given(&spec.invoke_strategy.strategy_type), None | Some("execution"));
    require(is_known, "StrategyType", "must be execution")?;
    let Some(strategy) = spec.strategy() else { return Ok(()) };
    let is_known = given(&strategy.executor_type).is_none_or(|name| Executor::named(name).is_some());
    require(is_known, "ExecutorType", "must be poolmgr, newdeploy or container")?;
    if spec.executor() == Executor::Pool {
        return Ok(());
    }
    let min = strategy.min_scale.unwrap_or(0);
    let max = strategy.max_scale.unwrap_or(0);
    let cpu = strategy.target_cpu_percent.unwrap_or(0);
    require((0..=MAX_SCALE).contains(&min), "MinScale", format!("must be from 0 to {MAX_SCALE}"))?;
    let is_within = max == 0 || (min..=MAX_SCALE).contains(&max);
    require(is_within, "MaxScale", format!("must be from MinScale to {MAX_SCALE}"))?;
    require((0..=100).contains(&cpu), "TargetCPUPercent", "must be from 0 to 100")
}

fn container(function: &Function) -> Result<(), Invalid> {
    let containers = function.spec.podspec.as_ref().map(|podspec| podspec.containers.as_slice());
    let is_whole = matches!(containers, Some([only]) if given(&only.image).is_some() && rules::is_label(&only.name));
    let rule = "must have one container, with a name, an image and a port";
    require(is_whole && function.spec.port().is_some(), "podspec", rule)?;
    function.overrides().check("spec")
}

impl Admissible for Environment {
    fn check(&self) -> Result<(), Invalid> {
        require((1..=3).contains(&self.spec.version), "version", "must be 1, 2 or 3")?;
        require(!self.spec.runtime.image.is_empty(), "runtime.image", "is required")?;
        require(self.spec.poolsize.unwrap_or(0) >= 0, "poolsize", "must not be negative")?;
        require(
            self.spec.termination_grace_period.unwrap_or(0) >= 0,
            "terminationGracePeriod",
            "must not be negative",
        )?;
        let is_known = matches!(given(&self.spec.allowed_functions_per_container), None | Some("single" | "infinite"));
        require(is_known, "allowedFunctionsPerContainer", "must be single or infinite")?;
        self.overrides(false).check("runtime")?;
        self.overrides(true).check("builder")
    }
}

impl Admissible for Package {
    fn check(&self) -> Result<(), Invalid> {
        let spec = &self.spec;
        same_namespace(self, "environment", &spec.environment.namespace)?;
        rules::label("environment.name", &spec.environment.name)?;
        if let Some(source) = &spec.source {
            require(source.oci.is_none(), "source", "cannot be oci; only a deployment can")?;
            require(self.oci().is_none() || self.source().is_none(), "source", "cannot be built into an oci image")?;
            archive("source", source)?;
        }
        if let Some(deployment) = &spec.deployment {
            archive("deployment", deployment)?;
        }
        self.annotation(annotations::INTERFACE).map(crate::Interface::parse).transpose()?;
        rules::entrypoint(self.annotation(annotations::ENTRYPOINT).unwrap_or_default())?;
        let is_short = given(&spec.buildcmd).is_none_or(|command| command.len() <= MAX_BUILD_COMMAND);
        require(is_short, "buildcmd", format!("must be at most {MAX_BUILD_COMMAND} characters"))?;
        let written = self.status.as_ref().and_then(|status| given(&status.buildstatus));
        let known = BuildStatus::ALL.map(BuildStatus::as_str);
        let is_known = written.is_none_or(|status| known.contains(&status));
        require(is_known, "buildstatus", format!("must be one of {}", known.join(", ")))
    }
}

impl Admissible for Function {
    fn check_staged(&self) -> Result<(), Invalid> {
        Next::of(self)?;
        Ok(())
    }

    fn check(&self) -> Result<(), Invalid> {
        let spec = &self.spec;
        let package = spec.package.packageref.as_ref().and_then(|reference| reference.namespace.as_deref());
        same_namespace(self, "environment", &spec.environment.namespace)?;
        same_namespace(self, "package", package.unwrap_or_default())?;
        strategy(self)?;
        if spec.executor() == Executor::Container {
            container(self)?;
        } else {
            require(!spec.environment.name.is_empty(), "environment.name", "is required")?;
            require(rules::is_label(spec.package_name()), "package", "must name a Package")?;
        }
        self.check_mounts()?;
        spec.provisioned_concurrency.as_ref().map(|provisioned| provisioned.check()).transpose()?;
        spec.streaming.as_ref().map(|streaming| streaming.check()).transpose()?;
        self.check_features()?;
        let is_dated = self.annotation(annotations::EXPIRES_AT).is_none() || self.expires_at().is_some();
        require(is_dated, annotations::EXPIRES_AT, "must be a time in RFC 3339")?;
        rules::entrypoint(spec.entrypoint().unwrap_or_default())?;
        self.startup()?;
        self.check_env_from_secrets()?;
        let env = self.env().map_err(|error| Invalid::new("env", format!("must be an object of text: {error}")))?;
        self.check_variables(env)
    }

    fn unheeded(&self) -> Vec<&'static str> {
        let spec = &self.spec;
        let state = spec.state.as_deref();
        let retry = spec.invocation.as_ref().and_then(|invocation| invocation.retry.as_ref());
        let notes = [
            (spec.versioning.is_some(), "spec.versioning has no effect: every deploy that loads becomes a version"),
            (retry.is_some_and(|retry| retry.jitter.is_some()), "spec.invocation.retry.jitter has no effect"),
            (state.is_some_and(|state| state.sticky.is_some()), "spec.state.sticky has no effect"),
            (state.is_some_and(|state| given(&state.backend).is_some()), "spec.state.backend has no effect"),
        ];
        notes.into_iter().filter_map(|(is_given, note)| is_given.then_some(note)).collect()
    }
}

impl Admissible for HTTPTrigger {
    fn check_staged(&self) -> Result<(), Invalid> {
        NextRoute::of(self)?;
        Ok(())
    }

    fn check(&self) -> Result<(), Invalid> {
        self.spec.check()
    }
}

impl Admissible for TimeTrigger {
    fn check(&self) -> Result<(), Invalid> {
        self.schedule().map_err(|error| Invalid::new(error.field(), format!("is not valid: {error}")))?;
        one_function(&self.spec.functionref)?;
        self.retries()?;
        rules::method(self.spec.method())?;
        rules::subpath(&self.spec.path())
    }
}

/// Only HTTP triggers take weights.
pub(crate) fn one_function(reference: &FunctionReference) -> Result<(), Invalid> {
    require(reference.kind == "name", "functionref.type", "must be name")?;
    rules::label("functionref.name", &reference.name)?;
    match (given(&reference.alias), given(&reference.version)) {
        (Some(_), Some(_)) => Err(Invalid::new("functionref", "must not have both an alias and a version")),
        (Some(alias), None) => rules::label("functionref.alias", alias),
        (None, Some(version)) => version_of(&reference.name, "functionref.version", version),
        (None, None) => Ok(()),
    }
}

fn version_of(function: &str, field: &'static str, name: &str) -> Result<(), Invalid> {
    let sequence = name.strip_prefix(function).and_then(|rest| rest.strip_prefix("-v"));
    let is_its_own = sequence.is_some_and(|sequence| version_name(function, sequence) == name);
    require(is_its_own, field, format!("must be the name of a version of the function, such as {function}-v1"))
}

impl Admissible for FunctionVersion {
    fn check(&self) -> Result<(), Invalid> {
        let FunctionVersionSpec { function_name, sequence, .. } = &self.spec;
        rules::label("functionName", function_name)?;
        let is_numbered = *sequence > 0 && self.name() == version_name(function_name, &sequence.to_string());
        require(is_numbered, "metadata.name", "must be the functionName, -v and the sequence")?;
        // It is valid if what it would restore is.
        let mut function = Function::new(self.namespace(), function_name, Default::default());
        let package = self.to_package(function_name);
        self.restore(&mut function, package.as_ref());
        function.check()?;
        package.as_ref().map_or(Ok(()), Package::check)
    }

    fn check_name(&self) -> Result<(), Invalid> {
        rules::subdomain("metadata.name", self.name())
    }
}

impl Admissible for FunctionAlias {
    fn check(&self) -> Result<(), Invalid> {
        let spec = &self.spec;
        rules::label("functionName", &spec.function_name)?;
        require(given(&spec.package_digest).is_none(), "packageDigest", "is not supported; name the version")?;
        version_of(&spec.function_name, "version", &spec.version)?;
        require((0..=100).contains(&spec.weight.unwrap_or(100)), "weight", "must be from 0 to 100")?;
        match given(&spec.secondary_version) {
            Some(secondary) => version_of(&spec.function_name, "secondaryVersion", secondary),
            None => require(spec.weight.unwrap_or(100) == 100, "weight", "below 100 needs a secondaryVersion"),
        }
    }
}

impl Admissible for KubernetesWatchTrigger {
    fn check(&self) -> Result<(), Invalid> {
        same_namespace(self, "namespace", &self.spec.namespace)?;
        require(self.spec.watched().is_some(), "type", "must be pod, service, replicationcontroller or job")?;
        let labels = self.spec.labelselector.iter().flatten();
        let rule = format!("must have at most {MAX_SELECTED_LABELS} entries");
        require(labels.clone().count() <= MAX_SELECTED_LABELS, "labelselector", rule)?;
        for (key, value) in labels {
            rules::label_pair("labelselector", key, value)?;
        }
        one_function(&self.spec.functionref)
    }
}

impl Admissible for MessageQueueTrigger {
    fn check(&self) -> Result<(), Invalid> {
        let spec = &self.spec;
        require(matches!(given(&spec.mqtkind), None | Some("keda" | "fission")), "mqtkind", "must be keda or fission")?;
        require(!spec.topic.is_empty(), "topic", "is required")?;
        one_function(spec.functionref.as_ref().ok_or_else(|| Invalid::new("functionref", "is required"))?)?;
        let rule = format!("must be from 0 to {MAX_RETRIES}");
        require((0..=MAX_RETRIES).contains(&spec.max_retries.unwrap_or(0)), "maxRetries", rule)?;
        let is_header = |text: &str| text.len() <= 256 && text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        require(spec.content_type().is_none_or(is_header), "contentType", "must be up to 256 printable characters")?;
        queue(spec)?;
        queue_scaling(spec)?;
        crate::overrides::check_connector(&spec.podspec)?;
        given(&spec.secret).map_or(Ok(()), |secret| rules::subdomain("secret", secret))
    }
}

fn queue(spec: &MessageQueueTriggerSpec) -> Result<(), Invalid> {
    if !spec.is_built_in() {
        let types = if spec.is_native() { &QUEUE_TYPES[..1] } else { &QUEUE_TYPES[..] };
        let is_known = given(&spec.message_queue_type).is_none_or(|name| types.contains(&name));
        require(is_known, "messageQueueType", format!("must be {} or {BUILT_IN_TOPICS}", types.join(" or ")))?;
    }
    if !spec.is_native() {
        return Ok(());
    }
    rules::topic("topic", &spec.topic)?;
    if let Some(topic) = spec.response_topic() {
        rules::topic("respTopic", topic)?;
    }
    if let Some(topic) = spec.error_topic() {
        rules::topic("errorTopic", topic)?;
    }
    Ok(())
}

fn queue_scaling(spec: &MessageQueueTriggerSpec) -> Result<(), Invalid> {
    for (field, value) in [
        ("pollingInterval", spec.polling_interval),
        ("cooldownPeriod", spec.cooldown_period),
        ("minReplicaCount", spec.min_replica_count),
        ("maxReplicaCount", spec.max_replica_count),
    ] {
        require(value.unwrap_or(0) >= 0, field, "must not be negative")?;
    }
    let most = spec.max_replica_count.filter(|&most| most > 0).unwrap_or(i32::MAX);
    require(spec.min_replica_count.unwrap_or(0) <= most, "minReplicaCount", "must not be above maxReplicaCount")
}

impl Admissible for CanaryConfig {
    fn check(&self) -> Result<(), Invalid> {
        let spec = &self.spec;
        rules::label("trigger", &spec.trigger)?;
        rules::label("newfunction", &spec.newfunction)?;
        rules::label("oldfunction", &spec.oldfunction)?;
        require(spec.newfunction != spec.oldfunction, "newfunction", "must not be the same as oldfunction")?;
        require((1..=100).contains(&spec.increment()), "weightincrement", "must be from 1 to 100")?;
        require((0..=100).contains(&spec.threshold()), "failurethreshold", "must be from 0 to 100")?;
        let is_interval =
            spec.interval().is_some_and(|interval| (1..=MAX_CANARY_HOURS * 3600).contains(&interval.as_secs()));
        require(is_interval, "duration", format!("must be from 1s to {MAX_CANARY_HOURS}h, such as 2m"))?;
        let status = self.status.as_ref().map_or("", |status| status.status.as_str());
        let is_known = self.is_pending() || matches!(status, "succeeded" | "failed" | "aborted");
        require(is_known, "status.status", "must be pending, succeeded, failed or aborted")
    }

    fn check_name(&self) -> Result<(), Invalid> {
        rules::subdomain("metadata.name", self.name())
    }
}

impl Admissible for ConfigMap {
    fn check(&self) -> Result<(), Invalid> {
        let text_keys = self.data.iter().flatten().map(|(key, _)| key);
        let binary_keys = self.binary_data.iter().flatten().map(|(key, _)| key);
        for key in text_keys.chain(binary_keys) {
            rules::data_key(key)?;
        }
        Ok(())
    }

    fn check_name(&self) -> Result<(), Invalid> {
        rules::subdomain("metadata.name", self.name())
    }
}
