//! Works out from a project's files how to run it: its language, interface, entrypoint and language version.
//!
//! Each language makes [offers](offer::Offer), and one place [chooses](choice) among them. Source files are only
//! searched as text, within limits; none is run. Where the files allow two readings, the answer is a question.
//!
//! It must not know how the files arrived, or what is done with the answer.

mod binary;
mod choice;
mod go;
mod language;
mod nodejs;
mod offer;
mod php;
mod procfile;
mod project;
mod python;
mod ruby;
#[cfg(test)]
mod tests;
mod text;
mod version;

pub use choice::{detect, language_of};
use meitner_resources::rules::Invalid;
use meitner_resources::{Interface, Language, Startup};
pub use project::Project;
pub use version::{NoVersion, Requirement};

/// What the user has said. It overrules the files.
#[derive(Clone, Debug, Default)]
pub struct Asked {
    pub language: Option<Language>,
    pub interface: Option<Interface>,
    pub entrypoint: Option<String>,
    /// An empty one takes back an earlier choice.
    pub command: Option<String>,
}

/// How the function runs now.
#[derive(Clone, Debug)]
pub struct Current {
    pub language: Language,
    /// `None` if it states no interface.
    pub startup: Option<Startup>,
    pub entrypoint: String,
    /// A handler stays the same one, even if the new code seems to have only another.
    pub keeps_handler: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub language: Language,
    /// `None` leaves a function that states no interface as it is.
    pub startup: Option<Startup>,
    pub entrypoint: String,
    /// The release process of its Procfile.
    pub release: Option<String>,
    /// Why, as a phrase for the user.
    pub reason: String,
}

impl Found {
    pub fn interface(&self) -> Interface {
        self.startup.as_ref().map(|startup| startup.interface).unwrap_or_default()
    }

    /// Whether a build makes something of the project's own files, and does not only install what they depend on.
    pub fn is_made_by_build(&self, project: &Project<'_>) -> bool {
        match self.language {
            Language::Go | Language::Binary => true,
            Language::Nodejs => nodejs::makes_files(project, self.interface()),
            Language::Python | Language::Php | Language::Ruby => false,
        }
    }

    /// As the API tells it.
    pub fn describe(&self, version: Option<String>) -> meitner_api::functions::Found {
        meitner_api::functions::Found {
            language: self.language.name().into(),
            version,
            interface: self.interface().name().into(),
            entrypoint: self.entrypoint.clone(),
            command: self.command().map(Into::into),
            reason: self.reason.clone(),
        }
    }

    pub fn command(&self) -> Option<&str> {
        self.startup.as_ref()?.command.as_deref()
    }
}

/// Each names the option that settles it. The API's fields have the same names.
#[derive(Debug, thiserror::Error)]
pub enum Unsure {
    #[error("cannot tell the language; name the function's own file or folder, or give --language")]
    NoLanguage,
    #[error("it could be {}; choose with --language", .0.iter().map(|language| language.name()).collect::<Vec<_>>().join(" or "))]
    Languages(Vec<Language>),
    #[error("the {what} could be {:.300}; choose with --entrypoint", .candidates.join(" or "))]
    Entrypoints { what: &'static str, candidates: Vec<String> },
    #[error("cannot tell how to run it: {0:.600}")]
    Doubt(String),
    #[error("cannot tell what starts its server; give --command, or add a Procfile with a line `web: COMMAND`")]
    NoCommand,
    #[error("the interface {interface} is not for {language}")]
    Unfit { interface: Interface, language: Language },
    #[error(transparent)]
    Invalid(#[from] Invalid),
}
