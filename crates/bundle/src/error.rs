use std::io;

use meitner_resources::quantity::Size;

use crate::{MAX_ENTRIES, MAX_LINKS};

#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    #[error("the archive must be a zip, and this is {0}")]
    NotZip(&'static str),
    #[error("the archive is a damaged or incomplete zip: {0}")]
    Damaged(String),
    #[error("the archive holds no files")]
    Empty,
    #[error("{0:.200?} in the archive is encrypted; zip it without a password")]
    Encrypted(String),
    #[error("{0:.200?} in the archive is compressed with {1}; zip it with the usual method, deflate")]
    Compression(String, String),
    #[error("{0:.200?} in the archive is outside the package; paths must be relative, with no '..'")]
    Outside(String),
    #[error("{0:.200?} in the archive has a name that is too long, or holds a NUL")]
    Name(String),
    #[error("{0:.200?} in the archive is a link that leads outside the package, or in a circle")]
    Link(String),
    #[error("{0:.200?} in the archive is a folder, and also a file or a link")]
    Clash(String),
    #[error("the archive unpacks to more than the limit of {}", Size(*.0))]
    TooLarge(u64),
    #[error("the archive has more than the limit of {MAX_ENTRIES} files or {MAX_LINKS} links")]
    TooMany,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl BundleError {
    pub fn is_over_a_limit(&self) -> bool {
        matches!(self, Self::TooLarge(_) | Self::TooMany)
    }

    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(format!("{:.300}", cause.to_string()))
    }

    pub(crate) fn not_zip(content: &[u8]) -> Self {
        Self::NotZip(match content {
            [] => "an empty file",
            [0x1f, 0x8b, ..] => "a gzip file, such as a .tar.gz",
            [b'7', b'z', 0xbc, 0xaf, ..] => "a 7-Zip file",
            [b'R', b'a', b'r', b'!', ..] => "a RAR file",
            _ if content.get(257..262) == Some(b"ustar") => "a tar file",
            _ => "not one",
        })
    }
}
