//! The side that speaks to an API server, with the user's kubeconfig.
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
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use meitner_resources::{BuildStatus, Kind, Object, Package, PackageSpec, Reference, pass};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Mutex, OnceCell};
use uuid::Uuid;

use super::console::API;
use super::exchange::{Pieces, Request, Response};
use crate::error::root_cause;
use crate::global::variable;
use crate::{Error, Result, fail};

/// The chart's ClusterRole, whose annotation says where the platform is, and its Service that takes passes.
const ENTRANCE: &str = "meitner-cli";
const HOME: &str = "meitner.io/namespace";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Well within the time for which the console honours it.
const PASS_REUSE: Duration = Duration::from_secs(60);

pub(crate) struct Kubernetes {
    client: Client,
    url: String,
    home: OnceCell<String>,
    passes: Mutex<HashMap<String, (HeaderValue, Instant)>>,
}

/// The path of a kind's objects in a namespace, or in all.
pub(super) fn collection(kind: Kind, namespace: Option<&str>) -> String {
    let root = if kind.api_version.contains('/') { "apis" } else { "api" };
    let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    format!("/{root}/{}{scope}/{}", kind.api_version, kind.plural)
}

async fn configure(context: Option<String>) -> Result<Config> {
    let kubeconfig = match Kubeconfig::read() {
        Ok(kubeconfig) => kubeconfig,
        // The parser's own message quotes the file, and so perhaps a token.
        Err(KubeconfigError::Parse(error)) => {
            let place = error.location().map(|place| format!(", at line {}", place.line())).unwrap_or_default();
            fail!(
                "the kubeconfig is not valid YAML, or not a kubeconfig{place}; mend it, or set KUBECONFIG to another"
            );
        }
        Err(error) => {
            // One that was named and is missing must not give way to the pod's own cluster.
            let is_usual = context.is_none() && variable("KUBECONFIG").is_none();
            return Config::incluster().ok().filter(|_| is_usual).ok_or_else(|| {
                let problem = if context.is_some() { "there is" } else { "not logged in, and there is" };
                Error::failed(format!(
                    "{problem} no kubeconfig ({error}); \
                     run `meitner login URL`, set MEITNER_URL and MEITNER_TOKEN, or set KUBECONFIG"
                ))
            });
        }
    };
    let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions { context, ..Default::default() }).await;
    config.map_err(|error| {
        Error::failed(format!("cannot use the kubeconfig: {error}; choose a context with --kube-context"))
    })
}

impl Kubernetes {
    pub async fn open(context: Option<String>) -> Result<Self> {
        let mut config = configure(context).await?;
        // Each request has its own time limit and retries. The client's would send a call twice.
        (config.connect_timeout, config.read_timeout, config.default_retry) = (Some(CONNECT_TIMEOUT), None, false);
        let url = config.cluster_url.to_string().trim_end_matches('/').into();
        let client =
            Client::try_from(config).map_err(|error| Error::failed(format!("cannot use the kubeconfig: {error}")))?;
        Ok(Self { client, url, home: OnceCell::new(), passes: Mutex::default() })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn send(&self, request: Request) -> Result<Response> {
        request.exchange(self.to_string(), |request| self.attempt(request)).await.map_err(|error| match error {
            Error::Refused { status: status @ StatusCode::UNAUTHORIZED, code, message }
                if message == "Unauthorized" =>
            {
                Error::Refused {
                    status,
                    code,
                    message: format!("{self} does not accept the kubeconfig's credentials; renew them"),
                }
            }
            other => other,
        })
    }

    async fn attempt(
        &self,
        Request { method, path, headers, body, .. }: Request,
    ) -> Result<http::Response<Pieces>, String> {
        let mut request =
            http::Request::builder().method(method).uri(path).body(body.into()).map_err(|it| it.to_string())?;
        *request.headers_mut() = headers;
        let advice = "check the kubeconfig, or use a console with `meitner login URL`";
        let response = self.client.send(request).await.map_err(|error| format!("{}; {advice}", root_cause(&error)))?;
        Ok(response.map(|body| body.into_data_stream().map_err(|error| root_cause(&error)).boxed()))
    }

    /// In one namespace or in all, with the labels that `selector` asks for.
    pub async fn list<T: Object>(&self, namespace: Option<&str>, selector: &str) -> Result<Vec<T>> {
        #[derive(Deserialize)]
        struct List<T> {
            items: Vec<T>,
        }
        let request = Request::get(collection(T::kind(), namespace));
        let request = request.query("labelSelector", Some(selector).filter(|it| !it.is_empty()));
        Ok(self.send_about(T::kind(), request).await?.json::<List<T>>().await?.items)
    }

    /// Tells a kind that is missing from an object or a namespace that is, whose name the API server quotes.
    pub async fn send_about(&self, kind: Kind, request: Request) -> Result<Response> {
        match self.send(request).await {
            Err(Error::Refused { status: StatusCode::NOT_FOUND, message, .. }) if !message.contains('"') => {
                fail!(
                    "{self} does not know the kind {}; install Meitner's chart, or choose another --kube-context",
                    kind.name
                )
            }
            answer => answer,
        }
    }

    /// The last lines of a pod's first container, each after its time.
    pub async fn log(&self, pod: &Pod, lines: u32) -> Result<String> {
        let request = Request::get(format!("{}/{}/log", collection(Pod::kind(), Some(pod.namespace())), pod.name()))
            .query("container", pod.spec.as_ref().and_then(|spec| Some(&spec.containers.first()?.name)))
            .query("timestamps", Some(true))
            .query("tailLines", Some(lines));
        Ok(String::from_utf8_lossy(&self.send(request).await?.bytes().await?).into())
    }

    /// The namespace that the platform is installed in.
    pub async fn home(&self) -> Result<&str> {
        let find = async || {
            let path = format!("{}/{ENTRANCE}", collection(ClusterRole::kind(), None));
            let role: ClusterRole = match self.send(Request::get(path)).await {
                Err(Error::Refused { status: StatusCode::NOT_FOUND | StatusCode::FORBIDDEN, message, .. }) => fail!(
                    "cannot find Meitner in {self} ({message}); its chart must be installed, with you in `cli.groups`"
                ),
                answer => answer?.json().await?,
            };
            Ok(role.annotation(HOME).unwrap_or_default().to_owned())
        };
        self.home.get_or_try_init(find).await.map(String::as_str)
    }

    /// Asks one of the platform's Services, through the API server's proxy.
    pub async fn send_to_service(&self, service: &str, request: Request) -> Result<Response> {
        let path = format!("/api/v1/namespaces/{}/services/{service}/proxy{}", self.home().await?, request.path);
        self.send(Request { path, ..request }).await
    }

    async fn send_to_entrance(&self, request: Request) -> Result<Response> {
        self.send_to_service(ENTRANCE, Request { path: format!("{API}{}", request.path), ..request }).await
    }

    pub async fn send_to_console(&self, namespace: &str, mut request: Request) -> Result<Response> {
        if request.path != "/version" {
            request.headers.insert(pass::HEADER, self.pass(namespace).await?);
        }
        self.send_to_entrance(request).await
    }

    async fn pass(&self, namespace: &str) -> Result<HeaderValue> {
        let mut passes = self.passes.lock().await;
        if let Some((pass, _)) = passes.get(namespace).filter(|(_, issued)| issued.elapsed() < PASS_REUSE) {
            return Ok(pass.clone());
        }
        let pass = self.earn_pass(namespace).await?;
        passes.insert(namespace.into(), (pass.clone(), Instant::now()));
        Ok(pass)
    }

    async fn earn_pass(&self, namespace: &str) -> Result<HeaderValue> {
        #[derive(Deserialize)]
        struct Issued {
            pass: String,
        }
        self.home().await?;
        let secret = Uuid::new_v4().simple().to_string();
        let name = pass::proof_name(&secret);
        let environment = Reference { name: "none".into(), namespace: namespace.into() };
        let mut proof = Package::new(namespace, &name, PackageSpec { environment, ..PackageSpec::default() });
        proof.set_status(BuildStatus::None, None, jiff::Timestamp::now());
        let packages = collection(Package::kind(), Some(namespace));
        let trade = Request::new(Method::POST, "/passes").json(&json!({ "namespace": namespace, "secret": secret }))?;

        if let Err(error) = self.send(Request::new(Method::POST, &packages).json(&proof)?).await {
            fail!("archives, calls and logs are for those who can create a Package in {namespace}: {error}");
        }
        let issued = self.send_to_entrance(trade).await;
        // One that is left behind opens nothing without the secret.
        let _ = self.send(Request::new(Method::DELETE, format!("{packages}/{name}"))).await;
        issued?.json::<Issued>().await?.pass.try_into().map_err(Error::failed)
    }
}

impl fmt::Display for Kubernetes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the cluster at {}", self.url)
    }
}
