use clap::{Args, Subcommand};
use http::Method;
use http::header::{CONTENT_TYPE, HeaderValue};
use meitner_api::topics::{Event, Published};
use meitner_resources::{BUILT_IN_TOPICS, rules};

use super::common::{cells, text};
use super::invoke::read_data;
use crate::connection::Request;
use crate::output::{self, Output};
use crate::{Global, Result, examples};

#[derive(Subcommand)]
pub enum Command {
    /// Publish an event. Each trigger of the type statestore that reads the topic gets a queued call
    #[command(after_help = examples!["topic publish --topic orders --data '{\"id\": 7}'"])]
    Publish {
        #[command(flatten)]
        topic: Topic,
        /// The body; @FILE reads it from a file, and @- from standard input
        #[arg(long, short, value_name = "TEXT")]
        data: String,
        /// Its type
        #[arg(long, value_name = "TYPE", default_value = "application/json")]
        content_type: HeaderValue,
        #[arg(long, hide = true, value_parser = [BUILT_IN_TOPICS])]
        mqtype: Option<String>,
    },
    /// List a topic's latest events, the latest first
    #[command(after_help = examples!["topic peek --topic orders"])]
    Peek {
        #[command(flatten)]
        topic: Topic,
        /// How many, up to 100
        #[arg(long, value_name = "COUNT", default_value_t = 10)]
        limit: u32,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Args)]
pub struct Topic {
    /// The topic's name
    #[arg(long, value_name = "NAME")]
    topic: String,
}

impl Topic {
    fn path(&self) -> Result<String> {
        rules::topic("--topic", &self.topic)?;
        Ok(format!("/topics/{}", self.topic))
    }
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Publish { topic, data, content_type, .. } => {
                let mut request =
                    Request { body: read_data(data)?.into(), ..Request::new(Method::POST, topic.path()?) };
                request.headers.insert(CONTENT_TYPE, content_type);
                let Published { seq, subscribers } = global.connect().await?.api(request).await?.json().await?;
                let plural = if subscribers == 1 { "" } else { "s" };
                output::done(format_args!("Event {seq} published, for {subscribers} trigger{plural}"));
                Ok(())
            }
            Self::Peek { topic, limit, output } => {
                let request = Request::get(topic.path()?).query("limit", Some(limit));
                let events: Vec<Event> = global.connect().await?.api(request).await?.json().await?;
                let row = |event: &Event| {
                    cells![
                        event.seq,
                        event.published_at,
                        text(&event.content_type),
                        format!("{:.200}", event.content.body.as_deref().unwrap_or("(not text)"))
                    ]
                };
                output.show(&events, || output::table(&["SEQ", "PUBLISHED", "TYPE", "BODY"], events.iter().map(row)))
            }
        }
    }
}
