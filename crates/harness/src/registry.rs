//! Registries of OCI images: Debian's `docker-registry`, with each of the two ways to log in.

use std::net::{SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::{can_run, cluster, mock, paths, send, wait_until};

const USER: &str = "reader";
const PASSWORD: &str = "open-sesame";
const PASSWORD_HASH: &str = "$2b$04$I7JuBd9KHa6UUKD6Dd96/.F6vrYcMVpjdQg3oPx6ZAf6533u7p8hO";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

#[derive(Clone, Copy)]
pub enum Login {
    /// Anyone gets a token from a service that the registry names.
    Token,
    Password,
}

/// A platform must know its registries before it starts. So each kind's port is held by a socket that does not listen,
/// and that lets the registry have the port too.
static PORTS: LazyLock<[(SocketAddr, OwnedFd); 2]> = LazyLock::new(|| {
    let address = if cluster::is_named() { cluster::own_address() } else { super::ALLOWED_LOOPBACK.into() };
    [0; 2].map(|_| {
        let socket = net::socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None).unwrap();
        net::bind(&socket, &SocketAddr::new(address, 0)).unwrap();
        net::sockopt::set_socket_reuseaddr(&socket, true).unwrap();
        (net::getsockname(&socket).unwrap().try_into().unwrap(), socket)
    })
});

pub fn hosts() -> Vec<String> {
    PORTS.iter().map(|(address, _)| address.to_string()).collect()
}

pub struct Registry {
    pub host: String,
    process: Child,
    _folder: TempDir,
}

impl Registry {
    /// One test at a time may have each kind. `None` means that the test is skipped.
    pub fn start(login: Login) -> Option<Self> {
        let program = paths::tool("registry/usr/bin/docker-registry");
        if !can_run(program.exists(), "docker-registry; scripts/test installs it") {
            return None;
        }
        let (address, _) = &PORTS[login as usize];
        let folder = tempfile::tempdir().unwrap();
        let auth = match login {
            Login::Token => {
                let service = mock::serve(address.ip(), |_| (200, "application/json", br#"{"token": "any"}"#.into()));
                json!({ "silly": { "realm": format!("http://{service}/token"), "service": "tests" } })
            }
            Login::Password => {
                std::fs::write(folder.path().join("users"), format!("{USER}:{PASSWORD_HASH}\n")).unwrap();
                json!({ "htpasswd": { "realm": "tests", "path": "users" } })
            }
        };
        let storage = json!({ "filesystem": { "rootdirectory": folder.path() } });
        let config = json!({ "version": "0.1", "storage": storage, "auth": auth, "http": { "addr": address } });
        std::fs::write(folder.path().join("config.yaml"), config.to_string()).unwrap();
        let mut command = Command::new(program);
        command.args(["serve", "config.yaml"]).current_dir(&folder).stdout(Stdio::null()).stderr(Stdio::null());
        let registry = Self { host: address.to_string(), process: command.spawn().unwrap(), _folder: folder };
        wait_until("the registry", || TcpStream::connect(address).is_ok());
        Some(registry)
    }

    /// What a pull secret for it holds.
    pub fn docker_config(&self) -> String {
        json!({ "auths": { &self.host: { "username": USER, "password": PASSWORD } } }).to_string()
    }

    /// Each layer is a list of files. Gives the image's digest.
    pub fn push(&self, repository: &str, tag: &str, layers: &[&[(&str, &str)]]) -> String {
        let config = self.upload(repository, "application/vnd.oci.image.config.v1+json", b"{}");
        let upload = |files| self.upload(repository, "application/vnd.oci.image.layer.v1.tar+gzip", &layer(files));
        let layers: Vec<_> = layers.iter().map(|files| upload(files)).collect();
        let manifest = json!({ "schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers });
        let url = format!("{}/v2/{repository}/manifests/{tag}", self.host);
        let pushed = ask("PUT", &url, MANIFEST, manifest.to_string().as_bytes()).is(201);
        pushed.header("docker-content-digest").into()
    }

    /// Gives the blob's descriptor.
    fn upload(&self, repository: &str, media_type: &str, content: &[u8]) -> Value {
        let bytes = "application/octet-stream";
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(content)));
        let begun = ask("POST", &format!("{}/v2/{repository}/blobs/uploads/", self.host), bytes, b"").is(202);
        let url = begun.header("location").trim_start_matches("http://");
        ask("PUT", &format!("{url}&digest={digest}"), bytes, content).is(201);
        json!({ "mediaType": media_type, "digest": digest, "size": content.len() })
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn ask(method: &str, url: &str, content_type: &str, body: &[u8]) -> super::Answer {
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}")));
    send(method, url, &[("Authorization", &login), ("Content-Type", content_type)], body)
}

fn layer(files: &[(&str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, path, content.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}
