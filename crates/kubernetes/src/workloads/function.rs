//! A `newdeploy` or `container` function: a Deployment of cells, a Service and an autoscaler.

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec, DeploymentStrategy, RollingUpdateDeployment};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::core::v1::{PodTemplateSpec, Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use meitner_cells::{Capabilities, Plan};
use meitner_resources::{Executor, Function, Object, ObjectMeta, Sizing};
use meitner_store::Id;
use meitner_tenancy::Tenant;

use super::Workloads;
use super::autoscaler::autoscaler;
use super::workload::{Content, Dependent, DependentObject, Root, Workload, WorkloadError};
use crate::cells::labels::{self, Labels};
use crate::cells::{LINK_PORT, Mounts, PodInputs, deployment_name, port_of};
use crate::selector;

impl Workloads {
    pub(super) fn of_functions(&self, tenant: &Tenant) -> Vec<Workload> {
        let mut workloads = Vec::new();
        for function in self.catalog.functions.list(&tenant.name) {
            if function.spec.executor() == Executor::Pool {
                continue;
            }
            let idle_timeout = self.settings.idle_timeout;
            // A function that cannot run has no workload; its calls say why.
            let Ok(plan) = Plan::new(&self.catalog, &tenant.uid, &function, None, idle_timeout, Capabilities::ALL)
            else {
                continue;
            };
            if !plan.group.is_deployed() {
                continue;
            }
            let namespace = self.pods.namespaces.of_group(&plan.group).into();
            let root = Id { kind: Deployment::kind(), namespace, name: deployment_name(&function) };
            let content = self.function_content(&function, &plan, &root);
            workloads.push(Workload::new(function.as_ref(), root, content));
        }
        workloads
    }

    fn function_content(&self, function: &Function, plan: &Plan, root: &Id) -> Result<Content, WorkloadError> {
        let Plan { group, revision, design } = plan;
        let is_image = group.language().is_none();
        let demands = self.pods.demands(&root.namespace);
        // Only an image's pods depend on the revision. A built-in runtime takes new code and secrets as it runs.
        let inputs = PodInputs { group, design, revision: is_image.then_some(revision), demands };
        let pod = self.pods.cell_template()?.pod(&inputs)?;
        let mut mounts = pod.spec.as_ref().map(Mounts::in_pod).unwrap_or_default();
        if is_image {
            mounts.secrets.extend(revision.secrets.iter().cloned());
            mounts.config_maps.extend(revision.config_maps.iter().cloned());
        }

        let annotations = if demands.is_confined { Labels::new() } else { labels::annotations(&function.metadata) };
        let metadata =
            ObjectMeta { labels: Some(inputs.labels()), annotations: Some(annotations), ..Default::default() };
        let pod_labels = labels::selector(group, function.uid());
        let port = if is_image { port_of(&inputs) } else { LINK_PORT };
        let service =
            Service { metadata: metadata.clone(), spec: Some(service(pod_labels.clone(), port)), status: None };
        // A built-in runtime's container has the platform's defaults filled in already.
        let image = pod.spec.as_ref().and_then(|spec| spec.containers.first()).filter(|_| is_image);
        let own_size = image.map_or_else(|| design.sizing(), |image| Sizing::of([None, image.resources.as_ref()]));
        let names: Vec<_> = pod.spec.iter().flat_map(|spec| &spec.containers).map(|it| it.name.as_str()).collect();
        let autoscaler = HorizontalPodAutoscaler {
            metadata: metadata.clone(),
            spec: Some(autoscaler(&function.spec, own_size, &names, root)),
            status: None,
        };
        let deployment = Deployment { metadata, spec: Some(deployment(pod_labels, pod)), status: None };

        let dependent = |kind, object| Dependent { id: Id { kind, ..root.clone() }, object: Some(object) };
        let dependents = vec![
            dependent(Service::kind(), DependentObject::Service(service.into())),
            dependent(HorizontalPodAutoscaler::kind(), DependentObject::Autoscaler(autoscaler.into())),
        ];
        Ok(Content { root: Root::Deployment(deployment.into()), dependents, mounts })
    }
}

/// With no `replicas`: it starts with one, and from then on is the controller's and the autoscaler's to scale.
fn deployment(pod_labels: Labels, pod: PodTemplateSpec) -> DeploymentSpec {
    let fifth = || Some(IntOrString::String("20%".into()));
    let rolling_update = Some(RollingUpdateDeployment { max_surge: fifth(), max_unavailable: fifth() });
    DeploymentSpec {
        selector: selector::labels(pod_labels),
        strategy: Some(DeploymentStrategy { rolling_update, type_: None }),
        revision_history_limit: Some(0),
        template: pod,
        ..DeploymentSpec::default()
    }
}

fn service(pod_labels: Labels, pod_port: u16) -> ServiceSpec {
    let port = ServicePort {
        name: Some("http-env".into()),
        port: 80,
        target_port: Some(IntOrString::Int(pod_port.into())),
        ..ServicePort::default()
    };
    ServiceSpec { selector: Some(pod_labels), ports: Some(vec![port]), ..ServiceSpec::default() }
}
