//! The agent runs the instances of one cell: admission, queueing, scaling, deadlines, reaping and output.
//!
//! All state is in one [`cell::Cell`], which handles one [`Event`] at a time. Small tasks around it turn sockets,
//! pipes and signals into events. It is meant for a single-threaded runtime, in a process of its own.

mod cell;
mod census;
mod code;
mod console;
mod event;
mod fetcher;
mod headroom;
mod homes;
mod launcher;
mod links;
mod log;
mod memory;
mod mounts;
mod output;
mod process;

use std::io;
use std::time::Duration;

pub use console::{Connections, Console};
use event::Event;
pub use headroom::is_at_process_limit;
pub use homes::has_landlock;
use meitner_wire::AgentConfig;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

/// How long a cell that is ending waits to hand in its last lines.
const LAST_LINES_WAIT: Duration = Duration::from_secs(2);

/// Serves the links that come from `incoming`, and fetches code from `console`. After SIGTERM it returns as soon as
/// its calls have ended.
pub async fn serve(config: AgentConfig, incoming: Connections, console: Console) -> io::Result<()> {
    let (events, received) = mpsc::unbounded_channel();
    process::reap_children(events.clone())?;
    let (mut terminate, on_terminate) = (signal(SignalKind::terminate())?, events.clone());
    tokio::spawn(async move {
        terminate.recv().await;
        let _ = on_terminate.send(Event::Retire);
    });
    tokio::spawn(links::accept(incoming, config.identity.key.clone(), events.clone()));
    let log = log::Log::new();
    let shipping = tokio::spawn(log.clone().ship(console.clone(), config.identity.package_token.clone()));
    let launcher = launcher::Launcher::new(&config, events.clone(), log.clone())?;
    let fetcher = fetcher::Fetcher::start(&config, console, events);
    // A task, so that it takes its turn after those that feed it.
    tokio::spawn(cell::Cell::new(config, launcher, fetcher, log.clone()).run(received)).await?;
    log.close();
    let _ = tokio::time::timeout(LAST_LINES_WAIT, shipping).await;
    Ok(())
}
