use clap::{Args, Subcommand};
use k8s_openapi::api::core::v1::{Container, EnvVar};
use meitner_resources::{Environment, EnvironmentSpec, Function, Object};

use super::common::{Delete, Get, List, Tabular, cells, change, names, set, text};
use super::flags::{Metadata, Pair, Resources, pair};
use super::target::SpecFlags;
use crate::connection::Cell;
use crate::{Global, Result, examples, fail, output};

#[derive(Subcommand)]
pub enum Command {
    /// Create an environment
    #[command(mut_arg("image", |image| image.required(true)), after_help = examples![
        "env create --name python --image meitner/python",
        "env create --name jvm --image acme/jvm-env --builder acme/jvm-builder --keeparchive",
    ])]
    Create {
        /// Its name
        #[arg(long)]
        name: String,
        /// The version of the protocol that its image speaks
        #[arg(long, default_value_t = 3)]
        version: i64,
        /// An environment variable for builds
        #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
        builder_env: Vec<Pair>,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        spec: SpecFlags,
    },
    /// List environments
    #[command(after_help = examples!["env list"])]
    List(List),
    /// Show an environment
    #[command(after_help = examples!["env get --name python -o yaml"])]
    Get(Get),
    /// Change what is given, and leave the rest
    #[command(after_help = examples!["env update --name python --poolsize 0 --runtime-env REGION=eu"])]
    Update {
        /// Its name
        #[arg(long)]
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// List the pods, or the sandboxes, that run an environment
    #[command(visible_aliases = ["pod", "po"], after_help = examples!["env pods --name python"])]
    Pods {
        #[command(flatten)]
        get: Get,
        /// Only those of this executor
        #[arg(long, value_name = "TYPE", value_parser = ["poolmgr", "newdeploy", "container"])]
        executortype: Option<String>,
    },
    /// Delete an environment that no function uses
    #[command(after_help = examples!["env delete --name python"])]
    Delete {
        #[command(flatten)]
        delete: Delete,
        /// Delete it even if a function uses it
        #[arg(long, short)]
        force: bool,
    },
}

#[derive(Args)]
pub struct Settings {
    /// The runtime's image. meitner/python, nodejs, go, php, ruby and binary are built in
    #[arg(long)]
    image: Option<String>,
    /// The builder's image. A built-in runtime needs none
    #[arg(long, value_name = "IMAGE")]
    builder: Option<String>,
    /// The builder's command [default: build]
    #[arg(long, value_name = "COMMAND")]
    buildcmd: Option<String>,
    /// Warm pods to keep. A built-in runtime keeps one cell for any number above 0 [default: 3]
    #[arg(long, value_name = "COUNT")]
    poolsize: Option<i64>,
    /// How long a pod that is stopped may finish its calls [default: 360]
    #[arg(long, visible_alias = "period", value_name = "SECONDS")]
    graceperiod: Option<i64>,
    /// The Secret to pull its images with
    #[arg(long, value_name = "SECRET")]
    imagepullsecret: Option<String>,
    /// Hand the runtime its zip without unpacking it, as a .jar needs
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    keeparchive: Option<bool>,
    /// Set allowAccessToExternalNetwork, which the platform keeps and does not act on
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    externalnetwork: Option<bool>,
    /// An environment variable for its functions
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    runtime_env: Vec<Pair>,
    #[command(flatten)]
    resources: Resources,
    #[command(flatten)]
    metadata: Metadata,
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Create { name, version, builder_env, settings, spec } => {
                let target = spec.open(global, &format!("env-{name}")).await?;
                let defaults = EnvironmentSpec {
                    version,
                    poolsize: Some(3),
                    termination_grace_period: Some(360),
                    ..Default::default()
                };
                let mut environment = Environment::new(target.namespace(), &name, defaults);
                settings.apply(&mut environment)?;
                if !builder_env.is_empty() {
                    let builder = environment.spec.builder.get_or_insert_default();
                    set_variables(&mut builder.container, "builder", &builder_env);
                }
                target.create("environment", environment).await
            }
            Self::List(list) => list.run::<Environment>(global).await,
            Self::Get(get) => {
                let found: Environment = get.object(global).await?;
                get.output.show(&found, || {
                    output::table(&["NAME", "IMAGE"], [cells![found.name(), found.spec.runtime.image]])
                })
            }
            Self::Update { name, settings } => {
                change(&global.connect().await?, &name, |environment| settings.apply(environment)).await?;
                output::done(format_args!("environment '{name}' updated"));
                Ok(())
            }
            Self::Pods { get, executortype } => {
                let connection = global.connect().await?;
                connection.get::<Environment>(&get.name).await?;
                let mut cells = connection.cells().await?;
                cells.retain(|cell| {
                    cell.environment == get.name && executortype.as_ref().is_none_or(|wanted| *wanted == cell.executor)
                });
                show_cells(get.output, &cells)
            }
            Self::Delete { delete: Delete { name, if_missing }, force } => {
                let connection = global.connect().await?;
                if !force && connection.exists::<Environment>(&name).await? {
                    let functions = connection.list::<Function>().await?;
                    let users = names(functions.iter().filter(|function| function.spec.environment.name == name));
                    if !users.is_empty() {
                        fail!("environment '{name}' is used by {users}; delete those first, or give --force");
                    }
                }
                if_missing.delete::<Environment>(&connection, "environment", &name).await
            }
        }
    }
}

impl Settings {
    fn apply(&self, environment: &mut Environment) -> Result<()> {
        let name = environment.name().to_owned();
        let spec = &mut environment.spec;
        if let Some(image) = &self.image {
            spec.runtime.image.clone_from(image);
        }
        if self.builder.is_some() || self.buildcmd.is_some() {
            let builder = spec.builder.get_or_insert_default();
            set(&mut builder.image, &self.builder);
            set(&mut builder.command, &self.buildcmd);
            if !text(&builder.image).is_empty() && text(&builder.command).is_empty() {
                builder.command = Some("build".into());
            }
        }
        set(&mut spec.poolsize, &self.poolsize);
        set(&mut spec.termination_grace_period, &self.graceperiod);
        set(&mut spec.imagepullsecret, &self.imagepullsecret);
        set(&mut spec.keeparchive, &self.keeparchive);
        set(&mut spec.allow_access_to_external_network, &self.externalnetwork);
        set_variables(&mut spec.runtime.container, &name, &self.runtime_env);
        self.resources.apply(&mut spec.resources)?;
        self.metadata.apply(&mut environment.metadata)
    }
}

fn set_variables(container: &mut Option<Box<Container>>, usual_name: &str, variables: &[Pair]) {
    for (name, value) in variables {
        let container =
            container.get_or_insert_with(|| Container { name: usual_name.into(), ..Container::default() }.into());
        let all = container.env.get_or_insert_default();
        all.retain(|variable| variable.name != *name);
        all.push(EnvVar { name: name.clone(), value: Some(value.clone()), value_from: None });
    }
}

pub fn show_cells(output: output::Output, cells: &[Cell]) -> Result<()> {
    let row = |cell: &Cell| {
        let ip = cell.ip.as_deref().unwrap_or("<none>");
        let is_managed = cell.function.is_none();
        cells![cell.name, cell.namespace, cell.ready, cell.status, ip, cell.executor, is_managed]
    };
    let columns = ["NAME", "NAMESPACE", "READY", "STATUS", "IP", "EXECUTORTYPE", "MANAGED"];
    output.show(&cells, || output::table(&columns, cells.iter().map(row)))
}

impl Tabular for Environment {
    const COLUMNS: &[&str] = &[
        "NAME",
        "IMAGE",
        "BUILDER_IMAGE",
        "POOLSIZE",
        "MINCPU",
        "MAXCPU",
        "MINMEMORY",
        "MAXMEMORY",
        "EXTNET",
        "GRACETIME",
        "NAMESPACE",
    ];

    fn row(&self) -> Vec<String> {
        let spec = &self.spec;
        let builder = spec.builder.as_ref().map_or("", |builder| text(&builder.image));
        let is_open = spec.allow_access_to_external_network.unwrap_or(false);
        let grace = spec.termination_grace_period.unwrap_or(0);
        [
            cells![self.name(), spec.runtime.image, builder, spec.poolsize.unwrap_or(0)],
            Resources::cells(&spec.resources).into(),
            cells![is_open, grace, self.namespace()],
        ]
        .concat()
    }
}
