use meitner_harness::{platform, under_load, wait_until};
use serde_json::{Value, json};

#[test]
fn secrets_are_kept_and_their_values_never_read_back() {
    let tenant = platform().tenant();
    let other = platform().tenant();
    let create = |body| tenant.api("POST", "/secrets", body);
    let created =
        create(json!({ "name": "db", "data": { "user": "sesame" }, "data_base64": { "key": "/wA=" } })).is(201).json();
    assert_eq!(
        created,
        json!({ "name": "db", "type": "Opaque", "keys": ["key", "user"], "created_at": created["created_at"] })
    );
    assert_eq!((tenant.get("/secrets/db").json(), tenant.get("/secrets").json()), (created.clone(), json!([created])));
    tenant.get("/resources/secrets/db").fails(404, "kinds");
    create(json!({ "name": "db", "data": { "a": "b" } })).fails(409, "already exists");

    let registry = "kubernetes.io/dockerconfigjson";
    create(json!({ "name": "pull", "type": registry, "data": { ".dockerconfigjson": r#"{"auths": {}}"# } })).is(201);
    for (body, status, cause) in [
        (json!({ "name": "A", "data": { "a": "b" } }), 400, "name"),
        (json!({ "name": "a", "data": {} }), 400, "data"),
        (json!({ "name": "a", "data": "sesame" }), 400, "data"),
        (json!({ "name": "a", "data": { "../a": "sesame" } }), 400, "key"),
        (json!({ "name": "a", "data_base64": { "a": "sesame!" } }), 400, "base64"),
        (json!({ "name": "a", "type": registry, "data": { "a": "sesame" } }), 400, ".dockerconfigjson"),
        (json!({ "name": "a", "type": "kubernetes.io/service-account-token", "data": { "a": "b" } }), 400, "type"),
        (json!({ "name": "a", "data": { "a": "sesame".repeat(50_000) } }), 413, "256 KiB"),
    ] {
        assert!(!create(body).fails(status, cause).text().contains("sesame"));
    }

    for method in ["GET", "PUT", "DELETE"] {
        other.api(method, "/secrets/db", json!({ "data": { "a": "b" } })).fails(404, "db");
        other
            .api(method, &format!("/secrets/..%2F..%2F{}%2Fsecrets%2Fdb", tenant.namespace()), json!({}))
            .fails(404, "secret");
    }
    other.create(json!({ "secrets": ["db"] })).fails(400, "secrets");
    let function = tenant.deploy(json!({ "secrets": ["db"] }));
    tenant.api("DELETE", "/secrets/db", Value::Null).fails(409, &function.name);
    function.api("PATCH", "", json!({ "secrets": [] })).is(200);
    assert_eq!(
        tenant.api("DELETE", "/secrets/db", Value::Null).is(200).json(),
        json!({ "deleted": true, "name": "db" })
    );
    tenant.get("/secrets/db").fails(404, "db");
}

#[test]
fn a_change_reaches_a_warm_function_even_one_that_read_its_files_at_load() {
    let code = "import glob
files = {path.split('/', 3)[3]: open(path).read() for path in glob.glob('/secrets/*/*/*') + glob.glob('/configs/*/*/*')}
def main(event, context): return files";
    let tenant = platform().tenant();
    tenant.api("POST", "/secrets", json!({ "name": "db", "data": { "old": "1", "password": "first" } })).is(201);
    tenant.api("POST", "/secrets", json!({ "name": "unnamed", "data": { "a": "b" } })).is(201);
    let colours = |colour| json!({ "metadata": { "name": "look" }, "data": { "colour": colour } });
    tenant.api("POST", "/resources/configmaps", colours("red")).is(201);
    let function = tenant.deploy(json!({ "code": code, "secrets": ["db"] }));
    function.edit(|function| function["spec"]["configmaps"] = json!([{ "name": "look", "namespace": "" }]));
    assert_eq!(function.get("").is(200).json(), json!({ "db/old": "1", "db/password": "first", "look/colour": "red" }));

    under_load(
        || {
            function.get("").is(200);
        },
        || {
            tenant.api("PUT", "/secrets/db", json!({ "data": { "password": "second" } })).is(200);
            tenant.api("PUT", "/resources/configmaps/look", colours("teal")).is(200);
            let expected = json!({ "db/password": "second", "look/colour": "teal" });
            wait_until("the new values", || function.get("").is(200).json() == expected);
        },
    );
    tenant.api("DELETE", "/resources/configmaps/look", Value::Null).is(200);
    wait_until("the function to miss it", || function.get("").status != 200);
    function.get("").fails(502, r#"ConfigMap "look" does not exist"#);
}
