//! Data that no object accounts for, though no deletion was recorded. It stays where it is, and is reported, for a week.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use meitner_custody::Clock;
use meitner_ledger::SetAside;

use crate::PruneError;

pub const KEPT_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

// The ledger stores these beside the kinds of objects.
/// All the data of a tenant whose namespace is missing.
pub const TENANT: &str = "Namespace";
pub const ARCHIVE: &str = "Archive";
/// What only the ledger itself would miss, and so is not reported: a tenant without data, or runs without a schedule.
pub const UNREPORTED: &str = "Trace";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    tenant: String,
    kind: String,
    name: String,
}

impl Key {
    fn new(tenant: &str, kind: &str, name: &str) -> Self {
        Self { tenant: tenant.into(), kind: kind.into(), name: name.into() }
    }
}

/// What was set aside before a pass, and what is found to be during it.
pub struct SetAsideList {
    /// From before, and not found again so far.
    unconfirmed: BTreeMap<Key, SetAside>,
    /// From before, and found again.
    pub confirmed: Vec<SetAside>,
    pub added: Vec<SetAside>,
    /// The two ends of what the time may be. A week starts at the later, and is measured to the earlier.
    earliest: Timestamp,
    latest: Timestamp,
}

/// What is to become of something that is set aside.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Keep,
    Expired,
    /// By the operator.
    Discarded,
}

impl Verdict {
    pub fn allows_deletion(self) -> bool {
        self != Self::Keep
    }
}

impl SetAsideList {
    pub fn new(before: Vec<SetAside>, clock: &Clock) -> Self {
        Self {
            unconfirmed: before
                .into_iter()
                .map(|item| (Key::new(&item.tenant, &item.kind, &item.name), item))
                .collect(),
            confirmed: Vec::new(),
            added: Vec::new(),
            earliest: clock.earliest(),
            latest: clock.latest(),
        }
    }

    /// Sets something aside, unless it is already. What is not to be kept is for the caller to delete.
    pub fn put(&mut self, tenant: &str, kind: &str, name: &str, bytes: u64) -> Verdict {
        let key = Key::new(tenant, kind, name);
        let Some(since) = self.unconfirmed.get(&key).map(|item| item.since) else {
            let Key { tenant, kind, name } = key;
            self.added.push(SetAside { tenant, kind, name, since: self.latest, bytes });
            return Verdict::Keep;
        };
        // This is how the ledger records the operator's word.
        if since == Timestamp::UNIX_EPOCH {
            return Verdict::Discarded;
        }
        if self.earliest.duration_since(since) >= KEPT_FOR {
            return Verdict::Expired;
        }
        self.confirmed.extend(self.unconfirmed.remove(&key));
        Verdict::Keep
    }

    /// What dates from then has had its week.
    pub fn week_ago(&self) -> Timestamp {
        self.earliest.checked_sub(KEPT_FOR).unwrap_or(Timestamp::MIN)
    }

    /// After a failure to look at all of a tenant's data, so that its week does not start anew.
    pub fn keep_all_of(&mut self, tenant: &str, error: &PruneError) {
        tracing::warn!("cannot prune the data of tenant {tenant}: {error}");
        let own = self.unconfirmed.extract_if(.., |key, _| key.tenant == tenant);
        self.confirmed.extend(own.map(|(_, item)| item));
    }

    /// After a whole pass: what leaves the list, because it is in use again or has been deleted.
    pub fn removed(&self) -> Vec<SetAside> {
        self.unconfirmed.values().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn aged(name: &str, hours: i64) -> SetAside {
        let since = Timestamp::now() - SignedDuration::from_hours(hours);
        SetAside { tenant: "t".into(), kind: ARCHIVE.into(), name: name.into(), since, bytes: 1 }
    }

    #[test]
    fn data_is_kept_a_week_from_when_it_was_first_missed_and_that_starts_anew_after_a_return() {
        let before = vec![aged("young", 167), aged("old", 169), aged("back", 100)];
        let mut aside = SetAsideList::new(before.clone(), &Clock::default());
        let verdicts = ["young", "old", "new"].map(|name| aside.put("t", ARCHIVE, name, 1));
        assert_eq!(verdicts, [Verdict::Keep, Verdict::Expired, Verdict::Keep]);
        assert_eq!(aside.confirmed, before[..1]);
        assert_eq!(aside.added[0].name, "new");
        assert!(aside.removed().iter().map(|item| &item.name).eq(["back", "old"]));

        // The wall clock has jumped a day since the last pruning.
        let mut aside = SetAsideList::new(before, &Clock::from(Timestamp::now() - SignedDuration::from_hours(24)));
        assert_eq!(aside.put("t", ARCHIVE, "old", 1), Verdict::Keep);
    }

    #[test]
    fn a_failure_leaves_that_tenants_data_set_aside_since_when_it_was() {
        let before = vec![aged("own", 100), SetAside { tenant: "u".into(), ..aged("another's", 100) }];
        let mut aside = SetAsideList::new(before.clone(), &Clock::default());
        aside.keep_all_of("t", &PruneError::ListArchives(std::io::Error::other("away")));
        assert_eq!(aside.confirmed, before[..1]);
        assert_eq!(aside.removed(), before[1..]);
    }
}
