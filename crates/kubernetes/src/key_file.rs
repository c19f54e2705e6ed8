//! The platform's key, which a role's pod has as a file.

use std::io;
use std::path::{Path, PathBuf};

use meitner_wire::Key;

const MIN_KEY_BYTES: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum KeyFileError {
    #[error("cannot read the key in {}: {cause}", file.display())]
    Read { file: PathBuf, cause: io::Error },
    #[error("the key in {} must have at least {MIN_KEY_BYTES} characters", .0.display())]
    TooShort(PathBuf),
}

pub fn read_key(file: &Path) -> Result<Key, KeyFileError> {
    let content = std::fs::read(file).map_err(|cause| KeyFileError::Read { file: file.into(), cause })?;
    let secret = content.trim_ascii();
    if secret.len() < MIN_KEY_BYTES {
        return Err(KeyFileError::TooShort(file.into()));
    }
    Ok(Key::from_secret(secret))
}
