//! Environment variables whose values come from Secrets.

use std::collections::BTreeMap;

use crate::rules::{self, Invalid, require};
use crate::{Function, Mount, Object, annotations};

const FIELD: &str = "env_from_secrets";
const MAX_SOURCES: usize = 64;

/// `SECRET`, `SECRET/KEY` or `SECRET/KEY:VARIABLE`.
#[derive(Debug, PartialEq)]
pub struct VariableSource<'a> {
    pub secret: &'a str,
    /// The key, and the variable that it becomes. With `None`, each key becomes the variable of its name.
    pub only: Option<(&'a str, &'a str)>,
}

impl<'a> VariableSource<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Invalid> {
        let (secret, only) = match text.split_once('/') {
            Some((secret, key)) => (secret, Some(key.split_once(':').unwrap_or((key, key)))),
            None => (text, None),
        };
        rules::subdomain(FIELD, secret)?;
        if let Some((key, variable)) = only {
            rules::data_key(key)?;
            let is_name = rules::env(&BTreeMap::from([(variable.into(), String::new())])).is_ok();
            require(
                is_name,
                FIELD,
                format!("makes {variable:.64?} a variable; give another name, as in {secret}/{key}:NAME"),
            )?;
        }
        Ok(Self { secret, only })
    }
}

impl Function {
    /// As they were written.
    pub fn env_from_secrets(&self) -> impl Iterator<Item = &str> {
        let list = self.annotation(annotations::ENV_FROM_SECRETS).unwrap_or_default();
        list.split(',').map(str::trim).filter(|source| !source.is_empty())
    }

    pub fn set_env_from_secrets(&mut self, sources: &[String]) {
        self.set_annotation(annotations::ENV_FROM_SECRETS, (!sources.is_empty()).then(|| sources.join(",")));
    }

    /// Adds the Secrets of its variables to `spec.secrets`, from where they are read.
    pub fn name_secrets_of_variables(&mut self) {
        let sources = self.env_from_secrets().filter_map(|source| VariableSource::parse(source).ok());
        let names: Vec<String> = sources.map(|source| source.secret.into()).collect();
        for name in names {
            if self.spec.mounted_secrets().all(|named| named != name) {
                let namespace = self.namespace().into();
                self.spec.secrets.get_or_insert_default().push(Mount { name, namespace, mount_path: None });
            }
        }
    }

    pub(crate) fn check_env_from_secrets(&self) -> Result<(), Invalid> {
        require(self.env_from_secrets().count() <= MAX_SOURCES, FIELD, format!("must name at most {MAX_SOURCES}"))?;
        for source in self.env_from_secrets() {
            let secret = VariableSource::parse(source)?.secret;
            let is_named = self.spec.mounted_secrets().any(|named| named == secret);
            require(is_named, FIELD, format!("names {secret:?}, which is not among the function's secrets"))?;
        }
        Ok(())
    }
}
