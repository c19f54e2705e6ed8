//! Whether a cell has room for more processes and threads.

use std::sync::RwLock;

/// A cell that cannot start this many more threads is at its limit. An instance of Node.js needs nearly as many.
const HEADROOM: usize = 16;

/// Found by trying, because a pod cannot read the limit that the kubelet has set for it.
pub fn is_at_process_limit() -> bool {
    let gate = RwLock::new(());
    std::thread::scope(|scope| {
        // Each thread waits for this to be released, so that all exist at once.
        let _closed = gate.write();
        let wait = || {
            let _opened = gate.read();
        };
        let start = || std::thread::Builder::new().stack_size(64 << 10).spawn_scoped(scope, wait);
        (0..HEADROOM).any(|_| start().is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock))
    })
}
