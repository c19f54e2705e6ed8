//! The work on one version of a trigger's spec, and the ways in which it waits and tells the trigger's owner.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use meitner_resources::Object;
use meitner_store::{Notice, Trouble};
use meitner_tasks::Backoff;
use meitner_tenancy::Tenant;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::tasks::TriggerTask;
use crate::{Dependencies, Shared};

/// How long the owner hears no second warning for the same reason.
const WARNING_INTERVAL: Duration = Duration::from_secs(300);

/// The work was broken off, mostly because its trigger has changed or the platform is stopping.
#[derive(Debug)]
pub struct Interrupted;

pub struct Worker<T> {
    shared: Arc<Shared>,
    pub tenant: Arc<Tenant>,
    pub trigger: Arc<T>,
    /// Nothing new is to be begun: the worker is `outdated`, or the platform is stopping.
    pub ending: CancellationToken,
    /// The trigger has changed or is gone, so running calls are not waited for.
    pub outdated: CancellationToken,
    /// When the owner was last told, by reason.
    reported_at: Mutex<HashMap<&'static str, Instant>>,
    /// What keeps it from getting its events.
    trouble: Mutex<Option<Trouble>>,
}

/// The failures in a row of something that is tried again.
pub struct Failures {
    count: u32,
    backoff: Backoff,
}

impl Default for Failures {
    fn default() -> Self {
        Self { count: 0, backoff: Backoff::between(Duration::from_millis(100), Duration::from_secs(10)) }
    }
}

impl Failures {
    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn reset(&mut self) {
        *self = Self::default();
    }
}

impl<T: Object> TriggerTask<T> {
    /// Starts `work` with a new worker whenever `spec` changes. It must return soon after its worker begins `ending`.
    pub async fn for_each_spec<S: PartialEq, F: Future>(self, spec: fn(&T) -> &S, work: fn(Arc<Worker<T>>) -> F) {
        let Self { shared, tenant, mut changes } = self;
        while !shared.stopping.is_cancelled() && changes.has_changed().is_ok() {
            let worker = Arc::new(Worker {
                shared: shared.clone(),
                tenant: tenant.clone(),
                trigger: changes.borrow().clone(),
                ending: shared.stopping.child_token(),
                outdated: CancellationToken::new(),
                reported_at: Mutex::default(),
                trouble: Mutex::default(),
            });
            let cancel_on_change = shared.stopping.run_until_cancelled(async {
                // An error means that the trigger is gone.
                let _ = changes.wait_for(|new| spec(new) != spec(&worker.trigger)).await;
                worker.ending.cancel();
                worker.outdated.cancel();
            });
            tokio::join!(work(worker.clone()), cancel_on_change);
        }
    }
}

impl<T: Object> Worker<T> {
    pub fn dependencies(&self) -> &Dependencies {
        &self.shared.dependencies
    }

    pub fn report(&self, notice: Notice) {
        self.dependencies().store.report(notice);
    }

    /// Tells the owner of a problem that may come again and again.
    pub fn warn(&self, reason: &'static str, message: impl Display) {
        let mut reported_at = self.reported_at.lock();
        if reported_at.get(reason).is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            reported_at.insert(reason, Instant::now());
            self.report(Notice::warning(&*self.trigger, reason, format!("{:.1000}", message.to_string())));
        }
    }

    /// Warns of a problem that also stays in the trigger's status, until [`Self::recover`].
    pub fn fail(&self, reason: &'static str, message: impl Display) {
        self.warn(reason, &message);
        self.post(Notice::warning(&*self.trigger, reason, message));
    }

    /// Has its status say that it is not ready yet.
    pub fn begin(&self, reason: &'static str, message: &str) {
        self.post(Notice::normal(&*self.trigger, reason, message));
    }

    pub fn recover(&self) {
        *self.trouble.lock() = None;
    }

    fn post(&self, notice: Notice) {
        let mut trouble = self.trouble.lock();
        // The words of a broker's errors change from one attempt to the next.
        if trouble.as_ref().is_none_or(|trouble| trouble.notice.reason != notice.reason) {
            *trouble = Some(self.dependencies().store.troubles.post(notice));
        }
    }

    /// Tells the owner of progress, the first time that it is made.
    pub fn report_once(&self, reason: &'static str, message: &str) {
        if self.reported_at.lock().insert(reason, Instant::now()).is_none() {
            self.report(Notice::normal(&*self.trigger, reason, message));
        }
    }

    pub async fn unless_ending<F: Future>(&self, work: F) -> Result<F::Output, Interrupted> {
        self.ending.run_until_cancelled(work).await.ok_or(Interrupted)
    }

    /// For work that a platform which is stopping waits for.
    pub async fn unless_outdated<F: Future>(&self, work: F) -> Result<F::Output, Interrupted> {
        self.outdated.run_until_cancelled(work).await.ok_or(Interrupted)
    }

    pub async fn sleep(&self, time: Duration) -> Result<(), Interrupted> {
        self.unless_ending(tokio::time::sleep(time)).await
    }

    /// Counts a failure, and waits before the next attempt.
    pub async fn back_off(&self, failures: &mut Failures) -> Result<(), Interrupted> {
        failures.count = failures.count.saturating_add(1);
        self.sleep(failures.backoff.next_pause()).await
    }
}
