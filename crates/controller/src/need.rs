//! What a tenant's objects ask of its groups.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use meitner_cells::{Bounds, Design, Group, GroupKind, Plan, secrets_of};
use meitner_resources::{Environment, Executor, Function, FunctionSpec, FunctionVersion, Object};
use meitner_tenancy::Phase;

use crate::Shared;

/// How long a cell outlives its instances, if few functions could use it.
const SHORT_IDLE: Duration = Duration::from_secs(2);
/// How long such a cell waits for its first call.
const SHORT_LIFE: Duration = Duration::from_secs(4);
/// How long a job's cell waits for whoever asked for it, who may have gone.
const JOB_IDLE: Duration = Duration::from_secs(10);

pub struct Need {
    pub bounds: Bounds,
    pub design: Design,
    pub idle_timeout: Duration,
    pub least_life: Duration,
}

impl Shared {
    /// `None` if the group should have no cells.
    pub(crate) fn need(&self, group: &Group) -> Option<Need> {
        let record = self.record_of(group)?;
        // A backup must also have the volumes of a suspended tenant.
        if record.phase == Phase::Deregistering || record.tenant.is_suspended && group.copied_volume().is_none() {
            return None;
        }
        match &group.kind {
            GroupKind::Shared { secrets, .. } => self.need_of_shared(group, secrets.as_deref()),
            GroupKind::Pool { .. } => self.need_of_pool(group),
            GroupKind::Dedicated { function, .. }
            | GroupKind::Claimed { function, .. }
            | GroupKind::Deployment { function, .. }
            | GroupKind::ImageDeployment { function, .. }
            | GroupKind::Container { function, .. } => self.need_of_function(group, function),
            GroupKind::Job { .. } => Some(Need {
                bounds: Bounds::ON_DEMAND,
                design: self.environment_of(group).map_or(Design::Plain, Design::Environment),
                idle_timeout: JOB_IDLE,
                least_life: Duration::ZERO,
            }),
        }
    }

    fn need_of_shared(&self, group: &Group, secrets: Option<&str>) -> Option<Need> {
        let environment = self.environment_of(group)?;
        let has_secrets = secrets.is_some_and(|set| set != secrets_of(&FunctionSpec::default()));
        let mut users = self.pooled_functions(group, &environment);
        users.retain(|function| !function.needs_own_cell());

        let bounds = if users.is_empty() {
            let versions = self.catalog.versions.list(&group.namespace);
            let may_be_called = versions.iter().any(|version| belongs(&version.spec.snapshot, group, &environment));
            let functions = self.catalog.functions.list(&group.namespace);
            let mut staged = functions.iter().filter_map(|function| function.staged());
            let may_be_tried = staged.any(|function| belongs(&function.spec, group, &environment));
            (may_be_called || may_be_tried).then_some(Bounds::ON_DEMAND)?
        } else {
            let is_kept_warm = environment.spec.pool_size() > 0 && !has_secrets;
            let is_kept = is_kept_warm || users.iter().any(|function| function.spec.keeps_a_cell(Timestamp::now()));
            Bounds { least: is_kept.into(), ..Bounds::ON_DEMAND }
        };
        let design = Design::Environment(environment);
        let idle_timeout = self.settings.cell_idle_timeout;
        Some(if has_secrets {
            // There may be more sets of secrets than cells in the tenant's quota.
            Need { bounds, design, idle_timeout: idle_timeout.min(SHORT_IDLE), least_life: SHORT_LIFE }
        } else {
            Need { bounds, design, idle_timeout, least_life: Duration::ZERO }
        })
    }

    fn need_of_pool(&self, group: &Group) -> Option<Need> {
        let environment = self.environment_of(group)?;
        if self.cells.capabilities().images.is_err() || self.pooled_functions(group, &environment).is_empty() {
            return None;
        }
        let size = environment.spec.pool_size();
        Some(Need {
            bounds: Bounds { least: size, retained: 0, most: size },
            design: Design::Environment(environment),
            idle_timeout: self.settings.cell_idle_timeout,
            least_life: Duration::ZERO,
        })
    }

    /// The group may be for the function's latest code, for one of its versions, or for the trial of a staged deploy.
    fn need_of_function(&self, group: &Group, function: &str) -> Option<Need> {
        let function = self.catalog.functions.get(&group.namespace, function)?;
        let latest = self.plan(&group.tenant_uid, &function, None);
        let of_versions = self.catalog.versions_of(&function).into_iter().filter_map(|version| {
            let pinned = Arc::new(version.pinned(&function));
            self.plan(&group.tenant_uid, &pinned, Some(&version))
        });
        let on_trial = function.staged().and_then(|staged| self.plan(&group.tenant_uid, &Arc::new(staged), None));
        let plan = latest.into_iter().chain(of_versions).chain(on_trial).find(|plan| plan.group == *group)?;
        Some(Need {
            bounds: plan.bounds(Timestamp::now()),
            idle_timeout: SHORT_IDLE,
            least_life: Duration::from_millis(plan.revision.idle_ms).max(SHORT_LIFE),
            design: plan.design,
        })
    }

    pub(crate) fn plan(
        &self,
        tenant_uid: &str,
        function: &Arc<Function>,
        version: Option<&FunctionVersion>,
    ) -> Option<Plan> {
        let capabilities = self.cells.capabilities();
        Plan::new(&self.catalog, tenant_uid, function, version, self.settings.idle_timeout, capabilities).ok()
    }

    /// The groups of an environment's shared cells, or of its image's pool.
    pub(crate) fn groups_of(&self, tenant_uid: &str, environment: &Environment) -> HashSet<Group> {
        let namespace = environment.namespace();
        let functions = self.catalog.functions.list(namespace);
        let users = functions.iter().filter(|function| function.spec.environment.name == environment.name());
        let kinds = users.map(|function| GroupKind::shared_by(environment, &function.spec));
        kinds.map(|kind| Group::new(namespace, tenant_uid, kind)).collect()
    }

    fn environment_of(&self, group: &Group) -> Option<Arc<Environment>> {
        self.catalog.environment(&group.namespace, group.environment()?).ok()
    }

    /// The `poolmgr` functions of one of those groups.
    fn pooled_functions(&self, group: &Group, environment: &Environment) -> Vec<Arc<Function>> {
        let mut functions = self.catalog.functions.list(&group.namespace);
        functions.retain(|it| it.spec.executor() == Executor::Pool && belongs(&it.spec, group, environment));
        functions
    }
}

fn belongs(spec: &FunctionSpec, group: &Group, environment: &Environment) -> bool {
    spec.environment.name == environment.name() && GroupKind::shared_by(environment, spec) == group.kind
}
