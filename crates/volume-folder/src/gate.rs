//! An agent's side of the locks.

use std::fs::File;
use std::io;

use crate::{PAUSE, VolumeFolder, WRITERS};

/// No method waits.
pub struct Gate {
    writers: File,
    pause: File,
}

impl VolumeFolder {
    pub fn gate(&self) -> io::Result<Gate> {
        Ok(Gate { writers: self.lock_file(WRITERS)?, pause: self.lock_file(PAUSE)? })
    }
}

impl Gate {
    /// Whether someone is copying the volume, or waits to.
    pub fn is_pause_asked(&self) -> bool {
        self.pause.try_lock_shared().is_err() || self.pause.unlock().is_err()
    }

    /// Says whether instances may run from now on, until [`Self::leave`]. Safe to repeat.
    pub fn try_enter(&self) -> bool {
        !self.is_pause_asked() && self.writers.try_lock_shared().is_ok()
    }

    /// No process of the cell may write after this.
    pub fn leave(&self) {
        let _ = self.writers.unlock();
    }
}
