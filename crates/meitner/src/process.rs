//! The server as a process: its limits and its signals.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::http::Servers;

/// The usual soft limit of 1,024 descriptors is a few hundred connections and cells.
pub fn allow_many_files() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn catch() -> std::io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }

    /// Waits for running requests. Another signal ends the wait.
    pub async fn drain(&mut self, servers: &Servers, timeout: Duration) {
        tracing::info!("stopping when running calls have finished; signal again to stop now");
        tokio::select! {
            () = servers.drain() => {}
            () = self.next() => {}
            () = tokio::time::sleep(timeout) => tracing::warn!("calls were still running after {timeout:?}"),
        }
    }
}
