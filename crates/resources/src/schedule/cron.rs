//! The six fields, and the search for the next time that they match.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::ScheduleError;

/// Two 29ths of February can be eight years apart.
const HORIZON: SignedDuration = SignedDuration::from_hours(24 * 366 * 8);
const EVERY_HOUR: u64 = (1 << 24) - 1;

struct Range {
    name: &'static str,
    first: u8,
    last: u8,
    words: &'static [&'static str],
}

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const SECOND: Range = Range { name: "second", first: 0, last: 59, words: &[] };
const MINUTE: Range = Range { name: "minute", ..SECOND };
const HOUR: Range = Range { name: "hour", last: 23, ..SECOND };
const DAY: Range = Range { name: "day of the month", first: 1, last: 31, words: &[] };
const MONTH: Range = Range { name: "month", first: 1, last: 12, words: &MONTHS };
const WEEKDAY: Range =
    Range { name: "day of the week", first: 0, last: 6, words: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"] };

#[derive(Clone, Copy, Debug, Default)]
struct Field {
    /// One bit for each value.
    values: u64,
    /// It has a `*` or `?` with no step above 1.
    is_open: bool,
}

#[derive(Clone, Debug)]
pub struct Cron {
    second: Field,
    minute: Field,
    hour: Field,
    day: Field,
    month: Field,
    weekday: Field,
}

impl Range {
    fn value(&self, text: &str) -> Option<u8> {
        let named = self.words.iter().zip(self.first..).find(|(word, _)| word.eq_ignore_ascii_case(text));
        named.map(|(_, value)| value).or(text.parse().ok()).filter(|value| (self.first..=self.last).contains(value))
    }

    fn term(&self, term: &str) -> Option<Field> {
        let (span, step) = match term.split_once('/') {
            Some((span, step)) => (span, Some(step.parse::<usize>().ok().filter(|&step| step > 0)?)),
            None => (term, None),
        };
        let is_star = matches!(span, "*" | "?");
        let (from, to) = match span.split_once('-') {
            _ if is_star => (self.first, self.last),
            Some((from, to)) => (self.value(from)?, self.value(to)?),
            None if step.is_some() => (self.value(span)?, self.last),
            None => (self.value(span)?, self.value(span)?),
        };
        let values = (from..=to).step_by(step.unwrap_or(1)).fold(0, |values, value| values | 1 << value);
        (values != 0).then_some(Field { values, is_open: is_star && step.is_none_or(|step| step == 1) })
    }

    fn field(&self, text: &str) -> Result<Field, ScheduleError> {
        let Self { name, first, last, .. } = *self;
        let mut field = Field::default();
        for term in text.split(',') {
            let Some(more) = self.term(term) else {
                return Err(ScheduleError::Term { term: term.into(), field: name, first, last });
            };
            field.values |= more.values;
            field.is_open |= more.is_open;
        }
        Ok(field)
    }
}

impl Field {
    fn has(self, value: i8) -> bool {
        self.values >> value & 1 == 1
    }

    fn values_from(self, first: i8) -> impl Iterator<Item = i8> {
        (first..60).filter(move |&value| self.has(value))
    }
}

impl Cron {
    pub fn parse(words: &[&str]) -> Result<Self, ScheduleError> {
        let (second, [minute, hour, day, month, weekday]) = match *words {
            [minute, hour, day, month, weekday] => ("0", [minute, hour, day, month, weekday]),
            [second, minute, hour, day, month, weekday] => (second, [minute, hour, day, month, weekday]),
            _ => return Err(ScheduleError::Fields(words.len())),
        };
        Ok(Self {
            second: SECOND.field(second)?,
            minute: MINUTE.field(minute)?,
            hour: HOUR.field(hour)?,
            day: DAY.field(day)?,
            month: MONTH.field(month)?,
            weekday: WEEKDAY.field(weekday)?,
        })
    }

    /// Searches one stretch of a fixed offset after another, so a time that the clocks skip never matches.
    pub fn first_from(&self, mut from: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let horizon = from.checked_add(HORIZON).ok()?;
        while from < horizon {
            let offset = zone.to_offset(from);
            let end = zone.following(from).next().map_or(horizon, |change| change.timestamp().min(horizon));
            let Some(local) = self.first_between(offset.to_datetime(from), offset.to_datetime(end)) else {
                from = end;
                continue;
            };
            let time = offset.to_timestamp(local).ok()?;
            // When the clocks go back, an hourly schedule runs on, and one at set hours has had its turn.
            let is_repeat = matches!(
                zone.to_ambiguous_timestamp(local).offset(),
                AmbiguousOffset::Fold { after, .. } if after == offset
            );
            if !is_repeat || self.hour.values == EVERY_HOUR {
                return Some(time);
            }
            from = time.checked_add(SignedDuration::from_secs(1)).ok()?;
        }
        None
    }

    fn first_between(&self, from: DateTime, end: DateTime) -> Option<DateTime> {
        let dates = std::iter::successors(Some(from.date()), |date| date.tomorrow().ok());
        let mut dates = dates.take_while(|&date| date <= end.date()).filter(|&date| self.has_date(date));
        let found = dates.find_map(|date| {
            let earliest = if date == from.date() { from.time() } else { Time::MIN };
            self.first_time(earliest).map(|time| date.to_datetime(time))
        });
        found.filter(|&found| found < end)
    }

    fn has_date(&self, date: Date) -> bool {
        let has_day = self.day.has(date.day());
        let has_weekday = self.weekday.has(date.weekday().to_sunday_zero_offset());
        // If both day fields are restricted, they are alternatives.
        let is_either_open = self.day.is_open || self.weekday.is_open;
        let is_its_day = if is_either_open { has_day && has_weekday } else { has_day || has_weekday };
        self.month.has(date.month()) && is_its_day
    }

    /// The first time of day that matches, from this one on.
    fn first_time(&self, from: Time) -> Option<Time> {
        for hour in self.hour.values_from(from.hour()) {
            let is_same_hour = hour == from.hour();
            let first_minute = if is_same_hour { from.minute() } else { 0 };
            for minute in self.minute.values_from(first_minute) {
                let first_second = if is_same_hour && minute == from.minute() { from.second() } else { 0 };
                if let Some(second) = self.second.values_from(first_second).next() {
                    return Time::new(hour, minute, second, 0).ok();
                }
            }
        }
        None
    }
}
