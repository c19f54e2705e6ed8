//! Asynchronous calls, and the dead letters among them.

use clap::{ArgGroup, Args, Subcommand};
use http::Method;
use meitner_api::invocations::{self, Count, Invocation};

use super::common::{cells, text};
use crate::connection::Request;
use crate::output::{self, Output};
use crate::{Global, Result, examples};

const COLUMNS: [&str; 6] = ["ID", "FUNCTION", "STATE", "ATTEMPTS", "ACCEPTED", "REASON"];

#[derive(Subcommand)]
pub enum Command {
    /// List asynchronous calls, the latest first
    #[command(after_help = examples!["invocation list --function mail --state queued"])]
    List {
        /// Only those in this state
        #[arg(long, value_parser = ["queued", "running", "succeeded", "failed"])]
        state: Option<String>,
        #[command(flatten)]
        page: Page,
    },
    /// Show one, with its result
    #[command(after_help = examples!["invocation get --id 5c1f0d8e6b7a49c2a3e4f5061728394a"])]
    Get(One),
}

#[derive(Subcommand)]
pub enum DeadLetters {
    /// List dead letters, the latest first
    #[command(after_help = examples!["fn dlq list --function mail"])]
    List(Page),
    /// Show one, with its request and its last result
    #[command(after_help = examples!["fn dlq show --id 5c1f0d8e6b7a49c2a3e4f5061728394a"])]
    Show(One),
    /// Queue dead letters again, as if they were new
    #[command(after_help = examples!["fn dlq redrive --function mail"])]
    Redrive(Selection),
    /// Drop dead letters
    #[command(after_help = examples!["fn dlq purge --all"])]
    Purge(Selection),
}

#[derive(Args)]
pub struct Page {
    /// Only this function's
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// How many, up to 1000
    #[arg(long, value_name = "COUNT", default_value_t = 100)]
    limit: u32,
    /// Go on where an earlier list ended
    #[arg(long, value_name = "ID")]
    before: Option<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
pub struct One {
    /// The id that the call was answered with
    #[arg(long, value_parser = id)]
    id: String,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
#[command(group = ArgGroup::new("which").required(true).args(["id", "function", "all"]))]
pub struct Selection {
    /// This one
    #[arg(long, value_parser = id)]
    id: Option<String>,
    /// All of this function's
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// All in the namespace
    #[arg(long)]
    all: bool,
}

fn id(text: &str) -> Result<String, &'static str> {
    let is_id = text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id.then(|| text.to_ascii_lowercase()).ok_or("an id has 32 hex digits")
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::List { state, page } => page.show(global, Request::get("/invocations").query("state", state)).await,
            Self::Get(one) => one.show(global).await,
        }
    }
}

impl DeadLetters {
    pub async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::List(page) => page.show(global, Request::get("/dead-letters")).await,
            Self::Show(one) => one.show(global).await,
            Self::Redrive(selection) => selection.send(global, "redrive", "queued again").await,
            Self::Purge(selection) => selection.send(global, "purge", "dropped").await,
        }
    }
}

impl Page {
    async fn show(self, global: &Global, request: Request) -> Result<()> {
        let request =
            request.query("function", self.function).query("before", self.before).query("limit", Some(self.limit));
        let connection = global.connect().await?;
        let calls: Vec<Invocation> = connection.api(request).await?.json().await?;
        self.output.show(&output::sorted(&calls)?, || output::table(&COLUMNS, calls.iter().map(row)))
    }
}

fn row(call: &Invocation) -> Vec<String> {
    let state = output::variant_name(call.state);
    cells![call.id, call.function, state, call.attempts, call.accepted_at, text(&call.reason)]
}

impl One {
    async fn show(self, global: &Global) -> Result<()> {
        let request = Request::get(format!("/invocations/{}", self.id));
        let connection = global.connect().await?;
        let call: Invocation = connection.api(request).await?.json().await?;
        let call = output::sorted(&call)?;
        self.output.show(&call, || output::line(output::yaml(&call)?.trim_end()))
    }
}

impl Selection {
    async fn send(self, global: &Global, action: &str, done: &str) -> Result<()> {
        let request = Request::new(Method::POST, format!("/dead-letters/{action}"));
        let request = request.json(&invocations::DeadLetters { id: self.id, function: self.function })?;
        let connection = global.connect().await?;
        let Count { count } = connection.api(request).await?.json().await?;
        output::done(format_args!("{count} dead letter{} {done}", if count == 1 { "" } else { "s" }));
        Ok(())
    }
}
