//! The backend that speaks to an API server, with the user's kubeconfig.
//!
//! It reaches the console through the API server's proxy, which does not say who is asking. So it proves its rights
//! by writing a Package that is named after a secret, and trades that secret for a pass to the namespace.

use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use http::{HeaderValue, Method, StatusCode};
use http_body_util::BodyExt;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::Client;
use kube::core::Status;
use meitner_api::passes::{Pass, PassRequest};
use meitner_resources::{BuildStatus, Kind, Object, Package, PackageSpec, Reference, pass};
use serde::Deserialize;
use tokio::sync::{Mutex, OnceCell};
use uuid::Uuid;

use super::console::API;
use super::exchange::{BodyStream, Request, Response, TransportError};
use super::kubeconfig;
use crate::{Error, Result, fail, text_file};

/// The chart's ClusterRole, whose annotation says where the platform is.
const CLUSTER_ROLE: &str = "meitner-cli";
const NAMESPACE_ANNOTATION: &str = "meitner.io/namespace";
/// The console's Service that takes passes.
const PASS_SERVICE: &str = "meitner-cli";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Well within the time for which the console honours it.
const PASS_REUSE: Duration = Duration::from_secs(60);

pub(crate) struct Kubernetes {
    client: Client,
    url: String,
    platform_namespace: OnceCell<String>,
    passes: Mutex<HashMap<String, (HeaderValue, Instant)>>,
}

/// The path of a kind's objects in a namespace, or in all.
pub(super) fn collection(kind: Kind, namespace: Option<&str>) -> String {
    let root = if kind.api_version.contains('/') { "apis" } else { "api" };
    let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    format!("/{root}/{}{scope}/{}", kind.api_version, kind.plural)
}

/// The API server names the object or the namespace that it misses. If it misses the kind, it names nothing.
fn names_an_object(body: Option<&Status>) -> bool {
    let details = body.and_then(|body| body.details.as_ref());
    details.is_some_and(|details| !details.name.is_empty())
}

impl Kubernetes {
    pub async fn open(context: Option<String>) -> Result<Self> {
        let mut config = kubeconfig::load(context).await?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        // Each request has its own time limit and retries. The client's would send a call twice.
        config.read_timeout = None;
        config.default_retry = false;
        let url = config.cluster_url.to_string().trim_end_matches('/').into();
        let client =
            Client::try_from(config).map_err(|error| Error::failed(format!("cannot use the kubeconfig: {error}")))?;
        Ok(Self { client, url, platform_namespace: OnceCell::new(), passes: Mutex::default() })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn send(&self, request: Request) -> Result<Response> {
        let mut answer = request.exchange(self.to_string(), |request| self.attempt(request)).await;
        // A Service behind the API server's proxy may answer 401 too, but with a body of its own.
        if let Err(Error::Http { status: StatusCode::UNAUTHORIZED, message, body: Some(_) }) = &mut answer {
            *message = format!("{self} does not accept the kubeconfig's credentials; renew them");
        }
        answer
    }

    async fn attempt(&self, request: Request) -> Result<http::Response<BodyStream>, TransportError> {
        let Request { method, path, headers, body, .. } = request;
        let mut request = http::Request::builder().method(method).uri(path).body(body.into())?;
        *request.headers_mut() = headers;
        let response = self.client.send(request).await.map_err(|error| TransportError::ClusterRequest(error.into()))?;
        Ok(response
            .map(|body| body.into_data_stream().map_err(|error| TransportError::ClusterBody(error.into())).boxed()))
    }

    /// In one namespace or in all, with the labels that `selector` asks for.
    pub async fn list<T: Object>(&self, namespace: Option<&str>, selector: &str) -> Result<Vec<T>> {
        #[derive(Deserialize)]
        struct List<T> {
            items: Vec<T>,
        }
        let request = Request::get(collection(T::kind(), namespace));
        let request = request.query("labelSelector", (!selector.is_empty()).then_some(selector));
        Ok(self.send_about(T::kind(), request).await?.json::<List<T>>().await?.items)
    }

    /// Tells a kind that is missing from an object or a namespace that is.
    pub async fn send_about(&self, kind: Kind, request: Request) -> Result<Response> {
        match self.send(request).await {
            Err(Error::Http { status: StatusCode::NOT_FOUND, body, .. }) if !names_an_object(body.as_deref()) => {
                Err(Error::UnknownKind { server: self.to_string(), kind: kind.name })
            }
            answer => answer,
        }
    }

    /// The last lines of a pod's first container, each after its time.
    pub async fn log(&self, pod: &Pod, lines: u32) -> Result<String> {
        let container = pod.spec.as_ref().and_then(|spec| spec.containers.first());
        let request = Request::get(format!("{}/{}/log", collection(Pod::kind(), Some(pod.namespace())), pod.name()))
            .query("container", container.map(|container| &container.name))
            .query("timestamps", Some(true))
            .query("tailLines", Some(lines));
        let log = self.send(request).await?.bytes().await?;
        Ok(text_file::decode(&log))
    }

    /// The namespace that the platform is installed in.
    pub async fn platform_namespace(&self) -> Result<&str> {
        let find = async || {
            let path = format!("{}/{CLUSTER_ROLE}", collection(ClusterRole::kind(), None));
            let role: ClusterRole = match self.send(Request::get(path)).await {
                Err(Error::Http { status: StatusCode::NOT_FOUND | StatusCode::FORBIDDEN, message, .. }) => fail!(
                    "cannot find Meitner in {self} ({message}); its chart must be installed, with you in `cli.groups`"
                ),
                answer => answer?.json().await?,
            };
            Ok(role.annotation(NAMESPACE_ANNOTATION).unwrap_or_default().to_owned())
        };
        self.platform_namespace.get_or_try_init(find).await.map(String::as_str)
    }

    /// Asks one of the platform's Services, through the API server's proxy.
    pub async fn send_to_service(&self, service: &str, request: Request) -> Result<Response> {
        let namespace = self.platform_namespace().await?;
        let path = format!("/api/v1/namespaces/{namespace}/services/{service}/proxy{}", request.path);
        self.send(Request { path, ..request }).await
    }

    async fn send_to_pass_service(&self, request: Request) -> Result<Response> {
        self.send_to_service(PASS_SERVICE, Request { path: format!("{API}{}", request.path), ..request }).await
    }

    pub async fn send_to_console(&self, namespace: &str, mut request: Request) -> Result<Response> {
        if request.path != "/version" {
            request.headers.insert(pass::HEADER, self.pass(namespace).await?);
        }
        self.send_to_pass_service(request).await
    }

    async fn pass(&self, namespace: &str) -> Result<HeaderValue> {
        let mut passes = self.passes.lock().await;
        if let Some((pass, issued)) = passes.get(namespace)
            && issued.elapsed() < PASS_REUSE
        {
            return Ok(pass.clone());
        }
        let pass = self.request_pass(namespace).await?;
        passes.insert(namespace.into(), (pass.clone(), Instant::now()));
        Ok(pass)
    }

    async fn request_pass(&self, namespace: &str) -> Result<HeaderValue> {
        self.platform_namespace().await?;
        let secret = Uuid::new_v4().simple().to_string();
        let name = pass::proof_name(&secret);
        let environment = Reference { name: "none".into(), namespace: namespace.into() };
        let mut proof = Package::new(namespace, &name, PackageSpec { environment, ..PackageSpec::default() });
        proof.set_status(BuildStatus::None, None, jiff::Timestamp::now());
        let packages = collection(Package::kind(), Some(namespace));
        let trade = Request::new(Method::POST, "/passes").json(&PassRequest { namespace: namespace.into(), secret })?;

        if let Err(error) = self.send(Request::new(Method::POST, &packages).json(&proof)?).await {
            fail!("archives, data, calls and logs are for those who can create a Package in {namespace}: {error}");
        }
        let issued = self.send_to_pass_service(trade).await;
        // One that is left behind opens nothing without the secret.
        let _ = self.send(Request::new(Method::DELETE, format!("{packages}/{name}"))).await;
        let Pass { pass } = issued?.json().await?;
        pass.try_into().map_err(Error::failed)
    }
}

impl fmt::Display for Kubernetes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the cluster at {}", self.url)
    }
}
