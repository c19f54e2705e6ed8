//! The flags for a function's keys, volume and network, and for its place among the tools. `fn create`, `fn update`,
//! `deploy` and `dev` all have them.

use std::path::{Path, PathBuf};

use clap::Args;
use meitner_resources::{FeatureChange, Function, FunctionSpec, StateConfig, Sticky};
use serde_json::{Map, Value};

use super::common::set;
use crate::{Error, Result, fail, text_file};

#[derive(Args, Clone, Default, PartialEq)]
pub struct Features {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    keys: Keys,
    #[command(flatten)]
    tool: Tool,
}

#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Volume and network")]
struct Files {
    /// The volume whose folder it finds in MEITNER_VOLUME; "" is none
    #[arg(long, value_name = "NAME")]
    volume: Option<String>,
    /// A command that runs once before new code goes live, such as a migration; "" goes back to the Procfile's
    #[arg(long, value_name = "COMMAND")]
    release: Option<String>,
    /// none takes its network away, and default gives it back
    #[arg(long, value_name = "KIND", value_parser = ["none", "default"], hide_possible_values = true)]
    network: Option<String>,
    /// Give each call a new instance, with new files
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    fresh: Option<bool>,
}

#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Keys")]
struct Keys {
    /// Needed only by a function that is fresh and has no network: all others have keys anyway. --state=false takes the settings below away
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    state: Option<bool>,
    /// Functions that give the same name share their keys [default: the function's name]
    #[arg(long, visible_alias = "keyspace", value_name = "NAME")]
    state_keyspace: Option<String>,
    /// How long a key lives unless its write says otherwise [default: for ever]
    #[arg(long, value_name = "TIME")]
    state_ttl: Option<String>,
    /// The most keys [default: as many as the tenant's quota has room for]
    #[arg(long, value_name = "COUNT")]
    state_max_keys: Option<i64>,
    /// The largest value, up to 1048576 [default: 262144]
    #[arg(long, value_name = "BYTES")]
    state_max_value_bytes: Option<i64>,
    #[arg(long, hide = true)]
    state_sticky_source: Option<String>,
    #[arg(long, hide = true)]
    state_sticky_name: Option<String>,
}

#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "As a tool for agents")]
struct Tool {
    /// What it does, for the model that chooses it. This makes it a tool
    #[arg(long, value_name = "TEXT")]
    tool_description: Option<String>,
    /// A file with the JSON Schema of its arguments [default: any object]
    #[arg(long, value_name = "FILE")]
    tool_input_schema: Option<PathBuf>,
    /// What agents call it [default: the function's name]
    #[arg(long, value_name = "NAME")]
    tool_name: Option<String>,
    /// With =false, it is a tool no longer
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    expose_as_mcp: Option<bool>,
}

pub fn read_schema(file: &Path) -> Result<Map<String, Value>> {
    serde_json::from_str(&text_file::read(file)?)
        .map_err(|error| Error::failed(format!("{} is not a JSON object: {error}", file.display())))
}

impl Features {
    pub fn are_given(&self) -> bool {
        *self != Self::default()
    }

    /// What the flags change in a function that has this spec.
    pub fn change(&self, spec: &FunctionSpec) -> Result<FeatureChange> {
        let Files { volume, release, network, fresh } = self.files.clone();
        let mut change = FeatureChange { volume, release, network, fresh, ..FeatureChange::default() };
        self.keys.change(spec, &mut change)?;
        self.tool.change(spec, &mut change)?;
        Ok(change)
    }

    pub fn apply(&self, function: &mut Function) -> Result<()> {
        self.change(&function.spec)?.apply(function);
        Ok(())
    }
}

impl Keys {
    fn change(&self, spec: &FunctionSpec, change: &mut FeatureChange) -> Result<()> {
        let has_settings = *self != Self { state: self.state, ..Self::default() };
        match self.state {
            None if !has_settings => return Ok(()),
            Some(false) if has_settings => fail!("--state=false takes away what the other --state-* flags set"),
            Some(false) => {
                change.state = Some(Box::default());
                return Ok(());
            }
            _ => {}
        }
        let mut config = spec.state.clone().unwrap_or_default();
        set(&mut config.keyspace, &self.state_keyspace);
        set(&mut config.default_ttl, &self.state_ttl);
        set(&mut config.max_keys, &self.state_max_keys);
        set(&mut config.max_value_bytes, &self.state_max_value_bytes);
        if self.state_sticky_source.is_some() || self.state_sticky_name.is_some() {
            config.sticky =
                Some(Sticky { source: self.state_sticky_source.clone(), name: self.state_sticky_name.clone() });
        }
        change.state = Some(present(*config));
        Ok(())
    }
}

/// An empty one would take the setting away, so one default is spelt out.
pub fn present(config: StateConfig) -> Box<StateConfig> {
    if config == StateConfig::default() { StateConfig { max_keys: Some(0), ..config } } else { config }.into()
}

impl Tool {
    fn change(&self, spec: &FunctionSpec, change: &mut FeatureChange) -> Result<()> {
        if self.expose_as_mcp == Some(false) {
            change.tool = Some(Box::default());
        } else if *self != Self::default() {
            let mut config = spec.tool.clone().unwrap_or_default();
            config.description = self.tool_description.clone().unwrap_or(config.description);
            if config.description.trim().is_empty() {
                fail!("a tool needs --tool-description; --expose-as-mcp=false makes it a tool no longer");
            }
            set(&mut config.input_schema, &self.tool_input_schema.as_deref().map(read_schema).transpose()?);
            set(&mut config.tool_name, &self.tool_name);
            config.check()?;
            change.tool = Some(config);
        }
        Ok(())
    }
}
