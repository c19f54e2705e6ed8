//! nginx in front of a Flask hello on bjoern, which is what Fission's Python runtime is.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::harness::{send, wait_until};

const APP: &str = "import sys, bjoern, flask
app = flask.Flask('hello')
app.add_url_rule('/', 'hello', lambda: 'hello world')
bjoern.run(app, '127.0.0.1', int(sys.argv[1]))";

pub struct Baseline {
    pub url: String,
    processes: [Child; 2],
    _folder: TempDir,
}

fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

impl Baseline {
    pub fn start() -> Self {
        let python = std::env::var("BASELINE_PYTHON").expect("run the benchmark with scripts/bench");
        let (folder, back, front) = (tempfile::tempdir().unwrap(), free_address(), free_address());
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        // At its best: no log, and connections kept on both sides.
        let config = format!(
            "daemon off; pid pid; worker_processes auto; events {{}}
            http {{
                access_log off; keepalive_requests 10000000; {temporary}
                upstream app {{ server {back}; keepalive 64; keepalive_requests 10000000; }}
                server {{
                    listen {front};
                    location / {{ proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection ''; }}
                }}
            }}"
        );
        std::fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let processes = [
            Command::new(python).args(["-c", APP, &back.port().to_string()]).spawn().unwrap(),
            Command::new("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path()).spawn().unwrap(),
        ];
        let baseline = Self { url: format!("http://{front}/"), processes, _folder: folder };
        wait_until("the baseline", || [back, front].iter().all(|address| TcpStream::connect(address).is_ok()));
        assert_eq!(send("GET", &front.to_string(), &[], b"").is(200).text(), "hello world");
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
