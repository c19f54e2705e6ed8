mod origins;
mod team;

use std::path::Path;
use std::process::Command;

use meitner_harness::{Launch, can_run, has_language};

/// The command for a file in `web/test`. `None` means that the test is skipped.
fn steps(file: &str) -> Option<Command> {
    let web = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../web");
    let path = std::env::var_os("PATH").unwrap();
    let chromium = std::env::split_paths(&path).map(|folder| folder.join("chromium")).find(|it| it.exists());
    let has_driver = web.join("node_modules/playwright-core").exists();
    if !can_run(chromium.is_some() && has_driver, "chromium, and the packages in web; scripts/test installs them") {
        return None;
    }
    let mut command = Command::new("node");
    command.arg(web.join("test").join(file)).env("CHROMIUM", chromium.unwrap());
    Some(command)
}

fn run(mut steps: Command) {
    let output = steps.output().unwrap();
    println!("{}", String::from_utf8_lossy(&output.stdout));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn a_tenant_and_the_operator_do_everything_in_chromium() {
    let Some(mut steps) = steps("main.js") else { return };
    // A cell for each language, and others for a volume and for no network.
    let server = Launch::demo().env("QUOTA_LIM_CPU", "24").env("QUOTA_LIM_MEM", "12Gi").start();
    let mut languages = vec!["go", "nodejs", "php", "ruby", "binary", "python"];
    languages.retain(|language| has_language(language));

    steps
        .env("CONSOLE_URL", format!("http://{}", server.platform.console))
        .env("ADMIN_URL", format!("http://{}", server.platform.admin))
        .env("OPERATOR_TOKEN", server.launch.operator().run("operator-token").trim())
        .env("LANGUAGES", languages.join(","));
    run(steps);
}
