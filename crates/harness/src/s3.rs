//! SeaweedFS as an S3 server. It takes fixed ports, so it runs only in a network namespace that the tests have made.

use std::fs::File;
use std::net::IpAddr;
use std::process::{Child, Command, Stdio};

use serde_json::json;
use tempfile::TempDir;

use super::client::try_send;
use super::{paths, wait_until};

pub const BUCKET: &str = "shared";
pub const KEY_ID: &str = "tester";
pub const SECRET_KEY: &str = "not-a-real-secret";

pub struct S3 {
    pub endpoint: String,
    /// Its files, over plain HTTP.
    filer: String,
    address: IpAddr,
    weed: Command,
    process: Child,
    _folder: TempDir,
    _turn: File,
}

impl S3 {
    pub fn start(address: IpAddr) -> Self {
        // Its parts find each other by sockets in /tmp that are named after their ports, so two would share their data.
        let turn = File::create(paths::scratch("s3.lock")).unwrap();
        turn.lock().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let credentials = json!([{ "accessKey": KEY_ID, "secretKey": SECRET_KEY }]);
        let users = json!({ "identities": [{ "name": KEY_ID, "credentials": credentials, "actions": ["Admin"] }] });
        std::fs::write(folder.path().join("users.json"), users.to_string()).unwrap();
        let mut weed = Command::new("weed");
        weed.args([
            "server",
            "-s3",
            "-s3.config=users.json",
            "-dir=.",
            "-master.telemetry=false",
            &format!("-ip={address}"),
        ]);
        weed.args(["-master.volumeSizeLimitMB=64", "-volume.max=32", "-filer.port=8899", "-volume.port=8089"]);
        let process = weed.current_dir(&folder).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let s3 = Self {
            endpoint: format!("http://{address}:8333"),
            filer: format!("{address}:8899"),
            address,
            weed,
            process,
            _folder: folder,
            _turn: turn,
        };
        s3.await_ready();
        s3
    }

    fn await_ready(&self) {
        wait_until("the bucket", || self.put("notes.txt"));
        wait_until("the S3 port", || std::net::TcpStream::connect((self.address, 8333)).is_ok());
    }

    pub fn stop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }

    pub fn start_again(&mut self) {
        self.process = self.weed.spawn().unwrap();
        self.await_ready();
    }

    /// Stores a file that is not the platform's.
    pub fn put(&self, key: &str) -> bool {
        self.write(key, "mine")
    }

    pub fn write(&self, key: &str, content: &str) -> bool {
        try_send("PUT", &format!("{}/buckets/{BUCKET}/{key}", self.filer), &[], content.as_bytes())
            .is_ok_and(|answer| answer.status == 201)
    }

    pub fn has(&self, key: &str) -> bool {
        super::send("HEAD", &format!("{}/buckets/{BUCKET}/{key}", self.filer), &[], b"").status == 200
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        self.stop();
    }
}
