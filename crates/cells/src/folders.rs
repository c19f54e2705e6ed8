//! Where things are in a cell that has a file system of its own.

pub const SCRATCH_DIR: &str = "/tmp";
/// What holds each function's own [`SCRATCH_DIR`].
pub const HOMES_DIR: &str = "/meitner-scratch";
/// For what is the agent's alone.
pub const AGENT_DIR: &str = "/run/meitner";
pub const CODE_DIR: &str = "/userfunc";
/// The root of its function's volume.
pub const VOLUME_DIR: &str = "/volume";
pub const RUNTIME_DIR: &str = "/opt/meitner/runtime";
pub const PACKAGES_DIR: &str = "/opt/meitner/packages";

/// What a function's cell may hold in [`CODE_DIR`], which is on disk.
pub const MAX_CODE_DIR_BYTES: u64 = 4 << 30;
/// What its agent gives to code. The rest is for what functions write beside theirs.
pub const MAX_CODE_BYTES: u64 = MAX_CODE_DIR_BYTES / 4 * 3;

/// The folders that a cell can write to and that are in its memory, each with the most bytes that it may hold.
pub fn folders_in_memory(is_job: bool, memory_bytes: u64) -> Vec<(&'static str, u64)> {
    let share = memory_bytes / 32;
    if is_job { vec![(SCRATCH_DIR, 28 * share), (CODE_DIR, share)] } else { vec![(HOMES_DIR, 16 * share)] }
}
