//! `meitner deploy` and `spec`, through the kubeconfig of a user who has one namespace.

use meitner_harness::cli::Cli;
use meitner_harness::{assert_has, cluster, send, wait_until};

use crate::everywhere::{deploying, specs};

#[test]
fn a_folder_is_deployed_through_a_kubeconfig() {
    let Some(cluster) = cluster::shared() else { return };
    let namespace = cluster.tenant();
    let cli = Cli::confined_to(&namespace);
    assert_has(&deploying::a_folder_is_deployed_called_and_updated(&cli), &format!("/ns/{}/my-shop", namespace.name));
    assert!(namespace.names("packages").len() <= 2, "superseded packages pile up");

    let cli = cli.env("FISSION_ROUTER_URL", format!("http://{}", namespace.router));
    let url = cli.ok("deploy 'My Shop'");
    wait_until("the router to have it", || {
        send("POST", deploying::address(&url), &[], b"").text().starts_with("built a=b POST")
    });
    cli.fails("deploy 'My Shop' --public=false", "is public");
}

#[test]
fn specs_are_applied_through_a_kubeconfig() {
    let Some(cluster) = cluster::shared() else { return };
    let namespace = cluster.tenant();
    specs::a_directory_is_applied_once_and_destroyed(&Cli::confined_to(&namespace), &namespace.name);
}

#[test]
fn an_app_gets_the_paths_below_its_route_also_when_it_was_a_handler() {
    let Some(cluster) = cluster::shared() else { return };
    let namespace = cluster.tenant();
    let cli = Cli::confined_to(&namespace);
    cli.write("main.py", meitner_harness::HELLO);
    cli.ok("deploy --name grown");
    cli.write("main.py", crate::everywhere::interfaces::GUARDED);
    for name in ["grown", "new"] {
        cli.ok(&format!("deploy --name {name}"));
        let route = format!("/ns/{}/{name}", namespace.name);
        let delete = || send("DELETE", &format!("{}{route}/admin?key", namespace.router), &[], b"");
        wait_until("the router to have it", || delete().text() == format!("DELETE {route}"));
    }
}
