//! The built binary as a user runs it: in a folder and a home of its own, through either connection.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::cluster::Namespace;
use super::{Tenant, assert_has, paths, wait_until};

pub struct Cli {
    folder: TempDir,
    env: BTreeMap<String, OsString>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// A command that goes on until it is dropped.
pub struct Running {
    process: Child,
    output: PathBuf,
}

/// As a shell splits them.
pub fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

impl Default for Cli {
    fn default() -> Self {
        Self::new()
    }
}

impl Cli {
    /// With no connection.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("work")).unwrap();
        let home = folder.path().join("home");
        let path = std::env::var_os("PATH").unwrap();
        Self { folder, env: BTreeMap::new() }.env("HOME", home).env("PATH", path)
    }

    /// Through the console's API.
    pub fn of(tenant: &Tenant) -> Self {
        Self::new()
            .env("MEITNER_URL", format!("http://{}", tenant.platform.console))
            .env("MEITNER_TOKEN", &tenant.token)
    }

    /// Through the kubeconfig of a service account that has rights in this namespace alone.
    pub fn confined_to(namespace: &Namespace<'_>) -> Self {
        let role = json!({ "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": { "name": "developer" },
            "rules": [
                { "apiGroups": ["fission.io"], "resources": ["*"], "verbs": ["*"] },
                { "apiGroups": [""], "resources": ["pods", "pods/log", "secrets", "configmaps"], "verbs": ["get", "list"] },
            ],
        });
        let name = &namespace.name;
        namespace.cluster.feed(&format!("apply -n {name} -f -"), &role.to_string());
        namespace.kubectl("create serviceaccount developer");
        namespace.kubectl(&format!("create rolebinding developer --role developer --serviceaccount {name}:developer"));
        let mut config: Value =
            serde_json::from_str(&namespace.kubectl("config view --minify --flatten -o json")).unwrap();
        config["users"][0]["user"] = json!({ "token": namespace.kubectl("create token developer").trim() });
        config["contexts"][0]["context"]["namespace"] = json!(name);
        let cli = Self::new();
        let file = cli.folder.path().join("kubeconfig");
        fs::write(&file, config.to_string()).unwrap();
        let cli = cli.env("KUBECONFIG", file);
        wait_until("the role to count", || cli.run("fn list").code == Some(0));
        cli
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// In the folder that commands run in. Its home is `../home`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// `line` is split by [`words`].
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(paths::binary());
        command.args(words(line)).env_clear().envs(&self.env).current_dir(self.path("")).stdin(Stdio::null());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.feed(line, "")
    }

    /// With this on its standard input.
    pub fn feed(&self, line: &str, input: impl AsRef<[u8]>) -> Ran {
        let file = tempfile::NamedTempFile::new_in(self.folder.path()).unwrap();
        fs::write(&file, input).unwrap();
        let output = self.command(line).stdin(file.reopen().unwrap()).output().unwrap();
        Ran { code: output.status.code(), stdout: output.stdout, stderr: String::from_utf8(output.stderr).unwrap() }
    }

    /// It must succeed. Gives its standard output.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let Ran { code, stdout, stderr } = self.run(line);
        let stdout = String::from_utf8_lossy(&stdout).into();
        assert_eq!(code, Some(0), "meitner {line}: {stdout}{stderr}");
        stdout
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} -o json"))).unwrap()
    }

    /// It must exit with 1, and say `cause` on standard error.
    #[track_caller]
    pub fn fails(&self, line: &str, cause: &str) -> Ran {
        let ran = self.run(line);
        assert_eq!(ran.code, Some(1), "meitner {line}: {}{}", String::from_utf8_lossy(&ran.stdout), ran.stderr);
        assert_has(&ran.stderr, cause);
        ran
    }

    pub fn start(&self, line: &str) -> Running {
        self.spawn(self.command(line))
    }

    pub fn spawn(&self, mut command: Command) -> Running {
        let output = self.folder.path().join(format!("output-{}", fastrand::u64(..)));
        let file = File::create(&output).unwrap();
        Running { process: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(), output }
    }
}

impl Running {
    /// As by Ctrl-C. Gives its exit code.
    pub fn interrupt(&mut self) -> Option<i32> {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.process), rustix::process::Signal::INT)
            .unwrap();
        super::wait_for("the command to end", || self.process.try_wait().unwrap()).code()
    }

    /// Both streams, so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output).unwrap()).into()
    }

    #[track_caller]
    pub fn prints(&mut self, text: &str) {
        wait_until(text, || {
            let has_ended = self.process.try_wait().unwrap().is_some();
            let output = self.output();
            assert!(!has_ended || output.contains(text), "it ended without printing {text:?}: {output}");
            output.contains(text)
        });
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
