//! From a provider's sign-in to HTTPS on a tenant's domain. The steps, and the provider, are in `web/test/team.js`.

use std::fs;
use std::process::Command;

use meitner_harness::pebble::{self, Pebble, SERVER_NAME};
use meitner_harness::{paths, wait_until};

use super::{run, steps};
use crate::standalone::network::on_own_host;

const ISSUER: &str = "http://127.0.0.1:9000";
/// It has what a Basic credential must escape.
const CLIENT_SECRET: &str = "a secret: 100% +/=";

#[test]
#[ignore = "long"]
fn a_team_signs_in_and_its_ci_deploys_to_https_on_its_own_domain() {
    let Some(steps) = steps("team.js").filter(|_| pebble::is_installed()) else { return };
    on_own_host(|| {
        let pebble = Pebble::start(90 * 86_400);
        let provider = format!(
            "name=company,issuer={ISSUER},client-id=meitner,client-secret-file=secret,scopes=openid email groups"
        );
        let launch = pebble.server().env("MEITNER_AUTH_PROVIDERS", provider);
        fs::write(launch.path("secret"), format!("{CLIENT_SECRET}\n")).unwrap();
        let server = launch.start();
        wait_until("the server's certificate", || server.log().contains("got a certificate"));

        // So that every program in the steps finds these names as it would find real ones.
        fs::write(launch.path("hosts"), format!("127.0.0.1 {SERVER_NAME} shop.example.test\n")).unwrap();
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-ec", r#"mount --bind "$0" /etc/hosts; exec "$@""#]).arg(launch.path("hosts"));
        command.arg(steps.get_program()).args(steps.get_args());
        command.envs(steps.get_envs().map(|(name, value)| (name, value.unwrap())));
        command
            .env("CONSOLE_URL", format!("https://{SERVER_NAME}"))
            .env("ISSUER", ISSUER)
            .env("CLIENT_SECRET", CLIENT_SECRET)
            .env("MEITNER", paths::binary())
            .env("ROOT_CERTIFICATE", pebble.root())
            .env("DNS_RECORDS", &pebble.names.records)
            .env("FOLDER", launch.path("people"));
        run(command);
    });
}
