//! What a `meitner.toml` can say. Whatever can be wrong is kept with its place in the file.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Visitor};
use toml::Spanned;

pub type Text = Spanned<String>;
pub type Variables = BTreeMap<Text, Variable>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    /// These two are for every function.
    #[serde(default)]
    pub shared: Vec<Text>,
    #[serde(default)]
    pub env: Variables,
    #[serde(default)]
    pub functions: BTreeMap<Text, Function>,
    #[serde(default)]
    pub volumes: BTreeMap<Text, Volume>,
    #[serde(default)]
    pub environments: BTreeMap<Text, Environment>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Volume {
    pub size: Text,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Function {
    pub path: Option<Text>,
    pub shared: Option<Vec<Text>>,
    pub language: Option<Text>,
    pub interface: Option<Text>,
    pub entrypoint: Option<Text>,
    pub command: Option<String>,
    pub buildcmd: Option<String>,
    pub timeout: Option<Spanned<i64>>,
    pub route: Option<Text>,
    pub methods: Option<Vec<Text>>,
    pub public: Option<bool>,
    pub cors: Option<Spanned<Vec<String>>>,
    pub cors_credentials: Option<bool>,
    #[serde(default)]
    pub env: Variables,
    pub secrets: Option<Vec<Text>>,
    pub env_from_secrets: Option<Vec<Text>>,
    pub schedules: Option<BTreeMap<Text, Schedule>>,
    pub volume: Option<Text>,
    pub release: Option<Text>,
    pub network: Option<Text>,
    pub fresh: Option<bool>,
    pub state: Option<Spanned<State>>,
    pub tool: Option<Spanned<Tool>>,
    pub queue: Option<Spanned<Queue>>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    pub keyspace: Option<String>,
    pub ttl: Option<String>,
    pub max_keys: Option<i64>,
    pub max_value_bytes: Option<i64>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub description: String,
    pub name: Option<String>,
    pub input_schema: Option<serde_json::Map<String, serde_json::Value>>,
}

/// How its queued calls are tried.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Queue {
    pub max_attempts: Option<i64>,
    pub backoff_base: Option<String>,
    pub backoff_cap: Option<String>,
    pub max_age: Option<String>,
    pub on_success: Option<Destination>,
    pub on_failure: Option<Destination>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Destination {
    Function(String),
    Topic(String),
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub cron: Text,
    pub timezone: Option<Text>,
    pub method: Option<Text>,
    pub subpath: Option<Text>,
    pub retries: Option<Spanned<u32>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Environment {
    pub url: Option<Text>,
    pub tenant: Option<String>,
    /// After the name of each function, secret, volume, keyspace, topic and tool.
    pub suffix: Option<Text>,
    #[serde(default)]
    pub env: Variables,
    /// What a secret is called here, if not by its name and the suffix.
    #[serde(default)]
    pub secrets: BTreeMap<Text, Text>,
    #[serde(default)]
    pub functions: BTreeMap<Text, Function>,
}

impl Function {
    /// Each setting of `other`'s takes the place of this one's. Variables are left to the caller.
    pub fn overridden_by(self, other: Self) -> Self {
        Self {
            path: other.path.or(self.path),
            shared: other.shared.or(self.shared),
            language: other.language.or(self.language),
            interface: other.interface.or(self.interface),
            entrypoint: other.entrypoint.or(self.entrypoint),
            command: other.command.or(self.command),
            buildcmd: other.buildcmd.or(self.buildcmd),
            timeout: other.timeout.or(self.timeout),
            route: other.route.or(self.route),
            methods: other.methods.or(self.methods),
            public: other.public.or(self.public),
            cors: other.cors.or(self.cors),
            cors_credentials: other.cors_credentials.or(self.cors_credentials),
            env: Variables::new(),
            secrets: other.secrets.or(self.secrets),
            env_from_secrets: other.env_from_secrets.or(self.env_from_secrets),
            schedules: other.schedules.or(self.schedules),
            volume: other.volume.or(self.volume),
            release: other.release.or(self.release),
            network: other.network.or(self.network),
            fresh: other.fresh.or(self.fresh),
            state: other.state.or(self.state),
            tool: other.tool.or(self.tool),
            queue: other.queue.or(self.queue),
        }
    }
}

/// A number with a point is refused, because `3.10` would become `3.1`.
#[derive(Clone)]
pub struct Variable(pub String);

impl<'de> Deserialize<'de> for Variable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AsText;

        impl Visitor<'_> for AsText {
            type Value = Variable;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a text in quotes, a whole number, true or false")
            }

            fn visit_str<E>(self, text: &str) -> Result<Variable, E> {
                Ok(Variable(text.into()))
            }

            fn visit_i64<E>(self, number: i64) -> Result<Variable, E> {
                Ok(Variable(number.to_string()))
            }

            fn visit_bool<E>(self, value: bool) -> Result<Variable, E> {
                Ok(Variable(value.to_string()))
            }
        }

        deserializer.deserialize_any(AsText)
    }
}
