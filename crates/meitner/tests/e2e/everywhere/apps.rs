//! Projects as people have them, from `cases/apps`. Each is deployed by `meitner deploy`.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use meitner_harness::cli::Cli;
use meitner_harness::{Deployed, Tenant, assert_has, has_language, paths, platform};
use serde::Deserialize;
use serde_json::Value;

use super::calls::Call;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/cases/apps");

macro_rules! files {
    ($($(#[$attribute:meta])* $test:ident: $file:literal;)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $test() {
            check_file($file);
        }
    )*};
}

files! {
    python_apps: "python";
    python_apps_with_packages: "python-packages";
    #[ignore = "long"] python_apps_that_take_long: "python-long";
    nodejs_apps: "nodejs";
    nodejs_apps_with_packages: "nodejs-packages";
    #[ignore = "long"] nodejs_apps_that_take_long: "nodejs-long";
    go_apps: "go";
    go_apps_with_packages: "go-packages";
    php_apps: "php";
    ruby_apps: "ruby";
    binary_apps: "binary";
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    /// A folder of `examples`, in place of files.
    example: Option<String>,
    files: BTreeMap<String, String>,
    executable: Vec<String>,
    /// The one file to deploy, in place of the folder.
    path: String,
    flags: String,
    interface: Option<String>,
    /// The command prints each of these.
    says: Vec<String>,
    /// The command fails, and prints each of these.
    fails: Option<Vec<String>>,
    calls: Vec<Call>,
}

fn check_file(name: &str) {
    if !has_language(name.split('-').next().unwrap()) {
        return;
    }
    let cases: Vec<Case> =
        serde_saphyr::from_str(&fs::read_to_string(format!("{CASES}/{name}.yaml")).unwrap()).unwrap();
    let tenant = platform().tenant();
    let failed = cases.iter().enumerate().filter(|(number, case)| {
        println!("case: {}", case.name);
        let name = format!("app{number}");
        let outcome = catch_unwind(AssertUnwindSafe(|| case.check(&tenant, &name)));
        // A tenant may have only so many.
        tenant.api("DELETE", &format!("/functions/{name}"), Value::Null);
        outcome.is_err()
    });
    assert_eq!(failed.map(|(_, case)| case.name.as_str()).collect::<Vec<_>>(), [""; 0]);
}

impl Case {
    fn check(&self, tenant: &Tenant, name: &str) {
        let cli = Cli::of(tenant);
        for (path, text) in &self.files {
            cli.write(path, text);
        }
        for path in &self.executable {
            fs::set_permissions(cli.path(path), Permissions::from_mode(0o755)).unwrap();
        }
        let source = match &self.example {
            Some(example) => paths::in_repository(&format!("examples/{example}")),
            None => cli.path(&self.path),
        };
        let ran = cli.run(&format!("deploy '{}' --name {name} {}", source.display(), self.flags));
        let said = format!("{}{}", String::from_utf8_lossy(&ran.stdout), ran.stderr);
        assert_eq!(ran.code, Some(self.fails.is_some().into()), "{said}");
        for part in self.fails.iter().flatten().chain(&self.says) {
            assert_has(&said, part);
        }
        if self.fails.is_some() {
            return;
        }
        let function = deployed(tenant, name);
        if let Some(interface) = &self.interface {
            assert_eq!(function.describe()["interface"], **interface);
        }
        for call in &self.calls {
            call.check(&function);
        }
    }
}

/// A function that has the default route.
pub fn deployed(tenant: &Tenant, name: &str) -> Deployed {
    Deployed { tenant: tenant.clone(), name: name.into(), route: format!("{}/{name}", tenant.prefix()) }
}
