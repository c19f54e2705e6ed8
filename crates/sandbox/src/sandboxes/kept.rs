//! The code that an idle cell had unpacked stays on disk, for the next cell of its group.

use std::collections::HashSet;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;

use meitner_agent::files;
use meitner_cells::{CellId, Group};
use tokio::task::spawn_blocking;

use super::Shared;
use super::contents::CODE;
use super::sleep::GRACE;

pub(super) struct KeptCode {
    group: Group,
    /// Only the server can enter it.
    folder: PathBuf,
    /// The next cell is the same user, and so owns the files.
    user_number: u32,
}

impl Shared {
    pub(super) fn stop_and_keep_code(&self, id: &CellId, grace: Duration) {
        if let Some(cell) = self.cells.borrow().get(id).filter(|cell| cell.deadline.borrow().is_none()) {
            cell.leaves_code.store(!id.group.is_job(), Ordering::SeqCst);
        }
        self.stop(id, grace);
    }

    /// For a cell that has ended, with its folder on the host.
    pub(super) fn keep_code(&self, id: &CellId, scratch: &Path, user_number: u32) {
        let mut kept = self.kept.lock();
        if !self.cells.borrow().get(id).is_some_and(|cell| cell.leaves_code.load(Ordering::SeqCst)) {
            return;
        }
        let folder = scratch.with_added_extension("kept");
        let made = DirBuilder::new().mode(0o700).create(&folder);
        if made.and_then(|()| fs::rename(scratch.join(CODE), folder.join(CODE))).is_ok() {
            kept.push(KeptCode { group: id.group.clone(), folder, user_number });
        }
    }

    /// Makes it the folder of a new cell, and gives the number of the user that this must be.
    pub(super) fn take_kept_code(&self, group: &Group, scratch: &Path) -> Option<u32> {
        let mut kept = self.kept.lock();
        let index = kept.iter().rposition(|code| code.group == *group)?;
        let KeptCode { folder, user_number, .. } = kept.remove(index);
        fs::rename(folder, scratch).ok().map(|()| user_number)
    }

    pub(super) fn resting(&self, namespace: &str) -> Vec<Group> {
        let is_theirs = |group: &&Group| group.namespace == namespace;
        let kept = self.kept.lock();
        let mut groups: HashSet<_> = kept.iter().map(|code| &code.group).filter(is_theirs).cloned().collect();
        for (id, cell) in self.cells.borrow().iter().filter(|(id, _)| is_theirs(&&id.group)) {
            if cell.asleep_since.lock().is_some() || cell.leaves_code.load(Ordering::SeqCst) {
                groups.insert(id.group.clone());
            }
        }
        groups.into_iter().collect()
    }

    pub(super) fn forget(&self, group: &Group) {
        let mut kept = self.kept.lock();
        for code in kept.extract_if(.., |code| code.group == *group) {
            files::remove(code.folder);
        }
        let mut sleepers = Vec::new();
        for (id, cell) in self.cells.borrow().iter().filter(|(id, _)| id.group == *group) {
            cell.leaves_code.store(false, Ordering::SeqCst);
            if cell.asleep_since.lock().is_some() {
                sleepers.push(id.clone());
            }
        }
        for id in sleepers {
            self.stop(&id, GRACE);
        }
    }

    pub(super) fn has_kept_code(&self) -> bool {
        !self.kept.lock().is_empty()
    }

    /// Says whether there was any.
    pub(super) async fn discard_oldest_kept(&self) -> bool {
        let oldest = self.kept.lock().extract_if(.., |_| true).next();
        let Some(KeptCode { folder, .. }) = oldest else { return false };
        let _ = spawn_blocking(move || files::remove_now(&folder)).await;
        true
    }
}
