//! New code or settings for a function that exists.

use meitner_api::functions::{DeployPlan, Deployed, State, Step};
use meitner_resources::admission::Admissible;
use meitner_resources::{Environment, Function, Language, Next, Object, Package, rules};
use meitner_store::Write;
use meitner_tenancy::Tenant;

use super::create::package_name;
use super::{Deployer, Request};
use crate::code::Code;
use crate::rollout::Change;
use crate::{DeployError, Result, Source, updated};

/// How an update treats its code.
#[derive(Clone, Copy, PartialEq)]
pub enum Update {
    /// A Package that holds the same code is used again. Code that needs a build is staged.
    Idempotent,
    /// The code gets a new Package, and is staged if it needs a build.
    NewPackage,
    /// The code gets a new Package, and the update waits for its build. For one file, which is built in seconds.
    AwaitBuild,
}

/// What an update is to write.
struct Decision {
    change: Change,
    /// The change's Package is not stored yet.
    is_new_package: bool,
    new_environment: Option<Environment>,
}

impl Deployer {
    /// It needs the function's lock.
    pub async fn update(
        &self,
        tenant: &Tenant,
        function: &Function,
        request: Request,
        source: Source,
        how: Update,
    ) -> Result<Deployed> {
        let Decision { change, is_new_package, new_environment } =
            self.decide(tenant, function, request, source, how).await?;
        let is_staged = change.package.is_building() && how != Update::AwaitBuild;
        if let Some(environment) = new_environment {
            self.catalog.commit(vec![Write::create(&environment)?]).await?;
        }
        if is_new_package {
            self.packages.add(function, &change.package, is_staged).await?;
        }

        let outcome = if is_staged { self.stage(&change).await } else { self.apply(tenant, &change).await };
        match &outcome {
            Ok(_) => self.discard_overtaken(&change).await,
            // The write may have been made all the same. If it was not, the package is collected later.
            Err(DeployError::Store(_)) => {}
            Err(_) if is_new_package => self.packages.discard(function, change.package.name()).await,
            Err(_) => {}
        }
        outcome
    }

    async fn stage(&self, change: &Change) -> Result<Deployed> {
        if let Some(outcome) = self.outcome_without_writes(change) {
            return Ok(outcome);
        }
        self.rollout.stage(change).await?;
        Ok(self.outcome(change, State::Building, Some(change.next.clone())))
    }

    async fn apply(&self, tenant: &Tenant, change: &Change) -> Result<Deployed> {
        let package = &change.package;
        if package.is_building() {
            let is_built = |found: Option<&Package>| !found.is_some_and(Package::is_building);
            self.catalog.packages.wait_for(package.namespace(), package.name(), is_built).await;
        }
        self.rollout.apply(tenant, change).await?;
        Ok(self.outcome(change, State::Ready, None))
    }

    /// Ends the build of the deploy that was staged before this one.
    async fn discard_overtaken(&self, change: &Change) {
        if let Ok(Some(overtaken)) = Next::of(&change.function)
            && overtaken.package != change.next.package
        {
            self.packages.discard(&change.function, &overtaken.package).await;
        }
    }

    pub(super) async fn plan_update(
        &self,
        tenant: &Tenant,
        function: &Function,
        request: Request,
        source: Source,
    ) -> Result<DeployPlan> {
        let Decision { change, is_new_package, new_environment } =
            self.decide(tenant, function, request, source, Update::Idempotent).await?;
        let mut steps = Vec::new();
        if let Some(environment) = new_environment {
            steps.push(Step::CreateEnvironment(environment.into()));
        }
        if let Some(outcome) = self.outcome_without_writes(&change) {
            return Ok(DeployPlan { steps, outcome });
        }
        let outcome = self.outcome(&change, State::Building, Some(change.next.clone()));
        let Change { package, next, route, .. } = change;
        let mut superseded = self.packages.unused(function);
        superseded.retain(|old| old.name() != package.name());

        if is_new_package {
            steps.push(Step::CreatePackage(package.into()));
        }
        if let Some(route) = route {
            steps.push(route.into_step(function));
        }
        steps.push(Step::StageFunction { version: function.version().into(), next });
        // Only that write shows that no other deploy has come to use these meanwhile.
        steps.extend(superseded.iter().map(|old| Step::DeletePackage(old.name().into())));
        Ok(DeployPlan { steps, outcome })
    }

    async fn decide(
        &self,
        tenant: &Tenant,
        function: &Function,
        request: Request,
        source: Source,
        how: Update,
    ) -> Result<Decision> {
        // A deploy replaces one that is malformed.
        let staged = Next::of(function).unwrap_or_default();
        if staged.as_ref().is_some_and(|staged| staged.is_switched && staged.error.is_none()) {
            return Err(DeployError::Switching(function.name().into()));
        }
        let language = self.language_of(function, &request)?;
        let entrypoint = request.entrypoint.clone().or_else(|| function.spec.package.function_name.clone());
        let mut next = request.to_next(&package_name(&request), entrypoint)?;
        next.applied_to(function).check()?;
        let route = match request.route_for(tenant)? {
            Some(change) => self.routes.update(tenant, function, change)?,
            None => None,
        };
        next.route = route.as_ref().map(|route| route.next.id.clone());

        let last_command =
            || self.catalog.packages.get(&tenant.name, function.spec.package_name())?.spec.buildcmd.clone();
        let code = source.check(next.entrypoint.as_deref().unwrap_or_default(), self.max_unpacked_bytes).await?;
        let code = code.with_build(language, request.build_command.or_else(last_command), request.build);
        let same = match how {
            Update::Idempotent => self.package_holding(tenant, function, staged.as_ref(), &code).await?,
            Update::NewPackage | Update::AwaitBuild => None,
        };
        let is_new_package = same.is_none();
        let package = match same {
            Some(package) => package,
            None => self.packages.pack(tenant, &next.package, function, code).await?,
        };
        next.package = package.name().into();

        let change = Change { function: function.clone(), package, next, route };
        Ok(Decision { change, is_new_package, new_environment: self.missing_environment(function, language) })
    }

    /// A function keeps its Environment. The request's language counts only where that is gone, or has a tenant's image.
    fn language_of(&self, function: &Function, request: &Request) -> Result<Language> {
        let namespace = function.namespace();
        let environment = &function.spec.environment.name;
        if request.environment.as_ref().is_some_and(|named| named != environment) {
            return Err(DeployError::OtherEnvironment {
                function: function.name().into(),
                environment: environment.clone(),
            });
        }
        let Some(given) = request.language else { return Ok(self.catalog.language(namespace, environment)?) };
        match self.catalog.environments.get(namespace, environment).and_then(|environment| environment.language()) {
            Some(has) if has != given => {
                Err(DeployError::OtherLanguage { function: function.name().into(), has, given })
            }
            _ => Ok(given),
        }
    }

    /// The package that runs, or else the one that is staged, if it holds this code.
    async fn package_holding(
        &self,
        tenant: &Tenant,
        function: &Function,
        staged: Option<&Next>,
        code: &Code,
    ) -> Result<Option<Package>> {
        let running = self.packages.holding(tenant, function.spec.package_name(), code).await?;
        match (running, staged) {
            (None, Some(staged)) => self.packages.holding(tenant, &staged.package, code).await,
            (running, _) => Ok(running),
        }
    }

    /// For a request that was sent before, and has taken effect or is staged.
    fn outcome_without_writes(&self, change: &Change) -> Option<Deployed> {
        let staged = change.as_staged(&self.routes);
        (change.is_done() || staged.is_some()).then(|| self.outcome(change, State::Building, staged))
    }

    fn outcome(&self, change: &Change, state: State, next: Option<Next>) -> Deployed {
        let function = &change.function;
        let httptrigger = match &change.route {
            Some(route) => Some(route.trigger_name(function)),
            None => self.routes.of(function.namespace(), function.name()).map(|trigger| trigger.name().into()),
        };
        let package = change.package.name().into();
        let next_route = change.route.as_ref().filter(|_| next.is_some()).map(|route| route.next.change.clone());
        Deployed { name: function.name().into(), created: false, package, httptrigger, state, next, next_route }
    }

    /// Changes the timeout, and the entrypoint if that loads. Both also hold for a deploy that is staged, since they are
    /// the later word. It needs the function's lock.
    pub async fn set_timeout(
        &self,
        tenant: &Tenant,
        mut function: Function,
        timeout: i64,
        entrypoint: Option<String>,
    ) -> Result<()> {
        rules::timeout(timeout)?;
        function.spec.function_timeout = Some(timeout);
        let new_entrypoint = entrypoint.filter(|new| Some(new.as_str()) != function.spec.entrypoint());
        if let Some(mut staged) = Next::of(&function)? {
            staged.timeout = None;
            staged.entrypoint = new_entrypoint.clone().or(staged.entrypoint);
            staged.stage_on(&mut function);
        }
        let Some(entrypoint) = new_entrypoint else {
            self.catalog.commit(vec![updated(function)?]).await?;
            return Ok(());
        };
        rules::entrypoint(&entrypoint)?;
        function.spec.package.function_name = Some(entrypoint);
        self.rollout.save_after_trial(tenant, function).await
    }
}
