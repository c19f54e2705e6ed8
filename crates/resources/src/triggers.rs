use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, PodSpec, ReplicationController, Service};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use sha2::{Digest, Sha256};

use crate::object::{Embedded, resource};
use crate::rules::Invalid;
use crate::schedule::{Schedule, ScheduleError};
use crate::{
    ASYNC, HTTPTriggerStatus, Health, Kind, Object, Pin, RouteConfig, annotations, given, rules, version_name,
};

/// The function that a trigger calls, always in the trigger's own namespace.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FunctionReference {
    /// `name` or `function-weights`.
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    pub functionweights: Option<BTreeMap<String, i64>>,
    /// A FunctionAlias of the function, instead of its latest code.
    pub alias: Option<String>,
    /// Or one of its FunctionVersions.
    pub version: Option<String>,
}

impl FunctionReference {
    pub fn by_name(name: &str) -> Self {
        Self { kind: "name".into(), name: name.into(), ..Self::default() }
    }

    /// Points it at one function. An alias or version is kept only if the function stays the same.
    pub fn aim_at(&mut self, function: &str) {
        if self.kind != "name" || self.name != function {
            *self = Self::by_name(function);
        }
    }

    /// Replaces both the alias and the version if either is given. An empty one stands for the latest code.
    pub fn repin(&mut self, alias: &Option<String>, version: &Option<String>) {
        if alias.is_some() || version.is_some() {
            self.alias = given(alias).map(Into::into);
            self.version = given(version).map(|version| version_name(&self.name, version));
        }
    }

    pub fn pin(&self) -> Option<Pin> {
        let alias = given(&self.alias).map(|alias| Pin::Alias(alias.into()));
        alias.or_else(|| given(&self.version).map(|version| Pin::Version(version.into())))
    }

    /// The functions that get calls, each with its share.
    pub fn weights(&self) -> impl Iterator<Item = (&str, u32)> {
        let is_weighted = self.kind == "function-weights";
        let weights = self.functionweights.iter().flatten().filter(move |&(_, &weight)| is_weighted && weight > 0);
        let weights = weights.map(|(name, &weight)| (name.as_str(), weight.try_into().unwrap_or(u32::MAX)));
        weights.chain((!is_weighted).then_some((self.name.as_str(), 1)))
    }
}

resource! {
    /// Calls a function when a request matches.
    HTTPTrigger, "httptriggers", HTTPTriggerSpec, HTTPTriggerStatus
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HTTPTriggerSpec {
    pub functionref: FunctionReference,
    pub relativeurl: Option<String>,
    /// Wins over `relativeurl`.
    pub prefix: Option<String>,
    /// Let the function see the prefix in its path.
    pub keep_prefix: Option<bool>,
    pub methods: Option<Vec<String>>,
    /// Added to `methods`.
    pub method: Option<String>,
    pub host: Option<String>,
    /// `async` queues every call.
    pub invocation_mode: Option<String>,
    pub cors_config: Option<Box<crate::CorsConfig>>,
    /// Wins over `createingress` and `ingressconfig`.
    pub route_config: Option<Box<RouteConfig>>,
    pub createingress: Option<bool>,
    pub ingressconfig: Option<IngressConfig>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IngressConfig {
    pub host: Option<String>,
    pub path: Option<String>,
    /// The name of a Secret.
    pub tls: Option<String>,
    pub annotations: Option<BTreeMap<String, String>>,
}

impl HTTPTriggerSpec {
    pub fn path(&self) -> &str {
        given(&self.prefix).or(given(&self.relativeurl)).unwrap_or_default()
    }

    pub fn is_prefix(&self) -> bool {
        given(&self.prefix).is_some()
    }

    pub fn is_async(&self) -> bool {
        given(&self.invocation_mode) == Some(ASYNC)
    }

    pub fn host(&self) -> Option<&str> {
        given(&self.host)
    }

    pub fn all_methods(&self) -> impl Iterator<Item = &str> {
        self.methods.iter().flatten().map(String::as_str).chain(given(&self.method))
    }
}

impl HTTPTrigger {
    pub fn is_public(&self) -> bool {
        self.annotation(annotations::PUBLIC) == Some("true")
    }
}

resource! {
    /// Calls a function on a schedule.
    TimeTrigger, "timetriggers", TimeTriggerSpec, Health
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TimeTriggerSpec {
    pub cron: String,
    pub functionref: FunctionReference,
    #[schemars(extend("default" = "POST"))]
    pub method: Option<String>,
    #[schemars(extend("default" = "/"))]
    pub subpath: Option<String>,
}

impl TimeTriggerSpec {
    pub fn method(&self) -> &str {
        given(&self.method).unwrap_or("POST")
    }

    /// The path and query that the function sees.
    pub fn path(&self) -> String {
        let subpath = given(&self.subpath).unwrap_or_default();
        format!("/{}", subpath.strip_prefix('/').unwrap_or(subpath))
    }
}

impl TimeTrigger {
    /// How often a tick that fails is tried again.
    pub fn retries(&self) -> Result<u32, Invalid> {
        let most = crate::invocation::MAX_ATTEMPTS as u32 - 1;
        let retries = self.annotation(annotations::RETRIES).map_or(Some(0), |text| text.parse().ok());
        retries
            .filter(|&retries| retries <= most)
            .ok_or_else(|| Invalid::new("retries", format!("must be from 0 to {most}")))
    }

    /// Of the queued call by which a tick is tried again.
    pub fn retry_id(&self, tick: jiff::Timestamp) -> String {
        hex::encode(&Sha256::digest(format!("{} {}", self.uid(), tick.as_second()))[..16])
    }

    pub fn set_retries(&mut self, retries: u32) {
        self.set_annotation(annotations::RETRIES, (retries > 0).then(|| retries.to_string()));
    }

    /// When its present schedule began. It is stored, so that every scheduler finds the same ticks.
    pub fn since(&self) -> jiff::Timestamp {
        let updated = self.annotation(annotations::UPDATED_AT).and_then(|time| time.parse().ok());
        updated.max(self.created_at()).unwrap_or_default()
    }

    pub fn schedule(&self) -> Result<Schedule, ScheduleError> {
        Schedule::parse(&self.spec.cron, self.annotation(annotations::TIME_ZONE), self.since())
    }
}

resource! {
    /// Calls a function when Kubernetes objects change.
    KubernetesWatchTrigger, "kuberneteswatchtriggers", KubernetesWatchTriggerSpec, Health
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KubernetesWatchTriggerSpec {
    pub namespace: String,
    /// `pod`, `service`, `replicationcontroller` or `job`.
    #[serde(rename = "type")]
    pub kind: String,
    pub labelselector: Option<BTreeMap<String, String>>,
    pub functionref: FunctionReference,
}

impl KubernetesWatchTriggerSpec {
    pub fn watched(&self) -> Option<Kind> {
        let kinds = [Pod::kind(), Service::kind(), ReplicationController::kind(), Job::kind()];
        kinds.into_iter().find(|kind| kind.name.eq_ignore_ascii_case(&self.kind))
    }
}

resource! {
    /// Calls a function for each message on a topic.
    MessageQueueTrigger, "messagequeuetriggers", MessageQueueTriggerSpec, Health
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MessageQueueTriggerSpec {
    pub functionref: Option<FunctionReference>,
    /// `keda` or `fission`.
    pub mqtkind: Option<String>,
    pub message_queue_type: Option<String>,
    pub topic: String,
    pub resp_topic: Option<String>,
    pub error_topic: Option<String>,
    pub max_retries: Option<i64>,
    pub content_type: Option<String>,
    pub polling_interval: Option<i32>,
    pub cooldown_period: Option<i32>,
    pub min_replica_count: Option<i32>,
    pub max_replica_count: Option<i32>,
    pub metadata: Option<BTreeMap<String, String>>,
    pub secret: Option<String>,
    #[schemars(with = "Option<Embedded>")]
    pub podspec: Option<Box<PodSpec>>,
}

impl MessageQueueTriggerSpec {
    /// Whether the platform consumes the topic itself, rather than by KEDA.
    pub fn is_native(&self) -> bool {
        given(&self.mqtkind) == Some("fission") || self.is_built_in()
    }

    /// Whether the topic is one of the tenant's own, which need no broker.
    pub fn is_built_in(&self) -> bool {
        given(&self.message_queue_type) == Some(crate::BUILT_IN_TOPICS)
    }

    pub fn response_topic(&self) -> Option<&str> {
        given(&self.resp_topic)
    }

    pub fn error_topic(&self) -> Option<&str> {
        given(&self.error_topic)
    }

    /// All that it reads or writes.
    pub fn topics(&self) -> impl Iterator<Item = &str> {
        [Some(self.topic.as_str()), self.response_topic(), self.error_topic()].into_iter().flatten()
    }

    pub fn content_type(&self) -> Option<&str> {
        given(&self.content_type)
    }
}

resource! {
    /// Moves a trigger's traffic from one function to another, step by step.
    CanaryConfig, "canaryconfigs", CanaryConfigSpec, CanaryConfigStatus
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CanaryConfigSpec {
    pub trigger: String,
    pub newfunction: String,
    pub oldfunction: String,
    pub weightincrement: Option<i64>,
    /// The time between steps, such as `2m`.
    pub duration: Option<String>,
    /// In percent.
    pub failurethreshold: Option<i64>,
    pub failure_type: Option<String>,
}

impl CanaryConfigSpec {
    pub fn increment(&self) -> i64 {
        self.weightincrement.filter(|&increment| increment != 0).unwrap_or(20)
    }

    pub fn threshold(&self) -> i64 {
        self.failurethreshold.unwrap_or(10)
    }

    pub fn interval(&self) -> Option<Duration> {
        rules::duration(given(&self.duration).unwrap_or("2m"))
    }
}

impl CanaryConfig {
    pub fn is_pending(&self) -> bool {
        self.annotation(annotations::START_AGAIN).is_some()
            || self.status.as_ref().is_none_or(|status| matches!(status.status.as_str(), "" | "pending"))
    }

    pub fn set_status(&mut self, status: &str) {
        self.set_annotation(annotations::START_AGAIN, None);
        self.status = Some(CanaryConfigStatus { status: status.into(), health: Health::default() });
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CanaryConfigStatus {
    /// `pending`, `succeeded` or `failed`.
    #[serde(default)]
    pub status: String,
    #[serde(flatten)]
    pub health: Health,
}
