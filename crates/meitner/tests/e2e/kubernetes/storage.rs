//! Fission's storage API, used as its CLI does.

use meitner_harness::archive::{FORM, form, noise, zip};
use meitner_harness::cli::Cli;
use meitner_harness::cluster::{HOME, alone};
use meitner_harness::{HELLO, assert_has, send};
use serde_json::{Value, json};

use crate::everywhere::links::{link, linked};
use crate::labelled::workloads::python;

#[test]
#[ignore = "long"]
fn an_upload_belongs_to_the_first_namespace_that_refers_to_it() {
    let Some((cluster, _turn)) = alone() else { return };
    let [service] = &cluster.list("services -A -l application=fission-storage")[..] else { panic!("not one Service") };
    let [pod] = &cluster.list("pods -A -l application=fission-storage")[..] else { panic!("not one pod") };
    assert_eq!(pod["metadata"]["labels"]["svc"], "console");
    let port = &service["spec"]["ports"][0]["targetPort"];
    let (storage, _forward) = cluster.forward("console", port);
    let ask = |method, id: &str| send(method, &format!("{storage}/v1/archive?id={id}"), &[], b"");
    let post = |size: usize, content: &[u8]| {
        let head =
            b"--between-the-parts\r\nContent-Disposition: form-data; name=\"uploadfile\"; filename=\"/a\"\r\n\r\n";
        let body = [head, content, b"\r\n", &form(&[], None)].concat();
        send("POST", &format!("{storage}/v1/archive"), &[FORM, ("X-File-Size", &size.to_string())], &body)
    };
    let upload = |content: &[u8]| post(content.len(), content).is(200).json()["id"].as_str().unwrap().to_owned();

    let archive = zip(&[("main.py", HELLO.into()), ("data", noise(300_000))]);
    let id = upload(&archive);
    let spare = upload(b"spare");
    assert_eq!(ask("HEAD", &id).is(200).header("X-Fission-StorageType"), "local");
    let url = format!("http://{}.{HOME}/v1/archive?id={id}", service["metadata"]["name"].as_str().unwrap());
    let [first, second] = [0; 2].map(|_| linked(&cluster.platform().tenant(), link(&url, Some(&archive))));
    second.get("").fails(502, "belongs to the first namespace");
    assert_eq!(first.get("").is(200).text(), "hello world");
    assert!(ask("GET", &id).is(200).body == archive);

    // `spec apply` names any upload that has the right checksum.
    let shop = cluster.tenant();
    python(&shop, json!({}));
    shop.function("a", "python", Value::Null, json!({}));
    let from_specs = json!({
        "apiVersion": "fission.io/v1", "kind": "Package", "metadata": { "name": "a", "annotations": { "fission-uid": "1" } },
        "spec": { "environment": { "name": "python" }, "deployment": link(&url, Some(&archive)) },
    });
    Cli::confined_to(&shop);
    let as_developer = format!("create -n {0} --as system:serviceaccount:{0}:developer -f -", shop.name);
    assert_has(&cluster.try_kubectl(&as_developer, &from_specs.to_string()).unwrap_err(), "may forward ports");
    shop.apply(from_specs);
    assert_eq!(shop.ask("a").is(200).text(), "hello world");

    // An upload is listed for as long as its bytes are kept, though nothing names it any more.
    let moved_on = zip(&[("main.py", HELLO), ("more", "")]);
    let old = upload(&moved_on);
    let third = linked(&first.tenant, link(&url.replace(&id, &old), Some(&moved_on)));
    third.get("").is(200);
    third.given_archive(HELLO.as_bytes()).get("").is(200);

    let listed = ask("GET", "").is(200).json();
    assert!([&id, &spare, &old].iter().all(|id| listed.as_array().unwrap().contains(&json!(id))), "{listed}");
    ask("DELETE", &id).is(400);
    ask("DELETE", &spare).is(200);
    for absent in [&spare, "../ledger.db", "%2Fvar%2Flib%2Fmeitner%2Fledger.db"] {
        ask("GET", absent).is(404);
        ask("DELETE", absent).is(400);
    }
    post(1 << 30, b"").fails(413, "50 MiB");
    post(1, b"ab").fails(400, "X-File-Size");

    // What the platform stored by itself has a URL that the CLI asks this API for.
    let own = first.tenant.deploy_archive(&[], &archive);
    let package = own.tenant.get(&format!("/resources/packages/{}-pkg", own.name)).json();
    let url: url::Url = package["spec"]["deployment"]["url"].as_str().unwrap().parse().unwrap();
    assert!(send("GET", &format!("{storage}{}", &url[url::Position::BeforePath..]), &[], b"").is(200).body == archive);

    let proxy = |port, path| {
        format!(
            "get --raw /api/v1/namespaces/{HOME}/pods/{}:{port}/proxy/{path}",
            pod["metadata"]["name"].as_str().unwrap()
        )
    };
    assert_has(&cluster.try_kubectl(&proxy(port.to_string(), "healthz"), "").unwrap_err(), "connection refused");
    let metrics = cluster.kubectl(&proxy("9090".into(), "metrics"));
    assert!(
        metrics.contains("\nfission_archives ") && !metrics.contains("\nfission_archive_memory_bytes 0"),
        "{metrics}"
    );
}
