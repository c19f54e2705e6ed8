//! Functions' code, as files in the cell.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use meitner_bundle::{Bundle, BundleError, Root, is_zip, link_layer, root_hint, tidy};
use meitner_wire::{AgentConfig, Failure, FailureKind, Native, Revision, Sidecar, Start};

use crate::family::Family;
use crate::homes::files::{self, Usage};
use crate::homes::{CACHE, CODE, CODE_LINK, PoolFolders};
use crate::variables::{self, Variables};

/// What the build of a compiled language leaves.
pub const WORKER: &str = "meitner-worker";
const CACHE_VARIABLE: &str = "MEITNER_CACHE";
const FISSION_CODE_NAME: &str = "deployarchive";

/// A pool's code.
#[derive(Clone, Default)]
pub struct Code {
    pub folders: PoolFolders,
    /// What to load: a folder, or one file.
    pub path: PathBuf,
    /// The space that it took before it ran.
    pub usage: Usage,
    /// The function's own, and those from its secrets.
    pub env: Variables,
    pub program: Program,
    pub family: Arc<Family>,
}

/// What a pool's instances are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Program {
    /// The cell's runtime, as a fork or a spare.
    #[default]
    Runtime,
    /// The cell's runtime, started with the function's variables.
    FreshRuntime,
    /// The `meitner` binary, with this argument.
    Native(&'static str),
}

/// Writes the code of a pool in a sidecar.
pub fn save_for_image(
    config: &AgentConfig,
    sidecar: &Sidecar,
    code: &[u8],
    revision: &Revision,
) -> Result<PathBuf, Failure> {
    write_for_image(config, sidecar, code, revision).map_err(|error| match error {
        BundleError::TooLarge(_) => FailureKind::Load.because(error),
        other => unpacking_failure(other),
    })
}

pub fn unpacking_failure(error: BundleError) -> Failure {
    match error {
        BundleError::TooLarge(_) => {
            FailureKind::Load.because("its code does not fit in the cell, beside that of the tenant's other functions")
        }
        BundleError::Io(error) => FailureKind::Unavailable.because(format!("cannot save the function's code: {error}")),
        refused => FailureKind::Load.because(refused),
    }
}

impl Code {
    /// For code that is in its folders.
    pub fn new(
        config: &AgentConfig,
        revision: &Revision,
        family: Arc<Family>,
        folders: PoolFolders,
        is_zip: bool,
        usage: Usage,
    ) -> Result<Self, Failure> {
        let mut path = folders.on_disk.join(CODE);
        if !is_zip {
            path.push(&config.launch.file_name);
        }
        if config.launch.start == Start::Compiled && revision.native.is_none() && !path.join(WORKER).is_file() {
            let advice = "give its Package the source, and the default build command; a plugin cannot run";
            return Err(FailureKind::Load.because(format!("its code was not built by this platform; {advice}")));
        }
        if revision.alone || config.launch.has_fission_paths {
            let _ = symlink(&path, folders.in_memory.join(CODE_LINK));
        }
        let mut env = family.traits.env.clone();
        variables::add_library_path(&mut env, &path);
        if is_zip {
            env.insert(CACHE_VARIABLE.into(), folders.on_disk.join(CACHE).display().to_string());
        }
        let program = match revision.native {
            Some(Native::Server { .. }) => Program::Native(Native::SERVER_COMMAND),
            Some(Native::Site) => Program::Native(Native::SITE_COMMAND),
            Some(Native::Release { .. }) => Program::Native(Native::RELEASE_COMMAND),
            None if variables::need_a_fresh_process(&env, &config.launch) => Program::FreshRuntime,
            None => Program::Runtime,
        };
        Ok(Self { folders, path, usage, env, program, family })
    }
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

/// Writes code to a pool's folder on disk, and gives the space that it takes. `room_bytes` is what other code leaves.
pub fn write(
    config: &AgentConfig,
    on_disk: &Path,
    code: &[u8],
    layer: Option<&Path>,
    revision: &Revision,
    room_bytes: u64,
) -> Result<Usage, BundleError> {
    let folder = on_disk.join(CODE);
    fs::create_dir_all(&folder)?;
    if is_zip(code) {
        let hint = root_hint(&revision.entrypoint, revision.native.as_ref().and_then(Native::server_command));
        let root = if layer.is_some() { Root::At("") } else { Root::For(hint) };
        Bundle::open(code, root, room_bytes)?.unpack(&folder)?;
        fs::create_dir(on_disk.join(CACHE))?;
    } else {
        let name = &config.launch.file_name;
        write_executable(&folder.join(name), &tidy(name, code))?;
    }
    if let Some(layer) = layer {
        link_layer(layer, &folder)?;
    }
    Ok(files::measure(on_disk, u64::from(u32::MAX)))
}

fn write_executable(path: &Path, content: &[u8]) -> io::Result<()> {
    fs::File::options().write(true).create_new(true).mode(0o755).open(path)?.write_all(content)
}
