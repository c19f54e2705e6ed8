//! The hosts that the operator has given to tenants. Every other is open to all.

use std::collections::{BTreeSet, HashMap};

/// For each such host, its namespaces.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Grants(HashMap<String, BTreeSet<String>>);

impl Grants {
    /// Replaces what a namespace has.
    pub fn set(&mut self, namespace: &str, hosts: BTreeSet<String>) {
        self.0.retain(|_, owners| {
            owners.remove(namespace);
            !owners.is_empty()
        });
        for host in hosts {
            self.0.entry(host).or_default().insert(namespace.into());
        }
    }

    /// Whether a namespace's routes may answer at a host.
    pub fn admit(&self, host: &str, namespace: &str) -> bool {
        self.0.get(host).is_none_or(|owners| owners.contains(namespace))
    }
}
