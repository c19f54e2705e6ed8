//! Runs the target that `MEITNER_FUZZ` names under libFuzzer. `scripts/fuzz` builds it.
#![no_main]

use std::sync::LazyLock;

use meitner_fuzz::{TARGETS, Target};

static TARGET: LazyLock<Option<&Target>> = LazyLock::new(|| {
    let name = std::env::var("MEITNER_FUZZ").ok()?;
    TARGETS.iter().find(|(known, _)| *known == name)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| match *TARGET {
    Some((_, check)) => check(input),
    None => std::process::exit(2),
});
