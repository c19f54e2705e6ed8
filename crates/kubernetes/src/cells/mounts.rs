//! The Secrets and ConfigMaps that a pod names.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::PodSpec;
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
    /// It searches the pod as JSON, so that no kind of volume or variable that can name one is overlooked.
    pub fn in_pod(spec: &PodSpec) -> Self {
        let mut mounts = Self::default();
        mounts.search(&serde_json::json!(spec));
        mounts
    }

    fn search(&mut self, value: &Value) {
        for item in value.as_array().into_iter().flatten() {
            self.search(item);
        }
        for (field, inner) in value.as_object().into_iter().flatten() {
            let name = inner["name"].as_str().or(inner["secretName"].as_str()).map(String::from);
            match field.as_str() {
                "secret" | "secretRef" | "secretKeyRef" => self.secrets.extend(name),
                "configMap" | "configMapRef" | "configMapKeyRef" => self.config_maps.extend(name),
                _ => self.search(inner),
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty() && self.config_maps.is_empty()
    }

    /// Refuses a Secret that is not for tenants. Gives a text that changes when any of them does.
    ///
    /// One that is missing is the kubelet's to report.
    pub async fn check(&self, store: &Store, namespace: &str) -> Result<String, MountError> {
        let mut versions = Vec::new();
        for name in &self.secrets {
            let secret = store.get::<Secret>(namespace, name).await?;
            if secret.as_ref().is_some_and(|secret| !is_for_tenants(secret)) {
                return Err(MountError::Forbidden(name.clone()));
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
pub enum MountError {
    #[error("its Secret {0:?} is of a kind that functions may not read")]
    Forbidden(String),
    #[error(transparent)]
    Read(#[from] meitner_store::StoreError),
}
