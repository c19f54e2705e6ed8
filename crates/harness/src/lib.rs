//! What tests and benchmarks drive the platform with: a server or a cluster, clients of it, and the services around it.
//!
//! It knows the platform only as a user does, and so depends on none of its crates.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

pub mod archive;
pub mod canary;
pub mod cli;
mod client;
pub mod cluster;
pub mod collector;
pub mod dns;
pub mod guest;
pub mod history;
pub mod invocations;
pub mod kafka;
pub mod login;
pub mod mock;
pub mod network;
pub mod nodes;
pub mod objects;
pub mod operator;
pub mod paths;
pub mod pebble;
pub mod postgres;
pub mod prometheus;
pub mod providers;
pub mod registry;
pub mod s3;
mod server;
pub mod status;
pub mod steady;
pub mod ticks;
pub mod volumes;

use std::fmt::Display;
use std::io::Write;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub use client::{Answer, Conversation, Deployed, Platform, Tenant, send, try_send};
pub use server::{Launch, Server};

pub const HELLO: &str = r#"def main(event, context): return "hello world""#;
/// Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(240);

const ALLOWED_LOOPBACK: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);

/// An address of this process from which the shared platform may download.
pub fn allowed_address() -> IpAddr {
    cluster::Cluster::installed().map_or(ALLOWED_LOOPBACK.into(), |_| cluster::own_address())
}

/// An address of this machine that a cell can be allowed to reach, as its loopback cannot.
pub fn host_address() -> Ipv4Addr {
    run("hostname", &["-I"]).split_whitespace().find_map(|text| text.parse().ok()).expect("an IPv4 address")
}

/// The platform that tests share: the cluster's if one is named, or else a standalone one.
pub fn platform() -> &'static Platform {
    static PLATFORM: LazyLock<Platform> = LazyLock::new(|| match cluster::Cluster::installed() {
        Some(cluster) => cluster.platform(),
        None => shared_server().platform.clone(),
    });
    &PLATFORM
}

pub fn shared_server() -> &'static Server {
    static SERVER: LazyLock<Server> = LazyLock::new(|| {
        Launch::demo()
            .env("MEITNER_AUTH_PROVIDERS", providers::shared().as_variable())
            .env("MEITNER_DNS_RESOLVER", dns::shared().address.to_string())
            .env("MEITNER_ALLOW_NETWORK", format!("{ALLOWED_LOOPBACK}/32"))
            .env("MEITNER_INSECURE_REGISTRIES", registry::hosts().join(","))
            .env("SERVER_SECRET", "hunter2")
            .start()
            .keep_until_exit()
    });
    &SERVER
}

/// What a tenant's functions have printed, among other things.
pub fn output_of(tenant: &Tenant) -> String {
    match cluster::Cluster::installed() {
        Some(cluster) => cluster
            .try_kubectl(&format!("logs -n {} -l meitner.io/cell --tail -1", tenant.namespace()), "")
            .unwrap_or_default(),
        None => {
            let log = shared_server().log();
            let namespace = tenant.namespace();
            log.split_inclusive('\n').filter(|line| line.contains(&namespace)).collect()
        }
    }
}

/// Says whether the shared platform has a language.
#[track_caller]
pub fn has_language(language: &str) -> bool {
    let is_missing = || shared_server().banner.contains(&format!("{language:16} not available"));
    can_run(cluster::Cluster::installed().is_some() || !is_missing(), language)
}

pub fn has_program(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap()).any(|folder| folder.join(program).exists())
}

/// Runs `call` on two threads without a pause, for as long as `work` takes.
pub fn under_load(call: impl Fn() + Sync, work: impl FnOnce()) {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    call();
                    // Each call is a new connection, and their ports must last.
                    std::thread::sleep(Duration::from_millis(5));
                }
            });
        }
        let _stop = cluster::Undo(|| is_done.store(true, Ordering::Relaxed));
        work();
    });
}

/// Has a new tenant call its function for as long as `work` takes. Every call must succeed.
pub fn beside_a_neighbour(platform: &Platform, work: impl FnOnce()) {
    let function = platform.tenant().python(HELLO);
    function.get("").is(200);
    under_load(
        || {
            function.get("").is(200);
        },
        work,
    );
}

pub fn is_running(pid: &u32) -> bool {
    std::fs::read_link(format!("/proc/{pid}/exe")).is_ok()
}

/// `None` if the process has ended.
pub fn parent(pid: u32) -> Option<u32> {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}

/// For a process that the tests have started, if not directly. It may have ended.
pub fn signal(pid: u32, signal: rustix::process::Signal) {
    let _ = rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal);
}

/// Polls until `probe` gives something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Says whether the test can run here. If not, it says so past the capture of output, and in CI it fails.
#[track_caller]
pub fn can_run(holds: bool, need: impl Display) -> bool {
    if !holds {
        assert!(std::env::var_os("CI").is_none(), "this test needs {need}");
        let test = std::thread::current();
        let _ = writeln!(std::io::stderr(), "SKIPPED {}: it needs {need}", test.name().unwrap_or_default());
    }
    holds
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Runs a command that must succeed, and gives what it printed.
#[track_caller]
pub fn run(program: &str, arguments: &[&str]) -> String {
    let output = std::process::Command::new(program).args(arguments).output().unwrap();
    assert!(output.status.success(), "{program} {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs `count` copies of `work` at once.
pub fn at_once<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..count).map(|index| scope.spawn(move || work(index))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// Runs `meitner doctor`, and gives whether it succeeded and what it printed.
pub fn doctor(arguments: &[&str], env: &[(&str, &str)]) -> (bool, String) {
    let mut command = std::process::Command::new(paths::binary());
    let output = command.arg("doctor").args(arguments).envs(env.iter().copied()).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}
