use clap::{Args, Subcommand};
use jiff::Timestamp;
use meitner_resources::schedule::Schedule;
use meitner_resources::{Function, Object, TimeTrigger, TimeTriggerSpec, annotations};
use serde_json::json;

use super::common::{Delete, List, Tabular, called, cells, change, or_random, set};
use super::flags::{Pinning, method};
use super::target::{SpecFlags, warn_if_missing};
use crate::connection::Connection;
use crate::output::{self, Output};
use crate::{Error, Global, Result, examples};

#[derive(Subcommand)]
pub enum Command {
    /// Create a schedule, and print its first firing
    #[command(mut_arg("function", |flag| flag.required(true)), mut_arg("cron", |flag| flag.required(true)), after_help = examples![
        "timer create --name report --function report --cron '0 9 * * MON-FRI'",
        "timer create --function poll --cron '@every 5m'",
    ])]
    Create {
        /// Its name [default: a UUID]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        spec: SpecFlags,
    },
    /// List schedules
    #[command(after_help = examples!["timer list"])]
    List(List),
    /// Change what is given, and leave the rest
    #[command(after_help = examples!["timer update --name report --cron @daily"])]
    Update {
        /// Its name
        #[arg(long)]
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Print when a cron expression would fire
    #[command(visible_alias = "show", after_help = examples!["timer showschedule --cron 'TZ=Europe/Vienna 0 9 * * *' --round 3"])]
    Showschedule {
        /// The expression
        #[arg(long)]
        cron: String,
        /// How many firings
        #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=10_000))]
        round: u16,
        #[command(flatten)]
        output: Output,
    },
    /// Delete a schedule
    #[command(after_help = examples!["timer delete --name report"])]
    Delete(Delete),
}

#[derive(Args)]
pub struct Settings {
    /// The function to call
    #[arg(long)]
    function: Option<String>,
    #[command(flatten)]
    pinning: Pinning,
    /// When: five fields, six with the seconds first, @hourly and the like, or as `@every 90s`. In UTC, unless it starts with TZ=ZONE
    #[arg(long)]
    cron: Option<String>,
    /// The call's method [default: POST]
    #[arg(long, value_parser = method)]
    method: Option<String>,
    /// The path that the function sees [default: /]
    #[arg(long, value_name = "PATH")]
    subpath: Option<String>,
    /// How often a tick that fails is tried again [default: 0]
    #[arg(long, value_name = "COUNT")]
    retries: Option<u32>,
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Create { name, settings, spec } => {
                let name = or_random(name);
                let mut target = spec.open(global, &format!("timetrigger-{name}")).await?;
                let mut trigger = TimeTrigger::new(target.namespace(), &name, TimeTriggerSpec::default());
                settings.apply(&mut trigger);
                let trigger = target.add(trigger).await?;
                let connection = target.connection().cloned();
                target.finish(format_args!("trigger '{name}' created"))?;
                let Some(connection) = connection else { return Ok(()) };
                print_next(&connection, &trigger).await
            }
            Self::List(list) => list.run::<TimeTrigger>(global).await,
            Self::Update { name, settings } => {
                let connection = global.connect().await?;
                let trigger = change(&connection, &name, |trigger: &mut TimeTrigger| {
                    // `@every` counts from there.
                    if settings.cron.as_ref().is_some_and(|cron| *cron != trigger.spec.cron) {
                        trigger.annotate(annotations::UPDATED_AT, meitner_api::stamp(Timestamp::now()));
                    }
                    settings.apply(trigger);
                    Ok(())
                })
                .await?;
                output::done(format_args!("trigger '{name}' updated"));
                print_next(&connection, &trigger).await
            }
            Self::Showschedule { cron, round, output } => {
                let schedule = |now| {
                    Schedule::parse(&cron, None, now)
                        .map_err(|error| Error::failed(format!("--cron is not valid: {error}")))
                };
                schedule(Timestamp::UNIX_EPOCH)?;
                let now = match global.connect().await {
                    Ok(connection) => server_time(&connection).await,
                    Err(error) => Err(error),
                };
                let now = now.unwrap_or_else(local_time);
                print_firings(output, &schedule(now)?, now, round)
            }
            Self::Delete(delete) => delete.run::<TimeTrigger>(global, "trigger").await,
        }
    }
}

impl Settings {
    fn apply(&self, trigger: &mut TimeTrigger) {
        if let Some(retries) = self.retries {
            trigger.set_retries(retries);
        }
        let spec = &mut trigger.spec;
        self.pinning.apply(self.function.as_deref(), &mut spec.functionref);
        if let Some(cron) = &self.cron {
            spec.cron.clone_from(cron);
        }
        set(&mut spec.method, &self.method);
        set(&mut spec.subpath, &self.subpath);
    }
}

async fn server_time(connection: &Connection) -> Result<Timestamp> {
    connection.version().await?.time.parse().map_err(Error::failed)
}

/// For when the server's time cannot be had.
fn local_time(cause: Error) -> Timestamp {
    output::warn(format_args!("going by this machine's clock: {cause}"));
    Timestamp::now()
}

async fn print_next(connection: &Connection, trigger: &TimeTrigger) -> Result<()> {
    warn_if_missing::<Function>(connection, &trigger.spec.functionref.name).await;
    let schedule = trigger.schedule().map_err(Error::failed)?;
    let now = server_time(connection).await.unwrap_or_else(local_time);
    print_firings(Output::default(), &schedule, now, 1)
}

fn print_firings(output: Output, schedule: &Schedule, now: Timestamp, count: u16) -> Result<()> {
    let firings = std::iter::successors(schedule.next_after(now), |&last| schedule.next_after(last));
    let firings: Vec<_> = firings.take(count.into()).collect();
    let now = meitner_api::stamp(now);
    if firings.is_empty() {
        output::warn("this schedule never fires");
    }
    output.show(&json!({ "now": now, "next": firings }), || {
        output::line(format_args!("Current Server Time: \t{now}"))?;
        for (time, number) in firings.iter().zip(1..) {
            output::line(format_args!("Next {number} invocation: \t{time}"))?;
        }
        Ok(())
    })
}

impl Tabular for TimeTrigger {
    const COLUMNS: &[&str] = &["NAME", "CRON", "FUNCTION_NAME", "METHOD", "SUBPATH"];

    fn row(&self) -> Vec<String> {
        cells![self.name(), self.spec.cron, called(&self.spec.functionref), self.spec.method(), self.spec.path()]
    }
}
