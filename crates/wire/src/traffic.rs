//! What a router tells the controller of a canary's calls.

use serde::{Deserialize, Serialize};

/// The calls that one function gets by one HTTP trigger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    pub namespace: String,
    pub function: String,
    pub route: String,
    /// None means all.
    pub methods: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Count {
    /// A random number that is new whenever counting begins again from 0.
    pub counter: u64,
    pub calls: u64,
    /// Those answered 400 or above.
    pub errors: u64,
}
