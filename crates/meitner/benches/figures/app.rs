//! The real apps in `apps/`: each deployed, and each as a plain process.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use meitner_harness::{Answer, Deployed, Tenant, paths, run, try_send};
use serde_json::Value;
use tempfile::TempDir;

use crate::baseline::{baseline_python, free_address};
use crate::measure::{POLL, poll, timed};

/// What each app answers with, and what a redeploy changes.
const EDITION: &str = "\"first\"";
/// The least server that there is, so that its own imports do not flatter the ratio.
const WSGIREF: &str = "import os, wsgiref.simple_server, shop.wsgi
wsgiref.simple_server.make_server('127.0.0.1', int(os.environ['PORT']), shop.wsgi.application).serve_forever()";
const ONE_CALL: &str = "import main; main.main({'query': {}}, None)";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    FastApi,
    Django,
    Pandas,
    Express,
    Go,
}

/// A copy of one, with its dependencies installed beside it.
pub struct App {
    pub kind: Kind,
    pub name: &'static str,
    source: PathBuf,
    installed: TempDir,
}

impl App {
    pub fn new(kind: Kind) -> Self {
        let name = match kind {
            Kind::FastApi => "FastAPI",
            Kind::Django => "Django",
            Kind::Pandas => "pandas",
            Kind::Express => "Express",
            Kind::Go => "Go",
        };
        let source = paths::in_repository(&format!("crates/meitner/benches/figures/apps/{}", name.to_lowercase()));
        let installed = copy_of(&source);
        let app = Self { kind, name, source, installed };
        let mut install = match kind {
            Kind::Express => app.installer("npm", &["install", "--silent"]),
            Kind::Go => app.installer("go", &["build", "-o", "server"]),
            _ => app.uv(app.installed.path()),
        };
        assert!(install.status().unwrap().success());
        app
    }

    pub fn command(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        // Cargo's library path would slow every start.
        command.args(arguments).current_dir(self.installed.path()).env_remove("LD_LIBRARY_PATH");
        command.env("NODE_ENV", "production").stdout(Stdio::null());
        command
    }

    /// It reaches the registries as the platform's builds do. The project's own cluster has no other way out.
    fn installer(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = self.command(program, arguments);
        command.envs(variables_of_builds());
        command
    }

    fn uv(&self, target: &Path) -> Command {
        let arguments = ["pip", "install", "--quiet", "--no-cache", "--compile-bytecode", "-r", "requirements.txt"];
        let mut uv = self.installer(baseline_python().with_file_name("uv"), &arguments);
        uv.arg("--python").arg(baseline_python()).arg("--target").arg(target);
        uv
    }

    /// The milliseconds that uv takes for its packages, with nothing cached.
    pub fn time_uv(&self) -> f64 {
        let target = tempfile::tempdir().unwrap();
        timed(|| assert!(self.uv(target.path()).status().unwrap().success())).1
    }

    /// Its usual server, which takes its port from `PORT`.
    pub fn server(&self, address: SocketAddr) -> Command {
        let port = address.port().to_string();
        let uvicorn = ["-m", "uvicorn", "main:app", "--loop=uvloop", "--http=httptools", "--no-access-log"];
        let mut command = match self.kind {
            Kind::FastApi => self.command(baseline_python(), &[&uvicorn[..], &["--port", &port]].concat()),
            Kind::Django => self.command(baseline_python(), &["-c", WSGIREF]),
            Kind::Pandas => self.command(baseline_python(), &["-c", &format!("{ONE_CALL}; import os; os._exit(0)")]),
            Kind::Express => self.command("node", &["app.js"]),
            Kind::Go => self.command(self.installed.path().join("server"), &[]),
        };
        command.env("PORT", port).stderr(Stdio::null());
        command
    }

    /// One sample of S: the milliseconds from starting a plain process to its first answer.
    pub fn time_plain_start(&self) -> f64 {
        let address = free_address();
        let answers = || try_send("GET", &address.to_string(), &[], b"").is_ok_and(|answer| answer.status == 200);
        let (mut process, milliseconds) = timed(|| {
            let mut process = self.server(address).spawn().unwrap();
            if self.kind == Kind::Pandas {
                assert!(process.wait().unwrap().success());
            } else {
                poll(self.name, POLL, answers);
            }
            process
        });
        process.kill().and_then(|()| process.wait()).unwrap();
        milliseconds
    }

    /// Its files as a zip, in which it answers with this edition.
    pub fn archive(&self, edition: &str) -> Vec<u8> {
        let copy = copy_of(&self.source);
        let file = copy.path().join(match self.kind {
            Kind::FastApi | Kind::Pandas => "main.py",
            Kind::Django => "store/views.py",
            Kind::Express => "app.js",
            Kind::Go => "main.go",
        });
        std::fs::write(&file, std::fs::read_to_string(&file).unwrap().replace(EDITION, &format!("{edition:?}")))
            .unwrap();
        meitner_bundle::pack(copy.path(), u64::MAX).unwrap()
    }

    /// It may still be building.
    pub fn deploy(&self, tenant: &Tenant) -> Deployed {
        let (language, interface) = match self.kind {
            Kind::FastApi => ("python", "asgi"),
            Kind::Django => ("python", "wsgi"),
            Kind::Pandas => ("python", "handler"),
            Kind::Express => ("nodejs", "node"),
            Kind::Go => ("go", "server"),
        };
        tenant.deploy_archive(&[("language", language), ("interface", interface)], &self.archive("first"))
    }
}

/// `builds.env` among the cluster's values. A standalone server has none.
fn variables_of_builds() -> BTreeMap<String, String> {
    let Some(file) = std::env::var_os("MEITNER_TEST_VALUES") else {
        return BTreeMap::new();
    };
    let mut values: Value = serde_saphyr::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    serde_json::from_value::<Option<_>>(values["builds"]["env"].take()).unwrap().unwrap_or_default()
}

fn copy_of(source: &Path) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    run("cp", &["-RT", source.to_str().unwrap(), copy.path().to_str().unwrap()]);
    copy
}

/// Each app counts its instance's calls, which shows that a sample was cold.
pub fn assert_cold(answer: Answer) {
    assert_eq!(answer.is(200).json()["call"], 1);
}
