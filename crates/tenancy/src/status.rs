use std::collections::BTreeMap;

use meitner_resources::{Namespace, Object, annotations};
use serde_json::json;

use crate::tenant::parse_annotation;
use crate::{PartName, PartRecord, PartState, Phase, Record};

/// How far a tenant is served. On a cluster it is written on the Namespace, for people and for other roles.
#[derive(Clone, Debug)]
pub struct TenantStatus {
    pub phase: Phase,
    pub last_error: Option<String>,
    pub parts: BTreeMap<PartName, PartRecord>,
}

impl From<Record> for TenantStatus {
    fn from(Record { phase, last_error, parts, .. }: Record) -> Self {
        Self { phase, last_error, parts }
    }
}

impl TenantStatus {
    pub fn written_on(namespace: &Namespace) -> Option<Self> {
        let written_phase = namespace.annotation(annotations::PHASE)?;
        let phase = Phase::ALL.into_iter().find(|phase| phase.as_str() == written_phase)?;
        Some(Self {
            phase,
            last_error: namespace.annotation(annotations::LAST_ERROR).map(Into::into),
            parts: parse_annotation(namespace, annotations::PARTS, serde_json::from_str).unwrap_or_default(),
        })
    }

    /// `None` removes the annotation.
    pub fn annotations(&self) -> BTreeMap<&'static str, Option<String>> {
        BTreeMap::from([
            (annotations::PHASE, Some(self.phase.as_str().into())),
            (annotations::LAST_ERROR, self.last_error.clone()),
            (annotations::PARTS, self.phase.is_live().then(|| json!(self.parts).to_string())),
        ])
    }

    pub fn state(&self, part: PartName) -> PartState {
        self.parts.get(&part).map_or(PartState::Registering, |part| part.state)
    }
}
