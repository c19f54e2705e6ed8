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

    /// The built-in runtime that an image asks for: `meitner/python`, or Fission's stock `fission/python-env`, from any
    /// registry and with any tag.
    pub fn of_image(image: &str) -> Option<Self> {
        let mut segments = image.split('@').next()?.rsplit('/');
        match (segments.next()?.split(':').next()?, segments.next()?) {
            (name, "meitner") => Self::named(name),
            (name, "fission") => match name.split_once("-env")? {
                ("python", _) => Some(Self::Python),
                ("node", _) => Some(Self::Nodejs),
                _ => None,
            },
            _ => None,
        }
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
