//! The CustomResourceDefinitions, made from the Rust types.

use meitner_resources::{
    CanaryConfig, Environment, FissionTenant, Function, FunctionAlias, FunctionVersion, HTTPTrigger,
    KubernetesWatchTrigger, MessageQueueTrigger, Object, Package, TimeTrigger, UNOBSERVED,
};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema/properties";
const FUNCTION: (&str, &str) = ("Function", ".spec.functionref.name");
const ENVIRONMENT: (&str, &str) = ("Environment", ".spec.environment.name");
const URL: (&str, &str) = ("URL", ".status.url");

pub fn all() -> [Value; 11] {
    let of_function = ("Function", ".spec.functionName");

    let mut version = definition::<FunctionVersion>(&["fnver"], &[of_function]);
    if let Some(fields) = version.pointer_mut(SCHEMA) {
        fields["spec"]["x-kubernetes-validations"] =
            json!([{ "rule": "self == oldSelf", "message": "a version never changes" }]);
        for archive in ["source", "deployment"] {
            // The API server's rules cannot read base64 with a `+` or `/`, and so would refuse every write of a status.
            let literal = &mut fields["spec"]["properties"]["package"]["properties"][archive]["properties"]["literal"];
            literal.as_object_mut().map(|schema| schema.remove("format"));
        }
    }
    let mut package = definition::<Package>(&["pkg"], &[("Build", ".status.buildstatus"), ENVIRONMENT]);
    if let Some(fields) = package.pointer_mut(SCHEMA) {
        // Fission's CLI would take a Package with no build status for one that is not to be waited for.
        fields["status"]["default"]["buildstatus"] = "pending".into();
    }
    let mut tenant = definition::<FissionTenant>(&["ftenant"], &[("Namespace", ".spec.namespace")]);
    tenant["spec"]["scope"] = "Cluster".into();
    [
        definition::<CanaryConfig>(&[], &[("Trigger", ".spec.trigger"), ("Function", ".spec.newfunction")]),
        definition::<Environment>(&[], &[("Image", ".spec.runtime.image")]),
        tenant,
        definition::<Function>(&["fn"], &[("Executor", ".status.executor"), ENVIRONMENT, URL]),
        definition::<FunctionAlias>(&["fnalias"], &[of_function, ("Version", ".spec.version")]),
        version,
        definition::<HTTPTrigger>(&[], &[FUNCTION, URL]),
        definition::<KubernetesWatchTrigger>(&[], &[FUNCTION, ("Type", ".spec.type")]),
        definition::<MessageQueueTrigger>(&[], &[FUNCTION, ("Topic", ".spec.topic")]),
        package,
        definition::<TimeTrigger>(&[], &[FUNCTION, ("Schedule", ".spec.cron")]),
    ]
}

/// `own` are the kind's own columns, each with its path.
fn columns(own: &[(&str, &str)]) -> Vec<Value> {
    let text = |name: &str, path: &str| json!({ "name": name, "type": "string", "jsonPath": path });
    let of_ready = |name: &str, field: &str| text(name, &format!(r#".status.conditions[?(@.type=="Ready")].{field}"#));
    let mut columns = vec![of_ready("Ready", "status"), of_ready("Reason", "reason")];
    columns.extend(own.iter().map(|(name, path)| text(name, path)));
    columns.push(json!({ "name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp" }));
    let mut message = of_ready("Message", "message");
    // Only with `--output wide`.
    message["priority"] = 1.into();
    columns.push(message);
    columns
}

fn definition<T: Object + JsonSchema>(short_names: &[&str], own_columns: &[(&str, &str)]) -> Value {
    let mut settings = SchemaSettings::openapi3();
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    let mut schema = schema.to_value();
    for (field, type_name) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
        schema["properties"][field] = json!({ "type": type_name });
    }
    schema["properties"]["status"]["default"] = json!({ "observedGeneration": UNOBSERVED });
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
            "versions": [{
                "name": T::VERSION,
                "served": true,
                "storage": true,
                "schema": { "openAPIV3Schema": schema },
                "subresources": { "status": {} },
                "additionalPrinterColumns": columns(own_columns),
            }],
        },
    })
}
