//! `PUT /functions/{name}`.

use std::collections::BTreeMap;

use meitner_resources::{
    CorsConfig, Environment, Function, HTTPTrigger, InvocationConfig, Next, NextRoute, Package, RouteChange,
    StateConfig,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::State;
use crate::tools::ToolSetting;

/// It has the code in one of four ways. Any other field that is left out stays as it is, or has its default.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeployRequest {
    /// A source file.
    pub code: Option<String>,
    /// A file of any kind, or a zip, of up to 1 MiB.
    pub code_base64: Option<String>,
    /// The `id` of a file or a zip that was sent to `/archives`.
    pub archive_id: Option<String>,
    /// In a form: a zip. There lists are separated by commas, and `env` is JSON.
    #[serde(skip_serializing)]
    #[schema(value_type = Option<String>, format = Binary)]
    pub archive: Option<()>,
    /// The name of a single file, which tells its language.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_name: Option<String>,
    /// Default: from the files. It cannot be changed.
    pub language: Option<String>,
    /// An Environment that exists. It cannot be changed.
    pub environment: Option<String>,
    pub entrypoint: Option<String>,
    /// `handler`, `asgi`, `wsgi`, `node`, `fetch`, `lambda`, `rack`, `server` or `static`. Default: from the files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interface: Option<String>,
    /// The command line that starts a server. An empty one goes back to what the files say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// A command to run instead of the default build. An empty one is none.
    pub buildcmd: Option<String>,
    /// Whether to build the code. Default: if its language, its files or a `buildcmd` ask for that.
    pub build: Option<bool>,
    /// In seconds. Default 60.
    pub timeout: Option<i64>,
    /// The variables to set. `null` removes one, and the others stay.
    pub env: Option<BTreeMap<String, Option<String>>>,
    /// All the secrets that it can read.
    pub secrets: Option<Vec<String>>,
    /// All the variables that it takes from secrets: each is `SECRET`, `SECRET/KEY` or `SECRET/KEY:VARIABLE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env_from_secrets: Option<Vec<String>>,
    /// Default `<prefix>/<name>`.
    pub route: Option<String>,
    /// Default `["GET"]` for a handler, and all for an app.
    pub methods: Option<Vec<String>>,
    /// Anyone may call it, with no token.
    pub public: Option<bool>,
    /// Which other origins' pages may call it, as in the HTTPTrigger's `spec.corsConfig`. An empty object is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub cors: Option<Box<CorsConfig>>,
    /// How queued calls are tried, as in the Function's `spec.invocation`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub invocation: Option<Box<InvocationConfig>>,
    /// Its keyspace and the limits there, as in the Function's `spec.state`. An empty object is the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub state: Option<Box<StateConfig>>,
    /// Makes it a tool for agents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolSetting>,
    /// The name of its volume. An empty one is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume: Option<String>,
    /// A command that runs once before new code goes live. An empty one goes back to what the Procfile says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// `none` or `default`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<String>,
    /// Each call gets a new instance, with new files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fresh: Option<bool>,
    /// What follows the name of each function that it calls, and of each topic that it publishes to, such as `-staging`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suffix: Option<String>,
    /// What has changed, for the version that this makes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Make a version with a URL of its own, and leave the function as it is. It cannot change the route.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<bool>,
}

/// How a deploy's code is to be run.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Found {
    pub language: String,
    /// Null unless the files ask for one.
    pub version: Option<String>,
    pub interface: String,
    pub entrypoint: String,
    pub command: Option<String>,
    /// Why, such as `main.py builds an app`.
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Deployed {
    pub name: String,
    pub created: bool,
    /// The function had this code and these settings already.
    #[serde(default)]
    pub unchanged: bool,
    /// The id that the version will have as its `preview`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
    #[serde(default)]
    pub found: Found,
    /// The one that holds this code.
    pub package: String,
    /// Null if the function has no route, and none was asked for.
    pub httptrigger: Option<String>,
    /// `ready` if the code has loaded and answers. Otherwise `building`, and the function's description tells the end.
    pub state: State,
    /// The change that waits for the build, as the Function's annotation `meitner.io/next` has it.
    #[schema(value_type = Option<Object>)]
    pub next: Option<Next>,
    /// The change of the route that is staged with it.
    #[schema(value_type = Option<Object>)]
    pub next_route: Option<RouteChange>,
}

/// The answer to a user with a kubeconfig, for whom the console only decides what to write. They make the writes with
/// their own rights.
#[derive(Debug, Serialize, Deserialize)]
pub struct DeployPlan {
    /// In order. If one meets a conflict, the plan is out of date, and the request is to be sent again.
    pub steps: Vec<Step>,
    /// What holds once the steps are done.
    pub outcome: Deployed,
}

/// One write. It holds no stored object, since its reader may lack the right to see that. `version` is the
/// `resourceVersion` that the object must still have.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    CreateEnvironment(Box<Environment>),
    CreatePackage(Box<Package>),
    CreateFunction(Box<Function>),
    CreateTrigger(Box<HTTPTrigger>),
    ChangeRoute {
        trigger: String,
        version: String,
        change: RouteChange,
    },
    StageRoute {
        trigger: String,
        version: String,
        next: NextRoute,
    },
    StageFunction {
        version: String,
        next: Box<Next>,
    },
    /// Only tidies up, so it may fail.
    DeletePackage(String),
}
