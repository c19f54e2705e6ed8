use meitner_harness::assert_has;
use meitner_harness::cluster::{CHART, alone};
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
        let stored: Value =
            cluster.feed(&format!("create -n {} -o json -f -", namespace.name), &object.to_string()).parse().unwrap();
        assert_eq!((&stored["spec"], &stored["status"]), (&object["spec"], &object["status"]));
    }
    assert!(!namespace.names("fn").is_empty() && !namespace.names("pkg").is_empty());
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
        let refusal = std::process::Command::new("helm").args(["template", CHART]).args(flags.split(' ')).output();
        assert_has(&String::from_utf8_lossy(&refusal.unwrap().stderr), "console.replicas above 1 needs");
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
