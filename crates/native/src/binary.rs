//! The `binary` runtime: each call runs a script or program, with the request on its stdin and in its variables.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use meitner_wire::{Load, RequestHead};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use crate::instance::{self, Request, Response};
use crate::process_group::ProcessGroup;
use crate::sniff;

const MAX_OUTPUT_BYTES: u64 = 128 << 20;
/// A call's processes are killed this long before its deadline. The agent then kills the instance, which would leave
/// them running.
const HEAD_START: Duration = Duration::from_millis(50);

#[derive(Debug, thiserror::Error)]
#[error("the entrypoint must be the path of a file in the archive, and {0:?} is not")]
struct BadEntrypoint(String);

#[derive(Debug, thiserror::Error)]
enum RunError {
    #[error("its output is over {} MiB", MAX_OUTPUT_BYTES >> 20)]
    TooMuchOutput,
    #[error("{0}")]
    Exit(ExitStatus),
    #[error("{0}, after it or another function reached its cell's limit of processes and threads")]
    ExitAtProcessLimit(ExitStatus),
    #[error(transparent)]
    Io(#[from] io::Error),
}

struct Program {
    /// Its file, and before it any shell that runs it, with the shell's options.
    command: Vec<PathBuf>,
    env: BTreeMap<String, String>,
    folder: PathBuf,
}

pub async fn serve(socket: UnixStream) -> io::Result<()> {
    instance::serve(socket, instance::Abilities::default(), async |load, _| {
        let program = Arc::new(Program::load(load)?);
        Ok::<_, BadEntrypoint>(move |request, response| program.clone().answer(request, response))
    })
    .await
}

impl Program {
    fn load(Load { path, entrypoint, mut env, .. }: Load) -> Result<Self, BadEntrypoint> {
        let file = if path.is_dir() { path.join(entrypoint.trim_start_matches('/')) } else { path.clone() };
        let mut start = Vec::new();
        if File::open(&file).and_then(|file| file.take(256).read_to_end(&mut start)).is_err() {
            return Err(BadEntrypoint(entrypoint));
        }
        let folder = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) };
        let system = std::env::var("PATH").unwrap_or_default();
        env.entry("PATH".into()).or_insert(format!("{system}:{}", folder.display()));
        Ok(Self { command: shell_for(&start).into_iter().chain([file]).collect(), env, folder: folder.into() })
    }

    async fn answer(self: Arc<Self>, request: Request, response: Response) {
        let head = request.head.clone();
        let Ok(head) = RequestHead::parse(&head) else { return };
        let outcome = tokio::time::timeout(head.timeout.saturating_sub(HEAD_START), self.run(&head, request)).await;
        let (status, body) = match outcome {
            Ok(Ok(output)) => (200, output),
            Ok(Err(error)) => (500, format!("Function error: {error}\n").into_bytes()),
            // The agent reports the timeout.
            Err(_) => std::future::pending().await,
        };
        let content_type = sniff::content_type(&body);
        response.begin(format!("{status}\ncontent-type\n{content_type}\ncontent-length\n{}", body.len()));
        response.send(body.into()).await;
        response.end();
    }

    async fn run(&self, head: &RequestHead<'_>, mut request: Request) -> Result<Vec<u8>, RunError> {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).envs(variables(head)).envs(&self.env).current_dir(&self.folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut child, _group) = ProcessGroup::spawn(&mut command)?;
        let mut stdin = child.stdin.take().ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;
        let stdout = child.stdout.take().ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;

        let feed = async move {
            while let Some(piece) = request.piece().await {
                if stdin.write_all(&piece).await.is_err() {
                    break;
                }
            }
            // This tells the program that its input has ended.
            drop(stdin);
            std::future::pending().await
        };
        let collect = async {
            let mut output = Vec::new();
            if stdout.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut output).await? as u64 > MAX_OUTPUT_BYTES {
                return Err(RunError::TooMuchOutput);
            }
            let status = child.wait().await?;
            if status.success() {
                Ok(output)
            } else if meitner_agent::is_at_process_limit() {
                // A shell that cannot fork gives up, often before the agent has seen why.
                Err(RunError::ExitAtProcessLimit(status))
            } else {
                Err(RunError::Exit(status))
            }
        };
        tokio::select! {
            never = feed => never,
            output = collect => output,
        }
    }
}

/// A program, or a script that names another interpreter, runs by itself. Fission's scripts were written for BusyBox,
/// whose shell is nearer to bash than to dash.
fn shell_for(start: &[u8]) -> Vec<PathBuf> {
    let line = start.strip_prefix(b"#!").and_then(|rest| rest.split(|&byte| byte == b'\n').next());
    let words = line.unwrap_or_default().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let mut words = words.take_while(|word| !word.starts_with(b"#")).map(|word| Path::new(OsStr::from_bytes(word)));
    let names_a_shell = words.any(|word| ["sh", "ash", "bash"].iter().any(|shell| word.ends_with(shell)));
    if start.starts_with(b"\x7fELF") || line.is_some() && !names_a_shell {
        return Vec::new();
    }
    let shell = Path::new(if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" });
    [shell].into_iter().chain(words).map(Into::into).collect()
}

fn variables(head: &RequestHead<'_>) -> Vec<(OsString, OsString)> {
    let query = head.url.splitn(2, |&byte| byte == b'?').nth(1).unwrap_or_default();
    let length = head.headers.iter().find(|(name, _)| name == b"content-length").map(|(_, length)| *length);
    let no_length: &[u8] = if matches!(head.method, b"POST" | b"PUT" | b"PATCH") { b"-1" } else { b"0" };
    let own = [
        ("REQUEST_METHOD", head.method),
        ("REQUEST_URI", head.url),
        ("QUERY_STRING", query),
        ("CONTENT_LENGTH", length.unwrap_or(no_length)),
    ];
    let mut variables = Vec::from(own.map(|(name, value)| (name.into(), OsStr::from_bytes(value).into())));
    // Backwards, so that a name's first value wins. `HTTP_PROXY` would send the script's own requests to the caller.
    for (name, value) in head.headers.iter().rev().filter(|(name, _)| !matches!(*name, b"host" | b"proxy")) {
        let as_in_fission = [b"HTTP_", &*name.to_ascii_uppercase()].concat();
        let for_shells = as_in_fission.iter().map(|&byte| if byte == b'-' { b'_' } else { byte }).collect();
        for name in [as_in_fission, for_shells] {
            variables.push((OsString::from_vec(name), OsStr::from_bytes(value).into()));
        }
    }
    variables
}
