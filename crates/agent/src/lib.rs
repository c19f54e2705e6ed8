//! The agent runs the instances of one cell: admission, queueing, scaling, deadlines, reaping and output. It also
//! keeps the door, and the volume.
//!
//! It must not know which functions exist, because each call carries its function's revision; nor of other cells; nor
//! whether its own cell is a sandbox or a pod.
//!
//! All state is in one [`cell::Cell`], which handles one [`Event`] at a time and reaches the outside only through a
//! [`host::Host`]. Small tasks around it turn sockets, pipes and signals into events. It is meant for a single-threaded
//! runtime, in a process of its own.

mod cell;
mod code;
mod code_store;
mod console;
mod door;
mod event;
mod family;
mod fetcher;
mod homes;
mod host;
mod launcher;
mod layers;
mod links;
mod linux;
mod log;
mod memory;
mod mounts;
mod output;
mod process;
mod process_limit;
mod process_table;
mod shelf;
mod variables;
mod volume;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use cell::{Cell, CellSettings};
pub use console::{Connections, ConsoleClient};
use event::{Event, Events};
pub use homes::{files, has_landlock};
use linux::Linux;
use log::Log;
use meitner_wire::AgentConfig;
pub use process_limit::is_at_process_limit;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use volume::Volume;

/// How long a cell that is ending waits to hand in its last lines, and to shelve its code.
const LAST_LINES_WAIT: Duration = Duration::from_secs(2);

/// Serves the links that come from `incoming`, and fetches code from `console`. After SIGTERM it returns as soon as
/// its calls have ended. It fails if one of its tasks panics, so that a new cell takes this one's place.
pub async fn serve(config: AgentConfig, incoming: Connections, console: ConsoleClient) -> io::Result<()> {
    let (events, received) = mpsc::unbounded_channel();
    process::reap_children(events.clone())?;
    retire_on_sigterm(events.clone())?;
    meitner_tasks::spawn_essential("links", links::accept(incoming, config.identity.key.clone(), events.clone()));
    let log = Log::new();
    let shipping = ship_logs(log.clone(), console.clone(), config.identity.package_token.clone());
    let grants = door::open(&config, console.clone(), events.clone()).await?;
    let volume = match &config.volume {
        Some(mount) => Some(Volume::open(mount, &console, &config.identity.package_token, events.clone()).await?),
        None => None,
    };
    let (host, fetching) = Linux::new(&config, console, grants, volume, events, log.clone())?;

    // The loop is a task, so that it takes its turn after those that feed it.
    let event_loop = tokio::spawn(Cell::new(CellSettings::from(config), host).run(received));
    tokio::select! {
        ended = event_loop => ended?,
        failure = meitner_tasks::failure() => return Err(io::Error::other(failure)),
    }
    log.close();
    let _ = tokio::time::timeout(LAST_LINES_WAIT, futures::future::join(shipping, fetching)).await;
    Ok(())
}

fn retire_on_sigterm(events: Events) -> io::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    meitner_tasks::spawn_essential("SIGTERM", async move {
        terminate.recv().await;
        let _ = events.send(Event::Retire);
    });
    Ok(())
}

fn ship_logs(log: Arc<Log>, console: ConsoleClient, token: String) -> JoinHandle<()> {
    meitner_tasks::spawn_restarting("log shipping", move || log.clone().ship(console.clone(), token.clone()))
}
