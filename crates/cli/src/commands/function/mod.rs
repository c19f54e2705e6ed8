mod container;
mod create;
mod keeping;
mod logs;
mod settings;
mod state;
mod test;
mod update;
mod variables;
pub mod versions;
mod wait;

use clap::Subcommand;
use meitner_resources::{Executor, Function, Object, annotations};

use super::common::{Delete, Get, List, Tabular, cells};
use super::flags::Resources;
use super::{environment, invocation, package, tools};
use crate::connection::{Cell, Part, Request};
use crate::output::Output;
use crate::{Global, Result, examples, fail, output};

#[derive(Subcommand)]
pub enum Command {
    /// Create a function, with its package and, if asked, a route
    #[command(after_help = examples![
        "fn create --name hello --env python --code hello.py --url /hello",
        "fn create --name cart --pkg shop --entry cart.main --executortype newdeploy",
    ])]
    Create(Box<create::Create>),
    /// Call a function, with or without a route, and print its response
    #[command(after_help = examples!["fn test --name hello", "fn test --name cart --method POST -H 'Content-Type: application/json' -b '{}'"])]
    Test(test::Test),
    /// Print a function's logs
    #[command(visible_alias = "logs", after_help = examples!["fn log --name hello", "fn log --name hello --follow --detail"])]
    Log(logs::Logs),
    /// Change what is given, and leave the rest
    #[command(after_help = examples!["fn update --name hello --code hello.py", "fn update --name cart --fntimeout 120 --secret db"])]
    Update(Box<update::Update>),
    /// Wait until a function is ready, or has another condition
    #[command(after_help = examples!["fn wait --name hello", "fn wait --name cart --for condition=Provisioned --timeout 2m"])]
    Wait(wait::Wait),
    /// List functions
    #[command(after_help = examples!["fn list", "fn list -o json"])]
    List(List),
    /// Print the code that a function runs, or with -o the function itself
    #[command(after_help = examples!["fn get --name hello", "fn get --name hello --version 3 -o yaml"])]
    Get {
        #[command(flatten)]
        get: Get,
        /// That of this version instead: its name, or its number
        #[arg(long)]
        version: Option<String>,
    },
    /// List a function's versions, the latest first
    #[command(after_help = examples!["fn versions --name hello"])]
    Versions(Get),
    /// Show how two of its versions differ
    #[command(after_help = examples!["fn diff --name hello", "fn diff --name hello --from 2 --to 5"])]
    Diff(versions::Diff),
    /// Give a function an earlier version's code and settings again, with no build
    #[command(after_help = examples!["fn rollback --name hello", "fn rollback --name cart --alias cart-live --to 3"])]
    Rollback(versions::Rollback),
    /// Manage dead letters: the asynchronous calls that have failed for good
    #[command(subcommand, after_help = examples!["fn dlq list"])]
    Dlq(invocation::DeadLetters),
    /// Read and change a function's keys
    #[command(subcommand, after_help = examples!["fn state list --name shop"])]
    State(state::Command),
    /// List the functions that are tools, and show how to connect an agent
    #[command(after_help = examples!["fn tools"])]
    Tools(Output),
    /// Show a function's environment, labels and annotations
    #[command(after_help = examples!["fn getmeta --name hello"])]
    Getmeta(Get),
    /// List the pods, or the sandboxes, that run a function. Other functions may share them
    #[command(visible_aliases = ["pod", "po"], after_help = examples!["fn pods --name hello"])]
    Pods(Get),
    /// Create a function that is an image with its own HTTP server
    #[command(visible_alias = "runc", after_help = examples!["fn run-container --name web --image example.com/web --port 8080"])]
    RunContainer(Box<container::Run>),
    /// Change such a function
    #[command(visible_alias = "updatec", after_help = examples!["fn update-container --name web --image example.com/web:2"])]
    UpdateContainer(Box<container::Update>),
    /// Delete a function. Its package and its triggers stay
    #[command(after_help = examples!["fn delete --name hello"])]
    Delete(Delete),
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Create(create) => create.run(global).await,
            Self::Test(test) => test.run(global).await,
            Self::Log(logs) => logs.run(global).await,
            Self::Update(update) => update.run(global).await,
            Self::Wait(wait) => wait.run(global).await,
            Self::List(list) => list.run::<Function>(global).await,
            Self::Get { get, version: None } => print_code(global, get).await,
            Self::Get { get, version: Some(version) } => print_version(global, get, &version).await,
            Self::Versions(get) => versions::list(global, get).await,
            Self::Diff(diff) => diff.run(global).await,
            Self::Rollback(rollback) => rollback.run(global).await,
            Self::Dlq(command) => command.run(global).await,
            Self::State(command) => command.run(global).await,
            Self::Tools(output) => tools::list(global, output).await,
            Self::Getmeta(get) => {
                let function: Function = get.object(global).await?;
                get.output.show(&function, || describe(&function))
            }
            Self::Pods(get) => {
                let connection = global.connect().await?;
                let function: Function = connection.get(&get.name).await?;
                environment::show_cells(get.output, &cells_of(&function, connection.cells().await?))
            }
            Self::RunContainer(run) => run.run(global).await,
            Self::UpdateContainer(update) => update.run(global).await,
            Self::Delete(delete) => delete.run::<Function>(global, "function").await,
        }
    }
}

async fn print_code(global: &Global, Get { name, output }: Get) -> Result<()> {
    let connection = global.connect().await?;
    let function: Function = connection.get(&name).await?;
    if output.format.is_some() {
        return output.show(&function, || Ok(()));
    }
    if function.spec.executor() == Executor::Container {
        fail!("function '{name}' is a container, and has no code to print; -o yaml shows its image");
    }
    let code = package::content(&connection, function.spec.package_name(), [Part::Deployment, Part::Source]).await?;
    output::content(&code)
}

async fn print_version(global: &Global, Get { name, output }: Get, version: &str) -> Result<()> {
    let connection = global.connect().await?;
    let version = versions::get(&connection, &name, version).await?;
    if output.format.is_some() {
        return output.show(&version, || Ok(()));
    }
    let code = connection.api(Request::get(versions::path(&version, "code"))).await?.bytes().await?;
    output::content(&code)
}

fn describe(function: &Function) -> Result<()> {
    output::line(format_args!("Name: {}\nEnvironment: {}", function.name(), function.spec.environment.name))?;
    for (title, entries) in [("Labels", &function.metadata.labels), ("Annotations", &function.metadata.annotations)] {
        // `fn versions` shows who has deployed what.
        let entries = entries.iter().flatten().filter(|(name, _)| *name != annotations::AUTHORSHIP);
        let lines: String = entries.map(|(name, value)| format!("\n  {name}={value}")).collect();
        if !lines.is_empty() {
            output::line(format_args!("{title}:{lines}"))?;
        }
    }
    Ok(())
}

/// Its own cells, or else those that its environment's functions share.
fn cells_of(Function { metadata, spec, .. }: &Function, cells: Vec<Cell>) -> Vec<Cell> {
    let (own, mut others): (Vec<_>, Vec<_>) = cells.into_iter().partition(|cell| cell.function == metadata.name);
    others
        .retain(|cell| cell.function.is_none() && cell.language.is_some() && cell.environment == spec.environment.name);
    if own.is_empty() && spec.executor() == Executor::Pool { others } else { own }
}

impl Tabular for Function {
    const COLUMNS: &[&str] = &[
        "NAME",
        "ENV",
        "EXECUTORTYPE",
        "MINSCALE",
        "MAXSCALE",
        "MINCPU",
        "MAXCPU",
        "MINMEMORY",
        "MAXMEMORY",
        "SECRETS",
        "CONFIGMAPS",
        "NAMESPACE",
    ];

    fn row(&self) -> Vec<String> {
        let spec = &self.spec;
        let max_scale = spec.strategy().and_then(|strategy| strategy.max_scale).unwrap_or(0);
        let secrets: Vec<_> = spec.mounted_secrets().collect();
        let maps: Vec<_> = spec.mounted_config_maps().collect();
        [
            cells![self.name(), spec.environment.name, spec.executor().name(), spec.min_scale(), max_scale],
            Resources::cells(&spec.resources).into(),
            cells![secrets.join(","), maps.join(","), self.namespace()],
        ]
        .concat()
    }
}
