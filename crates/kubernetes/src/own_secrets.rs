//! The Secrets in the platform's own namespace: its key, the token for metrics, and the router's login.
//!
//! The chart makes them empty, so that it renders the same each time, and the controller fills them. Roles watch them through
//! the API server, because a mounted Secret would change minutes apart in different pods.

use futures::stream::{BoxStream, StreamExt};
use kube::Api;
use kube::api::{Patch, PatchParams};
use kube::runtime::watcher;
use meitner_resources::{ByteString, Object, Secret};
use meitner_store::Event;
use meitner_wire::{Key, Keyring};
use serde_json::json;
use tokio::sync::watch;

use crate::api::{Cluster, ClusterError, ask, unless_gone};

const KEY_ENTRY: &str = "key";
const TOKEN_ENTRY: &str = "token";
const MIN_KEY_BYTES: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("cannot read the Secret with the platform's key: {0}")]
    Read(#[from] ClusterError),
    #[error("the Secret {0} has no `{KEY_ENTRY}` yet")]
    Missing(String),
    #[error("the key in the Secret {0} must have at least {MIN_KEY_BYTES} characters")]
    TooShort(String),
}

pub struct OwnSecrets {
    cluster: Cluster,
    namespace: String,
}

impl OwnSecrets {
    /// `namespace` is the platform's own.
    pub fn new(cluster: &Cluster, namespace: &str) -> Self {
        Self { cluster: cluster.clone(), namespace: namespace.into() }
    }

    pub async fn read_key(&self, name: &str) -> Result<Key, KeyError> {
        key_in(&ask(self.api().get(name)).await?)
    }

    /// Waits for the first key. A later one that is unfit is passed over, and the one before stays in use.
    pub async fn follow_key(&self, name: &str) -> Result<Keyring, KeyError> {
        tracing::info!("waiting for the key in the Secret {name}");
        let mut found = self.watch(name).map(|secret| key_in(&secret));
        let keys = loop {
            match found.next().await.ok_or_else(|| KeyError::Missing(name.into()))? {
                Err(KeyError::Missing(_)) => {}
                first => break Keyring::new(first?),
            }
        };
        let followed = keys.clone();
        meitner_tasks::spawn_essential("following the key", async move {
            while let Some(key) = found.next().await {
                match key.map(|key| followed.replace(key)) {
                    Ok(true) => tracing::info!("the platform's key has changed"),
                    Ok(false) => {}
                    Err(error) => tracing::warn!("keeping the key that is in use: {error}"),
                }
            }
        });
        Ok(keys)
    }

    /// With no Secret, there is never a token.
    pub fn follow_metrics_token(&self, name: Option<&str>) -> watch::Receiver<Option<String>> {
        let (token, followed) = watch::channel(None);
        if let Some(mut secrets) = name.map(|name| self.watch(name)) {
            meitner_tasks::spawn_essential("following the metrics token", async move {
                while let Some(secret) = secrets.next().await {
                    token.send_replace(entry_of(&secret, TOKEN_ENTRY).map(|text| String::from_utf8_lossy(text).into()));
                }
            });
        }
        followed
    }

    /// Whenever the entry is missing, this puts back what it was, or else makes it random.
    pub fn keep_filled(&self, name: &str, entry: &str) -> std::io::Result<()> {
        let mut value = Key::random()?.operator_token().into_bytes();
        let mut secrets = self.watch(name);
        let api = self.api();
        let entry = entry.to_owned();
        meitner_tasks::spawn_essential("filling a Secret", async move {
            while let Some(secret) = secrets.next().await {
                match entry_of(&secret, &entry) {
                    Some(present) => value = present.into(),
                    None => fill(&api, &secret, &entry, &value).await,
                }
            }
        });
        Ok(())
    }

    fn api(&self) -> Api<Secret> {
        Api::namespaced(self.cluster.client.clone(), &self.namespace)
    }

    /// Each state of the Secret in which it exists.
    fn watch(&self, name: &str) -> BoxStream<'static, Secret> {
        let selection = watcher::Config::default().fields(&format!("metadata.name={name}"));
        let secret_in = async |event| match event {
            Event::Applied(_, json) => json.parse().ok(),
            Event::Broken(reason) => {
                tracing::warn!("cannot watch one of the platform's Secrets: {reason}");
                None
            }
            Event::Listing | Event::Listed | Event::Deleted(_) => None,
        };
        self.cluster.watch(Secret::kind(), &self.namespace, selection).filter_map(secret_in).boxed()
    }
}

fn entry_of<'a>(secret: &'a Secret, entry: &str) -> Option<&'a [u8]> {
    Some(secret.data.as_ref()?.get(entry)?.0.trim_ascii()).filter(|value| !value.is_empty())
}

fn key_in(secret: &Secret) -> Result<Key, KeyError> {
    match entry_of(secret, KEY_ENTRY) {
        None => Err(KeyError::Missing(secret.name().into())),
        Some(key) if key.len() < MIN_KEY_BYTES => Err(KeyError::TooShort(secret.name().into())),
        Some(key) => Ok(Key::from_secret(key)),
    }
}

/// Only if the Secret is still as it was seen, so that of two controllers one wins. The watch then brings its next state.
async fn fill(api: &Api<Secret>, secret: &Secret, entry: &str, value: &[u8]) {
    let data = json!({ entry: ByteString(value.into()) });
    let patch = Patch::Merge(json!({ "metadata": { "resourceVersion": secret.version() }, "data": data }));
    let params = PatchParams::default();
    let attempt = || async {
        match ask(api.patch(secret.name(), &params, &patch)).await {
            Err(error) if error.is_conflict() => Ok(()),
            patched => unless_gone(patched),
        }
    };
    meitner_tasks::retry(format!("fill the Secret {}", secret.name()), attempt).await;
}
