//! Whether each function loads: from what routers have seen, or from a trial in a cell that is up anyway. The same
//! request, repeated, keeps provisioned instances loaded.

use std::sync::Arc;
use std::time::Duration;

use meitner_resources::{Function, LoadRecord, Object};
use meitner_router::{Sighting, Target};
use meitner_wire::{FailureKind, Keep};
use tokio::time::Instant;

use crate::Shared;
use crate::entry::Entry;
use crate::round::NextRound;

/// A deploy loads its code on trial before the function has it, so the latest revision is not the only one.
const KEPT_RECORDS: usize = 3;
/// A deploy through the console loads the function itself, and gets this long to say so.
const TRIAL_DELAY: Duration = Duration::from_millis(500);
const TRIALS_AT_ONCE: usize = 2;
/// The pause doubles with each, so the last comes after about a minute.
const MAX_TRIALS: u32 = 6;
const WHILE_WAITING: Duration = Duration::from_millis(500);
const RENEWAL: Duration = Duration::from_secs(Keep::LEASE.as_secs() / 3);

/// Of one function.
#[derive(Default)]
pub struct Loads {
    /// The latest last.
    records: Vec<LoadRecord>,
    probe: Option<Probe>,
}

/// The requests for one revision, and one number of instances.
struct Probe {
    revision: String,
    instances: u32,
    attempts: u32,
    next_at: Instant,
    is_running: bool,
    loaded: u32,
}

/// What is known of the code that a function has now.
#[derive(Default)]
pub struct Progress {
    pub record: Option<LoadRecord>,
    /// A trial is about to tell.
    pub is_awaited: bool,
    /// Of the provisioned instances.
    pub loaded: u32,
}

impl Shared {
    pub(crate) fn note(self: &Arc<Self>, Sighting { namespace, function, uid, revision, error, .. }: Sighting) {
        let record = LoadRecord { revision, error };
        let is_news = self.with(&namespace, |watched| {
            watched.entries.get(&(Function::kind().name, function)).filter(|entry| entry.uid == uid)?;
            let records = &mut watched.loads.entry(uid).or_default().records;
            let is_news = !records.contains(&record);
            let has_changed = records.iter().any(|old| old.revision == record.revision && *old != record);
            let has_failed = record.error.is_some();
            records.retain(|old| old.revision != record.revision);
            records.push(record);
            records.drain(..records.len().saturating_sub(KEPT_RECORDS));
            // The cause may be an archive that has gone, or has come back.
            if has_changed || is_news && has_failed {
                watched.doubt_archives();
            }
            Some(is_news)
        });
        if is_news.flatten() == Some(true) {
            self.wake(&namespace);
        }
    }

    /// Starts a trial if one is due, or renews the lease of `instances`.
    pub(crate) fn follow_load(
        self: &Arc<Self>,
        entry: &Entry,
        target: &Arc<Target>,
        instances: u32,
        next: &mut NextRound,
    ) -> Option<Progress> {
        let revision = target.revision()?;
        let has_cell = self.router.has_cell_for(target);
        let expects_cell =
            !has_cell && self.controller.is_starting(target.group().ok()?) && !target.function.is_fresh();
        let stored = entry.status().remove("lastLoad").and_then(|it| serde_json::from_value::<LoadRecord>(it).ok());
        let spec = &target.function.spec;
        let reads_objects = spec.secret_names().chain(spec.config_map_names()).next().is_some();

        self.with(&entry.id.namespace, |watched| {
            let probes = watched.loads.values().filter_map(|loads| loads.probe.as_ref());
            let has_turn =
                instances > 0 || probes.filter(|it| it.is_running && it.instances == 0).count() < TRIALS_AT_ONCE;
            let loads = watched.loads.entry(entry.uid.clone()).or_default();
            let record = loads.records.iter().chain(&stored).find(|record| record.revision == revision).cloned();
            // A Secret that was missing may have come, and nothing says so.
            let is_open = record.as_ref().is_none_or(|record| record.error.is_some() && reads_objects);
            loads.probe.take_if(|probe| (&probe.revision, probe.instances) != (&revision, instances));
            if instances == 0 && !(is_open && (has_cell || expects_cell)) {
                return Progress { record, ..Progress::default() };
            }

            let probe = loads.probe.get_or_insert_with(|| Probe::new(revision, instances));
            let is_over = instances == 0 && probe.attempts >= MAX_TRIALS;
            if probe.is_running || is_over {
                // Its end brings another round.
            } else if probe.next_at > Instant::now() {
                next.by(probe.next_at);
            } else if has_cell && has_turn {
                probe.is_running = true;
                tokio::spawn(self.clone().probe(target.clone(), instances));
            } else {
                probe.loaded = 0;
                next.within(WHILE_WAITING);
            }
            Progress { is_awaited: record.is_none() && !is_over, record, loaded: probe.loaded }
        })
    }

    async fn probe(self: Arc<Self>, target: Arc<Target>, instances: u32) {
        let outcome = self.router.keep(&target, instances).await;
        let failure = outcome.as_ref().err();
        // A cell that is full or on its way out says nothing of the code.
        if failure.is_none_or(|failure| failure.kind == FailureKind::Load)
            && let Some(sighting) = target.sighting(failure, false)
        {
            self.note(sighting);
        }
        let function = &target.function;
        self.with(function.namespace(), |watched| {
            let probe = watched.loads.get_mut(function.uid())?.probe.as_mut()?;
            (Some(&probe.revision) == target.revision().as_ref() && probe.instances == instances)
                .then(|| probe.end(outcome.unwrap_or(0)))
        });
        self.wake(function.namespace());
    }
}

impl Probe {
    fn new(revision: String, instances: u32) -> Self {
        Self { revision, instances, attempts: 0, next_at: Instant::now() + TRIAL_DELAY, is_running: false, loaded: 0 }
    }

    fn end(&mut self, loaded: u32) {
        let has_grown = loaded > self.loaded;
        self.attempts = if has_grown { 0 } else { self.attempts.saturating_add(1) };
        self.is_running = false;
        self.loaded = loaded;
        let pause = Duration::from_secs(1 << self.attempts.min(MAX_TRIALS));
        self.next_at = Instant::now()
            + match self.instances {
                0 => pause,
                wanted if loaded < wanted => pause.min(RENEWAL),
                _ => RENEWAL,
            };
    }
}
