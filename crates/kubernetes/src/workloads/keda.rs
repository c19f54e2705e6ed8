//! A KEDA trigger: a connector that reads the queue and calls the function, and what has KEDA scale that connector.

use k8s_openapi::api::apps::v1::Deployment;
use meitner_cells::fingerprint;
use meitner_resources::admission::Admissible;
use meitner_resources::labels::CELL;
use meitner_resources::{ByteString, Kind, MessageQueueTrigger, Object, Secret};
use meitner_store::Id;
use meitner_tenancy::Tenant;
use serde_json::{Value, json};

use super::{Content, Workload, Workloads};
use crate::cells::{CellTemplate, Mounts, USER, harden, labels, merge_json};

const SCALED_OBJECT: Kind = Kind { api_version: "keda.sh/v1alpha1", name: "ScaledObject", plural: "scaledobjects" };
const AUTHENTICATION: Kind = Kind { name: "TriggerAuthentication", plural: "triggerauthentications", ..SCALED_OBJECT };
/// On the loopback of a connector's pod.
pub const RELAY_PORT: u16 = 18000;
/// The relay's variable for the router's URL.
pub const RELAY_URL: &str = "MEITNER_RELAY_URL";

impl Workloads {
    pub(super) async fn of_queues(&self, tenant: &Tenant) -> Vec<Workload> {
        let mut workloads = Vec::new();
        for trigger in self.queues.list(&tenant.name).iter().filter(|it| !it.spec.is_native() && it.check().is_ok()) {
            // One that cannot be read now is found out when the workload is written, which is then tried again.
            let secret = match trigger.spec.secret.as_deref() {
                Some(name) => self.catalog.store.get::<Secret>(&tenant.name, name).await.ok().flatten(),
                None => None,
            };
            let keys = Vec::from_iter(secret.and_then(|secret| secret.data).unwrap_or_default().into_keys());
            let head = Id { kind: Deployment::kind(), ..Id::of(trigger.as_ref()) };
            workloads.push(Workload::new(trigger.as_ref(), head, self.connector(tenant, trigger, &keys)));
        }
        workloads
    }

    fn connector(
        &self,
        tenant: &Tenant,
        trigger: &MessageQueueTrigger,
        secret_keys: &[String],
    ) -> Result<Content, String> {
        let (spec, name) = (&trigger.spec, trigger.name());
        let kind = spec.message_queue_type.as_deref().filter(|kind| !kind.is_empty()).unwrap_or("kafka");
        if tenant.policy().is_untrusted {
            return Err(
                "tenants of the console get no KEDA triggers, because KEDA connects to any address it is given".into(),
            );
        }
        let image =
            self.settings.connector_images.get(kind).ok_or(format!("the operator has no connector for {kind:.64?}"))?;
        let function = spec.functionref.as_ref().map_or("", |function| &function.name);
        let secret = spec.secret.as_deref().filter(|secret| !secret.is_empty());

        // The URL is a credential, and connectors quote theirs in errors. So only the relay gets it, from a Secret.
        let endpoint_name = format!("{name}-endpoint-{:.8}", trigger.uid());
        // A new function means a new URL. With a key of its own, no new pod can start with the old one.
        let endpoint_key = format!("url-{}", fingerprint(&function));
        let token = self.settings.key.connector_token(trigger.uid(), function);
        let url = format!("{}/{}/{name}/{token}", self.settings.connector_url, tenant.name);
        let from = |variable: &str, secret: &str, key: &str| json!({ "name": variable, "valueFrom": { "secretKeyRef": { "name": secret, "key": key } } });
        let mut env = written_variables(trigger);
        env.extend(secret_keys.iter().map(|key| from(&variable_name(key), secret.unwrap_or_default(), key)));
        env.push(json!({ "name": "HTTP_ENDPOINT", "value": format!("http://127.0.0.1:{RELAY_PORT}/{function}") }));

        let (template, is_confined) =
            (self.pods.template.get().ok_or("only the controller starts pods")?, self.pods.is_confined(&tenant.name));
        let mut pod =
            json!(template.base_spec(spec.podspec.as_deref(), is_confined).map_err(|error| error.to_string())?);
        let mut container =
            json!({ "resources": pod["containers"][0]["resources"].as_object().cloned().unwrap_or_default() });
        merge_json(
            &mut container,
            json!({ "name": name, "image": image, "imagePullPolicy": template.pull_policy, "env": env }),
        );
        pod["containers"] =
            json!([relay(template, trigger, from(RELAY_URL, &endpoint_name, &endpoint_key)), container]);
        let mut pod = serde_json::from_value(pod).map_err(|error| error.to_string())?;
        harden(&mut pod, is_confined);
        let metadata = json!({
            "labels": { "app": name, CELL: labels::CONNECTOR },
            "annotations": { "kubectl.kubernetes.io/default-container": name },
        });
        let labels = json!({ "app": name });
        let head = json!({
            "metadata": { "labels": labels },
            "spec": { "selector": { "matchLabels": labels }, "template": { "metadata": metadata, "spec": pod } },
        });

        let id = |kind, name: &str| Id { kind, namespace: tenant.name.clone(), name: name.into() };
        let authentication = format!("{name}-auth-trigger");
        let references = secret_keys.iter().map(|key| json!({ "parameter": key, "name": secret, "key": key }));
        let dependents = vec![
            (id(Secret::kind(), &endpoint_name), Some(json!({ "data": { endpoint_key: ByteString(url.into()) } }))),
            (
                id(AUTHENTICATION, &authentication),
                secret.map(|_| json!({ "spec": { "secretTargetRef": Vec::from_iter(references) } })),
            ),
            (id(SCALED_OBJECT, name), Some(scaled_object(trigger, kind, secret.and(Some(&authentication))))),
        ];
        Ok(Content {
            head,
            dependents,
            mounts: Mounts { secrets: secret.map(Into::into).into_iter().collect(), ..Mounts::default() },
        })
    }
}

/// The first container, so that the kubelet starts the connector only when this one listens.
fn relay(template: &CellTemplate, trigger: &MessageQueueTrigger, url: Value) -> Value {
    let wait = format!("until (: </dev/tcp/127.0.0.1/{RELAY_PORT}) 2>/dev/null; do sleep 0.1; done");
    json!({
        "name": format!("relay-{:.8}", trigger.uid()),
        "image": template.sidecar_image,
        "imagePullPolicy": template.pull_policy,
        "args": ["relay"],
        "env": [url],
        "lifecycle": { "postStart": { "exec": { "command": ["bash", "-c", wait] } } },
        "resources": { "requests": { "cpu": "5m", "memory": "8Mi" }, "limits": { "cpu": "500m", "memory": "128Mi" } },
        "securityContext": { "runAsUser": USER, "readOnlyRootFilesystem": true, "capabilities": { "drop": ["ALL"] } },
    })
}

/// A later one wins.
fn written_variables(trigger: &MessageQueueTrigger) -> Vec<Value> {
    let (spec, text) = (&trigger.spec, |field: &Option<String>| field.clone().unwrap_or_default());
    let content_type = spec.content_type.clone().filter(|it| !it.is_empty()).unwrap_or("application/json".into());
    let usual = [
        ("TOPIC", spec.topic.clone()),
        ("RESPONSE_TOPIC", text(&spec.resp_topic)),
        ("ERROR_TOPIC", text(&spec.error_topic)),
        ("SOURCE_NAME", trigger.name().into()),
        ("MAX_RETRIES", spec.max_retries.unwrap_or(0).to_string()),
        ("CONTENT_TYPE", content_type),
    ];
    let own = spec.metadata.iter().flatten().map(|(key, value)| (variable_name(key), value.clone()));
    let all = usual.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(own);
    all.map(|(name, value)| json!({ "name": name, "value": value.replace('$', "$$") })).collect()
}

fn scaled_object(trigger: &MessageQueueTrigger, kind: &str, authentication: Option<&String>) -> Value {
    let spec = &trigger.spec;
    let mut scaler = json!({ "type": kind, "metadata": spec.metadata.clone().unwrap_or_default() });
    merge_json(&mut scaler, json!({ "authenticationRef": authentication.map(|name| json!({ "name": name })) }));
    json!({ "spec": {
        "scaleTargetRef": { "name": trigger.name(), "envSourceContainerName": trigger.name() },
        "pollingInterval": spec.polling_interval,
        "cooldownPeriod": spec.cooldown_period,
        "minReplicaCount": spec.min_replica_count,
        "maxReplicaCount": spec.max_replica_count,
        "triggers": [scaler],
    } })
}

/// `queueURL` is `QUEUE_URL`.
fn variable_name(key: &str) -> String {
    let (letters, mut name) = (Vec::from_iter(key.chars()), String::new());
    for (index, letter) in letters.iter().enumerate() {
        let (before, after) = (index.checked_sub(1).map(|at| letters[at]), letters.get(index + 1));
        let starts_a_word = |before: char| {
            before.is_lowercase()
                || before.is_ascii_digit()
                || before.is_uppercase() && after.is_some_and(|it| it.is_lowercase())
        };
        name.extend((letter.is_uppercase() && before.is_some_and(starts_a_word)).then_some('_'));
        name.push(letter.to_ascii_uppercase());
    }
    name
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_become_variables_at_their_word_boundaries() {
        let names = ["bootstrapServers", "queueURL", "AWSRegion", "AWS_REGION", "tls"].map(super::variable_name);
        assert_eq!(names, ["BOOTSTRAP_SERVERS", "QUEUE_URL", "AWS_REGION", "AWS_REGION", "TLS"]);
    }
}
