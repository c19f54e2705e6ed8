//! The YAML documents of a spec directory, and where each came from.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use serde_json::Value;

use crate::{Error, Result, ignores, text_file};

pub const IGNORE_FILE: &str = ".specignore";
const MAX_FILES: usize = 10_000;

/// The part of a file that holds one document.
#[derive(Clone, Default)]
pub struct Origin {
    pub file: PathBuf,
    first_line: usize,
    text: String,
}

impl Origin {
    pub fn mentions(&self, word: &str) -> bool {
        self.text.split(|it: char| !it.is_alphanumeric() && it != '-').any(|own| own == word)
    }

    /// Those of its file that it takes, counted from 0.
    pub fn lines(&self) -> std::ops::Range<usize> {
        self.first_line - 1..self.first_line - 1 + self.text.split_inclusive('\n').count()
    }

    /// The message, after the file and the line of a field such as `spec.secrets[0].name`. That is found by the
    /// field's keys, in their order. Failing that, it is the document's first line.
    pub fn say(&self, field: &str, message: impl Display) -> String {
        let lines = Vec::from_iter(self.text.lines().map(|line| line.split('#').next().unwrap_or_default()));
        let mut at = lines.iter().position(|line| !line.trim().is_empty()).unwrap_or(0);
        for key in field.split('.').filter_map(|key| key.split('[').next()).filter(|key| !key.is_empty()) {
            let is_key = |word: &str| word.trim_matches(['"', '\'']).eq_ignore_ascii_case(key);
            let has_key = |line: &&str| {
                line.rsplit(':').skip(1).filter_map(|before| before.rsplit([' ', '{', ',']).next()).any(is_key)
            };
            // The nearest to the top level: keys such as `name` come again below others.
            let found = lines.iter().enumerate().skip(at).filter(|(_, line)| has_key(line));
            at = found.min_by_key(|(_, line)| line.len() - line.trim_start().len()).map_or(at, |(at, _)| at);
        }
        format!("{}:{}: {message}", self.file.display(), self.first_line + at)
    }

    /// `None` if there are only comments.
    pub fn parse(&self) -> Result<Option<Value>, String> {
        // Text such as `no` or `007` stays text, until it is known what the field takes.
        let options = serde_saphyr::options! {
            strict_booleans: true, leading_zero_numbers_as_strings: true, underscored_numbers_as_strings: true,
            with_snippet: false, emit_comments: false,
        };
        let error = match serde_saphyr::from_str_with_options(&self.text, options) {
            Ok(Value::Null) => return Ok(None),
            Ok(Value::Object(fields)) => return Ok((!fields.is_empty()).then_some(fields.into())),
            Ok(_) => return Err(self.say("", "this is not an object with a `kind`")),
            Err(error) => error,
        };
        let line = error.location().map_or(0, |place| (place.line() as usize).saturating_sub(1));
        // Its own line counts from the document's start.
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let message = message.split(" at line ").next().unwrap_or_default();
        let advice = if self.text.contains('\u{a0}') { "; replace the document's no-break spaces" } else { "" };
        Err(format!("{}:{}: {message}{advice}", self.file.display(), self.first_line + line))
    }
}

/// Every YAML file below the directory, in order, less those that the ignore file matches.
pub fn files(directory: &Path, ignore_file: &Path) -> Result<Vec<PathBuf>> {
    let ignored = ignores::read(directory, ignore_file)?;
    let mut walk = WalkBuilder::new(directory);
    walk.standard_filters(false).follow_links(true).sort_by_file_name(Ord::cmp).filter_entry(move |entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        // What macOS leaves beside a file on a foreign disk.
        !entry.file_name().as_encoded_bytes().starts_with(b"._")
            && !ignored.matched(entry.path(), is_folder).is_ignore()
    });
    let mut files = Vec::new();
    for entry in walk.build() {
        let path = match entry {
            Ok(entry) => entry.into_path(),
            Err(error) if is_editors_lock(&error) => continue,
            Err(error) => return Err(Error::failed(error)),
        };
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        files.extend(((extension == "yaml" || extension == "yml") && path.is_file()).then_some(path));
        if files.len() > MAX_FILES {
            return Err(Error::failed(format!("{} has over {MAX_FILES} YAML files", directory.display())));
        }
    }
    Ok(files)
}

/// Emacs marks a file that is being edited with a link to nowhere.
fn is_editors_lock(error: &ignore::Error) -> bool {
    let is_lock = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".#"));
    matches!(error, ignore::Error::WithPath { path, .. } if is_lock(path))
}

/// As in Fission, any line that starts with `---` parts two documents.
pub fn split(file: &Path) -> Result<Vec<Origin>> {
    let start = |first_line| Origin { file: file.into(), first_line, text: String::new() };
    let (mut documents, mut current) = (Vec::new(), start(1));
    for (mut line, number) in text_file::read(file)?.split_inclusive('\n').zip(1..) {
        if line.starts_with("---") {
            documents.push(std::mem::replace(&mut current, start(number)));
            line = line.trim_start_matches('-').trim_start_matches(' ');
        }
        current.text += if line.starts_with("%YAML") { "\n" } else { line };
    }
    documents.push(current);
    Ok(documents)
}
