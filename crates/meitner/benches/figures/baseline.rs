//! nginx in front of a server. Flask on bjoern and Express are what Fission's runtimes are.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use meitner_harness::{send, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::load::Load;

const FLASK: &str = "import sys, bjoern, flask
app = flask.Flask('hello')
app.add_url_rule('/', 'hello', lambda: 'hello world')
app.add_url_rule('/echo', 'echo', lambda: flask.request.get_data(), methods=['POST'])
bjoern.run(app, '127.0.0.1', int(sys.argv[1]))";
const EXPRESS: &str = "require('express')().get('/', (request, response) => response.send('hello world'))
  .listen(process.argv[1], '127.0.0.1').keepAliveTimeout = 0";

pub struct Baseline {
    pub address: SocketAddr,
    processes: [Child; 2],
    _folder: TempDir,
}

pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

fn setting(name: &str) -> String {
    std::env::var(name).expect("run the benchmark with scripts/bench")
}

pub fn baseline_python() -> PathBuf {
    setting("BASELINE_PYTHON").into()
}

impl Baseline {
    pub fn flask() -> Self {
        Self::of(|address| {
            let mut python = Command::new(baseline_python());
            // bjoern prints a line for each client that leaves.
            python.args(["-c", FLASK, &address.port().to_string()]).stderr(Stdio::null());
            python
        })
    }

    pub fn express() -> Self {
        Self::of(|address| {
            let mut node = Command::new("node");
            node.args(["-e", EXPRESS, &address.port().to_string()]);
            node.env("NODE_PATH", setting("BASELINE_MODULES")).env("NODE_ENV", "production");
            node
        })
    }

    pub fn load(&self) -> Load {
        Load::at(&format!("{}/", self.address))
    }

    /// `server` gives the command that listens at an address.
    pub fn of(server: impl FnOnce(SocketAddr) -> Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let back = free_address();
        let front = free_address();
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        // At its best: no log, connections kept on both sides, and bodies in memory.
        let config = format!(
            "daemon off; pid pid; worker_processes auto; events {{}}
            http {{
                access_log off; keepalive_requests 10000000; {temporary}
                client_max_body_size 2m; client_body_buffer_size 2m; proxy_buffers 16 128k;
                upstream app {{ server {back}; keepalive 64; keepalive_requests 10000000; }}
                server {{
                    listen {front};
                    location / {{ proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection ''; }}
                }}
            }}"
        );
        std::fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let processes = [
            server(back).spawn().unwrap(),
            Command::new("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path()).spawn().unwrap(),
        ];
        let baseline = Self { address: front, processes, _folder: folder };
        wait_until("the baseline", || [back, front].iter().all(|address| TcpStream::connect(address).is_ok()));
        send("GET", &front.to_string(), &[], b"").is(200);
        baseline
    }
}

impl Drop for Baseline {
    fn drop(&mut self) {
        for process in &mut self.processes {
            kill_process(Pid::from_child(process), Signal::TERM).unwrap();
            process.wait().unwrap();
        }
    }
}
