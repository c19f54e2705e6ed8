//! The work on one version of a trigger's spec.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use meitner_resources::Object;
use meitner_store::Notice;
use meitner_tenancy::Tenant;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::Shared;
use crate::tasks::Duty;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long the owner hears no second warning for the same reason.
const QUIET: Duration = Duration::from_secs(300);

pub struct Shift<T> {
    pub shared: Arc<Shared>,
    pub tenant: Arc<Tenant>,
    pub trigger: Arc<T>,
    /// Nothing new is to be begun: it is `outdated`, or the platform is stopping.
    pub ending: CancellationToken,
    /// The trigger has changed or is gone, so running calls are not waited for.
    pub outdated: CancellationToken,
    said: Mutex<HashMap<&'static str, Instant>>,
}

impl<T: Object> Duty<T> {
    /// Does `work` anew whenever `spec` changes. It must return soon after its shift begins `ending`.
    pub async fn in_shifts<S: PartialEq, F: Future>(self, spec: fn(&T) -> &S, work: fn(Arc<Shift<T>>) -> F) {
        let Self { shared, tenant, mut changes } = self;
        while !shared.stopping.is_cancelled() && changes.has_changed().is_ok() {
            let shift = Arc::new(Shift {
                shared: shared.clone(),
                tenant: tenant.clone(),
                trigger: changes.borrow().clone(),
                ending: shared.stopping.child_token(),
                outdated: CancellationToken::new(),
                said: Mutex::default(),
            });
            let follow = shared.stopping.run_until_cancelled(async {
                drop(changes.wait_for(|new| spec(new) != spec(&shift.trigger)).await);
                shift.ending.cancel();
                shift.outdated.cancel();
            });
            tokio::join!(work(shift.clone()), follow);
        }
    }
}

impl<T: Object> Shift<T> {
    pub fn tell(&self, notice: Notice) {
        self.shared.means.store.report(notice);
    }

    /// Tells the owner of a problem that may come again and again.
    pub fn warn(&self, reason: &'static str, message: impl Display) {
        let mut said = self.said.lock();
        if said.get(reason).is_none_or(|last| last.elapsed() >= QUIET) {
            said.insert(reason, Instant::now());
            self.tell(Notice::warning(&*self.trigger, reason, format!("{:.1000}", message.to_string())));
        }
    }

    /// Tells the owner of progress, the first time that it is made.
    pub fn mention(&self, reason: &'static str, message: &str) {
        if self.said.lock().insert(reason, Instant::now()).is_none() {
            self.tell(Notice::normal(&*self.trigger, reason, message));
        }
    }

    /// `None`, here and wherever a shift is at work, means that it is ending.
    pub async fn sleep(&self, time: Duration) -> Option<()> {
        self.ending.run_until_cancelled(tokio::time::sleep(time)).await
    }

    /// Waits before another attempt: longer, the more have failed.
    pub async fn back_off(&self, failures: &mut u32) -> Option<()> {
        let pause = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(*failures)).min(LONGEST_PAUSE);
        *failures = failures.saturating_add(1);
        self.sleep(pause).await
    }
}
