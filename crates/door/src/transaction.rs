//! `/v1/transaction`: operations on several keys, which all take effect or none.

use axum::extract::Request;
use axum::response::Response;
use http::Method;
use meitner_resources::{ByteString, MAX_VALUE_BYTES};
use meitner_state::{Action, Keys, MAX_OPERATIONS, Operation, Outcome, StateError};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::keys::{as_json, duration, parse};
use crate::room::Room;
use crate::{Result, bad_request};

const MAX_BODY_BYTES: u64 = 4 << 20;
/// Of one value, in base64.
const MAX_RESULT_BYTES: u64 = MAX_VALUE_BYTES * 3 / 2;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Transaction<S> {
    operations: Vec<S>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    op: Verb,
    key: String,
    value: Option<ByteString>,
    ttl: Option<String>,
    by: Option<i64>,
    if_version: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Get,
    Set,
    Delete,
    Increment,
    Check,
}

impl Step {
    fn into_operation(self) -> Result<Operation> {
        let Self { op, key, value, ttl, by, if_version } = self;
        let action = match (op, value, duration(ttl)?, by) {
            (Verb::Get, None, None, None) => Action::Get,
            (Verb::Delete, None, None, None) => Action::Delete,
            (Verb::Check, None, None, None) if if_version.is_some() => Action::Check,
            (Verb::Set, Some(ByteString(value)), ttl, None) => Action::Set { value, ttl },
            (Verb::Increment, None, ttl, by) => Action::Increment { by: by.unwrap_or(1), ttl },
            _ => {
                let rule =
                    "set needs value, check needs if_version, by is for increment, and ttl for set and increment";
                return Err(bad_request(format!("the operation on {key:.200?} has the wrong fields: {rule}")));
            }
        };
        Ok(Operation { key, action, if_version })
    }
}

pub async fn serve(keys: &Keys, room: &Room, request: Request) -> Result<Response> {
    if request.method() != Method::POST {
        return Err(bad_request("a transaction is sent with POST"));
    }
    let (_incoming, content) = room.read(request.into_body(), MAX_BODY_BYTES).await?;
    // They are counted first, because as steps they take many times the memory.
    if parse::<Transaction<IgnoredAny>>(&content)?.operations.len() > MAX_OPERATIONS {
        return Err(StateError::BadTransaction.into());
    }
    let Transaction::<Step> { operations } = parse(&content)?;
    drop(content);
    let operations: Vec<_> = operations.into_iter().map(Step::into_operation).collect::<Result<_>>()?;
    let gets = operations.iter().filter(|operation| matches!(operation.action, Action::Get)).count();
    let share = room.reserve_answer(gets as u64 * MAX_RESULT_BYTES).await;
    let result = |Outcome { version, value }| json!({ "version": version, "value": value.map(ByteString) });
    let results: Vec<_> = keys.transact(operations).await?.into_iter().map(result).collect();
    Ok(as_json(share, &json!({ "results": results })))
}
