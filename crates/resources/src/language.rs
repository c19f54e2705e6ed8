use std::fmt;

use serde::{Deserialize, Serialize};

/// A language that has a built-in runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Python,
    Nodejs,
}

impl Language {
    pub const ALL: [Self; 2] = [Self::Python, Self::Nodejs];

    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Nodejs => "nodejs",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|language| language.name() == name)
    }

    /// The value of `runtime.image` that asks for this runtime.
    pub fn image(self) -> String {
        format!("meitner/{self}")
    }

    pub fn of_image(image: &str) -> Option<Self> {
        Self::named(image.strip_prefix("meitner/")?)
    }

    pub fn default_entrypoint(self) -> &'static str {
        match self {
            Self::Python => "main.main",
            Self::Nodejs => "main",
        }
    }

    /// How many calls the console lets one instance run at once.
    pub fn calls_per_instance(self) -> u32 {
        match self {
            Self::Python => 1,
            Self::Nodejs => 256,
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
