//! Runs a function's release command, as a server's command would be run. What it prints goes to the function's log.

use std::convert::Infallible;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use meitner_wire::{FailureKind, Load};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use crate::instance::{self, Abilities, Request, Response};
use crate::server::{await_base_packages, start_command};

/// Of the end of its stderr, for the cause of a failure.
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
    let mut child = Command::from(start_command(load)).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    let stderr = child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let mut tail = Vec::new();
    let status = {
        let mut copying = std::pin::pin!(futures::future::maybe_done(copy_keeping_tail(stderr, &mut tail)));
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
    Err(io::Error::other(format!("it ended with {status}\n{}", String::from_utf8_lossy(&tail)).trim_end().to_owned()))
}

async fn copy_keeping_tail(mut stderr: impl AsyncRead + Unpin, tail: &mut Vec<u8>) {
    let mut piece = Vec::with_capacity(8 * 1024);
    while let Ok(1..) = stderr.read_buf(&mut piece).await {
        let _ = io::stderr().write_all(&piece);
        tail.append(&mut piece);
        tail.drain(..tail.len().saturating_sub(QUOTED_BYTES));
    }
}
