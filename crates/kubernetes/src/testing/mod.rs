//! An API server in memory, for unit tests. It serves fixed objects, and notes what is written.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use http::{Method, Request, Response};
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::client::Body;
use meitner_resources::{CellSize, Language, Object, Quota};
use meitner_store::{Catalog, Store};
use meitner_tenancy::{Hostnames, Source, Tenant};
use meitner_wire::{Key, Keyring};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::api::owner_reference;
use crate::{CellTemplate, Cluster, OwnerReference, PodNamespaces, Pods, WorkloadSettings, Workloads};

/// The last body that was sent, by method and path.
pub type Writes = BTreeMap<String, Value>;

/// A write with this in its path is noted, and never answered.
pub const STALLED: &str = "stalled";

#[derive(Clone)]
struct ApiServer {
    objects: Arc<Vec<Value>>,
    writes: watch::Sender<Writes>,
}

impl ApiServer {
    async fn answer(self, request: Request<Body>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let path = head.uri.path();
        if head.uri.query().is_some_and(|query| query.contains("watch=true")) {
            return std::future::pending().await;
        }
        let (status, answer) = if head.method == Method::GET {
            self.read(&head.uri)
        } else {
            let mut object: Value = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap();
            let name = object["metadata"]["name"].as_str().filter(|_| head.method == Method::POST);
            let key = format!("{} {path}{}", head.method, name.map(|name| format!("/{name}")).unwrap_or_default());
            self.writes.send_modify(|writes| {
                writes.insert(key, object.clone());
            });
            if path.contains(STALLED) {
                return std::future::pending().await;
            }
            // No watch shows a write. This is the version that the caches have, so that nothing waits for one.
            let version = (path == "/api/v1/namespaces/shop").then_some("1");
            object["metadata"] = json!({ "uid": "written", "resourceVersion": version });
            (200, object)
        };
        Response::builder().status(status).body(answer.to_string().into_bytes().into()).unwrap()
    }

    /// Lists are only ever asked for across namespaces, and single objects only within one.
    fn read(&self, uri: &http::Uri) -> (u16, Value) {
        let is_of = |object: &Value, plural: &str| {
            let kind = object["kind"].as_str().unwrap().to_lowercase();
            [format!("{kind}s"), format!("{kind}es"), kind.replace("policy", "policies")].contains(&plural.to_owned())
        };
        let segments: Vec<_> = uri.path().split('/').collect();
        if let [.., "namespaces", namespace, plural, name] = segments[..] {
            let is_named =
                |object: &Value| object["metadata"]["namespace"] == namespace && object["metadata"]["name"] == name;
            return match self.objects.iter().find(|object| is_of(object, plural) && is_named(object)) {
                Some(object) => (200, object.clone()),
                None => (404, json!({ "code": 404, "reason": "NotFound", "details": { "name": name } })),
            };
        }
        let only_name = uri.query().unwrap_or_default().split('&').find_map(|pair| pair.split_once("metadata.name%3D"));
        let is_selected = |object: &Value| only_name.is_none_or(|(_, name)| object["metadata"]["name"] == name);
        let plural = segments.last().unwrap();
        let items: Vec<_> = self.objects.iter().filter(|object| is_of(object, plural) && is_selected(object)).collect();
        (200, json!({ "metadata": { "resourceVersion": "1" }, "items": items }))
    }
}

impl tower_service::Service<Request<Body>> for ApiServer {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        self.clone().answer(request).map(Ok).boxed()
    }
}

/// What the leading controller has, over such a server.
pub struct Fixture {
    pub cluster: Cluster,
    pub catalog: Catalog,
    pub pods: Arc<Pods>,
    pub workloads: Arc<Workloads>,
    writes: watch::Sender<Writes>,
}

impl Fixture {
    /// The server has the objects of `objects.json`, and `more`.
    pub async fn new(more: impl IntoIterator<Item = Value>) -> Self {
        let mut objects: Vec<Value> = serde_json::from_str(include_str!("objects.json")).unwrap();
        objects.extend(more);
        for object in &mut objects {
            object["metadata"]["resourceVersion"] = "1".into();
        }
        let writes = watch::Sender::default();
        let server = ApiServer { objects: Arc::new(objects), writes: writes.clone() };
        let cluster = Cluster::new(kube::Client::new(server, "default"));
        let catalog = Catalog::follow(Store::new(cluster.clone()));
        catalog.listed().await;

        let pods = Arc::new(Pods::follow(&cluster, &catalog, PodNamespaces::default()));
        pods.start_cells_from(cell_template());
        let workloads = Workloads::follow(&cluster, &catalog, &pods, workload_settings());
        workloads.live().await.unwrap();
        Self { cluster, catalog, pods, workloads, writes }
    }

    pub fn tenant(&self, name: &str) -> Arc<Tenant> {
        Arc::new(Tenant::of(&self.catalog.namespaces.get("", name).unwrap(), Source::Watcher))
    }

    pub fn writes(&self) -> Writes {
        self.writes.borrow().clone()
    }
}

pub fn owner() -> OwnerReference {
    owner_reference(ClusterRole::kind(), "meitner", Some("0".into()))
}

fn cell_template() -> CellTemplate {
    let size =
        CellSize { requested_millicores: 25, max_millicores: 2000, requested_bytes: 64 << 20, max_bytes: 1 << 30 };
    CellTemplate {
        images: Language::ALL.map(|language| (language, format!("runtime-{language}"))).into(),
        size,
        quota: Quota { max_millicores: 64_000, max_bytes: 64 << 30, ..Quota::default() },
        job_images: BTreeMap::new(),
        version_images: Default::default(),
        job_size: size,
        job_timeout: Duration::from_secs(600),
        job_env: BTreeMap::new(),
        sidecar_image: "platform".into(),
        pull_policy: "Always".into(),
        console: "console:8000".into(),
        base: Default::default(),
        owner: owner(),
    }
}

fn workload_settings() -> WorkloadSettings {
    WorkloadSettings {
        platform_namespace: "meitner".into(),
        idle_timeout: Duration::from_secs(120),
        hostnames: Hostnames { console_host: Some("console.example".into()), ..Hostnames::default() },
        domains: Default::default(),
        listed: Default::default(),
        connector_images: [("kafka".into(), "connector".into())].into(),
        connector_url: "http://router".into(),
        keys: Keyring::new(Key::from_secret(b"key")),
    }
}

/// Without empty lists, which the API server does not tell from absent ones.
fn canonical(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, field)| **field != json!([]));
            present.map(|(name, field)| (name.clone(), canonical(field))).collect()
        }
        other => other.clone(),
    }
}

/// `expected` is JSON.
#[track_caller]
pub fn assert_writes(writes: &Writes, expected: &str) {
    let expected: Writes = serde_json::from_str(expected).unwrap();
    assert_eq!(writes.keys().collect::<Vec<_>>(), expected.keys().collect::<Vec<_>>());
    for (request, body) in writes {
        assert_eq!(canonical(body).to_string(), canonical(&expected[request]).to_string(), "{request}");
    }
}
