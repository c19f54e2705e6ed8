//! Packages whose code is at a URL.

use std::sync::Arc;

use meitner_harness::archive::zip;
use meitner_harness::{Deployed, HELLO, Tenant, allowed_address, assert_has, mock, platform, wait_for};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// With the checksum of `content`, if that is given.
pub fn link(url: &str, content: Option<&[u8]>) -> Value {
    let checksum = content.map(|content| json!({ "type": "sha256", "sum": hex::encode(Sha256::digest(content)) }));
    json!({ "type": "url", "url": url, "checksum": checksum.unwrap_or(json!({})) })
}

/// Replaces the archives of a function's Package.
pub fn repackage(function: &Deployed, field: &str, archive: Value) {
    let path = format!("/resources/packages/{}-pkg", function.name);
    let mut package = function.tenant.get(&path).is(200).json();
    package["spec"] = json!({ "environment": package["spec"]["environment"], field: archive });
    package["status"] = json!({ "buildstatus": "pending" });
    function.tenant.api("PUT", &path, package).is(200);
}

pub fn linked(tenant: &Tenant, archive: Value) -> Deployed {
    let function = tenant.python("def main(event, context): return 'inline'");
    repackage(&function, "deployment", archive);
    function
}

#[test]
fn code_at_a_url_is_verified_kept_and_built() {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let source = zip(&[("main.py", HELLO), ("requirements.txt", "")]);
    let log = asked.clone();
    let served = source.clone();
    let web = mock::serve(allowed_address(), move |request| {
        log.lock().push(request.path.clone());
        match request.path.as_str() {
            "/hello.py" => (200, "text/plain", HELLO.into()),
            "/source.zip" => (200, "application/zip", served.clone()),
            "/moved" => (302, "text/plain", "/hello.py".into()),
            "/circle" => (302, "text/plain", "/circle".into()),
            _ => (404, "text/plain", Vec::new()),
        }
    });
    let tenant = platform().tenant();
    let at = |path: &str| format!("http://{web}{path}");
    let downloads = || asked.lock().iter().filter(|path| *path == "/hello.py").count();

    let [function, _] = [0; 2].map(|_| {
        let function = linked(&tenant, link(&at("/hello.py"), Some(HELLO.as_bytes())));
        assert_eq!((function.get("").is(200).text().as_str(), downloads()), ("hello world", 1));
        function
    });
    repackage(&function, "deployment", link(&at("/moved"), None));
    assert_eq!((function.get("").is(200).text().as_str(), downloads()), ("hello world", 2));

    for (archive, cause) in [
        (link(&at("/hello.py"), Some(b"other code")), "the checksum says"),
        (link(&at("/absent?key=hunter2"), None), "answered 404"),
        (link(&at("/circle"), None), "redirects more than 5 times"),
        (link("ftp://example.invalid/a", None), "only http and https"),
        (link("http://storagesvc.fission/v1/archive?id=..%2Fstore.db", None), "no such archive"),
    ] {
        repackage(&function, "deployment", archive);
        assert!(!function.get("").fails(502, cause).text().contains("hunter2"));
    }

    let built = |archive| {
        repackage(&function, "source", archive);
        wait_for("the build", || {
            let status = tenant.get(&format!("/resources/packages/{}-pkg", function.name)).json()["status"].take();
            matches!(status["buildstatus"].as_str(), Some("succeeded" | "failed")).then(|| status.to_string())
        })
    };
    assert_has(&built(link(&at("/source.zip"), Some(b"other code"))), "the checksum says");
    assert_has(&built(link(&at("/source.zip"), Some(&source))), "succeeded");
    assert_eq!(function.get("").is(200).text(), "hello world");
}
