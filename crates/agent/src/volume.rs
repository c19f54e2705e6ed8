//! The volume of a cell's one function, and what holds it to its size.
//!
//! A folder has no size that the kernel would enforce, and neither have some kinds of claim. So no file may be larger
//! than the volume, and a thread watches their sum. A cell whose volume is over its size is replaced by one that can
//! only read and delete there.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use meitner_volume_folder::{Gate, VolumeFolder};
use meitner_wire::{Failure, FailureKind, VOLUMES_PATH, VolumeFacts, VolumeMount};

use crate::ConsoleClient;
use crate::event::{Event, Events};
use crate::homes::files::{self, Usage};

pub const VARIABLE: &str = "MEITNER_VOLUME";
/// So that one file of the volume's size, with its folder and a small journal, does not count as too much.
const SLACK_BYTES: u64 = 1 << 20;
const MAX_FILES: u64 = 500_000;
const LOOK_INTERVAL: Duration = Duration::from_millis(10);
/// The disk's own figures can hide a growth, because others delete from it. So the files are also counted this often.
const COUNT_INTERVAL: Duration = Duration::from_millis(200);
/// But for no more than this share of the time.
const REST_FACTOR: u32 = 20;
const REFRESH_INTERVAL: Duration = Duration::from_secs(4);

pub struct Volume {
    pub folder: VolumeFolder,
    pub name: String,
    pub bytes: u64,
    /// As of the cell's start.
    pub is_full: bool,
    gate: Gate,
    has_writers: Arc<AtomicBool>,
    watcher: Thread,
}

async fn fetch_facts(console: &ConsoleClient, name: &str, token: &str) -> Result<VolumeFacts, Failure> {
    let json = console.get(&format!("{VOLUMES_PATH}{name}"), token).await?;
    serde_json::from_slice(&json).map_err(|error| FailureKind::Unavailable.because(error))
}

/// The bytes that may still be added. `None` if it is over its size.
fn room_in(files: &Path, bytes: u64) -> Option<u64> {
    let usage = files::measure(files, MAX_FILES);
    (bytes + SLACK_BYTES).checked_sub(usage.bytes).filter(|_| usage.files <= MAX_FILES)
}

impl Volume {
    pub async fn open(mount: &VolumeMount, console: &ConsoleClient, token: &str, events: Events) -> io::Result<Self> {
        let facts = fetch_facts(console, &mount.name, token).await.map_err(io::Error::other)?;
        let folder = VolumeFolder::new(&mount.root);
        folder.prepare()?;
        let bytes = facts.bytes;
        let is_full = room_in(&folder.files(), bytes).is_none();
        let has_writers = Arc::<AtomicBool>::default();
        let watcher = Watcher {
            folder: folder.clone(),
            bytes,
            is_full,
            has_writers: has_writers.clone(),
            events: events.clone(),
        };
        let watcher = thread::Builder::new().spawn(move || watcher.run())?.thread().clone();
        let following = follow(console.clone(), mount.name.clone(), token.into(), facts, events);
        meitner_tasks::spawn_essential("volume", following);
        Ok(Self { gate: folder.gate()?, folder, name: mount.name.clone(), bytes, is_full, has_writers, watcher })
    }

    pub fn is_pause_asked(&self) -> bool {
        self.gate.is_pause_asked()
    }

    /// Says whether instances may run, until [`Self::leave`].
    pub fn try_enter(&self) -> bool {
        let has_entered = self.gate.try_enter();
        if has_entered && !self.has_writers.swap(true, Ordering::Relaxed) {
            self.watcher.unpark();
        }
        has_entered
    }

    pub fn leave(&self) {
        if self.has_writers.swap(false, Ordering::Relaxed) {
            self.gate.leave();
        }
    }

    pub fn describe_fullness(&self) -> String {
        let (name, mib) = (&self.name, self.bytes >> 20);
        format!(
            "its volume {name} holds more than {mib} MiB or {MAX_FILES} files; \
            files there can only be read and deleted until it has room again, or is given a larger size"
        )
    }
}

/// Has the cell replaced once its volume has another size, or is gone.
async fn follow(console: ConsoleClient, name: String, token: String, known: VolumeFacts, events: Events) {
    loop {
        tokio::time::sleep(REFRESH_INTERVAL).await;
        let has_changed = match fetch_facts(&console, &name, &token).await {
            Ok(facts) => facts != known,
            Err(failure) => failure.kind == FailureKind::Load,
        };
        if has_changed {
            let _ = events.send(Event::Retire);
            return;
        }
    }
}

/// Counting files can take long, so it is kept off the event loop.
struct Watcher {
    folder: VolumeFolder,
    bytes: u64,
    is_full: bool,
    has_writers: Arc<AtomicBool>,
    events: Events,
}

impl Watcher {
    fn run(self) {
        let files = self.folder.files();
        loop {
            let is_in_use = self.has_writers.load(Ordering::Relaxed);
            let started = Instant::now();
            let on_disk = Usage::of_volume(&files).bytes;
            let room = room_in(&files, self.bytes);
            match (room, self.is_full) {
                (None, false) => drop(self.events.send(Event::VolumeFull)),
                (Some(_), true) => drop(self.events.send(Event::Retire)),
                _ => {}
            }
            let due = Instant::now() + COUNT_INTERVAL.max(started.elapsed() * REST_FACTOR);
            if !is_in_use {
                // Other cells may write meanwhile, so the files are counted again first.
                thread::park();
                continue;
            }
            self.wait_for_growth(&files, on_disk, if self.is_full { u64::MAX } else { room.unwrap_or(0) }, due);
        }
    }

    /// Returns when the disk, which held `on_disk`, has grown by more than `room`, and at `due` at the latest.
    fn wait_for_growth(&self, files: &Path, mut on_disk: u64, room: u64, due: Instant) {
        let mut growth = 0;
        while growth <= room && Instant::now() < due {
            thread::sleep(LOOK_INTERVAL);
            let before = std::mem::replace(&mut on_disk, Usage::of_volume(files).bytes);
            growth += on_disk.saturating_sub(before);
        }
    }
}
