//! The built-in runtimes: the files under `runtimes/`, embedded, and how to run them on an interpreter.

mod folders;
mod packages;
mod recipe;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use meitner_resources::Language;
use meitner_wire::Launch;
use recipe::Recipe;
use serde::Deserialize;
use tokio::process::Command;

const PROGRAM_TIMEOUT: Duration = Duration::from_secs(600);

/// A runtime that is ready to run on this machine.
#[derive(Clone, Debug)]
pub struct Runtime {
    pub language: Language,
    pub interpreter: Interpreter,
    /// The runtime's own files.
    pub folder: PathBuf,
    /// Where its base packages are, or will be.
    pub packages: PathBuf,
}

/// What a runtime's probe found.
#[derive(Clone, Debug, Deserialize)]
pub struct Interpreter {
    pub executable: PathBuf,
    pub version: String,
    pub mounts: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum RuntimeError {
    #[error("there is no {program} on the server's PATH; install {advice}, then restart the server")]
    NoInterpreter { program: &'static str, advice: &'static str },
    #[error("{0}")]
    Refused(String),
    #[error("the probe's answer is malformed: {0}")]
    Probe(#[from] serde_json::Error),
    #[error("cannot prepare the runtime in the cache folder: {0}")]
    Io(#[from] io::Error),
}

impl Runtime {
    /// Finds the language's interpreter on `PATH`, and unpacks the runtime into `cache`.
    pub async fn prepare(language: Language, cache: &Path) -> Result<Self, RuntimeError> {
        let recipe = Recipe::of(language);
        let folder = folders::unpack(&recipe.files, cache, language.name())?;
        let found = run(recipe.script(recipe.program.as_ref(), &folder, "probe")).await;
        let interpreter: Interpreter = match found {
            Err(RuntimeError::Io(error)) if error.kind() == io::ErrorKind::NotFound => {
                return Err(RuntimeError::NoInterpreter { program: recipe.program, advice: recipe.advice });
            }
            found => serde_json::from_slice(&found?)?,
        };
        if let Some(arguments) = recipe.precompile {
            run(Command::new(&interpreter.executable).args(arguments).arg(&folder)).await?;
            folders::make_readable(&folder)?;
        }
        let pins = recipe.files.get_file(recipe.pins).map(|file| file.contents()).unwrap_or_default();
        let name = format!("{language}-{}-packages-{}", interpreter.version, folders::fingerprint([pins]));
        let packages = cache.join(name);
        folders::create_readable(&packages)?;
        Ok(Self { language, interpreter, folder, packages })
    }
}

/// Where the interpreter is in a runtime's image.
pub fn interpreter_in_image(language: Language) -> PathBuf {
    Path::new("/usr/bin").join(Recipe::of(language).program)
}

/// Where a cell sees a runtime.
pub struct Layout<'a> {
    pub executable: &'a Path,
    pub runtime: &'a Path,
    pub packages: &'a Path,
    pub scratch: &'a Path,
}

/// How an agent starts the runtime, in a cell with this much memory.
pub fn launch(language: Language, layout: &Layout<'_>, memory_bytes: u64) -> Launch {
    let recipe = Recipe::of(language);
    let text = |path: &Path| path.display().to_string();
    let mut args = (recipe.main_options)(memory_bytes);
    args.push(text(&recipe.script_path(layout.runtime, "main")));
    let env = [
        ("MEITNER_PACKAGES", text(layout.packages)),
        ("HOME", text(layout.scratch)),
        ("TMPDIR", text(layout.scratch)),
        ("PATH", "/usr/local/bin:/usr/bin:/bin".into()),
        ("LANG", "C.UTF-8".into()),
    ];
    Launch {
        program: layout.executable.into(),
        args,
        env: BTreeMap::from(env.map(|(name, value)| (name.into(), value))),
        folder: layout.scratch.into(),
        forks: recipe.forks,
        file_name: format!("main.{}", recipe.extension),
    }
}

/// Runs one of a runtime's programs, and gives what it printed.
async fn run(mut command: impl std::borrow::BorrowMut<Command>) -> Result<Vec<u8>, RuntimeError> {
    let output = command.borrow_mut().stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(PROGRAM_TIMEOUT, output).await;
    let output = output.map_err(|_| RuntimeError::Refused(format!("no result after {PROGRAM_TIMEOUT:?}")))??;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(RuntimeError::Refused(if said.trim().is_empty() { output.status.to_string() } else { said.trim().into() }))
}
