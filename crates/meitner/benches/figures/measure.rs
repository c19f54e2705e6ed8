//! Samples, and the rows that are made of them.

use std::fmt::Display;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use meitner_harness::{PATIENCE, run};

/// Between samples, so that one does not pay for the clean-up of the last.
pub const PAUSE: Duration = Duration::from_millis(100);
pub const POLL: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Samples(pub Vec<f64>);

/// With the milliseconds that it took.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let started = Instant::now();
    (work(), started.elapsed().as_secs_f64() * 1000.0)
}

impl Samples {
    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let (result, milliseconds) = timed(work);
        self.0.push(milliseconds);
        result
    }

    pub fn percentile(&mut self, percent: usize) -> f64 {
        self.0.sort_by(f64::total_cmp);
        self.0[(self.0.len() * percent).div_ceil(100) - 1]
    }

    pub fn median(&mut self) -> f64 {
        self.percentile(50)
    }
}

/// The medians of sides that are measured in turns, so that all meet the same noise.
pub fn in_turns<const N: usize>(rounds: usize, sides: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let rounds: Vec<_> = (0..rounds).map(|_| sides.map(|side| side())).collect();
    std::array::from_fn(|side| Samples(rounds.iter().map(|round| round[side]).collect()).median())
}

pub fn poll(what: &str, pause: Duration, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE * 10, "gave up waiting for {what}");
        std::thread::sleep(pause);
    }
}

pub fn row(figure: &str, ours: &str, baseline: &str, ratio: &str, target: &str, is_met: bool) {
    println!("| {figure} | {ours} | {baseline} | {ratio} | {target}{} |", if is_met { "" } else { ": **missed**" });
}

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

impl Target {
    fn is_met(self, value: f64) -> bool {
        match self {
            Self::AtLeast(least) => value >= least,
            Self::AtMost(most) => value <= most,
            Self::None => true,
        }
    }

    fn text(self, unit: &str) -> String {
        match self {
            Self::AtLeast(least) => format!("at least {least} {unit}").trim().into(),
            Self::AtMost(most) => format!("at most {most} {unit}").trim().into(),
            Self::None => String::new(),
        }
    }
}

fn amount(value: f64, unit: &str) -> String {
    let decimals = match value {
        ..1.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {unit}").trim().into()
}

/// A figure that has no baseline.
pub fn absolute(figure: &str, ours: f64, unit: &str, target: Target) {
    row(figure, &amount(ours, unit), "", "", &target.text(unit), target.is_met(ours));
}

/// The target is for the ratio.
pub fn compared(figure: &str, [ours, theirs]: [f64; 2], unit: &str, baseline: impl Display, target: Target) {
    let baseline = format!("{} ({baseline})", amount(theirs, unit));
    let ratio = ours / theirs;
    row(figure, &amount(ours, unit), &baseline, &format!("{ratio:.2}"), &target.text(""), target.is_met(ratio));
}

/// Takes samples in turns with P, the start of a bare Python, and prints a percentile of them against P's median.
pub fn against_p(figure: &str, percent: usize, target: Target, rounds: usize, mut sample: impl FnMut(&mut Samples)) {
    // The real interpreter: a version manager's shim would flatter every ratio.
    static PYTHON: LazyLock<String> =
        LazyLock::new(|| run("python3", &["-c", "import sys; print(sys.executable, end='')"]));
    let mut ours = Samples::default();
    let mut p = Samples::default();
    let mut p_before = Samples::default();
    let python = &*PYTHON;
    // Cargo's library path would slow it.
    let start_python = || Command::new(python).args(["-I", "-S", "-c", "pass"]).env_remove("LD_LIBRARY_PATH").status();
    // Twice, so that it is timed with warm caches.
    let time_p = |p: &mut Samples| assert!(start_python().and_then(|_| p.time(start_python)).unwrap().success());
    for _ in 0..15 {
        time_p(&mut p_before);
    }
    for _ in 0..rounds {
        time_p(&mut p);
        sample(&mut ours);
        std::thread::sleep(PAUSE);
    }
    // What a sample leaves running slows the next P, which would flatter the ratio.
    let ours = ours.percentile(percent);
    let p = p.median().min(p_before.median());
    let baseline = format!("P = {p:.1} ms");
    let ratio = format!("{:.2} P", ours / p);
    row(figure, &amount(ours, "ms"), &baseline, &ratio, &target.text("P"), target.is_met(ours / p));
}
