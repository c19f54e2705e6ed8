//! When a time trigger fires. The grammar is Fission's, which differs from that of the cron crates in its day rule,
//! its `?`, and what it refuses.

mod cron;
mod interval;
#[cfg(test)]
mod tests;

use cron::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;

const MAX_EXPRESSION: usize = 512;

/// Between the clock that notes when a schedule starts, and the one that fires it.
const MOST_SKEW_SECONDS: i64 = 120;

#[derive(Clone, Debug)]
pub struct Schedule {
    rule: Rule,
    zone: TimeZone,
}

#[derive(Clone, Debug)]
enum Rule {
    Cron(Cron),
    /// Both in seconds.
    Every {
        interval: i64,
        since: i64,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum ScheduleError {
    #[error("it is longer than {MAX_EXPRESSION} characters")]
    TooLong,
    #[error("it has {0} fields; give 5, 6 with the seconds first, or a descriptor such as @hourly")]
    Fields(usize),
    #[error("{term:?} is not a {field} from {first} to {last}, a range or a step")]
    Term { term: String, field: &'static str, first: u8, last: u8 },
    #[error("{0:?} is not one of @yearly, @monthly, @weekly, @daily, @hourly and @every")]
    Descriptor(String),
    #[error("{0:?} is not a duration such as 90s or 1h30m")]
    Interval(String),
    #[error("{0:.64?} is not an IANA time zone such as Europe/Vienna")]
    Zone(String),
    #[error("the cron expression names another zone, {0:?}")]
    TwoZones(String),
}

impl ScheduleError {
    pub(crate) fn field(&self) -> &'static str {
        if matches!(self, Self::Zone(_) | Self::TwoZones(_)) { "timezone" } else { "cron" }
    }
}

impl Schedule {
    /// An interval counts from `since`.
    pub fn parse(expression: &str, zone: Option<&str>, since: Timestamp) -> Result<Self, ScheduleError> {
        if expression.len() > MAX_EXPRESSION {
            return Err(ScheduleError::TooLong);
        }
        let mut words: Vec<_> = expression.split_whitespace().collect();
        let prefixed = words.first().and_then(|word| word.strip_prefix("TZ=").or(word.strip_prefix("CRON_TZ=")));
        if let Some(prefixed) = prefixed {
            words.remove(0);
            if zone.is_some_and(|zone| !zone.eq_ignore_ascii_case(prefixed)) {
                return Err(ScheduleError::TwoZones(prefixed.into()));
            }
        }
        let zone = prefixed.or(zone).map_or(Ok(TimeZone::UTC), time_zone)?;
        let rule = match words[..] {
            ["@every", text] => {
                let interval = interval::seconds(text).ok_or_else(|| ScheduleError::Interval(text.into()))?;
                Rule::Every { interval, since: since.as_second() }
            }
            ["@every", ..] => return Err(ScheduleError::Interval(words[1..].join(" "))),
            [word] if word.starts_with('@') => {
                let fields: Vec<_> = descriptor(word)?.split(' ').collect();
                Rule::Cron(Cron::parse(&fields)?)
            }
            _ => Rule::Cron(Cron::parse(&words)?),
        };
        Ok(Self { rule, zone })
    }

    pub fn zone(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    /// The first tick that is strictly later. `None` if there is none for years, as on 30 February.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        match self.rule {
            Rule::Cron(ref cron) => cron.first_from(Timestamp::from_second(time.as_second() + 1).ok()?, &self.zone),
            Rule::Every { interval, since } => {
                // A start that is far ahead was noted while the clock was wrong, and only says where ticks fall.
                let passed = match time.as_second() - since {
                    seconds if seconds < -MOST_SKEW_SECONDS => seconds.div_euclid(interval),
                    seconds => seconds.max(0) / interval,
                };
                Timestamp::from_second((passed + 1).checked_mul(interval)?.checked_add(since)?).ok()
            }
        }
    }
}

fn time_zone(name: &str) -> Result<TimeZone, ScheduleError> {
    // The system's database has the host's own zone under this name.
    let known = TimeZone::get(name).ok().filter(|_| !name.eq_ignore_ascii_case("localtime"));
    known.ok_or_else(|| ScheduleError::Zone(name.into()))
}

fn descriptor(word: &str) -> Result<&'static str, ScheduleError> {
    Ok(match word {
        "@yearly" | "@annually" => "0 0 1 1 *",
        "@monthly" => "0 0 1 * *",
        "@weekly" => "0 0 * * 0",
        "@daily" | "@midnight" => "0 0 * * *",
        "@hourly" => "0 * * * *",
        _ => return Err(ScheduleError::Descriptor(word.into())),
    })
}
