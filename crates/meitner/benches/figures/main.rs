//! Measures the figures of `docs/performance.md`, each beside its baseline. `scripts/bench` runs it.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a benchmark that cannot measure stops")]

mod app;
mod apps;
mod baseline;
mod calls;
mod deploys;
mod kubernetes;
mod load;
mod measure;
mod memory;
mod peer;
mod queue;
mod scale;
mod standalone;
mod starts;
mod state;

fn main() {
    // Cargo adds `--bench`.
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    println!("| Figure | Meitner | Baseline | Ratio | Target |\n|---|---|---|---|---|");
    match arguments[..] {
        ["standalone", ref groups @ ..] => standalone::measure(among(groups)),
        ["kubernetes", ref groups @ ..] => kubernetes::measure(among(groups)),
        ["peer", router, namespace, image, ref groups @ ..] => peer::measure(router, namespace, image, among(groups)),
        _ => panic!("run the benchmark with scripts/bench"),
    }
}

/// Naming none means all.
fn among(groups: &[&str]) -> impl Fn(&str) -> bool {
    |group| groups.is_empty() || groups.contains(&group)
}
