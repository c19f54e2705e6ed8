//! The images of the language versions that the operator has.

use meitner_resources::Language;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct VersionImages(Vec<Version>);

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    language: Language,
    version: String,
    image: String,
    builder_image: String,
}

impl VersionImages {
    /// The image that runs this release line, or that builds for it.
    pub(super) fn image(&self, language: Language, line: &str, is_job: bool) -> Option<&String> {
        let is_it =
            |version: &&Version| version.language == language && language.release_line(&version.version) == line;
        let version = self.0.iter().find(is_it)?;
        Some(if is_job { &version.builder_image } else { &version.image })
    }
}
