//! Tells the agent how the cell that the shim has built is laid out, for keeping its functions apart.

use std::path::PathBuf;

use meitner_cells::{AGENT_DIR, HOMES_DIR};
use meitner_wire::Separation;

use super::files::AGENT_PROC_DIR;
use super::landlock_rules;
use crate::spec::Confinement;

pub fn within(confinement: &Confinement, readable: &[PathBuf]) -> Separation {
    let hidden = vec![AGENT_DIR.into()];
    match confinement {
        Confinement::Namespaces(_) => Separation {
            scratch_dir: HOMES_DIR.into(),
            visible: vec!["/".into()],
            hidden,
            proc_dir: AGENT_PROC_DIR.into(),
            volumes: Vec::new(),
        },
        Confinement::Landlock { writable, .. } => Separation {
            scratch_dir: writable.join("scratch"),
            visible: landlock_rules::visible(readable),
            hidden,
            proc_dir: "/proc".into(),
            volumes: Vec::new(),
        },
    }
}
