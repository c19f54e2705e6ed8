//! A function's `env` and `envFrom`, which are as a container's.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::object::Embedded;
use crate::rules::{self, Invalid, require};
use crate::{Function, FunctionSpec, given};

const MAX_SOURCES: usize = 64;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Variable {
    pub name: String,
    pub value: Option<String>,
    pub value_from: Option<ValueSource>,
}

/// It has one of its first two fields. The others are only here to be refused by name.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValueSource {
    pub secret_key_ref: Option<KeySelector>,
    pub config_map_key_ref: Option<KeySelector>,
    #[schemars(with = "Option<Embedded>")]
    pub field_ref: Option<Box<serde_json::Value>>,
    #[schemars(with = "Option<Embedded>")]
    pub resource_field_ref: Option<Box<serde_json::Value>>,
    #[schemars(with = "Option<Embedded>")]
    pub file_key_ref: Option<Box<serde_json::Value>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeySelector {
    pub name: String,
    pub key: String,
    pub optional: Option<bool>,
}

/// Each key of a Secret, or of a ConfigMap, becomes a variable.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VariablesFrom {
    pub prefix: Option<String>,
    pub secret_ref: Option<ObjectSelector>,
    pub config_map_ref: Option<ObjectSelector>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ObjectSelector {
    pub name: String,
    pub optional: Option<bool>,
}

/// An entry of either list that reads a Secret or a ConfigMap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Borrowed<'a> {
    pub is_secret: bool,
    pub name: &'a str,
    /// One key, and the variable that it becomes.
    pub only: Option<(&'a str, &'a str)>,
    pub prefix: &'a str,
    pub is_optional: bool,
}

impl Variable {
    fn borrowed(&self) -> Option<Borrowed<'_>> {
        let source = self.value_from.as_ref()?;
        let selector = source.secret_key_ref.as_ref().or(source.config_map_key_ref.as_ref())?;
        Some(Borrowed {
            is_secret: source.secret_key_ref.is_some(),
            name: &selector.name,
            only: Some((&selector.key, &self.name)),
            prefix: "",
            is_optional: selector.optional == Some(true),
        })
    }

    fn check(&self) -> Result<(), Invalid> {
        let name = &self.name;
        let is_reserved = name.starts_with("FISSION_") || name == "RESOURCE_VERSION_COUNT";
        require(!is_reserved, "env", format!("name {name:.64?} is reserved for the platform"))?;
        let Some(source) = &self.value_from else { return Ok(()) };
        let is_of_a_pod =
            source.field_ref.is_some() || source.resource_field_ref.is_some() || source.file_key_ref.is_some();
        let has_one = source.secret_key_ref.is_some() != source.config_map_key_ref.is_some();
        let rule = format!("entry {name:.64?} must have in valueFrom either secretKeyRef or configMapKeyRef");
        require(has_one && !is_of_a_pod, "env", rule)?;
        require(given(&self.value).is_none(), "env", format!("entry {name:.64?} has both value and valueFrom"))
    }
}

impl VariablesFrom {
    fn borrowed(&self) -> Option<Borrowed<'_>> {
        let selector = self.secret_ref.as_ref().or(self.config_map_ref.as_ref())?;
        Some(Borrowed {
            is_secret: self.secret_ref.is_some(),
            name: &selector.name,
            only: None,
            prefix: given(&self.prefix).unwrap_or_default(),
            is_optional: selector.optional == Some(true),
        })
    }

    fn check(&self) -> Result<(), Invalid> {
        let has_one = self.secret_ref.is_some() != self.config_map_ref.is_some();
        require(has_one, "envFrom", "must have in each entry either secretRef or configMapRef")?;
        let is_start_of_name = |prefix: &str| rules::env(&[(prefix.into(), String::new())].into()).is_ok();
        let rule = "prefix must be letters, digits and '_', not led by a digit";
        require(given(&self.prefix).is_none_or(is_start_of_name), "envFrom", rule)
    }
}

impl FunctionSpec {
    pub fn has_variables(&self) -> bool {
        self.env.iter().flatten().next().is_some() || self.env_from.iter().flatten().next().is_some()
    }

    /// Those that are written out.
    pub fn literal_variables(&self) -> impl Iterator<Item = (String, String)> {
        let literals = self.env.iter().flatten().filter(|variable| variable.value_from.is_none());
        literals.map(|variable| (variable.name.clone(), variable.value.clone().unwrap_or_default()))
    }

    /// A later one wins over an earlier one.
    pub fn borrowed_variables(&self) -> impl Iterator<Item = Borrowed<'_>> {
        let whole = self.env_from.iter().flatten().filter_map(VariablesFrom::borrowed);
        whole.chain(self.env.iter().flatten().filter_map(Variable::borrowed))
    }
}

impl Function {
    /// `annotated` are the variables in its annotation, which share one limit with these.
    pub(crate) fn check_variables(&self, mut annotated: BTreeMap<String, String>) -> Result<(), Invalid> {
        let spec = &self.spec;
        let mut names = BTreeSet::new();
        for variable in spec.env.iter().flatten() {
            let name = &variable.name;
            variable.check()?;
            require(names.insert(name), "env", format!("has {name:.64?} twice"))?;
            let is_new = annotated.insert(name.clone(), variable.value.clone().unwrap_or_default()).is_none();
            require(is_new, "env", format!("has {name:.64?}, which the Function's spec.env sets already"))?;
        }
        rules::env(&annotated)?;
        spec.env_from.iter().flatten().try_for_each(VariablesFrom::check)?;
        let rule = format!("and envFrom may read Secrets and ConfigMaps at most {MAX_SOURCES} times");
        require(spec.borrowed_variables().count() <= MAX_SOURCES, "env", rule)?;
        for Borrowed { name, only, .. } in spec.borrowed_variables() {
            rules::subdomain("the name of a Secret or ConfigMap", name)?;
            only.map(|(key, _)| rules::data_key(key)).transpose()?;
        }
        Ok(())
    }
}
