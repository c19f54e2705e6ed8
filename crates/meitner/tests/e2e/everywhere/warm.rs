//! Warm processes, from `cases/warm.yaml`: what they save, and that a function cannot tell the difference.

use std::collections::{BTreeMap, BTreeSet};

use meitner_harness::archive::zip;
use meitner_harness::{Deployed, Tenant, assert_has, at_once, has_language, platform};
use serde::Deserialize;
use serde_json::{Value, json};

const CASES: &str = include_str!("../cases/warm.yaml");
pub const READY: &str = "a warm process is ready";
/// With fewer, a function gets no warm process.
const FILES_OF_A_LIBRARY: usize = 12;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    language: String,
    /// What the library does when it is imported.
    library: String,
    /// The function's top level, before and after it imports that.
    before: String,
    after: String,
    /// An expression that the function answers with.
    value: String,
    files: BTreeMap<String, String>,
    /// What every instance answers. Without it, each must answer something else.
    is: Option<Value>,
    /// The library was imported in another process than the instance's.
    is_shared: bool,
    logs: Option<String>,
}

impl Case {
    /// The library is installed as a build would leave it. So is `ballast`, which any warm process can import.
    fn python_files(&self) -> Vec<(String, String)> {
        let Self { library, before, after, value, .. } = self;
        let parts = (0..FILES_OF_A_LIBRARY).map(|number| format!("part{number}")).collect::<Vec<_>>();
        let main = format!(
            "import os, ballast\n{before}\nimport library\n{after}\ndef main(event, context):
            if event['query']: os._exit(1)
            return {{'is_shared': library.PID != os.getpid(), 'value': {value}}}"
        );
        let mut files = vec![
            ("main.py".into(), main),
            ("library/__init__.py".into(), format!("import os\nPID = os.getpid()\n{library}")),
            (
                "ballast/__init__.py".into(),
                format!("import time\nfrom . import {}\ntime.sleep(0.01)", parts.join(", ")),
            ),
            ("all-1.dist-info/RECORD".into(), "library/__init__.py,,\nballast/__init__.py,,\n".into()),
        ];
        files.extend(parts.iter().map(|part| (format!("ballast/{part}.py"), String::new())));
        files
    }

    fn ruby_files(&self) -> Vec<(String, String)> {
        let Self { library, before, after, value, .. } = self;
        let gem = "vendor/bundle/ruby/3.0.0/gems/all-1/lib";
        let main = format!(
            "require 'json'\nrequire 'ballast'\n{before}\nrequire 'library'\n{after}\ndef handler(context)
            exit!(1) unless context.request.query_string.empty?
            JSON.generate(is_shared: PID != Process.pid, value: {value})\nend"
        );
        let ballast = format!("{FILES_OF_A_LIBRARY}.times {{ require \"ballast/part#{{_1}}\" }}\nsleep 0.01");
        let mut files = vec![
            ("main.rb".into(), main),
            (format!("{gem}/library.rb"), format!("PID = Process.pid\n{library}")),
            (format!("{gem}/ballast.rb"), ballast),
        ];
        files.extend((0..FILES_OF_A_LIBRARY).map(|number| (format!("{gem}/ballast/part{number}.rb"), String::new())));
        files
    }

    fn deploy(&self, tenant: &Tenant) -> Deployed {
        let mut files = if self.language == "ruby" { self.ruby_files() } else { self.python_files() };
        files.extend(self.files.clone());
        let files: Vec<_> = files.iter().map(|(path, text)| (path.as_str(), text)).collect();
        tenant.deploy_archive(&[("language", &self.language), ("interface", "handler")], &zip(&files))
    }

    fn check(&self, tenant: &Tenant) {
        let name = &self.name;
        let function = self.deploy(tenant);
        let first = function.get("").is(200).json();
        assert_eq!(first["is_shared"], false, "{name}");
        function.logged(READY);
        let later = [(); 2].map(|()| from_a_new_instance(&function));
        assert!(later.iter().all(|answer| answer["is_shared"] == self.is_shared), "{name}: {later:?}");
        let values: BTreeSet<_> = later.iter().chain([&first]).map(|answer| answer["value"].to_string()).collect();
        match &self.is {
            Some(value) => assert_eq!(values, [value.to_string()].into(), "{name}"),
            None => assert_eq!(values.len(), 3, "{name}: {values:?}"),
        }
        if let Some(text) = &self.logs {
            function.logged(text);
        }
        function.api("DELETE", "", Value::Null).is(200);
    }
}

/// For a function that exits when it is called with a query.
pub fn from_a_new_instance(function: &Deployed) -> Value {
    function.get("?exit=1").is(502);
    function.get("").is(200).json()
}

fn check_cases(language: &str) {
    if !has_language(language) {
        return;
    }
    let mut cases: Vec<Case> = serde_saphyr::from_str(CASES).unwrap();
    cases.retain(|case| case.language == language);
    let tenant = platform().tenant();
    for some in cases.chunks(4) {
        at_once(some.len(), |index| some[index].check(&tenant));
    }
}

#[test]
fn python_instances_start_warm_where_that_changes_nothing() {
    check_cases("python");
}

#[test]
fn ruby_instances_start_warm_where_that_changes_nothing() {
    check_cases("ruby");
}

#[test]
fn a_warm_process_can_read_no_more_than_the_functions_that_it_serves() {
    let tenant = platform().tenant();
    tenant.api("POST", "/secrets", json!({ "name": "db", "data": { "password": "sesame" } })).is(201);
    let code = "import glob, os\ndef main(event, context): return [os.path.realpath(path) for path in [__file__, *glob.glob('/secrets/*/*/*')]]";
    let paths = tenant.deploy(json!({ "code": code, "secrets": ["db"] })).get("").is(200).json();
    assert_eq!(paths.as_array().unwrap().len(), 2);
    let library = format!(
        "OUTCOMES = []\nfor path in {paths}:
        try: OUTCOMES.append(open(path).read())
        except OSError as error: OUTCOMES.append(type(error).__name__)"
    );
    let case = Case {
        language: "python".into(),
        library,
        value: "library.OUTCOMES".into(),
        is: Some(json!(["PermissionError", "PermissionError"])),
        is_shared: true,
        ..Case::default()
    };
    case.check(&tenant);
}

#[test]
fn a_nodejs_spare_compiles_libraries_ahead_and_runs_none_of_them() {
    if !has_language("nodejs") {
        return;
    }
    let main = "process.env.SET = 'before';
        const parts = Array.from({ length: 12 }, (_, number) => require(`library/part${number}.js`));
        module.exports = async ({ request }) => {
          if (request.query.exit) process.exit(1);
          return { body: { ...parts[0], path: (await parts[1].later()).sep, stack: parts[0].where() } };
        };";
    let part = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
        exports.set = process.env.SET; exports.parent = module.parent.filename.split('/').pop();
        exports.where = () => new Error().stack.split('\\n')[1].split('/').pop();
        exports.isAhead = Object.getOwnPropertySymbols(module).includes(Symbol.for('meitner.compiled'));";
    let mut files: Vec<_> = (0..12).map(|number| (format!("node_modules/library/part{number}.js"), part)).collect();
    files[1].1 = "exports.later = () => import('node:path');";
    files.push(("main.js".into(), main));
    let files: Vec<_> = files.iter().map(|(path, text)| (path.as_str(), text)).collect();
    let function = platform().tenant().deploy_archive(&[("language", "nodejs"), ("entrypoint", "main")], &zip(&files));
    let mut first = function.get("").is(200).json();
    assert_eq!([&first["isAhead"], &first["set"], &first["path"]], [&json!(false), &json!("before"), &json!("/")]);
    assert_has(first["stack"].as_str().unwrap(), "part0.js:3:");
    function.logged(READY);
    first["isAhead"] = true.into();
    assert_eq!(from_a_new_instance(&function), first);
}
