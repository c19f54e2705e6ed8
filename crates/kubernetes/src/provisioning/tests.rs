//! What is written to the API server, and what the provisioned policies mean by the rules of NetworkPolicy.

use std::net::IpAddr;

use ipnet::IpNet;
use meitner_resources::{CellSize, Quota, QuotaName};
use meitner_tenancy::{Part, Registry, Source, Tenant};
use serde_json::{Value, json};

use super::blueprint::Repair;
use super::item::Item;
use super::{Blueprint, Fence, Provisioner};
use crate::testing::{Fixture, Writes, assert_writes, owner};

fn blueprint() -> Blueprint {
    let networks = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
    Blueprint {
        installation: "meitner".into(),
        owner: owner(),
        quota: Quota { pods: 30, requested_millicores: 1000, requested_bytes: 2 << 30, ..Quota::default() },
        cell: CellSize { requested_millicores: 1, max_millicores: 1, requested_bytes: 1, max_bytes: 1 },
        confine_all: false,
        fences_all: true,
        fence: Fence {
            platform_namespace: "meitner".into(),
            unlabelled: ["default".into(), "annex".into()].into(),
            resolvers: networks(&["10.96.0.10/32", "169.254.20.10/32"]),
            allowed_networks: networks(&["10.1.0.0/16"]),
        },
        priority_class: "meitner-cells".into(),
    }
}

fn labels_of(namespace: &str) -> Value {
    let mut labels = match namespace {
        "shop" | "rival" => json!({ "fission.io/managed": "true" }),
        "stranger" => json!({ "fission.io/managed": "true", "managed-by": "fission-console" }),
        _ => json!({}),
    };
    labels["kubernetes.io/metadata.name"] = namespace.into();
    labels
}

fn tenant(name: &str) -> Tenant {
    let namespace = json!({ "metadata": { "name": name, "labels": labels_of(name) } });
    Tenant::of(&serde_json::from_value(namespace).unwrap(), Source::Watcher)
}

fn spec(blueprint: &Blueprint, item: Item, namespace: &str, tenant: &Tenant) -> Option<Value> {
    let Repair::Create(object) = blueprint.repair(item, namespace, Some(tenant), None)? else { return None };
    Some(json!(object)["spec"].take())
}

/// The labels of a pod with this name.
fn pod(name: &str) -> Value {
    match name {
        "cell" | "connector" => json!({ "meitner.io/cell": name }),
        "router" | "console" => json!({ "app.kubernetes.io/name": "meitner", "app.kubernetes.io/component": name }),
        _ => json!({ "app": name }),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn selects(selector: &Value, labels: &Value) -> bool {
    selector["matchLabels"].as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
        && items(&selector["matchExpressions"]).all(|rule| {
            let value = &labels[rule["key"].as_str().unwrap()];
            let is_listed = items(&rule["values"]).any(|listed| listed == value);
            match rule["operator"].as_str().unwrap() {
                "In" => is_listed,
                "NotIn" => !is_listed,
                operator => value.is_null() == (operator == "DoesNotExist"),
            }
        })
}

/// `to` is an address, or a pod as `namespace/name`.
fn is_peer(peer: &Value, to: &str) -> bool {
    let has =
        |network: &Value| network.as_str().unwrap().parse::<IpNet>().unwrap().contains(&to.parse::<IpAddr>().unwrap());
    match (to.split_once('/'), peer.get("ipBlock")) {
        (None, Some(block)) => has(&block["cidr"]) && !items(&block["except"]).any(has),
        (Some((namespace, name)), None) => {
            selects(peer.get("namespaceSelector").unwrap(), &labels_of(namespace))
                && selects(&peer["podSelector"], &pod(name))
        }
        _ => false,
    }
}

fn is_port(rule: &Value, protocol: &str, port: u64) -> bool {
    // Some plugins drop a rule with a named port.
    let first = rule["port"].as_u64().unwrap();
    rule["protocol"] == protocol && (first..=rule["endPort"].as_u64().unwrap_or(first)).contains(&port)
}

/// Checks where the pod `from` of a tenant can connect to. Each destination is `to port`, with `udp` after it if it is.
#[track_caller]
fn check(blueprint: &Blueprint, owner: &str, from: &str, open: &[&str], closed: &[&str]) {
    let (namespace, name) = from.split_once('/').unwrap();
    let policies = [Item::Egress, Item::ConnectorEgress].map(|item| spec(blueprint, item, namespace, &tenant(owner)));
    let binding: Vec<_> =
        policies.iter().flatten().filter(|policy| selects(&policy["podSelector"], &pod(name))).collect();
    let reaches = |destination: &str| {
        let words: Vec<_> = destination.split(' ').collect();
        let protocol = if words.len() > 2 { "UDP" } else { "TCP" };
        let port = words[1].parse().unwrap();
        let fits = |list: &Value, test: &dyn Fn(&Value) -> bool| items(list).next().is_none() || items(list).any(test);
        let allows = |rule: &Value| {
            fits(&rule["to"], &|peer| is_peer(peer, words[0]))
                && fits(&rule["ports"], &|it| is_port(it, protocol, port))
        };
        binding.is_empty() || binding.iter().any(|policy| items(&policy["egress"]).any(allows))
    };
    for destination in open {
        assert!(reaches(destination), "{from} cannot reach {destination}");
    }
    for destination in closed {
        assert!(!reaches(destination), "{from} reaches {destination}");
    }
}

const OPEN_TO_ALL: [&str; 10] = [
    "203.0.113.7 443",
    "203.0.113.7 5432",
    "203.0.113.7 123 udp",
    "10.1.2.3 5432",
    "10.96.0.10 53 udp",
    "169.254.20.10 53",
    "169.254.20.10 53 udp",
    "kube-system/dns 53 udp",
    "meitner/router 8890",
    "meitner/console 8081",
];
const CLOSED_TO_ALL: [&str; 14] = [
    "169.254.169.254 80",
    "169.254.169.254 53 udp",
    "169.254.20.10 8080",
    "fd00:ec2::254 80",
    "10.2.0.1 10250",
    "10.2.0.1 53 udp",
    "203.0.113.7 53",
    "203.0.113.7 53 udp",
    "rival/database 5432",
    "rival/database 53",
    "rival/router 8890",
    "meitner/router 9090",
    "meitner/router 8082",
    "meitner/ledger 8890",
];
const NEIGHBOURS: [&str; 4] =
    ["shop/database 5432", "kafka/broker 9092", "meitner/router 8888", "meitner/console 8080"];

#[test]
fn every_tenants_pods_are_closed_to_link_local_addresses_other_tenants_and_the_admin_ports() {
    for (owner, from) in
        [("shop", "shop/cell"), ("shop", "shop/connector"), ("default", "annex/cell"), ("stranger", "stranger/any")]
    {
        for confine_all in [false, true] {
            check(&Blueprint { confine_all, ..blueprint() }, owner, from, &OPEN_TO_ALL, &CLOSED_TO_ALL);
        }
    }
}

#[test]
fn a_labelled_tenant_keeps_its_own_namespace_and_the_shared_services() {
    let tenants = ["default/database 5432", "annex/cell 8888", "stranger/cell 8888", "unlabelled/cell 8888"];
    check(&blueprint(), "shop", "shop/cell", &NEIGHBOURS, &tenants);
    check(
        &blueprint(),
        "default",
        "annex/cell",
        &["default/database 5432", "annex/cache 6379"],
        &["shop/database 5432"],
    );
    check(&blueprint(), "meitner", "meitner/cell", &["meitner/database 5432"], &["meitner/router 9090"]);
    check(&blueprint(), "stranger", "stranger/cell", &[], &NEIGHBOURS);

    let confining = Blueprint { confine_all: true, ..blueprint() };
    check(&confining, "shop", "shop/cell", &[], &NEIGHBOURS);
    check(&confining, "shop", "shop/connector", &NEIGHBOURS, &tenants);
}

#[test]
fn no_setting_opens_more_than_it_names() {
    let mut blueprint = blueprint();
    blueprint.fence.resolvers.clear();
    blueprint.fence.allowed_networks.clear();
    check(&blueprint, "shop", "shop/cell", &["kube-system/dns 53"], &CLOSED_TO_ALL);
    blueprint.fence.allowed_networks = vec!["0.0.0.0/0".parse().unwrap()];
    check(&blueprint, "shop", "shop/cell", &["10.2.0.1 80"], &["169.254.169.254 80"]);
}

#[test]
fn the_other_workloads_of_a_labelled_namespace_are_left_alone() {
    let blueprint = blueprint();
    let mut shop = tenant("shop");
    check(&blueprint, "shop", "shop/database", &CLOSED_TO_ALL, &[]);
    assert_eq!([Item::Quota, Item::Limits].map(|item| spec(&blueprint, item, "shop", &shop)), [None, None]);

    shop.quotas.0.insert(QuotaName::MemoryLimitsBytes, 1 << 30);
    let scope = json!({ "scopeName": "PriorityClass", "operator": "In", "values": ["meitner-cells"] });
    let hard = json!({ "pods": "30", "requests.cpu": "1000m", "requests.memory": "2Gi", "limits.memory": "1Gi" });
    let expected = json!({ "hard": hard, "scopeSelector": { "matchExpressions": [scope] } });
    assert_eq!(spec(&blueprint, Item::PodQuota, "shop", &shop), Some(expected));
}

/// What activating both tenants writes, on a cluster that has these objects already.
async fn provision(blueprint: Blueprint, existing: impl IntoIterator<Item = Value>) -> Writes {
    let fixture = Fixture::new(existing).await;
    let Fixture { cluster, catalog, pods, workloads, .. } = &fixture;
    let registry = Registry::new(Default::default());
    let log_pods = crate::LogPods::start(pods, &registry, 0, std::time::Duration::ZERO);
    let provisioner = Provisioner::new(cluster, blueprint, catalog, &registry, pods, workloads.clone(), &log_pods);
    for name in ["shop", "stranger"] {
        provisioner.activate(&fixture.tenant(name)).await.unwrap();
    }
    // The tenants' workloads are being written meanwhile.
    let is_of_an_item = |request: &str| Item::ALL.iter().any(|item| request.contains(item.kind().plural));
    let mut writes = fixture.writes();
    writes.retain(|request, _| is_of_an_item(request));
    writes
}

const WRITTEN: &str = include_str!("written.json");

/// The objects of a cluster that has been provisioned.
fn provisioned() -> Vec<Value> {
    let mut objects = Vec::new();
    for (request, mut object) in serde_json::from_str::<Writes>(WRITTEN).unwrap() {
        object["metadata"]["namespace"] = request.rsplit('/').nth(2).unwrap().into();
        objects.push(object);
    }
    objects
}

#[tokio::test]
async fn new_tenants_get_exactly_these_objects() {
    assert_writes(&provision(blueprint(), []).await, WRITTEN);
}

#[tokio::test]
async fn a_tenant_that_is_in_order_costs_no_write_however_its_quantities_are_spelled() {
    let respelled = json!(provisioned()).to_string().replace(r#""1000m""#, r#""1""#);
    assert!(respelled.contains(r#""requests.cpu":"1""#));
    assert_eq!(provision(blueprint(), serde_json::from_str::<Vec<Value>>(&respelled).unwrap()).await, Writes::new());
}

#[tokio::test]
async fn what_was_altered_is_put_back_and_what_others_added_stays() {
    let mut objects = provisioned();
    for object in objects.iter_mut().filter(|object| object["metadata"]["namespace"] == "shop") {
        match object["metadata"]["name"].as_str().unwrap() {
            "meitner-egress" => {
                object["spec"]["egress"] = json!([{}]);
                object["metadata"]["labels"]["team"] = "a".into();
            }
            "meitner-console" => object["roleRef"]["name"] = "cluster-admin".into(),
            // Another platform's accounts are used as they are.
            _ if object["kind"] == "ServiceAccount" => {
                object["metadata"]["labels"] = json!({});
                object["automountServiceAccountToken"] = true.into();
            }
            _ => {}
        }
    }
    let writes = provision(blueprint(), objects).await;

    let policy = "/apis/networking.k8s.io/v1/namespaces/shop/networkpolicies/meitner-egress";
    let binding = "/apis/rbac.authorization.k8s.io/v1/namespaces/shop/rolebindings/meitner-console";
    let requests: Vec<_> = writes.keys().cloned().collect();
    assert_eq!(requests, [format!("DELETE {binding}"), format!("POST {binding}"), format!("PUT {policy}")]);
    let replaced = &writes[&format!("PUT {policy}")];
    assert_eq!(Some(&replaced["spec"]), spec(&blueprint(), Item::Egress, "shop", &tenant("shop")).as_ref());
    assert_eq!(replaced["metadata"]["labels"]["team"], "a");
}
