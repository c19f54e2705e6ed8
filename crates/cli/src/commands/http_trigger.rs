use clap::{ArgGroup, Args, Subcommand};
use meitner_resources::{ASYNC, Function, FunctionReference, HTTPTrigger, HTTPTriggerSpec, IngressConfig, Object};

use super::common::{Get, IfMissing, List, Tabular, called, cells, change, or_random, set, show_all, text};
use super::flags::{Pinning, method, pair};
use super::target::{SpecFlags, Target};
use crate::{Global, Result, examples, fail, output};

/// The value that clears a setting of the Ingress.
const CLEAR: &str = "-";

#[derive(Subcommand)]
pub enum Command {
    /// Create a route
    #[command(mut_arg("function", |function| function.required(true)), after_help = examples![
        "route create --name hello --function hello --url /hello --method GET --method POST",
        "route create --name cart --prefix /cart --function v1 --function v2 --weight 90,10",
    ])]
    #[command(group = ArgGroup::new("path").required(true).args(["url", "prefix"]))]
    Create {
        /// Its name [default: a UUID]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        spec: SpecFlags,
    },
    /// List routes
    #[command(after_help = examples!["route list --function hello"])]
    List {
        /// Only those to this function
        #[arg(long)]
        function: Option<String>,
        #[command(flatten)]
        list: List,
    },
    /// Show a route
    #[command(after_help = examples!["route get --name hello"])]
    Get(Get),
    /// Change what is given, and leave the rest
    #[command(after_help = examples!["route update --name hello --function hello-v2", "route update --name hello --ingresstls -"])]
    Update {
        /// Its name
        #[arg(long)]
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Delete a route, or all of a function's
    #[command(after_help = examples!["route delete --name hello", "route delete --function hello"])]
    #[command(group = ArgGroup::new("which").required(true).args(["name", "function"]))]
    Delete {
        /// Its name
        #[arg(long)]
        name: Option<String>,
        /// Delete every route that leads to this function alone
        #[arg(long)]
        function: Option<String>,
        #[command(flatten)]
        if_missing: IfMissing,
    },
}

#[derive(Args)]
pub struct Route {
    /// The path that it answers at, which may have variables such as {id}
    #[arg(long, value_name = "PATH", conflicts_with = "prefix")]
    url: Option<String>,
    /// Or the start of all the paths that it answers at
    #[arg(long, value_name = "PATH")]
    prefix: Option<String>,
    /// A method that it takes [default: GET]
    #[arg(long, value_parser = method)]
    method: Vec<String>,
}

#[derive(Args)]
pub struct Settings {
    /// The function to call, or one of several with weights
    #[arg(long)]
    function: Vec<String>,
    /// Each function's share of the calls, in the same order. They add up to 100
    #[arg(long, value_delimiter = ',', value_name = "PERCENT", requires = "function")]
    weight: Vec<u32>,
    #[command(flatten)]
    pinning: Pinning,
    #[command(flatten)]
    route: Route,
    /// async answers 202 at once, and queues every call [default: sync]
    #[arg(long, value_name = "MODE", value_parser = ["sync", ASYNC, ""], hide_possible_values = true)]
    invocation_mode: Option<String>,
    /// Let the function see the prefix in its path
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    keepprefix: Option<bool>,
    /// Make an Ingress for it
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    createingress: Option<bool>,
    /// The Ingress's host and path. `-` clears this, as it does the two below [default: any host, and the route's path]
    #[arg(long, value_name = "HOST=PATH")]
    ingressrule: Option<String>,
    /// An annotation for the Ingress
    #[arg(long, value_name = "NAME=VALUE")]
    ingressannotation: Vec<String>,
    /// The Secret with the Ingress's certificate
    #[arg(long, value_name = "SECRET")]
    ingresstls: Option<String>,
    #[arg(long, hide = true)]
    host: Option<String>,
    #[command(flatten)]
    publishing: super::route_config::Publishing,
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Create { name, settings, spec } => {
                let name = or_random(name);
                let target = spec.open(global, &format!("route-{name}")).await?;
                let mut trigger = new(&target, &name);
                settings.apply(&mut trigger.spec)?;
                refuse_duplicate(&others(&target).await?, &trigger)?;
                settings.warn_of_missing(&target).await;
                let address = address(&target, &trigger);
                target.create("trigger", trigger).await?;
                if let Some(address) = address {
                    output::note(address);
                }
            }
            Self::List { function, list } => {
                let mut triggers: Vec<HTTPTrigger> = list.objects(&global.connect().await?).await?;
                if let Some(function) = function.as_deref() {
                    triggers.retain(|trigger| functions(&trigger.spec.functionref).contains(&function));
                }
                show_all(list.output, &triggers)?;
            }
            Self::Get(get) => get.run::<HTTPTrigger>(global).await?,
            Self::Update { name, settings } => {
                let connection = global.connect().await?;
                let others = connection.list().await?;
                change(&connection, &name, |trigger: &mut HTTPTrigger| {
                    settings.apply(&mut trigger.spec)?;
                    refuse_duplicate(&others, trigger)
                })
                .await?;
                settings.warn_of_missing(&Target::Platform(connection)).await;
                output::done(format_args!("trigger '{name}' updated"));
            }
            Self::Delete { name, function, if_missing } => {
                let connection = global.connect().await?;
                let mut names: Vec<_> = name.into_iter().collect();
                if let Some(function) = function {
                    for trigger in connection.list::<HTTPTrigger>().await? {
                        if functions(&trigger.spec.functionref) == [&function] {
                            names.push(trigger.name().into());
                        }
                    }
                    if names.is_empty() {
                        output::note(format_args!("No route leads to function '{function}' alone"));
                    }
                }
                for name in names {
                    if_missing.delete::<HTTPTrigger>(&connection, "trigger", &name).await?;
                }
            }
        }
        Ok(())
    }
}

pub fn new(target: &Target, name: &str) -> HTTPTrigger {
    HTTPTrigger::new(
        target.namespace(),
        name,
        HTTPTriggerSpec { methods: Some(vec!["GET".into()]), ..Default::default() },
    )
}

pub async fn others(target: &Target) -> Result<Vec<HTTPTrigger>> {
    let Some(connection) = target.connection() else { return Ok(Vec::new()) };
    connection.list().await
}

/// Within the namespace. Between namespaces, the platform lets the older route win.
pub fn refuse_duplicate(others: &[HTTPTrigger], trigger: &HTTPTrigger) -> Result<()> {
    let own = &trigger.spec;
    let is_duplicate = |spec: &HTTPTriggerSpec| {
        spec.path() == own.path()
            && spec.is_prefix() == own.is_prefix()
            && spec.host() == own.host()
            && spec.all_methods().any(|method| own.all_methods().any(|own_method| own_method == method))
    };
    match others.iter().find(|other| other.name() != trigger.name() && is_duplicate(&other.spec)) {
        Some(duplicate) => fail!(
            "trigger '{}' answers at {} already; change that one, or choose another path or method",
            duplicate.name(),
            own.path()
        ),
        None => Ok(()),
    }
}

/// Tells where a console tenant's route answers, which is not where Fission's would.
pub fn address(target: &Target, trigger: &HTTPTrigger) -> Option<String> {
    let console = target.connection()?.console_url()?;
    Some(format!("It answers at {console}/fn{}, to this tenant's token", trigger.spec.path()))
}

/// Also those whose weight is 0.
pub fn functions(reference: &FunctionReference) -> Vec<&str> {
    match &reference.functionweights {
        Some(weights) if reference.kind != "name" => weights.keys().map(String::as_str).collect(),
        _ => vec![&reference.name],
    }
}

impl Route {
    pub fn has_path(&self) -> bool {
        self.url.is_some() || self.prefix.is_some()
    }

    pub fn apply(&self, spec: &mut HTTPTriggerSpec) -> Result<()> {
        if self.has_path() {
            let rooted = |path: &String| format!("/{}", path.strip_prefix('/').unwrap_or(path));
            spec.relativeurl = self.url.as_ref().map(rooted);
            spec.prefix = self.prefix.as_ref().map(rooted);
            if spec.path() == "/" {
                fail!("a route cannot be / alone; give it a path, such as /hello");
            }
        }
        if !self.method.is_empty() {
            spec.methods = Some(self.method.clone());
            spec.method = None;
        }
        Ok(())
    }
}

impl Settings {
    fn apply(&self, spec: &mut HTTPTriggerSpec) -> Result<()> {
        let old_path = spec.path().to_owned();
        self.route.apply(spec)?;
        match &self.function[..] {
            [] => {}
            [only] => spec.functionref.aim_at(only),
            several => {
                let total: u64 = self.weight.iter().copied().map(u64::from).sum();
                if several.len() != self.weight.len() || total != 100 {
                    fail!("give one --weight for each --function, adding up to 100");
                }
                let weights = several.iter().cloned().zip(self.weight.iter().map(|&weight| weight.into())).collect();
                spec.functionref = FunctionReference {
                    kind: "function-weights".into(),
                    functionweights: Some(weights),
                    ..FunctionReference::default()
                };
            }
        }
        self.pinning.apply(None, &mut spec.functionref);
        if let Some(mode) = &self.invocation_mode {
            spec.invocation_mode = (mode == ASYNC).then(|| mode.clone());
        }
        set(&mut spec.keep_prefix, &self.keepprefix);
        set(&mut spec.createingress, &self.createingress);
        set(&mut spec.host, &self.host);
        self.publishing.apply(spec);
        let has_ingress = self.ingressrule.is_some() || self.ingresstls.is_some() || !self.ingressannotation.is_empty();
        if has_ingress || spec.createingress == Some(true) {
            let path = spec.path().to_owned();
            self.apply_to_ingress(spec.ingressconfig.get_or_insert_default(), old_path, path)?;
        }
        Ok(())
    }

    fn apply_to_ingress(&self, ingress: &mut IngressConfig, old_path: String, path: String) -> Result<()> {
        match self.ingressrule.as_deref() {
            Some(CLEAR) => {
                ingress.host = None;
                ingress.path = None;
            }
            Some(rule) => {
                let Ok((host, path)) = pair(rule) else {
                    fail!("--ingressrule {rule:?} is not HOST=PATH, such as example.com=/hello");
                };
                ingress.host = Some(host);
                ingress.path = Some(path);
            }
            None if ingress.path == Some(old_path) => ingress.path = None,
            None => {}
        }
        if text(&ingress.host).is_empty() {
            ingress.host = Some(self.host.clone().unwrap_or("*".into()));
        }
        if text(&ingress.path).is_empty() {
            ingress.path = Some(path);
        }
        if let Some(secret) = &self.ingresstls {
            ingress.tls = Some(secret.clone()).filter(|name| name != CLEAR);
        }
        for annotation in &self.ingressannotation {
            match pair(annotation) {
                Ok((name, value)) => {
                    ingress.annotations.get_or_insert_default().insert(name, value);
                }
                Err(_) if annotation == CLEAR => ingress.annotations = None,
                Err(_) => fail!("--ingressannotation {annotation:?} is not NAME=VALUE"),
            }
        }
        Ok(())
    }

    async fn warn_of_missing(&self, target: &Target) {
        for name in &self.function {
            target.warn_if_missing::<Function>(name).await;
        }
    }
}

impl Tabular for HTTPTrigger {
    const COLUMNS: &[&str] =
        &["NAME", "METHOD", "URL", "FUNCTION(s)", "INGRESS", "HOST", "PATH", "TLS", "ANNOTATIONS", "NAMESPACE"];

    fn row(&self) -> Vec<String> {
        let spec = &self.spec;
        let ingress = spec.ingressconfig.clone().unwrap_or_default();
        let functions = match &spec.functionref.functionweights {
            Some(weights) if spec.functionref.kind != "name" => {
                weights.iter().map(|(name, weight)| format!("{name}:{weight}")).collect::<Vec<_>>().join(" ")
            }
            _ => called(&spec.functionref),
        };
        let host = [text(&ingress.host), text(&spec.host)].into_iter().find(|host| !host.is_empty()).unwrap_or("*");
        let path = match text(&ingress.path) {
            "" => spec.path(),
            path => path,
        };
        let annotations: Vec<_> =
            ingress.annotations.iter().flatten().map(|(name, value)| format!("{name}: {value}")).collect();
        let methods = format!("[{}]", spec.all_methods().collect::<Vec<_>>().join(" "));
        let has_ingress = spec.createingress.unwrap_or(false);
        cells![
            self.name(),
            methods,
            spec.path(),
            functions,
            has_ingress,
            host,
            path,
            text(&ingress.tls),
            annotations.join(", "),
            self.namespace()
        ]
    }
}
