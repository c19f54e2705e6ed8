//! Where things are in a cell that has a file system of its own.

pub const SCRATCH_DIR: &str = "/tmp";
/// What holds each function's own [`SCRATCH_DIR`].
pub const HOMES_DIR: &str = "/meitner-scratch";
/// For what is the agent's alone.
pub const AGENT_DIR: &str = "/run/meitner";
pub const CODE_DIR: &str = "/userfunc";
pub const RUNTIME_DIR: &str = "/opt/meitner/runtime";
pub const PACKAGES_DIR: &str = "/opt/meitner/packages";

/// The folders that a cell can write to, each with the most bytes that it may hold. They are in the cell's memory.
pub fn writable_folders(is_job: bool, memory_bytes: u64) -> [(&'static str, u64); 2] {
    let share = memory_bytes / 32;
    if is_job {
        [(SCRATCH_DIR, 28 * share), (CODE_DIR, share)]
    } else {
        [(HOMES_DIR, 16 * share), (CODE_DIR, 16 * share)]
    }
}
