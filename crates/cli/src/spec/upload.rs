//! The document of a spec directory that says which local files make an archive.

use std::path::{Path, PathBuf};

use meitner_resources::Archive;
use serde::{Deserialize, Serialize};

use crate::pack::{self, Matches};
use crate::{Result, fail};

const SCHEME: &str = "archive://";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "kind")]
pub struct ArchiveUploadSpec {
    pub name: String,
    pub include: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exclude: Option<Vec<String>>,
    /// Where the globs start, from the spec directory's parent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rootdir: Option<String>,
}

impl ArchiveUploadSpec {
    /// How a Package in a spec file names it.
    pub fn archive(&self) -> Archive {
        Archive { kind: Some("url".into()), url: Some(format!("{SCHEME}{}", self.name)), ..Archive::default() }
    }

    /// The upload that an archive in a spec file names. A stored archive's URL has the same scheme, and then a path.
    pub fn named_by(archive: &Archive) -> Option<&str> {
        archive.url.as_deref()?.strip_prefix(SCHEME).filter(|name| !name.starts_with('/'))
    }

    pub fn root(&self, spec_directory: &Path) -> PathBuf {
        let parent = match spec_directory.parent() {
            Some(parent) if spec_directory.file_name().is_some() => parent.to_owned(),
            _ => spec_directory.join(".."),
        };
        parent.join(self.rootdir.as_deref().unwrap_or_default())
    }

    /// A lone file as it is, and anything else as a zip.
    pub fn pack(&self, spec_directory: &Path) -> Result<Vec<u8>> {
        let matches = self.matches(spec_directory)?;
        match matches.lone_file() {
            Some(file) => pack::read(file),
            None => matches.zip(),
        }
    }

    /// Those that it would pack. There is at least one.
    pub fn files(&self, spec_directory: &Path) -> Result<Vec<PathBuf>> {
        let entries = self.matches(spec_directory)?.entries()?;
        let files: Vec<_> = entries.into_values().filter(|path| !path.is_dir()).collect();
        if files.is_empty() {
            fail!("it includes no file, or excludes them all");
        }
        Ok(files)
    }

    fn matches(&self, spec_directory: &Path) -> Result<Matches> {
        let include = self.include.as_deref().unwrap_or_default();
        let exclude = self.exclude.as_deref().unwrap_or_default();
        Matches::find(&self.root(spec_directory), include, exclude)
    }
}
