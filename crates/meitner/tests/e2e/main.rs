//! Drives the built binary as its users do, with real interpreters and sandboxes.
//!
//! A test with `#[ignore = "long"]` runs in `scripts/test full`, and every other one in CI too. See `docs/testing.md`.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod crds;

/// What holds wherever the platform runs. These tests share one platform, and each has tenants of its own.
mod everywhere {
    pub mod answers;
    pub mod apps;
    mod archives;
    mod audit;
    mod bodies;
    mod builds;
    mod calls;
    mod canaries;
    pub mod cli;
    mod conflicts;
    pub mod deploying;
    pub mod domains;
    mod errors;
    pub mod estate;
    mod examples;
    mod executors;
    mod failures;
    mod functions;
    mod identity;
    pub mod interfaces;
    pub mod invocations;
    pub mod isolation;
    pub mod keys;
    mod languages;
    pub mod layers;
    pub mod linearizable;
    pub mod links;
    mod lint;
    mod logs;
    mod members;
    mod namesakes;
    pub mod neighbours;
    mod oci;
    mod openapi;
    mod operator;
    mod pages;
    pub mod previews;
    mod profiles;
    pub mod projects;
    mod providers;
    mod provisioned;
    mod request_ids;
    mod resources;
    mod rights;
    pub mod rollouts;
    mod routes;
    mod routing;
    mod runtimes;
    mod schedules;
    pub mod sealed;
    mod secrets;
    mod servers;
    pub mod sessions;
    mod settings;
    mod sibling_calls;
    pub mod siblings;
    pub mod specs;
    mod status;
    mod store;
    mod streaming;
    mod tenants;
    mod tokens;
    pub mod tools;
    mod topics;
    mod usage;
    mod variables;
    pub mod versions;
    pub mod volumes;
    pub mod warm;
    mod websockets;
}

/// `meitner serve` as a process on a host.
mod standalone {
    mod answers;
    mod browser;
    mod budget;
    pub mod certificates;
    mod clock;
    mod conflicts;
    mod data;
    mod dev;
    mod dns;
    mod doctor;
    mod faults;
    mod installation;
    mod invocations;
    mod kafka;
    mod languages;
    mod layers;
    mod limits;
    mod links;
    mod login;
    mod lost_archives;
    mod monitoring;
    mod network;
    mod operator;
    mod proxies;
    mod records;
    mod restarts;
    pub mod sandbox;
    pub mod server;
    mod set_aside;
    mod sleep;
    mod storage;
    mod stored;
    mod tls;
    mod traces;
}

/// What only a host with systemd and cgroup v2 shows. These tests change their host, so they run only in `scripts/guest`, in turn.
mod systemd {
    mod hosts;
    mod service;
}

/// Tenants by label, on a real cluster. These tests share it, and leave the installation as it is.
mod labelled {
    mod cli;
    mod data;
    mod deploying;
    mod enrolment;
    mod gitops;
    mod images;
    mod isolation;
    mod later_fields;
    mod log_pods;
    mod openshift;
    mod operator;
    mod rollouts;
    mod siblings;
    mod status;
    mod versions;
    pub mod workloads;
}

/// The chart on a real cluster, with the default values. These tests take turns, because they disturb the installation.
mod kubernetes {
    mod admission;
    mod cells;
    mod chart;
    mod console;
    mod doctor;
    mod faults;
    mod foreign_kinds;
    mod key;
    mod older_crds;
    mod repair;
    mod restarts;
    mod rights;
    pub mod router;
    mod storage;
    mod tenancy;
    mod triggers;
}

/// The chart with other values. These tests take turns too, and are together so that none waits for the default values in vain.
mod reconfigured {
    mod authentication;
    mod chart;
    mod domains;
    mod kafka;
    mod restore;
    mod two_consoles;
}

/// A cluster of two nodes, with NetworkPolicies enforced, metrics and an Ingress controller. These tests take turns.
mod nodes {
    mod addons;
    mod faults;
    mod policies;
}

/// From one installation to the next. Each of these tests gets a fresh cluster.
mod upgrade {
    mod backup;
    mod from_last_release;
}
