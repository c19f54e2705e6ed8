//! A `newdeploy` or `container` function: a Deployment of cells, a Service and an autoscaler.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::core::v1::Service;
use meitner_cells::{Capabilities, Plan};
use meitner_resources::{Executor, Function, FunctionSpec, Object};
use meitner_store::Id;
use meitner_tenancy::Tenant;
use serde_json::{Value, json};

use super::{Content, Workload, Workloads};
use crate::cells::{LINK_PORT, Mounts, PodInputs, deployment_name, labels, port_of};

impl Workloads {
    /// One that cannot run has none; its calls say why.
    pub(super) fn of_functions(&self, tenant: &Tenant) -> Vec<Workload> {
        let mut functions = self.catalog.functions.list(&tenant.name);
        functions.retain(|function| function.spec.executor() != Executor::Pool);
        let plan = |function| {
            Plan::new(&self.catalog, &tenant.uid, function, None, self.settings.idle_timeout, Capabilities::ALL).ok()
        };
        functions.iter().filter_map(|function| self.of_function(function, &plan(function)?)).collect()
    }

    fn of_function(&self, function: &Function, Plan { group, revision, design }: &Plan) -> Option<Workload> {
        let (namespace, name, is_image) =
            (self.pods.placement.home_of(group), deployment_name(function), group.language().is_none());
        // A built-in runtime takes new code and secrets as it runs.
        let inputs = PodInputs {
            group,
            design,
            revision: is_image.then_some(revision),
            is_confined: self.pods.is_confined(namespace),
        };
        let id = |kind| Id { kind, namespace: namespace.into(), name: name.clone() };
        let pod = match self.pods.template.get()?.pod(&inputs) {
            Ok(pod) => pod,
            Err(error) => return Some(Workload::new(function, id(Deployment::kind()), Err(error.to_string()))),
        };
        let mut mounts = pod.spec.as_ref().map(Mounts::in_pod).unwrap_or_default();
        mounts.secrets.extend(revision.secrets.iter().filter(|_| is_image).cloned());
        mounts.config_maps.extend(revision.config_maps.iter().filter(|_| is_image).cloned());

        let annotations = Some(labels::annotations(&function.metadata)).filter(|_| !inputs.is_confined);
        let metadata = json!({ "labels": inputs.labels(), "annotations": annotations.unwrap_or_default() });
        let selector = labels::selector(group, function.uid());
        // With no `replicas`: it starts with one, and from then on is the controller's and the autoscaler's to scale.
        let deployment = json!({
            "selector": { "matchLabels": selector },
            "strategy": { "rollingUpdate": { "maxSurge": "20%", "maxUnavailable": "20%" } },
            "revisionHistoryLimit": 0,
            "template": pod,
        });
        let port = if is_image { port_of(&inputs) } else { LINK_PORT };
        let service =
            json!({ "selector": selector, "ports": [{ "name": "http-env", "port": 80, "targetPort": port }] });
        let object = |spec| json!({ "metadata": metadata, "spec": spec });
        let dependents = vec![
            (id(Service::kind()), Some(object(service))),
            (id(HorizontalPodAutoscaler::kind()), Some(object(autoscaler(&function.spec, &name)))),
        ];
        Some(Workload::new(
            function,
            id(Deployment::kind()),
            Ok(Content { head: object(deployment), dependents, mounts }),
        ))
    }
}

fn autoscaler(spec: &FunctionSpec, deployment: &str) -> Value {
    let strategy = spec.strategy();
    let cpu = strategy.and_then(|it| it.target_cpu_percent).filter(|percent| (1..100).contains(percent)).map(|percent| {
        json!({ "type": "Resource", "resource": { "name": "cpu", "target": { "type": "Utilization", "averageUtilization": percent } } })
    });
    let own = strategy.iter().flat_map(|it| it.hpa_metrics.iter().flatten()).map(|metric| json!(metric));
    json!({
        "scaleTargetRef": { "apiVersion": "apps/v1", "kind": "Deployment", "name": deployment },
        "minReplicas": spec.min_scale().max(1),
        "maxReplicas": spec.max_scale(),
        "metrics": Some(Vec::from_iter(cpu.into_iter().chain(own))).filter(|all| !all.is_empty()),
        "behavior": strategy.and_then(|it| it.hpa_behavior.as_ref()),
    })
}
