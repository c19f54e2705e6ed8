//! The way to a platform: a kubeconfig, or the console's API. Commands do not know which they have.
//!
//! The two differ in where objects are read and written, and in how the console is reached. Archives, calls and logs
//! are the console's either way.

mod admin_port;
mod archives;
mod calls;
mod cells;
mod console;
pub mod credentials;
mod exchange;
mod kubeconfig;
mod kubernetes;
mod logs;
mod objects;
mod secrets;
pub mod volumes;

use std::sync::Arc;

pub(crate) use admin_port::AdminPort;
pub use archives::Part;
pub use calls::{Call, Mode, body_of};
pub use cells::Cell;
pub use console::send_to;
pub(crate) use console::{API, Console, is_loopback};
use credentials::Credentials;
pub use exchange::{Request, Response};
use k8s_openapi::api::core::v1::Service;
pub(crate) use kubernetes::Kubernetes;
pub use logs::{Follower, LogQuery};
use meitner_api::about::Version;
use meitner_resources::rules;
pub use objects::noun;
pub use secrets::SecretValues;

use crate::{Global, Result, fail, output};

/// One namespace of a platform. It is cheap to clone.
#[derive(Clone)]
pub struct Connection {
    backend: Arc<Backend>,
    namespace: String,
}

enum Backend {
    Console(Console),
    Kubernetes(Box<Kubernetes>),
}

/// Where a project says that it goes.
#[derive(Clone, Default)]
pub struct Destination {
    /// Of a console.
    pub url: Option<String>,
    pub tenant: Option<String>,
}

impl Connection {
    /// The first that applies: `--kube-context`, `--profile`, `MEITNER_URL`, a saved login, the kubeconfig.
    pub async fn open(global: &Global, destination: &Destination) -> Result<Self> {
        let tenant = global.tenant().or(destination.tenant.clone());
        let credentials = match &global.kube_context {
            Some(_) if destination.url.is_some() => {
                fail!("the environment names a console, so leave --kube-context out")
            }
            Some(_) => None,
            None => Credentials::find(global.profile().as_deref(), destination.url.as_deref())?,
        };
        let own = match credentials {
            Some(credentials) => {
                Self::to_console(Credentials { tenant: tenant.or(credentials.tenant.clone()), ..credentials }).await?
            }
            None => {
                let cluster = Kubernetes::open(global.kube_context.clone()).await?;
                let default = Self {
                    namespace: cluster.default_namespace().into(),
                    backend: Backend::Kubernetes(cluster.into()).into(),
                };
                default.in_namespace(&tenant.unwrap_or_default())?
            }
        };
        let connection = own.in_namespace(&global.namespace()?.unwrap_or_default())?;
        output::trace(format_args!("using namespace {} of {}", connection.namespace, connection.server()));
        Ok(connection)
    }

    /// Signs in, which makes the tenant if it is new.
    pub async fn to_console(credentials: Credentials) -> Result<Self> {
        let tenant = credentials.tenant.clone();
        let mut console = Console::new(credentials)?;
        if let Some(tenant) = tenant {
            console.choose(&tenant).await?;
        }
        Ok(Self { namespace: console.namespace().await?, backend: Backend::Console(console).into() })
    }

    /// For what only a console's tenants have. `what` starts the error, as in "API tokens are".
    pub fn needs_console(self, what: &str) -> Result<Self> {
        if self.console_url().is_none() {
            fail!("{what} a console's; run `meitner login URL`");
        }
        Ok(self)
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The same connection for another namespace; an empty name means this one. A token opens only its own, for which
    /// `default` stands as well, because Fission's scripts and spec files are full of it.
    pub fn in_namespace(&self, name: &str) -> Result<Self> {
        let is_console = self.console_url().is_some();
        if name.is_empty() || name == self.namespace || (is_console && name == "default") {
            return Ok(self.clone());
        }
        if is_console {
            fail!(
                "the token for {} opens only the namespace {}, not {name}; leave the namespace out, or use a kubeconfig with --kube-context",
                self.server(),
                self.namespace
            );
        }
        rules::label("the namespace", name)?;
        Ok(Self { backend: self.backend.clone(), namespace: name.into() })
    }

    /// With no slash at its end. `None` through a kubeconfig.
    pub fn console_url(&self) -> Option<&str> {
        match &*self.backend {
            Backend::Console(console) => Some(console.url()),
            Backend::Kubernetes(_) => None,
        }
    }

    /// For what only a cluster has. `None` through a console.
    pub(crate) fn cluster(&self) -> Option<&Kubernetes> {
        match &*self.backend {
            Backend::Console(_) => None,
            Backend::Kubernetes(cluster) => Some(cluster),
        }
    }

    /// Names the other end, for messages.
    pub fn server(&self) -> String {
        match &*self.backend {
            Backend::Console(console) => console.to_string(),
            Backend::Kubernetes(cluster) => cluster.to_string(),
        }
    }

    /// Where one of the platform's Services is: at its load balancer, if there is one and the user may see it, or else
    /// inside the cluster.
    pub async fn service_url(&self, name: &str) -> Result<String> {
        let Backend::Kubernetes(cluster) = &*self.backend else { fail!("{} has no Services", self.server()) };
        let platform = self.in_namespace(cluster.platform_namespace().await?)?;
        if let Ok(service) = platform.get(name).await
            && let Some(host) = load_balancer_host(service)
        {
            return Ok(format!("http://{host}"));
        }
        output::note("This address is the one inside the cluster; FISSION_ROUTER_URL can name the router's own");
        Ok(format!("http://{name}.{}", platform.namespace))
    }

    /// The platform's version, and the time by its clock.
    pub async fn version(&self) -> Result<Version> {
        self.api(Request::get("/version")).await?.json().await
    }

    /// Asks for a path under `/console/api`. A kubeconfig opens only those for code, data, calls, logs and the version.
    pub async fn api(&self, request: Request) -> Result<Response> {
        match &*self.backend {
            Backend::Console(console) => console.send(request).await,
            Backend::Kubernetes(cluster) => cluster.send_to_console(&self.namespace, request).await,
        }
    }
}

/// Its name, or else its IPv4 address.
fn load_balancer_host(service: Service) -> Option<String> {
    let ingresses = service.status?.load_balancer?.ingress?;
    let ingress = ingresses.into_iter().next()?;
    ingress.hostname.or(ingress.ip.filter(|ip| !ip.contains(':')))
}
