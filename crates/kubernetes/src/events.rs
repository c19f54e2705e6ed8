//! Notices, filed as Kubernetes Events.

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use kube::Api;
use kube::api::PostParams;
use meitner_resources::{Namespace, Object, ObjectMeta, Time};
use meitner_store::{Id, Notice};
use meitner_tenancy::Tenant;

use crate::api::{Cluster, ask};

const MAX_MESSAGE_CHARACTERS: usize = 1000;

/// A notice about a tenant's Namespace. It is filed within it, where the tenant can read it too.
pub fn about_tenant(tenant: &Tenant, is_warning: bool, reason: &str, message: String) -> Notice {
    let about = Id { kind: Namespace::kind(), namespace: tenant.name.clone(), name: tenant.name.clone() };
    Notice { about, uid: tenant.uid.clone(), is_warning, reason: reason.into(), message }
}

impl Cluster {
    pub(crate) async fn file_event(&self, Notice { about, uid, is_warning, reason, message }: Notice) {
        let now = Some(Time(jiff::Timestamp::now()));
        let event = Event {
            metadata: ObjectMeta { generate_name: Some(format!("{}.event-", about.name)), ..ObjectMeta::default() },
            involved_object: ObjectReference {
                api_version: Some(about.kind.api_version.into()),
                kind: Some(about.kind.name.into()),
                name: Some(about.name),
                namespace: Some(about.namespace.clone()),
                uid: Some(uid),
                ..ObjectReference::default()
            },
            type_: Some(if is_warning { "Warning" } else { "Normal" }.into()),
            reason: Some(reason.clone()),
            message: Some(format!("{message:.MAX_MESSAGE_CHARACTERS$}")),
            source: Some(EventSource { component: Some("meitner-controller".into()), host: None }),
            count: Some(1),
            first_timestamp: now.clone(),
            last_timestamp: now,
            ..Event::default()
        };
        let events = Api::namespaced(self.client.clone(), &about.namespace);
        if let Err(error) = ask(events.create(&PostParams::default(), &event)).await {
            tracing::warn!(tenant = about.namespace, "cannot file the Event {reason}: {error}");
        }
    }
}
