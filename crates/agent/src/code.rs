//! Functions' code, as files in the cell.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use meitner_bundle::{Bundle, BundleError, Root, is_zip, tidy};
use meitner_wire::{AgentConfig, Failure, FailureKind, Start};

/// What the build of a compiled language leaves.
pub const WORKER: &str = "meitner-worker";

/// Gives the path to load: the folder, or the one file in it.
pub fn save(config: &AgentConfig, folder: &Path, code: &[u8], entrypoint: &str) -> Result<PathBuf, Failure> {
    let path = write(config, folder, code, entrypoint).map_err(|error| match error {
        BundleError::Io(error) if error.kind() == io::ErrorKind::StorageFull => {
            FailureKind::Load.because("its code does not fit in the cell, beside that of the tenant's other functions")
        }
        BundleError::Io(error) => FailureKind::Unavailable.because(format!("cannot save the function's code: {error}")),
        refused => FailureKind::Load.because(refused),
    })?;
    if config.launch.start == Start::Compiled && !path.join(WORKER).is_file() {
        let advice = "give its Package the source, and the default build command; a plugin cannot run";
        return Err(FailureKind::Load.because(format!("its code was not built by this platform; {advice}")));
    }
    Ok(path)
}

fn write(config: &AgentConfig, folder: &Path, code: &[u8], entrypoint: &str) -> Result<PathBuf, BundleError> {
    fs::create_dir_all(folder)?;
    if is_zip(code) {
        Bundle::open(code, Root::For(entrypoint), config.memory_bytes)?.unpack(folder)?;
        return Ok(folder.into());
    }
    let name = &config.launch.file_name;
    let file = folder.join(name);
    fs::File::options().write(true).create_new(true).mode(0o755).open(&file)?.write_all(&tidy(name, code))?;
    Ok(file)
}
