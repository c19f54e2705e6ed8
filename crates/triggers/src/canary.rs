//! Canaries: each interval, the new function's share of a trigger's calls grows, or is taken back if too many failed.
//!
//! The trigger's weights are all the state there is, so the next leader carries on from them.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use meitner_resources::admission::Admissible;
use meitner_resources::{CanaryConfig, CanaryConfigSpec, HTTPTrigger, Object};
use meitner_router::Router;
use meitner_store::{Notice, StoreError, Write};
use meitner_wire::traffic::{Count, Traffic};

use crate::tasks::TriggerTask;
use crate::worker::{Failures, Interrupted, Worker};

/// Why a router did not answer. It is only ever shown to the canary's owner.
pub type CountError = Box<dyn std::error::Error + Send + Sync>;

/// Every router that can get a trigger's requests.
#[async_trait]
pub trait Counters: Send + Sync {
    /// Fails if one that is serving does not answer.
    async fn count(&self, traffic: &Traffic) -> Result<Vec<Count>, CountError>;
}

#[async_trait]
impl Counters for Router {
    async fn count(&self, traffic: &Traffic) -> Result<Vec<Count>, CountError> {
        Ok(self.table.count(traffic).into_iter().collect())
    }
}

pub fn needs_task(config: &CanaryConfig) -> bool {
    config.is_pending() && config.check().is_ok()
}

pub async fn run(task: TriggerTask<CanaryConfig>) {
    task.for_each_spec(|config| &config.spec, roll_out).await;
}

/// Why a round changes nothing.
#[derive(Debug, thiserror::Error)]
enum RoundError {
    #[error("there is no HTTPTrigger {0:?}")]
    NoTrigger(String),
    #[error("HTTPTrigger {0:?} must be of type function-weights, and have a weight for the old function")]
    NoWeights(String),
    #[error("there is no function {0:?}")]
    NoFunction(String),
    #[error("cannot count the calls: {0}")]
    Uncounted(#[source] CountError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The calls to the new function since the last step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Seen {
    calls: u64,
    errors: u64,
}

/// Turns counts, which begin anew whenever a router restarts, into growth.
#[derive(Default)]
struct Meter {
    traffic: Option<Traffic>,
    /// By counter. One that has gone quiet is remembered, because its router may be back.
    last: HashMap<u64, Count>,
    seen: Seen,
}

impl Meter {
    fn read(&mut self, traffic: Traffic, counts: Vec<Count>) {
        for count in counts {
            let before = self.last.insert(count.counter, count).unwrap_or_default();
            self.seen.calls += count.calls.saturating_sub(before.calls);
            self.seen.errors += count.errors.saturating_sub(before.errors);
        }
        // The first reading only says where the counts stand.
        if self.traffic.as_ref() != Some(&traffic) {
            self.traffic = Some(traffic);
            self.seen = Seen::default();
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Wait,
    Step { new: i64, old: i64 },
    Succeeded,
    Failed,
}

/// `new` and `old` are the weights that the two functions have.
fn judge(spec: &CanaryConfigSpec, new: i64, old: i64, seen: Seen) -> Verdict {
    let increment = spec.increment();
    match (seen.errors * 100).checked_div(seen.calls) {
        None if new > 0 => Verdict::Wait,
        Some(percent) if new > 0 && percent > spec.threshold().unsigned_abs() => Verdict::Failed,
        _ if new > 0 && old <= 0 => Verdict::Succeeded,
        _ if new.saturating_add(increment) >= 100 => Verdict::Step { new: 100, old: 0 },
        _ => Verdict::Step { new: new.max(0) + increment, old: old.saturating_sub(increment).max(0) },
    }
}

/// How a canary ended.
struct Conclusion {
    /// For the CanaryConfig.
    status: &'static str,
    notice: Notice,
}

async fn roll_out(worker: Arc<Worker<CanaryConfig>>) -> Result<(), Interrupted> {
    // A config with no valid interval gets no task.
    let Some(interval) = worker.trigger.spec.interval() else { return Ok(()) };
    let mut meter = Meter::default();
    // An error of the first reading is reported if it is still there after the interval.
    let _ = measure(&worker, &mut meter).await;
    let Conclusion { status, notice } = loop {
        worker.sleep(interval).await?;
        match round(&worker, &mut meter).await {
            Ok(Some(conclusion)) => break conclusion,
            Ok(None) | Err(RoundError::Store(StoreError::Conflict(_))) => {}
            Err(error) => worker.warn("Waiting", error),
        }
    };
    worker.report(notice);
    let mut failures = Failures::default();
    while let Err(error) = set_status(&worker, status).await {
        worker.warn("Unrecorded", format_args!("cannot set the status to {status}: {error}"));
        worker.back_off(&mut failures).await?;
    }
    Ok(())
}

/// Reads the routers' counts into the meter, and gives the trigger that they are of.
async fn measure(worker: &Worker<CanaryConfig>, meter: &mut Meter) -> Result<HTTPTrigger, RoundError> {
    let spec = &worker.trigger.spec;
    let namespace = &worker.tenant.name;
    let trigger = worker.dependencies().store.get::<HTTPTrigger>(namespace, &spec.trigger).await?;
    let trigger = trigger.ok_or_else(|| RoundError::NoTrigger(spec.trigger.clone()))?;
    let traffic = Traffic {
        namespace: namespace.clone(),
        function: spec.newfunction.clone(),
        route: trigger.spec.path().into(),
        methods: trigger.spec.all_methods().map(Into::into).collect(),
    };
    let counts = worker.dependencies().counters.count(&traffic).await.map_err(RoundError::Uncounted)?;
    meter.read(traffic, counts);
    Ok(trigger)
}

/// Gives a conclusion if this was the last round.
async fn round(worker: &Worker<CanaryConfig>, meter: &mut Meter) -> Result<Option<Conclusion>, RoundError> {
    let config = &*worker.trigger;
    let CanaryConfigSpec { newfunction, oldfunction, .. } = &config.spec;
    let mut trigger = measure(worker, meter).await?;
    let reference = &mut trigger.spec.functionref;
    let weights = match &mut reference.functionweights {
        Some(weights) if reference.kind == "function-weights" && weights.contains_key(oldfunction) => weights,
        _ => return Err(RoundError::NoWeights(config.spec.trigger.clone())),
    };
    let weight_of = |function: &String| weights.get(function).copied().unwrap_or(0);

    let seen = meter.seen;
    let verdict = judge(&config.spec, weight_of(newfunction), weight_of(oldfunction), seen);
    let (new, old) = match verdict {
        Verdict::Wait => {
            worker.warn("NoCalls", format_args!("{newfunction} has had no call to be judged by"));
            return Ok(None);
        }
        Verdict::Step { new, old } => (new, old),
        Verdict::Succeeded => (100, 0),
        Verdict::Failed => (0, 100),
    };
    let gaining = if verdict == Verdict::Failed { oldfunction } else { newfunction };
    if worker.dependencies().router.table.target(config.namespace(), gaining).is_none() {
        return Err(RoundError::NoFunction(gaining.clone()));
    }
    if worker.outdated.is_cancelled() {
        return Ok(None);
    }
    weights.insert(newfunction.clone(), new);
    weights.insert(oldfunction.clone(), old);
    worker.dependencies().store.replace(&trigger).await?;
    meter.seen = Seen::default();

    let failed = format!("{} of {} calls to {newfunction} failed", seen.errors, seen.calls);
    let message = format!("{failed}; its weight is now {new}, and that of {oldfunction} {old}");
    Ok(match verdict {
        Verdict::Succeeded => {
            Some(Conclusion { status: "succeeded", notice: Notice::normal(config, "Promoted", message) })
        }
        Verdict::Failed => {
            Some(Conclusion { status: "failed", notice: Notice::warning(config, "RolledBack", message) })
        }
        Verdict::Step { .. } | Verdict::Wait => {
            worker.report(Notice::normal(config, "Stepped", message));
            None
        }
    })
}

/// Leaves a config alone that has been changed since it was judged.
async fn set_status(worker: &Worker<CanaryConfig>, status: &str) -> Result<(), StoreError> {
    let store = &worker.dependencies().store;
    let judged = &worker.trigger;
    let stored = store.get::<CanaryConfig>(judged.namespace(), judged.name()).await?;
    if let Some(mut config) = stored.filter(|config| config.uid() == judged.uid() && config.spec == judged.spec) {
        config.set_status(status);
        store.commit(vec![Write::replace(&config)?]).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_is_summed_over_routers_that_restart_go_quiet_and_come_back() {
        let mut meter = Meter::default();
        let mut read = |counts: &[(u64, u64, u64)]| {
            let counts = counts.iter().map(|&(counter, calls, errors)| Count { counter, calls, errors });
            meter.read(Traffic::default(), counts.collect());
            (meter.seen.calls, meter.seen.errors)
        };
        assert_eq!(read(&[(1, 100, 50), (2, 100, 50)]), (0, 0));
        assert_eq!(read(&[(1, 110, 51)]), (10, 1));
        // The first has restarted, and has already passed its old count.
        assert_eq!(read(&[(3, 200, 2), (2, 105, 50)]), (215, 3));
    }

    #[test]
    fn each_share_is_judged_by_its_calls_and_so_is_the_last() {
        let spec = CanaryConfigSpec { weightincrement: Some(60), failurethreshold: Some(10), ..Default::default() };
        for (new, old, calls, errors, verdict) in [
            (0, 100, 0, 0, Verdict::Step { new: 60, old: 40 }),
            (60, 40, 0, 0, Verdict::Wait),
            (60, 40, 1000, 109, Verdict::Step { new: 100, old: 0 }),
            (60, 40, 1000, 110, Verdict::Failed),
            (100, 0, 0, 0, Verdict::Wait),
            (100, 0, 1, 1, Verdict::Failed),
            (100, 0, 1, 0, Verdict::Succeeded),
            (i64::MAX, i64::MAX, 1, 0, Verdict::Step { new: 100, old: 0 }),
        ] {
            assert_eq!(judge(&spec, new, old, Seen { calls, errors }), verdict, "{new} {errors}/{calls}");
        }
    }
}
