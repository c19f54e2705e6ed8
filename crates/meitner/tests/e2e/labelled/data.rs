//! Keys, volumes and tools for a user with a kubeconfig.

use meitner_harness::cli::Cli;
use meitner_harness::cluster::{own_address, shared};
use meitner_harness::wait_until;

use crate::everywhere::{keys, sealed, tools, volumes};

#[test]
fn keys_and_tools_are_reached_through_the_api_server() {
    let Some(cluster) = shared() else { return };
    let namespace = cluster.tenant();
    let cli = Cli::confined_to(&namespace);
    keys::browses_and_edits_keys(&cli);
    tools::offers_a_tool(&cli);
}

#[test]
fn a_volume_is_a_claim_that_its_user_makes() {
    let Some(cluster) = shared() else { return };
    let namespace = cluster.tenant();
    let cli = Cli::confined_to(&namespace);
    cli.fails("volume create data --size 1Mi", "persistentvolumeclaims");
    namespace.kubectl("create role claims --verb get,create,update,delete --resource persistentvolumeclaims");
    namespace
        .kubectl(&format!("create rolebinding claims --role claims --serviceaccount {}:developer", namespace.name));
    let may_create = format!("auth can-i create pvc -n {0} --as system:serviceaccount:{0}:developer", namespace.name);
    wait_until("the role to count", || cluster.try_kubectl(&may_create, "").is_ok());
    volumes::releases_once(&cli, &namespace.name);
}

#[test]
fn a_pod_can_be_given_no_network_where_no_policy_is_enforced() {
    let Some(cluster) = shared() else { return };
    sealed::loses_its_network_and_keeps_the_door(&cluster.platform(), own_address());
}
