//! What a spec directory declares.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::documents::{self, Diagnostic, Origin};
use super::kinds::{Id, KINDS, Managed, text};
use super::normalize::{FieldError, normalize};
use super::reader::{Document, Reader};
use super::spelling;
use crate::spec::upload::ArchiveUploadSpec;
use crate::{Error, Result, fail, output, text_file};

/// Of one document's unknown fields, in warnings.
const NAMED_FIELDS: usize = 10;

#[derive(Args)]
pub struct Directory {
    /// The spec directory
    #[arg(long = "specdir", value_name = "FOLDER", default_value = "specs")]
    pub path: PathBuf,
    /// A file in it that lists what not to read, as .gitignore does [default: .specignore]
    #[arg(long = "specignore", value_name = "FILE")]
    ignore_file: Option<PathBuf>,
}

/// Names the set of objects that a directory owns.
#[derive(Default, Deserialize, JsonSchema)]
pub struct DeploymentConfig {
    pub name: String,
    pub uid: String,
}

pub struct Declared {
    pub kind: &'static dyn Managed,
    pub object: Value,
    pub origin: Origin,
}

#[derive(Default)]
pub struct Specs {
    pub path: PathBuf,
    pub config: DeploymentConfig,
    pub uploads: Vec<(ArchiveUploadSpec, Origin)>,
    pub objects: Vec<Declared>,
    pub warnings: Vec<Diagnostic>,
}

impl Directory {
    pub fn ignore_file(&self) -> PathBuf {
        self.path.join(self.ignore_file.as_deref().unwrap_or(documents::IGNORE_FILE.as_ref()))
    }

    pub fn files(&self) -> Result<Vec<PathBuf>> {
        if !self.path.is_dir() {
            fail!("there is no spec directory {}; run `meitner spec init`, or give --specdir", self.path.display());
        }
        if self.ignore_file.is_some() && !self.ignore_file().is_file() {
            fail!("there is no file {}; --specignore starts from the spec directory", self.ignore_file().display());
        }
        documents::files(&self.path, &self.ignore_file())
    }

    /// An error lists every document that is wrong.
    pub fn read(&self) -> Result<Specs> {
        let mut specs = Specs { path: self.path.clone(), ..Specs::default() };
        let mut errors = Vec::new();
        let mut reader = Reader::default();
        for file in self.files()? {
            let text = match text_file::read(&file) {
                Ok(text) => text,
                Err(error) => {
                    errors.push(error);
                    continue;
                }
            };
            reader.count_file(&file, &text)?;
            for origin in documents::split(&file, &text) {
                let added = match reader.parse(&origin)? {
                    Document::Object(fields) => specs.add(origin, fields),
                    Document::Empty => Ok(()),
                    Document::Invalid(error) => Err(error),
                };
                if let Err(error) = added {
                    errors.push(error.into());
                }
            }
        }
        fail_on_errors(&errors)?;
        if specs.config.uid.is_empty() {
            fail!("{} has no DeploymentConfig; `meitner spec init` writes one", self.path.display());
        }
        Ok(specs)
    }
}

pub fn fail_on_errors(errors: &[impl ToString]) -> Result<()> {
    let messages: Vec<_> = errors.iter().map(ToString::to_string).collect();
    match messages.as_slice() {
        [] => Ok(()),
        [only] => Err(Error::failed(only)),
        many => fail!("the specs have {} errors:\n  {}", many.len(), many.join("\n  ")),
    }
}

impl Specs {
    fn add(&mut self, origin: Origin, document: Value) -> Result<(), Diagnostic> {
        let field = |name: &str| {
            let found = document.as_object().into_iter().flatten().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map_or("", |(_, value)| text(value)).to_owned()
        };
        let kind = field("kind");
        let version = field("apiVersion");
        let mut unknown = Vec::new();
        let locate = |error: FieldError| origin.at_field(&error.field, &error);
        // Other projects have a `Function` and a `Package` too.
        let is_fissions = version.is_empty() || version.starts_with("fission.io/");
        match (kind.as_str(), KINDS.into_iter().find(|known| known.name() == kind && is_fissions)) {
            ("DeploymentConfig", _) if is_fissions => {
                let config: DeploymentConfig = normalize(document, &mut unknown).map_err(locate)?;
                if config.uid.is_empty() || !self.config.uid.is_empty() && self.config.uid != config.uid {
                    return Err(
                        origin.at_field("uid", "a spec directory needs exactly one DeploymentConfig with a uid")
                    );
                }
                self.config = config;
            }
            ("ArchiveUploadSpec", _) => {
                let upload = normalize(document, &mut unknown).map_err(locate)?;
                self.uploads.push((upload, origin.clone()));
            }
            (_, Some(kind)) => {
                let object = kind.normalize(document, &mut unknown).map_err(locate)?;
                self.objects.push(Declared { kind, object, origin: origin.clone() });
            }
            _ => {
                if let Some((field, why)) = spelling::typo(&kind, &version) {
                    return Err(origin.at_field(field, why));
                } else if kind.is_empty() && document["metadata"].is_object() && document["spec"].is_object() {
                    return Err(origin.at_field("", "this object has no `kind`"));
                } else if kind.is_empty() {
                    self.warnings.push(origin.at_field("", "skipped, as it has no `kind`"));
                } else {
                    let message = format!("skipped, as a spec directory does not manage {kind:.64} of {version:.64}");
                    self.warnings.push(origin.at_field("kind", message.trim_end_matches(" of ")));
                }
            }
        }
        let ignored =
            |field: &String| origin.at_field(field, format_args!("{kind} has no field {field:.200}; it is ignored"));
        self.warnings.extend(unknown.iter().take(NAMED_FIELDS).map(ignored));
        if unknown.len() > NAMED_FIELDS {
            let others = unknown.len() - NAMED_FIELDS;
            self.warnings.push(origin.at_field("", format_args!("{others} more unknown fields are ignored")));
        }
        Ok(())
    }

    pub fn warn(&mut self) {
        for warning in self.warnings.drain(..) {
            output::warn(warning);
        }
    }

    /// Gives each object and each reference a namespace. `resolve` gets the one that is written, which may be empty.
    pub fn resolve_namespaces(&mut self, resolve: impl Fn(&str) -> Result<String>) -> Result<()> {
        let mut errors = Vec::new();
        for declared in &mut self.objects {
            if let Err(error) = declared.resolve_namespaces(&resolve) {
                errors.push(declared.origin.at_field("metadata.namespace", error));
            }
        }
        fail_on_errors(&errors)
    }

    pub fn namespaces(&self) -> BTreeSet<&str> {
        self.objects.iter().map(|declared| declared.id().namespace).collect()
    }

    pub fn of(&self, kind: &str) -> impl Iterator<Item = &Declared> {
        self.objects.iter().filter(move |declared| declared.kind.name() == kind)
    }

    pub fn has(&self, id: Id<'_>) -> bool {
        self.objects.iter().any(|declared| declared.id() == id)
    }
}

impl Declared {
    pub fn id(&self) -> Id<'_> {
        Id::of(&self.object)
    }

    fn resolve_namespaces(&mut self, resolve: impl Fn(&str) -> Result<String>) -> Result<()> {
        let own = resolve(self.id().namespace)?;
        self.object["metadata"]["namespace"] = own.as_str().into();
        for reference in references(&mut self.object["spec"], self.kind.name()) {
            let written = text(&reference["namespace"]);
            let namespace = if written.is_empty() { own.clone() } else { resolve(written)? };
            reference["namespace"] = namespace.into();
        }
        Ok(())
    }
}

/// The parts of a spec that have a `namespace`.
fn references<'a>(spec: &'a mut Value, kind: &str) -> Vec<&'a mut Value> {
    if kind == "KubernetesWatchTrigger" {
        return vec![spec];
    }
    let mut found = Vec::new();
    for (field, value) in spec.as_object_mut().into_iter().flatten() {
        match field.as_str() {
            "environment" => found.push(value),
            "package" => found.extend(value.get_mut("packageref")),
            "secrets" | "configmaps" => found.extend(value.as_array_mut().into_iter().flatten()),
            _ => {}
        }
    }
    found.retain(|reference| !text(&reference["name"]).is_empty());
    found
}
