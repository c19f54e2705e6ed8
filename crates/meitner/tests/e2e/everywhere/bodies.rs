use meitner_harness::{Deployed, HELLO, platform, wait_until};
use serde_json::json;

const BINARY: &str = "application/octet-stream";
const CHUNKED: &str = "Transfer-Encoding: chunked\r\nContent-Type: application/x-pieces";

fn echoes() -> [Deployed; 3] {
    let tenant = platform().tenant();
    [
        tenant.python("def main(event, context): return event['raw_body']"),
        tenant.python("from flask import request\ndef main(): return request.get_data()"),
        tenant.nodejs("module.exports = async (context) => ({ body: context.request.body ?? '' })"),
    ]
}

#[test]
fn binary_bodies_of_any_size_come_back_unchanged() {
    let mut random = fastrand::Rng::with_seed(1);
    for function in echoes() {
        for size in [0, 1, 65_536, 65_537, 262_145, 20 << 20] {
            let mut body = vec![0; size];
            random.fill(&mut body);
            assert!(function.post(BINARY, &body).is(200).body == body, "{size} bytes");
        }
        let path = format!("/console/api/functions/{}/invoke", function.name);
        let answer = function.tenant.send("POST", &path, &[("Content-Type", BINARY)], b"\xff\x00\xfe").is(200).json();
        assert_eq!(answer["response_base64"], "/wD+");
    }
}

#[test]
fn each_piece_passes_both_ways_before_the_next_is_sent() {
    let tenant = platform().tenant();
    let flask = "from flask import request, stream_with_context
def main():
    def pieces():
        while line := request.stream.readline(): yield line.upper()
    return stream_with_context(pieces())";
    let nodejs = "module.exports = async ({ request }) => ({
        body: (async function* () { for await (const piece of request) yield `${piece}`.toUpperCase(); })() })";
    for function in [tenant.python(flask), tenant.nodejs(nodejs)] {
        let mut conversation = function.begin(CHUNKED);
        for word in ["first\n", "second\n"] {
            conversation.say(word);
            conversation.hear(word.to_uppercase().trim());
        }
        conversation.say("");
        conversation.hear("\r\n0\r\n\r\n");
    }
}

#[test]
fn a_stream_stops_when_its_caller_leaves() {
    let code = "import os, tempfile
mark = os.path.join(tempfile.gettempdir(), 'closed')
def forever():
    try:
        while True: yield 'tick ' * 100
    finally: open(mark, 'w').close()
def main(event, context): return forever() if event['method'] == 'POST' else str(os.path.exists(mark))";
    let function = platform().tenant().deploy(json!({ "code": code, "timeout": 600 }));
    let mut conversation = function.begin("Content-Length: 0");
    conversation.hear("tick");
    assert_eq!(function.get("").is(200).text(), "False");
    drop(conversation);
    wait_until("the generator to be closed", || function.get("").text() == "True");
}

#[test]
fn a_stream_that_fails_is_cut_short_and_does_not_look_complete() {
    let code = "from flask import request, stream_with_context
def main():
    def pieces():
        yield 'begun'
        request.stream.read()
        raise ValueError
    return stream_with_context(pieces())";
    let mut conversation = platform().tenant().python(code).begin(CHUNKED);
    conversation.hear("begun");
    conversation.say("");
    assert!(conversation.rest().ends_with("begun\r\n"));
}

#[test]
fn a_body_over_the_limit_is_refused_before_it_is_sent() {
    let mut conversation = platform().tenant().python(HELLO).begin("Content-Length: 134217729");
    conversation.hear("HTTP/1.1 413");
    conversation.hear("128 MiB");
}

#[test]
fn a_function_may_answer_without_reading_a_large_body() {
    let function = platform().tenant().python("def main(): return 'no', 403");
    assert_eq!(function.post(BINARY, &vec![0; 8 << 20]).is(403).text(), "no");
}

#[test]
fn head_gets_the_length_and_no_body() {
    let function = platform().tenant().deploy(json!({ "methods": ["HEAD"] }));
    let answer = function.tenant.send("HEAD", &format!("/fn{}", function.route), &[], b"").is(200);
    assert_eq!((answer.header("content-length"), answer.body.len()), ("11", 0));
}
