//! A tenant's own image, with the agent as its sidecar: a runtime, a builder, or a container that brings its code.

use meitner_resources::{CellSize, Executor};
use meitner_wire::Sidecar;
use serde_json::{Value, json};

use super::merge::lay_over;
use super::pod::{CellTemplate, Order, USER};
use super::resources;

/// Fission's CLI leaves the container of this name out of a function's log.
pub const SIDECAR: &str = "fetcher";
/// Far from the ports that images use.
pub const SIDECAR_LINK_PORT: u16 = 18000;
/// For the kubelet: `/ready`, and `/drained`, which answers when the last call has ended.
pub const SIDECAR_HOOK_PORT: u16 = 18001;
pub const BUILD_DIR: &str = "/packages";
const RUNTIME_PORT: u16 = 8888;
/// It holds an archive in memory.
const SIDECAR_SIZE: CellSize =
    CellSize { requested_millicores: 10, max_millicores: 500, requested_bytes: 16 << 20, max_bytes: 384 << 20 };

/// Where the image listens.
pub fn port_of(order: &Order<'_>) -> u16 {
    let container = order.design.function.as_ref().filter(|_| order.group.executor == Executor::Container);
    container.and_then(|function| function.spec.port()).unwrap_or(RUNTIME_PORT)
}

impl CellTemplate {
    pub(super) fn with_sidecar(&self, order: &Order<'_>) -> Value {
        let (is_job, environment) = (order.group.is_job, order.design.environment.as_deref());
        let folders: &[_] = match environment {
            Some(_) if is_job => &[("packages", BUILD_DIR, "4Gi")],
            Some(_) => {
                &[("userfunc", "/userfunc", "2Gi"), ("secrets", "/secrets", "32Mi"), ("configmaps", "/configs", "32Mi")]
            }
            None => &[],
        };
        let mut mounts =
            Vec::from_iter(folders.iter().map(|(name, path, _)| json!({ "name": name, "mountPath": path })));
        let mut volumes = Vec::from_iter(folders.iter().map(|(name, _, size)| {
            json!({ "name": name, "emptyDir": { "sizeLimit": size, "medium": if *name == "secrets" { "Memory" } else { "" } } })
        }));
        let sidecar = self.sidecar(order, &mounts);
        if environment.is_some() && !is_job {
            let items = ["name", "namespace"]
                .map(|it| json!({ "path": it, "fieldRef": { "fieldPath": format!("metadata.{it}") } }));
            volumes.push(json!({ "name": "podinfo", "downwardAPI": { "items": items } }));
            mounts.push(json!({ "name": "podinfo", "mountPath": "/etc/podinfo" }));
        }
        // As a first process a runtime would not end on SIGTERM. An image with its own code may need to be one.
        json!({
            "containers": [self.image(order, &mounts), sidecar],
            "volumes": volumes,
            "shareProcessNamespace": environment.is_some(),
        })
    }

    fn image(&self, order: &Order<'_>, mounts: &[Value]) -> Value {
        let (overrides, design) = (order.overrides(), order.design);
        let mut container = match design.environment.as_deref() {
            Some(environment) if order.group.is_job => json!({
                "image": environment.builder_image(),
                "command": ["/builder", BUILD_DIR],
                "env": Vec::from_iter(self.job_env.iter().map(|(name, value)| json!({ "name": name, "value": value }))),
                "resources": resources(self.job_size.into()),
            }),
            Some(environment) => json!({ "image": environment.spec.runtime.image }),
            None => {
                let spec = design.function.iter().map(|function| &function.spec);
                let maps = spec
                    .clone()
                    .flat_map(|it| it.config_map_names())
                    .map(|name| json!({ "configMapRef": { "name": name } }));
                let secrets =
                    spec.flat_map(|it| it.secret_names()).map(|name| json!({ "secretRef": { "name": name } }));
                json!({ "envFrom": Vec::from_iter(maps.chain(secrets)) })
            }
        };
        container["imagePullPolicy"] = "IfNotPresent".into();
        overrides.layers().for_each(|layer| lay_over(&mut container, json!(layer)));
        // A pool's pods are made before their function is known.
        let sized = meitner_cells::Design {
            function: design.function.clone().filter(|_| order.group.is_deployed()),
            ..design.clone()
        };
        let own = json!({
            "name": if overrides.name == SIDECAR { "runtime" } else { overrides.name },
            "resources": Some(resources(sized.sizing())).filter(|_| !order.group.is_job),
            "volumeMounts": mounts,
        });
        lay_over(&mut container, own);
        if !order.group.is_job && container["lifecycle"]["preStop"].is_null() {
            container["lifecycle"]["preStop"] = json!({ "httpGet": { "port": SIDECAR_HOOK_PORT, "path": "/drained" } });
        }
        container
    }

    fn sidecar(&self, order: &Order<'_>, mounts: &[Value]) -> Value {
        let spec = order.design.environment.as_ref().map(|environment| &environment.spec);
        let settings = Sidecar {
            port: port_of(order),
            version: spec.and_then(|spec| spec.version.try_into().ok()),
            keeps_archive: spec.is_some_and(|spec| spec.keeparchive == Some(true)),
            is_shared: order.group.function.is_none() && spec.is_some_and(|spec| spec.holds_many_functions()),
            pinned: order.revision.cloned(),
        };
        // Kubernetes would read `$(NAME)` in an argument as a variable.
        let settings = json!(settings).to_string().replace('$', "$$");
        let mut container = match order.group.is_job {
            true => {
                self.agent(&["sidecar", "--job"], CellSize { max_bytes: self.job_size.max_bytes / 2, ..SIDECAR_SIZE })
            }
            false => self.agent(&["sidecar", "--beside", &settings], SIDECAR_SIZE),
        };
        let ready = json!({ "httpGet": { "port": SIDECAR_HOOK_PORT, "path": "/ready" }, "periodSeconds": 1, "timeoutSeconds": 5 });
        // It must be able to read what a builder has made, and a builder is root unless its pod says otherwise.
        let has_user = order.is_confined || order.overrides().podspec.is_some_and(|it| it.security_context.is_some());
        let own = json!({
            "name": SIDECAR,
            "image": self.sidecar_image,
            "volumeMounts": mounts,
            "readinessProbe": order.revision.map(|_| ready),
            "securityContext": { "runAsUser": (!has_user).then_some(if order.group.is_job { 0 } else { USER }) },
        });
        lay_over(&mut container, own);
        container
    }
}
