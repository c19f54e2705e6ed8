//! Which call a function is running when it calls a sibling. The new call carries that one's request id, trace and
//! depth on, whether or not the function does anything for it.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use meitner_wire::RequestHead;
use meitner_wire::door::DEPTH;

const REQUEST_ID: &str = "x-request-id";
const TRACE_PARENT: &str = "traceparent";
const TRACE_STATE: &str = "tracestate";

/// `running` are the heads of the calls that the sender may be running. If there are several, the sender's own headers
/// narrow them down. Of the rest the deepest counts, so that every loop ends.
pub fn inherit(headers: &mut HeaderMap, running: &[Bytes]) {
    let mut calls: Vec<_> = running.iter().filter_map(|head| RequestHead::parse(head).ok()).collect();
    for (name, if_absent) in [(REQUEST_ID, ""), (DEPTH, "0")] {
        let Some(given) = headers.get(name) else { continue };
        let fits = |call: &RequestHead<'_>| value_in(call, name).unwrap_or(if_absent.as_bytes()) == given.as_bytes();
        if calls.iter().any(fits) {
            calls.retain(fits);
        } else if name == REQUEST_ID && headers.contains_key(DEPTH) {
            // It is work that has outlasted its call, and knows where it has come from.
            return;
        }
    }
    let Some(parent) = calls.iter().max_by_key(|call| depth_of(call)) else { return };
    headers.insert(DEPTH, depth_of(parent).into());
    // Another client's id would put this call's lines under that one's request.
    let is_certain = calls.iter().all(|call| value_in(call, REQUEST_ID) == value_in(parent, REQUEST_ID));
    if !is_certain {
        return;
    }
    let traces: &[_] = if headers.contains_key(TRACE_PARENT) { &[] } else { &[TRACE_PARENT, TRACE_STATE] };
    for &name in traces.iter().chain(&[REQUEST_ID]) {
        if let Some(value) = value_in(parent, name).and_then(|value| HeaderValue::from_bytes(value).ok()) {
            headers.insert(name, value);
        }
    }
}

fn value_in<'a>(call: &RequestHead<'a>, name: &str) -> Option<&'a [u8]> {
    call.headers.iter().find(|(own, _)| *own == name.as_bytes()).map(|&(_, value)| value)
}

fn depth_of(call: &RequestHead<'_>) -> u32 {
    value_in(call, DEPTH).and_then(|value| str::from_utf8(value).ok()?.parse().ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each call is a request id and a depth. Gives the id, the depth and the trace that are sent on.
    fn inherited(given: &[(&'static str, &str)], running: &[(&str, u32)]) -> [String; 3] {
        let head = |(id, depth): &(&str, u32)| {
            format!("1\n{id}\nGET\n/\n{REQUEST_ID}\n{id}\n{DEPTH}\n{depth}\ntraceparent\nof-{id}")
        };
        let mut headers = HeaderMap::new();
        for &(name, value) in given {
            headers.insert(name, value.parse().unwrap());
        }
        inherit(&mut headers, &running.iter().map(head).map(Bytes::from).collect::<Vec<_>>());
        [REQUEST_ID, DEPTH, TRACE_PARENT].map(|name| headers.get(name).map_or("", |it| it.to_str().unwrap()).into())
    }

    #[test]
    fn the_only_call_is_the_parent_whatever_depth_the_sender_claims() {
        assert_eq!(inherited(&[], &[("a", 3)]), ["a", "3", "of-a"]);
        assert_eq!(inherited(&[(DEPTH, "0"), (TRACE_PARENT, "own")], &[("a", 3)]), ["a", "3", "own"]);
    }

    #[test]
    fn among_several_the_senders_headers_choose_and_else_the_deepest_counts() {
        let running = [("a", 0), ("b", 1), ("b", 5)];
        assert_eq!(inherited(&[], &running), ["", "5", ""]);
        assert_eq!(inherited(&[(REQUEST_ID, "a")], &running), ["a", "0", "of-a"]);
        assert_eq!(inherited(&[(REQUEST_ID, "b"), (DEPTH, "1")], &running), ["b", "1", "of-b"]);
        assert_eq!(inherited(&[(REQUEST_ID, "ended"), (DEPTH, "9")], &running), ["ended", "9", ""]);
    }
}
