//! What the platform reports of an object: Kubernetes' conditions, with Fission's names.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    CanaryConfig, Environment, Function, FunctionAlias, FunctionVersion, HTTPTrigger, KubernetesWatchTrigger,
    MessageQueueTrigger, Object, Package, Time, TimeTrigger,
};

pub const READY: &str = "Ready";
/// Flux and Helm stop waiting for an object that has this condition.
pub const STALLED: &str = "Stalled";
/// The `observedGeneration` that the CRDs give an object of which nothing has been reported. Tools such as Flux would take
/// one with no status for healthy.
pub const UNOBSERVED: i64 = -1;
/// The fields of a status that say how far a build or a canary has come. They are written with the object. All others
/// are reported apart from it, and a write of the object leaves them as they are.
pub const PROGRESS_FIELDS: [&str; 5] = ["buildstatus", "buildlog", "lastUpdateTimestamp", "contentHash", "status"];

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// The `metadata.generation` that the conditions are about.
    pub observed_generation: Option<i64>,
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Option<Vec<Condition>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    #[schemars(with = "String")]
    pub status: Truth,
    pub reason: String,
    pub message: String,
    pub observed_generation: Option<i64>,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub last_transition_time: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Truth {
    True,
    False,
    /// The work is under way.
    #[serde(other)]
    Unknown,
}

impl Health {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().flatten().find(|condition| condition.kind.eq_ignore_ascii_case(kind))
    }

    /// Whether waiting will not mend its fault.
    pub fn is_stalled(&self) -> bool {
        self.condition(STALLED).is_some_and(|stalled| stalled.status == Truth::True)
    }

    /// Why the object does not work, if that is so.
    pub fn fault(&self) -> Option<&Condition> {
        self.condition(READY).filter(|ready| ready.status == Truth::False)
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FunctionStatus {
    #[serde(flatten)]
    pub health: Health,
    /// The one that runs it, also where its spec names none.
    pub executor: Option<String>,
    /// Of its first route.
    pub url: Option<String>,
    pub last_load: Option<LoadRecord>,
    /// How many instances are loaded, of those that `provisionedConcurrency` asks for.
    pub provisioned_ready: Option<u32>,
    /// How many are to be loaded now.
    pub provisioned_target: Option<u32>,
    /// The same, before it was cut to the limits.
    pub provisioned_spec_target: Option<u32>,
}

/// How loading a function's code went.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoadRecord {
    /// A fingerprint of the code and the settings.
    pub revision: String,
    pub error: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HTTPTriggerStatus {
    #[serde(flatten)]
    pub health: Health,
    /// With no host, a path on the router.
    pub url: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FunctionAliasStatus {
    #[serde(flatten)]
    pub health: Health,
    pub resolved_version: Option<String>,
}

/// One of Fission's kinds, as the caches keep it. What is reported of it concerns nobody who acts on it.
pub trait Reported: Object {
    /// Drops what is reported, and whatever else need not be kept in memory.
    fn slim(&mut self);

    /// How far its build or its canary has come.
    fn progress(&self) -> &str {
        ""
    }
}

macro_rules! without_progress {
    ($($kind:ty),*) => {
        $(impl Reported for $kind {
            fn slim(&mut self) {
                self.status = None;
            }
        })*
    };
}

without_progress!(
    Environment,
    Function,
    FunctionAlias,
    HTTPTrigger,
    KubernetesWatchTrigger,
    MessageQueueTrigger,
    TimeTrigger
);

impl Reported for FunctionVersion {
    fn slim(&mut self) {
        self.status = None;
        if let Some(package) = &mut self.spec.package {
            package.strip_content();
        }
    }
}

impl Reported for Package {
    fn slim(&mut self) {
        // With its literals gone, the status could no longer be worked out.
        let buildstatus = Some(self.build_status().as_str().into());
        let last_update_timestamp = self.status.take().and_then(|status| status.last_update_timestamp);
        self.status = Some(crate::PackageStatus { buildstatus, last_update_timestamp, ..Default::default() });
        self.spec.strip_content();
    }

    fn progress(&self) -> &str {
        self.build_status().as_str()
    }
}

impl Reported for CanaryConfig {
    fn slim(&mut self) {
        if let Some(status) = &mut self.status {
            status.health = Health::default();
        }
    }

    fn progress(&self) -> &str {
        self.status.as_ref().filter(|_| !self.is_pending()).map_or("pending", |status| &status.status)
    }
}
