//! Copies a volume out of its cell, or into it.

use std::convert::Infallible;
use std::io::{self, BufReader, Seek};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::{GzDecoder, GzEncoder};
use meitner_volume_folder::{CopyError, VolumeFolder};
use meitner_wire::{FailureKind, RequestHead};
use tokio::task::spawn_blocking;

use crate::instance::{self, Abilities, Request, Response};

const PIECE_BYTES: u64 = 256 * 1024;

struct Copier {
    folder: VolumeFolder,
    /// A folder on disk. The files go there first, so that the volume's functions do not wait for a slow reader.
    staging: PathBuf,
}

pub async fn serve(socket: UnixStream, root: PathBuf, staging: PathBuf) -> io::Result<()> {
    let copier = Arc::new(Copier { folder: VolumeFolder::new(root), staging });
    let handler = move |request, response| copier.clone().answer(request, response);
    instance::serve(socket, Abilities::default(), async |_, _| Ok::<_, Infallible>(handler)).await
}

async fn on_a_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, CopyError> + Send + 'static,
) -> Result<T, CopyError> {
    spawn_blocking(work).await.map_err(io::Error::other)?
}

impl Copier {
    async fn answer(self: Arc<Self>, request: Request, response: Response) {
        let is_import = RequestHead::parse(&request.head).is_ok_and(|head| head.method == b"PUT");
        let outcome = if is_import { self.import(request, &response).await } else { self.export(&response).await };
        match outcome {
            Ok(()) => response.end(),
            Err(error) => response.fail(&FailureKind::Crash.because(error)),
        }
    }

    async fn export(self: Arc<Self>, response: &Response) -> Result<(), CopyError> {
        let tar = on_a_thread(move || {
            let mut tar = tempfile::tempfile_in(&self.staging)?;
            self.folder.snapshot(&tar)?;
            tar.rewind()?;
            Ok(tar)
        });
        let mut compressed = GzEncoder::new(BufReader::new(tar.await?), Compression::fast());
        response.begin("200");
        // This instance has nothing else to do, so it may block.
        loop {
            let mut piece = Vec::new();
            if io::copy(&mut io::Read::take(&mut compressed, PIECE_BYTES), &mut piece)? == 0 {
                return Ok(());
            }
            response.send(Bytes::from(piece)).await;
        }
    }

    async fn import(self: Arc<Self>, mut request: Request, response: &Response) -> Result<(), CopyError> {
        let mut compressed = tempfile::tempfile_in(&self.staging)?;
        while let Some(piece) = request.piece().await {
            io::Write::write_all(&mut compressed, &piece)?;
        }
        compressed.rewind()?;
        on_a_thread(move || self.folder.replace(GzDecoder::new(BufReader::new(compressed)))).await?;
        response.begin("204");
        Ok(())
    }
}
