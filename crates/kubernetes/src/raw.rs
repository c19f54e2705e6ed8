//! An object of any kind, of which only the metadata is parsed. The rest is a tenant's to write, and one object that
//! is nested too deeply to parse must not spoil the list that it comes in.

use std::borrow::Cow;
use std::collections::BTreeMap;

use kube::Resource;
use kube::api::ApiResource;
use kube::core::DynamicResourceScope;
use meitner_resources::{Kind, ObjectMeta};
use meitner_store::Json;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::{RawValue, to_raw_value};

type Fields = BTreeMap<String, Box<RawValue>>;

#[derive(Clone, Debug, Serialize)]
pub struct Raw {
    pub metadata: ObjectMeta,
    #[serde(flatten)]
    rest: Fields,
}

impl Raw {
    pub fn bare(metadata: ObjectMeta) -> Self {
        Self { metadata, rest: Fields::new() }
    }

    pub fn of(object: &impl Serialize) -> Result<Self, kube::Error> {
        serde_json::to_value(object).and_then(Self::deserialize).map_err(kube::Error::SerdeError)
    }

    pub fn into_json(mut self, kind: Kind) -> Json {
        // The items of a list of core objects come without these.
        for (field, value) in [("apiVersion", kind.api_version), ("kind", kind.name)] {
            if let Ok(value) = to_raw_value(value) {
                self.rest.insert(field.into(), value);
            }
        }
        // It was read from JSON, so it serialises.
        Json(serde_json::to_string(&self).unwrap_or_default().into())
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut rest = Fields::deserialize(deserializer)?;
        let metadata = rest.remove("metadata").ok_or(D::Error::missing_field("metadata"))?;
        let parse = || {
            let mut fields: Fields = serde_json::from_str(metadata.get())?;
            // It is bulky, and as deep as the object.
            fields.remove("managedFields");
            serde_json::from_str(&serde_json::to_string(&fields)?)
        };
        Ok(Self { metadata: parse().map_err(D::Error::custom)?, rest })
    }
}

impl Resource for Raw {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
