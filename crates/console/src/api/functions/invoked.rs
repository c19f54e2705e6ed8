//! A function's response, described as JSON.

use std::collections::BTreeMap;
use std::iter::{from_fn, once};
use std::time::Instant;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures::StreamExt;
use http::HeaderMap;
use meitner_api::ErrorCode;
use meitner_api::functions::Invoked;
use meitner_resources::quantity::Size;
use meitner_router::Answered;
use serde_json::json;

use crate::answers::{Portion, SMALL_BYTES, Share, as_json};
use crate::api::Caller;
use crate::{ApiError, Result};

/// Each way. Both bodies are held in memory here; `/fn` streams larger ones.
pub const MAX_BODY_BYTES: u64 = 16 << 20;
/// So much of a body is encoded at a time. It is a multiple of three, so that no step's base64 is padded.
const STEP_BYTES: usize = 3 * 4096;

pub async fn describe(caller: &Caller, response: Response, started: Instant) -> Result<Response> {
    let (mut response, body) = response.into_parts();
    // The function has run, so no status may promise that it has not.
    let (share, body) = collect(caller, body).await.map_err(|error| ApiError::new(ErrorCode::FunctionFailed, error))?;
    let Answered { request_id, cold } = response.extensions.remove().unwrap_or_default();
    let rest = Invoked {
        status: response.status.as_u16(),
        latency_ms: started.elapsed().as_millis() as u64,
        response_raw: String::new(),
        response_base64: None,
        headers: joined(&response.headers),
        request_id,
        cold,
    };
    Ok(as_json(Portion::new(share, encode(&rest, body)).into_body()))
}

/// Reads the whole body. A large one comes with the share of memory that it takes.
async fn collect(caller: &Caller, body: Body) -> Result<(Option<Share>, Bytes)> {
    let most = body.size_hint().exact().unwrap_or(MAX_BODY_BYTES).min(MAX_BODY_BYTES);
    let mut pieces = body.into_data_stream();
    let mut whole = Vec::new();
    if read_up_to(SMALL_BYTES as u64, &mut pieces, &mut whole).await? {
        return Ok((None, whole.into()));
    }
    let share = caller.reserve(most).await?;
    if !share.during(read_up_to(MAX_BODY_BYTES, &mut pieces, &mut whole)).await? {
        let limit = Size(MAX_BODY_BYTES);
        let message = format!("the response is over {limit}, the most for invoke; call the function at /fn");
        return Err(ApiError::new(ErrorCode::FunctionFailed, message));
    }
    share.resize(whole.len());
    Ok((Some(share), whole.into_boxed_slice().into()))
}

/// Says whether the body has ended within the limit.
async fn read_up_to(limit: u64, pieces: &mut BodyDataStream, whole: &mut Vec<u8>) -> Result<bool> {
    while whole.len() as u64 <= limit {
        let Some(piece) = pieces.next().await else { return Ok(true) };
        whole.extend_from_slice(&piece.map_err(|error| ApiError::new(ErrorCode::FunctionFailed, error))?);
    }
    Ok(false)
}

/// The body is encoded in steps, because as JSON it can take seven times its size.
fn encode(rest: &Invoked, body: Bytes) -> impl Iterator<Item = Bytes> + Send + use<> {
    let mut rest = json!(rest);
    if let Some(fields) = rest.as_object_mut() {
        fields.remove("response_raw");
    }
    let start = format!("{},\"response_raw\":\"", rest.to_string().strip_suffix('}').unwrap_or_default());
    let text = steps(body.clone(), whole_characters).map(|step| escaped(&step));
    let base64 = str::from_utf8(&body).is_err().then(|| {
        let encoded = steps(body, |_| STEP_BYTES).map(|step| Bytes::from(BASE64_STANDARD.encode(step)));
        once(Bytes::from("\",\"response_base64\":\"")).chain(encoded)
    });
    let end = Bytes::from("\"}");
    once(Bytes::from(start)).chain(text).chain(base64.into_iter().flatten()).chain(once(end))
}

/// As in a JSON string, without the quotes.
fn escaped(text: &[u8]) -> Bytes {
    let quoted = Bytes::from(json!(String::from_utf8_lossy(text)).to_string());
    quoted.slice(1..quoted.len() - 1)
}

/// Cuts a body into pieces. `length` gives that of the next, while more than one is left.
fn steps(mut body: Bytes, length: fn(&[u8]) -> usize) -> impl Iterator<Item = Bytes> + Send {
    from_fn(move || {
        let length = if body.len() > STEP_BYTES { length(&body) } else { body.len() };
        (length > 0).then(|| body.split_to(length))
    })
}

/// The longest step that splits no character. A character has at most three bytes after its first.
fn whole_characters(text: &[u8]) -> usize {
    (STEP_BYTES - 3..=STEP_BYTES).rfind(|&at| text[at] & 0xC0 != 0x80).unwrap_or(STEP_BYTES)
}

/// One text for each name.
fn joined(headers: &HeaderMap) -> BTreeMap<String, String> {
    let mut joined = BTreeMap::new();
    for name in headers.keys() {
        let values: Vec<_> =
            headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        joined.insert(name.to_string(), values.join(", "));
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_give_what_encoding_the_whole_would() {
        let mut invoked = Invoked {
            status: 200,
            latency_ms: 1,
            response_raw: String::new(),
            response_base64: None,
            headers: BTreeMap::from([("a".into(), "}".into())]),
            request_id: String::new(),
            cold: true,
        };
        let texts = (0..4).map(|shift| ("\0".repeat(shift) + &"😀".repeat(STEP_BYTES)).into_bytes());
        for body in texts.chain([Vec::new(), vec![0x80; 2 * STEP_BYTES + 1], (0..=255).cycle().take(50_000).collect()])
        {
            invoked.response_base64 = None;
            let encoded = encode(&invoked, body.clone().into()).collect::<Vec<_>>().concat();
            invoked.response_raw = String::from_utf8_lossy(&body).into();
            invoked.response_base64 = str::from_utf8(&body).is_err().then(|| BASE64_STANDARD.encode(&body));
            assert_eq!(serde_json::from_slice::<serde_json::Value>(&encoded).unwrap(), json!(invoked));
        }
    }
}
