//! Findings, printed as they are made.

use std::fmt::Display;
use std::io::Write;

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    /// It works, with less than it could.
    Warning,
    Failure,
}

impl Level {
    pub fn failure_if(is_grave: bool) -> Self {
        if is_grave { Self::Failure } else { Self::Warning }
    }
}

#[derive(Default)]
pub struct Report {
    found: Vec<Level>,
}

/// Much of the text is tenants', and must not reach a terminal as an escape or as a line of its own.
fn print(mark: &str, text: impl Display) {
    let _ = writeln!(std::io::stdout(), "{mark:6}{}", text.to_string().replace(char::is_control, " "));
}

impl Report {
    pub fn ok(&mut self, finding: impl Display) {
        print("ok", finding);
    }

    pub fn fault(&mut self, level: Level, finding: impl Display, advice: impl Display) {
        self.faults(level, finding, [""; 0], advice);
    }

    /// Nothing if there are no cases. Says whether that is so.
    pub fn none_of(&mut self, level: Level, finding: impl Display, cases: Vec<String>, advice: impl Display) -> bool {
        if !cases.is_empty() {
            self.faults(level, format_args!("{finding}:"), &cases, advice);
        }
        cases.is_empty()
    }

    fn faults(
        &mut self,
        level: Level,
        finding: impl Display,
        cases: impl IntoIterator<Item: Display>,
        advice: impl Display,
    ) {
        self.found.push(level);
        print(if level == Level::Failure { "FAIL" } else { "warn" }, finding);
        cases.into_iter().for_each(|case| print("", format_args!("- {case}")));
        print("", format_args!("To do: {advice}"));
    }

    /// An error if anything failed.
    pub fn conclude(self) -> anyhow::Result<()> {
        let [failures, warnings] =
            [Level::Failure, Level::Warning].map(|level| self.found.iter().filter(|&&it| it == level).count());
        anyhow::ensure!(failures == 0, "failures: {failures}, warnings: {warnings}");
        Ok(writeln!(std::io::stdout(), "\nNo failures; warnings: {warnings}")?)
    }
}
