//! The CustomResourceDefinitions, made from the Rust types.

use meitner_resources::{
    CanaryConfig, Environment, Function, FunctionAlias, FunctionVersion, HTTPTrigger, KubernetesWatchTrigger,
    MessageQueueTrigger, Object, Package, TimeTrigger,
};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

pub fn all() -> [Value; 10] {
    let mut version = definition::<FunctionVersion>(&["fnver"]);
    version["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["x-kubernetes-validations"] =
        json!([{ "rule": "self == oldSelf", "message": "a version never changes" }]);
    [
        definition::<CanaryConfig>(&[]),
        definition::<Environment>(&[]),
        definition::<Function>(&["fn"]),
        definition::<FunctionAlias>(&["fnalias"]),
        version,
        definition::<HTTPTrigger>(&[]),
        definition::<KubernetesWatchTrigger>(&[]),
        definition::<MessageQueueTrigger>(&[]),
        definition::<Package>(&["pkg"]),
        definition::<TimeTrigger>(&[]),
    ]
}

/// With no status subresource: Fission's CLI starts builds and canaries by writing `status` in an ordinary update.
fn definition<T: Object + JsonSchema>(short_names: &[&str]) -> Value {
    let mut settings = SchemaSettings::openapi3();
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    let mut schema = schema.to_value();
    for (field, type_name) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
        schema["properties"][field] = json!({ "type": type_name });
    }
    schema["required"] = json!(["spec"]);
    let kind = T::kind();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            // Or Helm would delete one that it once installed and that has been applied by hand since, with all its objects.
            "annotations": { "helm.sh/resource-policy": "keep" },
            "name": format!("{}.{}", kind.plural, T::GROUP),
        },
        "spec": {
            "group": T::GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind.name,
                "listKind": format!("{}List", kind.name),
                "plural": kind.plural,
                "singular": kind.name.to_lowercase(),
                "shortNames": short_names,
            },
            "versions": [{ "name": T::VERSION, "served": true, "storage": true, "schema": { "openAPIV3Schema": schema } }],
        },
    })
}
