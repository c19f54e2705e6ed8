//! Keeps the authority's certificate in the chart's webhook configurations.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::StreamExt;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use kube::api::{Patch, PatchParams};
use kube::runtime::watcher;
use meitner_resources::{Kind, Object};
use meitner_store::Event;
use serde_json::{Value, json};

use super::Authority;
use crate::api::{Cluster, ask, unless_gone};

const RETRY: Duration = Duration::from_secs(2);

/// Both configurations have the installation's name, and one webhook.
pub fn keep_trusted(cluster: &Cluster, installation: &str, authority: &Authority) {
    for kind in [ValidatingWebhookConfiguration::kind(), MutatingWebhookConfiguration::kind()] {
        tokio::spawn(keep(cluster.clone(), kind, installation.into(), BASE64_STANDARD.encode(authority.pem())));
    }
}

async fn keep(cluster: Cluster, kind: Kind, name: String, bundle: String) {
    let (api, params) = (cluster.objects(kind, ""), PatchParams::default());
    let mut events = cluster.watch(kind, "", watcher::Config::default().fields(&format!("metadata.name={name}")));
    while let Some(event) = events.next().await {
        let webhook = match event {
            Event::Applied(_, json) => json.parse::<Value>().unwrap_or_default()["webhooks"][0].clone(),
            Event::Broken(reason) => {
                tracing::warn!("cannot watch the {}: {reason}", kind.name);
                continue;
            }
            _ => continue,
        };
        if webhook["clientConfig"]["caBundle"] != bundle {
            let patch = json!({ "webhooks": [{ "name": webhook["name"], "clientConfig": { "caBundle": bundle } }] });
            while let Err(error) = unless_gone(ask(api.patch(&name, &params, &Patch::Strategic(&patch))).await) {
                tracing::warn!("cannot put the webhook's certificate into the {}: {error}", kind.name);
                tokio::time::sleep(RETRY).await;
            }
        }
    }
}
