//! The three roles on Kubernetes. The chart sets their options.

mod connectors;
pub mod console;
mod consoles;
pub mod controller;
mod counters;
pub mod relay;
pub mod role;
pub mod router;
mod webhook;

use std::io::Write;

pub fn print_crds() -> anyhow::Result<()> {
    let mut out = std::io::stdout().lock();
    writeln!(out, "# Made from the Rust types by `meitner crds`. Do not edit.")?;
    for definition in meitner_kubernetes::crds::all() {
        write!(out, "---\n{}", serde_saphyr::to_string(&definition)?)?;
    }
    Ok(())
}
