//! Code that is the files of an image in a registry.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::given;
use crate::rules::{self, Invalid, require};

const DOCKER_HUB: &str = "docker.io";
const MAX_REFERENCE_BYTES: usize = 512;
const MAX_PULL_SECRETS: usize = 8;
const DIGEST_RULE: &str = "must be sha256: and 64 lower-case hex digits";

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OciArchive {
    /// Such as `registry.example.com/team/code:1`.
    pub image: String,
    /// `sha256:…`. It wins over the tag.
    pub digest: Option<String>,
    /// The folder of the image that holds the code. Default: all of it.
    pub sub_path: Option<String>,
    pub image_pull_secrets: Option<Vec<PullSecret>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PullSecret {
    pub name: String,
}

/// Where an image is. Each part is safe in a URL.
#[derive(Debug, PartialEq)]
pub struct ImageReference<'a> {
    /// A host, perhaps with a port.
    pub registry: &'a str,
    pub repository: String,
    /// A digest, or else a tag.
    pub version: &'a str,
}

pub fn is_image_digest(text: &str) -> bool {
    let is_hex = |sum: &str| sum.len() == 64 && sum.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    text.strip_prefix("sha256:").is_some_and(is_hex)
}

/// Whether it starts with a letter or a digit, and has only those and these signs.
fn is_name(text: &str, signs: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || signs.contains(letter))
}

impl OciArchive {
    pub fn reference(&self) -> Result<ImageReference<'_>, Invalid> {
        let (name, digest) = self.image.split_once('@').map_or((&*self.image, None), |(name, it)| (name, Some(it)));
        let (name, tag) = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((name, "latest"));
        let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost";
        let (registry, path) = name.split_once('/').filter(|(first, _)| is_host(first)).unwrap_or((DOCKER_HUB, name));
        let is_well_formed = self.image.len() <= MAX_REFERENCE_BYTES
            && is_name(registry, ".-:")
            && path.split('/').all(|part| is_name(part, "._-") && part == part.to_ascii_lowercase())
            && is_name(tag, "._-")
            && digest.is_none_or(is_image_digest);
        require(is_well_formed, "oci.image", "must be a reference such as registry.example.com/team/code:1")?;

        let pinned = given(&self.digest);
        require(pinned.is_none_or(is_image_digest), "oci.digest", DIGEST_RULE)?;
        require(digest.zip(pinned).is_none_or(|(a, b)| a == b), "oci.digest", "differs from the one in oci.image")?;
        let is_official = registry == DOCKER_HUB && !path.contains('/');
        let repository = if is_official { format!("library/{path}") } else { path.into() };
        Ok(ImageReference { registry, repository, version: pinned.or(digest).unwrap_or(tag) })
    }

    pub fn folder(&self) -> &str {
        given(&self.sub_path).unwrap_or_default()
    }

    pub fn pull_secrets(&self) -> impl Iterator<Item = &str> {
        self.image_pull_secrets.iter().flatten().map(|secret| secret.name.as_str()).filter(|name| !name.is_empty())
    }

    pub(crate) fn check(&self) -> Result<(), Invalid> {
        self.reference()?;
        given(&self.sub_path).map(|path| rules::folder("oci.subPath", path)).transpose()?;
        let field = "oci.imagePullSecrets";
        require(self.pull_secrets().count() <= MAX_PULL_SECRETS, field, format!("must be at most {MAX_PULL_SECRETS}"))?;
        self.pull_secrets().try_for_each(|name| rules::subdomain(field, name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_is_read_as_container_runtimes_read_it() {
        let digest = format!("sha256:{}", "a".repeat(64));
        let read = |image: &str| {
            let archive = OciArchive { image: image.into(), ..OciArchive::default() };
            archive.reference().ok().map(|it| format!("{} {} {}", it.registry, it.repository, it.version))
        };
        assert_eq!(read("alpine").unwrap(), "docker.io library/alpine latest");
        assert_eq!(read("team/code:1.0").unwrap(), "docker.io team/code 1.0");
        assert_eq!(read("localhost:5000/a/b").unwrap(), "localhost:5000 a/b latest");
        assert_eq!(read(&format!("r.example/a:1@{digest}")).unwrap(), format!("r.example a {digest}"));
        for wrong in ["", "r.example/../a", "r.example/A", "https://r.example/a", "r.example/a:1?x", "a@sha256:0"] {
            assert_eq!(read(wrong), None, "{wrong}");
        }
    }
}
