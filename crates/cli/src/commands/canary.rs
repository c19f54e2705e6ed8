use clap::{Args, Subcommand};
use meitner_resources::{CanaryConfig, CanaryConfigSpec, Function, HTTPTrigger, Object, Reported};

use super::common::{Delete, Get, List, Tabular, cells, change, set, text};
use super::http_trigger::functions;
use super::target::Target;
use crate::{Global, Result, examples, fail, output};

#[derive(Subcommand)]
pub enum Command {
    /// Start moving a route's calls to a new function, and move them back if too many fail
    #[command(after_help = examples!["canary create --name cart --httptrigger cart --oldfn v1 --newfn v2 --step 25"])]
    Create {
        /// Its name
        #[arg(long)]
        name: String,
        /// The route, which must have a weight for both functions
        #[arg(long, value_name = "NAME")]
        httptrigger: String,
        /// The function that gains calls
        #[arg(long, visible_alias = "newfn", value_name = "NAME")]
        newfunction: String,
        /// The function that loses them
        #[arg(long, visible_alias = "oldfn", value_name = "NAME")]
        oldfunction: String,
        #[command(flatten)]
        pace: Pace,
    },
    /// List canaries
    #[command(after_help = examples!["canary list"])]
    List(List),
    /// Show a canary
    #[command(after_help = examples!["canary get --name cart"])]
    Get(Get),
    /// Change what is given, and start it again if it has ended
    #[command(after_help = examples!["canary update --name cart --increment-interval 10m"])]
    Update {
        /// Its name
        #[arg(long)]
        name: String,
        #[command(flatten)]
        pace: Pace,
    },
    /// Delete a canary. The route keeps the weights that it has
    #[command(after_help = examples!["canary delete --name cart"])]
    Delete(Delete),
}

#[derive(Args)]
pub struct Pace {
    /// The share of calls that each step moves [default: 20]
    #[arg(long, visible_alias = "step", value_name = "PERCENT")]
    increment_step: Option<i64>,
    /// The time between steps [default: 2m]
    #[arg(long, visible_alias = "interval", alias = "internal", value_name = "TIME")]
    increment_interval: Option<String>,
    /// The share of failed calls above which it is rolled back [default: 10]
    #[arg(long, visible_alias = "threshold", value_name = "PERCENT")]
    failure_threshold: Option<i64>,
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Create { name, httptrigger, newfunction, oldfunction, pace } => {
                let connection = global.connect().await?;
                let trigger: HTTPTrigger = connection.get(&httptrigger).await?;
                for function in [&newfunction, &oldfunction] {
                    if !functions(&trigger.spec.functionref).contains(&function.as_str()) {
                        fail!(
                            "trigger '{httptrigger}' has no weight for function '{function}'; run `meitner route update \
                             --name {httptrigger} --function {oldfunction} --function {newfunction} --weight 100,0`"
                        );
                    }
                    connection.get::<Function>(function).await?;
                }
                let spec = CanaryConfigSpec {
                    trigger: httptrigger,
                    newfunction,
                    oldfunction,
                    weightincrement: Some(20),
                    duration: Some("2m".into()),
                    failurethreshold: Some(10),
                    failure_type: Some("status-code".into()),
                };
                let mut canary = CanaryConfig::new(connection.namespace(), &name, spec);
                pace.apply(&mut canary)?;
                Target::Platform(connection).create("canary config", canary).await
            }
            Self::List(list) => list.run::<CanaryConfig>(global).await,
            Self::Get(get) => get.run::<CanaryConfig>(global).await,
            Self::Update { name, pace } => {
                change(&global.connect().await?, &name, |canary| pace.apply(canary)).await?;
                output::done(format_args!("canary config '{name}' updated"));
                Ok(())
            }
            Self::Delete(Delete { name, if_missing }) => {
                let connection = global.connect().await?;
                if if_missing.remove::<CanaryConfig>(&connection, &name).await? {
                    output::done(format_args!("canaryconfig '{name}.{}' deleted", connection.namespace()));
                }
                Ok(())
            }
        }
    }
}

impl Pace {
    fn apply(&self, config: &mut CanaryConfig) -> Result<()> {
        let spec = &mut config.spec;
        let before = spec.clone();
        set(&mut spec.weightincrement, &self.increment_step);
        set(&mut spec.duration, &self.increment_interval);
        set(&mut spec.failurethreshold, &self.failure_threshold);
        if spec.weightincrement == Some(0) {
            fail!("--increment-step must be from 1 to 100");
        }
        if config.status.is_none() || *spec != before {
            config.set_status("pending");
        }
        Ok(())
    }
}

impl Tabular for CanaryConfig {
    const COLUMNS: &[&str] = &[
        "NAME",
        "TRIGGER",
        "FUNCTION-N",
        "FUNCTION-N-1",
        "WEIGHT-INCREMENT",
        "INTERVAL",
        "FAILURE-THRESHOLD",
        "FAILURE-TYPE",
        "STATUS",
    ];

    fn row(&self) -> Vec<String> {
        let spec = &self.spec;
        let status = self.progress();
        cells![
            self.name(),
            spec.trigger,
            spec.newfunction,
            spec.oldfunction,
            spec.increment(),
            text(&spec.duration),
            spec.threshold(),
            text(&spec.failure_type),
            status
        ]
    }
}
