//! Data that no object accounts for, though no deletion was recorded. It stays where it is, and is reported, for a week.

use std::collections::BTreeMap;
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use meitner_ledger::{LedgerError, SetAside};
use meitner_resources::quantity::Size;
use meitner_telemetry::METRICS;
use serde::{Deserialize, Serialize};

use super::Result;
use crate::Platform;
use crate::clock::Clock;

const KEPT: SignedDuration = SignedDuration::from_hours(7 * 24);
/// The kinds that are not those of objects in a namespace.
pub(super) const TENANT: &str = "Namespace";
pub(super) const ARCHIVE: &str = "Archive";
/// What only the ledger itself would miss, and so is not reported: a tenant without data, or runs without a schedule.
pub(super) const TRACE: &str = "Trace";
/// How many tenants `doctor` is told of.
const NOTED_TENANTS: usize = 100;

type Key = (String, String, String);

/// What was set aside before a pruning, and what is found to be during it.
pub(super) struct Shelf {
    before: BTreeMap<Key, SetAside>,
    still: Vec<SetAside>,
    added: Vec<SetAside>,
    earliest: Timestamp,
    latest: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Term {
    Running,
    Over,
    /// By the operator.
    Discarded,
}

impl Shelf {
    pub fn new(before: Vec<SetAside>, clock: &Clock) -> Self {
        let before = before.into_iter().map(|it| ((it.tenant.clone(), it.kind.clone(), it.name.clone()), it)).collect();
        Self { before, still: Vec::new(), added: Vec::new(), earliest: clock.earliest(), latest: clock.latest() }
    }

    /// Sets something aside, unless it is already. What has served its term is for the caller to delete, and leaves
    /// the shelf, as does all that is not put there again.
    pub fn put(&mut self, tenant: &str, kind: &str, name: &str, bytes: u64) -> Term {
        let key = (tenant.to_owned(), kind.to_owned(), name.to_owned());
        match self.before.get(&key).map(|earlier| earlier.since) {
            Some(since) if since == Timestamp::UNIX_EPOCH => return Term::Discarded,
            Some(since) if self.earliest.duration_since(since) >= KEPT => return Term::Over,
            Some(_) => self.still.extend(self.before.remove(&key)),
            None => self.added.push(SetAside { tenant: key.0, kind: key.1, name: key.2, since: self.latest, bytes }),
        }
        Term::Running
    }

    /// After a failure to look at all of a tenant's data, so that its terms do not start anew.
    pub fn keep_all_of(&mut self, tenant: &str, error: &super::PruneError) {
        tracing::warn!("cannot prune the data of tenant {tenant}: {error}");
        self.still.extend(self.before.extract_if(.., |(own, ..), _| own == tenant).map(|(_, item)| item));
    }
}

/// What is set aside of one tenant.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unaccounted {
    /// The UID that it is filed under.
    pub tenant: String,
    pub namespace: Option<String>,
    /// The namespace itself is missing, so this is all of the tenant's data.
    pub whole_tenant: bool,
    /// By kind: how many archives nothing names, and how many objects are missing or lack their function.
    pub counts: BTreeMap<String, u64>,
    pub archive_bytes: u64,
    /// When the first of it is deleted.
    pub until: Timestamp,
}

impl Unaccounted {
    pub fn what(&self) -> String {
        let counts =
            self.counts.iter().map(|(kind, count)| format!("{count} {kind}{}", if *count == 1 { "" } else { "s" }));
        let all = self.whole_tenant.then(|| "all data".to_owned());
        let size = (self.archive_bytes > 0).then(|| format!("{} of archives", Size(self.archive_bytes)));
        Vec::from_iter(all.into_iter().chain(counts).chain(size)).join(", ")
    }
}

impl fmt::Display for Unaccounted {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (namespace, until) = (self.namespace.as_deref().unwrap_or("unknown"), self.until);
        write!(out, "{namespace} ({}): {}, until {until:.0}", self.tenant, self.what())
    }
}

impl Platform {
    /// What goes first comes first.
    pub(crate) async fn unaccounted(&self) -> std::result::Result<Vec<Unaccounted>, LedgerError> {
        let names =
            BTreeMap::from_iter(self.ledger.known_tenants().await?.into_iter().map(|it| (it.uid, it.namespace)));
        let mut by_tenant = BTreeMap::new();
        for SetAside { tenant, kind, since, bytes, .. } in self.ledger.set_aside().await? {
            if kind == TRACE {
                continue;
            }
            let summary = by_tenant.entry(tenant.clone()).or_insert_with(|| Unaccounted {
                namespace: names.get(&tenant).cloned(),
                tenant,
                whole_tenant: false,
                counts: BTreeMap::new(),
                archive_bytes: 0,
                until: since.checked_add(KEPT).unwrap_or(Timestamp::MAX),
            });
            summary.archive_bytes += bytes;
            if kind == TENANT {
                summary.whole_tenant = true;
            } else {
                *summary.counts.entry(kind).or_default() += 1;
            }
        }
        let mut summaries = Vec::from_iter(by_tenant.into_values());
        summaries.sort_by_key(|summary| summary.until);
        Ok(summaries)
    }

    /// Stores what a whole pruning has found, and tells the operator.
    pub(super) async fn store_shelf(&self, Shelf { before, still, added, .. }: Shelf) -> Result<()> {
        self.ledger.update_set_aside(&added, &Vec::from_iter(before.into_values())).await?;
        let archives = still.iter().chain(&added).filter(|it| it.kind == ARCHIVE);
        self.archives.set_aside(archives.map(|it| (it.tenant.clone(), it.name.clone())).collect());

        let summaries = self.unaccounted().await?;
        METRICS.tenants_set_aside.set(summaries.len() as i64);
        let is_news = |summary: &&Unaccounted| added.iter().any(|it| it.tenant == summary.tenant && it.kind != TRACE);
        for summary in summaries.iter().filter(is_news) {
            tracing::warn!("no object accounts for this data, which is set aside: {summary}");
        }
        let mut lines = Vec::from_iter(summaries.iter().take(NOTED_TENANTS).map(ToString::to_string));
        lines.extend(
            summaries.get(NOTED_TENANTS..).filter(|it| !it.is_empty()).map(|it| format!("and {} more", it.len())),
        );
        let text = Some(lines.join("\n")).filter(|text| !text.is_empty());
        Ok(self.installation.note(|record| record.set_aside.clone_from(&text)).await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_is_a_week_from_when_it_was_first_missed_and_starts_anew_after_a_return() {
        let aged = |name: &str, hours| {
            let since = Timestamp::now() - SignedDuration::from_hours(hours);
            SetAside { tenant: "t".into(), kind: ARCHIVE.into(), name: name.into(), since, bytes: 1 }
        };
        let before = vec![aged("young", 167), aged("old", 169), aged("back", 100)];
        let mut shelf = Shelf::new(before.clone(), &Clock::default());
        let terms = ["young", "old", "new"].map(|name| shelf.put("t", ARCHIVE, name, 1));
        assert_eq!(terms, [Term::Running, Term::Over, Term::Running]);
        assert_eq!((&shelf.still[..], shelf.added[0].name.as_str()), (&before[..1], "new"));
        assert!(shelf.before.values().map(|it| &it.name).eq(["back", "old"]));

        // The wall clock has jumped a day since the last pruning.
        let mut shelf = Shelf::new(before, &Clock::from(Timestamp::now() - SignedDuration::from_hours(24)));
        assert_eq!(shelf.put("t", ARCHIVE, "old", 1), Term::Running);
    }
}
