//! The flags for a function's `env` and `envFrom`, and for where its Secrets and ConfigMaps are mounted.

use clap::Args;
use meitner_resources::{
    Function, KeySelector, Mount, Object, ObjectSelector, ValueSource, Variable, VariableSource, VariablesFrom,
};

use crate::commands::flags::pair;
use crate::{Error, Result, fail};

#[derive(Args)]
#[command(next_help_heading = "Variables and mounts")]
pub struct Variables {
    /// A variable. Together they replace those that were given like this, and '' leaves none
    #[arg(long, value_name = "NAME=VALUE")]
    env_var: Vec<String>,
    /// Variables from a Secret: all its keys, or one. They replace those before in the same way
    #[arg(long, value_name = "NAME[/KEY[:VARIABLE]]")]
    env_from_secret: Vec<String>,
    /// The same for a ConfigMap
    #[arg(long, value_name = "NAME[/KEY[:VARIABLE]]")]
    env_from_configmap: Vec<String>,
    /// A Secret that it may read, and its folder below /secrets
    #[arg(long, value_name = "NAME=PATH", value_parser = pair)]
    secret_mount: Vec<(String, String)>,
    /// A ConfigMap that it may read, and its folder below /configs
    #[arg(long, value_name = "NAME=PATH", value_parser = pair)]
    configmap_mount: Vec<(String, String)>,
}

impl Variables {
    pub fn apply(&self, function: &mut Function) -> Result<()> {
        let namespace = function.namespace().to_owned();
        let spec = &mut function.spec;
        let mut env = spec.env.take().unwrap_or_default();
        let mut env_from = spec.env_from.take().unwrap_or_default();
        if !self.env_var.is_empty() {
            env.retain(|variable| variable.value_from.is_some());
        }
        for text in self.env_var.iter().filter(|text| !text.is_empty()) {
            // The text is not repeated, since it may be a password.
            let Some((name, value)) = text.split_once('=') else { fail!("each --env-var must be NAME=VALUE") };
            env.push(Variable { name: name.into(), value: Some(value.into()), value_from: None });
        }
        for (sources, is_secret) in [(&self.env_from_configmap, false), (&self.env_from_secret, true)] {
            if !sources.is_empty() {
                replace_sources(&mut env, &mut env_from, sources, is_secret)?;
            }
        }
        spec.env = (!env.is_empty()).then_some(env);
        spec.env_from = (!env_from.is_empty()).then_some(env_from);

        for (list, given) in [(&mut spec.secrets, &self.secret_mount), (&mut spec.configmaps, &self.configmap_mount)] {
            for (name, path) in given {
                let mounts = list.get_or_insert_default();
                mounts.retain(|mount| mount.name != *name);
                mounts.push(Mount { name: name.clone(), namespace: namespace.clone(), mount_path: Some(path.clone()) });
            }
        }
        Ok(())
    }
}

fn replace_sources(
    env: &mut Vec<Variable>,
    env_from: &mut Vec<VariablesFrom>,
    sources: &[String],
    is_secret: bool,
) -> Result<()> {
    env.retain(|it| it.value_from.as_ref().is_none_or(|source| source.secret_key_ref.is_some() != is_secret));
    env_from.retain(|source| source.secret_ref.is_some() != is_secret);
    for text in sources.iter().filter(|text| !text.is_empty()) {
        let VariableSource { secret: name, only } = VariableSource::parse(text).map_err(Error::failed)?;
        if let Some((key, variable)) = only {
            let mut source = ValueSource::default();
            let field = if is_secret { &mut source.secret_key_ref } else { &mut source.config_map_key_ref };
            *field = Some(KeySelector { name: name.into(), key: key.into(), optional: None });
            env.push(Variable { name: variable.into(), value: None, value_from: Some(source) });
        } else {
            let mut source = VariablesFrom::default();
            let field = if is_secret { &mut source.secret_ref } else { &mut source.config_map_ref };
            *field = Some(ObjectSelector { name: name.into(), optional: None });
            env_from.push(source);
        }
    }
    Ok(())
}
