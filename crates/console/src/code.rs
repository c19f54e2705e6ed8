//! Code as tenants send it, and as Packages hold it: small code in the object, larger code in the tenant's archives.

use bytes::Bytes;
use meitner_api::ErrorCode;
use meitner_archives::Digest;
use meitner_bundle::{Bundle, BundleError, Root};
use meitner_resources::quantity::Size;
use meitner_resources::{
    Archive, Content, Language, MAX_LITERAL_BYTES, Object, Package, Reference, annotations, starter,
};
use meitner_tenancy::Tenant;

use crate::{ApiError, Platform, Result};

pub const MAX_INLINE_BYTES: usize = 1 << 20;

pub struct Code {
    content: Bytes,
    /// `None` for inline code.
    zip: Option<Zip>,
    pub build_command: Option<String>,
}

/// An uploaded archive that is whole, and within the limits.
pub struct Zip {
    pub content: Bytes,
    pub file_name: String,
    pub root: String,
    pub files: Vec<String>,
    npm_has_work: bool,
}

impl Zip {
    pub async fn check(content: Bytes, file_name: String, entrypoint: String, max_bytes: u64) -> Result<Self> {
        let check = move || {
            let mut bundle = Bundle::open(&content, Root::For(&entrypoint), max_bytes)?;
            bundle.verify()?;
            let manifest = bundle.read(Language::Nodejs.manifest()).unwrap_or_default();
            Ok::<_, BundleError>(Self {
                npm_has_work: Language::Nodejs.asks_for_build(&manifest),
                root: bundle.root().into(),
                files: bundle.files().map(Into::into).collect(),
                content: content.clone(),
                file_name,
            })
        };
        let checked = tokio::task::spawn_blocking(check).await;
        checked.map_err(|_| ApiError::bad_request("the archive is a damaged zip"))?.map_err(|error| {
            ApiError::new(if error.is_over_a_limit() { ErrorCode::TooLarge } else { ErrorCode::InvalidRequest }, error)
        })
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.iter().any(|file| file == path)
    }
}

impl Code {
    pub fn inline(code: String) -> Result<Self> {
        if code.len() > MAX_INLINE_BYTES {
            let message = format!("code is {} bytes, over the limit of {}", code.len(), Size(MAX_INLINE_BYTES as u64));
            return Err(ApiError::new(ErrorCode::TooLarge, message));
        }
        Ok(Self { content: code.into(), zip: None, build_command: None })
    }

    pub fn zipped(zip: Zip, build_command: Option<String>) -> Self {
        Self { content: zip.content.clone(), zip: Some(zip), build_command }
    }

    pub fn zip(&self) -> Option<&Zip> {
        self.zip.as_ref()
    }

    fn needs_build(&self, language: Language) -> bool {
        let declares = |zip: &Zip| zip.has(language.manifest()) && (language != Language::Nodejs || zip.npm_has_work);
        language.is_compiled() || self.build_command.is_some() || self.zip().is_some_and(declares)
    }
}

impl Platform {
    /// A Package for the function of this name. It is not stored yet.
    pub(crate) async fn pack(
        &self,
        tenant: &Tenant,
        [name, function]: [&str; 2],
        (environment, language): (Reference, Language),
        code: Code,
    ) -> Result<Package> {
        let archive = if code.content.len() <= MAX_LITERAL_BYTES {
            Archive::literal(code.content.to_vec())
        } else {
            Archive::stored(self.archives.put(&tenant.uid, code.content.clone()).await?.as_str())
        };
        let mut package = starter::package([name, function], environment, archive, code.needs_build(language));
        package.spec.buildcmd = code.build_command;
        if let Some(Zip { file_name, root, .. }) = code.zip {
            package.annotate(annotations::ARCHIVE_FILENAME, file_name);
            package.set_annotation(annotations::SOURCE_ROOT, Some(root).filter(|root| !root.is_empty()));
        }
        Ok(package)
    }

    /// The bytes of a package's source or deployment.
    pub(crate) async fn read(
        &self,
        tenant_uid: &str,
        package: &Package,
        content: Option<Content<'_>>,
    ) -> Result<Bytes> {
        let missing = |why: &str| ApiError::not_found(format!("its Package {:?} {why}", package.name()));
        match content.ok_or_else(|| missing("has no deployment archive"))? {
            Content::Literal(code) => Ok(Bytes::copy_from_slice(code)),
            Content::Stored(digest) => {
                let digest = Digest::parse(digest).ok_or_else(|| missing("has a malformed archive URL"))?;
                let stored = self.archives.get(tenant_uid, &digest).await?;
                stored.ok_or_else(|| missing("names an archive that the tenant does not have; deploy its code again"))
            }
            Content::Remote(link) => Ok(self.archives.fetch(tenant_uid, link).await?),
        }
    }
}

/// The end of a failed build's log, which is where the cause is.
pub fn build_error(package: &Package) -> String {
    let log = package.build_log().trim_end();
    log[log.ceil_char_boundary(log.len().saturating_sub(2000))..].into()
}
