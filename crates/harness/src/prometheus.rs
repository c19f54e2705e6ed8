//! A real Prometheus that scrapes one admin port, and has the chart's alerts.

use std::fs::{self, File};
use std::process::{Child, Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::cluster::CHART;
use super::{send, wait_for, wait_until};

pub struct Prometheus {
    address: String,
    process: Child,
    _folder: TempDir,
}

impl Prometheus {
    pub fn scraping(admin: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = json!({
            "global": { "scrape_interval": "1s", "evaluation_interval": "1s" },
            "rule_files": [format!("{CHART}/files/alerts.yaml")],
            "scrape_configs": [{ "job_name": "meitner", "static_configs": [{ "targets": [admin] }] }],
        });
        fs::write(folder.path().join("config.yaml"), config.to_string()).unwrap();
        let mut command = Command::new("prometheus");
        command.args(["--config.file=config.yaml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]);
        command.arg("--scrape.discovery-reload-interval=100ms").current_dir(&folder);
        let log = folder.path().join("log");
        let mut process = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let address = wait_for("Prometheus to listen", || {
            let log = fs::read_to_string(&log).unwrap();
            assert!(process.try_wait().unwrap().is_none(), "{log}");
            let line = log.split_inclusive('\n').find(|line| line.contains("Listening on") && line.ends_with('\n'))?;
            Some(line.split_once("address=")?.1.split_whitespace().next()?.to_owned())
        });
        wait_until("Prometheus to be ready", || send("GET", &format!("{address}/-/ready"), &[], b"").status == 200);
        Self { address, process, _folder: folder }
    }

    #[track_caller]
    pub fn api(&self, path: &str) -> Value {
        send("GET", &format!("{}/api/v1/{path}", self.address), &[], b"").is(200).json()["data"].take()
    }

    /// The value of each series.
    #[track_caller]
    pub fn query(&self, query: &str) -> Vec<f64> {
        let query: String = url::form_urlencoded::byte_serialize(query.as_bytes()).collect();
        let series = self.api(&format!("query?query={query}"))["result"].take();
        series.as_array().unwrap().iter().map(|sample| sample["value"][1].as_str().unwrap().parse().unwrap()).collect()
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
