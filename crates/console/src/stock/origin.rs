//! What a Package's URL, or an id of the storage API, stands for. Nothing unchecked in either reaches a path.

use std::{fmt, io};

use meitner_archives::{Digest, Entry, Uuid};
use url::Url;

/// No namespace's UID starts so.
const HOLDER_START: &str = "00000000-0000-";
/// The Service's name, in Fission's chart and in ours.
const SERVICE: &str = "storagesvc";

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Upload(Upload),
    /// An archive that Fission stored.
    Inherited(Uuid),
}

/// An upload through the storage API. Until it belongs to a tenant, a made-up one of its own holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Upload {
    pub holder: String,
    pub digest: Digest,
}

impl Upload {
    /// Random, so that knowing the content is not enough to take it.
    pub fn new_holder() -> io::Result<String> {
        let mut bytes = [0; 10];
        getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(format!("{HOLDER_START}{}", [&bytes[..2], &bytes[2..4], &bytes[4..]].map(hex::encode).join("-")))
    }

    pub fn of(entry: &Entry) -> Option<Self> {
        let Entry { tenant, digest, .. } = entry;
        tenant.starts_with(HOLDER_START).then(|| Self { holder: tenant.clone(), digest: digest.clone() })
    }
}

impl Origin {
    /// Fission's ids are paths, of which only the file's name counts.
    pub fn of_id(id: &str) -> Option<Self> {
        let upload = |(holder, digest): (&str, &str)| {
            let holder = Uuid::parse(holder).filter(|_| holder.starts_with(HOLDER_START))?.as_str().into();
            Some(Self::Upload(Upload { holder, digest: Digest::parse(digest)? }))
        };
        id.split_once('.').and_then(upload).or_else(|| Uuid::parse(id.rsplit('/').next()?).map(Self::Inherited))
    }

    /// With S3, Fission's CLI records a URL at Amazon, whichever server has the bucket.
    pub fn of_url(url: &Url) -> Option<Self> {
        if Self::is_the_service(url) {
            return Self::of_id(&url.query_pairs().find(|(name, _)| name == "id")?.1);
        }
        url.domain()?.ends_with(".s3.amazonaws.com").then(|| Self::of_id(url.path()))?
    }

    pub fn is_the_service(url: &Url) -> bool {
        url.path() == "/v1/archive" && url.domain().is_some_and(|host| host.split('.').next() == Some(SERVICE))
    }

    /// Text that each URL of it holds.
    pub fn key(&self) -> &str {
        match self {
            Self::Upload(upload) => &upload.holder,
            Self::Inherited(id) => id.as_str(),
        }
    }
}

/// Its id.
impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Upload(Upload { holder, digest }) => write!(formatter, "{holder}.{digest}"),
            Self::Inherited(id) => formatter.write_str(id.as_str()),
        }
    }
}
