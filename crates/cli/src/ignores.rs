//! Patterns in the syntax of `.gitignore`.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{Error, Result, text_file};

/// The rules in `file`, for the paths below `folder`. There are none if it does not exist.
pub fn read(folder: &Path, file: &Path) -> Result<Gitignore> {
    let text = if file.is_file() { text_file::read(file)? } else { String::new() };
    parse(folder, text.lines())
        .map_err(|PatternError { line, cause }| Error::failed(format!("{}:{line}: {cause}", file.display())))
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct PatternError {
    /// Counted from 1.
    line: usize,
    cause: ignore::Error,
}

pub fn parse<'a>(folder: &Path, patterns: impl IntoIterator<Item = &'a str>) -> Result<Gitignore, PatternError> {
    let mut rules = GitignoreBuilder::new(folder);
    for (pattern, line) in patterns.into_iter().zip(1..) {
        rules.add_line(None, pattern).map_err(|cause| PatternError { line, cause })?;
    }
    rules.build().map_err(|cause| PatternError { line: 1, cause })
}
