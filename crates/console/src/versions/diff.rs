//! The difference between two versions.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use bytes::Bytes;
use meitner_bundle::{Bundle, Root};
use meitner_resources::{Function, FunctionVersion, Object, annotations};
use serde::Serialize;
use serde_json::{Value, json};
use similar::TextDiff;
use utoipa::ToSchema;

const MAX_FILES: usize = 200;
const MAX_FILE_BYTES: usize = 1 << 20;
/// Of all files' lines together.
const MAX_SHOWN_BYTES: usize = 1 << 20;
/// After this, a difference is still right, but no longer the shortest.
const SEARCH_TIME: Duration = Duration::from_secs(2);

#[derive(Serialize, ToSchema)]
pub struct Difference {
    from: String,
    to: String,
    settings: Vec<ChangedSetting>,
    files: Vec<ChangedFile>,
    /// More files differ than are listed.
    truncated: bool,
}

#[derive(Serialize, ToSchema)]
pub struct ChangedSetting {
    /// A field of the Function's `spec`, or `env.NAME`.
    name: String,
    from: Value,
    to: Value,
}

#[derive(Serialize, ToSchema)]
pub struct ChangedFile {
    path: String,
    /// `added`, `removed` or `changed`.
    change: &'static str,
    /// In the unified format. Null for a file that is long or no text.
    diff: Option<String>,
}

/// A version, and its code as it was sent.
pub struct Side {
    pub version: FunctionVersion,
    pub code: Bytes,
}

/// A zip's files, or the one file that is all the code.
enum Files<'a> {
    Zip(Bundle<'a>),
    One(&'a str, &'a [u8]),
}

impl Files<'_> {
    fn paths(&self) -> Vec<String> {
        match self {
            Self::Zip(bundle) => bundle.files().map(Into::into).collect(),
            Self::One(name, code) => Vec::from_iter((!code.is_empty()).then(|| name.to_string())),
        }
    }

    /// Differs if the content does. A zip has it, so that only the files that changed are unpacked.
    fn stamp(&mut self, path: &str) -> Option<(u64, u32)> {
        match self {
            Self::Zip(bundle) => bundle.stamp(path),
            Self::One(name, code) => (*name == path && !code.is_empty()).then(|| meitner_bundle::stamp(code)),
        }
    }

    fn text(&mut self, path: &str) -> Option<String> {
        let Some((bytes, _)) = self.stamp(path) else { return Some(String::new()) };
        let content = match self {
            _ if bytes > MAX_FILE_BYTES as u64 => return None,
            Self::Zip(bundle) => bundle.read(path)?,
            Self::One(_, code) => code.to_vec(),
        };
        String::from_utf8(content).ok().filter(|text| !text.contains('\0'))
    }
}

impl Side {
    fn files<'a>(&'a self, lone_name: &'a str) -> Files<'a> {
        let entrypoint = self.version.spec.snapshot.entrypoint().unwrap_or_default();
        let root = self.version.setting(annotations::SOURCE_ROOT).map_or(Root::For(entrypoint), Root::At);
        Bundle::open(&self.code, root, u64::MAX).map_or(Files::One(lone_name, &self.code), Files::Zip)
    }

    fn settings(&self) -> BTreeMap<String, Value> {
        let mut function = Function::default();
        self.version.restore(&mut function, None);
        let mut settings = BTreeMap::new();
        let own_cell = function.annotation(annotations::OWN_CELL);
        flatten(
            "",
            json!({ "env": function.env().unwrap_or_default(), annotations::OWN_CELL: own_cell }),
            &mut settings,
        );
        flatten("", json!(function.spec), &mut settings);
        settings
    }
}

fn flatten(name: &str, value: Value, into: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(fields) => {
            let dot = if name.is_empty() { "" } else { "." };
            fields.into_iter().for_each(|(field, value)| flatten(&format!("{name}{dot}{field}"), value, into));
        }
        value => drop(into.insert(name.into(), value)),
    }
}

impl Difference {
    /// `lone_name` is what code that is one file is called. It may take seconds.
    pub fn between(from: &Side, to: &Side, lone_name: &str) -> Self {
        let (mut before, mut after) = (from.settings(), to.settings());
        let names = BTreeSet::from_iter(before.keys().chain(after.keys()).cloned());
        let settings = names.into_iter().map(|name| {
            let [from, to] = [&mut before, &mut after].map(|side| side.remove(&name).unwrap_or_default());
            ChangedSetting { name, from, to }
        });
        let settings = settings.filter(|setting| setting.from != setting.to).collect();

        let (mut old, mut new) = (from.files(lone_name), to.files(lone_name));
        let mut paths = BTreeSet::from_iter(old.paths().into_iter().chain(new.paths()));
        paths.retain(|path| old.stamp(path) != new.stamp(path));
        let (truncated, deadline, mut room) = (paths.len() > MAX_FILES, Instant::now() + SEARCH_TIME, MAX_SHOWN_BYTES);
        let files = paths.into_iter().take(MAX_FILES).map(|path| {
            let change = match (old.stamp(&path), new.stamp(&path)) {
                (None, _) => "added",
                (_, None) => "removed",
                _ => "changed",
            };
            let diff = old.text(&path).zip(new.text(&path)).map(|(old, new)| {
                TextDiff::configure().deadline(deadline).diff_lines(&old, &new).unified_diff().to_string()
            });
            let diff = diff.filter(|diff| diff.len() <= room);
            room -= diff.as_ref().map_or(0, String::len);
            ChangedFile { path, change, diff }
        });
        let [from, to] = [from, to].map(|side| side.version.name().into());
        Self { from, to, settings, files: files.collect(), truncated }
    }
}
