//! What a Package's URL, or an id of Fission's storage API, stands for. Nothing unchecked in either reaches a path.

use std::fmt;

use meitner_archives::{Digest, Entry, Uuid};
use url::Url;

/// No namespace's UID starts like this.
const HOLDER_PREFIX: &str = "00000000-0000-";
/// The Service's name, in Fission's chart and in ours.
const SERVICE: &str = "storagesvc";

/// An id of the storage API. It is displayed as that API's clients know it.
#[derive(Clone, Debug, PartialEq)]
pub enum ArchiveId {
    Upload(Upload),
    /// An archive that Fission stored.
    Inherited(Uuid),
}

/// An upload through the storage API.
#[derive(Clone, Debug, PartialEq)]
pub struct Upload {
    /// The made-up tenant UID under which it is stored until it belongs to a real tenant.
    pub holder: String,
    pub digest: Digest,
}

impl Upload {
    /// Random, so that knowing the content is not enough to take it.
    pub(crate) fn new_holder() -> Result<String, getrandom::Error> {
        let mut bytes = [0; 10];
        getrandom::fill(&mut bytes)?;
        let digits = hex::encode(bytes);
        Ok(format!("{HOLDER_PREFIX}{}-{}-{}", &digits[..4], &digits[4..8], &digits[8..]))
    }

    /// `None` for a real tenant's archive.
    pub fn of(entry: &Entry) -> Option<Self> {
        let Entry { tenant, digest, .. } = entry;
        tenant.starts_with(HOLDER_PREFIX).then(|| Self { holder: tenant.clone(), digest: digest.clone() })
    }

    fn parse(id: &str) -> Option<Self> {
        let (holder, digest) = id.split_once('.')?;
        if !holder.starts_with(HOLDER_PREFIX) || Uuid::parse(holder).is_none() {
            return None;
        }
        Some(Self { holder: holder.into(), digest: Digest::parse(digest)? })
    }
}

impl ArchiveId {
    pub fn parse(id: &str) -> Option<Self> {
        if let Some(upload) = Upload::parse(id) {
            return Some(Self::Upload(upload));
        }
        // Fission's ids are paths, of which only the file's name counts.
        let file_name = id.rsplit('/').next()?;
        Uuid::parse(file_name).map(Self::Inherited)
    }

    pub(crate) fn of_url(url: &Url) -> Option<Self> {
        if is_storage_service(url) {
            let (_, id) = url.query_pairs().find(|(name, _)| name == "id")?;
            return Self::parse(&id);
        }
        // With S3, Fission's CLI records a URL at Amazon, whichever server has the bucket.
        if url.domain()?.ends_with(".s3.amazonaws.com") { Self::parse(url.path()) } else { None }
    }

    /// Text that each of its URLs contains, by which most others can be ruled out unparsed.
    pub(crate) fn url_fragment(&self) -> &str {
        match self {
            Self::Upload(upload) => &upload.holder,
            Self::Inherited(id) => id.as_str(),
        }
    }
}

impl fmt::Display for ArchiveId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Upload(Upload { holder, digest }) => write!(formatter, "{holder}.{digest}"),
            Self::Inherited(id) => formatter.write_str(id.as_str()),
        }
    }
}

pub fn is_storage_service(url: &Url) -> bool {
    url.path() == "/v1/archive" && url.domain().is_some_and(|host| host.split('.').next() == Some(SERVICE))
}

#[cfg(test)]
mod tests {
    use super::*;

    const UUID: &str = "6f1c2a9e-0b7d-4c3e-9a55-d2e8f0417b63";

    #[test]
    fn the_id_of_an_upload_leads_back_to_it() {
        let id = ArchiveId::Upload(Upload { holder: Upload::new_holder().unwrap(), digest: Digest::of(b"code") });
        assert_eq!(ArchiveId::parse(&id.to_string()), Some(id));
    }

    #[test]
    fn a_real_tenants_archive_has_no_id() {
        assert_eq!(ArchiveId::parse(&format!("{UUID}.{}", Digest::of(b"code"))), None);
    }

    #[test]
    fn only_fissions_urls_name_what_it_left() {
        let of_url = |url: String| ArchiveId::of_url(&url.parse().unwrap());
        let inherited = Some(ArchiveId::Inherited(Uuid::parse(UUID).unwrap()));
        assert_eq!(of_url(format!("http://storagesvc.fission/v1/archive?id=%2Ffission%2F{UUID}")), inherited);
        assert_eq!(of_url(format!("https://bucket.s3.amazonaws.com/folder/{UUID}")), inherited);
        assert_eq!(of_url(format!("https://example.com/v1/archive?id={UUID}")), None);
    }
}
