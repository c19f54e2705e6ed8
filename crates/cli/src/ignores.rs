//! Patterns in the syntax of `.gitignore`.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{Error, Result, text_file};

/// The rules in `file`, for the paths below `folder`. There are none if it does not exist.
pub fn read(folder: &Path, file: &Path) -> Result<Gitignore> {
    let text = if file.is_file() { text_file::read(file)? } else { String::new() };
    parse(folder, text.lines()).map_err(|(line, error)| Error::failed(format!("{}:{line}: {error}", file.display())))
}

/// An error comes with the number of its pattern, from 1.
pub fn parse<'a>(
    folder: &Path,
    patterns: impl IntoIterator<Item = &'a str>,
) -> Result<Gitignore, (usize, ignore::Error)> {
    let mut rules = GitignoreBuilder::new(folder);
    for (pattern, number) in patterns.into_iter().zip(1..) {
        rules.add_line(None, pattern).map_err(|error| (number, error))?;
    }
    rules.build().map_err(|error| (1, error))
}
