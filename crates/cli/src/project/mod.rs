//! A function as its author has it: a file or a folder.

mod guess;
mod listing;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use meitner_resources::{Language, rules};
use serde_json::Value;

use crate::{Error, Result, fail, output, pack, text_file};

/// Only so much of a file is searched for handlers.
const MAX_SEARCHED_BYTES: u64 = 1 << 20;

#[derive(Args)]
pub struct Location {
    /// The function's file or folder
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The function's name [default: the file's or the folder's]
    #[arg(long)]
    name: Option<String>,
    /// Its language [default: from the files]
    #[arg(long, short, value_parser = PossibleValuesParser::new(Language::ALL.map(Language::name))
        .try_map(|name| Language::named(&name).ok_or("no such language")))]
    language: Option<Language>,
    /// Its handler, such as app.main [default: from the files]
    #[arg(long, visible_alias = "entry")]
    entrypoint: Option<String>,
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
    fn real_path(&self) -> Result<PathBuf> {
        self.path.canonicalize().map_err(Error::file("find", &self.path))
    }

    pub fn name(&self) -> Result<String> {
        let path = self.real_path()?;
        let name = self.name.clone().unwrap_or_else(|| guess::name(&path, path.is_dir()));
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
        if meitner_bundle::is_zip(&content) {
            fail!("{shown} is a zip; name the folder that it was made from, or use `meitner fn create --src`");
        }
        let name = path.file_name().unwrap_or_default().display().to_string();
        Ok(Source { files: [(name, path)].into(), left_out: Vec::new(), lone: Some(content) })
    }

    /// `known` settles a doubt.
    pub fn language(&self, source: &Source, known: Option<Language>) -> Result<Language> {
        if let Some(given) = self.language {
            return Ok(given);
        }
        let found = guess::languages(source);
        if let Some(known) = known
            && (found.is_empty() || found.contains(&known))
        {
            return Ok(known);
        }
        match found.as_slice() {
            [only] => Ok(*only),
            [] => fail!(
                "cannot tell the language of {}; name the function's own file or folder, or give --language",
                self.real_path()?.display()
            ),
            several => {
                let names: Vec<_> = several.iter().map(|language| language.name()).collect();
                fail!("{} could be {}; choose with --language", self.real_path()?.display(), names.join(" or "))
            }
        }
    }

    /// `known` is kept, unless it has gone and another is in sight.
    pub fn entrypoint(&self, source: &Source, language: Language, known: Option<&str>) -> Result<String> {
        if let Some(given) = &self.entrypoint {
            rules::entrypoint(given)?;
            return Ok(given.clone());
        }
        let found = guess::entrypoints(source, language);
        if let Some(known) = known
            && (found.len() != 1 || guess::seems_to_have(source, known))
        {
            return Ok(known.into());
        }
        if language == Language::Nodejs && source.builds_its_main() {
            // The runtime finds what the build makes.
            return Ok(String::new());
        }
        match found.as_slice() {
            [only] => Ok(only.clone()),
            [] => Ok(language.default_entrypoint().into()),
            several => fail!("the handler could be {:.300}; choose with --entrypoint", several.join(" or ")),
        }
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

    pub fn needs_build(&self, language: Language) -> bool {
        let manifest = language.manifest();
        language.is_compiled()
            || self.lone.is_none() && self.has(manifest) && language.asks_for_build(self.text(manifest).as_bytes())
    }

    /// Whether `package.json` names a first file that a script has yet to make.
    pub fn builds_its_main(&self) -> bool {
        let scripts = &self.npm_manifest()["scripts"];
        let is_there = |main: String| ["", ".js", "/index.js"].iter().any(|end| self.has(&format!("{main}{end}")));
        guess::npm_main(self).is_some_and(|main| !is_there(main))
            && ["build", "prepare", "postinstall"].iter().any(|script| scripts[script].is_string())
    }

    /// Empty if it cannot be read.
    pub fn text(&self, path: &str) -> String {
        let Some(file) = self.files.get(path) else { return String::new() };
        if !file.metadata().is_ok_and(|metadata| metadata.len() <= MAX_SEARCHED_BYTES) {
            return String::new();
        }
        text_file::decode(&std::fs::read(file).unwrap_or_default())
    }

    fn lone_file(&self) -> Option<&[u8]> {
        self.lone.as_deref()
    }

    fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    fn npm_manifest(&self) -> Value {
        serde_json::from_str(&self.text(Language::Nodejs.manifest())).unwrap_or_default()
    }
}
