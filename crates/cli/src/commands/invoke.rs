use std::path::Path;

use clap::Args;
use http::Method;
use serde::de::IgnoredAny;

use super::flags::header;
use crate::connection::{Call, Mode, body_of};
use crate::output::Output;
use crate::{Global, Result, fail, output, pack};

#[derive(Args)]
pub struct Invoke {
    /// The function
    name: String,
    /// The path and query that it sees
    #[arg(default_value = "/")]
    path: String,
    /// The body; @FILE reads it from a file, and @- from standard input
    #[arg(long, short, visible_alias = "body", value_name = "TEXT")]
    data: Option<String>,
    /// Any method, whichever its route has [default: GET, or POST with a body]
    #[arg(long, short = 'X', value_parser = |text: &str| text.to_ascii_uppercase().parse::<Method>())]
    method: Option<Method>,
    /// A header; repeatable
    #[arg(long = "header", short = 'H', value_name = "NAME: VALUE", value_parser = header)]
    headers: Vec<(String, String)>,
    #[command(flatten)]
    mode: Mode,
    #[command(flatten)]
    output: Output,
}

/// The value of `--data`.
pub fn read_data(data: String) -> Result<Vec<u8>> {
    match data.strip_prefix('@') {
        Some("-") => pack::read(Path::new("/dev/stdin")),
        Some(file) => pack::read(Path::new(file)),
        None => Ok(data.into()),
    }
}

impl Invoke {
    pub async fn run(self, global: &Global) -> Result<()> {
        let Self { name, path, data, method, mut headers, mode, output } = self;
        let method = method.unwrap_or(if data.is_some() { Method::POST } else { Method::GET });
        let body = read_data(data.unwrap_or_default())?;
        let is_json =
            matches!(body.trim_ascii_start(), [b'{' | b'[', ..]) && serde_json::from_slice::<IgnoredAny>(&body).is_ok();
        if is_json && !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
            headers.push(("content-type".into(), "application/json".into()));
        }
        let connection = global.connect().await?;
        let answer = connection.call(&name, Call { method, path, headers, body, timeout: None, mode }).await?;
        output.show(&answer, || output::content(&body_of(&answer)))?;
        if answer.status >= 400 {
            fail!(
                "the function answered {}; see `meitner logs {name} --request-id {}`",
                answer.status,
                answer.request_id
            );
        }
        Ok(())
    }
}
