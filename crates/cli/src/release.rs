//! New code's way into a function. It is built and loaded on trial first, so a bad update leaves the old code serving.

use std::collections::BTreeMap;
use std::time::Duration;

use http::Method;
use meitner_resources::admission::Admissible;
use meitner_resources::{
    BuildStatus, Environment, Executor, Function, Language, Next, Object, Package, Reference, annotations, labels,
    starter,
};
use uuid::Uuid;

use crate::connection::{Connection, LogQuery, Request};
use crate::{Result, builds, fail, output, pack};

/// A cell may take two minutes to start, and the code as long to load.
const LOAD_TIMEOUT: Duration = Duration::from_secs(270);

pub struct Code {
    pub language: Language,
    pub entrypoint: String,
    pub content: Vec<u8>,
    pub needs_build: bool,
    pub build_command: Option<String>,
}

/// What is not given stays as it is.
#[derive(Default)]
pub struct Settings {
    pub timeout: Option<i64>,
    /// `None` removes a variable.
    pub env: BTreeMap<String, Option<String>>,
    pub secrets: Option<Vec<String>>,
}

/// A function's name, and what the platform has under it.
pub struct Release<'a> {
    connection: &'a Connection,
    name: &'a str,
    pub function: Option<Function>,
    pub package: Option<Package>,
    /// `None` for a new function, and for an image of the tenant's own.
    pub language: Option<Language>,
}

impl<'a> Release<'a> {
    pub async fn of(connection: &'a Connection, name: &'a str) -> Result<Self> {
        let mut release =
            Self { connection, name, function: connection.find(name).await?, package: None, language: None };
        if let Some(Function { spec, .. }) = &release.function {
            if spec.executor() == Executor::Container {
                fail!("function '{name}' runs a container image; choose another --name");
            }
            release.package = connection.find(spec.package_name()).await?;
            release.language =
                connection.find::<Environment>(&spec.environment.name).await?.and_then(|it| it.language());
        }
        Ok(release)
    }

    /// Stores the code as the function's next, or as a new function's own, and waits for its build.
    pub async fn stage(&self, code: Code, settings: &Settings) -> Result<Package> {
        let (Self { connection, name, .. }, language, entrypoint) = (self, code.language, code.entrypoint.clone());
        let environment = self.environment(language).await?;
        // Before the package, so that no line of its build is missed.
        let earlier = connection.logs(name, &LogQuery { limit: Some(1), ..LogQuery::default() }).await;
        let log = LogQuery {
            after: earlier.ok().and_then(|page| page.cursor()),
            limit: Some(LogQuery::MOST),
            ..Default::default()
        };
        let package = self.pack(code, &environment).await?;

        let prepare = |function: &mut Function| {
            // The trial needs these: a cell gets only the secrets that a stored function names.
            let named = Vec::from_iter(function.spec.secret_names());
            let added = settings.secrets.iter().flatten().filter(|it| !named.contains(&it.as_str()));
            for secret in self.references(added) {
                function.spec.secrets.get_or_insert_default().push(secret);
            }
            function.spec.function_timeout = settings.timeout.or(function.spec.function_timeout);
            let next = Next {
                package: package.name().into(),
                entrypoint: Some(entrypoint.clone()),
                variables: settings.env.clone(),
                error: None,
            };
            let switched = next.switched(function.clone(), &package);
            switched.check()?;
            if self.function.is_some() {
                next.mark(function)
            } else {
                *function = switched
            }
            Ok(())
        };
        if self.function.is_some() {
            connection.update(name, prepare).await?;
        } else {
            let mut function = starter::function(name, &environment, language, package.name(), entrypoint.clone());
            prepare(&mut function)?;
            connection.create(&function).await?;
        }
        builds::wait(connection, package, Some((name, log))).await
    }

    /// Has the function run what was staged, if that loads.
    pub async fn switch(&self, package: &Package, settings: &Settings) -> Result<()> {
        self.load().await?;
        if self.function.is_none() {
            return Ok(());
        }
        let switch = |function: &mut Function| {
            match Next::of(function) {
                Some(next) if next.package == package.name() => *function = next.switched(function.clone(), package),
                // The console has done it.
                None if function.spec.package_name() == package.name() => {}
                _ => fail!("function '{}' has been given other code meanwhile", self.name),
            }
            if let Some(secrets) = &settings.secrets {
                function.spec.secrets = Some(self.references(secrets)).filter(|all| !all.is_empty());
            }
            function.annotate(annotations::UPDATED_AT, format!("{:.0}", jiff::Timestamp::now()));
            Ok(())
        };
        self.connection.update(self.name, switch).await.map(drop)
    }

    /// Once it returns, the console knows all that has been written about the function.
    pub async fn load(&self) -> Result<()> {
        let _spinner = output::progress("Loading", None);
        let request = Request::new(Method::POST, format!("/functions/{}/load", self.name));
        self.connection.api(request.within(LOAD_TIMEOUT)).await.map(drop)
    }

    fn references<'b>(&self, names: impl IntoIterator<Item = &'b String>) -> Vec<Reference> {
        names
            .into_iter()
            .map(|name| Reference { name: name.clone(), namespace: self.connection.namespace().into() })
            .collect()
    }

    /// The function's own, or else the language's, which is made if need be.
    async fn environment(&self, language: Language) -> Result<Reference> {
        let own = self.function.as_ref().map(|function| function.spec.environment.name.clone());
        let name = own.unwrap_or_else(|| starter::environment_name(language));
        let reference = Reference { name, namespace: self.connection.namespace().into() };
        let found = match self.connection.find::<Environment>(&reference.name).await? {
            Some(found) => found,
            None => match self.connection.create(&starter::environment(&reference, language)).await {
                // Another deployment was quicker.
                Err(error) if error.has_status(http::StatusCode::CONFLICT) => {
                    self.connection.get(&reference.name).await?
                }
                created => created?,
            },
        };
        match found.language().filter(|&other| other != language) {
            None => Ok(reference),
            Some(other) if self.function.is_some() => {
                fail!(
                    "function '{}' is in {other}, and this is {language}; choose another --name, or delete it first",
                    self.name
                )
            }
            Some(other) => {
                fail!("environment '{}' is for {other}, not {language}; delete or update it", reference.name)
            }
        }
    }

    /// The package that runs now, if it still holds this very code. Else a new one, in place of those that are superseded.
    async fn pack(&self, code: Code, environment: &Reference) -> Result<Package> {
        let name = starter::package_name(self.name, Uuid::new_v4().as_fields().0);
        let archive = pack::archive_of(&code.content);
        let mut package = starter::package([&name, self.name], environment.clone(), archive, code.needs_build);
        package.spec.buildcmd = code.build_command;
        package.check()?;
        let is_same = |old: &&Package| {
            (old.source(), &old.spec.buildcmd) == (package.source(), &package.spec.buildcmd)
                && if code.needs_build {
                    old.build_status() != BuildStatus::Failed
                } else {
                    old.deployment() == package.deployment()
                }
        };
        if let Some(same) = self.package.as_ref().filter(is_same)
            && self.connection.lost(same.archives()).await?.is_empty()
        {
            return Ok(same.clone());
        }

        delete_superseded(self.connection, self.name).await?;
        self.connection.store(code.content).await?;
        self.connection.create(&package).await
    }
}

/// The packages that were made for this function, and that none runs.
pub async fn delete_superseded(connection: &Connection, function: &str) -> Result<()> {
    let functions = connection.list::<Function>().await?;
    for old in connection.list::<Package>().await? {
        if old.label(labels::FUNCTION) == Some(function)
            && functions.iter().all(|it| it.spec.package_name() != old.name())
        {
            // The console may have collected it meanwhile.
            let _ = connection.delete::<Package>(old.name()).await;
        }
    }
    Ok(())
}
