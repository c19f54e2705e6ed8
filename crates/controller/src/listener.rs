//! The controller's link to one cell.

use std::time::{Duration, Instant};

use futures::StreamExt;
use meitner_cells::{Address, ConnectError};
use meitner_wire::handshake::HandshakeError;
use meitner_wire::{Frame, Inbox, Key, Kind};
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::fleet::Fleet;

const RETRY: Duration = Duration::from_millis(250);
const BACKLOG_FRAMES: usize = 64;

/// Dropping it closes the link.
pub struct Listener {
    messages: mpsc::Sender<Frame>,
    _task: AbortOnDropHandle<()>,
}

impl Listener {
    /// Puts what the cell's agent says of itself on the fleet's record.
    pub fn start(name: String, address: Address, key: Key, fleet: watch::Sender<Fleet>) -> Self {
        let (messages, mut queued) = mpsc::channel(BACKLOG_FRAMES);
        let task = tokio::spawn(async move {
            loop {
                match address.connect(&key).await {
                    Ok((inbox, outbox)) => {
                        let tell = async {
                            while let Some(frame) = queued.recv().await {
                                outbox.send_paced(frame).await;
                            }
                        };
                        tokio::select! {
                            is_retiring = retires(inbox, &name, &fleet) => if is_retiring { break },
                            () = tell => return,
                        }
                    }
                    // The platform's key has changed since the cell started, so it is of no more use.
                    Err(ConnectError::Handshake(HandshakeError::WrongKey)) => break,
                    Err(_) => {}
                }
                tokio::time::sleep(RETRY).await;
            }
            fleet.send_modify(|fleet| fleet.retire(&name));
        });
        Self { messages, _task: AbortOnDropHandle::new(task) }
    }

    /// A hint, which is dropped if the cell does not keep up.
    pub fn tell(&self, frame: Frame) {
        let _ = self.messages.try_send(frame);
    }
}

/// Follows the link to its end, and says whether that was because the cell retires.
async fn retires(mut inbox: Inbox, name: &str, fleet: &watch::Sender<Fleet>) -> bool {
    while let Some(Ok(frame)) = inbox.next().await {
        match (frame.kind, frame.message()) {
            (Kind::Status, Ok(status)) => fleet.send_modify(|fleet| fleet.report(name, status, Instant::now())),
            (Kind::Retire, _) => return true,
            _ => {}
        }
    }
    false
}
