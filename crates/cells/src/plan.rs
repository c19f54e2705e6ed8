//! Where and how a function runs. Routers and the controller each work it out from the same objects, and so agree.

use std::sync::Arc;
use std::time::Duration;

use meitner_resources::admission::Admissible;
use meitner_resources::{BuildStatus, Environment, Executor, Function, FunctionVersion, Object, Sizing, annotations};
use meitner_store::Catalog;
use meitner_wire::{Failure, FailureKind, OF_A_VERSION, Revision, Specialization};

use crate::{Group, fingerprint};

pub const NEEDS_A_CLUSTER: &str = "needs Kubernetes; a standalone server runs only the built-in runtimes";

pub struct Plan {
    pub group: Group,
    pub revision: Revision,
    pub design: Design,
}

/// What a group's cells are made from.
#[derive(Clone, Default)]
pub struct Design {
    pub environment: Option<Arc<Environment>>,
    /// The one that has them to itself.
    pub function: Option<Arc<Function>>,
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

impl Design {
    /// What the function asks for, over what the environment does.
    pub fn sizing(&self) -> Sizing {
        let of_function = self.function.as_ref().and_then(|function| function.spec.resources.as_ref());
        Sizing::of([of_function, self.environment.as_ref().and_then(|it| it.spec.resources.as_ref())])
    }
}

fn unfit(why: impl ToString) -> Failure {
    FailureKind::Load.because(why)
}

impl Plan {
    /// A function that is waiting for its first build is `Unavailable`. With a version, `function` is what that has
    /// [pinned](FunctionVersion::pinned).
    pub fn new(
        catalog: &Catalog,
        tenant_uid: &str,
        function: &Arc<Function>,
        version: Option<&FunctionVersion>,
        idle_timeout: Duration,
        is_cluster: bool,
    ) -> Result<Self, Failure> {
        function.check().map_err(unfit)?;
        let (spec, namespace) = (&function.spec, function.namespace());
        let mut revision = Revision {
            function: function.name().into(),
            uid: function.uid().into(),
            version: version.map(|version| version.name().into()).unwrap_or_default(),
            max_instances: spec.max_instances(),
            slots: spec.calls_per_instance(),
            idle_ms: spec.idle_timeout().unwrap_or(idle_timeout).as_millis().try_into().unwrap_or(u64::MAX),
            ..Revision::default()
        };
        let mut design = Design { environment: None, function: Some(function.clone()) };
        let mut group = Group { namespace: namespace.into(), tenant_uid: tenant_uid.into(), ..Group::default() };
        if spec.executor() != Executor::Container {
            let environment = catalog.environment(namespace, &spec.environment.name).map_err(unfit)?;
            group = Group::shared_by(tenant_uid, &environment, spec);
            design.environment = Some(environment);
        }
        if group.language.is_none() && !is_cluster {
            let image = design.environment.map(|it| format!("the image {:.256?}", it.spec.runtime.image));
            return Err(unfit(format!("{} {NEEDS_A_CLUSTER}", image.as_deref().unwrap_or("a container"))));
        }
        let holds_one = |it: &Arc<Environment>| it.language().is_some() || !it.spec.holds_many_functions();
        if version.is_some() && !design.environment.as_ref().is_some_and(holds_one) {
            return Err(unfit("a container, or an image that holds many functions, runs only the latest version"));
        }
        if let Some(environment) = &design.environment {
            (revision.package, revision.package_version) = match version {
                Some(version) => (format!("{OF_A_VERSION}{}", version.name()), version.uid().into()),
                None => latest_code(catalog, function)?,
            };
            add_settings(&mut revision, function, environment);
        }
        let mut plan = Self { group, revision, design };
        plan.apply_executor(function, is_cluster);
        Ok(plan)
    }

    fn apply_executor(&mut self, function: &Function, is_cluster: bool) {
        let (Self { group, revision, design }, spec) = (self, &function.spec);
        let is_pooled = spec.executor() == Executor::Pool;
        let is_alone = match group.language {
            _ if !is_pooled => true,
            Some(_) => function.annotation(annotations::OWN_CELL) == Some("true"),
            None => design.environment.as_ref().is_some_and(|it| !it.spec.holds_many_functions()),
        };
        (revision.alone, revision.once) = (is_alone, is_pooled && spec.once_only == Some(true));
        if !is_pooled {
            (revision.max_instances, revision.slots) =
                (u32::MAX, group.language.map_or(1, |it| it.calls_per_instance()));
        }
        if group.language.is_none() {
            revision.max_instances = 1;
            revision.slots = if is_pooled && is_alone { revision.slots } else { u32::MAX };
            revision.once &= is_alone;
            revision.specialization = Some(specialization(function));
        }
        if !is_alone {
            revision.memory_bytes = design.sizing().max_bytes.filter(|_| group.language.is_some());
            design.function = None;
            return;
        }

        (group.function, group.secrets) = (Some(function.name().into()), None);
        let Revision { uid, package_version, entrypoint, secrets, config_maps, slots, once, idle_ms, .. } = &*revision;
        if is_cluster && !is_pooled {
            // The Deployment replaces them.
            (group.executor, group.edition) = (spec.executor(), fingerprint(uid));
        } else if group.language.is_some() {
            let owner = format!("{uid}{}", revision.version);
            group.edition = fingerprint(&(&group.edition, owner, design.sizing(), spec.executor()));
        } else {
            let loaded = (package_version, entrypoint, secrets, config_maps, slots, once);
            group.edition = fingerprint(&(&group.edition, uid, loaded, spec.idletimeout.map(|_| idle_ms)));
        }
    }

    /// For a function with cells of its own.
    pub fn bounds(&self) -> Bounds {
        let Some(Function { spec, .. }) = self.design.function.as_deref() else { return Bounds::ON_DEMAND };
        let (least, retained, most) = match spec.executor() {
            Executor::NewDeploy | Executor::Container => (spec.min_scale(), 0, spec.max_scale()),
            Executor::Pool if self.group.language.is_some() => (spec.keeps_a_cell().into(), 0, u32::MAX),
            Executor::Pool => (0, spec.retained(), spec.max_instances()),
        };
        Bounds { least: least as usize, retained: retained as usize, most: most as usize }
    }
}

/// The name of its Package, and what changes with that one's code.
fn latest_code(catalog: &Catalog, function: &Function) -> Result<(String, String), Failure> {
    let name = function.spec.package_name();
    let package = catalog.packages.get(function.namespace(), name);
    let package = package.ok_or_else(|| unfit(format!("its Package {name:?} does not exist")))?;
    // What an earlier build made runs until another succeeds.
    if package.deployment().is_none() && package.is_building() {
        return Err(FailureKind::Unavailable.because("the function is still being built"));
    } else if package.deployment().is_none() && package.build_status() == BuildStatus::Failed {
        return Err(unfit(format!("its build failed; see the build log of Package {name:?}")));
    }
    Ok((name.into(), package.code_identity()))
}

fn add_settings(revision: &mut Revision, function @ Function { spec, .. }: &Function, environment: &Environment) {
    revision.entrypoint = spec.entrypoint().unwrap_or_default().into();
    revision.secrets = spec.secret_names().map(Into::into).collect();
    revision.config_maps = spec.config_map_names().map(Into::into).collect();
    if environment.language().is_some() {
        revision.env = environment.overrides(false).variables();
        revision.env.extend(function.env().unwrap_or_default());
    }
}

/// Without what changes at every write, which would replace the function's pods.
fn specialization(function: &Function) -> Specialization {
    let mut metadata = function.metadata.clone();
    (metadata.resource_version, metadata.generation) = (None, None);
    metadata.annotations.iter_mut().for_each(|all| all.retain(|key, _| !annotations::is_bookkeeping(key)));
    let timeout_ms = function.spec.specialization_timeout().as_millis() as u64;
    Specialization { metadata: serde_json::json!(metadata), timeout_ms }
}
