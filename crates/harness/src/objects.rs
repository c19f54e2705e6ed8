//! Fission's objects, written straight to a namespace of the cluster.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::cluster::{HOME, Namespace};
use super::{Answer, send, wait_for};

const SERVER: &str = include_str!("../files/server.py");

/// Puts the fields of `top` into `base`, at any depth.
pub fn with(mut base: Value, top: Value) -> Value {
    if !base.is_object() {
        return top;
    }
    let Value::Object(fields) = top else { return top };
    for (field, value) in fields {
        base[&field] = with(base[&field].take(), value);
    }
    base
}

pub fn literal(content: impl AsRef<[u8]>) -> Value {
    json!({ "type": "literal", "literal": BASE64_STANDARD.encode(content) })
}

impl Namespace<'_> {
    #[track_caller]
    pub fn apply(&self, object: Value) {
        self.cluster.feed(&format!("apply -n {} -f -", self.name), &object.to_string());
    }

    #[track_caller]
    pub fn put(&self, kind: &str, name: &str, fields: Value) {
        self.apply(object(kind, name, fields));
    }

    /// A container that is no built-in runtime: the project's Python image, running a small server on this port.
    pub fn server(&self, port: u16) -> Value {
        let own = self.cluster.kubectl(&format!("get -n {HOME} deployment/router -o jsonpath={{..image}}"));
        let image = own.replace("meitner/meitner:", "meitner/python:");
        json!({ "name": "own", "image": image, "command": ["python3", "-c", SERVER, port.to_string()] })
    }

    /// An Environment whose runtime is that server.
    pub fn image_environment(&self, name: &str, spec: Value) {
        let container = self.server(8888);
        let usual = json!({ "version": 3, "runtime": { "image": container["image"], "container": container } });
        let metadata = json!({ "annotations": { "meitner.io/run-image": "true" }, "labels": { "team": "blue" } });
        self.put("Environment", name, json!({ "metadata": metadata, "spec": with(usual, spec) }));
    }

    /// A Function, with a Package and a route of its name. `package` and `spec` go on top of the usual.
    pub fn function(&self, name: &str, environment: &str, package: Value, spec: Value) {
        let environment = json!({ "name": environment, "namespace": self.name });
        let usual = json!({
            "environment": environment, "package": { "packageref": { "name": name }, "functionName": "main.main" },
            "InvokeStrategy": {},
        });
        let route = json!({
            "prefix": format!("/{}/{name}", self.name), "methods": ["GET", "POST"], "functionref": { "type": "name", "name": name },
        });
        let mut items = vec![
            object("Function", name, json!({ "spec": with(usual, spec) })),
            object("HTTPTrigger", name, json!({ "spec": route })),
        ];
        if !package.is_null() {
            items.insert(
                0,
                object("Package", name, json!({ "spec": with(json!({ "environment": environment }), package) })),
            );
        }
        self.apply(json!({ "apiVersion": "v1", "kind": "List", "items": items }));
    }

    pub fn secret(&self, name: &str, data: Value) {
        self.apply(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": data }));
    }

    /// `path` starts with a function's name.
    #[track_caller]
    pub fn request(&self, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Answer {
        send("POST", &format!("{}/{}/{path}", self.router, self.name), headers, body)
    }

    /// The function's answer, once its route is there.
    #[track_caller]
    pub fn ask(&self, path: &str) -> Answer {
        wait_for("the route", || Some(self.request(path, &[], b"")).filter(|answer| answer.status != 404))
    }

    /// The names of the pods with these labels that are not ending.
    pub fn pods(&self, selector: &str) -> Vec<String> {
        let pods = self.cluster.list(&format!("pods -n {} -l {selector}", self.name));
        let staying = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        staying.map(|pod| pod["metadata"]["name"].as_str().unwrap().into()).collect()
    }

    /// Waits for an Event about an object, with `part` in its message.
    #[track_caller]
    pub fn is_told(&self, name: &str, part: &str) {
        let query = format!("get events --field-selector involvedObject.name={name} -o jsonpath={{..message}}");
        super::wait_until(part, || self.kubectl(&query).contains(part));
    }
}

fn object(kind: &str, name: &str, fields: Value) -> Value {
    with(json!({ "apiVersion": "fission.io/v1", "kind": kind, "metadata": { "name": name } }), fields)
}
