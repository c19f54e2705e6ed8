//! Whoever can deploy to a function can read its secrets. So only those who may change secrets may give it one more,
//! by whatever way: by name, by an Environment that mounts one, or by an old version that had one.

use std::collections::BTreeSet;

use meitner_api::ErrorCode;
use meitner_resources::{
    Borrowed, Function, FunctionAlias, FunctionReference, FunctionSpec, FunctionVersion, Kind, Next, Object, Package,
    Pin, annotations,
};
use serde_json::{Value, json};

use super::Caller;
use crate::request::json;
use crate::{ApiError, Result};

/// Kubernetes has many ways to name a secret in a pod. Each is a field with `secret` in its name, or a `name` below one.
fn named_in(object: &Value) -> BTreeSet<String> {
    fn gather(key: &str, value: &Value, is_below_secret: bool, names: &mut BTreeSet<String>) {
        let is_secret = key.to_ascii_lowercase().contains("secret");
        match value {
            Value::String(text) if !text.is_empty() && (is_secret || is_below_secret && key == "name") => {
                names.insert(text.clone());
            }
            Value::Array(items) => items.iter().for_each(|item| gather(key, item, is_below_secret, names)),
            Value::Object(fields) => {
                fields.iter().for_each(|(key, field)| gather(key, field, is_below_secret || is_secret, names));
            }
            _ => {}
        }
    }

    let mut names = BTreeSet::new();
    gather("", object, false, &mut names);
    names
}

impl Caller {
    /// For a deploy or a change of settings. The function need not exist.
    pub fn may_give<'a>(&self, function: &str, secrets: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let present = self.present(function);
        self.refuse(secrets.into_iter().filter(|name| !present.mounted_secrets().any(|given| given == *name)))
    }

    /// The Environments that have secrets, and that this caller may therefore put no function in.
    pub fn closed_environments(&self) -> BTreeSet<String> {
        if self.rights.may_give_secrets() {
            return BTreeSet::new();
        }
        let all = self.services.catalog.environments.list(&self.tenant.name);
        all.iter().filter(|it| !named_in(&json!(it.spec)).is_empty()).map(|it| it.name().into()).collect()
    }

    /// For whatever makes a version answer.
    pub fn may_run(&self, version: &FunctionVersion) -> Result<()> {
        let (function, spec) = (&version.spec.function_name, &version.spec.snapshot);
        self.may_give_data(function, spec.named_keyspace(), version.setting(annotations::VOLUME))?;
        self.may_become(function, spec)
    }

    pub fn may_pin(&self, pin: &Pin) -> Result<()> {
        let catalog = &self.services.catalog;
        match pin {
            Pin::Version(name) => catalog.versions.get(&self.tenant.name, name).map_or(Ok(()), |it| self.may_run(&it)),
            Pin::Alias(name) => catalog.aliases.get(&self.tenant.name, name).map_or(Ok(()), |it| self.may_alias(&it)),
        }
    }

    /// For an object as a whole. `stored` is what it replaces.
    pub fn may_write(&self, kind: Kind, object: &Value, stored: Option<&Value>) -> Result<()> {
        if self.rights.may_give_secrets() {
            return Ok(());
        }
        if kind == Function::kind() {
            let function: Function = json::convert(object)?;
            // Even one that has failed can be loaded.
            if let Some(next) = Next::of(&function)? {
                self.may_become(function.name(), &next.applied_to(&function).spec)?;
            }
            function.spec.tool.as_ref().and_then(|tool| tool.pin()).map(|pin| self.may_pin(&pin)).transpose()?;
            return self.may_become(function.name(), &function.spec);
        }
        if kind == FunctionAlias::kind() {
            return self.may_alias(&json::convert(object)?);
        }
        if kind == Package::kind() {
            // With a pull secret, any image that it opens could be copied, and then read.
            let image = |package: &Value| package["spec"]["deployment"]["oci"].clone();
            if stored.map(image) != Some(image(object)) {
                self.refuse(named_in(&image(object)))?;
            }
            return self.may_build_in(object["spec"]["environment"]["name"].as_str().unwrap_or_default());
        }
        let reference = serde_json::from_value::<FunctionReference>(object["spec"]["functionref"].clone());
        if let Some(pin) = reference.ok().and_then(|reference| reference.pin()) {
            self.may_pin(&pin)?;
        }
        // Any change could turn a password for a registry or a broker into one that code can read.
        let is_unchanged = stored.is_some_and(|stored| stored["spec"] == object["spec"]);
        if is_unchanged { Ok(()) } else { self.refuse(named_in(&object["spec"])) }
    }

    fn may_alias(&self, alias: &FunctionAlias) -> Result<()> {
        alias.spec.versions().try_for_each(|name| self.may_pin(&Pin::Version(name.into())))
    }

    /// A secret that the function has in one way, such as one key of it, is not thereby given in another.
    fn may_become(&self, function: &str, spec: &FunctionSpec) -> Result<()> {
        self.may_give(function, spec.mounted_secrets())?;
        let present = self.present(function);
        let is_new = |source: &Borrowed<'_>| present.borrowed_variables().all(|given| given != *source);
        let borrowed = spec.borrowed_variables().filter(|source| source.is_secret).filter(is_new);
        self.may_give(function, borrowed.map(|source| source.name))?;
        if spec.podspec != present.podspec {
            self.refuse(named_in(&json!(spec.podspec)))?;
        }
        if spec.environment.name != present.environment.name {
            self.refuse(self.of_environment(&spec.environment.name))?;
        }
        Ok(())
    }

    /// A build gets its Environment's secrets, as that of any function there would.
    fn may_build_in(&self, environment: &str) -> Result<()> {
        let functions = self.services.catalog.functions.list(&self.tenant.name);
        let is_in_use = functions.iter().any(|function| function.spec.environment.name == environment);
        if is_in_use { Ok(()) } else { self.refuse(self.of_environment(environment)) }
    }

    /// An empty one if there is no such function.
    fn present(&self, function: &str) -> FunctionSpec {
        self.services.catalog.functions.get(&self.tenant.name, function).map(|it| it.spec.clone()).unwrap_or_default()
    }

    fn of_environment(&self, name: &str) -> BTreeSet<String> {
        let environment = self.services.catalog.environments.get(&self.tenant.name, name);
        environment.map(|environment| named_in(&json!(environment.spec))).unwrap_or_default()
    }

    /// Fails if there are any, unless the caller may give secrets.
    fn refuse(&self, secrets: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        match secrets.into_iter().next() {
            Some(secret) if !self.rights.may_give_secrets() => {
                let message = format!(
                    "this would give access to the secret {:.253?}, which needs a developer, an owner or a token with the scope admin",
                    secret.as_ref()
                );
                Err(ApiError::new(ErrorCode::Forbidden, message))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_wherever_a_pod_can_name_one() {
        let spec = json!({
            "secrets": [{"name": "a", "namespace": "tenant"}],
            "imagepullsecret": "b",
            "configmaps": [{"name": "plain"}],
            "podspec": {
                "containers": [{"env": [{"name": "X", "valueFrom": {"secretKeyRef": {"name": "c", "key": "no name"}}}], "envFrom": [{"secretRef": {"name": "d"}}]}],
                "volumes": [{"name": "v", "secret": {"secretName": "e"}}, {"projected": {"sources": [{"secret": {"name": "f"}}]}}],
            },
        });
        assert_eq!(named_in(&spec).into_iter().collect::<String>(), "abcdef");
    }
}
