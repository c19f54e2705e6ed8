//! The difference between two versions.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use bytes::Bytes;
use meitner_api::functions::{ChangedFile, ChangedSetting, Difference, FileChange};
use meitner_bundle::{Bundle, Root};
use meitner_resources::{Function, FunctionVersion, Object, annotations};
use serde_json::{Value, json};
use similar::TextDiff;

const MAX_FILES: usize = 200;
const MAX_FILE_BYTES: u64 = 1 << 20;
/// Of all files' lines together.
const MAX_SHOWN_BYTES: usize = 1 << 20;
/// After this, a difference is still right, but may not be the shortest.
const SEARCH_TIME: Duration = Duration::from_secs(2);

/// A version, and its code as it was sent.
pub struct Side {
    pub version: FunctionVersion,
    pub code: Bytes,
}

/// A zip's files, or the one file that is all the code.
enum Files<'a> {
    Zip(Bundle<'a>),
    One { name: &'a str, code: &'a [u8] },
}

/// `lone_name` is what code that is one file is called. It may take seconds.
pub fn difference(from: &Side, to: &Side, lone_name: &str) -> Difference {
    let mut old = from.files(lone_name);
    let mut new = to.files(lone_name);
    let mut paths: BTreeSet<_> = old.paths().into_iter().chain(new.paths()).collect();
    paths.retain(|path| old.stamp(path) != new.stamp(path));
    Difference {
        from: from.version.name().into(),
        to: to.version.name().into(),
        settings: changed_settings(from.settings(), to.settings()),
        truncated: paths.len() > MAX_FILES,
        files: changed_files(&mut old, &mut new, paths),
    }
}

fn changed_settings(mut before: BTreeMap<String, Value>, mut after: BTreeMap<String, Value>) -> Vec<ChangedSetting> {
    let names: BTreeSet<_> = before.keys().chain(after.keys()).cloned().collect();
    let mut changed = Vec::new();
    for name in names {
        let from = before.remove(&name).unwrap_or_default();
        let to = after.remove(&name).unwrap_or_default();
        if from != to {
            changed.push(ChangedSetting { name, from, to });
        }
    }
    changed
}

fn changed_files(old: &mut Files<'_>, new: &mut Files<'_>, paths: BTreeSet<String>) -> Vec<ChangedFile> {
    let deadline = Instant::now() + SEARCH_TIME;
    let mut bytes_left = MAX_SHOWN_BYTES;
    let mut changed = Vec::new();
    for path in paths.into_iter().take(MAX_FILES) {
        let change = match (old.stamp(&path), new.stamp(&path)) {
            (None, _) => FileChange::Added,
            (_, None) => FileChange::Removed,
            _ => FileChange::Changed,
        };
        let texts = old.text(&path).zip(new.text(&path));
        let diff = texts.map(|(old, new)| unified(&old, &new, deadline)).filter(|diff| diff.len() <= bytes_left);
        bytes_left -= diff.as_ref().map_or(0, String::len);
        changed.push(ChangedFile { path, change, diff });
    }
    changed
}

fn unified(old: &str, new: &str, deadline: Instant) -> String {
    TextDiff::configure().deadline(deadline).diff_lines(old, new).unified_diff().to_string()
}

impl Files<'_> {
    fn paths(&self) -> Vec<String> {
        match self {
            Self::Zip(bundle) => bundle.files().map(Into::into).collect(),
            Self::One { code: [], .. } => Vec::new(),
            Self::One { name, .. } => vec![name.to_string()],
        }
    }

    /// A file's size and checksum. A zip has them, so only the files that changed are unpacked.
    fn stamp(&mut self, path: &str) -> Option<(u64, u32)> {
        match self {
            Self::Zip(bundle) => bundle.stamp(path),
            Self::One { name, code } => (*name == path && !code.is_empty()).then(|| meitner_bundle::stamp(code)),
        }
    }

    /// Empty for a file that is not there, and `None` for one that is long or no text.
    fn text(&mut self, path: &str) -> Option<String> {
        let Some((bytes, _)) = self.stamp(path) else { return Some(String::new()) };
        if bytes > MAX_FILE_BYTES {
            return None;
        }
        let content = match self {
            Self::Zip(bundle) => bundle.read(path)?,
            Self::One { code, .. } => code.to_vec(),
        };
        String::from_utf8(content).ok().filter(|text| !text.contains('\0'))
    }
}

impl Side {
    fn files<'a>(&'a self, lone_name: &'a str) -> Files<'a> {
        let entrypoint = self.version.spec.snapshot.entrypoint().unwrap_or_default();
        let root = self.version.setting(annotations::SOURCE_ROOT).map_or(Root::For(entrypoint), Root::At);
        match Bundle::open(&self.code, root, u64::MAX) {
            Ok(bundle) => Files::Zip(bundle),
            Err(_) => Files::One { name: lone_name, code: &self.code },
        }
    }

    /// By their dotted names.
    fn settings(&self) -> BTreeMap<String, Value> {
        let mut function = Function::default();
        self.version.restore(&mut function, None);
        let env = function.env().unwrap_or_default();
        let own_cell = function.annotation(annotations::OWN_CELL);

        let mut settings = BTreeMap::new();
        flatten("", json!({ "env": env, annotations::OWN_CELL: own_cell }), &mut settings);
        let env_from_secrets = function.annotation(annotations::ENV_FROM_SECRETS);
        let command = function.annotation(annotations::COMMAND);
        let others =
            json!({ "interface": function.interface(), "command": command, "env_from_secrets": env_from_secrets });
        flatten("", others, &mut settings);
        let network = function.annotation(annotations::NETWORK);
        let features =
            json!({ "volume": function.volume(), "network": network, "release": function.release_command() });
        flatten("", features, &mut settings);
        flatten("", json!(function.spec), &mut settings);
        settings
    }
}

fn flatten(name: &str, value: Value, into: &mut BTreeMap<String, Value>) {
    let Value::Object(fields) = value else {
        into.insert(name.into(), value);
        return;
    };
    let dot = if name.is_empty() { "" } else { "." };
    for (field, value) in fields {
        flatten(&format!("{name}{dot}{field}"), value, into);
    }
}
