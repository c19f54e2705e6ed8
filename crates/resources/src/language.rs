use std::fmt;

use serde::{Deserialize, Serialize};

/// A language that has a built-in runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Python,
    Nodejs,
    Go,
    Php,
    Ruby,
    /// Any script or program, run once for each call.
    Binary,
}

impl Language {
    pub const ALL: [Self; 6] = [Self::Python, Self::Nodejs, Self::Go, Self::Php, Self::Ruby, Self::Binary];

    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Nodejs => "nodejs",
            Self::Go => "go",
            Self::Php => "php",
            Self::Ruby => "ruby",
            Self::Binary => "binary",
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
        Self::of_any_image(image, "", "-env")
    }

    /// The same for `meitner/python-builder` and `fission/python-builder`.
    pub fn of_builder_image(image: &str) -> Option<Self> {
        Self::of_any_image(image, "-builder", "-builder")
    }

    fn of_any_image(image: &str, own_ending: &str, stock_ending: &str) -> Option<Self> {
        let mut segments = image.split('@').next()?.rsplit('/');
        let name = segments.next()?.split(':').next()?;
        let owner = segments.next()?;
        match owner {
            "meitner" => Self::named(name.strip_suffix(own_ending)?),
            "fission" => match name.split_once(stock_ending)? {
                ("node", _) => Some(Self::Nodejs),
                ("python-fastapi", _) => Some(Self::Python),
                (name, _) => Self::named(name),
            },
            _ => None,
        }
    }

    pub fn default_entrypoint(self) -> &'static str {
        match self {
            Self::Python => "main.main",
            Self::Nodejs => "main",
            Self::Go => "Handler",
            Self::Php | Self::Ruby => "handler",
            Self::Binary => "",
        }
    }

    /// The extensions of its source files, the usual one first.
    pub fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Python => &["py"],
            Self::Nodejs => &["js", "mjs", "cjs"],
            Self::Go => &["go"],
            Self::Php => &["php"],
            Self::Ruby => &["rb"],
            Self::Binary => &["sh"],
        }
    }

    pub fn has_file(self, path: &str) -> bool {
        path.rsplit_once('.').is_some_and(|(_, extension)| self.extensions().contains(&extension))
    }

    /// Like [`Self::has_file`], with the dialects that its runtime translates.
    pub fn can_load(self, path: &str) -> bool {
        let is_typescript = [".ts", ".mts", ".cts", ".tsx", ".jsx"].iter().any(|ending| path.ends_with(ending));
        self.has_file(path) || self == Self::Nodejs && is_typescript && !path.ends_with(".d.ts")
    }

    /// The name for code that is a single file.
    pub fn file_name(self) -> String {
        format!("main.{}", self.extensions()[0])
    }

    /// The files at an archive's root that ask for a build.
    pub fn manifests(self) -> &'static [&'static str] {
        match self {
            Self::Python => &["requirements.txt", "pyproject.toml", "Pipfile"],
            Self::Nodejs => &["package.json"],
            Self::Go => &["go.mod"],
            Self::Php => &["composer.json"],
            Self::Ruby => &["Gemfile"],
            Self::Binary => &["build.sh"],
        }
    }

    /// Whether a manifest with this content asks for a build. A `package.json` may only say how to load the files.
    pub fn asks_for_build(self, manifest: &[u8]) -> bool {
        if self != Self::Nodejs {
            return true;
        }
        let needs_a_build = ["dependencies", "optionalDependencies", "scripts", "workspaces"];
        match serde_json::from_slice::<serde_json::Map<String, serde_json::Value>>(manifest) {
            Ok(fields) => needs_a_build.iter().any(|&field| fields.contains_key(field)),
            // The build will say what is wrong with it.
            Err(_) => true,
        }
    }

    /// Whether all its code needs a build.
    pub fn is_compiled(self) -> bool {
        self == Self::Go
    }

    /// What a project chooses of a version: `3.12` of Python 3.12.4, and `22` of Node.js 22.11.0.
    pub fn release_line(self, version: &str) -> String {
        let parts = if self == Self::Nodejs { 1 } else { 2 };
        version.split('.').take(parts).collect::<Vec<_>>().join(".")
    }
}

impl fmt::Display for Language {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
