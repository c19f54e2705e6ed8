//! Whether a user can work here. `meitner doctor` is the operator's, and looks deeper.

use clap::Args;
use http::StatusCode;
use k8s_openapi::api::apps::v1::Deployment;
use meitner_resources::{Function, OLDEST_MINOR, Object};
use serde::Serialize;
use serde_json::Value;

use super::version::{self, Server};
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

impl Verdict {
    fn unless_error(self, outcome: Result<String>) -> Finding {
        match outcome {
            Ok(message) => Finding { verdict: Self::Ok, message },
            Err(error) => Finding { verdict: self, message: error.to_string() },
        }
    }
}

impl Check {
    pub async fn run(self, global: &Global) -> Result<()> {
        let connection = global.connect().await?;
        let findings = match connection.cluster() {
            Some(cluster) if self.pre => vec![Verdict::Failed.unless_error(kubernetes(cluster).await)],
            None if self.pre => fail!("--pre checks a cluster; name it with --kube-context"),
            Some(cluster) => of_cluster(&connection, cluster).await,
            None => vec![versions(&connection).await, Verdict::Failed.unless_error(tenant(&connection).await)],
        };
        let shown = self.output.show(&findings, || {
            findings.iter().try_for_each(|Finding { verdict, message }| {
                let mark = match verdict {
                    Verdict::Ok => output::paint(&std::io::stdout(), output::GREEN, "√"),
                    Verdict::Warning => output::paint(&std::io::stdout(), output::YELLOW, "!"),
                    Verdict::Failed => output::paint(&std::io::stdout(), output::RED, "×"),
                };
                output::raw(format!("{mark} {}\n", output::safe(message)).as_bytes())
            })
        });
        match findings.iter().filter(|finding| finding.verdict == Verdict::Failed).count() {
            0 => shown,
            count => {
                fail!("{count} of {} checks failed; the operator learns more from `meitner doctor`", findings.len())
            }
        }
    }
}

async fn of_cluster(connection: &Connection, cluster: &Kubernetes) -> Vec<Finding> {
    let mut findings = vec![Verdict::Failed.unless_error(kubernetes(cluster).await), versions(connection).await];
    let Ok(home) = cluster.home().await else { return findings };
    match cluster.list::<Deployment>(Some(home), "app.kubernetes.io/name=meitner").await {
        Ok(roles) => findings.extend(roles.iter().map(|role| Verdict::Failed.unless_error(availability(role)))),
        Err(error) if error.has_status(StatusCode::FORBIDDEN) => {}
        Err(error) => findings.push(Verdict::Failed.unless_error(Err(error))),
    }
    // For Fission's `check`, the namespace is the platform's own. Nor need the context's be a tenant.
    if connection.namespace() != home {
        let served = async { connection.list::<Function>().await.and(connection.archives().await) }.await;
        findings.push(
            Verdict::Warning.unless_error(served.map(|_| format!("namespace {} is served", connection.namespace()))),
        );
    }
    findings
}

async fn kubernetes(cluster: &Kubernetes) -> Result<String> {
    let version: Value = cluster.send(Request::get("/version")).await?.json().await?;
    let name = version["gitVersion"].as_str().unwrap_or_default();
    if name.split('.').nth(1).and_then(|minor| minor.parse().ok()) < Some(OLDEST_MINOR) {
        fail!("{cluster} runs Kubernetes {name}; Meitner needs 1.{OLDEST_MINOR} or newer");
    }
    Ok(format!("{cluster} runs Kubernetes {name}"))
}

fn availability(role: &Deployment) -> Result<String> {
    let available = role.status.as_ref().and_then(|status| status.available_replicas).unwrap_or(0);
    let wanted = role.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1);
    let message = format!("the {} has {available} of {wanted} pods available", role.name());
    if available < wanted.max(1) { fail!("{message}") } else { Ok(message) }
}

async fn versions(connection: &Connection) -> Finding {
    match Server::ask(connection).await.map(|server| server.version) {
        Ok(version) if version != version::OWN => Finding {
            verdict: Verdict::Warning,
            message: format!("the platform is version {version}, and this program {}", version::OWN),
        },
        outcome => Verdict::Failed
            .unless_error(outcome.map(|version| format!("the platform answers, and is version {version}"))),
    }
}

async fn tenant(connection: &Connection) -> Result<String> {
    // It waits for a tenant that is new.
    connection.list::<Function>().await?;
    let status: Value = connection.api(Request::get("/ns/status")).await?.json().await?;
    let namespace = connection.namespace();
    if status["suspended"] == true {
        fail!("namespace {namespace} is suspended; ask the operator");
    } else if status["phase"] == "failed" {
        fail!("namespace {namespace} has failed: {}", status["parts"]);
    }
    Ok(format!("namespace {namespace} is served by {}", connection.server()))
}
