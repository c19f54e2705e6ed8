//! The rules of each of Fission's kinds, for objects that are still JSON and may not even parse.

use crate::admission::Admissible;
use crate::rules::Invalid;
use crate::{
    CanaryConfig, Environment, Function, FunctionAlias, FunctionVersion, HTTPTrigger, Kind, KubernetesWatchTrigger,
    MessageQueueTrigger, Object, Package, TimeTrigger,
};

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Malformed(#[from] serde_path_to_error::Error<serde_json::Error>),
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

impl Refusal {
    /// Short, and with no position in the JSON, which its author never saw and which moves with every edit.
    pub fn reason(&self) -> String {
        let reason = self.to_string();
        let position = matches!(self, Self::Malformed(_)).then(|| reason.rsplit_once(" at line ")).flatten();
        format!("{:.900}", position.map_or(reason.as_str(), |(reason, _)| reason))
    }
}

#[derive(Clone, Copy)]
pub struct Rules {
    pub kind: Kind,
    pub check: fn(json: &str) -> Result<(), Refusal>,
}

/// Whether Fission v1.22 lacks a kind. A cluster that lacks its CRD runs everything else.
pub fn is_optional(kind: Kind) -> bool {
    [FunctionVersion::kind(), FunctionAlias::kind()].contains(&kind)
}

impl Rules {
    pub fn all() -> [Self; 10] {
        [
            Self::of::<Environment>(),
            Self::of::<Package>(),
            Self::of::<Function>(),
            Self::of::<HTTPTrigger>(),
            Self::of::<TimeTrigger>(),
            Self::of::<KubernetesWatchTrigger>(),
            Self::of::<MessageQueueTrigger>(),
            Self::of::<CanaryConfig>(),
            Self::of::<FunctionVersion>(),
            Self::of::<FunctionAlias>(),
        ]
    }

    fn of<T: Admissible>() -> Self {
        let check = |json: &str| {
            let object: T = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))?;
            Ok(object.check_name().and_then(|()| object.check())?)
        };
        Self { kind: T::kind(), check }
    }
}
