//! A function as its author has it: a file or a folder.

mod guess;
mod listing;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use meitner_resources::{Language, rules};
use serde_json::Value;

use crate::{Error, Result, fail, pack};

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
        Ok(rules::function_name(&name).map(|()| name)?)
    }

    /// What to watch. While that cannot be told, nothing.
    pub fn paths(&self) -> Vec<PathBuf> {
        match self.real_path() {
            Ok(path) if path.is_dir() => listing::list(&path).unwrap_or_default().files.into_values().collect(),
            path => path.into_iter().collect(),
        }
    }

    pub fn read(&self) -> Result<Source> {
        let (path, shown) = (self.real_path()?, self.path.display());
        if path.is_dir() {
            let listing::Listing { files, mut left_out } = listing::list(&path)?;
            if files.is_empty() {
                fail!("{} has no files, or its ignore files leave them all out", path.display());
            }
            left_out.sort();
            return Ok(Source { files, left_out, lone: None });
        }
        let content = if path.is_file() { pack::read(&path)? } else { fail!("{shown} is neither a file nor a folder") };
        if meitner_bundle::is_zip(&content) {
            fail!("{shown} is a zip; name the folder that it was made from, or use `meitner fn create --src`");
        }
        let name = path.file_name().unwrap_or_default().display().to_string();
        Ok(Source { files: [(name, path)].into(), left_out: Vec::new(), lone: Some(content) })
    }

    /// `known` settles a doubt.
    pub fn language(&self, source: &Source, known: Option<Language>) -> Result<Language> {
        let found = self.language.map_or_else(|| guess::languages(source), |given| vec![given]);
        match (found.as_slice(), known.filter(|known| found.is_empty() || found.contains(known))) {
            (&[language], _) | (_, Some(language)) => Ok(language),
            ([], _) => fail!(
                "cannot tell the language of {}; name the function's own file or folder, or give --language",
                self.real_path()?.display()
            ),
            (several, _) => fail!(
                "{} could be {}; choose with --language",
                self.real_path()?.display(),
                Vec::from_iter(several.iter().map(|it| it.name())).join(" or ")
            ),
        }
    }

    /// `known` is kept, unless it has gone and another is in sight.
    pub fn entrypoint(&self, source: &Source, language: Language, known: Option<&str>) -> Result<String> {
        if let Some(given) = &self.entrypoint {
            return Ok(rules::entrypoint(given).map(|()| given.clone())?);
        }
        let found = guess::entrypoints(source, language);
        let best = Vec::from_iter(found.iter().filter(|it| it.0 == found[0].0).map(|it| it.1.as_str()));
        let is_there = |known: &&str| best.len() != 1 || guess::seems_to_have(source, known);
        Ok(match (known.filter(is_there), best.as_slice()) {
            (Some(known), _) => known,
            // The runtime finds what the build makes.
            _ if language == Language::Nodejs && source.builds_its_main() => "",
            (_, [only]) => only,
            (_, []) => language.default_entrypoint(),
            (_, several) => fail!("the handler could be {:.300}; choose with --entrypoint", several.join(" or ")),
        }
        .into())
    }
}

impl Source {
    /// Notes what was left out, though no ignore file says so.
    pub fn explain(&self) {
        self.left_out.iter().for_each(|(path, why)| crate::output::note(format_args!("Leaving out {path}: {why}")));
    }

    pub fn pack(&self) -> Result<Vec<u8>> {
        if let Some(content) = &self.lone {
            return Ok(content.clone());
        }
        let real = |(name, path): (&String, &PathBuf)| {
            Ok((name.clone(), path.canonicalize().map_err(Error::file("read", path))?))
        };
        Ok(meitner_bundle::pack_paths(self.files.iter().map(real).collect::<Result<Vec<_>>>()?, pack::MAX_BYTES)?)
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
        let is_small = |file: &&Path| file.metadata().is_ok_and(|it| it.len() <= MAX_SEARCHED_BYTES);
        let file = self.files.get(path).map(PathBuf::as_path).filter(is_small);
        crate::text_file::decode(&file.and_then(|file| std::fs::read(file).ok()).unwrap_or_default())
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
