use std::fs;
use std::process::Command;

use meitner_harness::archive::{FORM, form, noise, zip};
use meitner_harness::{HELLO, can_run, has_program, platform, under_load};
use serde_json::json;

const MAIN: &str = "from lib import wörter\ndef main(event, context): return wörter.GREETING\n";
const WORDS: &str = "GREETING = 'grüß'\n";

fn returning(text: &str) -> Vec<u8> {
    zip(&[("main.py", format!("def main(event, context): return {text:?}"))])
}

#[test]
fn a_function_is_created_from_an_archive_and_described() {
    let tenant = platform().tenant();
    for name in ["db", "mail"] {
        tenant.api("POST", "/secrets", json!({ "name": name, "data": { "a": "b" } })).is(201);
    }
    let fields = [
        ("name", "zipped"),
        ("entrypoint", "app.run"),
        ("route", "/z"),
        ("methods", "put,GET"),
        ("timeout", "7"),
        ("ttl", ""),
        ("buildcmd", ""),
        ("secrets", "db, mail"),
        ("public", "true"),
        ("env", r#"{"A": "b"}"#),
    ];
    let archive = zip(&[("app.py", b"def run(event, context): return 'zipped'".into()), ("data", noise(300_000))]);
    let expected = json!({
        "name": "zipped", "package": "zipped-pkg", "httptrigger": "zipped-route", "route": "/z", "expires_at": null,
        "namespace": tenant.namespace(), "environment": "python-env", "source_type": "archive",
    "found": { "language": "python", "version": null, "interface": "handler", "entrypoint": "app.run", "command": null, "reason": "app.py has a handler" },
    });
    let created = tenant.create_from(&fields, &archive);
    assert_eq!(created.json(), expected);
    let function = tenant.deployed(created);
    assert_eq!(function.get("").is(200).text(), "zipped");

    let described = function.becomes("ready");
    let expected = json!({
        "source_type": "archive", "archive_filename": "code.zip", "code": "", "entrypoint": "app.run", "timeout": 7,
        "methods": ["PUT", "GET"], "public": true, "env": { "A": "b" }, "secrets": ["db", "mail"], "build_log": "",
    });
    for (field, value) in expected.as_object().unwrap().iter() {
        assert_eq!(&described[field], value, "{field}");
    }

    let in_environment = |name| tenant.create_from(&[("language", ""), ("environment", name)], &returning("found"));
    assert_eq!(tenant.deployed(in_environment("python-env")).get("").is(200).text(), "found");
    in_environment("absent").fails(400, "environment");
    tenant.create_from(&[("language", "nodejs"), ("environment", "python-env")], &archive).fails(400, "environment");
}

#[test]
fn a_bad_form_names_its_field_and_creates_nothing() {
    let tenant = platform().tenant();
    let archive = returning("");
    for field in
        [("name", "A"), ("language", "cobol"), ("timeout", "soon"), ("public", "maybe"), ("env", "A=b"), ("ttl", "0d")]
    {
        tenant.create_from(&[field], &archive).fails(400, field.0);
    }
    let post = |body: &[u8]| tenant.send("POST", "/console/api/functions", &[FORM], body);
    post(&form(&[("name", "a"), ("language", "python")], None)).fails(400, "archive is required");
    post(&archive).fails(400, "archive is required");
    post(&form(&[("name", "a")], Some(&archive))[..150]).fails(400, "malformed");

    let mut damaged = zip(&[("main.py", noise(1000))]);
    damaged[500] ^= 1;
    for (archive, cause) in [
        (HELLO.into(), "must be a zip"),
        (b"\x1f\x8b\x08".into(), ".tar.gz"),
        (Vec::new(), "an empty file"),
        (archive[..archive.len() - 30].into(), "incomplete"),
        (damaged, "main.py"),
        (zip(&[("", ""); 0]), "no files"),
        (zip(&[("../main.py", HELLO)]), "outside the package"),
        (zip(&[("main.py", HELLO), ("passwords@", "/etc/passwd")]), r#""passwords" in the archive is a link"#),
    ] {
        tenant.create_from(&[], &archive).fails(400, cause);
    }
    tenant.create_from(&[], &vec![0; (50 << 20) + 1]).fails(413, "50 MiB");
    // Its directory claims the size, which spares the test from making it.
    let mut huge = zip(&[("zeros", [0; 100])]);
    let size_at = huge.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap() + 24;
    huge[size_at..size_at + 4].copy_from_slice(&((1_u32 << 30) + 1).to_le_bytes());
    tenant.create_from(&[], &huge).fails(413, "1 GiB");
    assert!(["functions", "packages", "environments"].iter().all(|kind| tenant.names(kind).is_empty()));
}

#[test]
fn zips_from_windows_and_macos_work_like_a_clean_one() {
    let tenant = platform().tenant();
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let notepad = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for archive in [
        zip(&[("main.py", MAIN), ("lib/wörter.py", WORDS)]),
        zip(&[
            ("My App/main.py", MAIN),
            ("My App/lib/wörter.py", WORDS),
            ("__MACOSX/My App/._main.py", ""),
            (".DS_Store", ""),
        ]),
        zip(&[("app\\main.py", notepad(MAIN)), ("app\\lib\\", String::new()), ("app\\lib\\wörter.py", notepad(WORDS))]),
        zip(&[("./main.py", utf16(MAIN)), ("./lib/wörter.py", utf16(WORDS))]),
    ] {
        assert_eq!(tenant.deploy_archive(&[], &archive).get("").is(200).text(), "grüß");
    }

    // A client that sets the content type itself forgets the boundary, or names another type altogether.
    for (index, kind) in ["multipart/form-data", "application/json"].into_iter().enumerate() {
        let body = form(&[("name", &format!("typed-{index}")), ("language", "python")], Some(&returning("")));
        tenant.send("POST", "/console/api/functions", &[("Content-Type", kind)], &body).is(201);
    }
    let json = json!({ "name": "powershell", "language": "python", "code": HELLO }).to_string();
    tenant.send("POST", "/console/api/functions", &[FORM], &utf16(&json)).is(201);
}

#[test]
fn what_real_tools_make_works_or_is_refused_with_the_cause() {
    if !can_run(has_program("zip"), "zip") {
        return;
    }
    let tenant = platform().tenant();
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("app/lib")).unwrap();
    fs::write(folder.path().join("app/main.py"), format!("{MAIN}{}", "#".repeat(1000))).unwrap();
    fs::write(folder.path().join("app/lib/wörter.py"), WORDS).unwrap();
    let made_by = |command: &str| {
        let script = format!("rm -f out.zip; {command} >&2; cat out.zip");
        Command::new("sh").args(["-ec", &script]).current_dir(&folder).output().unwrap().stdout
    };
    for command in [
        "zip -r out.zip app",
        // Names in UTF-8 with no flag that says so, and sizes after the data, as on macOS.
        "LC_ALL=C zip -r - app | cat >out.zip; true",
        "zip -r -fz -0 -D out.zip app",
        "python3 -m zipfile -c out.zip app",
    ] {
        assert_eq!(tenant.deploy_archive(&[], &made_by(command)).get("").is(200).text(), "grüß", "{command}");
    }
    tenant.create_from(&[], &made_by("zip -r -P secret out.zip app")).fails(400, "without a password");
    tenant.create_from(&[], &made_by("zip -r -Z bzip2 out.zip app")).fails(400, "deflate");
    tenant.create_from(&[], &made_by("tar -cf out.zip app; true")).fails(400, "a tar file");
}

#[test]
fn modes_and_links_arrive_with_or_without_a_build() {
    let code = "import os
def main(event, context):
    here = os.path.dirname(__file__)
    return [os.access(f'{here}/{name}', os.X_OK) for name in ('tool', 'data')] + [open(f'{here}/deep/link').read()]";
    let files =
        [("main.py", code), ("tool*", ""), ("data", "linked"), ("deep/link@", "../data"), ("requirements.txt", "")];
    let tenant = platform().tenant();
    for files in [&files[..4], &files] {
        assert_eq!(tenant.deploy_archive(&[], &zip(files)).get("").is(200).json(), json!([true, false, "linked"]));
    }
}

#[test]
fn the_call_after_a_new_archive_runs_it_and_a_bad_one_changes_nothing() {
    let function = platform().tenant().python(HELLO);
    under_load(
        || {
            function.get("").is(200);
        },
        || {
            for version in ["1", "2", "3"] {
                let updated = function.update_archive(&[("timeout", "9")], &returning(version)).is(200).json();
                assert_eq!((&updated["updated"], &updated["package"]), (&json!(true), &function.describe()["package"]));
                assert_eq!(function.get("").is(200).text(), version);
            }
            function.update_archive(&[], &zip(&[("main.py", "\ndef main(:")])).fails(400, "main.py, line 2");
            function.api("PUT", "/archive", json!({})).fails(400, "archive is required");
        },
    );
    assert_eq!((function.get("").text(), &function.describe()["timeout"]), ("3".into(), &json!(9)));
    function.tenant.upload("PUT", "/functions/absent/archive", &[], &returning("")).fails(404, "absent");
    function.api("PUT", "/code", json!({ "code": HELLO })).is(200);
    assert_eq!(function.describe()["source_type"], "code");
}

#[test]
fn a_tenant_keeps_archives_for_its_own_packages() {
    let tenant = platform().tenant();
    let other = platform().tenant();
    let ask = |who: &meitner_harness::Tenant, method, path: &str, body: &[u8]| {
        let url = format!("{}/console/api{path}", who.platform.console);
        meitner_harness::send(method, &url, &[("X-Auth-Token", &who.token)], body)
    };
    ask(&tenant, "POST", "/archives", b"").fails(400, "empty");
    let stored = ask(&tenant, "POST", "/archives", b"some\0code").is(201).json();
    let path = format!("/archives/{}", stored["id"].as_str().unwrap());
    assert!(stored["bytes"] == 9 && stored["expires_at"].as_str() > stored["stored_at"].as_str(), "{stored}");
    let spec = json!({ "environment": { "name": "a", "namespace": "" }, "source": { "url": stored["url"] } });
    let package = json!({ "metadata": { "name": "mine" }, "spec": spec, "status": { "buildstatus": "none" } });
    for who in [&tenant, &other] {
        ask(who, "POST", "/resources/packages", package.to_string().as_bytes()).is(201);
    }

    let listed = ask(&tenant, "GET", "/archives", b"").is(200).json();
    assert_eq!((&listed[0]["packages"], &listed[0]["expires_at"]), (&json!(["mine"]), &json!(null)));
    for path in [&path, "/packages/mine/source"] {
        assert_eq!(ask(&tenant, "GET", path, b"").is(200).body, b"some\0code");
        ask(&other, "GET", path, b"").is(404);
    }
    ask(&tenant, "GET", "/packages/mine/deployment", b"").fails(404, "has no deployment");
    assert_eq!(ask(&other, "GET", "/archives", b"").is(200).json(), json!([]));
    ask(&other, "DELETE", &path, b"").fails(404, "no archive");
    ask(&tenant, "DELETE", &path, b"").fails(409, "mine");
    ask(&tenant, "DELETE", "/resources/packages/mine", b"").is(200);
    ask(&tenant, "DELETE", &path, b"").is(200);
    ask(&tenant, "GET", &path, b"").fails(404, "no archive");
}
