//! Writing the files of a spec directory.

use std::fs;
use std::path::{Path, PathBuf};

use meitner_resources::Object;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::connection::noun;
use crate::spec::comments;
use crate::spec::documents::{self, Origin};
use crate::spec::normalize::normalize;
use crate::spec::reader::{Document, Reader};
use crate::{Error, Result, fail, output, text_file};

const DIRECTORY: &str = "specs";

/// Documents on their way to the end of one file.
pub struct Draft {
    pub namespace: String,
    /// `None` prints them.
    file: Option<PathBuf>,
    /// Each with its kind and name.
    documents: Vec<(String, String)>,
}

impl Draft {
    pub fn new(file: &str, namespace: String, is_dry: bool) -> Result<Self> {
        if !is_dry && !Path::new(DIRECTORY).is_dir() {
            fail!("there is no folder {DIRECTORY} here; make it with `meitner spec init`");
        }
        let file = (!is_dry).then(|| Path::new(DIRECTORY).join(format!("{file}.yaml")));
        Ok(Self { namespace, file, documents: Vec::new() })
    }

    pub fn add(&mut self, kind: &str, name: &str, document: &impl Serialize) -> Result<()> {
        if self.file.is_some()
            && let Some((origin, _)) = locate(kind, name, &self.namespace)?
        {
            let message = format!("{kind} '{name}' is there already; edit it, or choose another name");
            return Err(origin.at_field("", message).into());
        }
        self.documents.push((format!("{kind} '{name}'"), yaml(document)?));
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        let (names, mut texts): (Vec<_>, Vec<_>) = self.documents.into_iter().unzip();
        let Some(file) = self.file else { return output::raw(output::safe(&texts.join("---\n")).as_bytes()) };
        if file.exists() {
            texts.insert(0, text_file::read(&file)?.trim_end().to_owned() + "\n");
        }
        fs::write(&file, texts.join("---\n")).map_err(Error::file("write", &file))?;
        for name in names {
            output::done(format_args!("Saving {name} to '{}'", file.display()));
        }
        Ok(())
    }
}

/// With its keys in order, as Fission's CLI writes them.
fn yaml(document: &impl Serialize) -> Result<String> {
    output::yaml(&output::sorted(document)?)
}

/// A document that cannot be read is an error only if it may be the one that is looked for.
fn locate(kind: &str, name: &str, namespace: &str) -> Result<Option<(Origin, Value)>> {
    let directory = Path::new(DIRECTORY);
    if !directory.is_dir() {
        return Ok(None);
    }
    let is_wanted = |fields: &Value| {
        let own = fields["metadata"]["namespace"].as_str().unwrap_or_default();
        let is_here = own == namespace || own.is_empty() || namespace.is_empty();
        fields["kind"] == kind && fields["metadata"]["name"] == name && is_here
    };
    let mut reader = Reader::default();
    let mut first_error = None;
    for file in documents::files(directory, &directory.join(documents::IGNORE_FILE))? {
        let text = text_file::read(&file)?;
        reader.count_file(&file, &text)?;
        for origin in documents::split(&file, &text) {
            match reader.parse(&origin)? {
                Document::Object(fields) if is_wanted(&fields) => return Ok(Some((origin, fields))),
                Document::Invalid(error) if first_error.is_none() && origin.mentions(name) => first_error = Some(error),
                _ => {}
            }
        }
    }
    match first_error {
        Some(error) => Err(error.into()),
        None => Ok(None),
    }
}

fn locate_object<T: Object + JsonSchema>(name: &str, namespace: &str) -> Result<(Origin, T)> {
    let Some((origin, fields)) = locate(T::KIND, name, namespace)? else {
        fail!("no file in ./{DIRECTORY} has the {} '{name}'; add it with `create --spec`", noun::<T>());
    };
    let object = normalize(fields, &mut Vec::new()).map_err(|error| origin.at_field(&error.field, &error))?;
    Ok((origin, object))
}

pub fn find<T: Object + JsonSchema>(name: &str, namespace: &str) -> Result<T> {
    locate_object(name, namespace).map(|(_, object)| object)
}

/// Writes one document anew with its comments, and leaves the rest of its file as it is.
pub fn change<T: Object + JsonSchema>(
    name: &str,
    namespace: &str,
    edit: impl FnOnce(&mut T) -> Result<()>,
) -> Result<()> {
    let (origin, mut object) = locate_object::<T>(name, namespace)?;
    edit(&mut object)?;
    let text = text_file::read(&origin.file)?;
    let lines = origin.lines();
    let mut all: Vec<_> = text.split_inclusive('\n').collect();
    let start = if all.get(lines.start).is_some_and(|line| line.starts_with("---")) { "---\n" } else { "" };
    let new = comments::carry_over(origin.text(), &yaml(&object)?);
    all.splice(lines, [start, &new]);
    fs::write(&origin.file, all.concat()).map_err(Error::file("write", &origin.file))?;
    output::done(format_args!("Saving {} '{name}' to '{}'", T::KIND, origin.file.display()));
    Ok(())
}
