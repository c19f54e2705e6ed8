//! A function as its author has it: a file or a folder.

mod listing;
mod name;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use meitner_bundle::{Bundle, Root, root_hint};
use meitner_detect::{Asked, Project};
use meitner_resources::{Interface, Language, rules};

use crate::{Error, Result, fail, output, pack};

#[derive(Args)]
pub struct Location {
    /// The function's file or folder, or a zip
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The function's name [default: the file's or the folder's]
    #[arg(long)]
    name: Option<String>,
    /// Its language [default: from the files]
    #[arg(long, short, value_parser = PossibleValuesParser::new(Language::ALL.map(Language::name))
        .try_map(|name| Language::named(&name).ok_or("no such language")))]
    language: Option<Language>,
    /// How it is called [default: from the files]
    #[arg(long, value_parser = PossibleValuesParser::new(Interface::ALL.map(Interface::name)).try_map(|name| Interface::parse(&name)))]
    interface: Option<Interface>,
    /// Its handler or app, such as app.main or main:app, or the folder of a static site [default: from the files]
    #[arg(long, visible_alias = "entry")]
    entrypoint: Option<String>,
    /// The command line that starts its server; "" goes back to what the files say
    #[arg(long, value_name = "COMMAND")]
    command: Option<String>,
}

/// The files, as they are at one moment.
pub struct Source {
    /// By their paths in the package.
    pub files: BTreeMap<String, PathBuf>,
    left_out: Vec<(String, &'static str)>,
    /// What is in the file, if a file was named.
    lone: Option<Vec<u8>>,
}

impl Location {
    pub fn real_path(&self) -> Result<PathBuf> {
        self.path.canonicalize().map_err(Error::file("find", &self.path))
    }

    pub fn name(&self) -> Result<String> {
        let path = self.real_path()?;
        let name = self.name.clone().unwrap_or_else(|| name::of(&path, path.is_dir()));
        if name.is_empty() {
            fail!("{} gives no name for a function; choose one with --name", path.display());
        }
        rules::function_name(&name)?;
        Ok(name)
    }

    /// What to watch. While that cannot be told, nothing.
    pub fn paths(&self) -> Vec<PathBuf> {
        match self.real_path() {
            Ok(path) if path.is_dir() => listing::list(&path).unwrap_or_default().files.into_values().collect(),
            Ok(file) => vec![file],
            Err(_) => Vec::new(),
        }
    }

    pub fn read(&self) -> Result<Source> {
        let path = self.real_path()?;
        let shown = self.path.display();
        if path.is_dir() {
            let listing::Listing { files, mut left_out } = listing::list(&path)?;
            if files.is_empty() {
                fail!("{} has no files, or its ignore files leave them all out", path.display());
            }
            left_out.sort();
            return Ok(Source { files, left_out, lone: None });
        }
        if !path.is_file() {
            fail!("{shown} is neither a file nor a folder");
        }
        let content = pack::read(&path)?;
        let name = path.file_name().unwrap_or_default().display().to_string();
        Ok(Source { files: [(name, path)].into(), left_out: Vec::new(), lone: Some(content) })
    }

    /// What the flags say about how to run it.
    pub fn asked(&self) -> Result<Asked> {
        self.entrypoint.as_deref().map(rules::entrypoint).transpose()?;
        Ok(Asked {
            language: self.language,
            interface: self.interface,
            entrypoint: self.entrypoint.clone(),
            command: self.command.clone(),
        })
    }
}

impl Source {
    /// Notes what was left out, though no ignore file says so.
    pub fn explain(&self) {
        for (path, why) in &self.left_out {
            output::note(format_args!("Leaving out {path}: {why}"));
        }
    }

    pub fn pack(&self) -> Result<Vec<u8>> {
        if let Some(content) = &self.lone {
            return Ok(content.clone());
        }
        let mut entries = Vec::new();
        for (name, path) in &self.files {
            let real_path = path.canonicalize().map_err(Error::file("read", path))?;
            entries.push((name.clone(), real_path));
        }
        Ok(meitner_bundle::pack_paths(entries, pack::MAX_BYTES)?)
    }

    /// The name of a file that is sent as it is.
    pub fn file_name(&self) -> Option<&str> {
        self.lone.as_ref().and(self.files.keys().next()).map(String::as_str)
    }

    /// `content` is what [`Self::pack`] gave. For what needs no server: the server's own answer comes from the same code.
    pub fn project<'a>(&self, content: &'a [u8], asked: &Asked) -> Result<Project<'a>> {
        if !meitner_bundle::is_zip(content) {
            return Ok(Project::of_file(self.file_name().unwrap_or_default(), content));
        }
        let hint = root_hint(asked.entrypoint.as_deref().unwrap_or_default(), asked.command.as_deref());
        Ok(Project::of_zip(Bundle::open(content, Root::For(hint), u64::MAX)?))
    }
}
