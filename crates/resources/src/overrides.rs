//! The allowlist: which fields of a pod or a container a tenant may set. Any field may be empty or false.

use serde::Serialize;
use serde_json::Value;

use crate::Overrides;
use crate::rules::{Invalid, require};

const MAX_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy)]
enum Rule {
    Any,
    /// An object, or a list of objects, with only these fields.
    Only(&'static [(&'static str, Rule)]),
    /// A text, or a list of texts, that passes this test.
    Text(fn(&str) -> bool),
}

use Rule::{Any, Only, Text};

/// With no `host`, which the node would connect to.
const PROBE: Rule = Only(&[
    ("exec", Any),
    ("grpc", Any),
    ("sleep", Any),
    ("httpGet", Only(&[("path", Any), ("port", Any), ("scheme", Any), ("httpHeaders", Any)])),
    ("tcpSocket", Only(&[("port", Any)])),
    ("failureThreshold", Any),
    ("initialDelaySeconds", Any),
    ("periodSeconds", Any),
    ("successThreshold", Any),
    ("terminationGracePeriodSeconds", Any),
    ("timeoutSeconds", Any),
]);

const SECURITY: Rule = Only(&[
    ("capabilities", Only(&[("drop", Any), ("add", Text(|name| name == "NET_BIND_SERVICE"))])),
    ("fsGroup", Any),
    ("fsGroupChangePolicy", Any),
    ("appArmorProfile", Only(&[("type", Text(|kind| kind == "RuntimeDefault"))])),
    ("procMount", Text(|kind| kind == "Default")),
    ("readOnlyRootFilesystem", Any),
    ("runAsGroup", Any),
    ("runAsNonRoot", Any),
    ("runAsUser", Any),
    ("seccompProfile", Only(&[("type", Text(|kind| kind == "RuntimeDefault"))])),
    ("supplementalGroups", Any),
    ("supplementalGroupsPolicy", Any),
    ("sysctls", Only(&[("name", Text(|name| SAFE_SYSCTLS.contains(&name))), ("value", Any)])),
]);

/// They concern only the pod's own namespaces, and every level of Pod Security allows them.
const SAFE_SYSCTLS: [&str; 10] = [
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_syncookies",
];

const MOUNT: Rule = Only(&[
    ("name", Any),
    ("mountPath", Any),
    ("mountPropagation", Text(|mode| mode == "None")),
    ("readOnly", Any),
    ("recursiveReadOnly", Any),
    ("subPath", Any),
    ("subPathExpr", Any),
]);

const CONTAINER: Rule = Only(&[
    ("name", Any),
    ("image", Any),
    ("imagePullPolicy", Any),
    ("command", Any),
    ("args", Any),
    ("workingDir", Any),
    ("env", Any),
    ("envFrom", Any),
    ("ports", Only(&[("containerPort", Any), ("name", Any), ("protocol", Any)])),
    ("resources", Only(&[("limits", Any), ("requests", Any)])),
    ("volumeMounts", MOUNT),
    ("livenessProbe", PROBE),
    ("readinessProbe", PROBE),
    ("startupProbe", PROBE),
    ("lifecycle", Only(&[("postStart", PROBE), ("preStop", PROBE)])),
    ("securityContext", SECURITY),
    ("resizePolicy", Any),
    ("stdin", Any),
    ("stdinOnce", Any),
    ("tty", Any),
    ("terminationMessagePolicy", Any),
    ("terminationMessagePath", Any),
]);

const VOLUME: Rule = Only(&[
    ("name", Any),
    ("configMap", Any),
    ("downwardAPI", Any),
    ("emptyDir", Any),
    ("image", Any),
    ("persistentVolumeClaim", Any),
    ("secret", Any),
    (
        "projected",
        Only(&[("defaultMode", Any), ("sources", Only(&[("configMap", Any), ("downwardAPI", Any), ("secret", Any)]))]),
    ),
]);

const POD: Rule = Only(&[
    ("containers", CONTAINER),
    ("initContainers", CONTAINER),
    ("volumes", VOLUME),
    ("securityContext", SECURITY),
    ("affinity", Any),
    ("dnsConfig", Any),
    ("dnsPolicy", Any),
    ("enableServiceLinks", Any),
    ("hostAliases", Any),
    ("hostname", Any),
    ("setHostnameAsFQDN", Any),
    ("subdomain", Any),
    ("imagePullSecrets", Any),
    ("nodeSelector", Any),
    ("os", Only(&[("name", Text(|name| name == "linux"))])),
    ("readinessGates", Any),
    // The pod has one of these whatever it says.
    ("serviceAccount", Text(is_the_platforms_account)),
    ("serviceAccountName", Text(is_the_platforms_account)),
    ("priorityClassName", Text(|name| !name.starts_with("system-"))),
    ("restartPolicy", Any),
    ("runtimeClassName", Any),
    ("schedulerName", Any),
    ("terminationGracePeriodSeconds", Any),
    ("tolerations", Any),
    ("topologySpreadConstraints", Any),
]);

fn is_the_platforms_account(name: &str) -> bool {
    matches!(name, "" | "fission-fetcher" | "fission-builder")
}

/// A connector runs the operator's image, as it is.
const CONNECTOR_POD: Rule = Only(&[
    ("containers", Only(&[("name", Any), ("resources", Only(&[("limits", Any), ("requests", Any)]))])),
    ("affinity", Any),
    ("nodeSelector", Any),
    ("runtimeClassName", Any),
    ("tolerations", Any),
]);

impl Overrides<'_> {
    /// `field` is what holds them.
    pub(crate) fn check(self, field: &'static str) -> Result<(), Invalid> {
        check(field, "container", &self.container, CONTAINER)?;
        check(field, "podspec", &self.podspec, POD)
    }
}

pub fn check_connector(podspec: &impl Serialize) -> Result<(), Invalid> {
    check("spec", "podspec", podspec, CONNECTOR_POD)
}

fn check(field: &'static str, name: &str, overrides: &impl Serialize, rule: Rule) -> Result<(), Invalid> {
    let overrides = serde_json::json!(overrides);
    require(overrides.to_string().len() <= MAX_BYTES, field, format!("{name} must be at most {MAX_BYTES} bytes"))?;
    match refused(&overrides, rule) {
        Some(path) => Err(Invalid::new(field, format!("may not set {name}{path}"))),
        None => Ok(()),
    }
}

/// The path to the first value that the rule does not allow.
fn refused(value: &Value, rule: Rule) -> Option<String> {
    match (value, rule) {
        (Value::Null, _) | (_, Any) => None,
        (Value::Array(items), _) => items.iter().find_map(|item| refused(item, rule)),
        (Value::String(text), Text(allows)) => (!allows(text)).then(|| format!(" to {text:.64?}")),
        (Value::Object(fields), Only(allowed)) => fields.iter().find_map(|(name, value)| {
            let below = match allowed.iter().find(|(allowed, _)| allowed == name) {
                Some(&(_, rule)) => refused(value, rule),
                None => (!is_unset(value)).then(String::new),
            };
            below.map(|below| format!(".{name}{below}"))
        }),
        _ => Some(String::new()),
    }
}

/// An empty object is not unset: it chooses a kind of volume, or of source.
fn is_unset(value: &Value) -> bool {
    value.is_null() || value == false || value == "" || value == 0 || value.as_array().is_some_and(Vec::is_empty)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_leaves_a_cell_is_refused_by_its_path_and_what_is_switched_off_is_not() {
        let container = |fields: Value| json!({ "containers": [{ "name": "a" }, fields] });
        for (pod, path) in [
            (json!({ "hostNetwork": true }), Some(".hostNetwork")),
            (json!({ "hostPID": false, "serviceAccountName": "", "tolerations": [{}] }), None),
            (json!({ "serviceAccountName": "admin" }), Some(r#".serviceAccountName to "admin""#)),
            (json!({ "hostname": "a", "subdomain": "b", "serviceAccountName": "fission-fetcher" }), None),
            (json!({ "securityContext": { "sysctls": [{ "name": "net.ipv4.tcp_syncookies", "value": "1" }] } }), None),
            (container(json!({ "tty": true, "volumeMounts": [{ "subPathExpr": "$(A)" }] })), None),
            (
                container(json!({ "volumeMounts": [{ "mountPropagation": "Bidirectional" }] })),
                Some(r#".containers.volumeMounts.mountPropagation to "Bidirectional""#),
            ),
            (json!({ "automountServiceAccountToken": true }), Some(".automountServiceAccountToken")),
            (json!({ "nodeName": "a" }), Some(".nodeName")),
            (json!({ "volumes": [{ "name": "a", "hostPath": { "path": "/" } }] }), Some(".volumes.hostPath")),
            (
                json!({ "volumes": [{ "projected": { "sources": [{ "serviceAccountToken": {} }] } }] }),
                Some(".volumes.projected.sources.serviceAccountToken"),
            ),
            (
                json!({ "securityContext": { "sysctls": [{ "name": "kernel.msgmax" }] } }),
                Some(r#".securityContext.sysctls.name to "kernel.msgmax""#),
            ),
            (
                container(json!({ "securityContext": { "privileged": true } })),
                Some(".containers.securityContext.privileged"),
            ),
            (container(json!({ "securityContext": { "capabilities": { "add": ["NET_BIND_SERVICE"] } } })), None),
            (
                container(json!({ "securityContext": { "capabilities": { "add": ["SYS_ADMIN"] } } })),
                Some(r#".containers.securityContext.capabilities.add to "SYS_ADMIN""#),
            ),
            (container(json!({ "ports": [{ "hostPort": 80 }] })), Some(".containers.ports.hostPort")),
            (
                container(json!({ "livenessProbe": { "httpGet": { "host": "a" } } })),
                Some(".containers.livenessProbe.httpGet.host"),
            ),
        ] {
            assert_eq!(refused(&pod, POD).as_deref(), path, "{pod}");
        }
    }
}
