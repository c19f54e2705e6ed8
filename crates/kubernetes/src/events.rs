use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use kube::Api;
use kube::api::PostParams;
use meitner_resources::{ObjectMeta, Time};
use meitner_tenancy::Tenant;

use crate::api::{Cluster, ask};

const MAX_MESSAGE_CHARACTERS: usize = 1000;

pub enum Severity {
    Normal,
    Warning,
}

impl Cluster {
    /// Files an Event about a tenant's Namespace, within it, where the tenant can read it too. Events are best effort.
    pub(crate) async fn report(&self, tenant: &Tenant, severity: Severity, reason: &str, message: &str) {
        let now = Some(Time(jiff::Timestamp::now()));
        let event = Event {
            metadata: ObjectMeta { generate_name: Some(format!("{}.tenant-", tenant.name)), ..ObjectMeta::default() },
            involved_object: ObjectReference {
                api_version: Some("v1".into()),
                kind: Some("Namespace".into()),
                name: Some(tenant.name.clone()),
                namespace: Some(tenant.name.clone()),
                uid: Some(tenant.uid.clone()),
                ..ObjectReference::default()
            },
            type_: Some(if matches!(severity, Severity::Warning) { "Warning" } else { "Normal" }.into()),
            reason: Some(reason.into()),
            message: Some(format!("{message:.MAX_MESSAGE_CHARACTERS$}")),
            source: Some(EventSource { component: Some("meitner-controller".into()), host: None }),
            count: Some(1),
            first_timestamp: now.clone(),
            last_timestamp: now,
            ..Event::default()
        };
        let events = Api::namespaced(self.0.clone(), &tenant.name);
        if let Err(error) = ask(events.create(&PostParams::default(), &event)).await {
            tracing::warn!(tenant = tenant.name, "cannot file the Event {reason}: {error}");
        }
    }
}
