//! What `meitner dev` runs: what its flags or a `meitner.toml` say, with the values of the local `.env`.

use std::fs;
use std::path::PathBuf;

use clap::Args;
use meitner_resources::{VariableSource, rules};

use crate::commands::deploy::Running;
use crate::commands::features::Features;
use crate::commands::flags::pair;
use crate::connection::{Connection, SecretValues};
use crate::env_file::{self, Variables};
use crate::manifest::{Choice, FILE_NAME};
use crate::project::{Location, Recipe};
use crate::{Error, Result, fail, output, pack};

const ENV_FILE: &str = ".env";

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    location: Location,
    #[command(flatten)]
    running: Running,
    /// A secret that it can read, whose keys are the files of a folder; repeatable
    #[arg(long = "secret", value_name = "NAME=FOLDER", value_parser = pair)]
    secrets: Vec<(String, String)>,
    /// The file whose variables it gets [default: .env, if there is one beside the function or the meitner.toml]
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
    /// Let a debugger attach: debugpy for Python, the inspector for Node.js. The function is then on this machine's network
    #[arg(long)]
    pub(super) debug: bool,
    /// The debugger's port on 127.0.0.1 [default: 5678 for Python, 9229 for Node.js]
    #[arg(long, requires = "debug", value_name = "PORT")]
    pub(super) debug_port: Option<u16>,
    #[command(flatten)]
    features: Features,
    #[command(flatten)]
    choice: Choice,
}

/// The files, as they are at one moment.
struct Reading {
    /// Of the `meitner.toml`, or else of the function.
    folder: PathBuf,
    recipes: Vec<Recipe>,
}

impl Options {
    pub(super) fn recipes(&self) -> Result<Vec<Recipe>> {
        Ok(self.read()?.recipes)
    }

    fn read(&self) -> Result<Reading> {
        let mut request = self.running.request()?;
        let Some(plan) = self.choice.plan(&self.location.path)? else {
            let path = self.location.real_path()?;
            request.secrets = Some(self.secrets.iter().map(|(name, _)| name.clone()).collect());
            // With schedules, if none, a variable that has gone from the `.env` goes from the function too.
            let recipe = Recipe {
                name: self.location.name()?,
                location: self.location.clone(),
                request,
                schedules: Some(Vec::new()),
                features: self.features.clone(),
                volume_bytes: None,
            };
            return Ok(Reading {
                folder: if path.is_dir() { path } else { path.with_file_name("") },
                recipes: vec![recipe],
            });
        };
        if self.location.has_flags()
            || self.features.are_given()
            || request.env_from_secrets.is_some()
            || request.buildcmd.is_some()
        {
            fail!(
                "{FILE_NAME} says how to run these functions; change the file, or give only --env, --secret and --timeout"
            );
        }
        let mut recipes = plan.recipes;
        for recipe in &mut recipes {
            recipe.request.timeout = request.timeout.or(recipe.request.timeout);
        }
        Ok(Reading { folder: plan.folder, recipes })
    }

    fn env_file(&self, reading: &Reading) -> PathBuf {
        self.env_file.clone().unwrap_or_else(|| reading.folder.join(ENV_FILE))
    }

    /// The files whose change is a save of this function. While the settings cannot be read, those that may mend them.
    pub(super) fn watched(&self, function: &str) -> Vec<PathBuf> {
        let Ok(reading) = self.read() else {
            let path = self.location.real_path().unwrap_or_default();
            return path.ancestors().map(|folder| folder.join(FILE_NAME)).chain([path.clone()]).collect();
        };
        let own =
            reading.recipes.iter().filter(|recipe| recipe.name == function).flat_map(|recipe| recipe.location.paths());
        own.chain([reading.folder.join(FILE_NAME), self.env_file(&reading)]).collect()
    }

    /// Gives a function's recipe with the local values, and stores the secrets that it names.
    pub(super) async fn prepare(&self, connection: &Connection, function: &str) -> Result<Recipe> {
        let reading = self.read()?;
        let file = self.env_file(&reading);
        // Some call a virtual environment that.
        let local = if file.is_file() || self.env_file.is_some() { env_file::read(&file)? } else { Variables::new() };
        let Some(mut recipe) = reading.recipes.into_iter().find(|recipe| recipe.name == function) else {
            fail!("{FILE_NAME} no longer has this function; start `meitner dev` again");
        };

        let request = &mut recipe.request;
        let is_variable = |name: &String| rules::env(&[(name.clone(), String::new())].into()).is_ok();
        let env = request.env.get_or_insert_default();
        env.extend(
            local.iter().filter(|(name, _)| is_variable(name)).map(|(name, value)| (name.clone(), Some(value.clone()))),
        );
        env.extend(self.running.request()?.env.unwrap_or_default());

        // A secret that no folder stands for has the keys of the `.env`, whose variables are set already.
        let has_folder = |secret: &str| self.secrets.iter().any(|(name, _)| name == secret);
        let mut sources = Vec::new();
        for source in request.env_from_secrets.take().unwrap_or_default() {
            match VariableSource::parse(&source)? {
                VariableSource { secret, .. } if has_folder(secret) => sources.push(source.clone()),
                VariableSource { only: Some((key, variable)), .. } if !env.contains_key(variable) => {
                    let Some(value) = local.get(key) else {
                        fail!("{variable} comes from a secret; give it a local value in {}", file.display());
                    };
                    env.insert(variable.into(), Some(value.clone()));
                }
                _ => {}
            }
        }
        request.env_from_secrets = Some(sources);
        let values: SecretValues = local.into_iter().map(|(key, value)| (key, value.into())).collect();
        for secret in request.secrets.iter().flatten().filter(|secret| !has_folder(secret)) {
            if values.is_empty() {
                fail!(
                    "it has the secret '{secret}'; give its keys in {}, or with --secret {secret}=FOLDER",
                    file.display()
                );
            }
            match connection.set_secret(secret, &values, true).await {
                // Another function has just made it, from the same file.
                Err(error) if error.is_conflict() => {}
                stored => drop(stored?),
            }
        }
        Ok(recipe)
    }

    pub(super) async fn add_secret_folders(&self, connection: &Connection) -> Result<()> {
        for (name, folder) in &self.secrets {
            let mut values = SecretValues::new();
            let entries = fs::read_dir(folder).map_err(Error::file("read", folder))?;
            for entry in entries.flatten().filter(|entry| entry.path().is_file()) {
                values.insert(entry.file_name().display().to_string(), pack::read(&entry.path())?);
            }
            let stored = connection.set_secret(name, &values, true).await;
            stored.map_err(|error| Error::failed(format!("--secret {name}: {error}")))?;
            output::note(format_args!("Secret '{name}' is in /secrets/{}/{name}", connection.namespace()));
        }
        Ok(())
    }
}
