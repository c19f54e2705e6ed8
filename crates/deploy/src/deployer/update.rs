//! New code or settings for a function that exists.

use meitner_api::functions::{DeployPlan, Deployed, Found, State, Step};
use meitner_detect::Current;
use meitner_resources::admission::Admissible;
use meitner_resources::{
    Authorship, Environment, Function, Interface, Language, Next, Object, Package, annotations, rules,
};
use meitner_store::Write;
use meitner_tenancy::Tenant;

use super::create::package_name;
use super::environments::Placement;
use super::{Deployer, Request};
use crate::code::{Code, Inspected};
use crate::rollout::Change;
use crate::routes::RouteUpdate;
use crate::{DeployError, Result, Routes, Source, staged_function, updated};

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
    found: Found,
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
        let Decision { change, found, is_new_package, new_environment } =
            self.decide(tenant, function, request, source, how).await?;
        let is_staged = (change.package.is_building() || change.needs_release()) && how != Update::AwaitBuild;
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
        Ok(Deployed { found, ..outcome? })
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
        let Decision { change, found, is_new_package, new_environment } =
            self.decide(tenant, function, request, source, Update::Idempotent).await?;
        let mut steps = Vec::new();
        if let Some(environment) = new_environment {
            steps.push(Step::CreateEnvironment(environment.into()));
        }
        if let Some(outcome) = self.outcome_without_writes(&change) {
            return Ok(DeployPlan { steps, outcome: Deployed { found, ..outcome } });
        }
        let outcome = Deployed { found, ..self.outcome(&change, State::Building, Some(change.next.clone())) };
        let Change { package, next, route, .. } = change;
        let mut superseded = self.packages.unused(function);
        superseded.retain(|old| old.name() != package.name());

        if is_new_package {
            steps.push(Step::CreatePackage(package.into()));
        }
        if let Some(route) = route {
            steps.push(route.into_step(function));
        }
        steps.push(Step::StageFunction { version: function.content_version(), next: next.into() });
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
        if request.is_preview {
            self.check_preview(function, &request, staged.as_ref())?;
        }
        let (code, placement) = self.inspect(tenant, function, &request, source, how).await?;
        let mut next = request.to_next(&package_name(&request), &code.found)?;
        // An empty entrypoint may be stored as none.
        if next.entrypoint.as_deref() == Some(function.spec.entrypoint().unwrap_or_default()) {
            next.entrypoint = function.spec.package.function_name.clone();
        }
        if code.found.release.is_none() && function.annotation(annotations::PROCFILE_RELEASE).is_some() {
            next.features.procfile_release = Some(String::new());
        }
        let environment = &placement.environment.name;
        next.environment = (*environment != function.spec.environment.name).then(|| environment.clone());
        next.environment.as_ref().map(|moved_to| request.check_is_open(moved_to)).transpose()?;
        let interface = code.found.interface();
        let calls = |interface: Interface| interface.calls_per_instance(code.found.language);
        if interface != function.interface()
            && [1, calls(function.interface())].contains(&function.spec.calls_per_instance())
        {
            next.calls_per_instance = Some(calls(interface));
        }
        let draft = next.applied_to(function);
        draft.check()?;
        if request.is_preview
            && let Some(secret) =
                draft.spec.secret_names().find(|name| !function.spec.secret_names().any(|own| own == *name))
        {
            return Err(DeployError::PreviewOfSecret(secret.into()));
        }
        if request.is_preview && !function.has_data(draft.spec.named_keyspace(), draft.volume()) {
            return Err(DeployError::PreviewOfData);
        }
        let route = self.route_update(tenant, function, &request, interface)?;
        next.route = route.as_ref().map(|route| route.next.id.clone());

        let found = code.found.describe(placement.version);
        let same = match how {
            Update::Idempotent => {
                self.package_holding(tenant, &draft, function.spec.package_name(), staged.as_ref(), &code).await?
            }
            Update::NewPackage | Update::AwaitBuild => None,
        };
        let is_new_package = same.is_none();
        let package = match same {
            Some(package) => package,
            None => self.packages.pack(tenant, &next.package, &draft, code).await?,
        };
        next.package = package.name().into();
        if next.is_in_effect(function) {
            // No version will come of it.
            next.authorship = None;
        }

        let change = Change { function: function.clone(), package, next, route };
        Ok(Decision { change, found, is_new_package, new_environment: placement.missing })
    }

    /// A function has one staged deploy, and a preview must not take the place of one that is to go live.
    fn check_preview(&self, function: &Function, request: &Request, staged: Option<&Next>) -> Result<()> {
        self.versions.check_kept()?;
        if request.route.is_some() {
            return Err(DeployError::PreviewOfRoute);
        }
        if staged.is_some_and(|staged| staged.preview.is_none()) && staged_function(&self.catalog, function).is_some() {
            return Err(DeployError::BeingDeployed(function.name().into()));
        }
        Ok(())
    }

    async fn inspect(
        &self,
        tenant: &Tenant,
        function: &Function,
        request: &Request,
        source: Source,
        how: Update,
    ) -> Result<(Code, Placement)> {
        let language = self.language_of(function, request)?;
        // A deploy replaces an interface that is malformed.
        let startup = function.startup().unwrap_or_default();
        let entrypoint = function.spec.entrypoint().unwrap_or_default().into();
        let current = Current { language, startup, entrypoint, keeps_handler: how != Update::Idempotent };
        // Only a whole deploy may be of another project, whose files then tell so.
        let is_built_in = self.catalog.language(&tenant.name, &function.spec.environment.name).is_ok();
        let is_open = how == Update::Idempotent && request.language.is_none() && is_built_in;
        let asked = request.asked((!is_open).then_some(language));
        let Inspected { code, requirement } = source.inspect(asked, Some(current), self.max_unpacked_bytes).await?;
        if code.found.language != language {
            return Err(DeployError::OtherLanguage {
                function: function.name().into(),
                has: language,
                given: code.found.language,
            });
        }
        let last_command =
            || self.catalog.packages.get(&tenant.name, function.spec.package_name())?.spec.buildcmd.clone();
        let mut code = code.with_build(request.build_command.clone().or_else(last_command), request.build);

        let environment = &function.spec.environment;
        let placement =
            match self.place(tenant, language, &requirement, Some(&environment.name), request.environment.is_some()) {
                // It has never been held to the version that its files name.
                Err(DeployError::NoLanguageVersion(cause)) if code.found.startup.is_none() => {
                    code.found.reason += &format!("; {cause}");
                    Placement { environment: environment.clone(), version: None, missing: None }
                }
                placement => placement?,
            };
        Ok((code, placement))
    }

    /// A handler that becomes an app needs more of its route, even if the request says nothing about that.
    fn route_update(
        &self,
        tenant: &Tenant,
        function: &Function,
        request: &Request,
        interface: Interface,
    ) -> Result<Option<RouteUpdate>> {
        let route = self.routes.of(&tenant.name, function.name());
        let becomes_app = !request.is_preview && interface.is_app() && !function.interface().is_app();
        let asked = request.route_for(tenant)?;
        let Some(mut change) = asked.or_else(|| (becomes_app && route.is_some()).then(Default::default)) else {
            return Ok(None);
        };
        let has_default_methods = route.is_none_or(|route| becomes_app && route.spec.all_methods().eq(["GET"]));
        Routes::suit(&mut change, tenant, interface, has_default_methods);
        Ok(self.routes.update(tenant, function, change)?)
    }

    /// A function keeps its language. The request's counts only where that is gone, or has a tenant's image.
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
        draft: &Function,
        running: &str,
        staged: Option<&Next>,
        code: &Code,
    ) -> Result<Option<Package>> {
        let environment = &draft.spec.environment.name;
        let running = self.packages.holding(tenant, running, environment, code).await?;
        match (running, staged) {
            (None, Some(staged)) => self.packages.holding(tenant, &staged.package, environment, code).await,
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
        Deployed {
            name: function.name().into(),
            created: false,
            unchanged: change.is_done(),
            preview: next.as_ref().unwrap_or(&change.next).preview.clone(),
            found: Found::default(),
            package,
            httptrigger,
            state,
            next,
            next_route,
        }
    }

    /// Changes the timeout, and the entrypoint if that loads. Both also hold for a deploy that is staged, since they are
    /// the later word. It needs the function's lock.
    pub async fn set_timeout(
        &self,
        tenant: &Tenant,
        mut function: Function,
        timeout: i64,
        entrypoint: Option<String>,
        authorship: &Authorship,
    ) -> Result<()> {
        rules::timeout(timeout)?;
        let new_entrypoint = entrypoint.filter(|new| Some(new.as_str()) != function.spec.entrypoint());
        if new_entrypoint.is_some() || function.spec.function_timeout != Some(timeout) {
            authorship.mark(&mut function);
        }
        function.spec.function_timeout = Some(timeout);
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
        function.set_annotation(annotations::DETECTED, None);
        self.rollout.save_after_trial(tenant, function).await
    }
}
