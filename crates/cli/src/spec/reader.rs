//! Reads YAML within limits for each document and for all together, since a few aliases can stand for gigabytes.

use std::path::Path;

use meitner_resources::quantity::Size;
use serde_json::Value;

use super::documents::{self, Diagnostic, Origin};
use crate::{Result, fail};

const MAX_DOCUMENTS: usize = 50_000;
/// Of the files, and again of the text in them once aliases are expanded.
const MAX_BYTES: usize = 64 << 20;
/// Keys, scalars, lists and maps.
const MAX_VALUES: usize = 1_000_000;
const MAX_DOCUMENT_VALUES: usize = 250_000;
/// What a document may have beyond the most that its length could hold with no aliases.
const ALIAS_VALUES: usize = 10_000;
const ALIAS_BYTES: usize = 1 << 20;

pub enum Document {
    Object(Value),
    /// It has only comments, if anything.
    Empty,
    Invalid(Diagnostic),
}

/// Counts all that it has read. After an error of its own, nothing more is to be read.
#[derive(Default)]
pub struct Reader {
    file_bytes: usize,
    documents: usize,
    values: usize,
    text_bytes: usize,
}

impl Reader {
    /// To be called before a file's documents are parsed.
    pub fn count_file(&mut self, file: &Path, text: &str) -> Result<()> {
        self.file_bytes += text.len();
        if self.file_bytes > MAX_BYTES {
            fail!("{}: {}", file.display(), over(Size(MAX_BYTES as u64)));
        }
        Ok(())
    }

    pub fn parse(&mut self, origin: &Origin) -> Result<Document> {
        let text = origin.text();
        // Text such as `no` or `007` stays text, until it is known what the field takes.
        let options = serde_saphyr::options! {
            strict_booleans: true, leading_zero_numbers_as_strings: true, underscored_numbers_as_strings: true,
            with_snippet: false, emit_comments: false,
            budget: serde_saphyr::budget! {
                max_nodes: MAX_DOCUMENT_VALUES.min(text.len() + ALIAS_VALUES),
                max_total_scalar_bytes: 2 * text.len() + ALIAS_BYTES,
            },
        };
        let parsed = serde_saphyr::from_str_with_options::<Value>(text, options);
        self.documents += 1;
        if let Ok(document) = &parsed {
            self.count(document);
        }
        if let Some(limit) = self.exceeded_limit() {
            return Err(origin.at_field("", over(limit)).into());
        }
        match parsed {
            Ok(Value::Null) => Ok(Document::Empty),
            Ok(Value::Object(fields)) if fields.is_empty() => Ok(Document::Empty),
            Ok(object @ Value::Object(_)) => Ok(Document::Object(object)),
            Ok(_) => Ok(Document::Invalid(origin.at_field("", "this is not an object with a `kind`"))),
            Err(error) if is_over_budget(&error) => {
                let why = "this document is too large or too deep once its aliases are expanded";
                let message = format!("{why}; repeat less, or list the file in {}", documents::IGNORE_FILE);
                Err(origin.at_field("", message).into())
            }
            Err(error) => Ok(Document::Invalid(explain(origin, &error))),
        }
    }

    fn exceeded_limit(&self) -> Option<String> {
        if self.documents > MAX_DOCUMENTS {
            Some(format!("{MAX_DOCUMENTS} documents"))
        } else if self.values > MAX_VALUES {
            Some(format!("{MAX_VALUES} values, with aliases expanded"))
        } else if self.text_bytes > MAX_BYTES {
            Some(format!("{}, with aliases expanded", Size(MAX_BYTES as u64)))
        } else {
            None
        }
    }

    fn count(&mut self, value: &Value) {
        self.values += 1;
        match value {
            Value::String(text) => self.text_bytes += text.len(),
            Value::Array(items) => {
                for item in items {
                    self.count(item);
                }
            }
            Value::Object(fields) => {
                self.values += fields.len();
                for (key, field) in fields {
                    self.text_bytes += key.len();
                    self.count(field);
                }
            }
            _ => {}
        }
    }
}

fn over(limit: impl std::fmt::Display) -> String {
    format!(
        "by here the specs are over the limit of {limit}; split the directory, or list files in {}",
        documents::IGNORE_FILE
    )
}

fn is_over_budget(error: &serde_saphyr::Error) -> bool {
    match error {
        serde_saphyr::Error::AliasError { error, .. } => is_over_budget(error),
        other => matches!(other, serde_saphyr::Error::Budget { .. }),
    }
}

fn explain(origin: &Origin, error: &serde_saphyr::Error) -> Diagnostic {
    let line = error.location().map_or(0, |location| (location.line() as usize).saturating_sub(1));
    // Its own line counts from the document's start.
    let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let message = message.split(" at line ").next().unwrap_or_default();
    let advice = if origin.text().contains('\u{a0}') { "; replace the document's no-break spaces" } else { "" };
    origin.at_line(line, format_args!("{message:.500}{advice}"))
}
