//! One look at all of a tenant's objects, and the writes that follow from it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use meitner_resources::{Health, Truth};
use meitner_store::{Notice, StatusFields, StoreError};
use meitner_tenancy::{PartName, Phase};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::Shared;
use crate::entry::Entry;
use crate::judge::Judge;
use crate::verdict::{Finding, Verdict};

/// While the tenant is being set up, or the catalog is not where the watch is.
const CATCH_UP: Duration = Duration::from_millis(500);
const AFTER_ERROR: Duration = Duration::from_secs(5);
/// A function that loads only now and then must not cost a write for each call.
const BETWEEN_WRITES: Duration = Duration::from_secs(1);
/// Nor an Event.
const BETWEEN_LIKE_EVENTS: Duration = Duration::from_secs(300);
/// How often a kind is tried again whose CRD had no place for a status.
const WITHOUT_STATUS_INTERVAL: Duration = Duration::from_secs(30);

/// What was last done about an object.
#[derive(Default)]
pub struct LastWrite {
    /// The generation that it was for, and its time.
    written: Option<(i64, Instant)>,
    /// A CRD may keep only some of the fields. These are the rest, which are not written again.
    dropped: Vec<String>,
    /// The message of its last Event, and its time.
    told: Option<(String, Instant)>,
}

/// The earliest time at which something is to be looked at again.
#[derive(Default)]
pub struct NextRound(Option<Instant>);

impl NextRound {
    pub fn by(&mut self, time: Instant) {
        self.0 = Some(self.0.map_or(time, |earlier| earlier.min(time)));
    }

    pub fn within(&mut self, time: Duration) {
        self.by(Instant::now() + time);
    }

    /// Says whether the time is still to come.
    fn waits_for(&mut self, time: Instant) -> bool {
        let is_ahead = time > Instant::now();
        if is_ahead {
            self.by(time);
        }
        is_ahead
    }
}

impl Shared {
    /// Gives the time of the next round, if one is needed though nothing changes.
    pub(crate) async fn round(self: &Arc<Self>, namespace: &str) -> Option<Instant> {
        let mut next = NextRound::default();
        // Elsewhere the controller has no rights. A namespace that becomes a tenant changes, and so comes here again.
        let record = self.registry.record(namespace).filter(|record| record.phase.is_live())?;
        let is_served =
            self.router.table.tenant(namespace).is_some_and(|served| {
                served.uid == record.tenant.uid && served.is_suspended == record.tenant.is_suspended
            });
        if !is_served || !record.is_active(PartName::Provisioning) {
            next.within(if record.phase == Phase::Failed { AFTER_ERROR } else { CATCH_UP });
            return next.0;
        }

        let entries: Vec<_> = self.with(namespace, |watched| watched.entries.values().cloned().collect())?;
        if self.check_archives(&record.tenant, &entries).await.is_err() {
            next.within(AFTER_ERROR);
        }
        let judge = Judge::new(self, &record.tenant, &entries);
        for entry in &entries {
            match judge.verdict(entry, &mut next) {
                Some(verdict) if next.waits_for(entry.since + verdict.ready.grace) => {}
                Some(verdict) => self.publish(entry, verdict, &mut next).await,
                None => next.within(CATCH_UP),
            }
        }
        next.0
    }

    fn last_write<T>(&self, entry: &Entry, change: impl FnOnce(&mut LastWrite) -> T) -> Option<T> {
        let key = (entry.id.kind.name, entry.id.name.clone());
        let change_if_there = |watched: &mut crate::Watched| {
            let is_there = watched.entries.get(&key).is_some_and(|now| now.uid == entry.uid);
            is_there.then(|| change(watched.writes.entry(entry.uid.clone()).or_default()))
        };
        self.with(&entry.id.namespace, change_if_there).flatten()
    }

    async fn publish(&self, entry: &Entry, verdict: Verdict, next: &mut NextRound) {
        let stored = entry.status();
        let health: Health = serde_json::from_value(stored.clone().into()).unwrap_or_default();
        self.tell_owner(entry, &verdict.ready, &health);

        let mut fields = verdict.into_fields(entry.generation, &health, Timestamp::now());
        let Some((written, dropped)) = self.last_write(entry, |last| (last.written, last.dropped.clone())) else {
            return;
        };
        let differs = |name: &str, value: &Value| stored.get(name).unwrap_or(&Value::Null) != value;
        if !fields.iter().any(|(name, value)| differs(name, value) && !dropped.contains(name)) {
            return;
        }
        let last = written.filter(|&(generation, _)| generation == entry.generation);
        let next_attempt = self.without_status.lock().get(&entry.id.kind).copied();
        if last.map(|(_, at)| at + BETWEEN_WRITES).max(next_attempt).is_some_and(|due| next.waits_for(due)) {
            return;
        }
        if let Some(status) = fields.get("buildstatus")
            && (differs("buildstatus", status) || !stored.contains_key("lastUpdateTimestamp"))
        {
            fields.insert("lastUpdateTimestamp".into(), json!(meitner_resources::Time(Timestamp::now())));
        }
        if let Err(error) = self.write(entry, fields, next).await {
            tracing::warn!(tenant = entry.id.namespace, "cannot write the status of {}: {error}", entry.id);
            next.within(AFTER_ERROR);
        }
    }

    async fn write(&self, entry: &Entry, fields: StatusFields, next: &mut NextRound) -> Result<(), StoreError> {
        let store = &self.catalog.store;
        let kept = match store.set_status(entry.id.clone(), entry.version.clone(), fields.clone()).await {
            Ok(stored) => stored.parse::<Value>()?["status"].take(),
            // The watch brings the change, and with it another round.
            Err(StoreError::Conflict(_)) => return Ok(()),
            Err(StoreError::NotFound(id)) => match store.get_json(id).await? {
                Some(_) => Value::Null,
                None => return Ok(()),
            },
            Err(error) => return Err(error),
        };
        if kept["conditions"].is_null() {
            self.without_status.lock().insert(entry.id.kind, Instant::now() + WITHOUT_STATUS_INTERVAL);
            next.within(WITHOUT_STATUS_INTERVAL);
            return Ok(());
        }
        self.last_write(entry, |last| {
            last.written = Some((entry.generation, Instant::now()));
            last.dropped = fields.into_iter().filter(|(name, value)| kept[name] != *value).map(|it| it.0).collect();
        });
        Ok(())
    }

    /// Of a fault that its status does not have yet.
    fn tell_owner(&self, entry: &Entry, ready: &Finding, stored: &Health) {
        let is_known = stored.fault().is_some_and(|fault| fault.message == ready.message);
        if ready.truth != Truth::False || ready.is_reported || is_known {
            return;
        }
        let has_no_status = self.without_status.lock().contains_key(&entry.id.kind) && stored.conditions.is_none();
        let is_news = |last: &mut LastWrite| {
            let is_repeat = last.told.as_ref().is_some_and(|(message, at)| {
                *message == ready.message && (has_no_status || at.elapsed() < BETWEEN_LIKE_EVENTS)
            });
            if !is_repeat {
                last.told = Some((ready.message.clone(), Instant::now()));
            }
            !is_repeat
        };
        if self.last_write(entry, is_news) == Some(true) {
            self.catalog.store.report(Notice {
                about: entry.id.clone(),
                uid: entry.uid.clone(),
                is_warning: true,
                reason: ready.reason.clone(),
                message: ready.message.clone(),
            });
        }
    }
}
