//! Which version of its language a project asks for.

use std::str::FromStr;

use meitner_resources::Language;

use crate::Project;

/// The names that `.nvmrc` may have after `lts/`.
const NODEJS_CODE_NAMES: [(&str, &str); 7] = [
    ("erbium", "12"),
    ("fermium", "14"),
    ("gallium", "16"),
    ("hydrogen", "18"),
    ("iron", "20"),
    ("jod", "22"),
    ("krypton", "24"),
];
/// Stands for the parts that the operator has left out of a version: `3.13` is the latest of its line.
const LATEST: &str = "999";
const MAX_WISH_BYTES: usize = 256;

/// All that a project's files say. A version must fit each of them.
#[derive(Clone, Debug)]
pub struct Requirement {
    language: Language,
    wishes: Vec<Wish>,
}

#[derive(Clone, Debug)]
struct Wish {
    file: &'static str,
    text: String,
    kind: Kind,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    /// Any of these versions' release lines, separated by spaces.
    Lines,
    Pep440,
    Semver,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "{wishes}, and this platform has {language} {available}; change that, or ask the operator to install the version"
)]
pub struct NoVersion {
    language: Language,
    wishes: String,
    available: String,
}

impl Requirement {
    pub fn of(project: &Project<'_>, language: Language) -> Self {
        let wish = |file, text: Option<String>, kind| {
            let text = text.filter(|text| project.has(file) && !text.is_empty() && text.len() <= MAX_WISH_BYTES)?;
            Some(Wish { file, text, kind })
        };
        let pinned = |file| wish(file, Some(pins(&project.text(file))), Kind::Lines);
        let in_pyproject = |keys, kind| wish("pyproject.toml", project.toml_text("pyproject.toml", keys), kind);
        let wishes = match language {
            Language::Python => vec![
                pinned(".python-version"),
                in_pyproject(&["project", "requires-python"], Kind::Pep440),
                in_pyproject(&["tool", "poetry", "dependencies", "python"], Kind::Semver),
            ],
            Language::Nodejs => {
                let engine = project.json("package.json")["engines"]["node"].as_str().map(String::from);
                vec![pinned(".nvmrc").or_else(|| pinned(".node-version")), wish("package.json", engine, Kind::Semver)]
            }
            _ => Vec::new(),
        };
        Self { language, wishes: wishes.into_iter().flatten().collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.wishes.is_empty()
    }

    /// The first of these versions that fits.
    pub fn choose<'a>(&self, available: &[&'a str]) -> Result<&'a str, NoVersion> {
        let fits = |version: &&&str| self.wishes.iter().all(|wish| wish.admits(self.language, version));
        available.iter().find(fits).copied().ok_or_else(|| {
            let wishes = self.wishes.iter().map(|wish| format!("{} asks for {}", wish.file, wish.text));
            NoVersion {
                language: self.language,
                wishes: wishes.collect::<Vec<_>>().join(", "),
                available: available.join(", "),
            }
        })
    }
}

/// The versions in a version manager's file. Any other word, such as `system` or `lts/*`, asks for nothing.
fn pins(text: &str) -> String {
    let words = text.lines().flat_map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    let versions = words.filter_map(|word| {
        let named = NODEJS_CODE_NAMES.into_iter().find(|(name, _)| word.to_lowercase() == format!("lts/{name}"));
        let version =
            word.trim_start_matches("cpython").trim_start_matches("python").trim_start_matches(['v', '@', '-']);
        named.map(|(_, line)| line).or(is_plain_version(version).then_some(version))
    });
    versions.collect::<Vec<_>>().join(" ")
}

fn is_plain_version(text: &str) -> bool {
    text.split('.').all(|number| number.parse::<u32>().is_ok())
}

impl Wish {
    /// One that cannot be read admits any version, and is left to the package manager.
    fn admits(&self, language: Language, version: &str) -> bool {
        // Hosts update within a line, so an exact version stands for its line.
        let is_in_line = |pin: &str| {
            format!("{}.", language.release_line(version)).starts_with(&format!("{}.", language.release_line(pin)))
        };
        let exact = self.text.trim().trim_start_matches(['=', 'v']);
        let whole = version.split('.').chain([LATEST; 2]).take(3).collect::<Vec<_>>().join(".");
        match self.kind {
            Kind::Lines => self.text.split(' ').any(is_in_line),
            _ if is_plain_version(exact) => is_in_line(exact),
            Kind::Pep440 => {
                match (pep440_rs::VersionSpecifiers::from_str(&self.text), pep440_rs::Version::from_str(&whole)) {
                    (Ok(wanted), Ok(version)) => wanted.contains(&version),
                    _ => true,
                }
            }
            // Poetry's ranges are npm's, with commas.
            Kind::Semver => match (
                nodejs_semver::Range::parse(self.text.replace(',', " ").replace("~=", "^")),
                nodejs_semver::Version::parse(&whole),
            ) {
                (Ok(wanted), Ok(version)) => wanted.satisfies(&version),
                _ => true,
            },
        }
    }
}
