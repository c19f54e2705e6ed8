use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Lifecycle, PartName, PartState, Phase, Source, Step, Tenant};

/// All that is known of a tenant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub tenant: Tenant,
    pub phase: Phase,
    /// Counts the changes to this record.
    pub generation: u64,
    pub last_error: Option<String>,
    pub changed_at: Timestamp,
    pub parts: BTreeMap<PartName, PartRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartRecord {
    pub state: PartState,
    pub last_error: Option<String>,
    pub changed_at: Timestamp,
}

impl Record {
    pub(crate) fn discovered(tenant: Tenant, parts: impl Iterator<Item = PartName>) -> Self {
        let changed_at = Timestamp::now();
        let part = PartRecord { state: PartState::Registering, last_error: None, changed_at };
        let parts = parts.map(|name| (name, part.clone())).collect();
        Self { tenant, phase: Phase::Discovered, generation: 0, last_error: None, changed_at, parts }
    }

    /// The parts of a tenant that is only marked as removed, by [`Removal::TrackOnly`](crate::Removal), stay active.
    pub fn is_active(&self, part: PartName) -> bool {
        self.phase != Phase::Deregistering && self.parts.get(&part).is_some_and(|part| part.state == PartState::Active)
    }

    /// Takes a step, and says whether anything changed. `error` goes with [`Step::Failed`].
    pub(crate) fn apply(&mut self, step: Step, error: Option<String>) -> bool {
        let parts = self.parts.iter().map(|(&name, part)| (name, part.state)).collect();
        let lifecycle = Lifecycle { phase: self.phase, parts }.after(step);
        let now = Timestamp::now();
        let mut changed = self.phase != lifecycle.phase;
        for ((&name, part), state) in self.parts.iter_mut().zip(lifecycle.parts.into_values()) {
            let last_error = match step {
                Step::Failed(concerned) | Step::Succeeded(concerned) if concerned == name => error.clone(),
                Step::Register => None,
                _ => continue,
            };
            if part.state != state || part.last_error != last_error {
                *part = PartRecord { state, last_error, changed_at: now };
                changed = true;
            }
        }
        if changed {
            let mut errors = self.parts.iter().filter_map(|(name, part)| Some((name, part.last_error.as_ref()?)));
            self.last_error = errors.next().map(|(name, error)| format!("{}: {error}", name.as_str()));
            self.phase = lifecycle.phase;
            self.changed_at = now;
            self.generation += 1;
        }
        changed
    }
}

/// The registry at a glance.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub total: usize,
    pub live: usize,
    pub phases: BTreeMap<Phase, usize>,
    pub sources: BTreeMap<Source, usize>,
    pub parts: Vec<PartName>,
}
