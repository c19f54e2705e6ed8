use clap::Args;
use meitner_resources::admission::Admissible;
use meitner_resources::{Environment, Executor, Function, Object, Package, PackageReference, annotations};

use super::settings::{Running, Tuning};
use crate::commands::code::Code;
use crate::commands::common::change;
use crate::commands::{package, spec_file};
use crate::{Global, Result, fail, output};

#[derive(Args)]
pub struct Update {
    /// Its name
    #[arg(long)]
    name: String,
    /// The environment to move it and its package to
    #[arg(long)]
    env: Option<String>,
    /// The package to switch to
    #[arg(long, visible_alias = "pkg", value_name = "PACKAGE")]
    pkgname: Option<String>,
    /// Change its package even if other functions use that
    #[arg(long, short)]
    force: bool,
    /// Change it in its file in ./specs instead
    #[arg(long)]
    spec: bool,
    #[command(flatten)]
    running: Running,
    #[command(flatten)]
    tuning: Tuning,
    #[command(flatten)]
    code: Code,
}

impl Update {
    pub async fn run(self, global: &Global) -> Result<()> {
        if self.spec {
            return self.change_file(&global.namespace()?.unwrap_or_default());
        }
        let connection = global.connect().await?;
        let mut function: Function = connection.get(&self.name).await?;
        // On trial, so that a wrong flag leaves the package as it is.
        self.apply(&mut function, None)?;
        function.check()?;
        self.tuning.warn_of_missing(Some(&connection)).await;
        if let Some(name) = &self.env {
            connection.get::<Environment>(name).await?;
        }

        let name = self.pkgname.as_deref().unwrap_or(function.spec.package_name());
        let is_touched = self.code.is_given() || self.env.is_some() || self.pkgname.is_some();
        let mut package: Option<Package> = if is_touched { Some(connection.get(name).await?) } else { None };
        let environment = match (&self.env, &package) {
            (Some(asked), Some(package)) if *asked != package.spec.environment.name => Some(asked.as_str()),
            _ => None,
        };
        if self.code.is_given() || environment.is_some() {
            super::versions::ensure_current(&connection, &self.name).await;
            let (changed, others) =
                package::update(&connection, name, environment, &self.code, self.force, Some(&self.name)).await?;
            package::repoint_functions(&connection, &changed, &others).await?;
            package = Some(changed);
        }
        change(&connection, &self.name, |function| self.apply(function, package.as_ref())).await?;
        output::done(format_args!("Function '{}' updated", self.name));
        Ok(())
    }

    fn change_file(&self, namespace: &str) -> Result<()> {
        if self.code.is_given() || self.env.is_some() {
            fail!(
                "--spec changes only the function; edit its Package in ./specs. `meitner spec apply` sends the files as they are then"
            );
        }
        let package = self.pkgname.as_ref().map(|name| spec_file::find(name, namespace)).transpose()?;
        spec_file::change(&self.name, namespace, |function| self.apply(function, package.as_ref()))
    }

    fn apply(&self, function: &mut Function, package: Option<&Package>) -> Result<()> {
        if function.spec.executor() == Executor::Container {
            fail!("function '{}' is a container; change it with `meitner fn update-container`", function.name());
        }
        if let Some(package) = package {
            function.spec.package.packageref = Some(PackageReference::to(package));
            function.spec.environment = package.spec.environment.clone();
            // Code that was deployed before, and is still being built, must not take over from this.
            function.set_annotation(annotations::NEXT, None);
        }
        self.running.apply(&mut function.spec);
        self.tuning.apply(function)
    }
}
