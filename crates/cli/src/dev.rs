//! `meitner dev`: deploys each save, and prints what the function does. The binary starts the platform that it uses.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::Args;
use http::Method;
use meitner_api::functions::DeployRequest;
use meitner_api::secrets::NewSecret;
use meitner_resources::Language;
use meitner_tasks::Backoff;
use meitner_wire::logs::Stream;
use tokio::sync::watch;

use crate::changes::Changes;
use crate::commands::deploy::{Running, describe};
use crate::commands::flags::pair;
use crate::commands::logs;
use crate::connection::{Connection, LogQuery, Part, Request};
use crate::project::{Location, Source};
use crate::release::Release;
use crate::{Error, Result, output, pack};

/// Besides the language's manifest, the files that decide what a build installs.
const LOCK_FILES: [&str; 7] = [
    "package-lock.json",
    "npm-shrinkwrap.json",
    ".npmrc",
    "composer.lock",
    "Gemfile.lock",
    ".bundle/config",
    "constraints.txt",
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
            !self.manifests.contains_key(path) && (self.sources.contains(path) || source.files.contains_key(path))
        };
        Ok(meitner_bundle::overlay(&self.zip, packed, is_authors)?)
    }
}

impl Session {
    /// Refuses what no later save could mend.
    pub fn new(options: Options) -> Result<Self> {
        let name = options.location.name()?;
        let source = options.location.read()?;
        source.explain();
        let mut request = options.running.request()?;
        let language = options.location.language(&source, None)?;
        request.language = Some(language.name().into());
        request.secrets = Some(options.secrets.iter().map(|(name, _)| name.clone()).collect());
        Ok(Self { name, language, options, request })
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
        let language = self.language;
        let source = self.options.location.read()?;
        let entrypoint = self.options.location.entrypoint(&source, language, None)?;
        let description = describe(language, &entrypoint);
        let manifests = self.manifests(&source);
        let has_command = self.request.buildcmd.as_ref().is_some_and(|command| !command.is_empty());
        // Other builds make something of the author's own files.
        let only_installs =
            !has_command && !matches!(language, Language::Go | Language::Binary) && !source.builds_its_main();

        let mut content = source.pack()?;
        let mut needs_build = has_command || source.needs_build(language);
        if needs_build
            && only_installs
            && let Some(built) = built.as_ref()
            && built.manifests == manifests
        {
            content = built.with_sources(&source, &content)?;
            needs_build = false;
        }

        let request = DeployRequest { entrypoint: Some(entrypoint), build: Some(needs_build), ..self.request.clone() };
        let release = Release::of(connection, &self.name).await?;
        let sent = release.send(content, request).await?;
        let package = release.built(&sent).await?;
        // Before the trial, since the dependencies are good even if the code does not load.
        if needs_build && only_installs {
            let zip = connection.content(&package, Part::Deployment).await?;
            *built = zip.map(|zip| Built { zip, manifests, sources: source.files.into_keys().collect() });
        }
        release.loaded(&sent).await?;
        Ok(description)
    }

    /// The checksums of the files that decide what a build installs, by path.
    fn manifests(&self, source: &Source) -> BTreeMap<String, String> {
        let mut checksums = BTreeMap::new();
        for (path, file) in &source.files {
            let is_requirements = path.starts_with("requirements") && path.ends_with(".txt");
            if path == self.language.manifest() || LOCK_FILES.contains(&path.as_str()) || is_requirements {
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
