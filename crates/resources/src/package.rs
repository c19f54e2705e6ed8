use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use sha2::{Digest, Sha256};

use crate::object::resource;
use crate::{ByteString, Interface, Layered, Object, OciArchive, PackageStatus, Reference, annotations, given};

/// The most that an archive can hold inside the Package itself.
pub const MAX_LITERAL_BYTES: usize = 256 * 1024;

resource! {
    /// A function's code: its source, what was built from it, or both.
    Package, "packages", PackageSpec, PackageStatus
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PackageSpec {
    pub environment: Reference,
    pub source: Option<Archive>,
    /// What runs. A successful build overwrites it.
    pub deployment: Option<Archive>,
    /// Overrides the environment's build command.
    pub buildcmd: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Archive {
    /// `literal`, `url` or `oci`.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    #[schemars(with = "Option<String>", extend("format" = "byte"))]
    pub literal: Option<ByteString>,
    pub url: Option<String>,
    pub checksum: Option<Checksum>,
    /// Only for a deployment. The platform copies the image's files, and names the copy in `url`.
    pub oci: Option<Box<OciArchive>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Checksum {
    /// `sha256`.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// In lower-case hex.
    pub sum: Option<String>,
}

/// Where the bytes of an archive are.
#[derive(Debug, PartialEq)]
pub enum Content<'a> {
    Literal(&'a [u8]),
    /// In the tenant's own archives, under this SHA-256.
    Stored(&'a str),
    /// Two of those, which a build has made.
    Layered(Layered<'a>),
    Remote(ArchiveUrl<'a>),
}

/// An archive at a URL.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ArchiveUrl<'a> {
    pub url: &'a str,
    pub sha256: Option<&'a str>,
}

const STORED_SCHEME: &str = "archive://";
/// Fission's CLI asks the storage API for any URL that has this path and an id.
const STORED_PATH: &str = "/v1/archive?id=";

impl Archive {
    pub fn literal(bytes: Vec<u8>) -> Self {
        Self { kind: Some("literal".into()), literal: Some(ByteString(bytes)), ..Self::default() }
    }

    pub fn stored(digest: &str) -> Self {
        Self {
            kind: Some("url".into()),
            url: Some(format!("{STORED_SCHEME}{STORED_PATH}{digest}")),
            checksum: Some(Checksum { kind: Some("sha256".into()), sum: Some(digest.into()) }),
            ..Self::default()
        }
    }

    pub fn image(image: OciArchive) -> Self {
        Self { kind: Some("oci".into()), oci: Some(image.into()), ..Self::default() }
    }

    /// It has no checksum, which would outlive an apply that replaces the image with a URL.
    pub fn pulled(image: OciArchive, digest: &str) -> Self {
        Self { url: Self::stored(digest).url, ..Self::image(image) }
    }

    /// It has no checksum, because it is downloaded as one zip that is made then.
    pub fn layered(layered: Layered<'_>) -> Self {
        Self {
            kind: Some("url".into()),
            url: Some(format!("{STORED_SCHEME}{STORED_PATH}{layered}")),
            ..Self::default()
        }
    }

    /// As in Fission, a literal wins whatever the type says.
    pub fn content(&self) -> Option<Content<'_>> {
        match &self.literal {
            Some(ByteString(bytes)) if !bytes.is_empty() => Some(Content::Literal(bytes)),
            _ => given(&self.url).map(|url| match url.strip_prefix(STORED_SCHEME) {
                Some(rest) => {
                    let id = rest.strip_prefix(STORED_PATH).unwrap_or(rest);
                    Layered::parse(id).map_or(Content::Stored(id), Content::Layered)
                }
                None => Content::Remote(ArchiveUrl { url, sha256: self.sha256() }),
            }),
        }
    }

    /// As `sha256:…`, if it is known without fetching the archive.
    pub fn digest(&self) -> Option<String> {
        let sum = match self.content()? {
            Content::Literal(bytes) => hex::encode(Sha256::digest(bytes)),
            Content::Stored(digest) => digest.into(),
            Content::Layered(layered) => layered.digest(),
            Content::Remote(link) => link.sha256?.to_ascii_lowercase(),
        };
        Some(format!("sha256:{sum}"))
    }

    /// The digests of the tenant's archives without which it cannot be read.
    pub fn stored_parts(&self) -> Vec<&str> {
        match self.content() {
            Some(Content::Stored(digest)) => vec![digest],
            Some(Content::Layered(layered)) => vec![layered.code, layered.layer],
            _ => Vec::new(),
        }
    }

    /// The platform's own URLs end with a digest, and what was downloaded is kept under its checksum.
    fn possible_digests(&self) -> Vec<String> {
        if let Some(Content::Layered(layered)) = self.content() {
            return vec![layered.code.into(), layered.layer.into()];
        }
        let Some(url) = given(&self.url) else { return Vec::new() };
        let end_of_url = url.rsplit(['/', '=', '.']).next();
        end_of_url.into_iter().chain(self.sha256()).map(str::to_ascii_lowercase).collect()
    }

    fn sha256(&self) -> Option<&str> {
        given(&self.checksum.as_ref()?.sum)
    }
}

impl PackageSpec {
    /// The digests of the stored archives that it may refer to.
    pub fn stored_archives(&self) -> impl Iterator<Item = String> {
        self.source.iter().chain(&self.deployment).flat_map(Archive::possible_digests)
    }

    /// Its deployment, if that has its dependencies apart.
    pub fn layered(&self) -> Option<Layered<'_>> {
        match self.deployment.as_ref()?.content()? {
            Content::Layered(layered) => Some(layered),
            _ => None,
        }
    }

    pub fn archives_mut(&mut self) -> impl Iterator<Item = &mut Archive> {
        self.source.iter_mut().chain(&mut self.deployment)
    }

    /// A literal keeps a byte, to show that it is there.
    pub(crate) fn strip_content(&mut self) {
        for archive in self.archives_mut() {
            if let Some(ByteString(bytes)) = &mut archive.literal {
                // A new vector, because a truncated one would keep its memory.
                *bytes = bytes.iter().take(1).copied().collect();
            }
        }
    }
}

/// What a build must know of its function. What it need not know is empty, so that changing that builds nothing anew.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BuildTarget<'a> {
    pub interface: Interface,
    pub entrypoint: &'a str,
    pub command: &'a str,
}

impl Package {
    pub fn deployment(&self) -> Option<Content<'_>> {
        self.spec.deployment.as_ref()?.content()
    }

    pub fn source(&self) -> Option<Content<'_>> {
        self.spec.source.as_ref()?.content()
    }

    /// The image that its deployment is copied from.
    pub fn oci(&self) -> Option<&OciArchive> {
        self.spec.deployment.as_ref()?.oci.as_deref()
    }

    /// Changes whenever the code that runs may have changed. It is the archive's checksum if there is one, so that a
    /// write which leaves the code alone does not change it.
    pub fn code_version(&self) -> String {
        if let Some(layered) = self.spec.layered() {
            return layered.digest();
        }
        let by_url = self.spec.deployment.as_ref().filter(|_| !matches!(self.deployment(), Some(Content::Literal(_))));
        let sum = by_url.and_then(Archive::sha256);
        match sum {
            Some(sum) => format!("{sum:.64}"),
            None => self.metadata.generation.unwrap_or(0).to_string(),
        }
    }

    /// Like [`Self::code_version`], and also differs for a later Package of the same name.
    pub fn code_identity(&self) -> String {
        format!("{}/{}", self.uid(), self.code_version())
    }

    pub fn build_for(&mut self, target: BuildTarget<'_>) {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        self.set_annotation(annotations::INTERFACE, target.interface.is_app().then(|| target.interface.name().into()));
        self.set_annotation(annotations::ENTRYPOINT, given(target.entrypoint));
        self.set_annotation(annotations::COMMAND, given(target.command));
    }

    pub fn build_target(&self) -> BuildTarget<'_> {
        let text = |key| self.annotation(key).unwrap_or_default();
        BuildTarget {
            // Admission has refused one that cannot be read.
            interface: Interface::parse(text(annotations::INTERFACE)).unwrap_or_default(),
            entrypoint: text(annotations::ENTRYPOINT),
            command: text(annotations::COMMAND),
        }
    }

    pub fn archives(&self) -> impl Iterator<Item = &Archive> {
        self.spec.source.iter().chain(&self.spec.deployment)
    }
}
