//! A function's environment variables, and whether they need a process of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use meitner_wire::{Failure, FailureKind, Files, Launch, SecretVariables};

pub type Variables = BTreeMap<String, String>;

/// They travel in the head of one frame, with the function's own.
const MAX_SECRET_BYTES: usize = 64 * 1024;
const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
/// Where a function keeps the shared libraries that it brings.
const LIBRARY_FOLDERS: [&str; 2] = ["lib", "."];
/// Many apps set these by habit, and every instance behaves so already.
const WITHOUT_EFFECT: [&str; 2] = ["PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"];

/// Adds the variables that one Secret or ConfigMap gives. A key that is no name for one, such as `tls.crt`, stays only a file.
pub fn add_from_secret(variables: &mut Variables, source: &SecretVariables, files: &Files) -> Result<(), Failure> {
    let secret = &source.secret;
    let kind = if source.is_config_map { "ConfigMap" } else { "secret" };
    let refuse =
        |cause: String| FailureKind::Load.because(format!("its variables from the {kind} {secret:?}: {cause}"));
    let wanted = match &source.only {
        Some((key, _)) if source.is_optional && !files.contains_key(key) => Vec::new(),
        Some((key, variable)) => vec![(key, variable.clone())],
        None => {
            let prefixed = files.keys().map(|key| (key, format!("{}{key}", source.prefix)));
            prefixed.filter(|(_, variable)| is_name(variable)).collect()
        }
    };
    for (key, variable) in wanted {
        let content = files.get(key).ok_or_else(|| refuse(format!("it has no key {key:?}")))?;
        let text = str::from_utf8(&content.0).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| refuse(format!("the value of {key:?} is not text")))?;
        variables.insert(variable, text.into());
    }
    if serde_json::json!(variables).to_string().len() > MAX_SECRET_BYTES {
        return Err(refuse(format!("those of all its secrets are over the limit of {} KiB", MAX_SECRET_BYTES / 1024)));
    }
    Ok(())
}

fn is_name(key: &str) -> bool {
    key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && key.starts_with(|first: char| !first.is_ascii_digit())
}

/// Lets the shared libraries that the code brings be loaded by their names.
pub fn add_library_path(variables: &mut Variables, code: &Path) {
    let folders = LIBRARY_FOLDERS.into_iter().map(|folder| code.join(folder)).filter(|folder| has_libraries(folder));
    let mut path: Vec<_> = variables.get(LIBRARY_PATH).cloned().into_iter().collect();
    path.extend(folders.map(|folder| folder.display().to_string()));
    if !path.is_empty() {
        variables.insert(LIBRARY_PATH.into(), path.join(":"));
    }
}

fn has_libraries(folder: &Path) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_str().is_some_and(is_library))
}

/// `libz.so` or `libz.so.1`, and not a Python module such as `libxml.cpython-313-x86_64-linux-gnu.so`.
fn is_library(name: &str) -> bool {
    name.starts_with("lib") && (name.ends_with(".so") || name.contains(".so.")) && !name.contains(".cpython-")
}

/// Whether any of them is read only when a process starts.
pub fn need_a_fresh_process(variables: &Variables, launch: &Launch) -> bool {
    let mut names = variables.keys().filter(|name| !WITHOUT_EFFECT.contains(&name.as_str()));
    names.any(|name| launch.start_variables.iter().any(|start| name.starts_with(start)))
}
