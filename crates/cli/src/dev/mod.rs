//! `meitner dev`: deploys each save, and prints what the function does. The binary starts the platform that it uses.

mod debugger;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::Args;
use debugger::Debugger;
use http::Method;
use meitner_api::functions::DeployRequest;
use meitner_api::secrets::NewSecret;
use meitner_detect::Asked;
use meitner_resources::Language;
use meitner_tasks::Backoff;
use meitner_wire::logs::Stream;
use tokio::sync::watch;

use crate::changes::Changes;
use crate::commands::deploy::{Running, ask, describe};
use crate::commands::flags::pair;
use crate::commands::logs;
use crate::connection::{Connection, LogQuery, Part, Request};
use crate::project::{Location, Source};
use crate::release::Release;
use crate::{Error, Result, output, pack};

/// Besides the language's manifest, the files that decide what a build installs.
const LOCK_FILES: [&str; 15] = [
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    ".npmrc",
    ".nvmrc",
    ".node-version",
    "composer.lock",
    "Gemfile.lock",
    ".bundle/config",
    "constraints.txt",
    "uv.lock",
    "poetry.lock",
    "Pipfile.lock",
    ".python-version",
];
const FIRST_LOG_POLL: Duration = Duration::from_millis(50);
const LONGEST_LOG_POLL: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    location: Location,
    #[command(flatten)]
    running: Running,
    /// A secret that it can read, whose keys are the files of a folder; repeatable
    #[arg(long = "secret", value_name = "NAME=FOLDER", value_parser = pair)]
    secrets: Vec<(String, String)>,
    /// Let a debugger attach: debugpy for Python, the inspector for Node.js. The function is then on this machine's network
    #[arg(long)]
    debug: bool,
    /// The debugger's port on 127.0.0.1 [default: 5678 for Python, 9229 for Node.js]
    #[arg(long, requires = "debug", value_name = "PORT")]
    debug_port: Option<u16>,
}

/// How the latest save has fared.
#[derive(Clone, PartialEq)]
pub enum State {
    Loading,
    Ready,
    Broken(String),
}

pub struct Session {
    pub name: String,
    pub language: Language,
    options: Options,
    /// What every save asks for, besides its code.
    request: DeployRequest,
    debugger: Option<Debugger>,
}

/// The result of the last build. It holds the dependencies, and later saves are merged into it.
struct Built {
    zip: Vec<u8>,
    /// The checksums of the files that decided what was installed, by path.
    manifests: BTreeMap<String, String>,
    /// The paths of the author's files in it.
    sources: BTreeSet<String>,
}

impl Built {
    /// Its dependencies, with the author's files as they are in `packed`.
    fn with_sources(&self, source: &Source, packed: &[u8]) -> Result<Vec<u8>> {
        let is_authors = |path: &str| {
            let is_debugged_file = source.file_name().is_some() && path == debugger::LONE_PYTHON_FILE;
            is_debugged_file
                || !self.manifests.contains_key(path)
                    && (self.sources.contains(path) || source.files.contains_key(path))
        };
        Ok(meitner_bundle::overlay(&self.zip, packed, is_authors)?)
    }
}

impl Session {
    /// Refuses what no later save could mend.
    pub async fn new(options: Options) -> Result<Self> {
        let name = options.location.name()?;
        let source = options.location.read()?;
        source.explain();
        let mut request = options.running.request()?;
        let asked = options.location.asked()?;
        let content = source.pack()?;
        let language =
            meitner_detect::language_of(&source.project(&content, &asked)?, &asked).map_err(Error::failed)?;
        let debugger = if options.debug { Some(Debugger::listen(language, options.debug_port).await?) } else { None };
        request.secrets = Some(options.secrets.iter().map(|(name, _)| name.clone()).collect());
        Ok(Self { name, language, options, request, debugger })
    }

    pub fn is_debugged(&self) -> bool {
        self.debugger.is_some()
    }

    /// It ends only with an error.
    pub async fn run(&self, connection: &Connection, url: &str, state: watch::Sender<State>) -> Result<()> {
        for (name, folder) in &self.options.secrets {
            add_secret(connection, name, folder.as_ref()).await?;
        }
        tokio::select! {
            ended = self.print_logs(connection) => ended,
            ended = self.follow_saves(connection, url, state) => ended,
        }
    }

    async fn follow_saves(&self, connection: &Connection, url: &str, state: watch::Sender<State>) -> Result<()> {
        let mut changes = Changes::from_now(|| self.options.location.paths());
        let mut built = None;
        output::line(format_args!("Serving {} at {url}; each save reloads it, and Ctrl-C stops", self.name))?;
        if let Some(debugger) = &self.debugger {
            output::line(format_args!("A debugger can attach at {}", debugger.address))?;
        }
        loop {
            let started = Instant::now();
            match self.deploy(connection, &mut built).await {
                Ok(what) => {
                    state.send_replace(State::Ready);
                    output::line(format_args!("Loaded ({what}) in {} ms", started.elapsed().as_millis()))?;
                }
                Err(error) => {
                    state.send_replace(State::Broken(error.to_string()));
                    output::error(error);
                }
            }
            changes.next().await;
            state.send_replace(State::Loading);
        }
    }

    /// Gives a description of what was deployed.
    async fn deploy(&self, connection: &Connection, built: &mut Option<Built>) -> Result<String> {
        let source = self.options.location.read()?;
        let mut content = source.pack()?;
        let asked = Asked { language: Some(self.language), ..self.options.location.asked()? };
        let project = source.project(&content, &asked)?;
        let found = meitner_detect::detect(&project, &asked, None).map_err(Error::failed)?;
        let has_command = self.request.buildcmd.as_ref().is_some_and(|command| !command.is_empty());
        let only_installs = !has_command && !found.is_made_by_build(&project);
        drop(project);

        // What was found is sent as chosen, because the code may go with its dependencies, which would mislead.
        let mut request = self.request.clone();
        let command = Some(found.command().unwrap_or_default().into());
        ask(
            &mut request,
            Asked { interface: Some(found.interface()), entrypoint: Some(found.entrypoint.clone()), command, ..asked },
        );
        if let Some(debugger) = &self.debugger {
            content = debugger.prepare(&mut request, &self.options.location, &source, content)?;
        }
        let manifests = self.manifests(&source);
        if let Some(built) = built.as_ref().filter(|built| only_installs && built.manifests == manifests) {
            content = built.with_sources(&source, &content)?;
            request.build = Some(false);
        }
        let release = Release::of(connection, &self.name).await?;
        let sent = release.send(content, request).await?;
        if self.debugger.is_some() && sent.deployed.created {
            debugger::keep_one_instance(connection, &self.name).await?;
        }
        let package = release.built(&sent).await?;
        // Before the trial, since the dependencies are good even if the code does not load.
        if only_installs && package.source().is_some() {
            let zip = connection.content(&package, Part::Deployment).await?;
            *built = zip.filter(|zip| meitner_bundle::is_zip(zip)).map(|zip| Built {
                zip,
                manifests,
                sources: source.files.into_keys().collect(),
            });
        }
        release.loaded(&sent).await?;
        Ok(describe(&sent.deployed.found))
    }

    /// The checksums of the files that decide what a build installs, by path.
    fn manifests(&self, source: &Source) -> BTreeMap<String, String> {
        let mut checksums = BTreeMap::new();
        for (path, file) in &source.files {
            let is_requirements = path.starts_with("requirements") && path.ends_with(".txt");
            if self.language.manifests().contains(&path.as_str())
                || LOCK_FILES.contains(&path.as_str())
                || is_requirements
            {
                // Packing reports a file that cannot be read.
                checksums.insert(path.clone(), pack::sha256(&fs::read(file).unwrap_or_default()));
            }
        }
        checksums
    }

    async fn print_logs(&self, connection: &Connection) -> Result<()> {
        let query = LogQuery { limit: Some(LogQuery::MAX_LIMIT), ..LogQuery::default() };
        let mut backoff = Backoff::between(FIRST_LOG_POLL, LONGEST_LOG_POLL);
        let mut follower = loop {
            match connection.follow_logs(&self.name, query.clone()).await {
                // The first save has yet to create the function.
                Err(Error::NotFound { .. }) => backoff.wait().await,
                follower => break follower?,
            }
        };
        loop {
            // What the platform and builds have to say is told as it happens.
            let line = follower.next_line().await?;
            if matches!(line.stream, Stream::Stdout | Stream::Stderr) {
                logs::print("|", &line)?;
            }
        }
    }
}

async fn add_secret(connection: &Connection, name: &str, folder: &Path) -> Result<()> {
    let mut data = serde_json::Map::new();
    let entries = fs::read_dir(folder).map_err(Error::file("read", folder))?;
    for entry in entries.flatten().filter(|entry| entry.path().is_file()) {
        let content = pack::read(&entry.path())?;
        data.insert(entry.file_name().display().to_string(), BASE64_STANDARD.encode(content).into());
    }
    let secret = NewSecret { name: Some(name.into()), data_base64: Some(data.into()), ..NewSecret::default() };
    let request = Request::new(Method::POST, "/secrets").json(&secret)?;
    connection.api(request).await.map_err(|error| Error::failed(format!("--secret {name}: {error}")))?;
    output::note(format_args!("Secret '{name}' is in /secrets/{}/{name}", connection.namespace()));
    Ok(())
}
