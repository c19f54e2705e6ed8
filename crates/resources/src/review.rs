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
        let message = self.to_string();
        let reason = match self {
            Self::Malformed(error) => {
                let position = format!(" at line {} column {}", error.inner().line(), error.inner().column());
                message.strip_suffix(&position).unwrap_or(&message)
            }
            Self::Invalid(_) => &message,
        };
        format!("{reason:.900}")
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
            Ok(object.check_written()?)
        };
        Self { kind: T::kind(), check }
    }
}
