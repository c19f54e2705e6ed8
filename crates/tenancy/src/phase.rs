//! The life of a tenant, as a pure function.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::PartName;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Discovered,
    Registering,
    Active,
    Failed,
    Deregistering,
    Removed,
}

impl Phase {
    pub const ALL: [Self; 6] =
        [Self::Discovered, Self::Registering, Self::Active, Self::Failed, Self::Deregistering, Self::Removed];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Discovered => "discovered",
            Self::Registering => "registering",
            Self::Active => "active",
            Self::Failed => "failed",
            Self::Deregistering => "deregistering",
            Self::Removed => "removed",
        }
    }

    /// Whether the platform means to serve the tenant.
    pub fn is_live(self) -> bool {
        !matches!(self, Self::Deregistering | Self::Removed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PartState {
    Registering,
    Active,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Register,
    Succeeded(PartName),
    Failed(PartName),
    Deregister,
    Finish,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lifecycle {
    pub phase: Phase,
    pub parts: BTreeMap<PartName, PartState>,
}

impl Lifecycle {
    pub fn discovered(parts: impl IntoIterator<Item = PartName>) -> Self {
        Self { phase: Phase::Discovered, parts: parts.into_iter().map(|part| (part, PartState::Registering)).collect() }
    }

    /// A step that makes no sense in the present phase changes nothing.
    pub fn after(mut self, step: Step) -> Self {
        use Phase::*;
        match (self.phase, step) {
            (Discovered | Removed, Step::Register) => Self::discovered(self.parts.into_keys()).settled(),
            (Registering | Active | Failed, Step::Succeeded(part)) => self.with(part, PartState::Active),
            (Registering | Active | Failed, Step::Failed(part)) => self.with(part, PartState::Failed),
            (Discovered | Registering | Active | Failed, Step::Deregister) => {
                self.phase = Deregistering;
                self
            }
            (Deregistering, Step::Finish) => Self { phase: Removed, ..self },
            _ => self,
        }
    }

    fn with(mut self, part: PartName, state: PartState) -> Self {
        self.parts.entry(part).and_modify(|known| *known = state);
        self.settled()
    }

    /// Derives the phase from the parts.
    fn settled(self) -> Self {
        let any = |wanted| self.parts.values().any(|&state| state == wanted);
        let phase = if any(PartState::Failed) {
            Phase::Failed
        } else if any(PartState::Registering) {
            Phase::Registering
        } else {
            Phase::Active
        };
        Self { phase, ..self }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn step() -> impl Strategy<Value = Step> {
        let part = || proptest::sample::select(&PartName::ALL[..]);
        prop_oneof![
            2 => Just(Step::Register),
            12 => part().prop_map(Step::Succeeded),
            2 => part().prop_map(Step::Failed),
            1 => Just(Step::Deregister),
            1 => Just(Step::Finish),
        ]
    }

    fn lifecycle() -> impl Strategy<Value = Lifecycle> {
        proptest::collection::vec(step(), 0..60)
            .prop_map(|steps| steps.into_iter().fold(Lifecycle::discovered(PartName::ALL), Lifecycle::after))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_phase_agrees_with_the_parts(life in lifecycle()) {
            let count = |wanted| life.parts.values().filter(|&&state| state == wanted).count();
            if life.phase.is_live() {
                prop_assert_eq!(life.phase == Phase::Active, count(PartState::Active) == PartName::ALL.len());
                prop_assert_eq!(life.phase == Phase::Failed, count(PartState::Failed) > 0);
            }
        }

        #[test]
        fn a_step_repeated_changes_nothing(life in lifecycle(), step in step()) {
            let once = life.after(step);
            prop_assert_eq!(once.clone().after(step), once);
        }

        #[test]
        fn removal_passes_through_deregistering_and_no_part_undoes_it(life in lifecycle(), step in step()) {
            match (life.phase, life.after(step).phase) {
                (Phase::Deregistering, next) => prop_assert!(!next.is_live()),
                (Phase::Removed, next) => prop_assert!(next == Phase::Removed || step == Step::Register),
                (_, next) => prop_assert_ne!(next, Phase::Removed),
            }
        }

        #[test]
        fn parts_succeeding_in_any_order_make_it_active(
            life in lifecycle(),
            order in Just(PartName::ALL.to_vec()).prop_shuffle(),
        ) {
            let registered = life.after(Step::Finish).after(Step::Register);
            prop_assert_eq!(order.into_iter().map(Step::Succeeded).fold(registered, Lifecycle::after).phase, Phase::Active);
        }
    }
}
