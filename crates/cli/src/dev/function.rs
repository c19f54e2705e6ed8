//! One function under `meitner dev`: each save of it is deployed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::{Duration, Instant};

use meitner_detect::Asked;
use meitner_resources::Language;
use meitner_tasks::Backoff;
use meitner_wire::logs::Stream;
use tokio::sync::watch;

use super::debugger::{self, Debugger};
use super::{Options, State};
use crate::changes::Changes;
use crate::commands::deploy::{ask, describe};
use crate::commands::logs;
use crate::connection::{Connection, LogQuery, Part};
use crate::project::{Recipe, Source};
use crate::release::{Release, declared};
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
/// Of a volume whose size nothing states.
const VOLUME_BYTES: u64 = 1 << 30;
const FIRST_LOG_POLL: Duration = Duration::from_millis(50);
const LONGEST_LOG_POLL: Duration = Duration::from_millis(200);

pub struct Function {
    pub name: String,
    pub language: Language,
    pub debugger: Option<Debugger>,
    pub state: watch::Sender<State>,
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

impl Function {
    /// Refuses what no later save could mend.
    pub fn new(Recipe { name, location, .. }: Recipe) -> Result<Self> {
        let source = location.read()?;
        source.explain();
        let asked = location.asked()?;
        let content = source.pack()?;
        let language =
            meitner_detect::language_of(&source.project(&content, &asked)?, &asked).map_err(Error::failed)?;
        Ok(Self { name, language, debugger: None, state: watch::Sender::new(State::Loading) })
    }

    /// `lead` starts what it prints. It ends only with an error.
    pub async fn follow_saves(&self, connection: &Connection, options: &Options, lead: &str) -> Result<()> {
        let mut changes = Changes::from_now(|| options.watched(&self.name));
        let mut built = None;
        loop {
            let started = Instant::now();
            match self.deploy(connection, options, &mut built).await {
                Ok(what) => {
                    self.state.send_replace(State::Ready);
                    output::line(format_args!("{lead}Loaded ({what}) in {} ms", started.elapsed().as_millis()))?;
                }
                Err(error) => {
                    self.state.send_replace(State::Broken(format!("{lead}{error}")));
                    output::error(format_args!("{lead}{error}"));
                }
            }
            changes.next().await;
            self.state.send_replace(State::Loading);
        }
    }

    /// Gives a description of what was deployed.
    async fn deploy(&self, connection: &Connection, options: &Options, built: &mut Option<Built>) -> Result<String> {
        let recipe = options.prepare(connection, &self.name).await?;
        let source = recipe.location.read()?;
        let mut content = source.pack()?;
        let asked = Asked { language: Some(self.language), ..recipe.location.asked()? };
        let project = source.project(&content, &asked)?;
        let found = meitner_detect::detect(&project, &asked, None).map_err(Error::failed)?;
        let has_command = recipe.request.buildcmd.as_ref().is_some_and(|command| !command.is_empty());
        let only_installs = !has_command && !found.is_made_by_build(&project);
        drop(project);

        // What was found is sent as chosen, because the code may go with its dependencies, which would mislead.
        let release = Release::of(connection, &self.name).await?;
        let mut request = declared::request(connection, &release, &recipe)?;
        declared::provide_volume(connection, &request, recipe.volume_bytes.or(Some(VOLUME_BYTES))).await?;
        let command = Some(found.command().unwrap_or_default().into());
        ask(
            &mut request,
            Asked { interface: Some(found.interface()), entrypoint: Some(found.entrypoint.clone()), command, ..asked },
        );
        if let Some(debugger) = &self.debugger {
            content = debugger.prepare(&mut request, &recipe.location, &source, content)?;
        }
        let manifests = self.manifests(&source);
        if let Some(built) = built.as_ref().filter(|built| only_installs && built.manifests == manifests) {
            content = built.with_sources(&source, &content)?;
            request.build = Some(false);
        }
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
        declared::apply_schedules(connection, &recipe).await?;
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

    pub async fn print_logs(&self, connection: &Connection, lead: &str) -> Result<()> {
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
                logs::print(lead, &line)?;
            }
        }
    }
}
