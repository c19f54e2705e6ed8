//! The Secrets and ConfigMaps that a pod names.

use std::collections::BTreeSet;

use meitner_cells::fingerprint;
use meitner_resources::{ConfigMap, Object, Secret, is_for_tenants};
use meitner_store::Store;
use serde_json::Value;

#[derive(Default)]
pub struct Mounts {
    pub secrets: BTreeSet<String>,
    pub config_maps: BTreeSet<String>,
}

impl Mounts {
    pub fn in_pod(spec: &Value) -> Self {
        let mut mounts = Self::default();
        mounts.collect(spec);
        mounts
    }

    fn collect(&mut self, value: &Value) {
        value.as_array().into_iter().flatten().for_each(|item| self.collect(item));
        for (field, inner) in value.as_object().into_iter().flatten() {
            let name = inner["name"].as_str().or(inner["secretName"].as_str()).map(String::from);
            match field.as_str() {
                "secret" | "secretRef" | "secretKeyRef" => self.secrets.extend(name),
                "configMap" | "configMapRef" | "configMapKeyRef" => self.config_maps.extend(name),
                _ => self.collect(inner),
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty() && self.config_maps.is_empty()
    }

    /// Gives a text that changes when one of them does. One that is missing is the kubelet's to report.
    pub async fn vet(&self, store: &Store, namespace: &str) -> Result<String, Refusal> {
        let mut versions = Vec::new();
        for name in &self.secrets {
            let secret = store.get::<Secret>(namespace, name).await?;
            if secret.as_ref().is_some_and(|secret| !is_for_tenants(secret)) {
                return Err(Refusal::Forbidden(name.clone()));
            }
            versions.push(secret.map(|secret| secret.version().to_owned()));
        }
        for name in &self.config_maps {
            versions.push(store.get::<ConfigMap>(namespace, name).await?.map(|map| map.version().to_owned()));
        }
        Ok(fingerprint(&versions))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("its Secret {0:?} is of a kind that functions may not read")]
    Forbidden(String),
    #[error(transparent)]
    Unread(#[from] meitner_store::StoreError),
}
