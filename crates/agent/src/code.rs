//! Functions' code, as files in the cell.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use meitner_bundle::{Bundle, BundleError, Root, is_zip, tidy};
use meitner_wire::{AgentConfig, Failure, FailureKind, Revision, Sidecar, Start};

use crate::homes::files::{self, Usage};
use crate::homes::{CODE, CODE_LINK, WORK};

/// What the build of a compiled language leaves.
pub const WORKER: &str = "meitner-worker";
const FISSION_CODE_NAME: &str = "deployarchive";

/// A pool's code.
#[derive(Clone)]
pub struct Code {
    /// The pool's own folder, which holds the code and the mounts.
    pub folder: PathBuf,
    /// What to load: a folder, or one file.
    pub path: PathBuf,
    /// The space that it took before it ran.
    pub usage: Usage,
}

pub fn save(config: &AgentConfig, folder: &Path, code: &[u8], revision: &Revision) -> Result<Code, Failure> {
    let written = match &config.sidecar {
        Some(sidecar) => write_for_image(config, sidecar, code, revision),
        None => write_for_runtime(config, &folder.join(CODE), code, &revision.entrypoint),
    };
    let path = written.map_err(|error| match error {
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
    if config.separation.is_some() && (revision.alone || config.launch.has_fission_paths) {
        let _ = symlink(&path, folder.join(CODE_LINK));
    }
    Ok(Code { folder: folder.into(), path, usage: files::measure(&folder.join(WORK), u64::from(u32::MAX)) })
}

/// As Fission does: the whole zip as a folder, or anything else as one file, at the path that the image expects.
fn write_for_image(
    config: &AgentConfig,
    sidecar: &Sidecar,
    code: &[u8],
    revision: &Revision,
) -> Result<PathBuf, BundleError> {
    let path = config.code_dir.join(match sidecar.version {
        Some(1) => "user",
        _ if sidecar.is_shared => &revision.uid,
        _ => FISSION_CODE_NAME,
    });
    let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
    if is_zip(code) && !sidecar.keeps_archive {
        fs::create_dir(&path)?;
        Bundle::open(code, Root::At(""), config.memory_bytes)?.unpack(&path)?;
    } else {
        write_executable(&path, code)?;
    }
    Ok(path)
}

fn write_for_runtime(
    config: &AgentConfig,
    folder: &Path,
    code: &[u8],
    entrypoint: &str,
) -> Result<PathBuf, BundleError> {
    fs::create_dir_all(folder)?;
    if is_zip(code) {
        Bundle::open(code, Root::For(entrypoint), config.memory_bytes)?.unpack(folder)?;
        return Ok(folder.into());
    }
    let name = &config.launch.file_name;
    let file = folder.join(name);
    write_executable(&file, &tidy(name, code))?;
    Ok(file)
}

fn write_executable(path: &Path, content: &[u8]) -> io::Result<()> {
    fs::File::options().write(true).create_new(true).mode(0o755).open(path)?.write_all(content)
}
