//! `meitner dev`, but for starting its platform: deploys each save, and prints what the function does.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::Args;
use http::Method;
use meitner_resources::Language;
use serde_json::json;
use tokio::sync::watch;

use crate::changes::Changes;
use crate::commands::deploy::{Running, describe};
use crate::commands::flags::pair;
use crate::commands::logs;
use crate::connection::{Connection, LogQuery, Part, Request};
use crate::project::{Location, Source};
use crate::release::{Code, Release, Settings};
use crate::{Error, Result, output, pack};

/// Besides the language's manifest, the files that decide what a build installs.
const PINS: [&str; 7] = [
    "package-lock.json",
    "npm-shrinkwrap.json",
    ".npmrc",
    "composer.lock",
    "Gemfile.lock",
    ".bundle/config",
    "constraints.txt",
];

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
    settings: Settings,
}

/// The result of the last build. It holds the dependencies, and later saves are laid over it.
struct Built {
    zip: Vec<u8>,
    pins: BTreeMap<String, String>,
    /// The paths of the author's other files in it.
    sources: BTreeSet<String>,
}

impl Session {
    /// Refuses what no later save could mend.
    pub fn new(options: Options) -> Result<Self> {
        let (name, source) = (options.location.name()?, options.location.read()?);
        source.explain();
        let secrets = Some(options.secrets.iter().map(|(name, _)| name.clone()).collect());
        let settings = Settings { secrets, ..options.running.settings()? };
        Ok(Self { name, language: options.location.language(&source, None)?, options, settings })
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
        let (mut changes, mut built) = (Changes::from_now(|| self.options.location.paths()), None);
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

    async fn deploy(&self, connection: &Connection, built: &mut Option<Built>) -> Result<String> {
        let (Self { language, settings, .. }, location) = (self, &self.options.location);
        let (source, language) = (location.read()?, *language);
        let (entrypoint, pins) = (location.entrypoint(&source, language, None)?, self.pins(&source));
        let build_command = self.options.running.build_command.clone().filter(|command| !command.is_empty());
        let (needs_build, content) = (build_command.is_some() || source.needs_build(language), source.pack()?);
        // Other builds make something of the author's own files.
        let only_installs = build_command.is_none()
            && !matches!(language, Language::Go | Language::Binary)
            && !source.builds_its_main();
        let (content, needs_build) =
            match built.as_ref().filter(|built| needs_build && only_installs && built.pins == pins) {
                Some(Built { zip, sources, .. }) => {
                    let is_authors = |path: &str| {
                        !pins.contains_key(path) && (sources.contains(path) || source.files.contains_key(path))
                    };
                    (meitner_bundle::overlay(zip, &content, is_authors)?, false)
                }
                None => (content, needs_build),
            };

        let (what, release) = (describe(language, &entrypoint), Release::of(connection, &self.name).await?);
        let package =
            release.stage(Code { language, entrypoint, content, needs_build, build_command }, settings).await?;
        if needs_build && only_installs {
            let zip = connection.content(&package, Part::Deployment).await?;
            *built = zip.map(|zip| Built { zip, pins, sources: source.files.into_keys().collect() });
        }
        release.switch(&package, settings).await.map(|()| what)
    }

    fn pins(&self, source: &Source) -> BTreeMap<String, String> {
        let is_pin = |path: &str| {
            let is_requirements = path.starts_with("requirements") && path.ends_with(".txt");
            path == self.language.manifest() || PINS.contains(&path) || is_requirements
        };
        let pins = source.files.iter().filter(|(path, _)| is_pin(path));
        pins.map(|(path, file)| (path.clone(), pack::sha256(&fs::read(file).unwrap_or_default()))).collect()
    }

    async fn print_logs(&self, connection: &Connection) -> Result<()> {
        let query = LogQuery { limit: Some(LogQuery::MOST), ..LogQuery::default() };
        let mut follower = loop {
            match connection.follow_logs(&self.name, query.clone()).await {
                // Until the first save has got that far.
                Err(Error::NotFound { .. }) => tokio::time::sleep(Duration::from_millis(200)).await,
                follower => break follower?,
            }
        };
        loop {
            // What the platform and builds have to say is told as it happens.
            let line = follower.line().await?;
            if matches!(line.stream.as_str(), "stdout" | "stderr") {
                logs::print("|", &line)?;
            }
        }
    }
}

async fn add_secret(connection: &Connection, name: &str, folder: &Path) -> Result<()> {
    let mut data = BTreeMap::new();
    for entry in fs::read_dir(folder).map_err(Error::file("read", folder))?.flatten().filter(|it| it.path().is_file()) {
        data.insert(entry.file_name().display().to_string(), BASE64_STANDARD.encode(pack::read(&entry.path())?));
    }
    let request = Request::new(Method::POST, "/secrets").json(&json!({ "name": name, "data_base64": data }))?;
    connection.api(request).await.map_err(|error| Error::failed(format!("--secret {name}: {error}")))?;
    output::note(format_args!("Secret '{name}' is in /secrets/{}/{name}", connection.namespace()));
    Ok(())
}
