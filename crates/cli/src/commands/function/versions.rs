//! A function's versions, and going back to one.

use clap::Args;
use http::Method;
use meitner_api::functions::{self as api, Difference, VersionName, VersionSummary};
use meitner_resources::{
    Authorship, Environment, Function, FunctionAlias, FunctionVersion, Object, Package, Secret, annotations, labels,
    version_name,
};
use uuid::Uuid;

use crate::commands::common::{Get, cells, change, text};
use crate::connection::{Connection, Request};
use crate::output::{self, Output};
use crate::release::announce::warn_if_pinned;
use crate::{Global, Result, fail};

const COLUMNS: [&str; 8] = ["NAME", "CREATED", "CURRENT", "ALIASES", "DIGEST", "PREVIEW", "AUTHOR", "MESSAGE"];

#[derive(Args)]
pub struct Diff {
    /// The function's name
    #[arg(long)]
    name: String,
    /// The earlier version [default: the one before --to]
    #[arg(long, value_name = "VERSION")]
    from: Option<String>,
    /// The later version [default: the latest]
    #[arg(long, value_name = "VERSION")]
    to: Option<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
pub struct Rollback {
    /// The function's name
    #[arg(long)]
    name: String,
    /// The version: its name, or its number [default: the last that differs]
    #[arg(long, visible_alias = "version", value_name = "VERSION")]
    to: Option<String>,
    /// Move this alias instead, which ends any split [default for --to: the version before its own]
    #[arg(long, value_name = "NAME")]
    alias: Option<String>,
    /// Why, for the new version
    #[arg(long, short, value_name = "TEXT", conflicts_with = "alias")]
    message: Option<String>,
}

pub async fn summaries(connection: &Connection, function: &str) -> Result<Vec<VersionSummary>> {
    let request = Request::get(format!("/functions/{}/versions", connection.segment::<Function>(function)?));
    connection.ask_about(function, request).await?.json().await
}

/// Has code that was never called loaded, so that it has a version. Nothing depends on that.
pub async fn ensure_current(connection: &Connection, function: &str) {
    if let Err(error) = summaries(connection, function).await {
        output::trace(error);
    }
}

pub async fn get(connection: &Connection, function: &str, version: &str) -> Result<FunctionVersion> {
    let name = version_name(function, version);
    match connection.find::<FunctionVersion>(&name).await? {
        Some(found) if found.is_of(&connection.get(function).await?) => Ok(found),
        _ => fail!("function '{function}' has no version '{name}'; see `meitner fn versions --name {function}`"),
    }
}

/// The console's path of a version.
pub fn path(version: &FunctionVersion, part: &str) -> String {
    format!("/functions/{}/versions/{}/{part}", version.spec.function_name, version.name())
}

pub async fn list(global: &Global, Get { name, output }: Get) -> Result<()> {
    let versions = summaries(&global.connect().await?, &name).await?;
    let row = |version: &VersionSummary| {
        let aliases = version.aliases.join(",");
        let message = text(&version.message).lines().next().unwrap_or_default();
        let is_preview = version.preview.is_some();
        cells![
            version.name,
            text(&version.created_at),
            version.current,
            aliases,
            text(&version.digest),
            is_preview,
            text(&version.author),
            message
        ]
    };
    output.show(&output::sorted(&versions)?, || output::table(&COLUMNS, versions.iter().map(row)))
}

impl Diff {
    pub async fn run(self, global: &Global) -> Result<()> {
        let connection = global.connect().await?;
        let versions = summaries(&connection, &self.name).await?;
        let latest = versions.first().map(|latest| latest.sequence.to_string());
        let Some(to) = self.to.or(latest) else { fail!("function '{}' has no version yet", self.name) };
        let to = get(&connection, &self.name, &to).await?;
        let request = Request::get(path(&to, "diff")).query("from", self.from);
        let difference: Difference = connection.api(request).await?.json().await?;
        self.output.show(&output::sorted(&difference)?, || print_difference(&difference))
    }
}

fn print_difference(Difference { from, to, settings, files, truncated }: &Difference) -> Result<()> {
    for setting in settings {
        output::line(format_args!("{}: {} -> {}", setting.name, setting.from, setting.to))?;
    }
    for file in files {
        let diff = file.diff.as_deref().unwrap_or("(not shown)").trim_end();
        output::line(format_args!("--- {from}/{path}\n+++ {to}/{path}\n{diff}", path = file.path))?;
    }
    if *truncated {
        output::warn("more files differ than are shown");
    }
    Ok(())
}

impl Rollback {
    pub async fn run(self, global: &Global) -> Result<()> {
        let connection = global.connect().await?;
        let function: Function = connection.get(&self.name).await?;
        let alias = match &self.alias {
            Some(alias) => Some(connection.get::<FunctionAlias>(alias).await?),
            None => None,
        };
        let version = match &self.to {
            Some(version) => get(&connection, &self.name, version).await?,
            None => earlier(&connection, &function, alias.as_ref()).await?,
        };
        let Some(alias) = alias else {
            restore(&connection, &version, Direction::Back, self.message).await?;
            output::done(format_args!("function '{}' rolled back to {}", self.name, version.name()));
            warn_if_pinned(&connection, &self.name).await;
            return Ok(());
        };
        change(&connection, alias.name(), |FunctionAlias { spec, .. }: &mut FunctionAlias| {
            spec.version = version.name().into();
            spec.secondary_version = None;
            spec.weight = None;
            Ok(())
        })
        .await?;
        output::done(format_args!("alias '{}' rolled back to {}", alias.name(), version.name()));
        Ok(())
    }
}

async fn earlier(
    connection: &Connection,
    function: &Function,
    alias: Option<&FunctionAlias>,
) -> Result<FunctionVersion> {
    let mut versions: Vec<FunctionVersion> = connection.list().await?;
    versions.retain(|version| version.is_of(function));
    let present = match alias {
        Some(alias) => {
            let own = get(connection, function.name(), &alias.spec.version).await?;
            versions.retain(|version| version.spec.sequence < own.spec.sequence);
            own
        }
        None => {
            let package = connection.find::<Package>(function.spec.package_name()).await?;
            FunctionVersion::of(function, package.as_ref(), 0)
        }
    };
    match FunctionVersion::last_unlike(&versions, &present) {
        Some(version) => Ok(version.clone()),
        None => fail!("function '{}' has no other version to go back to", function.name()),
    }
}

pub enum Direction {
    Back,
    Forward,
}

/// Gives a function the code and settings of one of its versions.
pub async fn restore(
    connection: &Connection,
    version: &FunctionVersion,
    direction: Direction,
    message: Option<String>,
) -> Result<()> {
    if connection.console_url().is_none() {
        let message = message.unwrap_or_else(|| version.restore_message());
        return write_objects(connection, version, &Authorship::new(None, Some(&message))?).await;
    }
    let action = match direction {
        Direction::Back => "rollback",
        Direction::Forward => "promote",
    };
    let body = api::Rollback { version: Some(VersionName::Text(version.name().into())), message };
    let path = format!("/functions/{}/{action}", version.spec.function_name);
    connection.api(Request::new(Method::POST, path).json(&body)?).await.map(drop)
}

/// With a kubeconfig it writes the objects itself, and so works while the console is away.
async fn write_objects(connection: &Connection, version: &FunctionVersion, authorship: &Authorship) -> Result<()> {
    let name = &version.spec.function_name;
    let spec = &version.spec.snapshot;
    if let Err(why) = version.check_whole() {
        fail!("nothing was changed, because {} cannot run: {why}", version.name());
    }
    let mut package = version.new_package(Uuid::new_v4().as_fields().0);
    for secret in spec.secret_names().filter(|name| !spec.does_without(name, true)) {
        if !connection.exists::<Secret>(secret).await.unwrap_or(true) {
            fail!("nothing was changed, because {} needs the secret '{secret}'; create it first", version.name());
        }
    }
    if let Some(package) = &mut package {
        if connection.lost(&package.spec.deployment).await.is_ok_and(|lost| !lost.is_empty()) {
            fail!("nothing was changed, because the archive of {} is lost; deploy its code again", version.name());
        }
        connection.get::<Environment>(&spec.environment.name).await?;
        delete_superseded(connection, name).await?;
        *package = connection.create(package).await?;
    }
    change(connection, name, |function: &mut Function| {
        version.restore(function, package.as_ref());
        authorship.mark(function);
        function.annotate(annotations::UPDATED_AT, meitner_api::stamp(jiff::Timestamp::now()));
        Ok(())
    })
    .await?;
    Ok(())
}

/// The packages that were made for this function, and that none runs.
async fn delete_superseded(connection: &Connection, function: &str) -> Result<()> {
    let functions = connection.list::<Function>().await?;
    for old in connection.list::<Package>().await? {
        let is_in_use = functions.iter().any(|user| user.spec.package_name() == old.name());
        if old.label(labels::FUNCTION) == Some(function) && !is_in_use {
            // The console may have collected it meanwhile.
            let _ = connection.delete::<Package>(old.name()).await;
        }
    }
    Ok(())
}
