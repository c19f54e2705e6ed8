//! What a spec directory declares.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::conform::{Misfit, conform};
use super::documents::{self, Origin};
use super::kinds::{Id, KINDS, Managed, text};
use super::reader::Reader;
use super::spelling;
use crate::spec::upload::ArchiveUploadSpec;
use crate::{Error, Result, fail, output};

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
    pub warnings: Vec<String>,
}

impl Directory {
    pub fn ignore_file(&self) -> PathBuf {
        self.path.join(self.ignore_file.as_deref().unwrap_or(documents::IGNORE_FILE.as_ref()))
    }

    pub fn files(&self) -> Result<Vec<PathBuf>> {
        if !self.path.is_dir() {
            fail!("there is no spec directory {}; run `meitner spec init`, or give --specdir", self.path.display());
        } else if self.ignore_file.is_some() && !self.ignore_file().is_file() {
            fail!("there is no file {}; --specignore starts from the spec directory", self.ignore_file().display());
        }
        documents::files(&self.path, &self.ignore_file())
    }

    /// An error lists every document that is wrong.
    pub fn read(&self) -> Result<Specs> {
        let (mut specs, mut faults) = (Specs { path: self.path.clone(), ..Specs::default() }, Vec::new());
        let mut reader = Reader::default();
        for file in self.files()? {
            let text = reader.load(&file)?.map_err(|error| faults.push(error.to_string())).unwrap_or_default();
            for origin in documents::split(&file, &text) {
                match reader.parse(&origin)? {
                    Ok(Some(document)) => faults.extend(specs.add(origin, document).err()),
                    Ok(None) => {}
                    Err(fault) => faults.push(fault),
                }
            }
        }
        refuse(faults)?;
        if specs.config.uid.is_empty() {
            fail!("{} has no DeploymentConfig; `meitner spec init` writes one", self.path.display());
        }
        Ok(specs)
    }
}

pub fn refuse(faults: Vec<String>) -> Result<()> {
    match faults.as_slice() {
        [] => Ok(()),
        [only] => Err(Error::failed(only)),
        many => fail!("the specs have {} errors:\n  {}", many.len(), many.join("\n  ")),
    }
}

impl Specs {
    fn add(&mut self, origin: Origin, document: Value) -> Result<(), String> {
        let field = |name: &str| {
            let found = document.as_object().into_iter().flatten().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map_or("", |(_, value)| text(value)).to_owned()
        };
        let (kind, version, mut unknown) = (field("kind"), field("apiVersion"), Vec::new());
        let misfit = |Misfit { field, why }| origin.say(&field, format_args!("{field}: {why}"));
        // Other projects have a `Function` and a `Package` too.
        let is_fissions = version.is_empty() || version.starts_with("fission.io/");
        match (kind.as_str(), KINDS.into_iter().find(|it| it.name() == kind && is_fissions)) {
            ("DeploymentConfig", _) if is_fissions => {
                let config: DeploymentConfig = conform(document, &mut unknown).map_err(misfit)?;
                if config.uid.is_empty() || !self.config.uid.is_empty() && self.config.uid != config.uid {
                    return Err(origin.say("uid", "a spec directory needs exactly one DeploymentConfig with a uid"));
                }
                self.config = config;
            }
            ("ArchiveUploadSpec", _) => {
                self.uploads.push((conform(document, &mut unknown).map_err(misfit)?, origin.clone()));
            }
            (_, Some(kind)) => {
                let object = kind.conform(document, &mut unknown).map_err(misfit)?;
                self.objects.push(Declared { kind, object, origin: origin.clone() });
            }
            _ => {
                if let Some((field, why)) = spelling::slip(&kind, &version) {
                    return Err(origin.say(field, why));
                } else if kind.is_empty() && document["metadata"].is_object() && document["spec"].is_object() {
                    return Err(origin.say("", "this object has no `kind`"));
                } else if kind.is_empty() {
                    self.warnings.push(origin.say("", "skipped, as it has no `kind`"));
                } else {
                    let message = format!("skipped, as a spec directory does not manage {kind:.64} of {version:.64}");
                    self.warnings.push(origin.say("kind", message.trim_end_matches(" of ")));
                }
            }
        }
        let ignored =
            |field: &String| origin.say(field, format_args!("{kind} has no field {field:.200}; it is ignored"));
        self.warnings.extend(unknown.iter().take(NAMED_FIELDS).map(ignored));
        if unknown.len() > NAMED_FIELDS {
            let others = unknown.len() - NAMED_FIELDS;
            self.warnings.push(origin.say("", format_args!("{others} more unknown fields are ignored")));
        }
        Ok(())
    }

    pub fn warn(&mut self) {
        self.warnings.drain(..).for_each(output::warn);
    }

    /// Gives each object and each reference a namespace. `resolve` gets the one that is written, which may be empty.
    pub fn settle(&mut self, resolve: impl Fn(&str) -> Result<String>) -> Result<()> {
        let mut faults = Vec::new();
        for Declared { kind, object, origin } in &mut self.objects {
            let mut settle = || {
                let own = resolve(Id::of(object).namespace)?;
                object["metadata"]["namespace"] = own.as_str().into();
                for reference in references(&mut object["spec"], kind.name()) {
                    let written = text(&reference["namespace"]);
                    reference["namespace"] = if written.is_empty() { own.clone() } else { resolve(written)? }.into();
                }
                Ok::<_, Error>(())
            };
            faults.extend(settle().err().map(|error| origin.say("metadata.namespace", error)));
        }
        refuse(faults)
    }

    pub fn namespaces(&self) -> BTreeSet<&str> {
        self.objects.iter().map(|it| Id::of(&it.object).namespace).collect()
    }

    pub fn of(&self, kind: &str) -> impl Iterator<Item = &Declared> {
        self.objects.iter().filter(move |it| it.kind.name() == kind)
    }

    pub fn has(&self, id: Id<'_>) -> bool {
        self.objects.iter().any(|it| Id::of(&it.object) == id)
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
