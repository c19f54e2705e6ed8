//! One trigger's ticks. Each is claimed in the ledger before it fires, so no two schedulers fire the same one, and the
//! next scheduler knows where the last one stopped.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Request;
use jiff::{SignedDuration, Timestamp};
use meitner_ledger::{Run, TickClaim};
use meitner_resources::admission::Admissible;
use meitner_resources::{Object, TimeTrigger, annotations};
use meitner_router::FromTrigger;
use meitner_telemetry::METRICS;
use meitner_tenancy::Tenant;
use meitner_wire::{Failure, FailureKind};
use tokio::sync::watch;

use crate::Shared;
use crate::call::call;
use crate::tasks::Duty;

/// How late a tick may still fire: after a restart, a change of leader, or a call that ran long. Also how far the clock
/// may go back before ticks are counted from its new time.
const GRACE: SignedDuration = SignedDuration::from_secs(120);
const RETRY: Duration = Duration::from_millis(500);
/// Sleep does not follow the wall clock, which may be set or the machine suspended.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

struct Timer {
    shared: Arc<Shared>,
    tenant: Arc<Tenant>,
    changes: watch::Receiver<Arc<TimeTrigger>>,
    trigger: Arc<TimeTrigger>,
}

pub async fn run(Duty { shared, tenant, changes }: Duty<TimeTrigger>) {
    let trigger = changes.borrow().clone();
    Timer { shared, tenant, changes, trigger }.run().await;
}

fn is_far_ahead(time: Timestamp) -> bool {
    time.duration_since(Timestamp::now()) > GRACE
}

impl Timer {
    /// `None`, here and below, means that the trigger is gone or the platform is stopping.
    async fn run(&mut self) -> Option<()> {
        let uid = self.trigger.uid().to_owned();
        let runs = self.insist(|| self.shared.means.runs.runs(uid.clone(), 1)).await?;
        if let Some(run) = runs.first().and_then(Run::interrupted) {
            self.insist(|| self.shared.means.runs.finish(uid.clone(), run.clone())).await?;
        }
        // The ticks of a suspension are not made up.
        let last = runs.first().map(|run| run.tick).max(self.tenant.resumed_at);
        let mut last = last.unwrap_or_default().max(self.trigger.since());
        // Where it was when the clock went back, in case that was the mistake and is put right.
        let mut before_rewind = None;
        loop {
            if is_far_ahead(last) {
                let (tenant, name, now) = (&self.tenant.name, self.trigger.name(), Timestamp::now());
                tracing::warn!(tenant, "the clock has gone back from {last:.0}; schedule {name} goes on from now");
                self.insist(|| self.shared.means.runs.rewind(uid.clone(), now)).await?;
                (before_rewind, last) = (Some(last), now);
            }
            if let Err(invalid) = self.trigger.check() {
                last = Timestamp::now();
                self.record(last, async { Err(invalid.to_string()) }).await?;
            }
            let schedule = self.trigger.check().ok().and(self.trigger.schedule().ok());
            let tick = schedule.and_then(|schedule| schedule.next_after(last));
            let before = self.trigger.clone();
            self.sleep_until(tick, last).await?;
            let (trigger, horizon) = (&self.trigger, Timestamp::now() - GRACE);
            match tick {
                _ if (&trigger.spec.cron, trigger.annotation(annotations::TIME_ZONE))
                    != (&before.spec.cron, before.annotation(annotations::TIME_ZONE)) =>
                {
                    last = Timestamp::now();
                }
                _ if !Arc::ptr_eq(trigger, &before) || is_far_ahead(last) => {}
                Some(tick) if tick < horizon => {
                    let cause = "the platform was away, or an earlier call was still running";
                    let missed = format!("missed, with any later ticks up to {horizon:.0}: {cause}");
                    METRICS.ticks.of("missed").inc();
                    self.record(tick, async { Err(missed) }).await?;
                    last = before_rewind.take().filter(|&it| !is_far_ahead(it)).map_or(horizon, |it| horizon.max(it));
                }
                Some(tick) => {
                    self.record(tick, self.fire(tick)).await?;
                    last = tick;
                }
                None => {}
            }
        }
    }

    /// Returns early if the trigger changes, or the clock goes back far before the `last` tick.
    async fn sleep_until(&mut self, time: Option<Timestamp>, last: Timestamp) -> Option<()> {
        let sleep = async {
            let left = |time: Timestamp| Duration::try_from(time.duration_since(Timestamp::now())).ok();
            while let Some(left) = time.map_or(Some(LONGEST_SLEEP), left).filter(|_| !is_far_ahead(last)) {
                tokio::time::sleep(left.min(LONGEST_SLEEP)).await;
            }
        };
        tokio::select! {
            biased;
            () = self.shared.stopping.cancelled() => return None,
            changed = self.changes.changed() => self.trigger = changed.map(|()| self.changes.borrow().clone()).ok()?,
            () = sleep => {}
        }
        Some(())
    }

    /// Does the work, if the tick is this scheduler's, and records how it went.
    async fn record(&self, tick: Timestamp, work: impl Future<Output = Result<u16, String>>) -> Option<()> {
        let claim = TickClaim { trigger: self.trigger.uid().into(), tick, claimant: fastrand::u32(..) };
        if self.insist(|| self.shared.means.runs.claim(claim.clone())).await? {
            let started = Instant::now();
            let outcome = work.await;
            let duration_ms = started.elapsed().as_millis().try_into().ok();
            let (status, error) = (outcome.clone().ok(), outcome.err().map(|cause| format!("{cause:.1000}")));
            let run = Run { tick, status, error, duration_ms };
            self.insist(|| self.shared.means.runs.finish(claim.trigger.clone(), run.clone())).await?;
        }
        Some(())
    }

    /// Waits for a ledger that is away.
    async fn insist<T, A: Future<Output = meitner_ledger::Result<T>>>(&self, attempt: impl Fn() -> A) -> Option<T> {
        let mut has_said = false;
        loop {
            match attempt().await {
                Ok(answer) => return Some(answer),
                Err(_) if self.shared.stopping.is_cancelled() || self.changes.has_changed().is_err() => return None,
                Err(error) if !std::mem::replace(&mut has_said, true) => {
                    tracing::warn!(tenant = self.tenant.name, "schedule {} waits: {error}", self.trigger.name());
                }
                Err(_) => {}
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Tries again only while the call has not reached the function.
    async fn fire(&self, tick: Timestamp) -> Result<u16, String> {
        METRICS.tick_delay_seconds.observe(Timestamp::now().duration_since(tick).as_secs_f64().max(0.0));
        loop {
            match self.call(tick).await {
                Err(Failure {
                    kind: FailureKind::Unavailable | FailureKind::Overloaded | FailureKind::Suspended,
                    ..
                }) if Timestamp::now() < tick + GRACE && self.changes.has_changed().is_ok() => {
                    tokio::time::sleep(RETRY).await;
                }
                outcome => {
                    METRICS.ticks.of(if matches!(outcome, Ok(..400)) { "succeeded" } else { "failed" }).inc();
                    return outcome.map_err(|failure| failure.message);
                }
            }
        }
    }

    async fn call(&self, tick: Timestamp) -> Result<u16, Failure> {
        let spec = &self.trigger.spec;
        let headers =
            vec![("x-fission-timer-name", self.trigger.name().into()), ("x-fission-timer-tick", tick.to_string())];
        let request = Request::builder().method(spec.method()).uri(spec.path()).extension(FromTrigger(headers));
        let request = request.body(Default::default()).map_err(|error| FailureKind::BadRequest.because(error))?;
        let reply = call(&self.shared.means.router, &self.tenant, &spec.functionref, request, 0).await?;
        Ok(reply.status().as_u16())
    }
}
