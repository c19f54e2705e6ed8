//! Canaries: each interval, the new function's share of a trigger's calls grows, or is taken back if too many failed.
//!
//! The trigger's weights are all the state there is, so the next leader carries on from them.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use meitner_resources::admission::Admissible;
use meitner_resources::{CanaryConfig, CanaryConfigSpec, CanaryConfigStatus, HTTPTrigger, Object};
use meitner_router::Router;
use meitner_store::{Notice, StoreError, Write};
use meitner_wire::traffic::{Count, Traffic};

use crate::shift::Shift;
use crate::tasks::Duty;

/// Every router that can get a trigger's requests.
#[async_trait]
pub trait Counters: Send + Sync {
    /// Fails if one that is serving does not answer.
    async fn count(&self, traffic: &Traffic) -> Result<Vec<Count>, String>;
}

#[async_trait]
impl Counters for Router {
    async fn count(&self, traffic: &Traffic) -> Result<Vec<Count>, String> {
        Ok(Vec::from_iter(self.table.count(traffic)))
    }
}

pub fn is_due(config: &CanaryConfig) -> bool {
    config.is_pending() && config.check().is_ok()
}

pub async fn run(duty: Duty<CanaryConfig>) {
    duty.in_shifts(|config| &config.spec, roll_out).await;
}

/// Why a round changes nothing.
#[derive(Debug, thiserror::Error)]
enum Obstacle {
    #[error("there is no HTTPTrigger {0:?}")]
    NoTrigger(String),
    #[error("HTTPTrigger {0:?} must be of type function-weights, and have a weight for the old function")]
    NoWeights(String),
    #[error("there is no function {0:?}")]
    NoFunction(String),
    #[error("cannot count the calls: {0}")]
    Uncounted(String),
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
            (self.traffic, self.seen) = (Some(traffic), Seen::default());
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

async fn roll_out(shift: Arc<Shift<CanaryConfig>>) -> Option<()> {
    let (interval, mut meter) = (shift.trigger.spec.interval()?, Meter::default());
    // Whatever is in the way now is reported if it still is after the interval.
    let _ = measure(&shift, &mut meter).await;
    let (status, notice) = loop {
        shift.sleep(interval).await?;
        match round(&shift, &mut meter).await {
            Ok(Some(end)) => break end,
            Ok(None) | Err(Obstacle::Store(StoreError::Conflict(_))) => {}
            Err(obstacle) => shift.warn("Waiting", obstacle),
        }
    };
    shift.tell(notice);
    let mut failures = 0;
    while let Err(error) = conclude(&shift, status).await {
        shift.warn("Unrecorded", format_args!("cannot set the status to {status}: {error}"));
        shift.back_off(&mut failures).await?;
    }
    Some(())
}

async fn measure(shift: &Shift<CanaryConfig>, meter: &mut Meter) -> Result<HTTPTrigger, Obstacle> {
    let (means, spec, namespace) = (&shift.shared.means, &shift.trigger.spec, &shift.tenant.name);
    let trigger = means.store.get::<HTTPTrigger>(namespace, &spec.trigger).await?;
    let trigger = trigger.ok_or_else(|| Obstacle::NoTrigger(spec.trigger.clone()))?;
    let traffic = Traffic {
        namespace: namespace.clone(),
        function: spec.newfunction.clone(),
        route: trigger.spec.path().into(),
        methods: trigger.spec.all_methods().map(Into::into).collect(),
    };
    let counts = means.counters.count(&traffic).await.map_err(Obstacle::Uncounted)?;
    meter.read(traffic, counts);
    Ok(trigger)
}

/// Gives the status and what to say, if this was the last round.
async fn round(shift: &Shift<CanaryConfig>, meter: &mut Meter) -> Result<Option<(&'static str, Notice)>, Obstacle> {
    let (means, config, mut trigger) = (&shift.shared.means, &*shift.trigger, measure(shift, meter).await?);
    let CanaryConfigSpec { newfunction, oldfunction, .. } = &config.spec;
    let reference = &mut trigger.spec.functionref;
    let weights = reference.functionweights.as_mut().filter(|_| reference.kind == "function-weights");
    let weights = weights.filter(|weights| weights.contains_key(oldfunction));
    let weights = weights.ok_or_else(|| Obstacle::NoWeights(config.spec.trigger.clone()))?;
    let [new, old] = [newfunction, oldfunction].map(|name| weights.get(name).copied().unwrap_or(0));

    let verdict = judge(&config.spec, new, old, meter.seen);
    let failed = format!("{} of {} calls to {newfunction} failed", meter.seen.errors, meter.seen.calls);
    let (new, old, gaining) = match verdict {
        Verdict::Wait => {
            shift.warn("NoCalls", format_args!("{newfunction} has had no call to be judged by"));
            return Ok(None);
        }
        Verdict::Step { new, old } => (new, old, newfunction),
        Verdict::Succeeded => (100, 0, newfunction),
        Verdict::Failed => (0, 100, oldfunction),
    };
    means.router.table.target(config.namespace(), gaining).ok_or_else(|| Obstacle::NoFunction(gaining.clone()))?;
    if shift.outdated.is_cancelled() {
        return Ok(None);
    }
    weights.extend([(newfunction.clone(), new), (oldfunction.clone(), old)]);
    means.store.replace(&trigger).await?;
    meter.seen = Seen::default();

    let message = format!("{failed}; its weight is now {new}, and that of {oldfunction} {old}");
    Ok(match verdict {
        Verdict::Succeeded => Some(("succeeded", Notice::normal(config, "Promoted", message))),
        Verdict::Failed => Some(("failed", Notice::warning(config, "RolledBack", message))),
        _ => {
            shift.tell(Notice::normal(config, "Stepped", message));
            None
        }
    })
}

async fn conclude(shift: &Shift<CanaryConfig>, status: &str) -> Result<(), StoreError> {
    let (store, judged) = (&shift.shared.means.store, &shift.trigger);
    let stored = store.get::<CanaryConfig>(judged.namespace(), judged.name()).await?;
    if let Some(mut config) = stored.filter(|config| config.uid() == judged.uid() && config.spec == judged.spec) {
        config.status = Some(CanaryConfigStatus { status: status.into() });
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
