//! What holds the process's memory. The allocator notes the stack of about one allocation in each 512 KiB, until that
//! is freed.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU16, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mimalloc::MiMalloc;

use crate::format::ProfileWriter;

const BYTES_PER_SAMPLE: f64 = 512.0 * 1024.0;
const MAX_FRAMES: usize = 64;
const BUCKET_BITS: u32 = 13;

static IS_SAMPLING: AtomicBool = AtomicBool::new(false);
/// By address. The standard library's lock allocates nothing.
static SAMPLES: Mutex<BTreeMap<usize, Sample>> = Mutex::new(BTreeMap::new());
/// How many samples have each hash of an address. So nearly every release is known to be none, with no lock.
static BUCKETS: [AtomicU16; 1 << BUCKET_BITS] = [const { AtomicU16::new(0) }; 1 << BUCKET_BITS];

thread_local! {
    /// Neither has a destructor, so they allocate nothing and outlast the thread's other variables.
    static BYTES_TO_NEXT_SAMPLE: Cell<usize> = const { Cell::new(BYTES_PER_SAMPLE as usize) };
    /// The thread is in this module, whose own allocations are not sampled.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone)]
struct Sample {
    bytes: usize,
    stack: Vec<usize>,
}

/// mimalloc, because the C library's allocator keeps more of what a burst of tenants or calls made it take.
pub struct Allocator;

// SAFETY: every request goes to mimalloc unchanged, and so does its answer. The bookkeeping around it never touches
// the memory, does not unwind, and does not re-enter itself.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that mimalloc needs.
        allocated(unsafe { MiMalloc.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        allocated(unsafe { MiMalloc.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        releasing(block);
        // SAFETY: as above, and the block is mimalloc's.
        allocated(unsafe { MiMalloc.realloc(block, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // First, because another thread may get the same address at once.
        releasing(block);
        // SAFETY: as above, and the block is mimalloc's.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

/// From now on. Cells run the same binary, and do without.
pub fn sample_allocations() {
    IS_SAMPLING.store(true, Ordering::Relaxed);
}

fn samples() -> MutexGuard<'static, BTreeMap<usize, Sample>> {
    SAMPLES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn bucket_of(address: usize) -> &'static AtomicU16 {
    &BUCKETS[((address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BUCKET_BITS)) as usize]
}

/// `None` if the thread is there already.
fn inside<T>(work: impl FnOnce() -> T) -> Option<T> {
    if IS_INSIDE.replace(true) {
        return None;
    }
    let outcome = work();
    IS_INSIDE.set(false);
    Some(outcome)
}

fn allocated(block: *mut u8, bytes: usize) -> *mut u8 {
    if IS_SAMPLING.load(Ordering::Relaxed) {
        match BYTES_TO_NEXT_SAMPLE.get().checked_sub(bytes) {
            Some(left) => BYTES_TO_NEXT_SAMPLE.set(left),
            None if block.is_null() => {}
            None => _ = inside(|| sample(block as usize, bytes)),
        }
    }
    block
}

#[cold]
fn sample(address: usize, bytes: usize) {
    // With gaps of this distribution, every byte is as likely to be hit as any other.
    let random = fastrand::Rng::new().f64();
    BYTES_TO_NEXT_SAMPLE.set((-(1.0 - random).ln() * BYTES_PER_SAMPLE) as usize);
    let stack = current_stack();
    bucket_of(address).fetch_add(1, Ordering::Relaxed);
    samples().insert(address, Sample { bytes, stack });
}

/// In a static program, the unwinder searches all its tables for the frame beyond a stack's last. So each such last frame
/// is remembered, and later walks stop there.
fn current_stack() -> Vec<usize> {
    static LAST_FRAMES: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let last_frames = || LAST_FRAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let known = last_frames().clone();
    let mut stack = Vec::new();
    let mut goes_on = true;
    // SAFETY: on Linux the unwinder may be called by many threads at once. The safe form takes a lock that the reader of
    // symbols holds while it allocates.
    unsafe {
        backtrace::trace_unsynchronized(|frame| {
            let address = frame.ip() as usize;
            stack.push(address);
            goes_on = stack.len() < MAX_FRAMES && !known.contains(&address);
            goes_on
        });
    }
    if goes_on {
        last_frames().extend(stack.last());
    }
    stack
}

fn releasing(block: *mut u8) {
    let bucket = bucket_of(block as usize);
    if IS_SAMPLING.load(Ordering::Relaxed)
        && bucket.load(Ordering::Relaxed) > 0
        && inside(|| samples().remove(&(block as usize)).is_some()) == Some(true)
    {
        bucket.fetch_sub(1, Ordering::Relaxed);
    }
}

/// An estimate of what is allocated now, by stack. It reads the program's file, and so blocks.
pub fn heap_profile() -> Vec<u8> {
    let live: Vec<Sample> = inside(|| samples().values().cloned().collect()).unwrap_or_default();
    let mut profile = ProfileWriter::new([("inuse_objects", "count"), ("inuse_space", "bytes")], Duration::ZERO);
    for Sample { bytes, stack } in live {
        let like_it = 1.0 / -(-(bytes as f64) / BYTES_PER_SAMPLE).exp_m1();
        let mut functions = Vec::new();
        for address in stack {
            backtrace::resolve(address as _, |symbol| functions.extend(symbol.name().map(|name| format!("{name:#}"))));
        }
        let own_frames = functions.iter().rposition(|name| name.contains("meitner_profiles::heap"));
        functions.drain(..own_frames.map_or(0, |last| last + 1));
        profile.add(functions, [like_it as i64, (like_it * bytes as f64) as i64]);
    }
    backtrace::clear_symbol_cache();
    profile.finish()
}
