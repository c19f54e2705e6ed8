//! Runs a build or a check with the runtime's own programs. See [`meitner_wire::job`] for what passes.

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use std::{env, fs, io};

use meitner_bundle::{Bundle, BundleError, Root, is_zip, pack, tidy};
use meitner_wire::job::{Check, DONE, END_OF_LOG, FAILED, JobRequest, Task, Tools};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Command;

use crate::child::Family;
use crate::instance::{self, Request, Response};
use crate::neighbour;

const BUILDER_PORT: u16 = 8001;
const MAX_BUILDER_ANSWER_BYTES: usize = 64 << 20;
const POLL: Duration = Duration::from_millis(50);
/// How long the log is read after the command has ended; something that it started may hold the pipe.
const LAST_WORDS: Duration = Duration::from_secs(1);
const LARGEST_PIPE_BYTES: u64 = 1 << 20;
const SYSTEM_CERTIFICATES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
const CERTIFICATE_VARIABLES: [&str; 6] =
    ["SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE"];

#[derive(Debug, thiserror::Error)]
enum JobError {
    #[error("cannot run {0:?}: {1}")]
    Start(String, io::Error),
    #[error("{0:?} ended with {1}")]
    Exit(String, ExitStatus),
    #[error("the builder image answered {0}")]
    Builder(http::StatusCode),
    #[error("the build command did not create DEPLOY_PKG")]
    NoResult,
    #[error("what was built cannot be deployed: {0}")]
    Unfit(BundleError),
    #[error(transparent)]
    Source(#[from] BundleError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the order is malformed: {0}")]
    JobRequest(#[from] serde_json::Error),
}

pub async fn serve(socket: UnixStream) -> io::Result<()> {
    instance::serve(socket, false, async |_| Ok(answer)).await
}

async fn answer(request: Request, response: Response) {
    response.begin("200");
    let (mark, rest) = match work(request, &response).await {
        Ok(result) => (DONE, result),
        Err(error) => (FAILED, error.to_string().into_bytes()),
    };
    response.send(vec![END_OF_LOG, mark].into()).await;
    response.send(rest.into()).await;
    response.end();
}

async fn work(request: Request, log: &Response) -> Result<Vec<u8>, JobError> {
    let source = env::temp_dir().join("source");
    let (order, was_zip) = receive(request, &source).await?;
    let result = |path: &Path| match path.is_dir() {
        true => pack(path, order.max_bytes).map_err(JobError::Unfit),
        false => fs::read(path).map_err(|_| JobError::NoResult),
    };
    if !matches!(order.task, Task::Delegate { .. }) {
        base_packages(log).await;
    }
    match &order.task {
        Task::Build { command, tools } => {
            let deployment = env::temp_dir().join("deployment");
            build(command, tools, &source, &deployment, log).await?;
            result(&deployment)
        }
        Task::Delegate { command, keeps_archive } => {
            let name = if was_zip { "source" } else { &order.file_name };
            if !was_zip {
                fs::rename(source.join(name), env::temp_dir().join(name))?;
            }
            result(&delegate(command, name, *keeps_archive, log).await?)
        }
        Task::Check(files) => check(files, &source).await,
    }
}

/// Also says whether the code was a zip.
async fn receive(mut request: Request, source: &Path) -> Result<(JobRequest, bool), JobError> {
    let mut body = Vec::new();
    while let Some(piece) = request.piece().await {
        body.extend_from_slice(&piece);
    }
    let mut parts = body.splitn(2, |&byte| byte == b'\n');
    let order: JobRequest = serde_json::from_slice(parts.next().unwrap_or_default())?;
    let code = parts.next().unwrap_or_default();
    fs::create_dir(source)?;
    if is_zip(code) {
        Bundle::open(code, Root::At(&order.root), order.max_bytes)?.unpack(source)?;
    } else {
        fs::write(source.join(&order.file_name), tidy(&order.file_name, code))?;
    }
    Ok((order, is_zip(code)))
}

/// Waits until a new server has fetched them, or has failed to.
async fn base_packages(log: &Response) {
    let folder = PathBuf::from(env::var_os("MEITNER_PACKAGES").unwrap_or_default());
    while !folder.join("lib").exists() {
        if let Ok(cause) = fs::read_to_string(folder.join("error")) {
            return log.send(format!("The runtime's base packages are missing: {cause}\n").into()).await;
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn build(line: &str, tools: &Tools, source: &Path, deployment: &Path, log: &Response) -> Result<(), JobError> {
    let certificates = env::temp_dir().join("certificates.pem");
    let system = SYSTEM_CERTIFICATES.into_iter().find_map(|file| fs::read_to_string(file).ok());
    fs::write(&certificates, [&system.unwrap_or_default(), "\n", &tools.certificates].concat())?;

    // As in Fission: split at spaces, with no shell.
    let mut words = line.split_whitespace();
    let program = match words.next() {
        None | Some("/build" | "/usr/local/bin/build") => "build".into(),
        Some(path) if path.contains('/') => source.join(path),
        Some(name) => name.into(),
    };
    let (output, their_output) = io::pipe()?;
    let mut command = Command::new(program);
    command.args(words).current_dir(source).stdout(their_output.try_clone()?).stderr(their_output);
    command.envs(CERTIFICATE_VARIABLES.map(|name| (name, &certificates))).envs(&tools.env);
    command.env("SRC_PKG", source).env("DEPLOY_PKG", deployment);
    let (mut child, family) = Family::spawn(&mut command).map_err(|error| JobError::Start(line.into(), error))?;
    drop(command);

    let (mut output, mut buffer) = (pipe::Receiver::from_owned_fd(output.into())?, [0; 8192]);
    let status = loop {
        tokio::select! {
            Ok(length @ 1..) = output.read(&mut buffer) => say(log, &buffer[..length]).await,
            status = child.wait() => break status?,
        }
    };
    drop(family);
    // Only the reading is timed, because the log may be taken slowly.
    let mut rest = Vec::new();
    let _ = tokio::time::timeout(LAST_WORDS, output.take(LARGEST_PIPE_BYTES).read_to_end(&mut rest)).await;
    say(log, &rest).await;
    if status.success() { Ok(()) } else { Err(JobError::Exit(line.into(), status)) }
}

async fn say(log: &Response, text: &[u8]) {
    log.send(text.iter().copied().filter(|&byte| byte != END_OF_LOG).collect()).await;
}

/// Has a builder image do it, by Fission's protocol. Gives the path of the result.
async fn delegate(command: &str, source: &str, keeps_archive: bool, log: &Response) -> Result<PathBuf, JobError> {
    let order = json!({ "srcPkgFilename": source, "command": command });
    let (status, answer) = neighbour::post(BUILDER_PORT, "/", Some(order), MAX_BUILDER_ANSWER_BYTES).await?;
    let fields: Value = serde_json::from_slice(&answer).unwrap_or_default();
    let said = fields["buildLogs"].as_str().map_or(&*answer, str::as_bytes);
    say(log, said).await;
    if !status.is_success() {
        return Err(JobError::Builder(status));
    }
    let name = fields["artifactFilename"].as_str().and_then(|path| Path::new(path).file_name());
    let (name, wrapper) = (name.ok_or(JobError::NoResult)?, env::temp_dir().join("wrapper"));
    let artifact = env::temp_dir().join(name);
    if keeps_archive || !artifact.is_file() {
        return Ok(artifact);
    }
    // Fission's images expect even one file in a zip.
    fs::create_dir(&wrapper)?;
    fs::copy(artifact, wrapper.join(name))?;
    Ok(wrapper)
}

async fn check(files: &Check, source: &Path) -> Result<Vec<u8>, JobError> {
    let input = env::temp_dir().join("check.json");
    fs::write(&input, serde_json::to_vec(files)?)?;
    let mut command = Command::new("check");
    command.current_dir(source).stdin(fs::File::open(input)?).stdout(Stdio::piped());
    let (child, _family) = Family::spawn(&mut command).map_err(|error| JobError::Start("check".into(), error))?;
    let output = child.wait_with_output().await?;
    if output.status.success() { Ok(output.stdout) } else { Err(JobError::Exit("check".into(), output.status)) }
}
