//! Tells the agent how the cell that the keeper has built is laid out, for keeping its functions apart.

use std::path::PathBuf;

use meitner_cells::{AGENT_DIR, HOMES_DIR};
use meitner_wire::Separation;

use super::files::AGENT_PROC_DIR;
use super::paths;
use crate::plan::Confinement;

pub fn within(confinement: &Confinement, readable: &[PathBuf]) -> Separation {
    let (scratch_dir, visible, proc_dir) = match confinement {
        Confinement::Namespaces(_) => (HOMES_DIR.into(), vec!["/".into()], AGENT_PROC_DIR),
        Confinement::Landlock { writable } => (writable.join("scratch"), paths::visible(readable), "/proc"),
    };
    Separation { scratch_dir, visible, hidden: vec![AGENT_DIR.into()], proc_dir: proc_dir.into(), volumes: Vec::new() }
}
