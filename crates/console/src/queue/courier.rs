//! Delivers one tenant's calls for as long as any are due. Among several consoles, one at a time has it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use meitner_ledger::Result;
use meitner_ledger::invocations::{LEAST_RESULT_BYTES, Outcome};
use meitner_records::Owner;
use meitner_telemetry::METRICS;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::attempt::attempt;
use crate::Platform;

const CALLS_AT_ONCE: usize = 32;
const RETRY: Duration = Duration::from_secs(1);
const KEPT_RESULT_BYTES: u64 = 64 << 20;
/// Results are trimmed after so many bytes of them on average. A courier's life is too short to count them.
const TRIM_BYTES: u64 = 4 << 20;

pub struct Courier {
    platform: Arc<Platform>,
    owner: Owner,
    bell: Arc<Notify>,
    running: JoinSet<Outcome>,
    /// The ids of the calls whose outcomes are not recorded.
    held: HashSet<String>,
    /// Those that the ledger does not have yet.
    outcomes: Vec<Outcome>,
}

impl Courier {
    pub fn new(platform: Arc<Platform>, owner: Owner, bell: Arc<Notify>) -> Self {
        Self { platform, owner, bell, running: JoinSet::new(), held: HashSet::new(), outcomes: Vec::new() }
    }

    pub async fn run(mut self) {
        loop {
            while let Err(error) = self.work().await
                && !self.platform.couriers.closing.is_cancelled()
            {
                METRICS.ledger_failures.inc();
                tracing::warn!(tenant = self.owner.namespace, "cannot deliver queued calls: {error}");
                tokio::time::sleep(RETRY).await;
            }
            let mut bells = self.platform.couriers.bells.lock();
            if self.bell.notified().now_or_never().is_none() {
                bells.remove(&self.owner.uid);
                return;
            }
        }
    }

    /// A suspended tenant's calls wait.
    fn may_deliver(&self) -> bool {
        let tenant = self.platform.router.table.tenant(&self.owner.namespace);
        tenant.is_some_and(|tenant| tenant.uid == self.owner.uid && !tenant.is_suspended)
            && !self.platform.couriers.closing.is_cancelled()
    }

    async fn work(&mut self) -> Result<()> {
        let (platform, tenant) = (self.platform.clone(), self.owner.uid.clone());
        if !self.outcomes.is_empty() {
            self.turn(0).await?;
        }
        if !self.may_deliver() {
            return Ok(());
        }
        let Some(_alone) = platform.ledger.try_lock(&format!("courier {tenant}")).await? else { return Ok(()) };
        // The others are an earlier courier's, or claims whose answer was lost.
        platform.ledger.recover_calls(&tenant, &Vec::from_iter(self.held.iter().map(String::as_str))).await?;
        loop {
            let room = if self.may_deliver() { CALLS_AT_ONCE - self.running.len() } else { 0 };
            let has_room = self.turn(room).await? < room;
            let next = if has_room { platform.ledger.next_call(&tenant).await? } else { None };
            let wait = next.map(|due| Duration::try_from(due.duration_since(Timestamp::now())).unwrap_or_default());
            if self.running.is_empty() && wait.is_none_or(|wait| wait > platform.round()) {
                return Ok(());
            }
            tokio::select! {
                Some(ended) = self.running.join_next() => self.outcomes.extend(ended),
                () = self.bell.notified(), if has_room => {}
                () = platform.couriers.closing.cancelled(), if has_room => {}
                () = tokio::time::sleep(wait.unwrap_or_default()), if wait.is_some() => {}
            }
            self.outcomes.extend(std::iter::from_fn(|| self.running.try_join_next()).flatten());
        }
    }

    /// Records the outcomes, and starts up to `most` calls. Says how many.
    async fn turn(&mut self, most: usize) -> Result<usize> {
        let (ledger, Owner { uid, namespace }) = (&self.platform.ledger, &self.owner);
        let claimed = ledger.turn_calls(uid, &self.outcomes, most).await?;
        let count = claimed.len();
        self.outcomes.iter().for_each(|outcome| _ = self.held.remove(&outcome.id));
        for call in claimed {
            self.held.insert(call.id.clone());
            self.running.spawn(attempt(self.platform.clone(), namespace.clone(), call));
        }
        let results = self.outcomes.drain(..).filter_map(|outcome| outcome.result);
        let bytes: u64 = results.map(|result| LEAST_RESULT_BYTES.max(result.len() as u64)).sum();
        if fastrand::u64(..TRIM_BYTES) < bytes {
            ledger.trim_results(uid, KEPT_RESULT_BYTES).await?;
        }
        Ok(count)
    }
}
