//! What a function has besides its code: keys, a volume, a network, a release command, and a place among the tools.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::interface::check_command;
use crate::rules::{self, Invalid, require};
use crate::{Executor, Function, InvocationConfig, Object, StateConfig, ToolConfig, annotations};

/// The values of the setting `network`.
pub const NO_NETWORK: &str = "none";
pub const DEFAULT_NETWORK: &str = "default";

/// What is `None` stays as it is, and what is empty is taken away.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FeatureChange {
    pub state: Option<Box<StateConfig>>,
    pub tool: Option<Box<ToolConfig>>,
    pub invocation: Option<Box<InvocationConfig>>,
    pub volume: Option<String>,
    pub network: Option<String>,
    pub fresh: Option<bool>,
    pub release: Option<String>,
    pub procfile_release: Option<String>,
    pub suffix: Option<String>,
}

fn unless_empty<T: Clone + Default + PartialEq>(value: &T) -> Option<T> {
    (*value != T::default()).then(|| value.clone())
}

impl FeatureChange {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn check(&self) -> Result<(), Invalid> {
        let mut function = Function::default();
        self.apply(&mut function);
        function.check_features()
    }

    pub fn apply(&self, function: &mut Function) {
        if let Some(state) = &self.state {
            function.spec.state = unless_empty(state);
        }
        if let Some(tool) = &self.tool {
            function.spec.tool = unless_empty(tool);
        }
        if let Some(invocation) = &self.invocation {
            function.spec.invocation = unless_empty(invocation);
        }
        if let Some(is_fresh) = self.fresh.filter(|&is_fresh| is_fresh != function.is_fresh()) {
            function.spec.once_only = is_fresh.then_some(true);
        }
        let network = self.network.as_ref().map(|name| if name == DEFAULT_NETWORK { "" } else { name });
        for (key, value) in [
            (annotations::VOLUME, self.volume.as_deref()),
            (annotations::NETWORK, network),
            (annotations::RELEASE, self.release.as_deref()),
            (annotations::PROCFILE_RELEASE, self.procfile_release.as_deref()),
            (annotations::SUFFIX, self.suffix.as_deref()),
        ] {
            if let Some(value) = value {
                function.set_annotation(key, unless_empty(&value.to_owned()));
            }
        }
    }
}

impl Function {
    pub fn volume(&self) -> Option<&str> {
        self.annotation(annotations::VOLUME)
    }

    /// It keeps a function of one environment, such as staging, from calling those of another in the same tenant.
    pub fn suffix(&self) -> &str {
        self.annotation(annotations::SUFFIX).unwrap_or_default()
    }

    /// Whether code with this named keyspace and this volume would reach nothing that the function does not.
    pub fn has_data(&self, keyspace: Option<&str>, volume: Option<&str>) -> bool {
        keyspace.is_none_or(|name| name == self.keyspace() || name == self.name())
            && volume.is_none_or(|name| self.volume() == Some(name))
    }

    pub fn has_network(&self) -> bool {
        self.annotation(annotations::NETWORK).is_none_or(|name| name == DEFAULT_NETWORK)
    }

    /// Whether each call gets a new instance, with new files.
    pub fn is_fresh(&self) -> bool {
        self.spec.once_only == Some(true) && self.spec.executor() == Executor::Pool
    }

    /// Whether it is set up to run code that nobody has vouched for.
    pub fn is_sealed(&self) -> bool {
        !self.has_network() && self.is_fresh()
    }

    /// A volume and the lack of a network are a whole cell's.
    pub fn needs_own_cell(&self) -> bool {
        self.annotation(annotations::OWN_CELL) == Some("true") || self.volume().is_some() || !self.has_network()
    }

    /// The first of its settings that a tenant's own image cannot have.
    pub fn setting_for_built_in_runtime(&self) -> Option<&'static str> {
        let settings = [
            ("volume", self.volume().is_some()),
            ("network: none", !self.has_network()),
            ("release", self.annotation(annotations::RELEASE).is_some()),
        ];
        settings.into_iter().find_map(|(name, is_set)| is_set.then_some(name))
    }

    pub(crate) fn check_features(&self) -> Result<(), Invalid> {
        self.spec.state.as_ref().map(|state| state.limits()).transpose()?;
        self.spec.tool.as_ref().map(|tool| tool.check()).transpose()?;
        self.spec.invocation.as_ref().map(|invocation| invocation.check()).transpose()?;
        self.volume().map(|name| rules::label("volume", name)).transpose()?;
        rules::label("a name with its suffix", &format!("a{}", self.suffix()))?;
        let is_known = matches!(self.annotation(annotations::NETWORK), None | Some(NO_NETWORK | DEFAULT_NETWORK));
        require(is_known, "network", format!("must be {NO_NETWORK} or {DEFAULT_NETWORK}"))?;
        let is_in_vain = self.spec.once_only == Some(true) && !self.is_fresh() && !self.has_network();
        require(!is_in_vain, "fresh", "needs the executor poolmgr")?;
        self.release_command().map_or(Ok(()), |command| check_command("release", command))
    }
}
