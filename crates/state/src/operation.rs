//! What a transaction does to the keys that it finds. Nothing here waits or stores.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use meitner_ledger::keys::{Draft, Entry, KeyId, bytes_of};
use meitner_resources::{KeyLimits, MAX_VALUE_BYTES};

use crate::StateError;

pub const MAX_KEY_BYTES: usize = 1024;
pub const MAX_OPERATIONS: usize = 100;
/// Their values are in memory together.
pub const MAX_GETS: usize = 8;
/// Of one tenant. Each write adds their sizes up.
pub const MAX_KEYSPACES: u64 = 1000;
/// With room for a sign, and for the blanks and the line end of a number that a shell has written.
const MAX_NUMBER_BYTES: u64 = 32;

#[derive(Clone)]
pub struct Operation {
    pub key: String,
    pub action: Action,
    /// The transaction fails unless the key has this version. 0 stands for a key that is absent.
    pub if_version: Option<u64>,
}

/// A `ttl` of `None` takes the keyspace's default, and one of zero lets the key stay.
#[derive(Clone)]
pub enum Action {
    Get,
    /// Only its `if_version` counts.
    Check,
    Set {
        value: Vec<u8>,
        ttl: Option<Duration>,
    },
    Delete,
    /// A key that is absent counts as 0. One that is there keeps its time of expiry.
    Increment {
        by: i64,
        ttl: Option<Duration>,
    },
}

/// What an operation has left of its key.
#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    /// 0 if it is absent.
    pub version: u64,
    /// Only for `Get` and `Increment`.
    pub value: Option<Vec<u8>>,
}

/// Operations on one keyspace, which all take effect or none.
#[derive(Clone)]
pub(crate) struct Transaction {
    pub keyspace: String,
    /// The function that has the keyspace as its own.
    pub function_uid: Option<String>,
    pub limits: KeyLimits,
    pub operations: Vec<Operation>,
}

#[derive(Clone, Copy)]
pub(crate) struct Conditions {
    /// From which a `ttl` counts.
    pub now: Timestamp,
    /// By which keys have expired. It has certainly been reached, even if the clock has just jumped.
    pub earliest_now: Timestamp,
    pub quota_bytes: u64,
}

/// A key, as the operations so far have left it.
struct Slot {
    /// `None` if it is absent or has expired.
    entry: Option<Entry>,
    /// The next write's is one more.
    last_version: u64,
    /// What it counts for. `None` if it takes no room.
    bytes: Option<u64>,
}

pub fn check_key(key: &str) -> Result<(), StateError> {
    // No URL can have these two as a segment.
    if key.len() > MAX_KEY_BYTES || matches!(key, "" | "." | "..") { Err(StateError::BadKey) } else { Ok(()) }
}

impl Operation {
    pub fn new(key: impl Into<String>, action: Action) -> Self {
        Self { key: key.into(), action, if_version: None }
    }

    /// The longest stored value that it has use for.
    pub(crate) fn bytes_read(&self) -> u64 {
        match self.action {
            Action::Get => MAX_VALUE_BYTES,
            Action::Increment { .. } => MAX_NUMBER_BYTES,
            Action::Check | Action::Set { .. } | Action::Delete => 0,
        }
    }

    pub(crate) fn bytes_written(&self) -> u64 {
        if let Action::Set { value, .. } = &self.action { value.len() as u64 } else { 0 }
    }
}

impl Transaction {
    pub fn check(&self) -> Result<(), StateError> {
        let gets = self.operations.iter().filter(|operation| matches!(operation.action, Action::Get)).count();
        if !(1..=MAX_OPERATIONS).contains(&self.operations.len()) || gets > MAX_GETS {
            return Err(StateError::BadTransaction);
        }
        for operation in &self.operations {
            check_key(&operation.key)?;
            if operation.bytes_written() > self.limits.max_value_bytes {
                return Err(StateError::ValueTooLarge {
                    key: operation.key.clone(),
                    limit: self.limits.max_value_bytes,
                });
            }
        }
        Ok(())
    }

    pub fn id_of(&self, key: &str) -> KeyId {
        KeyId { keyspace: self.keyspace.clone(), key: key.into() }
    }

    /// It changes the draft only if it succeeds.
    pub fn apply(&self, draft: &mut Draft, conditions: Conditions) -> Result<Vec<Outcome>, StateError> {
        let mut slots = HashMap::new();
        let mut outcomes = Vec::new();
        let mut writes = Vec::new();
        for operation in &self.operations {
            let key = operation.key.as_str();
            let slot = slots.entry(key).or_insert_with(|| self.slot(draft, key, conditions));
            outcomes.push(self.perform(operation, slot, conditions.now)?);
            if !matches!(operation.action, Action::Get | Action::Check) {
                writes.push((self.id_of(key), slot.entry.clone()));
            }
        }
        self.check_room(draft, &slots, conditions.quota_bytes)?;
        for (id, entry) in writes {
            match entry {
                Some(entry) => draft.set(id, entry, self.function_uid.as_deref()),
                None => draft.delete(id),
            }
        }
        Ok(outcomes)
    }

    fn slot(&self, draft: &Draft, key: &str, conditions: Conditions) -> Slot {
        let id = self.id_of(key);
        let stored = draft.get(&id);
        // A key that comes back must not get a version that someone may still hold from its earlier life.
        let of_deleted_keys = draft.keyspace(&self.keyspace).map_or(0, |keyspace| keyspace.last_version);
        Slot {
            entry: stored.filter(|entry| entry.is_live(conditions.earliest_now)).cloned(),
            last_version: stored.map_or(of_deleted_keys, |entry| entry.version),
            bytes: draft.bytes(&id),
        }
    }

    fn perform(&self, operation: &Operation, slot: &mut Slot, now: Timestamp) -> Result<Outcome, StateError> {
        let Operation { key, action, if_version } = operation;
        let found = slot.entry.as_ref().map_or(0, |entry| entry.version);
        if let Some(expected) = if_version.filter(|&expected| expected != found) {
            return Err(StateError::VersionConflict { key: key.clone(), expected, found });
        }
        let expiry = |ttl: &Option<Duration>| {
            let ttl = ttl.or(self.limits.default_ttl).filter(|ttl| !ttl.is_zero())?;
            now.checked_add(ttl).ok()
        };
        Ok(match action {
            Action::Get => Outcome { version: found, value: slot.entry.as_ref().map(|entry| entry.value.clone()) },
            Action::Check => Outcome { version: found, value: None },
            Action::Set { value, ttl } => Outcome { version: slot.write(key, value.clone(), expiry(ttl)), value: None },
            Action::Delete => {
                slot.entry = None;
                slot.bytes = None;
                Outcome::default()
            }
            Action::Increment { by, ttl } => {
                let (number, expires_at) = match &slot.entry {
                    Some(entry) => (number_in(&entry.value), entry.expires_at),
                    None => (Some(0), expiry(ttl)),
                };
                let sum = number.and_then(|number| number.checked_add(*by));
                let value = sum.ok_or_else(|| StateError::NotANumber(key.clone()))?.to_string().into_bytes();
                Outcome { version: slot.write(key, value.clone(), expires_at), value: Some(value) }
            }
        })
    }

    /// What is over a limit that has been lowered may still shrink.
    fn check_room(&self, draft: &Draft, slots: &HashMap<&str, Slot>, quota_bytes: u64) -> Result<(), StateError> {
        let before: Vec<_> = slots.keys().filter_map(|key| draft.bytes(&self.id_of(key))).collect();
        let after: Vec<_> = slots.values().filter_map(|slot| slot.bytes).collect();
        let new_keys = after.len().saturating_sub(before.len()) as u64;
        let keys = draft.keyspace(&self.keyspace).map_or(0, |keyspace| keyspace.keys);
        if new_keys > 0 && keys + new_keys > self.limits.max_keys {
            return Err(StateError::TooManyKeys(self.limits.max_keys));
        }
        if new_keys > 0 && keys == 0 && draft.tenant_keyspaces() > MAX_KEYSPACES {
            return Err(StateError::TooManyKeyspaces);
        }
        let new_bytes = after.iter().sum::<u64>().saturating_sub(before.iter().sum());
        if new_bytes > 0 && draft.tenant_bytes() + new_bytes > quota_bytes {
            return Err(StateError::OverQuota(quota_bytes));
        }
        Ok(())
    }
}

impl Slot {
    /// Gives the new version.
    fn write(&mut self, key: &str, value: Vec<u8>, expires_at: Option<Timestamp>) -> u64 {
        self.last_version += 1;
        self.bytes = Some(bytes_of(key, &value));
        self.entry = Some(Entry { version: self.last_version, expires_at, value });
        self.last_version
    }
}

fn number_in(value: &[u8]) -> Option<i64> {
    str::from_utf8(value).ok().filter(|text| text.len() as u64 <= MAX_NUMBER_BYTES)?.trim().parse().ok()
}
