//! `meitner dev`: a standalone platform that lasts as long as the command, and a port that leads to its functions.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::Write;
use std::net::Ipv4Addr;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{Arg, Args, FromArgMatches};
use ipnet::IpNet;
use meitner_cli::connection::Connection;
use meitner_cli::connection::credentials::Credentials;
use meitner_cli::dev::Session;
use meitner_cli::{Error, output};
use meitner_process::Shutdown;
use meitner_server::{Servers, listen};
use meitner_standalone::DevPort;
use meitner_wire::Key;
use tokio::signal::unix::{SignalKind, signal};

use crate::standalone::{self, Running};

/// The server's options. Its one tenant is the demo token that this process makes up.
const SERVER: &str = "serve --demo --max-demo-tenants 1 --quota-storage 100Gi --quota-volumes 100Gi \
    --quota-functions 200 --quota-packages 400 --quota-httptriggers 200 --quota-timetriggers 200 --quota-secrets 200 --prune-grace 20s \
    --listen 127.0.0.1:0 --router-listen 127.0.0.1:0 --admin-listen 127.0.0.1:0";
const TOKEN_FILE: &str = "dev-token";
/// Any other of the server's variables could lead it to real data, which it would prune.
const VARIABLES: [&str; 3] = ["cache_dir", "ca_certificates", "build_env"];

#[derive(Args)]
#[group(id = "dev")]
pub struct Options {
    #[command(flatten)]
    function: meitner_cli::dev::Options,
    /// The port on 127.0.0.1 that it answers at; 0 takes a free one
    #[arg(long, short, default_value_t = 8000)]
    port: u16,
    /// Private networks that it may reach, such as 10.1.0.0/16
    #[arg(long, value_delimiter = ',', value_name = "CIDR")]
    allow_network: Vec<IpNet>,
    /// Keep keys and volumes in this folder, for the next run [default: they go when it stops]
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    meitner_process::logs::start_quietly();
    let session = Session::new(options.function).await?;
    let port = listen((Ipv4Addr::LOCALHOST, options.port).into()).context("choose another --port")?;
    let mut shutdown = Shutdown::catch_signals()?;
    let mut hangup = signal(SignalKind::hangup())?;
    let data = tempfile::Builder::new()
        .prefix("meitner-dev-")
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir()
        .context("cannot make a temporary folder")?;
    let folder = options.keep.as_deref().unwrap_or(data.path());
    let token = token_in(folder).with_context(|| format!("cannot keep data in {}", folder.display()))?;
    let mut server = server_options(folder)?;
    server.allow_network = options.allow_network;
    server.only_languages = Some(session.languages());
    if session.is_debugged() {
        server.shares_host_network = true;
        server.builds.add_variable("MEITNER_DEBUG", "1");
    }
    let platform = standalone::start(server).await?;

    let ended = tokio::select! {
        ended = serve(&platform, &session, port, token) => ended,
        stop = shutdown.requested() => stop.map_err(Into::into),
        _ = hangup.recv() => Ok(()),
    };
    platform.sandboxes.shut_down(std::time::Duration::ZERO).await;
    ended
}

/// That of the folder's one tenant. A folder with other things in it is refused, since it may be a real server's.
fn token_in(folder: &Path) -> anyhow::Result<String> {
    let file = folder.join(TOKEN_FILE);
    if file.exists() {
        return Ok(fs::read_to_string(file)?);
    }
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    anyhow::ensure!(fs::read_dir(folder)?.next().is_none(), "it is not empty, and no earlier run has made it");
    let token = Key::random()?.operator_token();
    // It holds the values of the `.env`, so neither Git nor a deploy may take it along.
    fs::write(folder.join(".gitignore"), "*\n")?;
    meitner_data_folder::create_private(&file)?.write_all(token.as_bytes())?;
    Ok(token)
}

fn server_options(data: &Path) -> anyhow::Result<standalone::Options> {
    let ignore_variable = |flag: Arg| if VARIABLES.contains(&flag.get_id().as_str()) { flag } else { flag.env(None) };
    let command = standalone::Options::augment_args(clap::Command::new("serve")).mut_args(ignore_variable);
    let arguments = SERVER.split_whitespace().chain(["--data-dir"]).map(OsString::from).chain([data.into()]);
    Ok(standalone::Options::from_arg_matches(&command.try_get_matches_from(arguments)?)?)
}

async fn serve(
    platform: &Running,
    session: &Session,
    port: tokio::net::TcpListener,
    token: String,
) -> anyhow::Result<()> {
    if let Some((language, why)) =
        platform.languages.missing.iter().find(|(language, _)| session.languages().contains(language))
    {
        anyhow::bail!("{language} cannot run here: {why}");
    }
    if !platform.sandboxes.isolation().weaknesses.is_empty() {
        output::note("The sandbox is weaker here than a server's should be; `meitner doctor` says how");
    }
    let console = format!("http://{}", platform.console_address);
    output::note(format_args!("Its console, for keys, volumes and tools: MEITNER_URL={console} MEITNER_TOKEN={token}"));
    let connection = Connection::to_console(Credentials { url: console, token, tenant: None }).await?;
    let url = format!("http://{}", port.local_addr()?);
    let namespace = connection.namespace().into();
    let dev_port = DevPort { router: platform.router.clone(), namespace, states: session.states() };
    Servers::default().serve(port, |request| dev_port.serve(request));
    match session.run(&connection, &url).await {
        Err(Error::Closed) => Ok(()),
        ended => Ok(ended?),
    }
}
