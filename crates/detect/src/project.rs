//! The files that are searched.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use meitner_bundle::Bundle;
use meitner_resources::Language;

/// Only so much of one file is searched, and of all together.
const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_SEARCHED_BYTES: usize = 32 << 20;
/// So many source files of a language are searched, the likeliest first.
const MAX_SOURCES: usize = 200;
const MAX_DEPTH: usize = 3;
/// Folders whose code is not the project's own, or is not what it serves.
#[rustfmt::skip]
const FOREIGN: [&str; 14] = [
    "node_modules", "vendor", "site-packages", "test", "tests", "__tests__", "testdata", "spec", "docs", "example",
    "examples", "migrations", "static", "templates",
];

pub struct Project<'a> {
    paths: BTreeSet<String>,
    content: Content<'a>,
    texts: RefCell<Texts>,
}

enum Content<'a> {
    Zip(RefCell<Bundle<'a>>),
    File(&'a [u8]),
}

#[derive(Default)]
struct Texts {
    by_path: HashMap<String, Rc<str>>,
    bytes: usize,
}

impl<'a> Project<'a> {
    pub fn of_zip(bundle: Bundle<'a>) -> Self {
        let paths = bundle.files().map(String::from).collect();
        Self { paths, content: Content::Zip(bundle.into()), texts: RefCell::default() }
    }

    /// `name` may be empty.
    pub fn of_file(name: &str, content: &'a [u8]) -> Self {
        Self { paths: [name.into()].into(), content: Content::File(content), texts: RefCell::default() }
    }

    /// The content of code that is a single file.
    pub(crate) fn lone_file(&self) -> Option<&'a [u8]> {
        match self.content {
            Content::File(content) => Some(content),
            Content::Zip(_) => None,
        }
    }

    /// The folder of the zip that wrapped all the files, with a slash at its end.
    pub(crate) fn wrapper(&self) -> String {
        match &self.content {
            Content::Zip(bundle) => bundle.borrow().root().into(),
            Content::File(_) => String::new(),
        }
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().map(String::as_str)
    }

    pub(crate) fn top_level(&self) -> impl Iterator<Item = &str> {
        self.paths().filter(|path| !path.contains('/'))
    }

    /// A single file is code, whatever its name, and never a manifest.
    pub(crate) fn has(&self, path: &str) -> bool {
        self.lone_file().is_none() && self.paths.contains(path)
    }

    /// What a cell calls this source file.
    pub(crate) fn name_in_cell(&self, path: &str, language: Language) -> String {
        if self.lone_file().is_some() { language.file_name() } else { path.into() }
    }

    /// The project's own source files in a language, each with its rank, the lowest first.
    pub(crate) fn sources(&self, language: Language, rank: impl Fn(&str) -> usize) -> Vec<(usize, &str)> {
        if self.lone_file().is_some() {
            return self.paths().map(|path| (0, path)).collect();
        }
        let is_own = |path: &&str| {
            let is_foreign = |part: &str| FOREIGN.contains(&part) || part.starts_with('.');
            let name = crate::text::stem(crate::text::file_name(path));
            let is_test = name.ends_with("_test") || name.starts_with("test_");
            language.can_load(path)
                && !is_test
                && path.matches('/').count() <= MAX_DEPTH
                && !path.split('/').any(is_foreign)
        };
        let mut sources: Vec<_> = self.paths().filter(is_own).map(|path| (rank(path), path)).collect();
        sources.sort_unstable();
        sources.truncate(MAX_SOURCES);
        sources
    }

    /// Empty for a file that is not there.
    pub(crate) fn text(&self, path: &str) -> Rc<str> {
        let mut texts = self.texts.borrow_mut();
        if let Some(text) = texts.by_path.get(path) {
            return text.clone();
        }
        if !self.paths.contains(path) || texts.bytes >= MAX_SEARCHED_BYTES {
            return Rc::default();
        }
        let read;
        let content = match &self.content {
            Content::Zip(bundle) => {
                read = bundle.borrow_mut().read(path).unwrap_or_default();
                read.as_slice()
            }
            Content::File(content) => content,
        };
        let (text, ..) = encoding_rs::UTF_8.decode(&content[..content.len().min(MAX_FILE_BYTES)]);
        // To Python a carriage return alone ends a line too.
        let text = Rc::<str>::from(text.replace("\r\n", "\n").replace('\r', "\n"));
        texts.bytes += content.len();
        texts.by_path.insert(path.into(), text.clone());
        text
    }

    /// `Null` for a file that is missing or malformed. The build says what is wrong with it.
    pub(crate) fn json(&self, path: &str) -> serde_json::Value {
        serde_json::from_str(&self.text(path)).unwrap_or_default()
    }

    /// The text at these keys of a TOML file.
    pub(crate) fn toml_text(&self, path: &str, keys: &[&str]) -> Option<String> {
        let table = toml::Value::Table(self.text(path).parse().ok()?);
        let value = keys.iter().try_fold(&table, |value, key| value.get(key))?;
        value.as_str().map(String::from)
    }
}
