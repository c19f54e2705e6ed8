//! The rules of each of Fission's kinds, for objects that are still JSON and may not even parse.

use crate::admission::Admissible;
use crate::rules::Invalid;
use crate::{
    ApiVersion, CanaryConfig, Environment, FissionTenant, Function, FunctionAlias, FunctionVersion, HTTPTrigger, Kind,
    KubernetesWatchTrigger, MessageQueueTrigger, Object, Package, TimeTrigger,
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
    /// Gives what is [unheeded](Admissible::unheeded) of an object that keeps the rules.
    pub check: fn(json: &str) -> Result<Vec<&'static str>, Refusal>,
}

/// Fission's kinds that nothing here acts on. A cluster has their CRDs only if Fission has left them.
pub const UNSUPPORTED_KINDS: [Kind; 2] = [
    Kind { api_version: ApiVersion::TEXT, name: "Workflow", plural: "workflows" },
    Kind { api_version: ApiVersion::TEXT, name: "WorkflowRun", plural: "workflowruns" },
];
pub const NO_WORKFLOWS: &str = "Meitner does not run workflows";

/// Whether Fission v1.22 lacks a kind. A cluster that lacks its CRD runs everything else.
pub fn is_optional(kind: Kind) -> bool {
    [FunctionVersion::kind(), FunctionAlias::kind(), FissionTenant::kind()].contains(&kind)
}

impl Rules {
    /// Of the kinds that are in tenants' namespaces.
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

    pub fn of<T: Admissible>() -> Self {
        let check = |json: &str| {
            let object: T = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))?;
            object.check_written()?;
            Ok(object.unheeded())
        };
        Self { kind: T::kind(), check }
    }
}
