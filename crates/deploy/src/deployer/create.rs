//! A new function is written whole, route included, and is not tried: it has no old code to fall back on. If its code
//! fails, it is there for the next deploy.

use meitner_api::functions::{DeployPlan, Deployed, State, Step};
use meitner_resources::admission::Admissible;
use meitner_resources::{Environment, Function, HTTPTrigger, Language, Object, Package, Reference, rules, starter};
use meitner_store::Write;
use meitner_tenancy::Tenant;

use super::{Deployer, Request};
use crate::code::Code;
use crate::{DeployError, Result, Source};

/// A function whose objects have not been written.
pub struct NewFunction {
    pub function: Function,
    language: Language,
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
        let (environment, language) = self.environment_for(tenant, request)?;
        let mut next = request.to_next(package, None)?;
        let code = source.check(request.entrypoint.as_deref().unwrap_or_default(), self.max_unpacked_bytes).await?;
        let code = code.with_build(language, request.build_command.clone(), request.build);

        let entrypoint = request.entrypoint.clone().unwrap_or_else(|| code.default_entrypoint(language));
        next.entrypoint = Some(entrypoint.clone());
        let function = next.applied_to(&starter::function(&request.name, &environment, language, package, entrypoint));
        function.check()?;
        Ok(NewFunction { function, language, code })
    }

    /// The one that is named, or else the language's own, which may have yet to be made.
    fn environment_for(&self, tenant: &Tenant, request: &Request) -> Result<(Reference, Language)> {
        let namespace = &tenant.name;
        let language = match (request.language, &request.environment) {
            (Some(language), _) => language,
            (None, Some(environment)) => self.catalog.language(namespace, environment)?,
            (None, None) => return Err(DeployError::NoLanguage),
        };
        self.can_run(language)?;
        let name = request.environment.clone().unwrap_or_else(|| starter::environment_name(language));
        let its_language = if request.environment.is_some() {
            Some(self.catalog.language(namespace, &name)?)
        } else if self.catalog.environments.get(namespace, &name).is_some() {
            // A tenant may have put an image of its own under the language's name.
            self.catalog.environment(namespace, &name)?.language()
        } else {
            None
        };
        if its_language.is_some_and(|its_language| its_language != language) {
            return Err(DeployError::EnvironmentNotFor { environment: name, language });
        }
        Ok((Reference { name, namespace: namespace.clone() }, language))
    }

    /// The Environment that must be made for the function to run, if any.
    pub(super) fn missing_environment(&self, function: &Function, language: Language) -> Option<Environment> {
        let name = function.spec.environment.name.clone();
        let reference = Reference { name, namespace: function.namespace().into() };
        let is_missing = self.catalog.environments.get(&reference.namespace, &reference.name).is_none();
        is_missing.then(|| starter::environment(&reference, language))
    }

    /// Writes all of a function's objects, or none. It needs the function's lock and the tenant's.
    ///
    /// A trigger that has a version is one that called the function's name already.
    pub async fn create(&self, tenant: &Tenant, new: NewFunction, trigger: &HTTPTrigger) -> Result<()> {
        let NewFunction { function, language, code } = new;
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
        if let Some(environment) = self.missing_environment(&function, language) {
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
        let change = request.route_for(tenant)?.unwrap_or_default();
        let trigger = self.routes.changed(tenant, &request.name, stored.as_deref(), &change)?;
        let outcome = created(&new.function, &trigger);
        self.create(tenant, new, &trigger).await?;
        Ok(outcome)
    }

    pub(super) async fn plan_new(&self, tenant: &Tenant, request: Request, source: Source) -> Result<DeployPlan> {
        let NewFunction { function, language, code } =
            self.new_function(tenant, &request, source, &package_name(&request)).await?;
        let stored = self.routes.trigger_to_change(&tenant.name, &request.name);
        let mut change = request.route_for(tenant)?.unwrap_or_default();
        let trigger = self.routes.changed(tenant, &request.name, stored.as_deref(), &change)?;
        let package = self.packages.pack(tenant, function.spec.package_name(), &function, code).await?;
        let outcome = created(&function, &trigger);

        let mut steps = Vec::new();
        if let Some(environment) = self.missing_environment(&function, language) {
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
                    version: stored.version().into(),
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

fn created(function: &Function, trigger: &HTTPTrigger) -> Deployed {
    Deployed {
        name: function.name().into(),
        created: true,
        package: function.spec.package_name().into(),
        httptrigger: Some(trigger.name().into()),
        state: State::Building,
        next: None,
        next_route: None,
    }
}
