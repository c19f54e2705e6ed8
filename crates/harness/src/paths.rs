//! Where the program under test, the repository's files and the installed tools are.

use std::env;
use std::path::{Path, PathBuf};

/// The `meitner` that Cargo has built for this test or benchmark. Only those of the `meitner` package have one.
pub fn binary() -> PathBuf {
    if let Some(from_cargo) = env::var_os("CARGO_BIN_EXE_meitner") {
        return from_cargo.into();
    }
    // Run by hand, as under a debugger. The test is in `deps`, which is beside the binary.
    let test = env::current_exe().unwrap();
    test.ancestors().nth(2).unwrap().join("meitner")
}

/// A path from the repository's root.
pub fn in_repository(path: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    root.join(path)
}

/// Where `scripts/test` installs the tool of this name.
pub fn tool(name: &str) -> PathBuf {
    target().join("tools").join(name)
}

/// A path that all tests share, and that stays from one run to the next.
pub fn scratch(name: &str) -> PathBuf {
    let folder = target().join("tmp");
    std::fs::create_dir_all(&folder).unwrap();
    folder.join(name)
}

/// The same folder as `TARGET` in `scripts/lib.sh`.
fn target() -> PathBuf {
    in_repository("").join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}
