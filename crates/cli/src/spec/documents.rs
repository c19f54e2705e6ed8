//! The YAML documents of a spec directory, and where each came from.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use crate::{Error, Result, ignores};

pub const IGNORE_FILE: &str = ".specignore";
const MAX_FILES: usize = 10_000;

/// The part of a file that holds one document.
#[derive(Clone, Default)]
pub struct Origin {
    pub file: PathBuf,
    first_line: usize,
    text: String,
}

/// An error or a warning about one line of a spec file.
#[derive(Debug, thiserror::Error)]
#[error("{}:{line}: {message}", file.display())]
pub struct Diagnostic {
    file: PathBuf,
    line: usize,
    message: String,
}

impl Origin {
    pub fn mentions(&self, word: &str) -> bool {
        self.text.split(|character: char| !character.is_alphanumeric() && character != '-').any(|own| own == word)
    }

    /// Those of its file that it takes, counted from 0.
    pub fn lines(&self) -> std::ops::Range<usize> {
        self.first_line - 1..self.first_line - 1 + self.text.split_inclusive('\n').count()
    }

    /// The message, at the line of a field such as `spec.secrets[0].name`. That is found by the field's keys, in their
    /// order. Failing that, it is the document's first line.
    pub fn at_field(&self, field: &str, message: impl Display) -> Diagnostic {
        let lines: Vec<_> = self.text.lines().map(|line| line.split('#').next().unwrap_or_default()).collect();
        let mut at = lines.iter().position(|line| !line.trim().is_empty()).unwrap_or(0);
        for key in field.split('.').filter_map(|key| key.split('[').next()).filter(|key| !key.is_empty()) {
            let is_key = |word: &str| word.trim_matches(['"', '\'']).eq_ignore_ascii_case(key);
            let has_key = |line: &&str| {
                line.rsplit(':').skip(1).filter_map(|before| before.rsplit([' ', '{', ',']).next()).any(is_key)
            };
            // The nearest to the top level: keys such as `name` come again below others.
            let found = lines.iter().enumerate().skip(at).filter(|(_, line)| has_key(line));
            if let Some((index, _)) = found.min_by_key(|(_, line)| line.len() - line.trim_start().len()) {
                at = index;
            }
        }
        self.at_line(at, message)
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// The message, at one of the document's own lines, counted from 0.
    pub(super) fn at_line(&self, line: usize, message: impl Display) -> Diagnostic {
        Diagnostic { file: self.file.clone(), line: self.first_line + line, message: message.to_string() }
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
        if (extension == "yaml" || extension == "yml") && path.is_file() {
            files.push(path);
        }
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
pub fn split<'a>(file: &'a Path, text: &'a str) -> impl Iterator<Item = Origin> + 'a {
    let mut lines = text.split_inclusive('\n').zip(1..).peekable();
    std::iter::from_fn(move || {
        let (first, first_line) = lines.next()?;
        let first =
            if first.starts_with("---") { first.trim_start_matches('-').trim_start_matches(' ') } else { first };
        let rest = std::iter::from_fn(|| lines.next_if(|(line, _)| !line.starts_with("---")).map(|(line, _)| line));
        let text = std::iter::once(first).chain(rest).map(|line| if line.starts_with("%YAML") { "\n" } else { line });
        Some(Origin { file: file.into(), first_line, text: text.collect() })
    })
}
