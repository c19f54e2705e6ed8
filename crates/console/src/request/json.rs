//! Reads a JSON body, and says what is wrong with one in its writer's words.
//!
//! A fault of syntax is placed by its line and column. Any other is placed by its field's path, such as `methods[1]`,
//! which stays true when a body is taken apart, or was a form. No message repeats a wrong value, which may be a secret.

use std::fmt::Display;

use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Expected, Unexpected};
use serde_json::Value;
use serde_value::ValueDeserializer;

use crate::{ApiError, Result};

pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(body);
    if text.starts_with("--") {
        return Err(ApiError::bad_request("this route takes a JSON body, not multipart"));
    }
    if is_malformed {
        return Err(ApiError::bad_request("the body is not UTF-8"));
    }
    if !text.trim_start().starts_with('{') {
        return Err(ApiError::bad_request("the body must be a JSON object, in UTF-8"));
    }
    serde_json::from_str(&text).map_err(|error| match serde_json::from_str(&text) {
        Ok(value) => explain::<T>(&value, &error),
        Err(syntax) => ApiError::bad_request(format!("the body is not valid JSON: {syntax}")),
    })
}

/// Reads a body that has been parsed already, or was made from a form.
pub fn convert<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(value).map_err(|error| explain::<T>(value, &error))
}

/// Reads the value again, with an error type that keeps apart what `serde_json` has put into one sentence.
fn explain<T: DeserializeOwned>(value: &Value, error: &serde_json::Error) -> ApiError {
    let read_again = serde_value::Value::deserialize(value)
        .map(|value| serde_path_to_error::deserialize::<_, T>(ValueDeserializer::<Mismatch>::new(value)));
    let message = match read_again {
        Ok(Err(mismatch)) => describe(&mismatch.path().to_string(), mismatch.inner()),
        // A field was given twice, which only the text shows.
        _ => error.to_string(),
    };
    ApiError::bad_request(format!("{message:.500}"))
}

fn describe(path: &str, mismatch: &Mismatch) -> String {
    let is_whole_body = path == ".";
    match mismatch {
        Mismatch::Other(message) if is_whole_body => message.clone(),
        Mismatch::Other(message) => format!("{path:.200}: {message}"),
        _ if is_whole_body => format!("the body {mismatch}"),
        _ => format!("{path:.200} {mismatch}"),
    }
}

#[derive(Debug, thiserror::Error)]
enum Mismatch {
    #[error("must be {expected}, not {found}")]
    Type { expected: String, found: &'static str },
    #[error("must be {0}")]
    Value(String),
    #[error("{0}")]
    Other(String),
}

impl de::Error for Mismatch {
    fn custom<T: Display>(message: T) -> Self {
        Self::Other(message.to_string())
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::Type { expected: json_name(expected), found: kind_of(found) }
    }

    fn invalid_value(_: Unexpected, expected: &dyn Expected) -> Self {
        match range_of(&expected.to_string()) {
            Some((least, most)) => Self::Value(format!("a whole number from {least} to {most}")),
            None => Self::Value(json_name(expected)),
        }
    }
}

fn kind_of(found: Unexpected) -> &'static str {
    match found {
        Unexpected::Bool(true) => "true",
        Unexpected::Bool(false) => "false",
        Unexpected::Unsigned(_) | Unexpected::Signed(_) => "a number",
        Unexpected::Float(_) => "a decimal number",
        Unexpected::Char(_) | Unexpected::Str(_) | Unexpected::Bytes(_) => "a string",
        Unexpected::Unit | Unexpected::Option => "null",
        Unexpected::Seq => "an array",
        _ => "an object",
    }
}

/// Serde names what it expects by its Rust type.
fn json_name(expected: &dyn Expected) -> String {
    let rust_name = expected.to_string();
    let name = match rust_name.as_str() {
        integer if range_of(integer).is_some() => "a whole number",
        "f32" | "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "an array",
        "a map" => "an object",
        "string or map" | "variant identifier" => "a string",
        // Kubernetes' types give only their names.
        other if other.starts_with("struct ") || other.starts_with(char::is_uppercase) => "an object",
        other => other,
    };
    name.into()
}

fn range_of(integer_type: &str) -> Option<(i64, u64)> {
    match integer_type {
        "u8" => Some((0, u8::MAX.into())),
        "u16" => Some((0, u16::MAX.into())),
        "u32" => Some((0, u32::MAX.into())),
        "u64" | "usize" => Some((0, u64::MAX)),
        "i32" => Some((i32::MIN.into(), i32::MAX as u64)),
        "i64" => Some((i64::MIN, i64::MAX as u64)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use meitner_api::functions::{DeployRequest, Trial};
    use meitner_resources::Function;

    use super::*;

    /// It must be the same for a body that was parsed before.
    fn refusal<T: DeserializeOwned>(body: &str) -> String {
        let message = parse::<T>(body.as_bytes()).err().unwrap().to_string();
        let converted = convert::<T>(&serde_json::from_str(body).unwrap());
        assert_eq!(converted.err().unwrap().to_string(), message);
        message
    }

    #[test]
    fn a_wrong_type_is_named_as_json_names_it_at_its_field() {
        for (body, message) in [
            (r#"{"timeout": "30"}"#, "timeout must be a whole number, not a string"),
            (r#"{"timeout": 1.5}"#, "timeout must be a whole number, not a decimal number"),
            (r#"{"public": "yes"}"#, "public must be true or false, not a string"),
            (r#"{"methods": "GET"}"#, "methods must be an array, not a string"),
            (r#"{"methods": ["GET", null]}"#, "methods[1] must be a string, not null"),
            (r#"{"env": ["A=1"]}"#, "env must be an object, not an array"),
            (r#"{"env": {"PIN": 4711}}"#, "env.PIN must be a string, not a number"),
        ] {
            assert_eq!(refusal::<DeployRequest>(body), message);
        }
        assert_eq!(
            refusal::<Trial>(r#"{"headers": 1}"#),
            "headers: must be an object of texts, or an array of [name, value]"
        );
    }

    #[test]
    fn so_is_one_in_a_stored_kind() {
        for (body, message) in [
            (r#"{"metadata": true}"#, "metadata must be an object, not true"),
            (r#"{"spec": {"environment": "python"}}"#, "spec.environment must be an object, not a string"),
            (
                r#"{"metadata": {"generation": 18446744073709551615}}"#,
                "metadata.generation must be a whole number from -9223372036854775808 to 9223372036854775807",
            ),
        ] {
            assert_eq!(refusal::<Function>(body), message);
        }
    }

    #[test]
    fn only_what_is_wrong_with_the_text_has_a_line() {
        let refusal = |body: &str| parse::<DeployRequest>(body.as_bytes()).err().unwrap().to_string();
        assert!(refusal("{\n\"timeout\": 1,\n}").ends_with("trailing comma at line 3 column 1"));
        assert!(refusal("{\"timeout\": 1,\n\"timeout\": 2}").starts_with("duplicate field `timeout` at line 2"));
        assert!(!refusal("{\n\"timeuot\": 1}").contains("line"));
    }
}
