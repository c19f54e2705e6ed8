//! A function's keys, volume, tool and queue. Each name in them gets the environment's suffix, so that no environment
//! shares data with another, or calls into it.

use meitner_api::functions::DeployRequest;
use meitner_resources::rules::Invalid;
use meitner_resources::{
    DEFAULT_NETWORK, Destination, FeatureChange, InvocationConfig, RetryPolicy, StateConfig, ToolConfig, volume,
};
use toml::Spanned;

use super::Manifest;
use super::file::{self, Function, Queue, State, Tool};
use crate::Result;
use crate::commands::features::present;

impl Manifest {
    pub(super) fn add_features(&self, function: &Function, suffix: &str, request: &mut DeployRequest) -> Result<()> {
        let named = |name: &String| if name.is_empty() { String::new() } else { format!("{name}{suffix}") };
        let change = FeatureChange::default;
        let state = |State { keyspace, ttl, max_keys, max_value_bytes }: State| {
            let keyspace = keyspace.as_ref().map(named);
            present(StateConfig { keyspace, default_ttl: ttl, max_keys, max_value_bytes, ..StateConfig::default() })
        };
        let tool = |Tool { description, name, input_schema }: Tool| {
            Box::new(ToolConfig { description, input_schema, tool_name: name.as_ref().map(named), alias: None })
        };

        request.state = self.checked(&function.state, |it| FeatureChange { state: Some(state(it)), ..change() })?.state;
        let tool = self.checked(&function.tool, |it| FeatureChange { tool: Some(tool(it)), ..change() })?.tool;
        request.tool = tool.map(|tool| (*tool).into());
        let queue = |it| FeatureChange { invocation: Some(invocation(it, named)), ..change() };
        request.invocation = self.checked(&function.queue, queue)?.invocation;
        request.volume =
            self.checked(&function.volume, |it| FeatureChange { volume: Some(named(&it)), ..change() })?.volume;
        request.release =
            self.checked(&function.release, |it| FeatureChange { release: Some(it), ..change() })?.release;
        request.network =
            self.checked(&function.network, |it| FeatureChange { network: Some(it), ..change() })?.network;
        request.fresh = Some(function.fresh == Some(true));
        request.suffix = Some(suffix.into());
        Ok(())
    }

    /// The change that a setting stands for. One that is left out takes everything away.
    fn checked<T: Clone>(
        &self,
        setting: &Option<Spanned<T>>,
        convert: impl Fn(T) -> FeatureChange,
    ) -> Result<FeatureChange> {
        let Some(setting) = setting else { return Ok(nothing()) };
        self.check(setting, |value| {
            let change = convert(value.clone());
            change.check()?;
            Ok::<_, Invalid>(change)
        })
    }

    /// `None` if the file does not say, and the volume is made in another way.
    pub(super) fn volume_bytes(&self, function: &Function) -> Result<Option<u64>> {
        let declared = function.volume.as_ref().and_then(|name| self.file.volumes.get(name));
        declared.map(|declared| self.check(&declared.size, |size| volume::parse_size(size))).transpose()
    }
}

fn nothing() -> FeatureChange {
    FeatureChange {
        state: Some(Box::default()),
        tool: Some(Box::default()),
        invocation: Some(Box::default()),
        volume: Some(String::new()),
        release: Some(String::new()),
        network: Some(DEFAULT_NETWORK.into()),
        ..FeatureChange::default()
    }
}

fn invocation(queue: Queue, named: impl Fn(&String) -> String) -> Box<InvocationConfig> {
    let Queue { max_attempts, backoff_base, backoff_cap, max_age, on_success, on_failure } = queue;
    let destination = |given: file::Destination| match given {
        file::Destination::Function(name) => Destination::to_function(&named(&name)),
        file::Destination::Topic(name) => Destination::to_topic(&named(&name)),
    };
    let retry = RetryPolicy { max_attempts, backoff_base, backoff_cap, jitter: None };
    Box::new(InvocationConfig {
        retry: Some(retry).filter(|retry| *retry != RetryPolicy::default()),
        max_age,
        on_success: on_success.map(destination),
        on_failure: on_failure.map(destination),
    })
}
