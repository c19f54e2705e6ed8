//! What must hold of a whole object, however it was written.

use crate::rules::{self, Invalid, require};
use crate::{
    Archive, BuildStatus, CanaryConfig, ConfigMap, Environment, Function, FunctionReference, HTTPTrigger,
    KubernetesWatchTrigger, MAX_LITERAL_BYTES, MessageQueueTrigger, Object, Package, TimeTrigger, given, marks,
};

const MAX_MOUNTS: usize = 32;
const MAX_BUILD_COMMAND: usize = 1024;

pub trait Admissible: Object {
    fn check(&self) -> Result<(), Invalid>;

    fn check_name(&self) -> Result<(), Invalid> {
        rules::label("metadata.name", self.name())
    }
}

/// No reference leaves its namespace.
fn own(object: &impl Object, field: &'static str, namespace: &str) -> Result<(), Invalid> {
    require(namespace.is_empty() || namespace == object.namespace(), field, "must be in the object's own namespace")
}

fn function_reference(reference: &FunctionReference) -> Result<(), Invalid> {
    match reference.kind.as_str() {
        "name" => rules::label("functionref.name", &reference.name),
        kind => require(kind == "function-weights", "functionref.type", "must be name or function-weights"),
    }
}

fn archive(field: &'static str, archive: &Archive) -> Result<(), Invalid> {
    require(matches!(given(&archive.kind), None | Some("literal" | "url")), field, "type must be literal or url")?;
    let size = archive.literal.as_ref().map_or(0, |literal| literal.0.len());
    require(size <= MAX_LITERAL_BYTES, field, format!("literal must be at most {MAX_LITERAL_BYTES} bytes"))?;
    let checksum = archive.checksum.as_ref().map_or((None, None), |it| (given(&it.kind), given(&it.sum)));
    require(matches!(checksum, (None, None) | (Some("sha256"), _)), field, "checksum type must be sha256")
}

impl Admissible for Environment {
    fn check(&self) -> Result<(), Invalid> {
        require((1..=3).contains(&self.spec.version), "version", "must be 1, 2 or 3")?;
        require(!self.spec.runtime.image.is_empty(), "runtime.image", "is required")?;
        require(self.spec.poolsize.unwrap_or(0) >= 0, "poolsize", "must not be negative")
    }
}

impl Admissible for Package {
    fn check(&self) -> Result<(), Invalid> {
        let spec = &self.spec;
        own(self, "environment", &spec.environment.namespace)?;
        rules::label("environment.name", &spec.environment.name)?;
        spec.source.iter().try_for_each(|source| archive("source", source))?;
        spec.deployment.iter().try_for_each(|deployment| archive("deployment", deployment))?;
        let is_short = given(&spec.buildcmd).is_none_or(|command| command.len() <= MAX_BUILD_COMMAND);
        require(is_short, "buildcmd", format!("must be at most {MAX_BUILD_COMMAND} characters"))?;
        let (status, known) =
            (self.status.as_ref().and_then(|it| given(&it.buildstatus)), BuildStatus::ALL.map(BuildStatus::as_str));
        require(
            status.is_none_or(|it| known.contains(&it)),
            "buildstatus",
            format!("must be one of {}", known.join(", ")),
        )
    }
}

impl Admissible for Function {
    fn check(&self) -> Result<(), Invalid> {
        let spec = &self.spec;
        let package = spec.package.packageref.as_ref().and_then(|reference| reference.namespace.as_deref());
        own(self, "environment", &spec.environment.namespace)?;
        own(self, "package", package.unwrap_or_default())?;
        require(rules::is_label(spec.package_name()), "package", "must name a Package")?;
        for (field, references) in [("secrets", &spec.secrets), ("configmaps", &spec.configmaps)] {
            let references = references.as_deref().unwrap_or_default();
            require(references.len() <= MAX_MOUNTS, field, format!("must name at most {MAX_MOUNTS}"))?;
            for reference in references {
                own(self, field, &reference.namespace)?;
                rules::subdomain(field, &reference.name)?;
            }
        }
        let is_dated = self.annotation(marks::EXPIRES_AT).is_none() || self.expires_at().is_some();
        require(is_dated, marks::EXPIRES_AT, "must be a time in RFC 3339")?;
        rules::entrypoint(spec.entrypoint().unwrap_or_default())?;
        rules::env(&self.env().map_err(|error| Invalid::new("env", format!("must be an object of text: {error}")))?)
    }
}

impl Admissible for HTTPTrigger {
    fn check(&self) -> Result<(), Invalid> {
        self.spec.check()
    }
}

impl Admissible for TimeTrigger {
    fn check(&self) -> Result<(), Invalid> {
        self.schedule().map_err(|error| Invalid::new(error.field(), format!("is not valid: {error}")))?;
        require(self.spec.functionref.kind == "name", "functionref.type", "must be name")?;
        function_reference(&self.spec.functionref)?;
        rules::method(self.spec.method())?;
        rules::subpath(&self.spec.path())
    }
}

impl Admissible for KubernetesWatchTrigger {
    fn check(&self) -> Result<(), Invalid> {
        own(self, "namespace", &self.spec.namespace)?;
        let kinds = ["pod", "service", "replicationcontroller", "job"];
        let is_known = kinds.contains(&self.spec.kind.to_lowercase().as_str());
        require(is_known, "type", format!("must be one of {}", kinds.join(", ")))?;
        function_reference(&self.spec.functionref)
    }
}

impl Admissible for MessageQueueTrigger {
    fn check(&self) -> Result<(), Invalid> {
        require(!self.spec.topic.is_empty(), "topic", "is required")?;
        self.spec.functionref.iter().try_for_each(function_reference)
    }
}

impl Admissible for CanaryConfig {
    fn check(&self) -> Result<(), Invalid> {
        rules::label("trigger", &self.spec.trigger)?;
        rules::label("newfunction", &self.spec.newfunction)?;
        rules::label("oldfunction", &self.spec.oldfunction)
    }
}

impl Admissible for ConfigMap {
    fn check(&self) -> Result<(), Invalid> {
        let texts = self.data.iter().flatten().map(|(key, _)| key);
        texts.chain(self.binary_data.iter().flatten().map(|(key, _)| key)).try_for_each(|key| rules::data_key(key))
    }

    fn check_name(&self) -> Result<(), Invalid> {
        rules::subdomain("metadata.name", self.name())
    }
}
