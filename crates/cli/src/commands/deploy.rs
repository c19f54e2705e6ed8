//! `meitner deploy`: from a file, a folder or a `meitner.toml` to URLs.

use clap::Args;
use indicatif::HumanBytes;
use meitner_api::functions::{DeployRequest, Deployed, Found};
use meitner_detect::Asked;
use meitner_resources::{Authorship, CorsConfig, Secret, VariableSource, rules};

use super::features::Features;
use super::flags::pair;
use crate::connection::{Connection, Destination};
use crate::manifest::{Choice, FILE_NAME};
use crate::project::{Location, Recipe, Source};
use crate::release::{Release, announce, declared};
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
    /// What has changed, for the new version
    #[arg(long, short, value_name = "TEXT")]
    message: Option<String>,
    /// Make a version with a URL of its own, and move no traffic; `meitner promote` does that
    #[arg(long, conflicts_with_all = ["route", "methods", "public", "cors"])]
    preview: bool,
    #[command(flatten)]
    features: Features,
    #[command(flatten)]
    choice: Choice,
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

/// Lets the pages of these origins call, with any header. With no origin, none may.
pub fn cors_for(origins: &[String], allows_credentials: bool) -> Box<CorsConfig> {
    let origins = origins.iter().map(|origin| origin.trim().trim_end_matches('/').to_lowercase());
    let origins: Vec<_> = origins.filter(|origin| !origin.is_empty()).collect();
    if origins.is_empty() {
        return Box::default();
    }
    Box::new(CorsConfig {
        allow_origins: Some(origins),
        allow_headers: Some(vec![meitner_resources::cors::ANY.into()]),
        allow_credentials: allows_credentials.then_some(true),
        ..CorsConfig::default()
    })
}

impl Running {
    pub fn has_flags(&self) -> bool {
        self.timeout.is_some()
            || !self.env.is_empty()
            || !self.env_from_secret.is_empty()
            || self.build_command.is_some()
    }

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
        Authorship::new(None, self.message.as_deref())?;
        let (destination, recipes) = self.recipes()?;
        // All that can be wrong on this side is found before anything is changed.
        let mut sources = Vec::new();
        for recipe in &recipes {
            let source = recipe.location.read()?;
            source.explain();
            sources.push(source);
        }
        if self.dry_run {
            return recipes.iter().zip(&sources).try_for_each(|(recipe, source)| list_files(recipe, source));
        }
        let connection = Connection::open(global, &destination).await?;
        for recipe in &recipes {
            check_secrets(&connection, &recipe.request).await?;
        }

        for (index, (recipe, source)) in recipes.iter().zip(&sources).enumerate() {
            if let Err(error) = self.deploy(&connection, recipe, source).await {
                let rest: Vec<_> = recipes[index + 1..].iter().map(|recipe| recipe.name.as_str()).collect();
                if !rest.is_empty() {
                    output::warn(format_args!(
                        "stopping at {}, and leaving as they are: {}",
                        recipe.name,
                        rest.join(", ")
                    ));
                }
                return Err(error);
            }
        }
        Ok(())
    }

    fn recipes(&self) -> Result<(Destination, Vec<Recipe>)> {
        let Some(plan) = self.choice.plan(&self.location.path)? else {
            let recipe = Recipe {
                name: self.location.name()?,
                location: self.location.clone(),
                request: self.request()?,
                schedules: None,
                features: self.features.clone(),
                volume_bytes: None,
            };
            return Ok((Destination::default(), vec![recipe]));
        };
        let Route { path, methods, public, cors, .. } = &self.route;
        let has_route = path.is_some() || !methods.is_empty() || public.is_some() || !cors.is_empty();
        let has_lists = !self.unset_env.is_empty() || !self.secrets.is_empty();
        if has_route || has_lists || self.location.has_flags() || self.running.has_flags() || self.features.are_given()
        {
            fail!(
                "{FILE_NAME} has these functions' settings, and its next deploy would undo a flag; change the file instead"
            );
        }
        let plan = plan.needs_environment()?;
        Ok((plan.destination, plan.recipes))
    }

    async fn deploy(&self, connection: &Connection, recipe: &Recipe, source: &Source) -> Result<()> {
        let name = &recipe.name;
        let release = Release::of(connection, name).await?;
        let content = source.pack()?;
        let plural = if source.files.len() == 1 { "" } else { "s" };
        let size = format!("{} file{plural}, {}", source.files.len(), HumanBytes(content.len() as u64));

        let mut request = declared::request(connection, &release, recipe)?;
        declared::provide_volume(connection, &request, recipe.volume_bytes).await?;
        ask(&mut request, recipe.location.asked()?);
        request.file_name = source.file_name().map(Into::into);
        request.message = self.message.clone();
        if self.preview {
            request =
                DeployRequest { preview: Some(true), route: None, methods: None, public: None, cors: None, ..request };
        }
        let sent = release.send(content, request).await?;
        let Deployed { found, created, unchanged, preview, .. } = &sent.deployed;
        if !unchanged {
            output::note(format_args!("Deploying {name} ({}): {size}", describe(found)));
            output::note(format_args!("Its interface is {}: {}", found.interface, found.reason));
        }
        release.built(&sent).await?;
        release.loaded(&sent).await?;
        if let Some(id) = preview {
            return announce::preview(connection, name, id).await;
        }
        let outcome = match (created, unchanged) {
            (true, _) => "created",
            (_, true) => "is unchanged",
            _ => "updated",
        };
        output::note(format_args!("Function '{name}' {outcome}"));
        declared::apply_schedules(connection, recipe).await?;
        announce::function(connection, &sent.deployed).await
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
        request.cors = (!self.route.cors.is_empty()).then(|| cors_for(&self.route.cors, self.route.cors_credentials));
        Ok(request)
    }
}

fn list_files(Recipe { name, location, .. }: &Recipe, source: &Source) -> Result<()> {
    let asked = location.asked()?;
    let content = source.pack()?;
    let found = meitner_detect::detect(&source.project(&content, &asked)?, &asked, None).map_err(Error::failed)?;
    output::note(format_args!("{name}: {}", describe(&found.describe(None))));
    output::note(format_args!("Its interface is {}: {}", found.interface(), found.reason));
    source.files.keys().try_for_each(output::line)
}

/// With the user's own rights, because the console does not tell a user with a kubeconfig which Secrets exist.
async fn check_secrets(connection: &Connection, request: &DeployRequest) -> Result<()> {
    let sources = request.env_from_secrets.iter().flatten().filter_map(|source| VariableSource::parse(source).ok());
    for name in request.secrets.iter().flatten().map(String::as_str).chain(sources.map(|source| source.secret)) {
        // Not everyone may look, and the trial tells too.
        if matches!(connection.exists::<Secret>(name).await, Ok(false)) {
            fail!(
                "there is no secret '{name}' in namespace {}; create it first, with `meitner secret set {name} KEY=VALUE`",
                connection.namespace()
            );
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
