//! Short ways to write label selectors.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

pub fn label(key: &str, value: &str) -> LabelSelector {
    labels([(key.into(), value.into())].into())
}

pub fn labels(labels: BTreeMap<String, String>) -> LabelSelector {
    LabelSelector { match_labels: Some(labels), match_expressions: None }
}

pub fn all_of(requirements: impl Into<Vec<LabelSelectorRequirement>>) -> LabelSelector {
    LabelSelector { match_labels: None, match_expressions: Some(requirements.into()) }
}

pub fn exists(key: &str) -> LabelSelectorRequirement {
    requirement(key, "Exists", None)
}

pub fn is_absent(key: &str) -> LabelSelectorRequirement {
    requirement(key, "DoesNotExist", None)
}

pub fn is_in<'a>(key: &str, values: impl IntoIterator<Item = &'a str>) -> LabelSelectorRequirement {
    requirement(key, "In", Some(values.into_iter().map(Into::into).collect()))
}

pub fn not_in<'a>(key: &str, values: impl IntoIterator<Item = &'a str>) -> LabelSelectorRequirement {
    requirement(key, "NotIn", Some(values.into_iter().map(Into::into).collect()))
}

fn requirement(key: &str, operator: &str, values: Option<Vec<String>>) -> LabelSelectorRequirement {
    LabelSelectorRequirement { key: key.into(), operator: operator.into(), values }
}
