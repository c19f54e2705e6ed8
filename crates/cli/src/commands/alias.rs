use clap::{Args, Subcommand};
use meitner_resources::{FunctionAlias, FunctionAliasSpec, FunctionVersion, Object, version_name};

use super::common::{Delete, Get, List, Tabular, cells, change, set, show_all, text};
use super::function::versions;
use super::target::SpecFlags;
use crate::connection::Connection;
use crate::{Global, Result, examples, output};

#[derive(Subcommand)]
pub enum Command {
    /// Create an alias, which triggers can call by --function-alias
    #[command(mut_arg("version", |flag| flag.required(true)), after_help = examples![
        "alias create --name cart-live --function cart --version 3",
        "alias create --name cart-live --function cart --version 3 --secondary-version 4 --weight 90",
    ])]
    Create {
        /// Its name
        #[arg(long)]
        name: String,
        /// The function whose versions it names
        #[arg(long)]
        function: String,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        spec: SpecFlags,
    },
    /// List aliases
    #[command(after_help = examples!["alias list --function cart"])]
    List {
        /// Only this function's
        #[arg(long)]
        function: Option<String>,
        #[command(flatten)]
        list: List,
    },
    /// Show an alias
    #[command(after_help = examples!["alias get --name cart-live"])]
    Get(Get),
    /// Change what is given, and leave the rest
    #[command(after_help = examples!["alias update --name cart-live --weight 50", "alias update --name cart-live --version 4 --clear-weight"])]
    Update {
        /// Its name
        #[arg(long)]
        name: String,
        #[command(flatten)]
        settings: Settings,
        /// End the split, so that --version gets every call
        #[arg(long, conflicts_with_all = ["weight", "secondary_version"])]
        clear_weight: bool,
    },
    /// Delete an alias. Triggers that name it fail until they are changed
    #[command(after_help = examples!["alias delete --name cart-live"])]
    Delete(Delete),
}

#[derive(Args)]
pub struct Settings {
    /// The version that it stands for: its name, or its number
    #[arg(long)]
    version: Option<String>,
    /// The share of calls which that version gets [default: 100]
    #[arg(long, value_name = "PERCENT")]
    weight: Option<i64>,
    /// The version that gets the rest
    #[arg(long, value_name = "VERSION")]
    secondary_version: Option<String>,
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Create { name, function, settings, spec } => {
                let target = spec.open(global, &format!("alias-{name}")).await?;
                let mut spec = FunctionAliasSpec { function_name: function, ..FunctionAliasSpec::default() };
                settings.apply(&mut spec);
                if let Some(connection) = target.connection() {
                    require_versions(connection, &spec).await?;
                }
                let alias = FunctionAlias::new(target.namespace(), &name, spec);
                target.create("alias", alias).await
            }
            Self::List { function, list } => {
                let mut aliases: Vec<FunctionAlias> = list.objects(&global.connect().await?).await?;
                aliases.retain(|alias| function.as_ref().is_none_or(|name| *name == alias.spec.function_name));
                show_all(list.output, &aliases)
            }
            Self::Get(get) => get.run::<FunctionAlias>(global).await,
            Self::Update { name, settings, clear_weight } => {
                let edit = |FunctionAlias { spec, .. }: &mut FunctionAlias| {
                    settings.apply(spec);
                    if clear_weight {
                        spec.secondary_version = None;
                        spec.weight = None;
                    }
                    Ok(())
                };
                let connection = global.connect().await?;
                let mut alias = connection.get(&name).await?;
                edit(&mut alias)?;
                require_versions(&connection, &alias.spec).await?;
                change(&connection, &name, edit).await?;
                output::done(format_args!("alias '{name}' updated"));
                Ok(())
            }
            Self::Delete(delete) => delete.run::<FunctionAlias>(global, "alias").await,
        }
    }
}

impl Settings {
    fn apply(&self, spec: &mut FunctionAliasSpec) {
        if let Some(version) = &self.version {
            spec.version = version_name(&spec.function_name, version);
        }
        if let Some(version) = &self.secondary_version {
            spec.secondary_version = Some(version_name(&spec.function_name, version));
        }
        set(&mut spec.weight, &self.weight);
    }
}

/// A mistyped version would fail the alias's calls.
async fn require_versions(connection: &Connection, spec: &FunctionAliasSpec) -> Result<()> {
    for version in spec.versions() {
        if !connection.exists::<FunctionVersion>(version).await? {
            versions::ensure_current(connection, &spec.function_name).await;
            versions::get(connection, &spec.function_name, version).await?;
        }
    }
    Ok(())
}

impl Tabular for FunctionAlias {
    const COLUMNS: &[&str] = &["NAME", "FUNCTION", "VERSION", "WEIGHT", "SECONDARY-VERSION"];

    fn row(&self) -> Vec<String> {
        let spec = &self.spec;
        cells![self.name(), spec.function_name, spec.version, spec.weight.unwrap_or(100), text(&spec.secondary_version)]
    }
}
