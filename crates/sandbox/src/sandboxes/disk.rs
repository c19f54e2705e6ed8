//! Holds each cell to its share of the disk. An agent does so too, but nothing rests on an agent.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use meitner_agent::files;
use meitner_cells::{CellId, MAX_CODE_DIR_BYTES};
use meitner_resources::quantity::Size;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::Shared;
use super::volumes::Mounted;

const INTERVAL: Duration = Duration::from_millis(250);
/// Counting files is slow, so it waits until the disk has lost this much room.
const STEP_BYTES: u64 = 256 << 20;
/// What is kept free for the store and the ledger.
const RESERVED_BYTES: u64 = 512 << 20;
/// With less free than this, code that is only kept for later gives way.
const SPARE_BYTES: u64 = 4 << 30;
const MAX_FILES: u64 = 2_000_000;

/// What a cell has on the disk.
struct Holding {
    cell: CellId,
    usage: files::Usage,
    volume: Option<(Mounted, files::Usage)>,
}

impl Shared {
    pub(super) async fn watch_disk(self: Arc<Self>) {
        // The most since the last count.
        let mut most_free = 0;
        let has_code = |cells: &HashMap<_, _>| !cells.is_empty();
        while self.has_kept_code() || self.cells.subscribe().wait_for(has_code).await.is_ok() {
            while self.free_bytes() < SPARE_BYTES && self.discard_oldest_kept().await {}
            if self.free_bytes() < 2 * RESERVED_BYTES {
                self.evict_sleeper();
            }
            let free = self.free_bytes();
            most_free = free.max(most_free);
            if most_free - free >= STEP_BYTES {
                self.relieve_disk().await;
                most_free = self.free_bytes();
            }
            sleep(INTERVAL).await;
        }
    }

    fn free_bytes(&self) -> u64 {
        rustix::fs::statvfs(&self.settings.scratch).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// Stops the cells that are over their limit. While the disk is nearly full it stops others too, the largest
    /// first, because a cell can hold files that no folder shows.
    async fn relieve_disk(&self) {
        for Holding { cell, usage, volume } in self.holdings().await {
            let is_copying = cell.group.copied_volume().is_some();
            let overfull = volume.filter(|(volume, usage)| volume.is_far_over_its_size(*usage) && !is_copying);
            let cause = if let Some((volume, _)) = overfull {
                self.overfull.lock().insert(volume.folder.root.clone());
                volume.describe_excess()
            } else if usage.bytes > MAX_CODE_DIR_BYTES || usage.files > MAX_FILES {
                format!("its cell held more than {} or {MAX_FILES} files on disk", Size(MAX_CODE_DIR_BYTES))
            } else if self.free_bytes() < RESERVED_BYTES {
                "the server's disk is nearly full".into()
            } else {
                continue;
            };
            self.evict_busy(&cell, cause);
            let _ = self.cells.subscribe().wait_for(|cells| !cells.contains_key(&cell)).await;
        }
    }

    /// The largest first.
    async fn holdings(&self) -> Vec<Holding> {
        let cells: Vec<_> = self.cells.borrow().iter().map(|(id, cell)| (id.clone(), cell.volume.clone())).collect();
        let scratch = self.settings.scratch.clone();
        let measure = move |(cell, volume): (CellId, Option<Mounted>)| Holding {
            usage: files::measure(&scratch.join(&cell.name), MAX_FILES),
            volume: volume.map(|volume| (volume.clone(), volume.usage())),
            cell,
        };
        let mut all: Vec<_> = spawn_blocking(|| cells.into_iter().map(measure).collect()).await.unwrap_or_default();
        all.sort_by_key(|it| Reverse(it.usage.bytes + it.volume.as_ref().map_or(0, |(_, usage)| usage.bytes)));
        all
    }
}
