use clap::Args;
use meitner_resources::{Environment, Executor, Function, FunctionReference, HTTPTrigger, Package, PackageReference};

use super::settings::{Running, Tuning, defaults};
use crate::commands::code::Code;
use crate::commands::common::or_random;
use crate::commands::http_trigger::{self, Route};
use crate::commands::target::{SpecFlags, Target, check};
use crate::commands::{package, spec_file};
use crate::{Global, Result, fail, output};

#[derive(Args)]
pub struct Create {
    /// Its name
    #[arg(long)]
    name: String,
    /// The environment to run its code on
    #[arg(long, required_unless_present = "pkgname")]
    env: Option<String>,
    /// A package that exists, instead of code and an environment
    #[arg(long, visible_alias = "pkg", value_name = "PACKAGE")]
    pkgname: Option<String>,
    #[command(flatten)]
    running: Running,
    #[command(flatten)]
    tuning: Tuning,
    #[command(flatten)]
    code: Code,
    #[command(flatten, next_help_heading = "Route")]
    route: Route,
    #[command(flatten)]
    spec: SpecFlags,
}

impl Create {
    /// It makes all of the package, the function and the route, or none.
    pub async fn run(self, global: &Global) -> Result<()> {
        let mut target = self.spec.open(global, &format!("function-{}", self.name)).await?;
        let package_name = self.pkgname.clone().unwrap_or_else(|| format!("{:.26}-{}", self.name, or_random(None)));
        let mut function = self.function(&target, &package_name)?;
        let trigger = self.trigger(&target).await?;
        if let Some(connection) = target.connection()
            && connection.exists::<Function>(&self.name).await?
        {
            fail!("function '{}' exists already; change it with `meitner fn update`", self.name);
        }
        let package = self.package(&mut target, &package_name).await?;
        function.spec.environment = target.reference(&package.spec.environment.name);
        function.spec.package.packageref =
            Some(PackageReference { namespace: Some(target.namespace().into()), ..PackageReference::to(&package) });
        self.tuning.warn_of_missing(target.connection()).await;

        if let Err(error) = self.add_with_route(&mut target, function, trigger.as_ref()).await {
            if self.pkgname.is_none()
                && let Some(connection) = target.connection()
            {
                let _ = connection.delete::<Package>(&package_name).await;
            }
            return Err(error);
        }

        let mut lines = Vec::new();
        if self.pkgname.is_none() {
            lines.push(format!("Package '{package_name}' created"));
        }
        lines.push(format!("function '{}' created", self.name));
        if let Some(HTTPTrigger { spec, .. }) = &trigger {
            let methods: Vec<_> = spec.all_methods().collect();
            lines.push(format!("route created: [{}] {} -> {}", methods.join(" "), spec.path(), self.name));
        }
        let address = trigger.and_then(|trigger| http_trigger::address(&target, &trigger));
        target.finish(lines.join("\n"))?;
        if let Some(address) = address {
            output::note(address);
        }
        Ok(())
    }

    /// Adds both, or neither.
    async fn add_with_route(
        &self,
        target: &mut Target,
        function: Function,
        trigger: Option<&HTTPTrigger>,
    ) -> Result<()> {
        target.add(function).await?;
        if let Some(trigger) = trigger
            && let Err(error) = target.add(trigger.clone()).await
        {
            if let Some(connection) = target.connection() {
                let _ = connection.delete::<Function>(&self.name).await;
            }
            return Err(error);
        }
        Ok(())
    }

    fn function(&self, target: &Target, package: &str) -> Result<Function> {
        let mut function = Function::new(target.namespace(), &self.name, defaults(Executor::Pool));
        function.spec.package.packageref =
            Some(PackageReference { name: Some(package.into()), ..PackageReference::default() });
        // A stand-in for the check. The package says which it is.
        function.spec.environment.name = "unknown".into();
        self.running.apply(&mut function.spec);
        self.tuning.apply(&mut function)?;
        check(&function)?;
        Ok(function)
    }

    async fn trigger(&self, target: &Target) -> Result<Option<HTTPTrigger>> {
        if !self.route.has_path() {
            return Ok(None);
        }
        let mut trigger = http_trigger::new(target, &or_random(None));
        trigger.spec.functionref = FunctionReference::by_name(&self.name);
        self.route.apply(&mut trigger.spec)?;
        check(&trigger)?;
        http_trigger::refuse_duplicate(&http_trigger::others(target).await?, &trigger)?;
        Ok(Some(trigger))
    }

    async fn package(&self, target: &mut Target, name: &str) -> Result<Package> {
        if self.pkgname.is_none() {
            let environment = self.env.as_deref().unwrap_or_default();
            if let Some(connection) = target.connection()
                && !connection.exists::<Environment>(environment).await?
            {
                fail!(
                    "environment '{environment}' not found in namespace {}; create it first, as in \
                     `meitner env create --name {environment} --image meitner/python`",
                    connection.namespace()
                );
            }
            let package = package::new(target, name, environment, &self.code).await?;
            return target.add(package).await;
        }
        if self.code.is_given() {
            output::warn(format_args!("the code of package '{name}' is used, and the flags for code are ignored"));
        }
        let package: Package = match target.connection() {
            Some(connection) => connection.get(name).await?,
            None => spec_file::find(name, target.namespace())?,
        };
        let own = &package.spec.environment.name;
        if self.env.as_ref().is_some_and(|asked| asked != own) {
            output::warn(format_args!("the environment of package '{name}', {own}, is used instead of --env"));
        }
        Ok(package)
    }
}
