//! What the checks of a cluster share, and their order.

use std::collections::BTreeSet;

use anyhow::Context;
use meitner_kubernetes::{ApiError, Cluster};
use meitner_resources::{OLDEST_MINOR, annotations, labels};
use serde_json::Value;

use super::report::Level::{Failure, Warning};
use super::report::Report;
use super::{data, fission, installation, objects, protections};

pub const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";
pub const OURS: &str = "app.kubernetes.io/name=meitner";

pub type Checked = Result<(), ApiError>;

pub struct Site {
    pub api: Cluster,
    /// Of Kubernetes 1.
    pub minor: u32,
    /// The Deployments of Meitner's roles.
    pub ours: Vec<Value>,
    /// Those of Fission's that are not scaled to zero.
    pub fissions: Vec<Value>,
    /// The Namespaces that are tenants, or will be.
    pub tenants: Vec<Value>,
    tenant_names: BTreeSet<String>,
}

pub async fn check(api: Cluster, named: Vec<String>, report: &mut Report) -> anyhow::Result<()> {
    let site =
        Site::read(api, named).await.context("cannot read the cluster; doctor needs a user who can read all of it")?;
    if site.minor >= OLDEST_MINOR {
        report.ok(format_args!("Kubernetes 1.{}", site.minor));
    } else {
        report.fault(
            Failure,
            format_args!("Kubernetes 1.{} is too old", site.minor),
            format_args!("Upgrade to 1.{OLDEST_MINOR} or later"),
        );
    }
    let outcomes = [
        ("the CRDs and objects", objects::check(&site, report).await),
        ("the installation", installation::check(&site, report).await),
        ("the installation's data", data::check_cluster(&site, report).await),
        ("what is left of Fission", fission::check(&site, report).await),
        ("the bindings of cluster-admin", protections::bindings(&site, report).await),
        ("the admission policies", protections::policies(&site, report).await),
        ("the limit on processes", protections::processes(&site, report).await),
    ];
    protections::pod_security(&site, report);
    for (subject, error) in outcomes.into_iter().filter_map(|(subject, outcome)| Some((subject, outcome.err()?))) {
        let level = if error.is(403) { Warning } else { Failure };
        report.fault(level, format_args!("Cannot check {subject}: {error}"), "Run again, as a user who may read that");
    }
    Ok(())
}

impl Site {
    async fn read(api: Cluster, named: Vec<String>) -> Result<Self, ApiError> {
        let minor = text(&api.read("/version").await?["minor"]).trim_end_matches('+').parse().unwrap_or(0);
        let ours = api
            .read_all(
                "/apis/apps/v1/deployments",
                &format!("{OURS},app.kubernetes.io/component+in+(router,controller,console)"),
            )
            .await?;
        let mut fissions = api.read_all("/apis/apps/v1/deployments", "svc").await?;
        fissions.retain(|it| container(it)["command"][0] == "/fission-bundle" && it["spec"]["replicas"] != 0);

        let variables = ours.iter().chain(&fissions).flat_map(|deployment| items(&container(deployment)["env"]));
        let lists = variables
            .filter(|it| matches!(text(&it["name"]), "FISSION_DEFAULT_NAMESPACE" | "FISSION_RESOURCE_NAMESPACES"));
        let listed: BTreeSet<_> = lists
            .flat_map(|it| text(&it["value"]).split(','))
            .chain(named.iter().map(|it| &**it))
            .map(str::trim)
            .collect();
        let mut tenants = api.read_all("/api/v1/namespaces", "").await?;
        tenants.retain(|it| {
            let is_named = listed.contains(name(it)) || listed.is_empty() && name(it) == "default";
            (is_named || it["metadata"]["labels"][labels::MANAGED] == "true")
                && it["metadata"]["deletionTimestamp"].is_null()
                && it["metadata"]["annotations"][annotations::BARRED_AT].is_null()
        });
        let tenant_names = tenants.iter().map(|tenant| name(tenant).into()).collect();
        Ok(Self { api, minor, ours, fissions, tenants, tenant_names })
    }

    pub fn is_installed(&self) -> bool {
        !self.ours.is_empty()
    }

    pub fn is_tenant(&self, namespace: &str) -> bool {
        self.tenant_names.contains(namespace)
    }
}

fn container(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["spec"]["containers"][0]
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn namespace(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

pub fn full_name(object: &Value) -> String {
    format!("{}/{}", namespace(object), name(object))
}
