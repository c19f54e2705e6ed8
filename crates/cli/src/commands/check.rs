//! Whether a user can work here. `meitner doctor` is the operator's, and looks deeper.

use clap::Args;
use http::StatusCode;
use k8s_openapi::api::apps::v1::Deployment;
use meitner_api::session::Status;
use meitner_resources::{Function, OLDEST_MINOR, Object};
use meitner_tenancy::Phase;
use serde::{Deserialize, Serialize};

use super::version;
use crate::connection::{Connection, Kubernetes, Request};
use crate::output::{self, Output};
use crate::{Global, Result, fail};

#[derive(Args)]
pub struct Check {
    /// Only check that the cluster's Kubernetes is new enough, before an install
    #[arg(long)]
    pre: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Finding {
    verdict: Verdict,
    message: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    Warning,
    Failed,
}

impl Finding {
    /// An error fails the check.
    fn required(outcome: Result<String>) -> Self {
        Self::of(outcome, Verdict::Failed)
    }

    fn of(outcome: Result<String>, on_error: Verdict) -> Self {
        match outcome {
            Ok(message) => Self { verdict: Verdict::Ok, message },
            Err(error) => Self { verdict: on_error, message: error.to_string() },
        }
    }

    fn print(&self) -> Result<()> {
        let (style, symbol) = match self.verdict {
            Verdict::Ok => (output::GREEN, "√"),
            Verdict::Warning => (output::YELLOW, "!"),
            Verdict::Failed => (output::RED, "×"),
        };
        let symbol = output::paint(&std::io::stdout(), style, symbol);
        output::raw(format!("{symbol} {}\n", output::safe(&self.message)).as_bytes())
    }
}

impl Check {
    pub async fn run(self, global: &Global) -> Result<()> {
        let connection = global.connect().await?;
        let findings = match connection.cluster() {
            Some(cluster) if self.pre => vec![Finding::required(kubernetes(cluster).await)],
            None if self.pre => fail!("--pre checks a cluster; name it with --kube-context"),
            Some(cluster) => of_cluster(&connection, cluster).await,
            None => vec![versions(&connection).await, Finding::required(tenant(&connection).await)],
        };
        let shown = self.output.show(&findings, || findings.iter().try_for_each(Finding::print));
        let failed = findings.iter().filter(|finding| finding.verdict == Verdict::Failed).count();
        if failed > 0 {
            fail!("{failed} of {} checks failed; the operator learns more from `meitner doctor`", findings.len());
        }
        shown
    }
}

async fn of_cluster(connection: &Connection, cluster: &Kubernetes) -> Vec<Finding> {
    let mut findings = vec![Finding::required(kubernetes(cluster).await), versions(connection).await];
    let Ok(platform_namespace) = cluster.platform_namespace().await else { return findings };
    match cluster.list::<Deployment>(Some(platform_namespace), "app.kubernetes.io/name=meitner").await {
        Ok(roles) => findings.extend(roles.iter().map(|role| Finding::required(availability(role)))),
        Err(error) if error.has_status(StatusCode::FORBIDDEN) => {}
        Err(error) => findings.push(Finding::required(Err(error))),
    }
    // For Fission's `check`, the namespace is the platform's own. Nor need the context's be a tenant.
    if connection.namespace() != platform_namespace {
        findings.push(Finding::of(served(connection).await, Verdict::Warning));
    }
    findings
}

async fn served(connection: &Connection) -> Result<String> {
    connection.list::<Function>().await?;
    connection.archives().await?;
    Ok(format!("namespace {} is served", connection.namespace()))
}

async fn kubernetes(cluster: &Kubernetes) -> Result<String> {
    #[derive(Deserialize)]
    struct Version {
        #[serde(default, rename = "gitVersion")]
        name: String,
    }
    let Version { name } = cluster.send(Request::get("/version")).await?.json().await?;
    let minor = name.split('.').nth(1).and_then(|minor| minor.parse().ok());
    if minor < Some(OLDEST_MINOR) {
        fail!("{cluster} runs Kubernetes {name}; Meitner needs 1.{OLDEST_MINOR} or newer");
    }
    Ok(format!("{cluster} runs Kubernetes {name}"))
}

fn availability(role: &Deployment) -> Result<String> {
    let available = role.status.as_ref().and_then(|status| status.available_replicas).unwrap_or(0);
    let wanted = role.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1);
    let message = format!("the {} has {available} of {wanted} pods available", role.name());
    if available < wanted.max(1) {
        fail!("{message}");
    }
    Ok(message)
}

async fn versions(connection: &Connection) -> Finding {
    let version = match connection.version().await {
        Ok(server) => server.version,
        Err(error) => return Finding::required(Err(error)),
    };
    if version == version::OWN {
        Finding { verdict: Verdict::Ok, message: format!("the platform answers, and is version {version}") }
    } else {
        let message = format!("the platform is version {version}, and this program {}", version::OWN);
        Finding { verdict: Verdict::Warning, message }
    }
}

async fn tenant(connection: &Connection) -> Result<String> {
    // It waits for a tenant that is new.
    connection.list::<Function>().await?;
    let status: Status = connection.api(Request::get("/ns/status")).await?.json().await?;
    let namespace = connection.namespace();
    if status.suspended {
        fail!("namespace {namespace} is suspended; ask the operator");
    }
    if status.phase == Phase::Failed {
        fail!("namespace {namespace} has failed: {}", output::sorted(&status.parts)?);
    }
    Ok(format!("namespace {namespace} is served by {}", connection.server()))
}
