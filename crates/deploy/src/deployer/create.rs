//! A new function is written whole, route included, and is not tried: it has no old code to fall back on. If its code
//! fails, it is there for the next deploy.

use meitner_api::functions::{DeployPlan, Deployed, Found, State, Step};
use meitner_resources::admission::Admissible;
use meitner_resources::{Environment, Function, HTTPTrigger, Language, Object, Package, rules, starter};
use meitner_store::Write;
use meitner_tenancy::Tenant;

use super::environments::Placement;
use super::{Deployer, Request};
use crate::code::{Code, Inspected};
use crate::{DeployError, Result, Routes, Source};

/// A function whose objects have not been written.
pub struct NewFunction {
    pub function: Function,
    pub found: Found,
    missing_environment: Option<Environment>,
    code: Code,
}

impl Deployer {
    /// The function that a request describes, but for its route.
    pub async fn new_function(
        &self,
        tenant: &Tenant,
        request: &Request,
        source: Source,
        package: &str,
    ) -> Result<NewFunction> {
        rules::function_name(&request.name)?;
        let asked = request.asked(self.given_language(tenant, request)?);
        let Inspected { code, requirement } = source.inspect(asked, None, self.max_unpacked_bytes).await?;
        let code = code.with_build(request.build_command.clone(), request.build);
        let language = code.found.language;
        self.can_run(language)?;
        let named = request.environment.as_deref();
        let Placement { environment, version, missing } =
            self.place(tenant, language, &requirement, named, named.is_some())?;
        request.check_is_open(&environment.name)?;
        if missing.is_none() {
            self.catalog.environment(&tenant.name, &environment.name)?;
        }

        let mut next = request.to_next(package, &code.found)?;
        next.calls_per_instance = Some(code.found.interface().calls_per_instance(language));
        let function =
            next.applied_to(&starter::function(&request.name, &environment, language, package, String::new()));
        function.check()?;
        Ok(NewFunction { function, found: code.found.describe(version), missing_environment: missing, code })
    }

    /// `None` leaves it to the files.
    fn given_language(&self, tenant: &Tenant, request: &Request) -> Result<Option<Language>> {
        request.language.map(|language| self.can_run(language)).transpose()?;
        let Some(environment) = &request.environment else { return Ok(request.language) };
        let its_language = self.catalog.language(&tenant.name, environment)?;
        match request.language {
            Some(language) if language != its_language => {
                Err(DeployError::EnvironmentNotFor { environment: environment.clone(), language })
            }
            _ => Ok(Some(its_language)),
        }
    }

    /// Writes all of a function's objects, or none. It needs the function's lock and the tenant's.
    ///
    /// A trigger that has a version is one that called the function's name already.
    pub async fn create(&self, tenant: &Tenant, new: NewFunction, trigger: &HTTPTrigger) -> Result<()> {
        let NewFunction { function, missing_environment, code, .. } = new;
        if self.catalog.functions.get(&tenant.name, function.name()).is_some() {
            return Err(DeployError::FunctionExists(function.name().into()));
        }
        let is_new_trigger = trigger.version().is_empty();
        self.routes.check(trigger)?;
        self.quotas.has_room_for(&tenant.name, Function::kind()).await?;
        self.quotas.has_room_for(&tenant.name, Package::kind()).await?;
        if is_new_trigger {
            self.quotas.has_room_for(&tenant.name, HTTPTrigger::kind()).await?;
        }
        let package = self.packages.pack(tenant, function.spec.package_name(), &function, code).await?;

        let mut needs = Vec::new();
        // Another deploy may have made it while this one waited for the lock.
        if let Some(environment) = missing_environment
            && self.catalog.environments.get(&tenant.name, environment.name()).is_none()
        {
            needs.push(Write::create(&environment)?);
        }
        needs.push(Write::create(&package)?);
        let route = if is_new_trigger { Write::create(trigger)? } else { Write::replace(trigger)? };
        self.functions.create(needs, function, route).await
    }

    pub(super) async fn deploy_new(&self, tenant: &Tenant, request: Request, source: Source) -> Result<Deployed> {
        let new = self.new_function(tenant, &request, source, &package_name(&request)).await?;
        let _lock = self.locks.tenant(&tenant.name).await?;
        let stored = self.routes.trigger_to_change(&tenant.name, &request.name);
        let mut change = request.route_for(tenant)?.unwrap_or_default();
        Routes::suit(
            &mut change,
            tenant,
            new.function.interface(),
            stored.as_deref().is_none_or(starter::is_placeholder),
        );
        let trigger = self.routes.changed(tenant, &request.name, stored.as_deref(), &change)?;
        let outcome = created(&new.function, new.found.clone(), &trigger);
        self.create(tenant, new, &trigger).await?;
        Ok(outcome)
    }

    pub(super) async fn plan_new(&self, tenant: &Tenant, request: Request, source: Source) -> Result<DeployPlan> {
        let NewFunction { function, found, missing_environment, code } =
            self.new_function(tenant, &request, source, &package_name(&request)).await?;
        let stored = self.routes.trigger_to_change(&tenant.name, &request.name);
        let mut change = request.route_for(tenant)?.unwrap_or_default();
        Routes::suit(&mut change, tenant, function.interface(), stored.as_deref().is_none_or(starter::is_placeholder));
        let trigger = self.routes.changed(tenant, &request.name, stored.as_deref(), &change)?;
        let package = self.packages.pack(tenant, function.spec.package_name(), &function, code).await?;
        let outcome = created(&function, found, &trigger);

        let mut steps = Vec::new();
        if let Some(environment) = missing_environment {
            steps.push(Step::CreateEnvironment(environment.into()));
        }
        steps.push(Step::CreatePackage(package.into()));
        if stored.as_deref().is_some_and(starter::is_placeholder) {
            change.path = Some(trigger.spec.path().into());
            change.methods = trigger.spec.methods.clone();
        }
        match stored {
            None => steps.push(Step::CreateTrigger(trigger.into())),
            Some(_) if change.is_empty() => {}
            Some(stored) => {
                steps.push(Step::ChangeRoute {
                    trigger: stored.name().into(),
                    version: stored.content_version(),
                    change,
                });
            }
        }
        // Last, so that the function is never there without its route, wherever its writer is stopped.
        steps.push(Step::CreateFunction(function.into()));
        Ok(DeployPlan { steps, outcome })
    }
}

pub(super) fn package_name(request: &Request) -> String {
    starter::package_name(&request.name, fastrand::u32(..))
}

fn created(function: &Function, found: Found, trigger: &HTTPTrigger) -> Deployed {
    Deployed {
        name: function.name().into(),
        created: true,
        unchanged: false,
        preview: None,
        found,
        package: function.spec.package_name().into(),
        httptrigger: Some(trigger.name().into()),
        state: State::Building,
        next: None,
        next_route: None,
    }
}
