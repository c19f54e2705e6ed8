//! The three roles on Kubernetes. The chart sets their options.

pub mod console;
pub mod controller;
mod role;
pub mod router;

use std::io::Write;

pub fn print_crds() -> anyhow::Result<()> {
    let mut out = std::io::stdout().lock();
    writeln!(out, "# Made from the Rust types by `meitner crds`. Do not edit.")?;
    for definition in meitner_kubernetes::crds::all() {
        write!(out, "---\n{}", serde_saphyr::to_string(&definition)?)?;
    }
    Ok(())
}
