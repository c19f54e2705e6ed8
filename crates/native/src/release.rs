//! Runs a function's release command, as a server's command would be run. What it prints goes to the function's log.

use std::convert::Infallible;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join, maybe_done};
use meitner_wire::{FailureKind, Load};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use crate::instance::{self, Abilities, Request, Response};
use crate::server::{await_base_packages, start_command};

/// Of the end of its output, for the cause of a failure.
const QUOTED_BYTES: usize = 1500;
/// Something that the command has started may hold the pipe.
const LAST_OUTPUT_WAIT: Duration = Duration::from_secs(1);

pub async fn serve(socket: UnixStream) -> io::Result<()> {
    instance::serve(socket, Abilities::default(), async |load, waits| {
        await_base_packages(&waits).await;
        let load = Arc::new(load);
        Ok::<_, Infallible>(move |request, response| answer(load.clone(), request, response))
    })
    .await
}

async fn answer(load: Arc<Load>, _: Request, mut response: Response) {
    match run(&load).await {
        Ok(()) => response.send_whole("204", Default::default()).await,
        Err(cause) => response.fail(&FailureKind::Crash.because(cause)),
    }
}

async fn run(load: &Load) -> io::Result<()> {
    writeln!(io::stdout(), "running the release command: {}", load.command.as_deref().unwrap_or_default())?;
    let mut command = Command::from(start_command(load));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let tail = Mutex::default();
    let status = {
        let both = join(copy_keeping_tail(stdout, io::stdout(), &tail), copy_keeping_tail(stderr, io::stderr(), &tail));
        let mut copying = std::pin::pin!(maybe_done(both));
        let status = tokio::select! {
            status = child.wait() => status?,
            () = &mut copying => child.wait().await?,
        };
        let _ = tokio::time::timeout(LAST_OUTPUT_WAIT, copying).await;
        status
    };
    if status.success() {
        return Ok(());
    }
    Err(io::Error::other(
        format!("it ended with {status}\n{}", String::from_utf8_lossy(&tail.lock())).trim_end().to_owned(),
    ))
}

async fn copy_keeping_tail(mut from: impl AsyncRead + Unpin, mut to: impl Write, tail: &Mutex<Vec<u8>>) {
    let mut piece = Vec::with_capacity(8 * 1024);
    while let Ok(1..) = from.read_buf(&mut piece).await {
        let _ = to.write_all(&piece).and_then(|()| to.flush());
        let mut tail = tail.lock();
        tail.append(&mut piece);
        let excess = tail.len().saturating_sub(QUOTED_BYTES);
        tail.drain(..excess);
    }
}
