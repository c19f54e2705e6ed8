//! `meitner.toml`, which describes the functions of a repository. `docs/projects.md` has its format.

mod features;
mod file;
mod recipes;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use clap::Args;
use file::{Environment, File, Text};
use toml::Spanned;

use crate::connection::Destination;
use crate::connection::credentials::console_url;
use crate::project::Recipe;
use crate::{Error, Result, fail, text_file};

pub const FILE_NAME: &str = "meitner.toml";

// The flags of every command that reads one.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "With a meitner.toml")]
pub struct Choice {
    /// The environment, such as staging
    #[arg(long, env = "MEITNER_ENVIRONMENT", value_name = "NAME")]
    pub environment: Option<String>,
    /// Only these functions, separated by commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub only: Vec<String>,
}

/// What a manifest says for one environment.
pub struct Plan {
    pub folder: PathBuf,
    pub destination: Destination,
    pub recipes: Vec<Recipe>,
    /// The names of the environments that it has, if none of them was chosen.
    unchosen: Vec<String>,
}

struct Manifest {
    /// As messages name it.
    path: PathBuf,
    folder: PathBuf,
    text: String,
    file: File,
}

impl Choice {
    /// `None` if no manifest describes the path. One does if the path is that file or its folder, or is a function's.
    pub fn plan(&self, path: &Path) -> Result<Option<Plan>> {
        let found = Manifest::describing(path)?;
        let Some((manifest, own)) = found else {
            if self.environment.is_some() || !self.only.is_empty() {
                fail!(
                    "--environment and --only need a {FILE_NAME} that describes {}; `meitner init` writes one",
                    path.display()
                );
            }
            return Ok(None);
        };
        manifest.plan(self.environment.as_deref(), if self.only.is_empty() { &own } else { &self.only }).map(Some)
    }
}

impl Plan {
    /// For a command that changes what is live: settings that are meant for no environment must not land in one.
    pub fn needs_environment(self) -> Result<Self> {
        if !self.unchosen.is_empty() {
            fail!("{FILE_NAME} has environments; choose one with --environment: {}", self.unchosen.join(", "));
        }
        Ok(self)
    }
}

impl Manifest {
    /// With the names of the functions that the path stands for; none is all.
    fn describing(given: &Path) -> Result<Option<(Self, Vec<String>)>> {
        // What is wrong with the path is for its reader to say.
        let Ok(path) = given.canonicalize() else { return Ok(None) };
        let named = if path.is_dir() { given.join(FILE_NAME) } else { given.into() };
        if named.file_name() == Some(FILE_NAME.as_ref()) && named.is_file() {
            return Ok(Some((Self::read(&named)?, Vec::new())));
        }
        for folder in path.ancestors() {
            let file = folder.join(FILE_NAME);
            if file.is_file() {
                let manifest = Self::read(&file)?;
                let own = manifest.functions_at(&path);
                return Ok((!own.is_empty()).then_some((manifest, own)));
            }
            if folder.join(".git").exists() {
                break;
            }
        }
        Ok(None)
    }

    fn read(path: &Path) -> Result<Self> {
        let text = text_file::read(path)?;
        let folder = std::path::absolute(path).and_then(|whole| whole.with_file_name(".").canonicalize());
        let folder = folder.map_err(Error::file("find", path))?;
        let path = path.strip_prefix(".").unwrap_or(path);
        match toml::from_str(&text) {
            Ok(file) => Ok(Self { path: path.into(), folder, text, file }),
            Err(error) => Err(fault(path, &text, error.span().unwrap_or_default(), error.message())),
        }
    }

    fn functions_at(&self, path: &Path) -> Vec<String> {
        let functions =
            self.file.functions.iter().filter(|(name, function)| {
                self.path(function.path.as_ref().unwrap_or(name)).is_ok_and(|own| own == path)
            });
        functions.map(|(name, _)| name.get_ref().clone()).collect()
    }

    fn plan(&self, chosen: Option<&str>, only: &[String]) -> Result<Plan> {
        let File { functions, environments, .. } = &self.file;
        if functions.is_empty() {
            fail!("{} has no functions; give each a table such as [functions.hello]", self.path.display());
        }
        for (name, environment) in environments {
            self.check_environment(name, environment)?;
        }
        let all = || functions.values().chain(environments.values().flat_map(|it| it.functions.values()));
        if let Some(unused) = self.file.volumes.keys().find(|name| all().all(|it| it.volume.as_ref() != Some(name))) {
            return Err(self.fault(unused, format!("no function has volume = \"{}\"", unused.get_ref())));
        }
        if let Some(unknown) = only.iter().find(|name| !functions.contains_key(name.as_str())) {
            fail!("{} has no function '{unknown}', but {}", self.path.display(), names(functions.keys()).join(", "));
        }
        let (suffix, environment) = match chosen.map(|name| environments.get_key_value(name)) {
            None => (String::new(), Environment::default()),
            Some(Some((name, environment))) => (suffix_of(name, environment), environment.clone()),
            Some(None) => {
                let known = names(environments.keys()).join(", ");
                fail!("{} has no environment '{}'; it has [{known}]", self.path.display(), chosen.unwrap_or_default())
            }
        };

        // In the order of the file, so that an author can put first what the others need.
        let mut wanted: Vec<_> =
            functions.keys().filter(|name| only.is_empty() || only.contains(name.get_ref())).collect();
        wanted.sort_by_key(|name| name.span().start);
        let url = environment.url.as_ref().map(|url| self.check(url, |url| console_url(url))).transpose()?;
        Ok(Plan {
            folder: self.folder.clone(),
            recipes: wanted.into_iter().map(|name| self.recipe(name, &environment, &suffix)).collect::<Result<_>>()?,
            destination: Destination { url, tenant: environment.tenant },
            unchosen: if chosen.is_none() { names(environments.keys()) } else { Vec::new() },
        })
    }

    /// A misspelt name would leave an environment with the settings, or the secrets, of another.
    fn check_environment(&self, name: &Text, environment: &Environment) -> Result<()> {
        let File { functions, environments, .. } = &self.file;
        if let Some(unknown) = environment.functions.keys().find(|name| !functions.contains_key(*name)) {
            return Err(
                self.fault(unknown, format!("there is no [functions.{}] for this to change", unknown.get_ref()))
            );
        }
        let lists = functions.values().chain(environment.functions.values());
        let lists = lists.flat_map(|function| [&function.secrets, &function.env_from_secrets]);
        let used: Vec<_> = lists.flatten().flatten().filter_map(|source| source.get_ref().split('/').next()).collect();
        if let Some(unknown) = environment.secrets.keys().find(|name| !used.contains(&name.get_ref().as_str())) {
            return Err(self.fault(unknown, format!("no function has a secret '{}'", unknown.get_ref())));
        }
        let place = |name, environment: &Environment| {
            (environment.url.clone(), environment.tenant.clone(), suffix_of(name, environment))
        };
        if let Some((twin, _)) =
            environments.iter().find(|(other, its)| *other < name && place(other, its) == place(name, environment))
        {
            let cause =
                format!("it would overwrite environment '{}'; give it another suffix, tenant or url", twin.get_ref());
            return Err(self.fault(name, cause));
        }
        Ok(())
    }

    fn check<T, U, E: Display>(&self, value: &Spanned<T>, rule: impl FnOnce(&T) -> Result<U, E>) -> Result<U> {
        rule(value.get_ref()).map_err(|cause| self.fault(value, cause))
    }

    fn fault<T>(&self, value: &Spanned<T>, cause: impl Display) -> Error {
        fault(&self.path, &self.text, value.span(), cause)
    }
}

fn suffix_of(name: &Text, environment: &Environment) -> String {
    environment.suffix.clone().map_or_else(|| format!("-{}", name.get_ref()), Spanned::into_inner)
}

fn names<'a>(keys: impl Iterator<Item = &'a Text>) -> Vec<String> {
    keys.map(|name| name.get_ref().clone()).collect()
}

fn fault(path: &Path, text: &str, place: Range<usize>, cause: impl Display) -> Error {
    let line = text.bytes().take(place.start).filter(|&byte| byte == b'\n').count() + 1;
    Error::failed(format!("{}:{line}: {cause}", path.display()))
}
