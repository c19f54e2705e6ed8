//! Shares the files of a large archive among the CPUs.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::BundleError;

/// So many files take milliseconds, and are worth a thread.
const BATCH_SIZE: usize = 128;
const MAX_THREADS: usize = 4;

/// The results for the batches of `items`, in their order. The batches do not depend on the machine.
pub fn map_batches<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&[T]) -> Result<R, BundleError> + Sync,
) -> Result<Vec<R>, BundleError> {
    let batches: Vec<_> = items.chunks(BATCH_SIZE).collect();
    if batches.len() < 2 {
        return batches.into_iter().map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let take_batches = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(batch) = batches.get(index) else { return done };
            done.push((index, work(batch)));
        }
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let mut results = thread::scope(|scope| {
        // A cell may be at its limit of threads, and this one then does the rest.
        let helpers: Vec<_> =
            (1..threads).map_while(|_| thread::Builder::new().spawn_scoped(scope, take_batches).ok()).collect();
        let mut results = take_batches();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
