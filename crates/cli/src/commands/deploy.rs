//! `meitner deploy`: from a file or a folder to a URL.

use clap::Args;
use indicatif::HumanBytes;
use meitner_api::functions::{DeployRequest, Description, Found};
use meitner_detect::Asked;
use meitner_resources::{CorsConfig, HTTPTrigger, Secret, VariableSource, rules, starter};
use meitner_tenancy::route_prefix;
use url::Url;

use super::flags::pair;
use crate::connection::{Connection, Request, is_loopback};
use crate::global::variable;
use crate::project::{Location, Source};
use crate::release::Release;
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
    /// Set variables from a secret: all its keys, or one, perhaps under another name; repeatable. These replace those that it had, and "" is none
    #[arg(long, value_name = "SECRET[/KEY[:VARIABLE]]")]
    env_from_secret: Vec<String>,
    /// Build with this command, such as ./build.sh, instead of the language's own; "" goes back to that
    #[arg(long = "buildcmd", value_name = "COMMAND")]
    build_command: Option<String>,
}

#[derive(Args)]
struct Route {
    /// Its path [default: /NAME, below the tenant's prefix]
    #[arg(id = "route", long, value_name = "PATH")]
    path: Option<String>,
    /// The methods that it answers, separated by commas [default: GET for a handler, all for an app]
    #[arg(long = "method", visible_alias = "methods", value_name = "METHODS", value_delimiter = ',')]
    methods: Vec<String>,
    /// Let anyone call it, with no token; --public=false takes that back
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    public: Option<bool>,
    /// The origins whose pages may call it, separated by commas, or *; "" allows none again
    #[arg(long, value_name = "ORIGINS", value_delimiter = ',')]
    cors: Vec<String>,
    /// Those pages may send cookies too
    #[arg(long, requires = "cors")]
    cors_credentials: bool,
}

impl Route {
    fn cors(&self) -> Option<Box<CorsConfig>> {
        self.cors.first()?;
        let origins = self.cors.iter().map(|origin| origin.trim().trim_end_matches('/').to_lowercase());
        let origins: Vec<_> = origins.filter(|origin| !origin.is_empty()).collect();
        if origins.is_empty() {
            return Some(Box::default());
        }
        Some(Box::new(CorsConfig {
            allow_origins: Some(origins),
            allow_headers: Some(vec![meitner_resources::cors::ANY.into()]),
            allow_credentials: self.cors_credentials.then_some(true),
            ..CorsConfig::default()
        }))
    }
}

impl Running {
    /// What these flags ask for.
    pub fn request(&self) -> Result<DeployRequest> {
        if let Some(timeout) = self.timeout {
            rules::timeout(timeout)?;
        }
        rules::env(&self.env.iter().cloned().collect())?;
        let env = self.env.iter().map(|(name, value)| (name.clone(), Some(value.clone()))).collect();
        let buildcmd = self.build_command.clone();
        let sources: Vec<_> = self.env_from_secret.iter().filter(|source| !source.is_empty()).cloned().collect();
        for source in &sources {
            VariableSource::parse(source)?;
        }
        let env_from_secrets = (!self.env_from_secret.is_empty()).then_some(sources);
        Ok(DeployRequest {
            timeout: self.timeout,
            env: Some(env),
            env_from_secrets,
            buildcmd,
            ..DeployRequest::default()
        })
    }
}

impl Deploy {
    pub async fn run(self, global: &Global) -> Result<()> {
        let name = self.location.name()?;
        let source = self.location.read()?;
        source.explain();
        if self.dry_run {
            return self.list_files(&name, &source);
        }
        let connection = global.connect().await?;
        let mut request = self.request()?;
        check_secrets(&connection, &request).await?;

        let release = Release::of(&connection, &name).await?;
        let content = source.pack()?;
        let size = format!(
            "{} file{}, {}",
            source.files.len(),
            if source.files.len() == 1 { "" } else { "s" },
            HumanBytes(content.len() as u64)
        );

        ask(&mut request, self.location.asked()?);
        request.file_name = source.file_name().map(Into::into);
        let sent = release.send(content, request).await?;
        let found = &sent.deployed.found;
        output::note(format_args!("Deploying {name} ({}): {size}", describe(found)));
        output::note(format_args!("Its interface is {}: {}", found.interface, found.reason));
        release.built(&sent).await?;
        release.loaded(&sent).await?;
        output::note(format_args!("Function '{name}' {}", if sent.deployed.created { "created" } else { "updated" }));

        // Someone may have changed the route during the build.
        let trigger = match &sent.deployed.httptrigger {
            Some(trigger) => connection.find::<HTTPTrigger>(trigger).await?,
            None => None,
        };
        let Some(trigger) = trigger.filter(|trigger| !starter::is_placeholder(trigger)) else {
            output::note(format_args!(
                "It has no route. Give it one with --route, or call it with `meitner invoke {name}`"
            ));
            return Ok(());
        };
        announce(&connection, &name, &trigger).await
    }

    fn list_files(&self, name: &str, source: &Source) -> Result<()> {
        let asked = self.location.asked()?;
        let content = source.pack()?;
        let found = meitner_detect::detect(&source.project(&content, &asked)?, &asked, None).map_err(Error::failed)?;
        output::note(format_args!("{name}: {}", describe(&found.describe(None))));
        output::note(format_args!("Its interface is {}: {}", found.interface(), found.reason));
        source.files.keys().try_for_each(output::line)
    }

    /// What the flags ask for. The files tell the rest.
    fn request(&self) -> Result<DeployRequest> {
        let mut request = self.running.request()?;
        request.env.get_or_insert_default().extend(self.unset_env.iter().map(|name| (name.clone(), None)));
        if !self.secrets.is_empty() {
            request.secrets = Some(self.secrets.iter().filter(|name| !name.is_empty()).cloned().collect());
        }
        request.route = self.route.path.as_ref().map(|path| format!("/{}", path.trim_start_matches('/')));
        if !self.route.methods.is_empty() {
            request.methods = Some(self.route.methods.iter().map(|method| method.trim().into()).collect());
        }
        request.public = self.route.public;
        request.cors = self.route.cors();
        Ok(request)
    }
}

/// With the user's own rights, because the console does not tell a user with a kubeconfig which Secrets exist.
async fn check_secrets(connection: &Connection, request: &DeployRequest) -> Result<()> {
    let sources = request.env_from_secrets.iter().flatten().filter_map(|source| VariableSource::parse(source).ok());
    for name in request.secrets.iter().flatten().map(String::as_str).chain(sources.map(|source| source.secret)) {
        // Not everyone may look, and the trial tells too.
        if matches!(connection.exists::<Secret>(name).await, Ok(false)) {
            fail!("there is no secret '{name}' in namespace {}; create it first", connection.namespace());
        }
    }
    Ok(())
}

pub fn ask(request: &mut DeployRequest, asked: Asked) {
    request.language = asked.language.map(|language| language.name().into());
    request.interface = asked.interface.map(|interface| interface.name().into());
    request.entrypoint = asked.entrypoint;
    request.command = asked.command;
}

pub fn describe(found: &Found) -> String {
    let language =
        [Some(found.language.as_str()), found.version.as_deref()].into_iter().flatten().collect::<Vec<_>>().join(" ");
    match found.command.as_deref().unwrap_or(&found.entrypoint) {
        "" => language,
        start => format!("{language}, {start}"),
    }
}

/// Prints the URL, and notes who may call it.
async fn announce(connection: &Connection, function: &str, trigger: &HTTPTrigger) -> Result<()> {
    let namespace = connection.namespace();
    let route = trigger.spec.path();
    let prefix = route_prefix(namespace);
    let path = match prefix {
        Some(prefix) if route.split('/').nth(1) == Some(prefix) => route.into(),
        Some(prefix) => format!("/{prefix}{route}"),
        // The bare route may be another tenant's.
        None => format!("/ns/{namespace}{route}"),
    };
    let is_open = prefix.is_none() || trigger.is_public();
    let methods = trigger.spec.all_methods().collect::<Vec<_>>().join(", ");
    if is_open {
        output::note(format_args!("It answers {methods} from anyone"));
    } else {
        output::note(format_args!("It answers {methods} with your token in X-Auth-Token; --public opens it to anyone"));
    }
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
    let Some(console) = connection.console_url().and_then(|url| Url::parse(url).ok()) else { return Ok(None) };
    let described: Description = connection.api(Request::get(format!("/functions/{function}"))).await?.json().await?;
    let Some(url) = described.url.and_then(|url| Url::parse(&url).ok()) else { return Ok(None) };
    if url.domain().is_some_and(|host| host.ends_with(".localhost")) && !is_loopback(&console) {
        output::note(format_args!(
            "Its own URL, {url}, works only on the server; the operator can set --function-domain"
        ));
        return Ok(None);
    }
    Ok(Some(url))
}
