//! Hands an answer to its connection in small copies.
//!
//! A connection that is not being read does not poll its body. So a task holds the answer, and can drop it at any time.

use std::pin::pin;

use axum::body::Body;
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::Share;
use crate::{ApiError, Result};

/// A connection's own buffers hold this much, so an answer that is no larger needs no share.
pub const SMALL_BYTES: usize = 64 * 1024;

/// An answer or a part of one, and the share that its pieces are held under. They may be encoded as they are taken.
pub struct Portion {
    pieces: Box<dyn Iterator<Item = Bytes> + Send>,
    share: Option<Share>,
}

impl Portion {
    pub fn new(
        share: impl Into<Option<Share>>,
        pieces: impl IntoIterator<Item = Bytes, IntoIter: Send + 'static>,
    ) -> Self {
        Self { pieces: Box::new(pieces.into_iter()), share: share.into() }
    }

    /// For one that is the whole answer.
    pub fn into_body(mut self) -> Body {
        let mut start: Vec<Bytes> = Vec::new();
        let mut bytes = 0;
        while bytes <= SMALL_BYTES {
            let Some(piece) = self.pieces.next() else { return start.concat().into() };
            bytes += piece.len();
            start.push(piece);
        }
        send(stream::iter([Ok(Self::new(self.share, start.into_iter().chain(self.pieces)))]))
    }

    async fn pass_to(self, connection: &mpsc::Sender<Result<Bytes>>) -> Result<()> {
        let Self { pieces, share } = self;
        let pass = async |buffer: Vec<u8>| connection.send(Ok(buffer.into())).await.map_err(ApiError::unavailable);
        let pass_all = async {
            let mut buffer = Vec::new();
            for piece in pieces {
                for part in piece.chunks(SMALL_BYTES) {
                    if buffer.len() + part.len() > SMALL_BYTES {
                        pass(std::mem::take(&mut buffer)).await?;
                    }
                    buffer.extend_from_slice(part);
                }
            }
            pass(buffer).await
        };
        match &share {
            Some(share) => share.during(pass_all).await,
            None => pass_all.await,
        }
    }
}

/// The next portion is asked for when the last has been sent. An error cuts the connection, so that no client takes a
/// part for the whole.
pub fn send(portions: impl Stream<Item = Result<Portion>> + Send + 'static) -> Body {
    let (connection, pieces) = mpsc::channel(1);
    let task = AbortOnDropHandle::new(tokio::spawn(async move {
        let pass_all = async {
            let mut portions = pin!(portions);
            while let Some(portion) = portions.next().await {
                portion?.pass_to(&connection).await?;
            }
            Ok::<_, ApiError>(())
        };
        if let Err(error) = pass_all.await {
            let _ = connection.send(Err(error)).await;
        }
    }));
    Body::from_stream(stream::unfold((pieces, task), async |(mut pieces, task)| {
        Some((pieces.recv().await?, (pieces, task)))
    }))
}
