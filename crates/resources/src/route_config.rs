//! How an HTTPTrigger is published outside the cluster.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{HTTPTriggerSpec, given};

pub const INGRESS: &str = "ingress";
pub const GATEWAY: &str = "gateway";

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RouteConfig {
    /// `ingress` makes an Ingress, and `gateway` an HTTPRoute.
    pub provider: String,
    /// An Ingress has only the first. Default: the trigger's host, or any.
    pub hostnames: Option<Vec<String>>,
    /// Default: the trigger's own.
    pub path: Option<String>,
    pub annotations: Option<BTreeMap<String, String>>,
    /// The name of a Secret, for an Ingress.
    pub tls: Option<String>,
    pub gateway: Option<GatewayConfig>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GatewayConfig {
    pub parent_refs: Option<Vec<ParentReference>>,
}

/// A Gateway.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ParentReference {
    pub name: String,
    /// Default: the platform's.
    pub namespace: Option<String>,
    pub section_name: Option<String>,
    pub port: Option<i64>,
}

impl RouteConfig {
    pub fn is_gateway(&self) -> bool {
        self.provider == GATEWAY
    }

    /// None stands for any host.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        let named = self.hostnames.iter().flatten().map(String::as_str).filter(|host| !matches!(*host, "" | "*"));
        named.take(if self.is_gateway() { usize::MAX } else { 1 })
    }

    pub fn parents(&self) -> &[ParentReference] {
        self.gateway.as_ref().and_then(|gateway| gateway.parent_refs.as_deref()).unwrap_or_default()
    }
}

impl HTTPTriggerSpec {
    /// Its `routeConfig`, or what `createingress` amounts to, with the trigger's host filled in.
    pub fn published(&self) -> Option<RouteConfig> {
        let mut config = match &self.route_config {
            Some(config) => RouteConfig::clone(config),
            None if self.createingress == Some(true) => {
                let ingress = self.ingressconfig.clone().unwrap_or_default();
                RouteConfig {
                    provider: INGRESS.into(),
                    hostnames: given(&ingress.host).map(|host| vec![host.into()]),
                    path: ingress.path,
                    annotations: ingress.annotations,
                    tls: ingress.tls,
                    gateway: None,
                }
            }
            None => return None,
        };
        if config.hostnames.as_ref().is_none_or(Vec::is_empty) {
            config.hostnames = self.host().map(|host| vec![host.into()]);
        }
        Some(config)
    }
}
