//! `meitner tenant`: a client of the operator's API.

mod limits;
mod server;
mod usage;
mod views;

use std::io::{self, IsTerminal};

use clap::{Args, Subcommand};
use http::Method;
use limits::Limits;
use meitner_archives::Uuid;
use meitner_cli::output::{self, Output};
use meitner_cli::{Error, Result, fail};
use meitner_console::{CreatedTenant, TenantDetails, TenantSummary, Unaccounted};
use meitner_ledger::{Action, Bar};
use serde::de::IgnoredAny;
use serde_json::json;
use server::{Server, Whereabouts};

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    whereabouts: Whereabouts,
}

#[derive(Args)]
struct Named {
    /// The tenant's namespace, or its subject
    tenant: String,
}

#[derive(Subcommand)]
enum Command {
    /// List all tenants
    #[command(after_help = "Examples:\n  meitner tenant list\n  meitner tenant list --cluster -o json")]
    List(Output),
    /// Show a tenant's state, and its quotas with their use
    #[command(after_help = "Example:\n  meitner tenant describe team@example.com")]
    Describe {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        output: Output,
    },
    /// Make a tenant and print its first API token. For a tenant that exists, print another
    #[command(after_help = "Examples:\n  TOKEN=$(meitner tenant create team@example.com)\n  \
        meitner tenant create team@example.com --cluster --realm prod")]
    Create {
        /// Any text that names the tenant. It decides the namespace, as a JWT's `sub` does
        subject: String,
        /// Let the JWTs of this realm that have this `sub` sign in as well
        #[arg(long)]
        realm: Option<String>,
    },
    /// Show a tenant's quotas, or set some for it alone. The value `default` takes a setting back
    #[command(after_help = "Examples:\n  meitner tenant quota team@example.com --functions 100 --storage 5Gi\n  \
        meitner tenant quota team@example.com --functions default")]
    Quota {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        limits: Limits,
    },
    /// Refuse a tenant's calls and changes, and stop all that it runs. Nothing is deleted
    #[command(after_help = "Example:\n  meitner tenant suspend team@example.com")]
    Suspend(Named),
    /// End a suspension
    #[command(after_help = "Example:\n  meitner tenant resume team@example.com")]
    Resume(Named),
    /// Delete a tenant with all but its usage records, and bar it from coming back
    #[command(after_help = "Example:\n  meitner tenant delete team@example.com --yes")]
    Delete {
        #[command(flatten)]
        named: Named,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// List the deleted tenants that are barred
    #[command(after_help = "Example:\n  meitner tenant bars")]
    Bars(Output),
    /// Let a deleted tenant begin again, with nothing
    #[command(after_help = "Example:\n  meitner tenant unbar team@example.com")]
    Unbar(Named),
    /// List the data that is set aside, because its namespace or its objects are missing
    #[command(after_help = "Example:\n  meitner tenant aside")]
    Aside(Output),
    /// Have the next pruning delete what is set aside of one tenant
    #[command(after_help = "Example:\n  meitner tenant discard 6f1c2a9e-0b7d-4c3e-9a55-d2e8f0417b63")]
    Discard {
        /// As `meitner tenant aside` shows it
        uid: String,
    },
    /// Export the usage of all tenants, deleted ones too
    #[command(after_help = "Examples:\n  meitner tenant usage --tenant team@example.com\n  \
        meitner tenant usage --from 2026-11-01 --to 2026-12-01 --period month -o csv")]
    Usage(usage::Options),
    /// List what operators have done, the latest first
    #[command(after_help = "Example:\n  meitner tenant actions")]
    Actions(Output),
    /// Print the operator's token, for the API and the page on the admin port
    #[command(after_help = "Example:\n  meitner tenant operator-token --cluster")]
    OperatorToken,
}

pub async fn run(Options { command, whereabouts }: Options) -> anyhow::Result<()> {
    match command.run(&whereabouts.find().await?).await {
        Ok(()) | Err(Error::Closed) => Ok(()),
        Err(error) => anyhow::bail!("{}", output::safe(&error.to_string())),
    }
}

impl Command {
    async fn run(self, server: &Server) -> Result<()> {
        let path =
            async |Named { tenant }: &Named| Ok::<_, Error>(format!("tenants/{}", server.resolve(tenant).await?));
        match self {
            Self::List(output) => {
                let tenants: Vec<TenantSummary> = server.get("tenants").await?;
                output.show(&tenants, || views::tenants(&tenants))
            }
            Self::Describe { named, output } => {
                let tenant: TenantDetails = server.get(&path(&named).await?).await?;
                output.show(&tenant, || views::details(&tenant))
            }
            Self::Create { subject, realm } => create(server, subject, realm).await,
            Self::Quota { named, output, limits: Limits(limits) } => {
                let path = path(&named).await?;
                let tenant: TenantDetails = match limits.is_empty() {
                    true => server.get(&path).await?,
                    false => server.send(Method::PATCH, &format!("{path}/quotas"), Some(json!(limits))).await?,
                };
                output.show(&tenant.quotas, || views::quotas(&tenant))
            }
            Self::Suspend(named) => act(server, &format!("{}/suspend", path(&named).await?), "suspended").await,
            Self::Resume(named) => act(server, &format!("{}/resume", path(&named).await?), "resumed").await,
            Self::Delete { named, yes } => delete(server, &path(&named).await?, yes).await,
            Self::Bars(output) => {
                let bars: Vec<Bar> = server.get("bars").await?;
                output.show(&bars, || views::bars(&bars))
            }
            Self::Unbar(Named { tenant }) => {
                let namespace = server.resolve(&tenant).await?;
                server.send::<IgnoredAny>(Method::DELETE, &format!("bars/{namespace}"), None).await?;
                output::line(format_args!("{namespace} is no longer barred"))
            }
            Self::Aside(output) => {
                let data: Vec<Unaccounted> = server.get("set-aside").await?;
                output.show(&data, || views::set_aside(&data))
            }
            Self::Discard { uid } => {
                if Uuid::parse(&uid).is_none() {
                    fail!("{uid:.64?} is not a UID; `meitner tenant aside` shows them");
                }
                let data: Unaccounted = server.send(Method::DELETE, &format!("set-aside/{uid}"), None).await?;
                output::line(format_args!("the next pruning deletes what is set aside of {uid}: {}", data.what()))
            }
            Self::Usage(options) => options.run(server).await,
            Self::Actions(output) => {
                let actions: Vec<Action> = server.get("actions").await?;
                output.show(&actions, || views::actions(&actions))
            }
            Self::OperatorToken => output::line(&server.token),
        }
    }
}

async fn create(server: &Server, subject: String, realm: Option<String>) -> Result<()> {
    let body = json!({ "subject": subject, "realm": realm });
    let CreatedTenant { namespace, prefix, token, created } = server.send(Method::POST, "tenants", Some(body)).await?;
    let news = if created { "Made" } else { "Found" };
    output::note(format_args!(
        "{news} the tenant {namespace}, with the prefix {prefix}. This token is shown only once:"
    ));
    output::line(token)
}

async fn act(server: &Server, path: &str, done: &str) -> Result<()> {
    let tenant: TenantSummary = server.send(Method::POST, path, None).await?;
    output::line(format_args!("tenant {} {done}", views::title(&tenant)))
}

async fn delete(server: &Server, path: &str, is_confirmed: bool) -> Result<()> {
    let tenant: TenantSummary = server.get(path).await?;
    if !is_confirmed {
        confirm(&tenant)?;
    }
    server.send::<IgnoredAny>(Method::DELETE, path, None).await?;
    let (title, namespace) = (views::title(&tenant), &tenant.namespace);
    output::line(format_args!("tenant {title} deleted; it is barred until `meitner tenant unbar {namespace}`"))
}

fn confirm(tenant: &TenantSummary) -> Result<()> {
    if !io::stdin().is_terminal() {
        fail!("deleting {} cannot be undone, and there is no terminal to ask on; add --yes", tenant.namespace);
    }
    let rest = match tenant.prefix {
        Some(_) => "secrets, tokens and logs",
        None => "and logs. Its namespace stays, with all that is not Fission's",
    };
    let (title, functions) = (views::title(tenant), tenant.functions);
    output::note(format_args!(
        "This deletes {title} for good: its functions ({functions}), code, triggers, {rest}.\nType its namespace to go on:"
    ));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).map_err(Error::file("read", "standard input"))?;
    if answer.trim() != tenant.namespace {
        fail!("that is not {}, so nothing was deleted", tenant.namespace);
    }
    Ok(())
}
