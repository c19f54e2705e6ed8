//! The result of a statement, and how it is read into Rust's types.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{LedgerError, Result};

/// The ledger's columns hold only these.
#[derive(Deserialize, Serialize)]
#[serde(untagged)]
pub enum Value {
    Null,
    Integer(i64),
    Text(String),
    Bytes {
        #[serde(rename = "base64", with = "in_base64")]
        bytes: Vec<u8>,
    },
}

/// How a dump spells bytes.
mod in_base64 {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

#[derive(Default)]
pub struct Rows {
    pub(super) columns: Vec<String>,
    pub(super) rows: Vec<Vec<Value>>,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn all<T>(self, read: impl Fn(&mut Row<'_>) -> Result<T>) -> Result<Vec<T>> {
        let columns = &self.columns;
        self.rows.into_iter().map(|values| read(&mut Row { columns, values })).collect()
    }

    /// For a statement that gives at most one row.
    pub fn optional<T>(self, read: impl Fn(&mut Row<'_>) -> Result<T>) -> Result<Option<T>> {
        Ok(self.all(read)?.pop())
    }

    pub fn column<T: FromValue>(self, name: &str) -> Result<Vec<T>> {
        self.all(|row| row.take(name))
    }
}

/// Values are moved out of it, because a call's request can be large. So each column can be read once.
pub struct Row<'a> {
    columns: &'a [String],
    values: Vec<Value>,
}

impl Row<'_> {
    pub fn take<T: FromValue>(&mut self, column: &str) -> Result<T> {
        let index = self.columns.iter().position(|name| name == column);
        let Some(value) = index.and_then(|index| self.values.get_mut(index)) else {
            return Err(LedgerError::Malformed(format!("a row lacks the column {column}").into()));
        };
        T::from_value(std::mem::replace(value, Value::Null))
            .ok_or_else(|| LedgerError::Malformed(format!("the column {column} has a value that it must not").into()))
    }

    /// A time that is stored in Unix seconds.
    pub fn seconds(&mut self, column: &str) -> Result<Timestamp> {
        Ok(self.take::<Seconds>(column)?.0)
    }

    pub fn optional_seconds(&mut self, column: &str) -> Result<Option<Timestamp>> {
        Ok(self.take::<Option<Seconds>>(column)?.map(|Seconds(time)| time))
    }

    /// A time that is stored in Unix microseconds.
    pub fn micros(&mut self, column: &str) -> Result<Timestamp> {
        Ok(self.take::<Micros>(column)?.0)
    }

    pub fn optional_micros(&mut self, column: &str) -> Result<Option<Timestamp>> {
        Ok(self.take::<Option<Micros>>(column)?.map(|Micros(time)| time))
    }
}

pub trait FromValue: Sized {
    /// `None` if the value is of another type, or out of range.
    fn from_value(value: Value) -> Option<Self>;
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Null => Some(None),
            value => T::from_value(value).map(Some),
        }
    }
}

impl FromValue for String {
    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl FromValue for Vec<u8> {
    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Bytes { bytes } => Some(bytes),
            _ => None,
        }
    }
}

impl FromValue for i64 {
    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Integer(number) => Some(number),
            _ => None,
        }
    }
}

macro_rules! unsigned_values {
    ($($unsigned:ty),*) => {$(
        impl FromValue for $unsigned {
            fn from_value(value: Value) -> Option<Self> {
                i64::from_value(value)?.try_into().ok()
            }
        }
    )*};
}
unsigned_values!(u16, u32, u64);

/// SQLite has no such type, so both engines keep it as 0 or 1.
impl FromValue for bool {
    fn from_value(value: Value) -> Option<Self> {
        Some(i64::from_value(value)? != 0)
    }
}

struct Seconds(Timestamp);

impl FromValue for Seconds {
    fn from_value(value: Value) -> Option<Self> {
        Timestamp::from_second(i64::from_value(value)?).ok().map(Self)
    }
}

struct Micros(Timestamp);

impl FromValue for Micros {
    fn from_value(value: Value) -> Option<Self> {
        Timestamp::from_duration(SignedDuration::from_micros(i64::from_value(value)?)).ok().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(value: Value) -> Rows {
        Rows { columns: vec!["a".into()], rows: vec![vec![value]] }
    }

    #[test]
    fn a_value_that_does_not_fit_is_an_error_that_names_its_column() {
        for value in [Value::Null, Value::Text("1".into()), Value::Integer(-1), Value::Integer(1 << 32)] {
            let error = one(value).column::<u32>("a").unwrap_err();
            assert!(matches!(error, LedgerError::Malformed(_)));
            assert!(error.to_string().contains("the column a "), "{error}");
        }
        assert!(one(Value::Integer(1)).column::<u32>("b").is_err());
        assert!(one(Value::Integer(i64::MAX)).all(|row| row.seconds("a")).is_err());
    }

    #[test]
    fn the_earliest_and_latest_times_can_be_read_back() {
        for time in [Timestamp::MIN, Timestamp::MAX] {
            let read = one(Value::Integer(time.as_microsecond())).all(|row| row.micros("a")).unwrap();
            assert_eq!(read[0].as_microsecond(), time.as_microsecond());
        }
    }
}
