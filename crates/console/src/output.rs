//! A function's log as its own process would have printed it, for the pod that stands for it.

use std::time::Duration;

use axum::response::Response;
use meitner_ledger::logs::{Filter, Take};
use meitner_logs::Reader;
use meitner_resources::Object;
use meitner_wire::logs::{Output, Stream};
use tokio::time::Instant;

use crate::agent_api::{AgentApi, as_retryable};
use crate::answers::as_json;
use crate::{ApiError, Result};

const LINES_AT_ONCE: u32 = 500;
/// Shorter than an agent's patience with a request.
const LONGEST_WAIT: Duration = Duration::from_secs(15);
/// It does not subscribe, which would use up the tenant's own followers.
const BETWEEN_READS: Duration = Duration::from_millis(300);

impl AgentApi {
    /// The lines after a cursor, as soon as there are any. With 0, the latest.
    pub async fn output(&self, namespace: &str, function: &str, after: u64) -> Result<Response> {
        let found = self.catalog.namespaces.get("", namespace).zip(self.catalog.functions.get(namespace, function));
        let (tenant, function) = found.ok_or_else(|| ApiError::not_found("there is no such function"))?;
        let filter = Filter {
            tenant: tenant.uid().into(),
            function_uid: function.uid().into(),
            after,
            since: Default::default(),
            request_id: None,
            limit: LINES_AT_ONCE,
        };
        let created_at = function.created_at().unwrap_or_default();
        let mut reader = Reader::new(self.logs.clone(), namespace.into(), created_at, filter);
        let deadline = Instant::now() + LONGEST_WAIT;
        while Instant::now() < deadline {
            if let Some(pending) = reader.pending().await? {
                let holder = format!("log pods of {namespace}");
                let share = self.budget.reserve(&holder, pending.max_bytes).await.map_err(as_retryable)?;
                let mut read = reader.read(pending, if after == 0 { Take::Last } else { Take::First }).await?;
                read.retain(|numbered| numbered.line.stream != Stream::Build);
                if !read.is_empty() {
                    let lines = read.into_iter().map(|numbered| numbered.line.message).collect();
                    return Ok(as_json(share.body(encode(lines, &reader).into())));
                }
            }
            tokio::time::sleep(BETWEEN_READS).await;
        }
        Ok(as_json(encode(Vec::new(), &reader).into()))
    }
}

fn encode(lines: Vec<String>, reader: &Reader) -> String {
    serde_json::json!(Output { lines, cursor: reader.filter.after }).to_string()
}
