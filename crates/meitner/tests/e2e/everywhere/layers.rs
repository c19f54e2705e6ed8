//! Dependencies as a layer: installed once, shared within a tenant, and whole again when they are downloaded.

use meitner_bundle::{Bundle, Root};
use meitner_harness::archive::zip;
use meitner_harness::{Deployed, Tenant, assert_has, has_language, platform, wait_for};
use serde_json::{Value, json};

use super::warm::{READY, from_a_new_instance};

const REUSED: &str = "those of an earlier build are used";
const INSTALLED: &str = "Installed 1 package";

fn with_six(version: &str, expression: &str) -> Vec<u8> {
    let main = format!("import six\ndef main(event, context): return {expression}");
    zip(&[("requirements.txt", format!("six=={version}\n")), ("main.py", main)])
}

/// The digest of the layer that the function's package names.
pub fn layer_of(function: &Deployed) -> String {
    let name = function.becomes("ready")["package"].take();
    let package = function.tenant.get(&format!("/resources/packages/{}", name.as_str().unwrap())).is(200).json();
    package["spec"]["deployment"]["url"].as_str().unwrap().split_once("&layer=").unwrap().1[..64].into()
}

pub fn build_log(function: &Deployed) -> String {
    function.becomes("ready")["build_log"].as_str().unwrap().into()
}

fn stored_bytes(tenant: &Tenant) -> u64 {
    tenant.get("/archives").json().as_array().unwrap().iter().map(|archive| archive["bytes"].as_u64().unwrap()).sum()
}

#[test]
fn dependencies_are_installed_once_for_a_tenants_functions_and_versions() {
    let tenant = platform().tenant();
    let function = tenant.deploy_archive(&[], &with_six("1.16.0", "'first ' + six.__version__"));
    assert_has(&build_log(&function), INSTALLED);
    assert_eq!(function.get("").is(200).text(), "first 1.16.0");
    let layer = layer_of(&function);
    let before = stored_bytes(&tenant);

    function.update_archive(&[], &with_six("1.16.0", "'second ' + six.__version__")).is(200);
    let sibling = tenant.deploy_archive(&[], &with_six("1.16.0", "'sibling'"));
    for (function, text) in [(&function, "second 1.16.0"), (&sibling, "sibling")] {
        assert_has(&build_log(function), REUSED);
        assert_eq!((function.get("").is(200).text(), layer_of(function)), (text.into(), layer.clone()));
    }
    assert!(stored_bytes(&tenant) - before < 2000);

    function.update_archive(&[], &with_six("1.15.0", "'third ' + six.__version__")).is(200);
    assert_ne!(layer_of(&function), layer);
    assert_eq!(function.get("").is(200).text(), "third 1.15.0");
    sibling.api("DELETE", "", Value::Null).is(200);
    function.api("POST", "/rollback", json!({})).is(200);
    assert_eq!(function.get("").is(200).text(), "second 1.16.0");
    tenant.api("DELETE", &format!("/archives/{layer}"), Value::Null).fails(409, "this archive");
}

#[test]
fn another_tenant_and_a_rebuild_install_anew_and_a_download_has_all_the_files() {
    let function = platform().tenant().deploy_archive(&[], &with_six("1.16.0", "''"));
    let other = platform().tenant().deploy_archive(&[], &with_six("1.16.0", "''"));
    assert_has(&build_log(&other), INSTALLED);

    let name = function.becomes("ready")["package"].as_str().unwrap().to_owned();
    let path = format!("/resources/packages/{name}");
    let mut package = function.tenant.get(&path).json();
    package["status"] = json!({ "buildstatus": "pending" });
    function.tenant.api("PUT", &path, package).is(200);
    let status = || Some(function.tenant.get(&path).json()["status"].take());
    let rebuilt = wait_for("the rebuild", || status().filter(|status| status["buildstatus"] == "succeeded"));
    assert_has(rebuilt["buildlog"].as_str().unwrap(), INSTALLED);

    let whole = function.tenant.get(&format!("/packages/{name}/deployment")).is(200).body;
    let whole = Bundle::open(&whole, Root::At(""), u64::MAX).unwrap();
    assert!(whole.has("main.py") && whole.has("six.py"));
}

#[test]
fn a_function_cannot_change_its_layer_or_read_anothers() {
    let tenant = platform().tenant();
    let code = "import os, six
def attempt(path, mode):
    try: return open(path, mode).close() or 'opened'
    except OSError as error: return type(error).__name__
def main(event, context):
    own = os.path.realpath(six.__file__)
    return [own, attempt(own, 'a'), attempt(own + '.new', 'w'), attempt(event['query'].get('other', own), 'r')]";
    let [first, second] = ["six==1.16.0", "six==1.15.0"]
        .map(|six| tenant.deploy_archive(&[], &zip(&[("requirements.txt", six), ("main.py", code)])));
    let own = first.get("").is(200).json();
    assert_eq!(own.as_array().unwrap()[1..], ["PermissionError", "PermissionError", "opened"]);
    assert_eq!(second.get(&format!("?other={}", own[0].as_str().unwrap())).is(200).json()[3], "PermissionError");
}

#[test]
fn functions_on_one_layer_share_a_warm_process_unless_they_would_notice() {
    let tenant = platform().tenant();
    let deploy = |top: &str, more: &[(&str, &str)]| {
        let main = format!(
            "import os, sys\nWAS_THERE = 'numpy' in sys.modules\n{top}\nimport numpy.random, six
def main(event, context):
    if event['query']: os._exit(1)
    product = (numpy.ones((200, 200)) @ numpy.ones((200, 200)))[0, 0]
    return {{'warm': WAS_THERE, 'drawn': numpy.random.rand(), 'product': product, 'six': six.__name__}}"
        );
        let files = [&[("requirements.txt", "numpy\nsix"), ("main.py", main.as_str())], more].concat();
        tenant.deploy_archive(&[], &zip(&files))
    };
    let first = deploy("", &[]);
    assert_eq!(first.get("").is(200).json()["warm"], false);
    first.logged(READY);
    let [again, sibling] = [from_a_new_instance(&first), deploy("# Another.", &[]).get("").is(200).json()];
    assert_eq!([&again["warm"], &sibling["warm"], &sibling["product"]], [&json!(true), &json!(true), &json!(200.0)]);
    assert_ne!(again["drawn"], sibling["drawn"]);

    let namesake = deploy("", &[("six.py", "__name__ = 'own'")]);
    assert_eq!(namesake.get("").is(200).json()["six"], "own");
    let for_native_code = deploy("os.environ.update(OPENBLAS_CORETYPE='')", &[]);
    assert_eq!(for_native_code.get("").is(200).json()["warm"], false);
    for_native_code.logged("because it sets OPENBLAS_CORETYPE");
    // It would be too late to start afresh.
    let in_a_call = deploy("def later(): os.environ['OMP_NUM_THREADS'] = '1'", &[]);
    assert_eq!(in_a_call.get("").is(200).json()["warm"], false);
}

#[test]
fn a_nodejs_project_with_nothing_to_build_has_a_layer() {
    if !has_language("nodejs") {
        return;
    }
    let project = |text: &str| {
        let main = format!("module.exports = async () => ({{ body: `{text} ${{require('is-number')(7)}}` }})");
        zip(&[("package.json", r#"{"dependencies": {"is-number": "7.0.0"}}"#.into()), ("index.js", main)])
    };
    let function = platform().tenant().deploy_archive(&[("language", "nodejs")], &project("first"));
    assert_eq!(function.get("").is(200).text(), "first true");
    function.update_archive(&[], &project("second")).is(200);
    assert_has(&build_log(&function), REUSED);
    assert_eq!(function.get("").is(200).text(), "second true");
}
