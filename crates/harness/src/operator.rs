//! `meitner tenant`, as an operator runs it.

use std::process::{Command, Stdio};

use serde_json::Value;

use super::cluster::Cluster;
use super::{Launch, assert_has, paths, shared_server};

/// The flags that find a platform.
pub struct Operator(Vec<String>);

/// The operator of the platform that tests share.
pub fn operator() -> Operator {
    match Cluster::installed() {
        Some(Cluster { kubeconfig, context }) => {
            Operator(["--kubeconfig", kubeconfig, "--context", context].map(String::from).into())
        }
        None => shared_server().launch.operator(),
    }
}

impl Launch {
    pub fn operator(&self) -> Operator {
        Operator(vec!["--data-dir".into(), self.path("data").to_str().unwrap().into()])
    }
}

impl Operator {
    /// `arguments` are split at spaces.
    fn try_run(&self, arguments: &str) -> Result<String, String> {
        let mut command = Command::new(paths::binary());
        command.arg("tenant").args(arguments.split(' ')).args(&self.0).stdin(Stdio::null());
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        self.try_run(arguments).unwrap_or_else(|error| panic!("meitner tenant {arguments}: {error}"))
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} -o json"))).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, arguments: &str, cause: &str) {
        assert_has(&self.try_run(arguments).unwrap_err(), cause);
    }

    /// The entries for one namespace in what `list`, `bars` or `actions` gives.
    #[track_caller]
    pub fn about(&self, command: &str, namespace: &str) -> Vec<Value> {
        let entries = self.json(command);
        entries.as_array().unwrap().iter().filter(|entry| entry["namespace"] == namespace).cloned().collect()
    }

    #[track_caller]
    pub fn cells(&self, namespace: &str) -> u64 {
        self.json(&format!("quota {namespace}"))["pods"]["used"].as_u64().unwrap()
    }
}
