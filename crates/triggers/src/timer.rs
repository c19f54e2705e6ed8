//! One trigger's ticks. Each is claimed in the ledger before it fires, so no two schedulers fire the same one, and the
//! next scheduler knows where the last one stopped.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::Request;
use jiff::{SignedDuration, Timestamp};
use meitner_ledger::{Run, TickClaim};
use meitner_resources::admission::Admissible;
use meitner_resources::rules::Invalid;
use meitner_resources::{Object, TimeTrigger, annotations};
use meitner_router::{FromTrigger, Terms};
use meitner_tasks::Backoff;
use meitner_telemetry::{METRICS, RequestId};
use meitner_tenancy::Tenant;
use meitner_wire::{Failure, FailureKind};
use tokio::sync::watch;

use crate::Shared;
use crate::call::call;
use crate::tasks::TriggerTask;
use crate::worker::Interrupted;

/// How late a tick may still fire: after a restart, a change of leader, or a call that ran long. Also how far the clock
/// may go back before ticks are counted from its new time.
const GRACE: SignedDuration = SignedDuration::from_secs(120);
/// Sleep does not follow the wall clock, which may be set or the machine suspended.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(1);

/// Why a tick has no status. The message is kept with its run.
#[derive(Debug, thiserror::Error)]
enum TickError {
    #[error(transparent)]
    Invalid(Invalid),
    #[error(
        "missed, with any later ticks up to {horizon:.0}: the platform was away, or an earlier call was still running"
    )]
    Missed { horizon: Timestamp },
    #[error("{}", .0.message)]
    Call(Failure),
}

struct Timer {
    shared: Arc<Shared>,
    tenant: Arc<Tenant>,
    changes: watch::Receiver<Arc<TimeTrigger>>,
    trigger: Arc<TimeTrigger>,
}

pub async fn run(TriggerTask { shared, tenant, changes }: TriggerTask<TimeTrigger>) {
    let trigger = changes.borrow().clone();
    let Err(Interrupted) = Timer { shared, tenant, changes, trigger }.run().await;
}

fn is_far_ahead(time: Timestamp) -> bool {
    time.duration_since(Timestamp::now()) > GRACE
}

fn has_same_schedule(one: &TimeTrigger, other: &TimeTrigger) -> bool {
    one.spec.cron == other.spec.cron
        && one.annotation(annotations::TIME_ZONE) == other.annotation(annotations::TIME_ZONE)
}

/// The pauses are short, because a schedule may tick every second.
fn tick_backoff() -> Backoff {
    Backoff::between(Duration::from_millis(100), Duration::from_millis(500))
}

impl Timer {
    /// Runs until the trigger is gone or the platform is stopping.
    async fn run(&mut self) -> Result<Infallible, Interrupted> {
        let mut last = self.recover().await?;
        // Where `last` was when the clock went back, in case that was the mistake and is put right.
        let mut before_rewind = None;
        loop {
            if is_far_ahead(last) {
                before_rewind = Some(last);
                last = self.rewind(last).await?;
            }
            let tick = match self.trigger.check() {
                Ok(()) => self.trigger.schedule().ok().and_then(|schedule| schedule.next_after(last)),
                Err(invalid) => {
                    last = Timestamp::now();
                    self.record(last, async { Err(TickError::Invalid(invalid)) }).await?;
                    None
                }
            };
            let before_sleep = self.trigger.clone();
            self.sleep_until(tick, last).await?;

            if !has_same_schedule(&self.trigger, &before_sleep) {
                last = Timestamp::now();
                continue;
            }
            let woke_early = !Arc::ptr_eq(&self.trigger, &before_sleep) || is_far_ahead(last);
            let Some(tick) = tick.filter(|_| !woke_early) else { continue };
            let horizon = Timestamp::now() - GRACE;
            if tick < horizon {
                METRICS.ticks.of("missed").inc();
                self.record(tick, async { Err(TickError::Missed { horizon }) }).await?;
                last = match before_rewind.take() {
                    Some(reached) if !is_far_ahead(reached) => horizon.max(reached),
                    _ => horizon,
                };
            } else {
                self.record(tick, self.fire(tick)).await?;
                last = tick;
            }
        }
    }

    /// Closes a run that the last scheduler left open, and gives the time after which ticks are due.
    async fn recover(&self) -> Result<Timestamp, Interrupted> {
        let ledger = &self.shared.dependencies.runs;
        let uid = self.trigger.uid();
        let runs = self.retry(|| ledger.runs(uid.into(), 1)).await?;
        if let Some(run) = runs.first().and_then(Run::interrupted) {
            self.queue_retry(run.tick).await?;
            self.retry(|| ledger.finish(uid.into(), run.clone())).await?;
        }
        // The ticks of a suspension are not made up.
        let last = runs.first().map(|run| run.tick).max(self.tenant.resumed_at);
        Ok(last.unwrap_or_default().max(self.trigger.since()))
    }

    /// Lets ticks before `last` be claimed again, and gives the time from which they are counted.
    async fn rewind(&self, last: Timestamp) -> Result<Timestamp, Interrupted> {
        let name = self.trigger.name();
        tracing::warn!(
            tenant = self.tenant.name,
            "the clock has gone back from {last:.0}; schedule {name} goes on from now"
        );
        let now = Timestamp::now();
        self.retry(|| self.shared.dependencies.runs.rewind(self.trigger.uid().into(), now)).await?;
        Ok(now)
    }

    /// Returns early if the trigger changes, or the clock goes back far before the `last` tick.
    async fn sleep_until(&mut self, time: Option<Timestamp>, last: Timestamp) -> Result<(), Interrupted> {
        let time_left = || match time {
            Some(time) => Duration::try_from(time.duration_since(Timestamp::now())).ok(),
            None => Some(LONGEST_SLEEP),
        };
        let sleep = async {
            while let Some(left) = time_left()
                && !is_far_ahead(last)
            {
                tokio::time::sleep(left.min(LONGEST_SLEEP)).await;
            }
        };
        tokio::select! {
            biased;
            () = self.shared.stopping.cancelled() => return Err(Interrupted),
            changed = self.changes.changed() => {
                changed.map_err(|_| Interrupted)?;
                self.trigger = self.changes.borrow().clone();
            }
            () = sleep => {}
        }
        Ok(())
    }

    /// Does the work, if the tick is this scheduler's, and records how it went.
    async fn record(
        &self,
        tick: Timestamp,
        work: impl Future<Output = Result<u16, TickError>>,
    ) -> Result<(), Interrupted> {
        let ledger = &self.shared.dependencies.runs;
        let claim = TickClaim { trigger: self.trigger.uid().into(), tick, claimant: fastrand::u32(..) };
        if !self.retry(|| ledger.claim(claim.clone())).await? {
            return Ok(());
        }
        let started = Instant::now();
        let outcome = work.await;
        let duration = started.elapsed();
        // As for a queued call, any other status from 400 on says that another attempt would not help.
        if matches!(outcome, Ok(408 | 429 | 500..) | Err(TickError::Call(_))) {
            self.queue_retry(tick).await?;
        }
        let run = Run {
            tick,
            duration_ms: duration.as_millis().try_into().ok(),
            status: outcome.as_ref().ok().copied(),
            error: outcome.err().map(|error| format!("{:.1000}", error.to_string())),
        };
        self.retry(|| ledger.finish(claim.trigger.clone(), run.clone())).await?;
        Ok(())
    }

    fn is_trigger_gone(&self) -> bool {
        self.changes.has_changed().is_err()
    }

    /// Waits for a ledger that cannot be reached.
    async fn retry<T, A>(&self, attempt: impl Fn() -> A) -> Result<T, Interrupted>
    where
        A: Future<Output = meitner_ledger::Result<T>>,
    {
        let mut backoff = tick_backoff();
        let mut is_logged = false;
        loop {
            match attempt().await {
                Ok(answer) => return Ok(answer),
                Err(_) if self.shared.stopping.is_cancelled() || self.is_trigger_gone() => return Err(Interrupted),
                Err(_) if is_logged => {}
                Err(error) => {
                    tracing::warn!(tenant = self.tenant.name, "schedule {} waits: {error}", self.trigger.name());
                    is_logged = true;
                }
            }
            backoff.wait().await;
        }
    }

    /// Tries again only while the call has not reached the function.
    async fn fire(&self, tick: Timestamp) -> Result<u16, TickError> {
        METRICS.tick_delay_seconds.observe(Timestamp::now().duration_since(tick).as_secs_f64().max(0.0));
        let mut backoff = tick_backoff();
        loop {
            let outcome = self.call(tick).await;
            let is_unsent = matches!(
                outcome,
                Err(Failure { kind: FailureKind::Unavailable | FailureKind::Overloaded | FailureKind::Suspended, .. })
            );
            if is_unsent && Timestamp::now() < tick + GRACE && !self.is_trigger_gone() {
                backoff.wait().await;
                continue;
            }
            let label = if matches!(outcome, Ok(..400)) { "succeeded" } else { "failed" };
            METRICS.ticks.of(label).inc();
            return outcome.map_err(TickError::Call);
        }
    }

    async fn call(&self, tick: Timestamp) -> Result<u16, Failure> {
        let function = &self.trigger.spec.functionref;
        let reply = call(&self.shared.dependencies.router, &self.tenant, function, self.request(tick)?, 0).await?;
        Ok(reply.status().as_u16())
    }

    fn request(&self, tick: Timestamp) -> Result<Request<Bytes>, Failure> {
        let spec = &self.trigger.spec;
        let headers =
            vec![("x-fission-timer-name", self.trigger.name().into()), ("x-fission-timer-tick", tick.to_string())];
        let request = Request::builder().method(spec.method()).uri(spec.path()).extension(FromTrigger(headers));
        request.body(Bytes::new()).map_err(|error| FailureKind::BadRequest.because(error))
    }

    /// Leaves further attempts to the queue, where they outlast a restart and hold up no later tick. Safe to repeat.
    async fn queue_retry(&self, tick: Timestamp) -> Result<(), Interrupted> {
        let (Ok(retries @ 1..), Ok(request)) = (self.trigger.retries(), self.request(tick)) else { return Ok(()) };
        self.shared.dependencies.router.table.serves(&self.tenant.name, &self.tenant.uid).await;
        let Some(id) = RequestId::parse(&self.trigger.retry_id(tick)) else { return Ok(()) };
        let terms = Terms { delay: FIRST_RETRY_DELAY, max_attempts: Some(retries), ..Terms::default() };
        let function = (self.tenant.name.as_str(), &self.trigger.spec.functionref);
        let mut backoff = tick_backoff();
        loop {
            let Err(failure) =
                self.shared.dependencies.router.queue_for_trigger(function, &request, id, terms.clone()).await
            else {
                return Ok(());
            };
            if failure.kind != FailureKind::Unavailable {
                tracing::warn!(
                    tenant = self.tenant.name,
                    "a tick of {} is not tried again: {failure}",
                    self.trigger.name()
                );
                return Ok(());
            }
            if self.shared.stopping.is_cancelled() || self.is_trigger_gone() {
                return Err(Interrupted);
            }
            backoff.wait().await;
        }
    }
}
