//! CPU and heap profiles of this process, in the format that `pprof` reads.
//!
//! It knows nothing of the platform, or of who may ask for one.

mod cpu;
mod format;
#[allow(unsafe_code, reason = "an allocator cannot be written without it")]
mod heap;

pub use cpu::{CpuError, cpu_profile};
pub use heap::{Allocator, heap_profile, sample_allocations};
