//! The label that `spec apply --commitlabel` gives.

use std::path::Path;
use std::process::Command;

use crate::{Result, fail, text_file};

/// The short hash of the directory's commit, with `-dirty` if files have changed since.
pub fn commit_label(directory: &Path) -> Result<String> {
    let hash = git(directory, &["rev-parse", "--short", "HEAD"])?;
    let changes = git(directory, &["status", "--porcelain"])?;
    Ok(if changes.is_empty() { hash } else { format!("{hash}-dirty") })
}

fn git(directory: &Path, arguments: &[&str]) -> Result<String> {
    let output = match Command::new("git").arg("-C").arg(directory).args(arguments).output() {
        Ok(output) => output,
        Err(error) => fail!("--commitlabel needs git: {error}"),
    };
    if !output.status.success() {
        fail!("--commitlabel needs a commit: {}", text_file::decode(&output.stderr).trim());
    }
    Ok(text_file::decode(&output.stdout).trim().to_owned())
}
