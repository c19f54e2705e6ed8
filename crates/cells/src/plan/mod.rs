//! Where and how a function runs. Routers and the controller each work it out from the same objects, and so agree.

mod design;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

pub use design::Design;
use jiff::Timestamp;
use meitner_resources::admission::Admissible;
use meitner_resources::{
    Borrowed, BuildStatus, Environment, Executor, Function, FunctionVersion, Interface, Language, Mount, Object,
    Package, Startup, VariableSource, annotations,
};
use meitner_store::Catalog;
use meitner_wire::door::Access;
use meitner_wire::{Failure, FailureKind, Native, OF_A_VERSION, Revision, SecretVariables, Specialization};

use crate::group::{built_in_edition, image_edition};
use crate::{Capabilities, Group, GroupKind, fingerprint};

const ONLY_THE_LATEST: &str = "a container, or an image that holds many functions, runs only the latest version";

pub struct Plan {
    pub group: Group,
    pub revision: Revision,
    pub design: Design,
}

/// How many cells a group has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    /// Started whether or not there are calls.
    pub least: usize,
    /// Spared when idle.
    pub retained: usize,
    pub most: usize,
}

impl Bounds {
    pub const ON_DEMAND: Self = Self { least: 0, retained: 0, most: usize::MAX };
}

/// Finds the objects that a function names.
pub trait Lookup {
    /// An Environment that may be used, or why there is none.
    fn usable_environment(&self, namespace: &str, name: &str) -> Result<Arc<Environment>, Failure>;

    fn package(&self, namespace: &str, name: &str) -> Option<Arc<Package>>;
}

impl Lookup for Catalog {
    fn usable_environment(&self, namespace: &str, name: &str) -> Result<Arc<Environment>, Failure> {
        self.environment(namespace, name).map_err(cannot_run)
    }

    fn package(&self, namespace: &str, name: &str) -> Option<Arc<Package>> {
        self.packages.get(namespace, name)
    }
}

fn cannot_run(why: impl ToString) -> Failure {
    FailureKind::Load.because(why)
}

impl Plan {
    /// A function that is waiting for its first build is `Unavailable`. With a version, `function` is what that has
    /// [pinned](FunctionVersion::pinned).
    pub fn new(
        objects: &impl Lookup,
        tenant_uid: &str,
        function: &Arc<Function>,
        version: Option<&FunctionVersion>,
        idle_timeout: Duration,
        capabilities: Capabilities,
    ) -> Result<Self, Failure> {
        function.check().map_err(cannot_run)?;
        let mut revision = basic_revision(function, version, idle_timeout);
        if function.spec.executor() == Executor::Container {
            check_fits_an_image(function)?;
            capabilities.containers().map_err(|reason| cannot_run(format!("a container {reason}")))?;
            if version.is_some() {
                return Err(cannot_run(ONLY_THE_LATEST));
            }
            return Ok(Draft { tenant_uid, function, revision }.into_container());
        }

        let environment = objects.usable_environment(function.namespace(), &function.spec.environment.name)?;
        if environment.language().is_none() {
            check_fits_an_image(function)?;
            let image = &environment.spec.runtime.image;
            capabilities.images.map_err(|reason| cannot_run(format!("the image {image:.256?} {reason}")))?;
            if version.is_some() && environment.spec.holds_many_functions() {
                return Err(cannot_run(ONLY_THE_LATEST));
            }
            let spec = &function.spec;
            if environment.spec.holds_many_functions() && (spec.has_variables() || spec.has_mount_paths()) {
                return Err(cannot_run("env, envFrom and mountPath need an image that holds one function"));
            }
        }
        match version {
            Some(version) => {
                revision.package = format!("{OF_A_VERSION}{}", version.name());
                revision.package_version = version.uid().into();
            }
            None => {
                revision.package = function.spec.package_name().into();
                revision.package_version = runnable_package(objects, function)?.code_identity();
            }
        }
        add_settings(&mut revision, function, &environment);
        add_interface(&mut revision, function, &environment)?;

        let draft = Draft { tenant_uid, function, revision };
        // A Deployment's old pods answer for a while after a change, which must not be without the volume, or with a network.
        let is_deployed = function.spec.executor() == Executor::NewDeploy
            && capabilities.deployments.is_ok()
            && cell_features(function).is_empty();
        Ok(match environment.language() {
            Some(language) => draft.on_built_in(environment, language, is_deployed),
            None => draft.on_image(environment, is_deployed),
        })
    }

    /// For a function with cells of its own.
    pub fn bounds(&self, now: Timestamp) -> Bounds {
        let Some(Function { spec, .. }) = self.design.function() else { return Bounds::ON_DEMAND };
        match spec.executor() {
            Executor::NewDeploy | Executor::Container => {
                Bounds { least: spec.least_cells(now) as usize, retained: 0, most: spec.max_scale() as usize }
            }
            Executor::Pool if self.group.is_claimed() => Bounds {
                least: spec.provisioned(now) as usize,
                retained: spec.retained() as usize,
                most: spec.max_instances() as usize,
            },
            Executor::Pool => Bounds { least: spec.keeps_a_cell(now).into(), ..Bounds::ON_DEMAND },
        }
    }
}

/// A function that can run, whose group has yet to be chosen.
struct Draft<'a> {
    tenant_uid: &'a str,
    function: &'a Arc<Function>,
    revision: Revision,
}

impl Draft<'_> {
    fn on_built_in(mut self, environment: Arc<Environment>, language: Language, is_deployed: bool) -> Plan {
        let function = self.function;
        let executor = function.spec.executor();
        let design = Design::Function { function: function.clone(), environment: environment.clone() };
        if executor == Executor::Pool {
            self.revision.once = function.is_fresh();
        } else {
            self.revision.max_instances = u32::MAX;
            self.revision.slots = function.interface().calls_per_instance(language);
        }

        if executor == Executor::Pool && !function.needs_own_cell() {
            // The cell has the usual size, so the function's limit goes to its instances.
            self.revision.memory_bytes = design.sizing().max_bytes;
            let kind = GroupKind::shared_by(&environment, &function.spec);
            return self.finish(kind, Design::Environment(environment));
        }

        let kind = if is_deployed {
            GroupKind::Deployment {
                environment: environment.name().into(),
                language,
                function: function.name().into(),
                edition: self.deployment_edition(),
            }
        } else {
            let of_environment = built_in_edition(&environment).unwrap_or_default();
            let owner = format!("{}{}{}", self.revision.uid, self.revision.version, cell_features(function));
            GroupKind::Dedicated {
                environment: environment.name().into(),
                language,
                function: function.name().into(),
                edition: fingerprint(&(of_environment, owner, design.sizing(), executor)),
            }
        };
        self.finish(kind, design)
    }

    fn on_image(mut self, environment: Arc<Environment>, is_deployed: bool) -> Plan {
        let function = self.function;
        let is_pooled = function.spec.executor() == Executor::Pool;
        self.use_sidecar();
        if is_pooled && environment.spec.holds_many_functions() {
            return self.finish(GroupKind::pool_of(&environment), Design::Environment(environment));
        }
        if is_pooled {
            self.revision.slots = function.spec.calls_per_instance();
            self.revision.once = function.is_fresh();
        }

        let kind = if is_deployed {
            GroupKind::ImageDeployment {
                environment: environment.name().into(),
                function: function.name().into(),
                edition: self.deployment_edition(),
            }
        } else {
            GroupKind::Claimed {
                environment: environment.name().into(),
                function: function.name().into(),
                edition: self.claimed_edition(&environment),
            }
        };
        self.finish(kind, Design::Function { function: function.clone(), environment })
    }

    fn into_container(mut self) -> Plan {
        self.use_sidecar();
        let kind = GroupKind::Container { function: self.function.name().into(), edition: self.deployment_edition() };
        let design = Design::Container(self.function.clone());
        self.finish(kind, design)
    }

    /// The agent beside an image has one instance, which passes any number of calls on.
    fn use_sidecar(&mut self) {
        self.revision.max_instances = 1;
        self.revision.slots = u32::MAX;
        self.revision.specialization = Some(specialization(self.function));
    }

    /// It lasts as long as the function, because the Deployment itself replaces outdated cells.
    fn deployment_edition(&self) -> String {
        fingerprint(&self.revision.uid)
    }

    /// An image loads a function only once, so a change to anything that it has loaded needs new cells.
    fn claimed_edition(&self, environment: &Environment) -> String {
        let Revision { uid, package_version, entrypoint, secrets, config_maps, slots, once, idle_ms, .. } =
            &self.revision;
        let loaded = (package_version, entrypoint, secrets, config_maps, slots, once);
        let uid = format!("{uid}{}", self.revision.keyspace.as_deref().unwrap_or_default());
        let spec = &self.function.spec;
        let own_idle_ms = spec.idletimeout.map(|_| idle_ms);
        let edition = fingerprint(&(image_edition(environment), uid, loaded, own_idle_ms));
        if !spec.has_variables() && !spec.has_mount_paths() && spec.streaming.is_none() {
            return edition;
        }
        fingerprint(&(edition, &spec.env, &spec.env_from, &spec.secrets, &spec.configmaps, &spec.streaming))
    }

    fn finish(self, kind: GroupKind, design: Design) -> Plan {
        let group = Group::new(self.function.namespace(), self.tenant_uid, kind);
        let revision = Revision { alone: group.function().is_some(), ..self.revision };
        Plan { group, revision, design }
    }
}

/// What follows from the function alone.
fn basic_revision(function: &Function, version: Option<&FunctionVersion>, idle_timeout: Duration) -> Revision {
    let spec = &function.spec;
    let idle_timeout = spec.idle_timeout().unwrap_or(idle_timeout);
    Revision {
        function: function.name().into(),
        uid: function.uid().into(),
        version: version.map(|version| version.name().into()).unwrap_or_default(),
        max_instances: spec.max_instances(),
        slots: spec.calls_per_instance(),
        idle_ms: idle_timeout.as_millis().try_into().unwrap_or(u64::MAX),
        silence_ms: spec.longest_silence().map(|silence| silence.as_millis() as u64),
        keyspace: Some(function.keyspace()).filter(|&name| name != function.name()).map(Into::into),
        door: match (function.is_sealed(), &spec.state) {
            (false, _) => Access::All,
            (true, Some(_)) => Access::Keys,
            (true, None) => Access::Nothing,
        },
        ..Revision::default()
    }
}

/// What sets a function's cells apart from ordinary ones. Empty for most.
fn cell_features(function: &Function) -> String {
    let volume = function.volume().map(|name| format!(" volume={name}")).unwrap_or_default();
    let network = if function.has_network() { "" } else { " network=none" };
    volume + network + if function.is_fresh() { " fresh" } else { "" }
}

fn check_fits_an_image(function: &Function) -> Result<(), Failure> {
    match function.setting_for_built_in_runtime() {
        Some(setting) => Err(cannot_run(format!("the setting {setting} needs a built-in runtime, and not an image"))),
        None => Ok(()),
    }
}

fn runnable_package(objects: &impl Lookup, function: &Function) -> Result<Arc<Package>, Failure> {
    let name = function.spec.package_name();
    let Some(package) = objects.package(function.namespace(), name) else {
        return Err(cannot_run(format!("its Package {name:?} does not exist")));
    };
    // What an earlier build made runs until another succeeds.
    if package.deployment().is_some() {
        return Ok(package);
    }
    match package.build_status() {
        BuildStatus::Pending | BuildStatus::Running => {
            Err(FailureKind::Unavailable.because("the function is still being built"))
        }
        BuildStatus::Failed => Err(cannot_run(format!("its build failed; see the build log of Package {name:?}"))),
        BuildStatus::Succeeded | BuildStatus::None => Ok(package),
    }
}

fn add_settings(revision: &mut Revision, function: &Function, environment: &Environment) {
    let spec = &function.spec;
    revision.entrypoint = spec.entrypoint().unwrap_or_default().into();
    revision.secrets = spec.mounted_secrets().map(Into::into).collect();
    revision.config_maps = spec.mounted_config_maps().map(Into::into).collect();
    let paths = |mounts: &Option<Vec<Mount>>| {
        mounts.iter().flatten().filter_map(|mount| Some((mount.name.clone(), mount.path()?.into()))).collect()
    };
    revision.secret_paths = paths(&spec.secrets);
    revision.config_map_paths = paths(&spec.configmaps);
    if environment.language().is_some() {
        revision.env = environment.overrides(false).variables();
        // Admission has refused variables that cannot be read.
        revision.env.extend(function.env().unwrap_or_default());
        revision.env.extend(spec.literal_variables());
        let sources = function.env_from_secrets().filter_map(|source| VariableSource::parse(source).ok());
        let variables = sources.map(|VariableSource { secret, only }| SecretVariables {
            secret: secret.into(),
            only: only.map(|(key, variable)| (key.into(), variable.into())),
            ..SecretVariables::default()
        });
        revision.env_from_secrets = variables.collect();
    }
    // An image gets these from its pod. Its agent reads them all the same, to notice when they change.
    for Borrowed { is_secret, name, only, prefix, is_optional } in spec.borrowed_variables() {
        if let Some((_, variable)) = only {
            revision.env.remove(variable);
        }
        revision.env_from_secrets.push(SecretVariables {
            secret: name.into(),
            only: only.map(|(key, variable)| (key.into(), variable.into())),
            is_config_map: !is_secret,
            prefix: prefix.into(),
            is_optional,
        });
    }
}

fn add_interface(revision: &mut Revision, function: &Function, environment: &Environment) -> Result<(), Failure> {
    let Startup { interface, command, .. } = function.startup().map_err(cannot_run)?.unwrap_or_default();
    if !interface.is_app() {
        revision.dialect = environment.is_for_fastapi().then(|| "fastapi".into());
        return Ok(());
    }
    match environment.language() {
        Some(language) if interface.fits(language) => {}
        Some(language) => return Err(cannot_run(format!("the interface {interface} is not for {language}"))),
        None => {
            return Err(cannot_run(format!("the interface {interface} needs a built-in runtime, and not an image")));
        }
    }
    revision.interface = Some(interface.name().into());
    revision.native = match command {
        Some(command) => Some(Native::Server { command }),
        None => (interface == Interface::Static).then_some(Native::Site),
    };
    Ok(())
}

/// Without what changes at every write, which would replace the function's pods.
fn specialization(function: &Function) -> Specialization {
    let mut metadata = function.metadata.clone();
    metadata.resource_version = None;
    metadata.generation = None;
    if let Some(annotations) = &mut metadata.annotations {
        annotations.retain(|key, _| !annotations::is_bookkeeping(key));
    }
    let timeout_ms = function.spec.specialization_timeout().as_millis() as u64;
    Specialization { metadata: serde_json::json!(metadata), timeout_ms }
}
