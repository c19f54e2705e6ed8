//! Where the pods that run for a tenant may connect to, as the egress rules of a NetworkPolicy.
//!
//! Pods are named by selectors and all else by address, because plugins differ in whether an address matches a pod.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use ipnet::{IpNet, Ipv4Net};
use meitner_cells::NOT_PUBLIC;
use meitner_resources::labels;
use serde_json::{Value, json};

const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
const PLATFORM_LABEL: (&str, &str) = ("app.kubernetes.io/name", "meitner");
const LINK_LOCAL: IpNet = IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(169, 254, 0, 0), 16));
const DNS: u16 = 53;
/// Where clusters keep their resolvers' pods, and the port that those listen on.
const RESOLVER_PODS: [(&str, u16); 2] = [("kube-system", DNS), ("openshift-dns", 5353)];

pub struct Fence {
    /// The platform's own namespace.
    pub home: String,
    /// The namespaces that hold tenants' pods and have no label to say so.
    pub unlabelled: BTreeSet<String>,
    /// The addresses at which pods reach the cluster's DNS.
    pub resolvers: Vec<IpNet>,
    pub allowed_networks: Vec<IpNet>,
}

pub fn in_namespace(name: &str) -> Value {
    json!({ "namespaceSelector": { "matchLabels": { NAMESPACE_NAME: name } } })
}

fn not_in(key: &str, values: Value) -> Value {
    json!({ "key": key, "operator": "NotIn", "values": values })
}

fn both_protocols(port: u16) -> Value {
    json!([{ "protocol": "UDP", "port": port }, { "protocol": "TCP", "port": port }])
}

/// A range that is opened does not open a cloud's metadata address along with it.
fn block(network: &IpNet) -> Value {
    match network.trunc() {
        wide if wide != LINK_LOCAL && wide.contains(&LINK_LOCAL) => {
            json!({ "ipBlock": { "cidr": wide, "except": [LINK_LOCAL] } })
        }
        network => json!({ "ipBlock": { "cidr": network } }),
    }
}

impl Fence {
    /// For a confined tenant: the platform's internal ports, the cluster's DNS, public addresses, and what the operator
    /// allows.
    pub fn confined(&self) -> Vec<Value> {
        let mut rules = vec![self.to_platform("internal")];
        rules.extend(
            RESOLVER_PODS.map(|(name, port)| json!({ "to": [in_namespace(name)], "ports": both_protocols(port) })),
        );
        // A rule with nobody in it would open everything.
        if !self.resolvers.is_empty() {
            rules.push(json!({ "to": Vec::from_iter(self.resolvers.iter().map(block)), "ports": both_protocols(DNS) }));
        }
        if !self.allowed_networks.is_empty() {
            rules.push(json!({ "to": Vec::from_iter(self.allowed_networks.iter().map(block)) }));
        }

        // The web's ports stand alone too, for the plugins that read a range as its first port.
        let mut ports = Vec::from([80, 443].map(|port| json!({ "protocol": "TCP", "port": port })));
        for (first, last) in [(1, DNS - 1), (DNS + 1, u16::MAX)] {
            ports
                .extend(["UDP", "TCP"].map(|protocol| json!({ "protocol": protocol, "port": first, "endPort": last })));
        }
        // No IPv6 range is open by default, because a cluster's own addresses may be anywhere in it.
        rules.push(json!({ "to": [{ "ipBlock": { "cidr": "0.0.0.0/0", "except": NOT_PUBLIC } }], "ports": ports }));
        rules
    }

    /// For any other: also the platform's public ports, the tenant's `own` namespaces, and those that are no tenant's.
    pub fn neighbourly(&self, own: &BTreeSet<&str>) -> Vec<Value> {
        // The platform may be installed in a tenant's namespace.
        let others = json!({ "matchExpressions": [not_in(PLATFORM_LABEL.0, json!([PLATFORM_LABEL.1]))] });
        let own = json!({ "matchExpressions": [{ "key": NAMESPACE_NAME, "operator": "In", "values": own }] });
        let closed = BTreeSet::from_iter(self.unlabelled.iter().chain([&self.home]));
        let shared = json!({ "matchExpressions": [
            not_in(labels::MANAGED, json!(["true"])),
            not_in(labels::MANAGED_BY, json!([labels::CONSOLE])),
            not_in(NAMESPACE_NAME, json!(closed)),
        ] });
        // A namespace that has lost its label may still have cells.
        let no_cells = json!({ "matchExpressions": [{ "key": labels::CELL, "operator": "DoesNotExist" }] });

        let mut rules = self.confined();
        rules.push(self.to_platform("http"));
        rules.push(json!({ "to": [
            { "namespaceSelector": own, "podSelector": others },
            { "namespaceSelector": shared, "podSelector": no_cells },
        ] }));
        rules
    }

    fn to_platform(&self, port: &str) -> Value {
        let mut pods = in_namespace(&self.home);
        pods["podSelector"] = json!({ "matchLabels": { PLATFORM_LABEL.0: PLATFORM_LABEL.1 } });
        json!({ "to": [pods], "ports": [{ "protocol": "TCP", "port": port }] })
    }
}
