//! Runs a build or a check with the runtime's own programs. See [`meitner_wire::job`] for what passes.

use std::convert::Infallible;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use std::{env, fs, io};

use meitner_bundle::{Bundle, BundleError, Root, is_zip, link_layer, pack, tidy, unlink_layer};
use meitner_tasks::Backoff;
use meitner_wire::job::{Check, DONE, END_OF_LOG, FAILED, Installed, JobRequest, Task, Tools};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Command;

use crate::container;
use crate::instance::{self, Request, Response};
use crate::process_group::ProcessGroup;

const INSTALL_COMMAND: &str = "install-layer";
const BUILDER_PORT: u16 = 8001;
const MAX_BUILDER_ANSWER_BYTES: usize = 64 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
/// How long the log is read after the command has ended; something that it started may hold the pipe.
const LAST_OUTPUT_WAIT: Duration = Duration::from_secs(1);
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
    #[error("installing its dependencies ended with {0}")]
    Install(ExitStatus),
    #[error("the builder image answered {0}")]
    Builder(http::StatusCode),
    #[error("the build command did not create DEPLOY_PKG")]
    NoResult,
    #[error("what was built cannot be deployed: {0}")]
    Undeployable(BundleError),
    #[error(transparent)]
    Source(#[from] BundleError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the order is malformed: {0}")]
    JobRequest(#[from] serde_json::Error),
}

/// What Fission's protocol posts to a builder image.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BuilderRequest<'a> {
    src_pkg_filename: &'a str,
    command: &'a str,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BuilderAnswer {
    build_logs: Option<String>,
    artifact_filename: Option<PathBuf>,
}

pub async fn serve(socket: UnixStream) -> io::Result<()> {
    instance::serve(socket, instance::Abilities::default(), async |_, _| Ok::<_, Infallible>(answer)).await
}

async fn answer(request: Request, response: Response) {
    response.begin("200");
    let (outcome, rest) = match work(request, &response).await {
        Ok(result) => (DONE, result),
        Err(error) => (FAILED, error.to_string().into_bytes()),
    };
    response.send(vec![END_OF_LOG, outcome].into()).await;
    response.send(rest.into()).await;
    response.end();
}

async fn work(request: Request, log: &Response) -> Result<Vec<u8>, JobError> {
    let source = env::temp_dir().join("source");
    let (job, was_zip) = receive(request, &source).await?;
    if !matches!(job.task, Task::Delegate { .. }) {
        await_base_packages(log).await;
    }
    let deployment = env::temp_dir().join("deployment");
    match &job.task {
        Task::Install { tools } => {
            let status = run(INSTALL_COMMAND, tools, &source, &deployment, log).await?;
            let installed = status.code().and_then(Installed::of_status).ok_or(JobError::Install(status))?;
            let mut result = vec![installed as u8];
            if installed != Installed::Declined {
                result.extend(read_result(&deployment, job.max_bytes)?);
            }
            Ok(result)
        }
        Task::Build { command, tools } => {
            let mut tools = tools.clone();
            if job.layer_bytes > 0 {
                tools.env.insert("MEITNER_LAYER".into(), layer_folder().display().to_string());
            }
            let status = run(command, &tools, &source, &deployment, log).await?;
            if !status.success() {
                return Err(JobError::Exit(command.clone(), status));
            }
            if job.layer_bytes > 0 {
                unlink_layer(&layer_folder(), &deployment)?;
            }
            read_result(&deployment, job.max_bytes)
        }
        Task::Delegate { command, keeps_archive } => {
            let name = if was_zip { "source" } else { &job.file_name };
            if !was_zip {
                fs::rename(source.join(name), env::temp_dir().join(name))?;
            }
            let artifact = delegate(command, name, *keeps_archive, log).await?;
            read_result(&artifact, job.max_bytes)
        }
        Task::Check(files) => check(files, &source).await,
    }
}

/// A folder is zipped.
fn read_result(path: &Path, max_bytes: u64) -> Result<Vec<u8>, JobError> {
    if path.is_dir() {
        pack(path, max_bytes).map_err(JobError::Undeployable)
    } else {
        fs::read(path).map_err(|_| JobError::NoResult)
    }
}

fn layer_folder() -> PathBuf {
    env::temp_dir().join("layer")
}

/// Writes the code to `source`, with links to its layer. It also says whether the code was a zip.
async fn receive(mut request: Request, source: &Path) -> Result<(JobRequest, bool), JobError> {
    let mut body = Vec::new();
    while let Some(piece) = request.piece().await {
        body.extend_from_slice(&piece);
    }
    let mut parts = body.splitn(2, |&byte| byte == b'\n');
    let job: JobRequest = serde_json::from_slice(parts.next().unwrap_or_default())?;
    let rest = parts.next().unwrap_or_default();
    let (code, layer) = rest.split_at(rest.len().saturating_sub(job.layer_bytes));
    fs::create_dir(source)?;
    if is_zip(code) {
        Bundle::open(code, Root::At(&job.root), job.max_bytes)?.unpack(source)?;
    } else {
        fs::write(source.join(&job.file_name), tidy(&job.file_name, code))?;
    }
    if !layer.is_empty() {
        Bundle::open(layer, Root::At(""), job.max_bytes)?.unpack(&layer_folder())?;
        link_layer(&layer_folder(), source)?;
    }
    Ok((job, is_zip(code)))
}

/// Waits until a new server has fetched them, or has failed to.
async fn await_base_packages(log: &Response) {
    let folder = PathBuf::from(env::var_os("MEITNER_PACKAGES").unwrap_or_default());
    // Only the folder tells, because the server that fetches them is outside the cell.
    let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
    while !folder.join("lib").exists() {
        if let Ok(cause) = fs::read_to_string(folder.join("error")) {
            return log.send(format!("The runtime's base packages are missing: {cause}\n").into()).await;
        }
        backoff.wait().await;
    }
}

async fn run(
    line: &str,
    tools: &Tools,
    source: &Path,
    deployment: &Path,
    log: &Response,
) -> Result<ExitStatus, JobError> {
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
    let (mut child, group) = ProcessGroup::spawn(&mut command).map_err(|error| JobError::Start(line.into(), error))?;
    // It holds the pipe open.
    drop(command);

    let mut output = pipe::Receiver::from_owned_fd(output.into())?;
    let mut buffer = [0; 8192];
    let status = loop {
        tokio::select! {
            Ok(length @ 1..) = output.read(&mut buffer) => write_log(log, &buffer[..length]).await,
            status = child.wait() => break status?,
        }
    };
    // This kills whatever the command has left running.
    drop(group);
    // Only the reading is timed, because the log may be taken slowly.
    let mut rest = Vec::new();
    let _ = tokio::time::timeout(LAST_OUTPUT_WAIT, output.take(LARGEST_PIPE_BYTES).read_to_end(&mut rest)).await;
    write_log(log, &rest).await;
    Ok(status)
}

async fn write_log(log: &Response, text: &[u8]) {
    log.send(text.iter().copied().filter(|&byte| byte != END_OF_LOG).collect()).await;
}

/// Has a builder image do it, by Fission's protocol. Gives the path of the result.
async fn delegate(command: &str, source: &str, keeps_archive: bool, log: &Response) -> Result<PathBuf, JobError> {
    let request = BuilderRequest { src_pkg_filename: source, command };
    let (status, body) = container::post(BUILDER_PORT, "/", Some(request), MAX_BUILDER_ANSWER_BYTES).await?;
    // An answer in any other form goes to the log as it is.
    let answer: BuilderAnswer = serde_json::from_slice(&body).unwrap_or_default();
    write_log(log, answer.build_logs.as_deref().map_or(&*body, str::as_bytes)).await;
    if !status.is_success() {
        return Err(JobError::Builder(status));
    }
    let name = answer.artifact_filename.as_deref().and_then(Path::file_name).ok_or(JobError::NoResult)?;
    let artifact = env::temp_dir().join(name);
    if keeps_archive || !artifact.is_file() {
        return Ok(artifact);
    }
    // Fission's images expect even one file in a zip.
    let wrapper = env::temp_dir().join("wrapper");
    fs::create_dir(&wrapper)?;
    fs::copy(artifact, wrapper.join(name))?;
    Ok(wrapper)
}

async fn check(files: &Check, source: &Path) -> Result<Vec<u8>, JobError> {
    let input = env::temp_dir().join("check.json");
    fs::write(&input, serde_json::to_vec(files)?)?;
    let mut command = Command::new("check");
    command.current_dir(source).stdin(fs::File::open(input)?).stdout(Stdio::piped());
    let (child, _group) = ProcessGroup::spawn(&mut command).map_err(|error| JobError::Start("check".into(), error))?;
    let output = child.wait_with_output().await?;
    if output.status.success() { Ok(output.stdout) } else { Err(JobError::Exit("check".into(), output.status)) }
}
