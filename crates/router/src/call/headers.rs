//! Which headers pass, in each direction.

use axum::response::Response;
use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, HOST, UPGRADE};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use meitner_resources::Object;
use meitner_telemetry::REQUEST_ID;
use meitner_wire::{API_TOKEN_PREFIX, Failure, FailureKind, Frame, HeadWriter, SESSION_PREFIX};
use percent_encoding::percent_encode_byte;

use super::lineage::{CALLER, DEPTH};
use super::queued::DELAY;
use super::{FromTrigger, Lineage, Peer};
use crate::Target;
use crate::place::{Place, is_plain_host};

/// The extension of a request that holds the variables of its route, as headers.
#[derive(Clone, Default)]
pub struct Params(pub(crate) Vec<(String, Vec<u8>)>);

impl Params {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a> FromIterator<(&'a str, &'a [u8])> for Params {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a [u8])>>(variables: I) -> Self {
        let header = |(name, value): (&str, &[u8])| {
            let mut safe = Vec::with_capacity(value.len());
            for &byte in value {
                // No header may hold a control character, and a line feed would start another.
                if byte.is_ascii_control() { safe.extend(percent_encode_byte(byte).bytes()) } else { safe.push(byte) }
            }
            (format!("x-fission-params-{name}"), safe)
        };
        Self(variables.into_iter().map(header).collect())
    }
}

fn is_hop_by_hop(name: &str) -> bool {
    matches!(name, "connection" | "keep-alive" | "te" | "trailer" | "transfer-encoding" | "upgrade")
        || name.starts_with("proxy-")
}

/// What only the platform may say to a function, and what is said only to the platform.
fn is_reserved(name: &str) -> bool {
    // WSGI and CGI read `_` as `-`.
    if name.contains('_') {
        return is_reserved(&name.replace('_', "-"));
    }
    matches!(name, "x-auth-token" | "forwarded" | "x-real-ip" | "x-request-id" | "expect")
        || matches!(name, "x-kubernetes-event-type" | "x-kubernetes-object-type")
        || matches!(name, CALLER | DELAY)
        || name.starts_with("x-fission-")
        || name.starts_with("x-forwarded-")
}

pub fn is_named_by_connection(headers: &HeaderMap, name: &str) -> bool {
    let lists = headers.get_all(CONNECTION).into_iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).any(|named| named.trim().eq_ignore_ascii_case(name))
}

/// Those of a client's headers that a function gets.
pub fn for_the_function(headers: &HeaderMap) -> impl Iterator<Item = (&str, &HeaderValue)> {
    let all = headers.iter().map(|(name, value)| (name.as_str(), value));
    all.filter(|(name, _)| !is_hop_by_hop(name) && !is_reserved(name) && !is_named_by_connection(headers, name))
        .filter(|(name, value)| *name != "authorization" || !holds_platforms_token(headers, value))
}

/// A client may not know that a function is public. Its token may have more rights than whoever has deployed the code.
fn holds_platforms_token(headers: &HeaderMap, authorization: &HeaderValue) -> bool {
    let token = authorization.as_bytes().splitn(2, |&byte| byte == b' ').last().unwrap_or_default().trim_ascii();
    [API_TOKEN_PREFIX, SESSION_PREFIX].iter().any(|prefix| token.starts_with(prefix.as_bytes()))
        || headers.get("x-auth-token").is_some_and(|other| other.as_bytes().trim_ascii() == token)
}

pub fn call_head(
    mut head: HeadWriter,
    request_id: &str,
    request: &Parts,
    path: &str,
    Target { function, version, .. }: &Target,
    is_socket: bool,
) -> Result<Bytes, Failure> {
    head.line(request_id).line(request.method.as_str()).line(path);
    if let Some(query) = request.uri.query() {
        head.append("?").append(query);
    }
    for (name, value) in for_the_function(&request.headers) {
        head.header(name, value);
    }
    if let Some(theirs) = request.headers.get(REQUEST_ID) {
        head.header("x-forwarded-request-id", theirs);
    }
    head.header(REQUEST_ID.as_str(), request_id)
        .header("x-fission-function-uid", function.uid())
        .header("x-fission-function-name", function.name())
        .header("x-fission-function-namespace", function.namespace())
        .header("x-fission-function-resourceversion", function.version())
        .header("x-fission-full-url", request.uri.path_and_query().map_or("/", |url| url.as_str()));
    if let Some(version) = version {
        head.header("x-fission-function-version", version.name());
    }
    if is_socket {
        head.header("connection", "Upgrade").header("upgrade", "websocket");
    }
    add_place(&mut head, request);
    for (name, value) in request.extensions.get().into_iter().flat_map(|FromTrigger(headers)| headers) {
        head.header(name, value);
    }
    if let Some(Lineage { depth, caller }) = request.extensions.get() {
        head.header(DEPTH.as_str(), depth.to_string());
        if let Some(caller) = caller {
            head.header(CALLER, caller);
        }
    }
    for (name, value) in request.extensions.get().into_iter().flat_map(|Params(headers)| headers) {
        head.header(name, value);
    }
    let head = head.finish();
    if head.len() > Frame::MAX_HEAD_BYTES {
        return Err(FailureKind::TooLarge.because("the request's URL and headers are too large"));
    }
    Ok(head)
}

fn add_place(head: &mut HeadWriter, request: &Parts) {
    let place = request.extensions.get::<Place>();
    let of_proxy = place.and_then(|place| place.host.as_deref()).map(str::as_bytes);
    let own = request.headers.get(HOST).map(HeaderValue::as_bytes).filter(|host| is_plain_host(host));
    if let Some(host) = of_proxy.or(own) {
        head.header("x-forwarded-host", host).header("forwarded", "host=").append(host).append(";");
    }
    if let Some(Peer { address, has_tls }) = request.extensions.get() {
        head.header("x-forwarded-for", address.ip().to_canonical().to_string());
        head.header("x-forwarded-proto", if *has_tls { "https" } else { "http" });
    }
    if let Some(place) = place.filter(|place| !place.prefix.is_empty()) {
        head.header("x-forwarded-prefix", &place.prefix);
    }
}

/// A response with the reply's status and headers, and no body yet.
pub fn response(head: &[u8], is_socket: bool) -> Result<Response, Failure> {
    let invalid = |what: &str| FailureKind::Crash.because(format!("the function answered with an invalid {what}"));
    let (status, headers) = meitner_wire::parse_reply(head).map_err(|_| invalid("status"))?;
    let switches = is_socket && status == 101;
    if !switches && !(200..600).contains(&status) {
        return Err(invalid("status"));
    }
    let mut response = Response::default();
    *response.status_mut() = StatusCode::from_u16(status).map_err(|_| invalid("status"))?;
    if switches {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        response.headers_mut().insert(UPGRADE, HeaderValue::from_static("websocket"));
    }
    let mut hop_by_hop = Vec::new();
    for (name, value) in headers {
        let name = HeaderName::from_bytes(name).map_err(|_| invalid("header name"))?;
        let value = HeaderValue::from_bytes(value).map_err(|_| invalid("header value"))?;
        if name == CONNECTION && !switches {
            let listed = value.to_str().unwrap_or_default().split(',');
            hop_by_hop.extend(listed.filter_map(|name| HeaderName::try_from(name.trim()).ok()));
        } else if !is_hop_by_hop(name.as_str()) && name != REQUEST_ID {
            response.headers_mut().try_append(name, value).map_err(|_| invalid("number of headers"))?;
        }
    }
    for name in hop_by_hop {
        response.headers_mut().remove(name);
    }
    if !has_sound_length(&response) {
        response.headers_mut().remove(CONTENT_LENGTH);
    }
    Ok(response)
}

/// Whether its `Content-Length`, if it has one, is valid. Otherwise a streamed response would not be sent at all.
fn has_sound_length(response: &Response) -> bool {
    let mut lengths = response.headers().get_all(CONTENT_LENGTH).iter();
    let Some(length) = lengths.next() else { return true };
    let is_number = (1..19).contains(&length.len()) && length.as_bytes().iter().all(u8::is_ascii_digit);
    is_number && lengths.next().is_none() && response.status() != StatusCode::NO_CONTENT
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_loses_what_is_for_one_hop_and_a_length_that_http_forbids() {
        for (head, kept) in [
            ("200\nx-a\n1\nconnection\nclose, X-A\nx-b\n2", "x-b"),
            ("200\ncontent-length\n12", "content-length"),
            ("200\ncontent-length\n12.0", ""),
            ("200\ncontent-length\n1\ncontent-length\n2", ""),
            ("204\ncontent-length\n0", ""),
        ] {
            let response = response(head.as_bytes(), false).unwrap();
            assert_eq!(response.headers().keys().map(HeaderName::as_str).collect::<String>(), kept, "{head}");
        }
    }
}
