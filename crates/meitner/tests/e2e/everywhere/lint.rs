use meitner_harness::archive::{FORM, form, zip};
use meitner_harness::{HELLO, assert_has, has_language, platform};
use serde_json::json;

const PATH: &str = "/ai/lint-archive";

#[test]
fn each_file_is_parsed_by_its_own_language_and_none_is_run() {
    if !["nodejs", "php", "ruby"].into_iter().all(has_language) {
        return;
    }
    let tenant = platform().tenant();
    let archive = zip(&[
        ("app/a.py", "exit(1)\ndef run(): pass"),
        ("app/b.py", "\ndef broken(:"),
        ("app/c.js", "\nlet = = 1;"),
        ("app/d.php", "<?php\nfunction ("),
        ("app/e.rb", "\nend"),
        ("app/notes.txt", "def broken(:"),
    ]);
    let answer = tenant.upload("POST", PATH, &[("entrypoint", "a.run")], &archive).is(200).json();
    let rows = answer["results"].as_array().unwrap();
    assert_eq!((&answer["ok"], rows.len(), &rows[0]), (&json!(false), 6, &json!({ "file": "a.py", "ok": true })));
    for (row, file) in rows[1..].iter().zip(["b.py", "c.js", "d.php", "e.rb"]) {
        assert_eq!((&row["file"], &row["ok"]), (&json!(file), &json!(false)));
        assert_has(row["output"].as_str().unwrap(), &format!("{file}, line 2"));
    }
    assert_eq!(rows[5], json!({ "file": "a.run", "ok": true, "output": "the entrypoint exists" }));
    assert!(["functions", "packages", "environments"].iter().all(|kind| tenant.names(kind).is_empty()));
}

#[test]
fn the_entrypoints_module_and_function_must_both_exist() {
    let tenant = platform().tenant();
    let archive = zip(&[("main.py", HELLO)]);
    for (entrypoint, is_ok) in [("", true), ("main.absent", false), ("absent.main", false)] {
        assert_eq!(tenant.upload("POST", PATH, &[("entrypoint", entrypoint)], &archive).is(200).json()["ok"], is_ok);
    }
}

#[test]
fn there_must_be_something_to_check() {
    let tenant = platform().tenant();
    tenant
        .send("POST", &format!("/console/api{PATH}"), &[FORM], &form(&[("language", "python")], None))
        .fails(400, "archive");
    tenant.upload("POST", PATH, &[], b"text").fails(400, "zip");
    tenant.upload("POST", PATH, &[], &zip(&[("notes.txt", "")])).fails(400, "no .py, .js");
    tenant.upload("POST", PATH, &[("language", "ruby")], &zip(&[("main.py", HELLO)])).fails(400, "no .rb files");
    tenant.upload("POST", PATH, &[("language", "cobol")], &zip(&[("main.py", HELLO)])).fails(400, "language");
}
