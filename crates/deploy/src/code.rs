//! Code as tenants send it.

use bytes::Bytes;
use meitner_bundle::{Bundle, BundleError, Root, root_hint};
use meitner_detect::{Asked, Current, Found, Project, Requirement};
use meitner_locks::Guard;
use meitner_resources::{BuildTarget, Interface, Language};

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
    File { name: String },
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
    pub found: Found,
    _turn: Option<Guard>,
}

pub(crate) struct Inspected {
    pub code: Code,
    pub requirement: Requirement,
}

impl Source {
    /// One source file that came in a field of a request.
    pub fn inline(content: Bytes) -> Result<Self> {
        if content.len() > MAX_INLINE_BYTES {
            return Err(DeployError::CodeTooLarge(content.len()));
        }
        Ok(Self { content, form: Form::File { name: String::new() }, turn: None })
    }

    /// What must be a zip.
    pub fn archive(content: Bytes, file_name: String, turn: Guard) -> Self {
        Self { content, form: Form::Zip { file_name: Some(file_name) }, turn: Some(turn) }
    }

    /// A zip if it starts like one, and otherwise a single file.
    pub fn file_or_archive(content: Bytes, turn: Option<Guard>) -> Self {
        let form = if meitner_bundle::is_zip(&content) {
            Form::Zip { file_name: None }
        } else {
            Form::File { name: String::new() }
        };
        Self { content, form, turn }
    }

    /// Gives a single file its name.
    pub fn named(mut self, file_name: Option<String>) -> Self {
        if let Form::File { name } = &mut self.form {
            *name = file_name.unwrap_or_default();
        }
        self
    }

    /// Checks the code, and works out how it is to be run.
    pub(crate) async fn inspect(self, asked: Asked, current: Option<Current>, max_bytes: u64) -> Result<Inspected> {
        let inspect = move || {
            let Self { content, form, turn } = self;
            let of_current = current.as_ref().map(|current| {
                root_hint(&current.entrypoint, current.startup.as_ref().and_then(|startup| startup.command.as_deref()))
            });
            let hint = match (&asked.entrypoint, &asked.command) {
                (None, None) => of_current.unwrap_or_default(),
                (entrypoint, command) => root_hint(entrypoint.as_deref().unwrap_or_default(), command.as_deref()),
            };
            let (zip, project) = match form {
                Form::File { name } => (None, Project::of_file(&name, &content)),
                Form::Zip { file_name } => {
                    let mut bundle = Bundle::open(&content, Root::For(hint), max_bytes)?;
                    (Some(Zip::of(&mut bundle, content.clone(), file_name)?), Project::of_zip(bundle))
                }
            };
            let found = meitner_detect::detect(&project, &asked, current.as_ref())?;
            let requirement = Requirement::of(&project, found.language);
            let code =
                Code { content: content.clone(), zip, build_command: None, needs_build: false, found, _turn: turn };
            Ok(Inspected { code, requirement })
        };
        tokio::task::spawn_blocking(inspect).await.map_err(|_| DeployError::UnreadableArchive)?
    }
}

impl Zip {
    /// The entrypoint tells a folder that only wraps the files from one that belongs to them.
    pub async fn check(content: Bytes, file_name: Option<String>, entrypoint: String, max_bytes: u64) -> Result<Self> {
        let read = tokio::task::spawn_blocking(move || {
            Self::of(&mut Bundle::open(&content, Root::For(&entrypoint), max_bytes)?, content.clone(), file_name)
        });
        Ok(read.await.map_err(|_| DeployError::UnreadableArchive)??)
    }

    fn of(bundle: &mut Bundle<'_>, content: Bytes, file_name: Option<String>) -> Result<Self, BundleError> {
        bundle.verify()?;
        let manifest = bundle.read("package.json").unwrap_or_default();
        Ok(Self {
            npm_has_work: Language::Nodejs.asks_for_build(&manifest),
            root: bundle.root().into(),
            files: bundle.files().map(Into::into).collect(),
            content,
            file_name,
        })
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.iter().any(|file| file == path)
    }

    fn asks_for_build(&self, language: Language) -> bool {
        language.manifests().iter().any(|manifest| self.has(manifest))
            && (language != Language::Nodejs || self.npm_has_work)
    }
}

impl Code {
    /// Settles how it is built. An empty command is none, and `build` overrules what the code itself asks for.
    pub fn with_build(mut self, command: Option<String>, build: Option<bool>) -> Self {
        let language = self.found.language;
        self.build_command = command.filter(|command| !command.is_empty());
        // Only Node.js builds sites, and any other language's manifest is not the site's.
        let is_finished_site = self.found.interface() == Interface::Static && language != Language::Nodejs;
        let files_ask = language.is_compiled() || self.zip.as_ref().is_some_and(|zip| zip.asks_for_build(language));
        self.needs_build = build.unwrap_or(self.build_command.is_some() || files_ask && !is_finished_site);
        self
    }

    pub fn build_target(&self) -> BuildTarget<'_> {
        if !self.needs_build {
            return BuildTarget::default();
        }
        let Found { language, entrypoint, .. } = &self.found;
        let interface = self.found.interface();
        let is_nodejs = *language == Language::Nodejs;
        let module = entrypoint.split('.').next().unwrap_or_default();
        let is_missing = self.zip.as_ref().is_some_and(|zip| !zip.files.iter().any(|file| file.starts_with(module)));
        let needs_entrypoint = matches!(interface, Interface::Server | Interface::Static) || is_nodejs && is_missing;
        BuildTarget {
            interface,
            entrypoint: if needs_entrypoint { entrypoint } else { "" },
            // It may run a development dependency or one of an extra, which must then be installed.
            command: self.found.command().filter(|_| is_nodejs || *language == Language::Python).unwrap_or_default(),
        }
    }
}
