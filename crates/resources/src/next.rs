//! A deploy that is staged, and takes effect once its code has been built and has loaded.
//!
//! Each part is staged on the object that it changes, in the annotation `meitner.io/next`: a [`Next`] on the Function,
//! and a [`NextRoute`] on its HTTPTrigger. So whoever stages a change has shown the right to make it, and the console,
//! which completes it, does nothing for them that they could not have done themselves.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::rules::{self, Invalid};
use crate::version::OF_THE_FUNCTION;
use crate::{
    Authorship, CorsConfig, FeatureChange, Function, HTTPTrigger, Mount, Object, Package, PackageReference, Startup,
    annotations,
};

/// What a deploy changes of a Function. It names only that, since someone else may change the rest during the build.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Next {
    pub package: String,
    pub entrypoint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub startup: Option<Startup>,
    /// Another Environment of the same language, for another version of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// What suits a new interface.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls_per_instance: Option<u32>,
    /// All the variables that it is to take from secrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env_from_secrets: Option<Vec<String>>,
    /// `None` removes a variable.
    #[serde(default, alias = "env", skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, Option<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<i64>,
    /// All the secrets that the function is to have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secrets: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "FeatureChange::is_empty")]
    pub features: FeatureChange,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authorship: Option<Authorship>,
    /// With this random id, it leaves the Function as it is, and becomes a version with a URL of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
    /// The id of the [`NextRoute`] that takes effect with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<String>,
    /// The console is to complete it, in any tenant. In a labelled namespace, one without this was left by a client that
    /// meant to make the switch itself and gave up, perhaps long ago. It must never go live.
    #[serde(default, rename = "automatic", skip_serializing_if = "std::ops::Not::not")]
    pub is_automatic: bool,
    /// The Function has been changed, and only the route is left to do. A cluster cannot write both at once.
    #[serde(default, rename = "switched", skip_serializing_if = "std::ops::Not::not")]
    pub is_switched: bool,
    /// Why the deploy has failed.
    pub error: Option<String>,
}

/// What a deploy changes of an HTTPTrigger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NextRoute {
    /// Random. The [`Next`] of the same deploy names it.
    pub id: String,
    /// The [content version](Object::content_version) of the Function on which that [`Next`] is to be written. If the Function has another, and
    /// does not name the id, it never will.
    pub function_version: String,
    #[serde(flatten)]
    pub change: RouteChange,
}

/// What is `None` stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RouteChange {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub methods: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public: Option<bool>,
    /// The route also answers the paths below its own, as a console tenant's always does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub covers_subpaths: bool,
    /// An empty one is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cors: Option<Box<CorsConfig>>,
}

fn read<T: DeserializeOwned>(object: &impl Object) -> Result<Option<T>, Invalid> {
    let Some(text) = object.annotation(annotations::NEXT) else { return Ok(None) };
    serde_json::from_str(text).map(Some).map_err(|error| {
        // The message quotes the offending value, which may be long.
        let cause = error.to_string();
        Invalid::new(annotations::NEXT, format!("is malformed ({cause:.200}); remove it, or deploy again"))
    })
}

impl Next {
    pub fn of(function: &Function) -> Result<Option<Self>, Invalid> {
        read(function)
    }

    /// Whether a deploy that is staged on the function may need this package. A malformed one may need any.
    pub fn may_need(function: &Function, package: &str) -> bool {
        match Self::of(function) {
            Ok(next) => next.is_some_and(|next| next.package == package),
            Err(_) => true,
        }
    }

    pub fn stage_on(&self, function: &mut Function) {
        function.annotate(annotations::NEXT, serde_json::json!(self).to_string());
    }

    /// The function as it is once this deploy has taken effect.
    pub fn applied_to(&self, function: &Function) -> Function {
        let mut function = function.clone();
        let namespace = function.namespace().to_owned();
        function.set_annotation(annotations::NEXT, None);
        if function.spec.package_name() != self.package {
            let name = Some(self.package.clone());
            let reference = PackageReference { name, namespace: Some(namespace.clone()), resourceversion: None };
            function.spec.package.packageref = Some(reference);
        }
        function.spec.package.function_name = self.entrypoint.clone();
        if let Some(authorship) = &self.authorship {
            authorship.mark(&mut function);
        }
        if let Some(startup) = &self.startup {
            function.set_startup(startup);
        }
        if let Some(environment) = &self.environment {
            function.spec.environment.name = environment.clone();
        }
        if let Some(calls) = self.calls_per_instance {
            function.spec.requests_per_pod = Some(calls.into());
        }
        if self.timeout.is_some() {
            function.spec.function_timeout = self.timeout;
        }
        if let Some(names) = &self.secrets {
            Mount::replace(&mut function.spec.secrets, &namespace, names);
        }
        if let Some(sources) = &self.env_from_secrets {
            function.set_env_from_secrets(sources);
        }
        function.name_secrets_of_variables();
        self.features.apply(&mut function);
        if !self.variables.is_empty() {
            // Variables that cannot be read keep the function from running, so replacing them mends it.
            let mut env = function.env().unwrap_or_default();
            for (name, value) in &self.variables {
                match value {
                    Some(value) => env.insert(name.clone(), value.clone()),
                    None => env.remove(name),
                };
            }
            function.set_env(&env);
        }
        function
    }

    /// [`Self::applied_to`], with the version of a package that the function did not have before.
    pub fn switched(&self, function: &Function, package: &Package) -> Function {
        let mut switched = self.applied_to(function);
        if function.spec.package_name() != package.name() {
            switched.spec.package.packageref = Some(PackageReference::to(package));
        }
        switched
    }

    /// Whether the function has this code and these settings already.
    pub fn is_in_effect(&self, function: &Function) -> bool {
        self.preview.is_none() && self.applied_to(function).runs_like(function)
    }

    /// Whether both ask the same of the Function, however far either has come.
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        self.package == other.package
            && self.entrypoint == other.entrypoint
            && self.startup == other.startup
            && self.environment == other.environment
            && self.env_from_secrets == other.env_from_secrets
            && self.variables == other.variables
            && self.timeout == other.timeout
            && self.secrets == other.secrets
            && self.features == other.features
            && self.preview.is_some() == other.preview.is_some()
            && self.is_automatic == other.is_automatic
    }
}

impl Function {
    /// Whether both have the same of all that a version records.
    pub fn runs_like(&self, other: &Self) -> bool {
        self.spec == other.spec && OF_THE_FUNCTION.iter().all(|key| self.annotation(key) == other.annotation(key))
    }

    /// The function as its staged deploy would make it, which is what a trial loads. `None` if no deploy is staged that
    /// can still take effect.
    pub fn staged(&self) -> Option<Self> {
        let next = Next::of(self).ok()??;
        next.error.is_none().then(|| next.applied_to(self))
    }
}

impl NextRoute {
    pub fn of(trigger: &HTTPTrigger) -> Result<Option<Self>, Invalid> {
        read(trigger)
    }

    pub fn stage_on(&self, trigger: &mut HTTPTrigger) {
        trigger.annotate(annotations::NEXT, serde_json::json!(self).to_string());
    }
}

impl RouteChange {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the trigger is like this already.
    pub fn is_in_effect(&self, trigger: &HTTPTrigger) -> bool {
        let mut changed = trigger.clone();
        self.apply(&mut changed).is_ok() && changed.spec == trigger.spec && changed.is_public() == trigger.is_public()
    }

    pub fn apply(&self, trigger: &mut HTTPTrigger) -> Result<(), Invalid> {
        if let Some(path) = &self.path {
            rules::route(path)?;
            trigger.spec.relativeurl = Some(path.clone());
            trigger.spec.prefix = None;
        }
        if self.covers_subpaths && !trigger.spec.is_prefix() {
            trigger.spec.prefix = trigger.spec.relativeurl.take();
        }
        if let Some(cors) = &self.cors {
            cors.check()?;
            trigger.spec.cors_config = (**cors != CorsConfig::default()).then(|| cors.clone());
        }
        if let Some(methods) = &self.methods {
            let methods: Vec<_> = methods.iter().map(|method| method.to_ascii_uppercase()).collect();
            rules::methods(&methods)?;
            trigger.spec.methods = Some(methods);
            trigger.spec.method = None;
        }
        if let Some(is_public) = self.public {
            trigger.set_annotation(annotations::PUBLIC, is_public.then(|| "true".into()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::admission::Admissible;
    use crate::{Language, starter};

    fn with_annotation(next: &str) -> Function {
        let environment = crate::Reference { name: "python".into(), namespace: "shop".into() };
        let mut function = starter::function("cart", &environment, Language::Python, "old", "main.main".into());
        function.set_env(&[("KEPT".into(), "1".into()), ("GONE".into(), "1".into())].into());
        function.annotate(annotations::NEXT, next);
        function
    }

    #[test]
    fn a_deploy_that_names_only_code_and_variables_leaves_the_rest() {
        let stored = r#"{"package":"new","entrypoint":"app.run","variables":{"GONE":null,"NEW":"2"},"error":null}"#;
        let function = with_annotation(stored);
        let staged = function.staged().unwrap();
        assert_eq!(staged.spec.package_name(), "new");
        assert_eq!(staged.spec.entrypoint(), Some("app.run"));
        assert_eq!(staged.env().unwrap(), [("KEPT".into(), "1".into()), ("NEW".into(), "2".into())].into());
        assert_eq!(staged.spec.function_timeout, function.spec.function_timeout);

        let next = Next::of(&function).unwrap().unwrap();
        assert!(next.is_in_effect(&staged));
        assert!(!next.is_in_effect(&function));
    }

    #[test]
    fn a_malformed_deploy_is_refused_when_written_and_stops_no_call() {
        let function = with_annotation(r#"{"pakage": "new"}"#);
        let refusal = function.check_written().unwrap_err().to_string();
        assert!(refusal.starts_with("meitner.io/next is malformed (missing field `package`"), "{refusal}");
        assert!(function.check().is_ok());
        assert!(Next::may_need(&function, "any"));
    }
}
