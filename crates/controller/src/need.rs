//! What a tenant's objects ask of its groups.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use meitner_cells::{Bounds, Design, Group, Plan, secrets_of};
use meitner_resources::{Environment, Executor, Function, FunctionSpec, FunctionVersion, Object, annotations};
use meitner_tenancy::Phase;

use crate::Shared;

/// A function's own cell has outlived its instances, or is a job's whose owner may have gone.
const SHORT_IDLE: Duration = Duration::from_secs(2);
const JOB_LIFE: Duration = Duration::from_secs(10);

pub struct Need {
    pub bounds: Bounds,
    pub design: Design,
    pub idle_timeout: Duration,
    pub least_life: Duration,
}

/// Whether it is for just one set of secrets, and that is not the empty one.
fn has_secrets(group: &Group) -> bool {
    group.secrets.as_ref().is_some_and(|set| *set != secrets_of(&FunctionSpec::default()))
}

impl Shared {
    /// `None` if the group should have no cells.
    pub(crate) fn need(&self, group: &Group) -> Option<Need> {
        let record = self.registry.record(&group.namespace);
        let record = record.filter(|record| record.tenant.uid == group.tenant_uid);
        record.filter(|record| record.phase != Phase::Deregistering && !record.tenant.is_suspended)?;
        let environment = self.catalog.environment(&group.namespace, &group.environment).ok();
        if let Some(function) = &group.function {
            let function = self.catalog.functions.get(&group.namespace, function)?;
            let of_version = |version: Arc<FunctionVersion>| {
                self.plan(&group.tenant_uid, &version.pinned(&function).into(), Some(&version))
            };
            let pinned = self.catalog.versions_of(&function).into_iter().filter_map(of_version);
            let latest = self.plan(&group.tenant_uid, &function, None);
            let plan = latest.into_iter().chain(pinned).find(|plan| plan.group == *group)?;
            let least_life = Duration::from_millis(plan.revision.idle_ms).max(SHORT_IDLE * 2);
            Some(Need { bounds: plan.bounds(), design: plan.design, idle_timeout: SHORT_IDLE, least_life })
        } else if group.is_job {
            let design = Design { environment, function: None };
            Some(Need { bounds: Bounds::ON_DEMAND, design, idle_timeout: JOB_LIFE, least_life: Duration::ZERO })
        } else {
            let bounds = self.bounds_of(group, environment.as_deref()?)?;
            let (idle_timeout, least_life) = match has_secrets(group) {
                // There may be more sets of secrets than cells in the tenant's quota.
                true => (SHORT_IDLE.min(self.settings.cell_idle_timeout), SHORT_IDLE * 2),
                false => (self.settings.cell_idle_timeout, Duration::ZERO),
            };
            Some(Need { bounds, design: Design { environment, function: None }, idle_timeout, least_life })
        }
    }

    pub(crate) fn plan(
        &self,
        tenant_uid: &str,
        function: &Arc<Function>,
        version: Option<&FunctionVersion>,
    ) -> Option<Plan> {
        Plan::new(&self.catalog, tenant_uid, function, version, self.settings.idle_timeout, self.cells.is_cluster())
            .ok()
    }

    /// The groups of an environment's shared cells, or of its image's pool.
    pub(crate) fn groups_of(&self, tenant_uid: &str, environment: &Environment) -> HashSet<Group> {
        let functions = self.catalog.functions.list(environment.namespace());
        let users = functions.iter().map(|it| &it.spec).filter(|spec| spec.environment.name == environment.name());
        users.map(|spec| Group::shared_by(tenant_uid, environment, spec)).collect()
    }

    /// For one of those groups.
    fn bounds_of(&self, group: &Group, environment: &Environment) -> Option<Bounds> {
        let belongs = |spec: &FunctionSpec| {
            spec.environment.name == environment.name()
                && Group::shared_by(&group.tenant_uid, environment, spec) == *group
        };
        let (is_built_in, size) = (environment.language().is_some(), environment.spec.pool_size());
        let mut users = self.catalog.functions.list(environment.namespace());
        users.retain(|function| {
            let is_apart = is_built_in && function.annotation(annotations::OWN_CELL) == Some("true");
            belongs(&function.spec) && function.spec.executor() == Executor::Pool && !is_apart
        });
        if users.is_empty() {
            let mut versions = self.catalog.versions.list(environment.namespace()).into_iter();
            let may_be_called = versions.any(|version| belongs(&version.spec.snapshot));
            (is_built_in && may_be_called).then_some(Bounds::ON_DEMAND)
        } else if is_built_in {
            let is_kept = size > 0 && !has_secrets(group) || users.iter().any(|function| function.spec.keeps_a_cell());
            Some(Bounds { least: is_kept.into(), ..Bounds::ON_DEMAND })
        } else {
            self.cells.is_cluster().then_some(Bounds { least: size, retained: 0, most: size })
        }
    }
}
