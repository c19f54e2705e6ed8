//! What the provisioned policies mean, by the rules of NetworkPolicy.

use std::net::IpAddr;

use ipnet::IpNet;
use meitner_resources::{CellSize, Quota, QuotaName};
use meitner_tenancy::{Source, Tenant};
use serde_json::{Value, json};

use super::blueprint::{Item, Repair};
use super::{Blueprint, Fence};

fn blueprint() -> Blueprint {
    let networks = |texts: &[&str]| Vec::from_iter(texts.iter().map(|text| text.parse().unwrap()));
    Blueprint {
        installation: "meitner".into(),
        owner: Default::default(),
        quota: Quota { pods: 30, requested_millicores: 1000, requested_bytes: 2 << 30, ..Quota::default() },
        cell: CellSize { requested_millicores: 1, max_millicores: 1, requested_bytes: 1, max_bytes: 1 },
        confine_all: false,
        fences_all: true,
        fence: Fence {
            home: "meitner".into(),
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
    let Repair::Create(mut object) = blueprint.repair(item, namespace, Some(tenant), None)? else { return None };
    Some(object["spec"].take())
}

/// The labels of a pod with this name.
fn pod(name: &str) -> Value {
    match name {
        "cell" | "connector" => json!({ "meitner.io/cell": name }),
        "router" => json!({ "app.kubernetes.io/name": "meitner" }),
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
    let first = match rule["port"].as_str() {
        Some(name) => json!({ "http": 8888, "internal": 8890 })[name].as_u64().unwrap(),
        None => rule["port"].as_u64().unwrap(),
    };
    rule["protocol"] == protocol && (first..=rule["endPort"].as_u64().unwrap_or(first)).contains(&port)
}

/// Checks where the pod `from` of a tenant can connect to. Each place is `to port`, with `udp` after it if it is.
#[track_caller]
fn check(blueprint: &Blueprint, owner: &str, from: &str, open: &[&str], closed: &[&str]) {
    let (namespace, name) = from.split_once('/').unwrap();
    let policies = [Item::Egress, Item::ConnectorEgress].map(|item| spec(blueprint, item, namespace, &tenant(owner)));
    let binding = Vec::from_iter(policies.iter().flatten().filter(|it| selects(&it["podSelector"], &pod(name))));
    let reaches = |place: &str| {
        let words = Vec::from_iter(place.split(' '));
        let (protocol, port) = (if words.len() > 2 { "UDP" } else { "TCP" }, words[1].parse().unwrap());
        let fits = |list: &Value, test: &dyn Fn(&Value) -> bool| items(list).next().is_none() || items(list).any(test);
        let allows = |rule: &Value| {
            fits(&rule["to"], &|peer| is_peer(peer, words[0]))
                && fits(&rule["ports"], &|it| is_port(it, protocol, port))
        };
        binding.is_empty() || binding.iter().any(|policy| items(&policy["egress"]).any(allows))
    };
    open.iter().for_each(|place| assert!(reaches(place), "{from} cannot reach {place}"));
    closed.iter().for_each(|place| assert!(!reaches(place), "{from} reaches {place}"));
}

const OPEN_TO_ALL: [&str; 9] = [
    "203.0.113.7 443",
    "203.0.113.7 5432",
    "203.0.113.7 123 udp",
    "10.1.2.3 5432",
    "10.96.0.10 53 udp",
    "169.254.20.10 53",
    "169.254.20.10 53 udp",
    "kube-system/dns 53 udp",
    "meitner/router 8890",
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
const NEIGHBOURS: [&str; 3] = ["shop/database 5432", "kafka/broker 9092", "meitner/router 8888"];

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
    (blueprint.fence.resolvers, blueprint.fence.allowed_networks) = (Vec::new(), Vec::new());
    check(&blueprint, "shop", "shop/cell", &["kube-system/dns 53"], &CLOSED_TO_ALL);
    blueprint.fence.allowed_networks = vec!["0.0.0.0/0".parse().unwrap()];
    check(&blueprint, "shop", "shop/cell", &["10.2.0.1 80"], &["169.254.169.254 80"]);
}

#[test]
fn the_other_workloads_of_a_labelled_namespace_are_left_alone() {
    let (blueprint, mut shop) = (blueprint(), tenant("shop"));
    check(&blueprint, "shop", "shop/database", &CLOSED_TO_ALL, &[]);
    assert_eq!([Item::Quota, Item::Limits].map(|item| spec(&blueprint, item, "shop", &shop)), [None, None]);

    shop.quotas.0.insert(QuotaName::MemoryLimitsBytes, 1 << 30);
    let scope = json!({ "scopeName": "PriorityClass", "operator": "In", "values": ["meitner-cells"] });
    let hard = json!({ "pods": "30", "requests.cpu": "1000m", "requests.memory": "2Gi", "limits.memory": "1Gi" });
    let expected = json!({ "hard": hard, "scopeSelector": { "matchExpressions": [scope] } });
    assert_eq!(spec(&blueprint, Item::PodQuota, "shop", &shop), Some(expected));
}
