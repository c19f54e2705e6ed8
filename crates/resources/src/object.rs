//! What all stored objects have in common.

use k8s_openapi::Metadata;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

use crate::ObjectMeta;

/// Names a type of object to a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
}

impl Kind {
    pub fn is_fissions(self) -> bool {
        self.api_version == ApiVersion::TEXT
    }

    /// Changes with every write of an object but that of its status, which nobody's edit can conflict with.
    pub fn content_version(self, metadata: &ObjectMeta) -> String {
        if !self.is_fissions() {
            return metadata.resource_version.clone().unwrap_or_default();
        }
        let ObjectMeta { uid, generation, labels, annotations, owner_references, finalizers, .. } = metadata;
        let content = serde_json::json!([uid, generation, labels, annotations, owner_references, finalizers]);
        hex::encode(&Sha256::digest(content.to_string())[..10])
    }
}

/// An object with Kubernetes metadata: one of Fission's kinds, or a core kind such as Namespace.
pub trait Object: Metadata<Ty = ObjectMeta> + Serialize + DeserializeOwned + Clone + Send + Sync + 'static {
    fn kind() -> Kind {
        Kind { api_version: Self::API_VERSION, name: Self::KIND, plural: Self::URL_PATH_SEGMENT }
    }

    fn meta(&self) -> &ObjectMeta {
        self.metadata()
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        self.metadata_mut()
    }

    fn name(&self) -> &str {
        self.meta().name.as_deref().unwrap_or_default()
    }

    /// Empty for an object that is in no namespace.
    fn namespace(&self) -> &str {
        self.meta().namespace.as_deref().unwrap_or_default()
    }

    fn uid(&self) -> &str {
        self.meta().uid.as_deref().unwrap_or_default()
    }

    fn version(&self) -> &str {
        self.meta().resource_version.as_deref().unwrap_or_default()
    }

    /// See [`Kind::content_version`].
    fn content_version(&self) -> String {
        Self::kind().content_version(self.meta())
    }

    /// `None` until a store has taken it.
    fn created_at(&self) -> Option<jiff::Timestamp> {
        self.meta().creation_timestamp.as_ref().map(|time| time.0)
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.meta().labels.as_ref()?.get(key).map(String::as_str)
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.meta().annotations.as_ref()?.get(key).map(String::as_str)
    }

    fn set_label(&mut self, key: &str, value: impl Into<String>) {
        self.meta_mut().labels.get_or_insert_default().insert(key.into(), value.into());
    }

    fn annotate(&mut self, key: &str, value: impl Into<String>) {
        self.meta_mut().annotations.get_or_insert_default().insert(key.into(), value.into());
    }

    /// `None` removes it.
    fn set_annotation(&mut self, key: &str, value: Option<String>) {
        if let Some(value) = value {
            self.annotate(key, value);
        } else if let Some(annotations) = &mut self.meta_mut().annotations {
            annotations.remove(key);
        }
    }
}

impl<T> Object for T where T: Metadata<Ty = ObjectMeta> + Serialize + DeserializeOwned + Clone + Send + Sync + 'static {}

/// The metadata of a new object.
pub fn named(namespace: &str, name: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.into()),
        namespace: (!namespace.is_empty()).then(|| namespace.into()),
        ..ObjectMeta::default()
    }
}

/// Names another object. An empty namespace means the referrer's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reference {
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub namespace: String,
}

impl Reference {
    pub fn to(object: &impl Object) -> Self {
        Self { name: object.name().into(), namespace: object.namespace().into() }
    }
}

/// In a schema, stands for one of Kubernetes' own types. Those are kept whole, whatever fields a cluster's version has.
pub(crate) struct Embedded;

impl JsonSchema for Embedded {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Embedded".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
    }
}

/// The `apiVersion` field, which is always `fission.io/v1`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ApiVersion;

impl ApiVersion {
    pub const TEXT: &'static str = "fission.io/v1";
}

impl Serialize for ApiVersion {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(Self::TEXT)
    }
}

impl<'de> Deserialize<'de> for ApiVersion {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self)
    }
}

/// Declares one of Fission's kinds.
macro_rules! resource {
    ($(#[$doc:meta])* $kind:ident, $plural:literal, $spec:ty, $status:ty) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(tag = "kind")]
        pub struct $kind {
            #[serde(rename = "apiVersion", default)]
            #[schemars(skip)]
            pub api_version: $crate::ApiVersion,
            #[schemars(skip)]
            pub metadata: $crate::ObjectMeta,
            pub spec: $spec,
            #[serde(skip_serializing_if = "Option::is_none")]
            pub status: Option<$status>,
        }

        impl $kind {
            pub fn new(namespace: &str, name: &str, spec: $spec) -> Self {
                Self { metadata: $crate::named(namespace, name), spec, ..Self::default() }
            }
        }

        impl k8s_openapi::Resource for $kind {
            const API_VERSION: &'static str = $crate::ApiVersion::TEXT;
            const GROUP: &'static str = "fission.io";
            const KIND: &'static str = stringify!($kind);
            const VERSION: &'static str = "v1";
            const URL_PATH_SEGMENT: &'static str = $plural;
            type Scope = k8s_openapi::NamespaceResourceScope;
        }

        impl k8s_openapi::Metadata for $kind {
            type Ty = $crate::ObjectMeta;

            fn metadata(&self) -> &Self::Ty {
                &self.metadata
            }

            fn metadata_mut(&mut self) -> &mut Self::Ty {
                &mut self.metadata
            }
        }
    };
}

pub(crate) use resource;
