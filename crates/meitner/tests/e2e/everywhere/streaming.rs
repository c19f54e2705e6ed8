//! A Function's `streaming`, which puts other limits in the place of its timeout.

use meitner_harness::cli::Cli;
use meitner_harness::platform;
use serde_json::json;

const END_OF_BODY: &str = "\r\n0\r\n\r\n";
const CODE: &str = "import time
from flask import request
def main():
    count, pause, first = (float(request.args.get(name, 0)) for name in ['count', 'pause', 'first'])
    time.sleep(first)
    def pieces():
        for number in range(int(count)):
            yield f'piece {number};'
            time.sleep(pause)
    return pieces()";

#[test]
#[ignore = "long"]
fn a_stream_outlasts_the_timeout_until_it_falls_silent_or_reaches_its_own_limit() {
    let tenant = platform().tenant();
    let function = tenant.deploy(json!({ "code": CODE, "timeout": 1 }));
    let update = |flags: &str| Cli::of(&tenant).ok(&format!("fn update --name {} {flags}", function.name));
    let heard = |query| function.begin_at(query, "Content-Length: 0\r\nConnection: close").rest();
    let is_cut = |heard: String| heard.contains("piece 0;") && !heard.ends_with(END_OF_BODY);
    let steady = "?count=30&pause=0.1";
    assert!(is_cut(heard(steady)));

    update("--streaming");
    let whole = heard(steady);
    assert!(whole.contains("piece 29;") && whole.ends_with(END_OF_BODY), "{whole}");

    update("--streamingidletimeout 2");
    assert!(is_cut(heard("?count=2&pause=600")));
    function.get("?first=600").is(504);

    update("--streamingidletimeout 600 --streamingmaxduration 2");
    assert!(is_cut(heard("?count=6000&pause=0.1")));
    update("--streaming=false");
    assert!(is_cut(heard(steady)));
}
