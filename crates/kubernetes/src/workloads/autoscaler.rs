//! The HorizontalPodAutoscaler of a function's Deployment.

use jiff::Timestamp;
use k8s_openapi::api::autoscaling::v2::{
    ContainerResourceMetricSource, CrossVersionObjectReference, HorizontalPodAutoscalerSpec, MetricSpec, MetricTarget,
    ResourceMetricSource,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use meitner_resources::{FunctionSpec, Sizing};
use meitner_store::Id;

/// What Kubernetes takes for an autoscaler with no metric.
const DEFAULT_CPU_PERCENT: i32 = 80;
const ONE_CPU_MILLICORES: u64 = 1000;

/// `own_size` is what the tenant has set of the pods' size. `names` are those of the pod's containers, of which the first
/// runs the code.
pub fn autoscaler(
    spec: &FunctionSpec,
    own_size: Sizing,
    names: &[&str],
    deployment: &Id,
) -> HorizontalPodAutoscalerSpec {
    let strategy = spec.strategy().cloned().unwrap_or_default();
    let mut metrics = Vec::new();
    if let Some(percent @ 1..100) = strategy.target_cpu_percent {
        metrics.push(cpu_metric(percent as i32));
    }
    metrics.extend(strategy.hpa_metrics.into_iter().flatten());
    if metrics.is_empty() {
        metrics.push(cpu_metric(DEFAULT_CPU_PERCENT));
    }
    let code = names.first().copied().unwrap_or_default();
    for metric in &mut metrics {
        aim_at_the_code(metric, code, names);
        if let Some(measured) = metric.container_resource.as_mut().filter(|it| it.name == "cpu" && it.container == code)
            && own_size.requested_millicores.is_none()
        {
            count_cpu_against(&mut measured.target, own_size.max_millicores.unwrap_or(ONE_CPU_MILLICORES));
        }
    }
    let replicas = |count: u32| i32::try_from(count).unwrap_or(i32::MAX);
    HorizontalPodAutoscalerSpec {
        scale_target_ref: CrossVersionObjectReference {
            api_version: Some(deployment.kind.api_version.into()),
            kind: deployment.kind.name.into(),
            name: deployment.name.clone(),
        },
        min_replicas: Some(replicas(spec.least_cells(Timestamp::now()).max(1))),
        max_replicas: replicas(spec.max_scale()),
        metrics: Some(metrics),
        behavior: strategy.hpa_behavior.map(|behavior| *behavior),
    }
}

fn cpu_metric(percent: i32) -> MetricSpec {
    let target = MetricTarget { type_: "Utilization".into(), average_utilization: Some(percent), ..Default::default() };
    let resource = Some(ResourceMetricSource { name: "cpu".into(), target });
    MetricSpec { type_: "Resource".into(), resource, ..MetricSpec::default() }
}

/// A metric of the whole pod would count its sidecars too. And one that was written for Fission's pod has the
/// Environment's name for the container of a built-in runtime.
fn aim_at_the_code(metric: &mut MetricSpec, code: &str, names: &[&str]) {
    if let Some(ResourceMetricSource { name, target }) = metric.resource.take_if(|_| metric.type_ == "Resource") {
        metric.type_ = "ContainerResource".into();
        metric.container_resource = Some(ContainerResourceMetricSource { container: code.into(), name, target });
    }
    if let Some(measured) = metric.container_resource.as_mut().filter(|it| !names.contains(&it.container.as_str())) {
        measured.container = code.into();
    }
}

/// Kubernetes counts a percentage against the container's request. The platform's default is so small that any load
/// would be many times the target.
fn count_cpu_against(target: &mut MetricTarget, millicores: u64) {
    let Some(percent) = target.average_utilization.filter(|_| target.type_ == "Utilization") else { return };
    let average = (millicores.saturating_mul(percent.unsigned_abs().into()) / 100).max(1);
    let average_value = Some(Quantity(format!("{average}m")));
    *target = MetricTarget { type_: "AverageValue".into(), average_value, ..MetricTarget::default() };
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::apps::v1::Deployment;
    use meitner_resources::Object;
    use serde_json::{Value, json};

    use super::*;

    fn target(strategy: &Value, requested_millicores: Option<u64>, max_millicores: Option<u64>) -> Value {
        let spec = json!({ "environment": { "name": "", "namespace": "" }, "package": {},
            "InvokeStrategy": { "ExecutionStrategy": strategy } });
        let own_size = Sizing { requested_millicores, max_millicores, ..Sizing::default() };
        let deployment = Id { kind: Deployment::kind(), namespace: "shop".into(), name: "cart".into() };
        let autoscaler = autoscaler(&serde_json::from_value(spec).unwrap(), own_size, &["cell", "proxy"], &deployment);
        let mut measured = json!(autoscaler)["metrics"][0]["containerResource"].take();
        assert_eq!(measured["container"], "cell");
        measured["target"].take()
    }

    #[test]
    fn a_percentage_is_of_the_own_request_or_else_of_the_own_limit_or_else_of_one_cpu() {
        let average = |amount: &str| json!({ "type": "AverageValue", "averageValue": amount });
        let measured =
            json!({ "container": "python", "name": "cpu", "target": cpu_metric(50).resource.unwrap().target });
        let of_container = json!({ "hpaMetrics": [{ "type": "ContainerResource", "containerResource": measured }] });
        for half in [json!({ "TargetCPUPercent": 50 }), json!({ "hpaMetrics": [cpu_metric(50)] }), of_container] {
            assert_eq!(target(&half, Some(100), Some(400)), json!({ "type": "Utilization", "averageUtilization": 50 }));
            assert_eq!(target(&half, None, Some(400)), average("200m"));
            assert_eq!(target(&half, None, None), average("500m"));
        }
        assert_eq!(target(&json!({}), None, None), average("800m"));
    }
}
