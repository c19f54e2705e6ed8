//! Waits for files to change.
//!
//! It polls: that sees an editor's save by renaming, a replaced folder and a network drive alike, and never runs out
//! of watches.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(80);
/// A save may take several steps, and saving all takes several saves.
const QUIET: Duration = Duration::from_millis(30);

pub struct Changes<F> {
    list: F,
    seen: u64,
}

impl<F: Fn() -> Vec<PathBuf>> Changes<F> {
    /// `list` gives the files that matter at the moment.
    pub fn from_now(list: F) -> Self {
        Self { seen: fingerprint(list()), list }
    }

    /// Returns when the files are not as they were at the last return, and have come to rest.
    pub async fn next(&mut self) {
        let mut last = self.seen;
        loop {
            let started = Instant::now();
            let now = fingerprint((self.list)());
            if now == last && now != self.seen {
                self.seen = now;
                return;
            }
            last = now;
            // A large tree gets at most a tenth of a CPU.
            let pause = if now == self.seen { PAUSE.max(started.elapsed() * 9) } else { QUIET };
            tokio::time::sleep(pause).await;
        }
    }
}

fn fingerprint(files: Vec<PathBuf>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for file in files {
        file.hash(&mut hasher);
        if let Ok(metadata) = fs::metadata(&file) {
            (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec()).hash(&mut hasher);
        }
    }
    hasher.finish()
}
