//! Measures the figures of `docs/performance.md`, each beside its baseline. `scripts/bench` runs it.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a benchmark that cannot measure stops")]

mod baseline;
#[path = "../../tests/e2e/harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use more of it")]
mod harness;
mod kubernetes;
mod measure;
mod standalone;

fn main() {
    println!("| Figure | Meitner | Baseline | Ratio | Target |\n|---|---|---|---|---|");
    if std::env::args().any(|argument| argument == "kubernetes") {
        kubernetes::measure()
    } else {
        standalone::measure()
    }
}
