//! Waiting for a Package's build.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use meitner_resources::{BuildStatus, Object, Package};
use meitner_wire::logs::Stream;

use crate::connection::{Connection, LogQuery};
use crate::{Error, Result, fail, output};

/// The API has no watch. The pauses grow with the wait, so that a long build is asked about less often.
const SHORTEST_POLL: Duration = Duration::from_millis(250);
/// A build has a limit of its own, but may wait behind others.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// In a namespace that is no tenant, none ever starts.
const USUAL_START: Duration = Duration::from_secs(20);
const CAUSE_LINES: usize = 30;

/// Where a build's lines are found as they come.
pub struct Log<'a> {
    pub function: &'a str,
    pub query: LogQuery,
}

/// Gives the package once it has no build ahead. If the build fails, the error has the end of its log.
pub async fn wait(connection: &Connection, mut package: Package, log: Option<Log<'_>>) -> Result<Package> {
    let name = package.name().to_owned();
    if package.is_building() {
        output::note(format_args!("Building package '{name}'"));
        let spinner = output::progress("Waiting for the build", None);
        let has_log = log.is_some();
        let mut printed = Vec::new();
        package = tokio::select! {
            ended = poll_until_ended(connection, &name) => ended?,
            // Only progress is lost if the logs cannot be had.
            Ok(()) = show_log(connection, log, &spinner, &mut printed) => package,
        };
        // The function's log may be behind the build. A failure has the last lines in its error.
        if has_log && spinner.is_hidden() && package.build_status() != BuildStatus::Failed {
            for line in not_yet_printed(package.build_log(), &printed) {
                output::note(format_args!("  {line}"));
            }
        }
    }
    if package.build_status() == BuildStatus::Failed {
        let lines: Vec<_> = package.build_log().trim_end().lines().collect();
        let log = lines[lines.len().saturating_sub(CAUSE_LINES)..].join("\n");
        return Err(Error::BuildFailed { package: name, log });
    }
    Ok(package)
}

/// What follows the last of the printed lines that the log has. The platform's own lines are not in it.
fn not_yet_printed<'a>(log: &'a str, printed: &[String]) -> Vec<&'a str> {
    let mut lines: Vec<_> = log.lines().collect();
    let last = printed.iter().rev().find_map(|printed| lines.iter().rposition(|line| line == printed));
    lines.split_off(last.map_or(0, |index| index + 1))
}

async fn poll_until_ended(connection: &Connection, name: &str) -> Result<Package> {
    let started = Instant::now();
    let mut has_warned = false;
    while started.elapsed() < LONGEST_WAIT {
        tokio::time::sleep(SHORTEST_POLL.max(started.elapsed() / 50)).await;
        let package: Package = connection.get(name).await?;
        if !package.is_building() {
            return Ok(package);
        }
        if package.build_status() == BuildStatus::Pending && started.elapsed() > USUAL_START && !has_warned {
            output::warn("the build has not started: others are ahead of it, or the namespace is not a tenant");
            has_warned = true;
        }
    }
    fail!("the build has not ended within an hour; see `meitner pkg info --name {name}`")
}

/// It ends only with an error.
async fn show_log(
    connection: &Connection,
    log: Option<Log<'_>>,
    spinner: &ProgressBar,
    printed: &mut Vec<String>,
) -> Result<()> {
    let Some(Log { function, query }) = log else { return std::future::pending().await };
    let mut follower = connection.follow_logs(function, query).await?;
    loop {
        let line = follower.next_line().await?;
        if line.stream != Stream::Build {
            continue;
        }
        if spinner.is_hidden() {
            output::note(format_args!("  {}", line.message));
            printed.push(line.message);
        } else {
            spinner.set_message(format!("{:.70}", output::safe(line.message.trim())));
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_rest_of_a_builds_log_is_printed_once() {
        let rest = |printed: &[&str]| {
            super::not_yet_printed("one\ntwo\n", &printed.iter().map(ToString::to_string).collect::<Vec<_>>())
        };
        assert_eq!(rest(&["building"]), ["one", "two"]);
        assert_eq!(rest(&["building", "one"]), ["two"]);
        assert_eq!(rest(&["building", "one", "two", "done"]), [""; 0]);
    }
}
