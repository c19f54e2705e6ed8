//! As much of pprof's `profile.proto` as stacks of named functions need.

use std::collections::HashMap;
use std::time::Duration;

use prost::Message;

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    /// All other texts are indexes into this.
    #[prost(string, repeated, tag = "6")]
    texts: Vec<String>,
    #[prost(uint64, tag = "10")]
    nanoseconds: u64,
}

#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
}

pub struct ProfileWriter {
    profile: Profile,
    /// By name. A function's id is also that of its one location, and the index of its name.
    ids: HashMap<String, u64>,
}

impl ProfileWriter {
    /// Each sample has two values, each with a name and a unit.
    pub fn new(values: [(&str, &str); 2], time: Duration) -> Self {
        let mut profile =
            Profile { texts: vec![String::new()], nanoseconds: time.as_nanos() as u64, ..Profile::default() };
        for (name, unit) in values {
            let index = profile.texts.len() as u64;
            profile.texts.extend([name.into(), unit.into()]);
            profile.sample_types.push(ValueType { name: index, unit: index + 1 });
        }
        Self { profile, ids: HashMap::new() }
    }

    /// The innermost function comes first.
    pub fn add(&mut self, functions: impl IntoIterator<Item = String>, values: [i64; 2]) {
        let locations = functions.into_iter().map(|name| self.id_of(name)).collect();
        self.profile.samples.push(Sample { locations, values: values.into() });
    }

    fn id_of(&mut self, name: String) -> u64 {
        *self.ids.entry(name).or_insert_with_key(|name| {
            let id = self.profile.texts.len() as u64;
            self.profile.texts.push(name.clone());
            self.profile.functions.push(Function { id, name: id });
            self.profile.locations.push(Location { id, lines: vec![Line { function: id }] });
            id
        })
    }

    pub fn finish(self) -> Vec<u8> {
        self.profile.encode_to_vec()
    }
}
