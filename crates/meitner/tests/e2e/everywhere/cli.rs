//! The command line, through the console's API.

use std::os::unix::fs::PermissionsExt;

use crate::harness::cli::Cli;
use crate::harness::{assert_has, platform};

#[test]
fn a_login_is_checked_and_kept_for_its_owner_alone() {
    let (tenant, cli) = (platform().tenant(), Cli::new());
    let login = format!("login http://{}/console/", tenant.platform.console);
    cli.fails(&login, "no token was given");
    assert_has(&cli.feed(&login, "short").stderr, "at least 6 characters");
    let file = cli.path("../home/.config/meitner/login.json");
    assert!(!file.exists());

    let ran = cli.feed(&login, format!("\u{feff}{}\r\n", tenant.token));
    assert_has(&String::from_utf8_lossy(&ran.stdout), &tenant.namespace());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(cli.ok("-v 0 logout"), "Logged out\n");
    assert!(!file.exists());
}
