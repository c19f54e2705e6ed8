use meitner_harness::cluster::{CHART, alone};
use meitner_harness::{assert_has, paths};
use serde_json::{Value, json};

/// Every field of each kind, as Fission's CLI and its users write them.
const EVERY_FIELD: &str = include_str!("../../../../resources/tests/every_field.json");

#[test]
fn the_crds_accept_and_return_every_field() {
    let Some((cluster, _turn)) = alone() else { return };
    let namespace = cluster.namespace();
    namespace.unguard();
    for mut object in EVERY_FIELD.parse::<Value>().unwrap().as_array().unwrap().clone() {
        object["metadata"] = json!({ "generateName": "every-" });
        let write = |verb: &str, object: &Value| -> Value {
            cluster.feed(&format!("{verb} -n {} -o json -f -", namespace.name), &object.to_string()).parse().unwrap()
        };
        let mut stored = write("create", &object);
        assert_eq!(stored["spec"], object["spec"]);
        if !object["status"].is_null() {
            stored["status"] = object["status"].clone();
            assert_eq!(write("replace --subresource status", &stored)["status"], object["status"]);
        }
    }
    assert!(!namespace.names("fn").is_empty() && !namespace.names("pkg").is_empty());
}

fn refusal(flags: &str) -> String {
    let output = std::process::Command::new("helm").args(["template", CHART]).args(flags.split(' ')).output().unwrap();
    assert!(!output.status.success(), "{flags} is accepted");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn values_that_are_unknown_or_ill_typed_are_refused_and_fissions_are_not() {
    let Some((cluster, _turn)) = alone() else { return };
    for (value, cause) in [
        ("authentication.enable=true", "'enable' not allowed"),
        ("authenticaton.enabled=true", "'authenticaton' not allowed"),
        ("logFormat=JSON", "'text', 'json'"),
        ("console.demoTokens=no", "/console/demoTokens"),
        ("calls.idleTimeout=soon", "/calls/idleTimeout"),
        ("cells.resources.limits.memory=1GB", "/cells/resources/limits/memory"),
        ("tenants.allowedNetworks={10.1.0.0}", "/tenants/allowedNetworks/0"),
        ("runtimeImages.java=a", "java"),
    ] {
        assert_has(&refusal(&format!("--set {value}")), cause);
    }
    // Each name in the first column of the page's table.
    let page = std::fs::read_to_string(paths::in_repository("docs/migrating-from-fission.md")).unwrap();
    let defaults: Value = serde_saphyr::from_str(&cluster.helm("show values CHART", "")).unwrap();
    let rows = page.split_once("## Chart values").unwrap().1.lines().filter_map(|row| row.split('|').nth(1));
    let names = rows.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    let not_ours = names.filter(|name| defaults.pointer(&format!("/{}", name.replace('.', "/"))).is_none());
    let set: Vec<_> = not_ours.map(|name| format!("{name}=1")).collect();
    assert!(set.len() > 15, "{set:?}");
    cluster.helm(&format!("template meitner CHART --set {}", set.join(",")), "");
}

#[test]
fn every_render_is_the_same_and_suits_the_cluster() {
    let Some((cluster, _turn)) = alone() else { return };
    let render = |flags: &str| cluster.helm(&format!("template meitner CHART {flags}"), "");
    let with_secrets = "--set authentication.enabled=true,serviceMonitor.enabled=true";
    assert!(render(with_secrets) == render(with_secrets));
    assert!(
        render("").contains("runAsUser") && !render("--api-versions security.openshift.io/v1").contains("runAsUser")
    );

    let accounts = render("-s templates/rbac.yaml --set console.serviceAccountAnnotations.role=archives");
    let accounts = serde_saphyr::from_multiple::<Value>(&accounts).unwrap();
    let annotated: Vec<_> = accounts.iter().filter(|it| it["metadata"]["annotations"]["role"] == "archives").collect();
    assert!(
        matches!(annotated[..], [one] if one["kind"] == "ServiceAccount" && one["metadata"]["name"] == "meitner-console")
    );
}

#[test]
fn the_default_values_and_the_monitors_render() {
    let Some((cluster, _turn)) = alone() else { return };
    cluster.helm("lint --strict CHART", "");
    let render = |flags: &str| cluster.helm(&format!("template meitner CHART {flags}"), "");
    cluster.feed("apply --dry-run=server -f -", &render("--set routerServiceType=NodePort -s templates/console.yaml"));
    assert_has(&render(""), "kind: PersistentVolumeClaim");
    let s3 = "--set console.replicas=2,persistence.storageType=s3,persistence.s3.bucketName=b";
    for flags in [s3, "--set console.replicas=2,ledger.url=postgres://db"] {
        assert_has(&refusal(flags), "console.replicas above 1 needs");
    }
    assert_has(&render(&format!("{s3},ledger.url=postgres://db")), r#""MEITNER_LEDGER_URL":"postgres://db""#);
    let monitored = render("--set serviceMonitor.enabled=true,podMonitor.enabled=true");
    assert!(monitored.contains("kind: ServiceMonitor") && monitored.contains("kind: PodMonitor"));
    assert!(!monitored.contains("PrometheusRule") && !monitored.contains("dashboard") && !monitored.contains("OTEL"));
    let only = |flags: &str| {
        let rendered = render(&format!("-s templates/monitoring.yaml --set {flags}"));
        serde_saphyr::from_multiple::<Value>(&rendered).unwrap().into_iter().find(|it| it["kind"] != "Service").unwrap()
    };
    let file = |name| std::fs::read_to_string(format!("{CHART}/files/{name}")).unwrap();
    assert_eq!(only("grafanaDashboard.enabled=true")["data"]["meitner.json"], file("dashboard.json"));
    let mut alerts: Value = serde_saphyr::from_str(&file("alerts.yaml")).unwrap();
    alerts["groups"][0]["rules"].as_array_mut().unwrap().retain(|rule| rule["alert"] != "MeitnerNoLeader");
    assert_eq!(only("prometheusRule.enabled=true,prometheusRule.disabled={MeitnerNoLeader}")["spec"], alerts);
    assert!(
        !render("--kube-version 1.28.0").contains("ValidatingAdmissionPolicy")
            && render("--kube-version 1.30.0").contains("ValidatingAdmissionPolicy")
    );
}
