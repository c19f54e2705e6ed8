//! Waits for a condition in a function's status.

use std::time::{Duration, Instant};

use clap::Args;
use meitner_resources::{Condition, Function, READY, Truth, UNOBSERVED, rules};

use crate::{Global, Result, fail, output};

const POLL: Duration = Duration::from_millis(250);

#[derive(Args)]
pub struct Wait {
    /// Its name
    #[arg(long)]
    name: String,
    /// Ready, PackageReady, Provisioned or ToolExposed, and with =False its opposite
    #[arg(long = "for", value_name = "condition=TYPE", default_value = "condition=Ready", value_parser = goal)]
    goal: Goal,
    /// How long to wait. It ends early if the function has a fault that waiting cannot mend
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = |text: &str| rules::span("it", text))]
    timeout: Duration,
}

#[derive(Clone)]
struct Goal {
    kind: String,
    truth: Truth,
}

fn goal(text: &str) -> Result<Goal, &'static str> {
    const USAGE: &str = "give condition=TYPE, or condition=TYPE=False";
    let rest = text.strip_prefix("condition=").filter(|rest| !rest.is_empty()).ok_or(USAGE)?;
    let (kind, truth) = rest.split_once('=').unwrap_or((rest, "true"));
    let truth = match truth.to_ascii_lowercase().as_str() {
        "true" => Truth::True,
        "false" => Truth::False,
        "unknown" => Truth::Unknown,
        _ => return Err(USAGE),
    };
    Ok(Goal { kind: kind.into(), truth })
}

fn describe(Condition { kind, status, reason, message, .. }: &Condition) -> String {
    format!("{kind} is {status:?} ({reason}): {}", output::safe(message))
}

impl Wait {
    pub async fn run(self, global: &Global) -> Result<()> {
        let Self { name, goal: Goal { kind, truth }, timeout } = self;
        let connection = global.connect().await?;
        let started = Instant::now();
        let _spinner = output::progress("Waiting", None);
        loop {
            let function: Function = connection.get(&name).await?;
            let health = function.status.unwrap_or_default().health;
            // What was reported before its last change counts for nothing.
            let is_current = health.observed_generation == function.metadata.generation;
            let condition = health.condition(&kind).filter(|_| is_current);
            if let Some(condition) = condition.filter(|condition| condition.status == truth) {
                output::done(format_args!("function '{name}': {}", describe(condition)));
                return Ok(());
            }
            let stalled = health.fault().filter(|_| is_current && truth == Truth::True && health.is_stalled());
            if let Some(fault) = stalled.filter(|_| kind.eq_ignore_ascii_case(READY)) {
                fail!("function '{name}': {}", describe(fault));
            }
            if started.elapsed() >= timeout {
                let state = match (condition, health.observed_generation) {
                    (Some(condition), _) => describe(condition),
                    (None, None) => "it has no status; the cluster's CRDs may need `meitner crds`".into(),
                    (None, Some(UNOBSERVED)) => "nothing has looked at it; is its namespace a tenant?".into(),
                    (None, Some(_)) => format!("it has no current condition {kind}"),
                };
                fail!("timed out after {timeout:?} waiting for function '{name}': {state}");
            }
            tokio::time::sleep(POLL).await;
        }
    }
}
