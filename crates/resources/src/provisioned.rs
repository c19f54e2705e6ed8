//! Instances that stay loaded, all the time or at certain times.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::rules::{self, Invalid, MAX_LABEL, require};
use crate::schedule::Schedule;
use crate::{Executor, FunctionSpec};

/// A higher target is cut to this.
pub const MAX_PROVISIONED: u32 = 20;
const MAX_WINDOWS: usize = 32;
const MAX_WINDOW_DAYS: u64 = 366;
const FIELD: &str = "provisionedConcurrency.windows";

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProvisionedConcurrency {
    /// How many instances stay loaded while no window is open.
    pub target: Option<i64>,
    /// An open one replaces `target`. Of several, the largest counts.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub windows: Option<Vec<Window>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Window {
    pub name: String,
    /// When it opens, as a cron expression. That is in UTC, unless it starts with `CRON_TZ=<zone>`.
    pub start: String,
    /// How long it stays open, such as `90m`.
    pub duration: String,
    pub target: Option<i64>,
}

fn count(target: Option<i64>) -> u32 {
    target.unwrap_or(0).clamp(0, u32::MAX.into()) as u32
}

impl Window {
    fn parse(&self) -> Result<(Schedule, Duration), Invalid> {
        let invalid = |rule: String| Invalid::new(FIELD, format!("entry {:.64?} {rule}", self.name));
        let schedule = Schedule::parse(&self.start, None, Timestamp::UNIX_EPOCH)
            .map_err(|error| invalid(format!("has a start that is not valid: {error}")))?;
        let duration = rules::duration(&self.duration)
            .filter(|duration| (1..=MAX_WINDOW_DAYS * 24 * 3600).contains(&duration.as_secs()))
            .ok_or_else(|| invalid(format!("must have a duration from 1s to {MAX_WINDOW_DAYS} days, such as 90m")))?;
        Ok((schedule, duration))
    }

    fn is_open(&self, now: Timestamp) -> bool {
        let Ok((schedule, duration)) = self.parse() else { return false };
        let opened_at = now.checked_sub(duration).ok().and_then(|earliest| schedule.next_after(earliest));
        opened_at.is_some_and(|opened_at| opened_at <= now)
    }
}

impl ProvisionedConcurrency {
    /// What it asks for at this time, whatever the limits.
    pub fn target_at(&self, now: Timestamp) -> u32 {
        let open = self.windows.iter().flatten().filter(|window| window.is_open(now));
        open.map(|window| count(window.target)).max().unwrap_or(count(self.target))
    }

    pub(crate) fn check(&self) -> Result<(), Invalid> {
        require(self.target.unwrap_or(0) >= 0, "provisionedConcurrency.target", "must not be negative")?;
        let windows = self.windows.as_deref().unwrap_or_default();
        require(windows.len() <= MAX_WINDOWS, FIELD, format!("must be at most {MAX_WINDOWS}"))?;
        let mut names = BTreeSet::new();
        for window in windows {
            let is_named = (1..=MAX_LABEL).contains(&window.name.len()) && names.insert(&window.name);
            require(is_named, FIELD, format!("must each have a name of its own, of 1 to {MAX_LABEL} characters"))?;
            require(window.target.unwrap_or(0) >= 0, FIELD, "must have no negative target")?;
            window.parse()?;
        }
        Ok(())
    }
}

impl FunctionSpec {
    /// How many instances are to be loaded at this time. Where cells are the function's own, each counts as one.
    pub fn provisioned(&self, now: Timestamp) -> u32 {
        let Some(provisioned) = &self.provisioned_concurrency else { return 0 };
        let most = match self.executor() {
            // Each call uses its instance up.
            Executor::Pool if self.once_only == Some(true) => 0,
            Executor::Pool => self.max_instances(),
            Executor::NewDeploy | Executor::Container => self.max_scale(),
        };
        provisioned.target_at(now).min(most).min(MAX_PROVISIONED)
    }

    /// The fewest cells of its Deployment at this time.
    pub fn least_cells(&self, now: Timestamp) -> u32 {
        self.min_scale().max(self.provisioned(now))
    }

    pub fn keeps_a_cell(&self, now: Timestamp) -> bool {
        self.retained() > 0 || self.least_cells(now) > 0
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_open_window_replaces_the_target_and_of_several_the_largest_counts() {
        let windows = json!([
            { "name": "day", "start": "CRON_TZ=Europe/Vienna 0 9 * * *", "duration": "8h", "target": 5 },
            { "name": "noon", "start": "0 11 * * *", "duration": "90m", "target": 50 },
            { "name": "night", "start": "0 23 * * *", "duration": "2h", "target": 0 },
        ]);
        let provisioned_concurrency = serde_json::from_value(json!({ "target": 2, "windows": windows })).unwrap();
        let spec = FunctionSpec { provisioned_concurrency, ..FunctionSpec::default() };
        for (time, expected) in [
            ("07:59:59", 2),
            ("08:00:00", 5),
            ("12:29:59", MAX_PROVISIONED),
            ("12:30:00", 5),
            ("16:00:00", 2),
            ("00:30:00", 0),
        ] {
            assert_eq!(spec.provisioned(format!("2030-01-15T{time}Z").parse().unwrap()), expected, "{time}");
        }
    }
}
