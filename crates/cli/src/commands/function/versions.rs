//! A function's versions, and going back to one.

use clap::Args;
use meitner_resources::{
    Environment, Function, FunctionAlias, FunctionVersion, Object, Package, Secret, annotations, version_name,
};
use serde_json::Value;
use uuid::Uuid;

use crate::commands::common::{Get, change};
use crate::connection::{Connection, Request};
use crate::output::{self, Output};
use crate::{Global, Result, fail, release};

const COLUMNS: [(&str, &str); 5] =
    [("NAME", "name"), ("CREATED", "created_at"), ("CURRENT", "current"), ("ALIASES", "aliases"), ("DIGEST", "digest")];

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
}

async fn summaries(connection: &Connection, function: &str) -> Result<Vec<Value>> {
    let request = Request::get(format!("/functions/{}/versions", connection.segment::<Function>(function)?));
    connection.ask_about(function, request).await?.json().await
}

/// Has code that was never called loaded, so that it has a version. Nothing depends on that.
pub async fn settle(connection: &Connection, function: &str) {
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
    output.show(&versions, || output::fields(&COLUMNS, &versions))
}

impl Diff {
    pub async fn run(self, global: &Global) -> Result<()> {
        let connection = global.connect().await?;
        let latest = summaries(&connection, &self.name).await?.first().map(|latest| latest["sequence"].to_string());
        let Some(to) = self.to.or(latest) else { fail!("function '{}' has no version yet", self.name) };
        let request = Request::get(path(&get(&connection, &self.name, &to).await?, "diff")).query("from", self.from);
        let difference: Value = connection.api(request).await?.json().await?;
        self.output.show(&difference, || {
            let items = |field| difference[field].as_array().into_iter().flatten();
            let text = |value: &Value| value.as_str().unwrap_or("(not shown)").trim_end().to_owned();
            for setting in items("settings") {
                output::line(format_args!("{}: {} -> {}", text(&setting["name"]), setting["from"], setting["to"]))?;
            }
            for file in items("files") {
                let [path, from, to] = [&file["path"], &difference["from"], &difference["to"]].map(text);
                output::line(format_args!("--- {from}/{path}\n+++ {to}/{path}\n{}", text(&file["diff"])))?;
            }
            if difference["truncated"] == true {
                output::warn("more files differ than are shown");
            }
            Ok(())
        })
    }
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
        let Some(alias) = alias else { return restore(&connection, &version).await };
        change(&connection, alias.name(), |FunctionAlias { spec, .. }: &mut FunctionAlias| {
            (spec.version, spec.secondary_version, spec.weight) = (version.name().into(), None, None);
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
            FunctionVersion::of(function, connection.find::<Package>(function.spec.package_name()).await?.as_ref(), 0)
        }
    };
    match FunctionVersion::last_unlike(&versions, &present) {
        Some(version) => Ok(version.clone()),
        None => fail!("function '{}' has no other version to go back to", function.name()),
    }
}

/// It writes the objects itself, so that with a kubeconfig it works while the console is away.
async fn restore(connection: &Connection, version: &FunctionVersion) -> Result<()> {
    let (name, spec) = (&version.spec.function_name, &version.spec.snapshot);
    if let Err(why) = version.check_whole() {
        fail!("nothing was changed, because {} cannot run: {why}", version.name());
    }
    let mut package = version.new_package(Uuid::new_v4().as_fields().0);
    for secret in spec.secret_names() {
        if !connection.exists::<Secret>(secret).await.unwrap_or(true) {
            fail!("nothing was changed, because {} needs the secret '{secret}'; create it first", version.name());
        }
    }
    if let Some(package) = &mut package {
        if connection.lost(&package.spec.deployment).await.is_ok_and(|lost| !lost.is_empty()) {
            fail!("nothing was changed, because the archive of {} is lost; deploy its code again", version.name());
        }
        connection.get::<Environment>(&spec.environment.name).await?;
        release::delete_superseded(connection, name).await?;
        *package = connection.create(package).await?;
    }
    change(connection, name, |function: &mut Function| {
        version.restore(function, package.as_ref());
        function.annotate(annotations::UPDATED_AT, format!("{:.0}", jiff::Timestamp::now()));
        Ok(())
    })
    .await?;
    output::done(format_args!("function '{name}' rolled back to {}", version.name()));
    Ok(())
}
