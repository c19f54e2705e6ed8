use std::fs;
use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand};
use meitner_resources::{
    BuildStatus, Environment, Function, Next, Object, Package, PackageReference, PackageSpec, rules,
};

use super::code::Code;
use super::common::{Get, IfMissing, List, Tabular, cells, change, names, show_all, text};
use super::target::{SpecFlags, Target, warn_if_missing};
use crate::connection::{Connection, Part};
use crate::{Error, Global, Result, examples, fail, output};

#[derive(Subcommand)]
pub enum Command {
    /// Create a package. One with a source is built
    #[command(after_help = examples!["pkg create --name shop --env python --src 'shop/*'", "pkg create --env nodejs --code hello.js"])]
    Create {
        /// The environment that builds and runs it
        #[arg(long)]
        env: String,
        /// Its name [default: the first file's, with 4 random characters]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        code: Code,
        #[command(flatten)]
        spec: SpecFlags,
    },
    /// Change a package, and so the functions that use it
    #[command(after_help = examples!["pkg update --name shop --src 'shop/*'"])]
    Update {
        /// Its name
        #[arg(long)]
        name: String,
        /// The environment that builds and runs it
        #[arg(long)]
        env: Option<String>,
        /// Change it even if several functions use it
        #[arg(long, short)]
        force: bool,
        #[command(flatten)]
        code: Code,
    },
    /// List packages, the newest first
    #[command(after_help = examples!["pkg list", "pkg list --status failed -o json"])]
    List {
        /// Only those that no function uses
        #[arg(long)]
        orphan: bool,
        /// Only those whose build has this status
        #[arg(long, value_parser = BuildStatus::ALL.map(BuildStatus::as_str))]
        status: Option<String>,
        #[command(flatten)]
        list: List,
    },
    /// Show a package's status and build log
    #[command(after_help = examples!["pkg info --name shop"])]
    Info(Get),
    /// Build a package again, after its build has failed or what it made is lost
    #[command(after_help = examples!["pkg rebuild --name shop"])]
    Rebuild {
        /// Its name
        #[arg(long)]
        name: String,
    },
    /// Download a package's source, or if it has none the code that runs
    #[command(after_help = examples!["pkg getsrc --name shop -o shop.zip"])]
    Getsrc(Download),
    /// Download the code that runs, or if there is none the source
    #[command(after_help = examples!["pkg getdeploy --name shop -o built.zip"])]
    Getdeploy(Download),
    /// Delete a package, or all that no function uses
    #[command(after_help = examples!["pkg delete --name shop", "pkg delete --orphan"])]
    #[command(group = ArgGroup::new("which").required(true).args(["name", "orphan"]))]
    Delete {
        /// Its name
        #[arg(long)]
        name: Option<String>,
        /// Delete every package that no function uses
        #[arg(long)]
        orphan: bool,
        /// Delete it even if a function uses it
        #[arg(long, short)]
        force: bool,
        #[command(flatten)]
        if_missing: IfMissing,
    },
}

#[derive(Args)]
pub struct Download {
    /// The package's name
    #[arg(long)]
    name: String,
    /// The file to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Create { env, name, code, spec } => {
                let name = name.unwrap_or_else(|| code.package_name());
                let mut target = spec.open(global, &format!("package-{name}")).await?;
                target.warn_if_missing::<Environment>(&env).await;
                let package = new(&mut target, &name, &env, &code).await?;
                target.create("Package", package).await
            }
            Self::Update { name, env, force, code } => {
                if env.is_none() && !code.is_given() {
                    fail!("nothing to change; give --code, --src, --deploy, --buildcmd or --env");
                }
                let connection = global.connect().await?;
                if let Some(name) = &env {
                    warn_if_missing::<Environment>(&connection, name).await;
                }
                let (package, users) = update(&connection, &name, env.as_deref(), &code, force, None).await?;
                repoint_functions(&connection, &package, &users).await?;
                output::done(format_args!("Package '{name}' updated"));
                Ok(())
            }
            Self::List { orphan, status, list } => {
                let connection = global.connect().await?;
                let mut packages: Vec<Package> = list.objects(&connection).await?;
                let functions: Vec<Function> = if orphan { list.objects(&connection).await? } else { Vec::new() };
                packages.retain(|package| !functions.iter().any(|function| needs(function, package)));
                if let Some(wanted) = status {
                    packages.retain(|package| status_of(package) == wanted);
                }
                packages.sort_by_key(|package| std::cmp::Reverse(updated_at(package)));
                show_all(list.output, &packages)
            }
            Self::Info(get) => {
                let package: Package = get.object(global).await?;
                get.output.show(&package, || {
                    let name = package.name();
                    let environment = &package.spec.environment.name;
                    let status = status_of(&package);
                    let log = package.build_log().trim_end();
                    output::line(format_args!(
                        "Name:        {name}\nEnvironment: {environment}\nStatus:      {status}\nBuild Logs:\n{log}"
                    ))
                })
            }
            Self::Rebuild { name } => rebuild(&global.connect().await?, &name).await,
            Self::Getsrc(download) => download.run(global, [Part::Source, Part::Deployment]).await,
            Self::Getdeploy(download) => download.run(global, [Part::Deployment, Part::Source]).await,
            Self::Delete { name, force, if_missing, .. } => {
                delete(&global.connect().await?, name, force, if_missing).await
            }
        }
    }
}

/// A package that is not stored yet, though its code is.
pub async fn new(target: &mut Target, name: &str, environment: &str, code: &Code) -> Result<Package> {
    rules::label("the package's name", name)?;
    if !code.has_files() {
        fail!("there is no code; give --code FILE, --deploy GLOB, or --src GLOB to build it");
    }
    let spec = PackageSpec { environment: target.reference(environment), ..PackageSpec::default() };
    let mut package = Package::new(target.namespace(), name, spec);
    code.store(target).await?.apply(&mut package, None)?;
    if target.connection().is_none() {
        // A spec file says only whether to build, and not when it was written.
        let status = if package.is_building() { BuildStatus::Pending } else { BuildStatus::None };
        let buildstatus = Some(status.as_str().into());
        package.status = Some(meitner_resources::PackageStatus { buildstatus, ..Default::default() });
    }
    Ok(package)
}

/// Gives the package, and the functions besides `on_behalf_of` that use it.
pub async fn update(
    connection: &Connection,
    name: &str,
    environment: Option<&str>,
    code: &Code,
    force: bool,
    on_behalf_of: Option<&str>,
) -> Result<(Package, Vec<Function>)> {
    connection.get::<Package>(name).await?;
    let mut users: Vec<Function> = connection.list().await?;
    users.retain(|function| function.spec.package_name() == name && Some(function.name()) != on_behalf_of);
    if users.len() + usize::from(on_behalf_of.is_some()) > 1 && !force {
        fail!("package '{name}' is shared, so this would change {} too; give --force to do that", names(&users));
    }
    let stored = code.store(&mut Target::Platform(connection.clone())).await?;
    let package = change(connection, name, |package| stored.apply(package, environment)).await?;
    Ok((package, users))
}

/// Points functions at their package's new version.
pub async fn repoint_functions(connection: &Connection, package: &Package, users: &[Function]) -> Result<()> {
    for user in users {
        connection
            .update(user.name(), |function: &mut Function| {
                function.spec.package.packageref = Some(PackageReference::to(package));
                function.spec.environment = package.spec.environment.clone();
                Ok(())
            })
            .await?;
    }
    Ok(())
}

async fn rebuild(connection: &Connection, name: &str) -> Result<()> {
    let stored: Package = connection.get(name).await?;
    let has_result = stored.build_status() == BuildStatus::Succeeded && stored.source().is_some();
    let lost = if has_result { connection.lost(&stored.spec.deployment).await? } else { Vec::new() };
    connection
        .update(name, |package: &mut Package| {
            // So that calls wait for the build.
            let is_lost = package.spec.deployment.take_if(|built| lost.contains(built)).is_some();
            if package.build_status() != BuildStatus::Failed && !is_lost {
                fail!(
                    "package '{name}' is {}, not failed; to build it anew, run `meitner pkg update` with --src",
                    status_of(package)
                );
            }
            package.set_status(BuildStatus::Pending, None, jiff::Timestamp::now());
            Ok(())
        })
        .await?;
    output::done(format_args!("Retrying build for pkg {name}. `meitner pkg info --name {name}` shows how it goes."));
    Ok(())
}

/// Whether the function runs it, or the console is about to switch the function to it.
fn needs(function: &Function, package: &Package) -> bool {
    function.namespace() == package.namespace()
        && (function.spec.package_name() == package.name() || Next::may_need(function, package.name()))
}

async fn delete(connection: &Connection, name: Option<String>, force: bool, if_missing: IfMissing) -> Result<()> {
    let functions: Vec<Function> = if force && name.is_some() { Vec::new() } else { connection.list().await? };
    let users = |package: &Package| names(functions.iter().filter(|function| needs(function, package)));
    if let Some(name) = name {
        if let Some(package) = connection.find(&name).await? {
            let users = users(&package);
            if !users.is_empty() {
                fail!("package '{name}' is used by {users}; delete those first, or give --force");
            }
        }
        return if_missing.delete::<Package>(connection, "Package", &name).await;
    }
    for orphan in connection.list().await?.iter().filter(|package| users(package).is_empty()) {
        // The console collects its own.
        IfMissing { ignorenotfound: true }.remove::<Package>(connection, orphan.name()).await?;
        output::note(format_args!("Package '{}' deleted", orphan.name()));
    }
    output::done("Orphan packages deleted");
    Ok(())
}

/// The first of these parts that the package has.
pub async fn content(connection: &Connection, name: &str, [wanted, other]: [Part; 2]) -> Result<Vec<u8>> {
    let package: Package = connection.get(name).await?;
    for part in [wanted, other] {
        if let Some(content) = connection.content(&package, part).await? {
            return Ok(content);
        }
    }
    fail!("package '{name}' has no code; give it some with `meitner pkg update`")
}

impl Download {
    async fn run(self, global: &Global, parts: [Part; 2]) -> Result<()> {
        let content = content(&global.connect().await?, &self.name, parts).await?;
        match self.output {
            Some(file) => fs::write(&file, content).map_err(Error::file("write", &file)),
            None => output::content(&content),
        }
    }
}

/// As it is written, unless that says there is a build where none can be.
fn status_of(package: &Package) -> &str {
    let written = package.status.as_ref().map_or("", |status| text(&status.buildstatus));
    if written == BuildStatus::Succeeded.as_str() { written } else { package.build_status().as_str() }
}

fn updated_at(package: &Package) -> jiff::Timestamp {
    let updated = package.status.as_ref().and_then(|status| status.last_update_timestamp.as_ref());
    match updated {
        Some(time) => time.0,
        None => package.created_at().unwrap_or_default(),
    }
}

impl Tabular for Package {
    const COLUMNS: &[&str] = &["NAME", "BUILD_STATUS", "ENV", "LASTUPDATEDAT", "NAMESPACE"];

    fn row(&self) -> Vec<String> {
        let time = updated_at(self).strftime("%d %b %y %H:%M UTC");
        cells![self.name(), status_of(self), self.spec.environment.name, time, self.namespace()]
    }
}
