//! Each case of `cases.yaml` is a project, and what must be found in it.

use std::collections::BTreeMap;
use std::fs;

use meitner_bundle::{Bundle, Root};
use serde::Deserialize;

use super::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    files: BTreeMap<String, String>,
    /// Its one file is sent as it is.
    #[serde(default)]
    lone: bool,
    interface: Option<Interface>,
    entrypoint: Option<String>,
    command: Option<String>,
    current: Option<Stored>,
    /// The language, the interface, and the command or else the entrypoint.
    finds: Option<String>,
    /// Or a part of the question.
    asks: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    language: Language,
    entrypoint: String,
    startup: Option<Startup>,
}

fn zip(files: &BTreeMap<String, String>, save: impl Fn(&str) -> Vec<u8>) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, save(text)).unwrap();
    }
    meitner_bundle::pack(folder.path(), u64::MAX).unwrap()
}

fn project(zip: &[u8]) -> Project<'_> {
    Project::of_zip(Bundle::open(zip, Root::For(""), u64::MAX).unwrap())
}

impl Case {
    /// What is wrong, if anything.
    fn fault(&self, save: impl Fn(&str) -> Vec<u8>) -> Option<String> {
        let (name, text) = self.files.first_key_value().unwrap();
        let content = if self.lone { save(text) } else { zip(&self.files, save) };
        let project = if self.lone { Project::of_file(name, &content) } else { project(&content) };
        let asked = Asked {
            language: None,
            interface: self.interface,
            entrypoint: self.entrypoint.clone(),
            command: self.command.clone(),
        };
        let current = self.current.as_ref().map(|Stored { language, entrypoint, startup }| Current {
            language: *language,
            entrypoint: entrypoint.clone(),
            startup: startup.clone(),
            keeps_handler: false,
        });
        let outcome = detect(&project, &asked, current.as_ref()).map(|found| {
            format!("{} {} {}", found.language, found.interface(), found.command().unwrap_or(&found.entrypoint))
        });
        let is_right = match &outcome {
            Ok(found) => self.finds.as_deref() == Some(found.trim_end()),
            Err(question) => self.asks.as_ref().is_some_and(|part| question.to_string().contains(part)),
        };
        (!is_right).then(|| format!("{}: {outcome:?}", self.name))
    }
}

fn faults(save: impl Fn(&str) -> Vec<u8>) -> Vec<String> {
    let cases: Vec<Case> = serde_saphyr::from_str(include_str!("cases.yaml")).unwrap();
    cases.iter().filter_map(|case| case.fault(&save)).collect()
}

#[test]
fn each_project_is_taken_for_what_it_is() {
    assert_eq!(faults(|text| text.into()), [""; 0]);
}

#[test]
fn files_from_windows_are_taken_alike() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(faults(|text| windows(text).into()), [""; 0]);
    assert_eq!(faults(|text| windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect()), [""; 0]);
}

#[test]
fn a_file_that_is_cut_off_anywhere_causes_no_panic() {
    let cases: Vec<Case> = serde_saphyr::from_str(include_str!("cases.yaml")).unwrap();
    for (name, text) in cases.iter().flat_map(|case| &case.files) {
        for (end, _) in text.char_indices() {
            let cut = format!("{}é", &text[..end]);
            let _ = detect(&Project::of_file(name, cut.as_bytes()), &Asked::default(), None);
        }
    }
}

#[test]
fn the_first_version_that_fits_is_chosen() {
    let python = ["3.11.7", "3.13", "3.12.1"];
    let nodejs = ["24", "22.11.0", "20.20.2"];
    let engines = |range: &str| format!(r#"{{"engines": {{"node": "{range}"}}}}"#);
    let requires = |range: &str| format!("[project]\nrequires-python = '{range}'");
    let cases = [
        (".python-version", "3.12.9\n".into(), Some("3.12.1")),
        (".python-version", "# ours\ncpython@3.13".into(), Some("3.13")),
        (".python-version", "3".into(), Some("3.11.7")),
        (".python-version", "my-virtualenv".into(), Some("3.11.7")),
        (".python-version", "3.1".into(), None),
        ("pyproject.toml", requires(">=3.9"), Some("3.11.7")),
        ("pyproject.toml", requires(">=3.13.2"), Some("3.13")),
        ("pyproject.toml", requires(">= 3.12, <3.13"), Some("3.12.1")),
        ("pyproject.toml", requires("==3.12.*"), Some("3.12.1")),
        ("pyproject.toml", requires("==3.12.7"), Some("3.12.1")),
        ("pyproject.toml", requires(">=3.14"), None),
        ("pyproject.toml", "[tool.poetry.dependencies]\npython = '^3.12'".into(), Some("3.13")),
        ("pyproject.toml", "[tool.poetry.dependencies]\npython = '>=3.12,<3.13'".into(), Some("3.12.1")),
        (".nvmrc", "v22.1.0".into(), Some("22.11.0")),
        (".nvmrc", "lts/iron".into(), Some("20.20.2")),
        (".nvmrc", "lts/*".into(), Some("24")),
        (".node-version", "16".into(), None),
        ("package.json", engines(">=18"), Some("24")),
        ("package.json", engines("^18.19 || 20.x"), Some("20.20.2")),
        ("package.json", engines("22.1.0"), Some("22.11.0")),
        ("package.json", engines("<18"), None),
    ];
    for (file, text, expected) in cases {
        let content = zip(&[(file.into(), text.clone())].into(), |text| text.into());
        let is_python = file.contains("py");
        let requirement =
            Requirement::of(&project(&content), if is_python { Language::Python } else { Language::Nodejs });
        assert_eq!(requirement.choose(if is_python { &python } else { &nodejs }).ok(), expected, "{file}: {text}");
    }
}
