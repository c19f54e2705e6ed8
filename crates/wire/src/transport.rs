//! Frames over a byte stream.

use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::codec::FramedRead;

use crate::frame::{Frame, FrameDecoder};

/// How many bytes of paced frames may wait for a peer that does not read.
const BACKLOG_BYTES: usize = 4 * 1024 * 1024;
const BATCH_FRAMES: usize = 64;
const KEPT_BUFFER_BYTES: usize = 16 * 1024;

/// A connection of any kind.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for T {}

/// The frames that arrive.
pub type Inbox = FramedRead<tokio::io::ReadHalf<Box<dyn Stream>>, FrameDecoder>;

/// A paced frame holds its share of the backlog until it is written.
type Queued = (Frame, Option<OwnedSemaphorePermit>);

/// Sends frames in order, many to a write. A failed write shows as the end of the [`Inbox`]. When the last clone is
/// dropped, what is queued is written and the stream is shut down.
#[derive(Clone, Debug)]
pub struct Outbox {
    queue: mpsc::UnboundedSender<Queued>,
    room: Arc<Semaphore>,
}

pub fn framed(stream: Box<dyn Stream>) -> (Inbox, Outbox) {
    let (reader, writer) = tokio::io::split(stream);
    let (queue, queued) = mpsc::unbounded_channel();
    tokio::spawn(write_batches(writer, queued));
    (FramedRead::new(reader, FrameDecoder), Outbox { queue, room: Arc::new(Semaphore::new(BACKLOG_BYTES)) })
}

impl Outbox {
    /// For frames whose number and size something else bounds.
    pub fn send(&self, frame: Frame) {
        let _ = self.queue.send((frame, None));
    }

    /// Waits while the peer is behind with reading.
    pub async fn send_paced(&self, frame: Frame) {
        let room = self.room.clone().acquire_many_owned(frame.size() as u32).await;
        let _ = self.queue.send((frame, room.ok()));
    }
}

async fn write_batches(mut writer: impl AsyncWrite + Unpin, mut queued: mpsc::UnboundedReceiver<Queued>) {
    let mut batch = Vec::new();
    let mut bytes = Vec::new();
    let mut is_busy = false;
    while queued.recv_many(&mut batch, BATCH_FRAMES).await > 0 {
        // A write costs more than the wait for other calls' frames, but a lone call has none to wait for.
        if is_busy {
            tokio::task::yield_now().await;
            let room = BATCH_FRAMES.saturating_sub(batch.len());
            batch.extend(std::iter::from_fn(|| queued.try_recv().ok()).take(room));
        }
        is_busy = batch.len() > 1;
        for (frame, _) in &batch {
            frame.encode(&mut bytes);
        }
        if writer.write_all(&bytes).await.is_err() {
            break;
        }
        batch.clear();
        bytes.clear();
        bytes.shrink_to(KEPT_BUFFER_BYTES);
    }
    let _ = writer.shutdown().await;
}
