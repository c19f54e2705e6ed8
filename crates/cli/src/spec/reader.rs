//! Reads YAML within limits for each document and for all together, since a few aliases can stand for gigabytes.

use std::path::Path;

use meitner_resources::quantity::Size;
use serde_json::Value;

use super::documents::{self, Origin};
use crate::{Result, fail, text_file};

const MAX_DOCUMENTS: usize = 50_000;
/// Of the files, and again of the text in them once aliases are expanded.
const MAX_BYTES: usize = 64 << 20;
/// Keys, scalars, lists and maps.
const MAX_VALUES: usize = 1_000_000;
const MAX_DOCUMENT_VALUES: usize = 250_000;
/// What a document may have beyond the most that its length could hold with no aliases.
const ALIAS_VALUES: usize = 10_000;
const ALIAS_BYTES: usize = 1 << 20;

/// A document's fields, which are `None` if it has only comments, or what is wrong with it.
pub type Parsed = Result<Option<Value>, String>;

/// Counts all that it has read. After an error of its own, nothing more is to be read.
#[derive(Default)]
pub struct Reader {
    file_bytes: usize,
    documents: usize,
    values: usize,
    text_bytes: usize,
}

impl Reader {
    /// Gives the text of a file, or why it cannot be read.
    pub fn load(&mut self, file: &Path) -> Result<Result<String>> {
        let text = text_file::read(file);
        self.file_bytes += text.as_ref().map_or(0, String::len);
        if self.file_bytes > MAX_BYTES {
            fail!("{}: {}", file.display(), over(Size(MAX_BYTES as u64)));
        }
        Ok(text)
    }

    pub fn parse(&mut self, origin: &Origin) -> Result<Parsed> {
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
        parsed.iter().for_each(|document| self.count(document));
        if self.documents > MAX_DOCUMENTS {
            fail!("{}", origin.say("", over(format_args!("{MAX_DOCUMENTS} documents"))));
        } else if self.values > MAX_VALUES {
            fail!("{}", origin.say("", over(format_args!("{MAX_VALUES} values, with aliases expanded"))));
        } else if self.text_bytes > MAX_BYTES {
            fail!("{}", origin.say("", over(format_args!("{}, with aliases expanded", Size(MAX_BYTES as u64)))));
        }
        match parsed {
            Ok(Value::Null) => Ok(Ok(None)),
            Ok(Value::Object(fields)) => Ok(Ok((!fields.is_empty()).then_some(fields.into()))),
            Ok(_) => Ok(Err(origin.say("", "this is not an object with a `kind`"))),
            Err(error) if is_over_budget(&error) => {
                let why = "this document is too large or too deep once its aliases are expanded";
                fail!(
                    "{}",
                    origin.say("", format_args!("{why}; repeat less, or list the file in {}", documents::IGNORE_FILE))
                )
            }
            Err(error) => Ok(Err(explain(origin, &error))),
        }
    }

    fn count(&mut self, value: &Value) {
        self.values += 1;
        match value {
            Value::String(text) => self.text_bytes += text.len(),
            Value::Array(items) => items.iter().for_each(|item| self.count(item)),
            Value::Object(fields) => {
                self.values += fields.len();
                self.text_bytes += fields.keys().map(String::len).sum::<usize>();
                fields.values().for_each(|field| self.count(field));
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

fn explain(origin: &Origin, error: &serde_saphyr::Error) -> String {
    let line = error.location().map_or(0, |place| (place.line() as usize).saturating_sub(1));
    // Its own line counts from the document's start.
    let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let message = message.split(" at line ").next().unwrap_or_default();
    let advice = if origin.text().contains('\u{a0}') { "; replace the document's no-break spaces" } else { "" };
    origin.say_at(line, format_args!("{message:.500}{advice}"))
}
