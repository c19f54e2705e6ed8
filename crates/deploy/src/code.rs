//! Code as tenants send it.

use bytes::Bytes;
use meitner_bundle::{Bundle, BundleError, Root};
use meitner_locks::Guard;
use meitner_resources::Language;

use crate::{DeployError, Result};

pub const MAX_INLINE_BYTES: usize = 1 << 20;

/// Code that has not been looked into.
pub struct Source {
    content: Bytes,
    form: Form,
    /// An upload keeps its tenant's turn for as long as it is held in memory.
    turn: Option<Guard>,
}

enum Form {
    File,
    Zip { file_name: Option<String> },
}

/// An archive that is whole, and within the limits.
pub struct Zip {
    pub content: Bytes,
    pub file_name: Option<String>,
    pub root: String,
    pub files: Vec<String>,
    npm_has_work: bool,
}

/// Code that is fit to become a Package.
pub(crate) struct Code {
    pub content: Bytes,
    /// `None` for a single file.
    pub zip: Option<Zip>,
    pub build_command: Option<String>,
    pub needs_build: bool,
    _turn: Option<Guard>,
}

impl Source {
    /// One source file that came in a field of a request.
    pub fn inline(content: Bytes) -> Result<Self> {
        if content.len() > MAX_INLINE_BYTES {
            return Err(DeployError::CodeTooLarge(content.len()));
        }
        Ok(Self { content, form: Form::File, turn: None })
    }

    /// What must be a zip.
    pub fn archive(content: Bytes, file_name: String, turn: Guard) -> Self {
        Self { content, form: Form::Zip { file_name: Some(file_name) }, turn: Some(turn) }
    }

    /// A zip if it starts like one, and otherwise a single file.
    pub fn file_or_archive(content: Bytes, turn: Option<Guard>) -> Self {
        let form = if meitner_bundle::is_zip(&content) { Form::Zip { file_name: None } } else { Form::File };
        Self { content, form, turn }
    }

    pub(crate) async fn check(self, entrypoint: &str, max_unpacked_bytes: u64) -> Result<Code> {
        let zip = match self.form {
            Form::File => None,
            Form::Zip { file_name } => {
                Some(Zip::check(self.content.clone(), file_name, entrypoint.into(), max_unpacked_bytes).await?)
            }
        };
        Ok(Code { content: self.content, zip, build_command: None, needs_build: false, _turn: self.turn })
    }
}

impl Zip {
    /// The entrypoint tells a folder that only wraps the files from one that belongs to them.
    pub async fn check(content: Bytes, file_name: Option<String>, entrypoint: String, max_bytes: u64) -> Result<Self> {
        let read = tokio::task::spawn_blocking(move || Self::read(content, file_name, &entrypoint, max_bytes));
        Ok(read.await.map_err(|_| DeployError::UnreadableArchive)??)
    }

    fn read(content: Bytes, file_name: Option<String>, entrypoint: &str, max_bytes: u64) -> Result<Self, BundleError> {
        let mut bundle = Bundle::open(&content, Root::For(entrypoint), max_bytes)?;
        bundle.verify()?;
        let manifest = bundle.read(Language::Nodejs.manifest()).unwrap_or_default();
        Ok(Self {
            npm_has_work: Language::Nodejs.asks_for_build(&manifest),
            root: bundle.root().into(),
            files: bundle.files().map(Into::into).collect(),
            content: content.clone(),
            file_name,
        })
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.iter().any(|file| file == path)
    }

    fn asks_for_build(&self, language: Language) -> bool {
        self.has(language.manifest()) && (language != Language::Nodejs || self.npm_has_work)
    }
}

impl Code {
    /// Settles how it is built. An empty command is none, and `build` overrules what the code itself asks for.
    pub fn with_build(mut self, language: Language, command: Option<String>, build: Option<bool>) -> Self {
        self.build_command = command.filter(|command| !command.is_empty());
        let files_ask = self.zip.as_ref().is_some_and(|zip| zip.asks_for_build(language));
        self.needs_build = build.unwrap_or(language.is_compiled() || self.build_command.is_some() || files_ask);
        self
    }

    pub fn default_entrypoint(&self, language: Language) -> String {
        let Some(zip) = &self.zip else { return language.default_entrypoint().into() };
        let has_main = language.extensions().iter().any(|extension| zip.has(&format!("main.{extension}")));
        match language {
            // The runtime then looks for `index.js`, or what `package.json` names.
            Language::Nodejs if !has_main => String::new(),
            Language::Binary if has_main => language.file_name(),
            _ => language.default_entrypoint().into(),
        }
    }
}
