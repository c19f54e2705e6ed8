//! `meitner deploy`: from a file or a folder to a URL.

use clap::Args;
use indicatif::HumanBytes;
use meitner_resources::{HTTPTrigger, Object, Secret, annotations, rules, starter};
use meitner_tenancy::route_prefix;
use serde::Deserialize;
use url::Url;

use super::flags::pair;
use crate::connection::{Connection, Request, is_loopback};
use crate::global::variable;
use crate::project::Location;
use crate::release::{Code, Release, Settings};
use crate::{Error, Global, Result, fail, output};

#[derive(Args)]
pub struct Deploy {
    #[command(flatten)]
    location: Location,
    #[command(flatten)]
    running: Running,
    /// Remove an environment variable; repeatable
    #[arg(long, value_name = "NAME")]
    unset_env: Vec<String>,
    /// A secret that it can read; repeatable. These replace those that it had, and "" is none
    #[arg(long = "secret", value_name = "NAME")]
    secrets: Vec<String>,
    #[command(flatten)]
    route: Route,
    /// Only list the files that would be sent
    #[arg(long, visible_alias = "dry")]
    dry_run: bool,
}

// The flags that `dev` has too.
#[derive(Args)]
pub struct Running {
    /// The most seconds that a call may take [default: 60]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<i64>,
    /// Set an environment variable; repeatable
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = pair)]
    env: Vec<(String, String)>,
    /// Build with this command, such as ./build.sh, instead of the language's own; "" goes back to that
    #[arg(long = "buildcmd", value_name = "COMMAND")]
    pub build_command: Option<String>,
}

#[derive(Args)]
struct Route {
    /// Its path [default: /NAME, below the tenant's prefix]
    #[arg(id = "route", long, value_name = "PATH")]
    path: Option<String>,
    /// The methods that it answers, separated by commas [default: GET]
    #[arg(long = "method", visible_alias = "methods", value_name = "METHODS", value_delimiter = ',')]
    methods: Vec<String>,
    /// Let anyone call it, with no token; --public=false takes that back
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    public: Option<bool>,
}

impl Running {
    pub fn settings(&self) -> Result<Settings> {
        self.timeout.map(rules::timeout).transpose()?;
        rules::env(&self.env.iter().cloned().collect())?;
        let env = self.env.iter().map(|(name, value)| (name.clone(), Some(value.clone()))).collect();
        Ok(Settings { timeout: self.timeout, env, secrets: None })
    }
}

impl Deploy {
    pub async fn run(self, global: &Global) -> Result<()> {
        let (name, source) = (self.location.name()?, self.location.read()?);
        source.explain();
        if self.dry_run {
            let language = self.location.language(&source, None)?;
            output::note(format_args!(
                "{name}: {}",
                describe(language, &self.location.entrypoint(&source, language, None)?)
            ));
            return source.files.keys().try_for_each(output::line);
        }
        let connection = global.connect().await?;
        let (settings, mut trigger) =
            (self.settings(&connection).await?, self.route.trigger(&connection, &name).await?);
        let release = Release::of(&connection, &name).await?;
        let language = self.location.language(&source, release.language)?;
        let known = release.function.as_ref().and_then(|function| function.spec.entrypoint());
        let entrypoint = self.location.entrypoint(&source, language, known)?;
        let build_command =
            self.running.build_command.or(release.package.as_ref().and_then(|it| it.spec.buildcmd.clone()));
        let (build_command, content) = (build_command.filter(|command| !command.is_empty()), source.pack()?);
        output::note(format_args!(
            "Deploying {name} ({}): {} file{}, {}",
            describe(language, &entrypoint),
            source.files.len(),
            if source.files.len() == 1 { "" } else { "s" },
            HumanBytes(content.len() as u64)
        ));

        let (is_new, needs_build) =
            (release.function.is_none(), build_command.is_some() || source.needs_build(language));
        let code = Code { language, entrypoint, content, needs_build, build_command };
        let outcome = async { release.switch(&release.stage(code, &settings).await?, &settings).await }.await;
        // A function that was made gets its route even if it does not load, so that the next try need not ask again.
        let is_routed = !trigger.version().is_empty() || is_new || self.route.is_given();
        if is_routed && (outcome.is_ok() || is_new && connection.exists::<meitner_resources::Function>(&name).await?) {
            trigger = self.route.save(&connection, &trigger).await?;
        }
        outcome.map_err(|error| {
            if is_new { error } else { Error::failed(format!("{error}\nThe function keeps its old code")) }
        })?;
        release.load().await?;

        output::note(format_args!("Function '{name}' {}", if is_new { "created" } else { "updated" }));
        if !is_routed {
            output::note(format_args!(
                "It has no route. Give it one with --route, or call it with `meitner invoke {name}`"
            ));
            return Ok(());
        }
        announce(&connection, &name, &trigger).await
    }

    async fn settings(&self, connection: &Connection) -> Result<Settings> {
        let mut settings = self.running.settings()?;
        settings.env.extend(self.unset_env.iter().map(|name| (name.clone(), None)));
        let names = Vec::from_iter(self.secrets.iter().filter(|name| !name.is_empty()).cloned());
        for name in &names {
            // Not everyone may look, and the trial tells too.
            if matches!(connection.exists::<Secret>(name).await, Ok(false)) {
                fail!("there is no secret '{name}' in namespace {}; create it first", connection.namespace());
            }
        }
        Ok(Settings { secrets: (!self.secrets.is_empty()).then_some(names), ..settings })
    }
}

pub fn describe(language: meitner_resources::Language, entrypoint: &str) -> String {
    if entrypoint.is_empty() { language.to_string() } else { format!("{language}, {entrypoint}") }
}

impl Route {
    fn is_given(&self) -> bool {
        self.path.is_some() || !self.methods.is_empty() || self.public.is_some()
    }

    /// The function's trigger as it is to be. One that is not stored yet has no version.
    async fn trigger(&self, connection: &Connection, function: &str) -> Result<HTTPTrigger> {
        let (namespace, prefix) = (connection.namespace(), route_prefix(connection.namespace()));
        let (own, others): (Vec<HTTPTrigger>, _) =
            connection.list().await?.into_iter().partition(|it: &HTTPTrigger| it.spec.functionref.name == function);
        let default = prefix.map(|prefix| format!("/{prefix}")).unwrap_or_default() + "/" + function;
        let found = own.into_iter().min_by_key(|it| it.name() != starter::trigger_name(function));
        let mut trigger = found.unwrap_or_else(|| starter::trigger(namespace, function, default));
        self.apply(&mut trigger)?;
        let clashes = |other: &&HTTPTrigger| {
            other.name() == trigger.name()
                || (other.spec.path(), other.spec.host()) == (trigger.spec.path(), trigger.spec.host())
                    && other.spec.all_methods().any(|method| trigger.spec.all_methods().any(|own| own == method))
        };
        match others.iter().find(clashes).filter(|_| trigger.version().is_empty() || self.is_given()) {
            Some(other) => {
                fail!("HTTP trigger '{}' has this route or its name; choose another --route or --name", other.name())
            }
            None => Ok(trigger),
        }
    }

    fn apply(&self, trigger: &mut HTTPTrigger) -> Result<()> {
        let namespace = trigger.namespace().to_owned();
        if let Some(path) = &self.path {
            (trigger.spec.relativeurl, trigger.spec.prefix) =
                (Some(format!("/{}", path.trim_start_matches('/'))), None);
            rules::route(trigger.spec.path())?;
        }
        if !self.methods.is_empty() {
            let methods = Vec::from_iter(self.methods.iter().map(|method| method.trim().to_ascii_uppercase()));
            rules::methods(&methods)?;
            (trigger.spec.methods, trigger.spec.method) = (Some(methods), None);
        }
        match (self.public, route_prefix(&namespace)) {
            (Some(false), None) => {
                fail!("every route of namespace {namespace} is public; only a console's tenants have private ones")
            }
            (Some(is_public), Some(_)) => trigger.set_annotation(annotations::PUBLIC, is_public.then(|| "true".into())),
            _ => {}
        }
        Ok(())
    }

    /// Only what the flags name is written, since someone may have changed the rest during the build.
    async fn save(&self, connection: &Connection, trigger: &HTTPTrigger) -> Result<HTTPTrigger> {
        match trigger.version() {
            "" => connection.create(trigger).await,
            _ if self.is_given() => connection.update(trigger.name(), |stored| self.apply(stored)).await,
            _ => connection.get(trigger.name()).await,
        }
    }
}

/// Prints the URL, and notes who may call it.
async fn announce(connection: &Connection, function: &str, trigger: &HTTPTrigger) -> Result<()> {
    let (namespace, route, prefix) =
        (connection.namespace(), trigger.spec.path(), route_prefix(connection.namespace()));
    let path = match prefix {
        Some(prefix) if route.split('/').nth(1) == Some(prefix) => route.into(),
        Some(prefix) => format!("/{prefix}{route}"),
        // The bare route may be another tenant's.
        None => format!("/ns/{namespace}{route}"),
    };
    let is_open = prefix.is_none() || trigger.is_public();
    let methods = Vec::from_iter(trigger.spec.all_methods()).join(", ");
    output::note(match is_open {
        true => format!("It answers {methods} from anyone"),
        false => format!("It answers {methods} with your token in X-Auth-Token; --public opens it to anyone"),
    });
    if trigger.is_public()
        && let Some(url) = own_url(connection, function).await?
    {
        return output::line(url);
    }
    let base = match (connection.console_url(), variable("FISSION_ROUTER_URL")) {
        (Some(console), _) => format!("{console}/fn"),
        (None, Some(router)) if is_open => router.trim_end_matches('/').into(),
        (None, _) if is_open => connection.service_url("router").await?,
        (None, _) => connection.service_url("console").await? + "/fn",
    };
    output::line(base + &path)
}

/// A public function's URL on its own host, unless that leads to it only on another machine.
async fn own_url(connection: &Connection, function: &str) -> Result<Option<Url>> {
    #[derive(Deserialize)]
    struct Described {
        url: Option<String>,
    }

    let Some(console) = connection.console_url().and_then(|url| Url::parse(url).ok()) else { return Ok(None) };
    let described: Described = connection.api(Request::get(format!("/functions/{function}"))).await?.json().await?;
    let Some(url) = described.url.and_then(|url| Url::parse(&url).ok()) else { return Ok(None) };
    if url.domain().is_some_and(|host| host.ends_with(".localhost")) && !is_loopback(&console) {
        output::note(format_args!(
            "Its own URL, {url}, works only on the server; the operator can set --function-domain"
        ));
        return Ok(None);
    }
    Ok(Some(url))
}
