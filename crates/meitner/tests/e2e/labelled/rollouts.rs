//! The console completes the deploys of users with a kubeconfig, and lends them none of its rights.

use meitner_harness::cli::Cli;
use meitner_harness::{HELLO, assert_has, cluster, wait_for, wait_until};
use serde_json::json;

use crate::everywhere::rollouts;

#[test]
#[ignore = "long"]
fn a_failed_deploy_through_a_kubeconfig_changes_nothing() {
    let Some(cluster) = cluster::shared() else { return };
    let namespace = cluster.tenant();
    namespace.kubectl("create secret generic db --from-literal key=open");
    rollouts::a_failed_deploy_changes_nothing(&Cli::confined_to(&namespace));
}

#[test]
#[ignore = "long"]
fn a_deploy_through_a_kubeconfig_completes_without_its_client() {
    let Some(cluster) = cluster::shared() else { return };
    let namespace = cluster.tenant();
    rollouts::a_deploy_completes_without_its_client(&Cli::confined_to(&namespace));
}

#[test]
#[ignore = "long"]
fn two_deploys_at_once_through_a_kubeconfig_end_as_one_of_them() {
    let Some(cluster) = cluster::shared() else { return };
    let namespace = cluster.tenant();
    rollouts::two_deploys_at_once_end_as_one_of_them(&Cli::confined_to(&namespace));
}

#[test]
fn a_user_who_may_not_write_routes_gets_none_through_a_deploy() {
    let Some(cluster) = cluster::shared() else { return };
    let namespace = cluster.tenant();
    let cli = Cli::confined_to(&namespace);
    cli.write("app.py", HELLO);
    cli.ok("deploy app.py --name app");
    let route = namespace.get("httptrigger app-route");

    let role = json!({ "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": { "name": "developer" },
        "rules": [
            { "apiGroups": ["fission.io"], "resources": ["functions", "packages"], "verbs": ["*"] },
            { "apiGroups": ["fission.io"], "resources": ["environments", "httptriggers"], "verbs": ["get", "list"] },
        ],
    });
    cluster.feed(&format!("apply -n {} -f -", namespace.name), &role.to_string());
    wait_until("the role to count", || cli.run("timer list").code == Some(1));

    cli.write("app.py", "def main(event, context): return 'new'");
    cli.fails("deploy app.py --name app --route /moved", "forbidden");
    cli.fails("deploy app.py --name other", "forbidden");
    assert_eq!(namespace.names("functions").len(), 1);
    assert_eq!(namespace.names("packages").len(), 1);
    assert_eq!(cli.ok("invoke app"), "hello world");

    let package = namespace.get("function app")["spec"]["package"]["packageref"]["name"].take();
    let next = json!({ "package": package, "entrypoint": "main.main", "route": "any", "automatic": true });
    namespace.kubectl(&format!("annotate function app meitner.io/next={next}"));
    let staged = || namespace.get("function app")["metadata"]["annotations"]["meitner.io/next"].to_string();
    assert_has(&wait_for("the refusal", || Some(staged()).filter(|next| next.contains("error"))), "its HTTP trigger");

    cli.ok("deploy app.py --name app");
    assert_eq!(cli.ok("invoke app"), "new");
    assert_eq!(namespace.get("httptrigger app-route"), route);
}
