//! The controller's connection to the agent of one cell.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use meitner_cells::{Address, CellId, ConnectError};
use meitner_tasks::{Backoff, spawn_restarting};
use meitner_wire::handshake::HandshakeError;
use meitner_wire::{CellStatus, Frame, GENERATION, Inbox, Key, Keyring, Kind, Outbox};
use tokio::sync::{Mutex, mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::fleet::Fleet;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const BACKLOG_FRAMES: usize = 64;
/// How long a busy cell of an earlier release serves on. Its successor needs the console, which an upgrade takes away.
const OUTDATED_GRACE: Duration = Duration::from_secs(600);

/// Dropping it closes the connection.
pub struct AgentConnection {
    outgoing: mpsc::Sender<Frame>,
    _task: AbortOnDropHandle<()>,
}

impl AgentConnection {
    /// Tells the fleet what the cell's agent says of itself. It connects again whenever the connection breaks.
    pub fn start(cell: CellId, address: Address, keys: Keyring, fleet: watch::Sender<Fleet>) -> Self {
        let (outgoing, backlog) = mpsc::channel(BACKLOG_FRAMES);
        let task = Arc::new(Task { cell, address, keys, fleet, backlog: Mutex::new(backlog) });
        let task = spawn_restarting("connection to an agent", move || task.clone().run());
        Self { outgoing, _task: AbortOnDropHandle::new(task) }
    }

    /// Sends a hint, which is dropped if the cell does not keep up.
    pub fn tell(&self, frame: Frame) {
        let _ = self.outgoing.try_send(frame);
    }
}

struct Task {
    cell: CellId,
    address: Address,
    keys: Keyring,
    fleet: watch::Sender<Fleet>,
    backlog: Mutex<mpsc::Receiver<Frame>>,
}

#[derive(PartialEq)]
enum Ending {
    Retired,
    Broken,
}

impl Task {
    async fn run(self: Arc<Self>) {
        let platform_key = self.keys.current();
        let key = self.cell.key(&platform_key);
        tokio::select! {
            () = self.follow(&key) => {}
            // Its token will soon open nothing. A job has none, and is left to finish.
            () = self.keys.outlive(&platform_key), if !self.cell.group.is_job() => {}
        }
        self.fleet.send_modify(|fleet| fleet.retire(&self.cell.name));
    }

    /// Returns when the cell is of no more use.
    async fn follow(&self, key: &Key) {
        let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
        loop {
            match self.address.connect(key).await {
                Ok((inbox, outbox)) => tokio::select! {
                    ending = self.receive(inbox) => if ending == Ending::Retired { break },
                    () = self.send(outbox) => return,
                },
                // The platform's key has changed since the cell started.
                Err(ConnectError::Handshake(HandshakeError::WrongKey)) => break,
                Err(_) => {}
            }
            backoff.wait().await;
        }
    }

    async fn send(&self, outbox: Outbox) {
        let mut backlog = self.backlog.lock().await;
        while let Some(frame) = backlog.recv().await {
            outbox.send_paced(frame).await;
        }
    }

    async fn receive(&self, mut inbox: Inbox) -> Ending {
        let mut grace = pin!(tokio::time::sleep(OUTDATED_GRACE));
        let mut is_outdated = false;
        loop {
            let frame = tokio::select! {
                frame = inbox.next() => frame,
                () = &mut grace, if is_outdated => return Ending::Retired,
            };
            let Some(Ok(frame)) = frame else { return Ending::Broken };
            match frame.kind {
                Kind::Status => {
                    if let Ok(status) = frame.message::<CellStatus>() {
                        is_outdated = status.generation < GENERATION && !self.cell.group.is_job();
                        if is_outdated && !status.in_use {
                            return Ending::Retired;
                        }
                        self.fleet.send_modify(|fleet| fleet.report(&self.cell.name, status, Instant::now()));
                    }
                }
                Kind::Retire => return Ending::Retired,
                _ => {}
            }
        }
    }
}
