//! Whether a cell has room for more processes and threads.

use std::sync::RwLock;

/// A cell that cannot start this many more threads is at its limit. An instance of Node.js needs nearly as many.
const HEADROOM: usize = 16;

/// Found by trying, because a pod cannot read the limit that the kubelet has set for it.
pub fn is_at_process_limit() -> bool {
    let gate = RwLock::new(());
    std::thread::scope(|scope| {
        let _shut = gate.write();
        let start = || std::thread::Builder::new().stack_size(64 << 10).spawn_scoped(scope, || drop(gate.read()));
        (0..HEADROOM).any(|_| start().is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock))
    })
}
