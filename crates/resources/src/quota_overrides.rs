//! The limits that the operator has set for one tenant. They are kept on its Namespace, where every role sees them
//! and the tenant cannot write.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::rules::Invalid;
use crate::{Namespace, Object, Quota, annotations, quantity};

/// Exact as a JSON number in any language, and as a Kubernetes quantity.
const MAX_LIMIT: u64 = 1 << 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuotaName {
    Functions,
    Packages,
    HttpTriggers,
    TimeTriggers,
    Secrets,
    Tokens,
    OtherObjects,
    StorageBytes,
    LogBytes,
    StateBytes,
    VolumeBytes,
    Pods,
    CpuRequestsMillis,
    CpuLimitsMillis,
    MemoryRequestsBytes,
    MemoryLimitsBytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuotaUnit {
    Count,
    Bytes,
    Millicores,
}

impl QuotaName {
    pub const ALL: [Self; 16] = [
        Self::Functions,
        Self::Packages,
        Self::HttpTriggers,
        Self::TimeTriggers,
        Self::Secrets,
        Self::Tokens,
        Self::OtherObjects,
        Self::StorageBytes,
        Self::LogBytes,
        Self::StateBytes,
        Self::VolumeBytes,
        Self::Pods,
        Self::CpuRequestsMillis,
        Self::CpuLimitsMillis,
        Self::MemoryRequestsBytes,
        Self::MemoryLimitsBytes,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Functions => "functions",
            Self::Packages => "packages",
            Self::HttpTriggers => "http_triggers",
            Self::TimeTriggers => "time_triggers",
            Self::Secrets => "secrets",
            Self::Tokens => "tokens",
            Self::OtherObjects => "other_objects",
            Self::StorageBytes => "storage_bytes",
            Self::LogBytes => "log_bytes",
            Self::StateBytes => "state_bytes",
            Self::VolumeBytes => "volume_bytes",
            Self::Pods => "pods",
            Self::CpuRequestsMillis => "cpu_requests_millis",
            Self::CpuLimitsMillis => "cpu_limits_millis",
            Self::MemoryRequestsBytes => "memory_requests_bytes",
            Self::MemoryLimitsBytes => "memory_limits_bytes",
        }
    }

    pub fn unit(self) -> QuotaUnit {
        match self {
            Self::StorageBytes
            | Self::LogBytes
            | Self::StateBytes
            | Self::VolumeBytes
            | Self::MemoryRequestsBytes
            | Self::MemoryLimitsBytes => QuotaUnit::Bytes,
            Self::CpuRequestsMillis | Self::CpuLimitsMillis => QuotaUnit::Millicores,
            _ => QuotaUnit::Count,
        }
    }

    /// A number is in the quota's own unit, and text is a Kubernetes quantity.
    pub fn read_limit(self, given: &serde_json::Value) -> Result<u64, Invalid> {
        let limit = match (given.as_str(), self.unit()) {
            (None, _) => given.as_u64(),
            (Some(text), QuotaUnit::Count) => text.parse().ok(),
            // To Kubernetes, 500m is half a byte.
            (Some(text), QuotaUnit::Bytes) => quantity::bytes(text).ok().filter(|_| !text.ends_with('m')),
            (Some(text), QuotaUnit::Millicores) => quantity::millicores(text).ok(),
        };
        let expected = match self.unit() {
            QuotaUnit::Count => "a whole number",
            QuotaUnit::Bytes => "a size such as 512Mi or 2Gi",
            QuotaUnit::Millicores => "a number of CPUs such as 500m or 4",
        };
        let invalid = || Invalid::new(self.as_str(), format!("must be {expected}, from 0 to 2^50"));
        limit.filter(|&limit| limit <= MAX_LIMIT).ok_or_else(invalid)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QuotaOverrides(pub BTreeMap<QuotaName, u64>);

impl QuotaOverrides {
    /// An entry that is wrong, as one written with `kubectl` may be, leaves its default.
    pub fn of(namespace: &Namespace) -> Self {
        let written = namespace.annotation(annotations::QUOTAS).and_then(|json| serde_json::from_str(json).ok());
        let written: serde_json::Value = written.unwrap_or_default();
        let limit = |name: QuotaName| Some((name, name.read_limit(written.get(name.as_str())?).ok()?));
        Self(QuotaName::ALL.into_iter().filter_map(limit).collect())
    }

    pub fn mark(&self, namespace: &mut Namespace) {
        let json = (!self.0.is_empty()).then(|| serde_json::json!(self).to_string());
        namespace.set_annotation(annotations::QUOTAS, json);
    }
}

impl Quota {
    /// What binds this tenant, given the default.
    pub fn for_tenant(self, namespace: &Namespace) -> Self {
        self.with(&QuotaOverrides::of(namespace))
    }

    pub fn with(mut self, overrides: &QuotaOverrides) -> Self {
        for (&name, &limit) in &overrides.0 {
            *self.field(name) = limit;
        }
        self
    }

    pub fn limit(mut self, name: QuotaName) -> u64 {
        *self.field(name)
    }

    fn field(&mut self, name: QuotaName) -> &mut u64 {
        match name {
            QuotaName::Functions => &mut self.functions,
            QuotaName::Packages => &mut self.packages,
            QuotaName::HttpTriggers => &mut self.http_triggers,
            QuotaName::TimeTriggers => &mut self.time_triggers,
            QuotaName::Secrets => &mut self.secrets,
            QuotaName::Tokens => &mut self.tokens,
            QuotaName::OtherObjects => &mut self.other_objects,
            QuotaName::StorageBytes => &mut self.stored_bytes,
            QuotaName::LogBytes => &mut self.log_bytes,
            QuotaName::StateBytes => &mut self.state_bytes,
            QuotaName::VolumeBytes => &mut self.volume_bytes,
            QuotaName::Pods => &mut self.pods,
            QuotaName::CpuRequestsMillis => &mut self.requested_millicores,
            QuotaName::CpuLimitsMillis => &mut self.max_millicores,
            QuotaName::MemoryRequestsBytes => &mut self.requested_bytes,
            QuotaName::MemoryLimitsBytes => &mut self.max_bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_limit_reads_back_as_it_was_written() {
        let overrides = QuotaOverrides(QuotaName::ALL.into_iter().zip(1..).collect());
        let mut namespace = Namespace::default();
        overrides.mark(&mut namespace);
        let quota = Quota::default().for_tenant(&namespace);
        assert!(QuotaName::ALL.into_iter().map(|name| quota.limit(name)).eq(1..=16));
    }

    #[test]
    fn a_wrong_entry_harms_only_itself() {
        let mut namespace = Namespace::default();
        namespace
            .annotate(annotations::QUOTAS, r#"{"pods": -1, "cells": 2, "log_bytes": "1Ki", "storage_bytes": "5m"}"#);
        assert_eq!(QuotaOverrides::of(&namespace).0, [(QuotaName::LogBytes, 1024)].into());
    }
}
