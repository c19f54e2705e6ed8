//! What keeps tenants apart on a cluster, and is not in the chart's hands.

use futures::{StreamExt, TryStreamExt, stream};
use meitner_kubernetes::ApiError;
use meitner_resources::labels;
use serde_json::Value;

use super::cluster::{ADMISSION, Checked, OURS, Site, full_name, items, name, namespace, text};
use super::report::Level::{Failure, Warning};
use super::report::Report;

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const FIRST_MINOR_WITH_POLICIES: u32 = 30;
const NODES_AT_ONCE: usize = 16;

pub async fn bindings(site: &Site, report: &mut Report) -> Checked {
    let (mut of_accounts, mut of_others) = (Vec::new(), Vec::new());
    for (kind, plural) in [("RoleBinding", "rolebindings"), ("ClusterRoleBinding", "clusterrolebindings")] {
        let all = site.api.read_all(&format!("{RBAC}/{plural}"), "").await?;
        for binding in
            all.iter().filter(|it| it["roleRef"]["kind"] == "ClusterRole" && it["roleRef"]["name"] == "cluster-admin")
        {
            let named = format!("{kind} {}", full_name(binding).trim_start_matches('/'));
            if items(&binding["subjects"]).iter().any(|subject| is_of_a_tenant(site, subject, namespace(binding))) {
                of_accounts.push(named);
            } else if site.is_tenant(namespace(binding)) {
                of_others.push(named);
            }
        }
    }
    let advice = "Delete them; the controller gives each tenant's accounts the few rights that they need";
    let are_plain =
        report.none_of(Failure, "Service accounts of tenants are bound to cluster-admin", of_accounts, advice);
    let advice = "Delete those that are left over; their holders can undo what confines the tenant";
    if report.none_of(Warning, "Others are bound to cluster-admin in tenants", of_others, advice) && are_plain {
        report.ok("No tenant has a binding to cluster-admin");
    }
    Ok(())
}

/// Whether it is, or includes, a service account of a tenant.
fn is_of_a_tenant(site: &Site, subject: &Value, beside: &str) -> bool {
    match (text(&subject["kind"]), &Vec::from_iter(text(&subject["name"]).split(':'))[..]) {
        ("ServiceAccount", _) => site.is_tenant(subject["namespace"].as_str().unwrap_or(beside)),
        ("User", ["system", "serviceaccount", namespace, _]) | ("Group", ["system", "serviceaccounts", namespace]) => {
            site.is_tenant(namespace)
        }
        ("Group", ["system", "serviceaccounts" | "authenticated"]) => true,
        _ => false,
    }
}

pub async fn policies(site: &Site, report: &mut Report) -> Checked {
    let finding = "No admission policy confines the platform's own rights to its tenants";
    if site.minor < FIRST_MINOR_WITH_POLICIES {
        report.fault(
            Warning,
            finding,
            format_args!("Upgrade Kubernetes to 1.{FIRST_MINOR_WITH_POLICIES}, and then the chart"),
        );
    } else if site.is_installed() {
        match site.api.read_all(&format!("{ADMISSION}/validatingadmissionpolicybindings"), OURS).await?.len() {
            0 => report.fault(Warning, finding, "Upgrade the chart, with admissionPolicy.enabled=true"),
            count => report.ok(format_args!("{count} admission policies confine the platform")),
        }
    }
    Ok(())
}

pub async fn processes(site: &Site, report: &mut Report) -> Checked {
    let unlimited =
        async |node: Value| match site.api.read(&format!("/api/v1/nodes/{}/proxy/configz", name(&node))).await {
            Ok(config) if config["kubeletconfig"]["podPidsLimit"].as_i64() > Some(0) => Ok(None),
            Ok(_) => Ok(Some(name(&node).to_owned())),
            Err(error) if error.is(403) => Err::<_, ApiError>(error),
            Err(error) => Ok(Some(format!("{}, perhaps: {error}", name(&node)))),
        };
    let nodes = stream::iter(site.api.read_all("/api/v1/nodes", "").await?);
    let nodes: Vec<_> = nodes.map(unlimited).buffered(NODES_AT_ONCE).try_collect().await?;
    let finding = "A fork bomb in one cell can stop these nodes, where a pod may have any number of processes";
    if report.none_of(
        Warning,
        finding,
        nodes.into_iter().flatten().collect(),
        "Set podPidsLimit in the kubelet's configuration, to 1024 for example",
    ) {
        report.ok("Every node limits a pod's processes");
    }
    Ok(())
}

pub fn pod_security(site: &Site, report: &mut Report) {
    let is_open = |tenant: &&Value| {
        !matches!(text(&tenant["metadata"]["labels"][labels::POD_SECURITY]), "baseline" | labels::RESTRICTED)
    };
    let open = site.tenants.iter().filter(is_open).map(|tenant| name(tenant).into()).collect();
    let advice =
        format_args!("Label each with {}={}, or set tenants.confineAll=true", labels::POD_SECURITY, labels::RESTRICTED);
    if report.none_of(Warning, "Tenants have no Pod Security level", open, advice) {
        report.ok("Every tenant has a Pod Security level");
    }
}
