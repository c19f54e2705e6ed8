//! Background work that must not end unnoticed.
//!
//! A loop that outlives a request is started here, and never by `tokio::spawn`, which would swallow its panic:
//!
//! - [`spawn_restarting`] is for a loop that finds its state again when it starts. Prefer it: one bad object then
//!   costs other tenants nothing.
//! - [`spawn_essential`] is for a loop that holds state which only a new process can rebuild. Its panic resolves
//!   [`failure`], on which every server stops with an error.

mod backoff;
mod supervisor;

use std::sync::LazyLock;

pub use backoff::{Backoff, retry};
use supervisor::Supervisor;
pub use supervisor::TaskFailure;
use tokio::task::JoinHandle;

/// A failure ends the whole process, so the process has one supervisor.
static SUPERVISOR: LazyLock<Supervisor> = LazyLock::new(Supervisor::default);

/// Runs what `start` makes until it returns or is aborted. After a panic it waits, and calls `start` again.
pub fn spawn_restarting<F>(name: &'static str, start: impl FnMut() -> F + Send + 'static) -> JoinHandle<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    tokio::spawn(supervisor::restart_on_panic(name, start))
}

/// Runs `task` until it returns or is aborted. A panic resolves [`failure`].
pub fn spawn_essential(name: &'static str, task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    tokio::spawn(SUPERVISOR.fail_on_panic(name, task))
}

/// Waits for the first essential task to panic.
pub async fn failure() -> TaskFailure {
    SUPERVISOR.failure().await
}
