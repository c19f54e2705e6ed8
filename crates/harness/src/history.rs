//! Whether a history of operations on two keys is linearizable: whether each can be given one moment, between its start
//! and its end, so that all their results fit.
//!
//! The search is that of Wing and Gong, with Lowe's memory of the states that it has tried.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::time::Instant;

/// Of the two keys. `None` is a key that is absent.
pub type Values = [Option<i64>; 2];

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Get(usize),
    Set(usize, i64),
    Delete(usize),
    Increment(usize),
    /// The version that it gives is that of `expected`, which the key has had only once.
    Swap {
        key: usize,
        expected: i64,
        new: i64,
    },
    /// A transaction that reads both, and gives both these values.
    Exchange([i64; 2]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Done,
    Conflict,
    Value(Option<i64>),
    Both(Values),
}

#[derive(Clone, Debug)]
pub struct Event {
    pub operation: Operation,
    pub began: Instant,
    /// `None` if no answer came. It may then take effect at any later time, or never.
    pub end: Option<(Instant, Outcome)>,
}

impl Operation {
    fn apply(self, values: &mut Values) -> Outcome {
        match self {
            Self::Get(key) => return Outcome::Value(values[key]),
            Self::Set(key, value) => values[key] = Some(value),
            Self::Delete(key) => values[key] = None,
            Self::Increment(key) => return Outcome::Value(Some(*values[key].insert(values[key].unwrap_or(0) + 1))),
            Self::Swap { key, expected, new } if values[key] == Some(expected) => values[key] = Some(new),
            Self::Swap { .. } => return Outcome::Conflict,
            Self::Exchange(new) => return Outcome::Both(std::mem::replace(values, new.map(Some))),
        }
        Outcome::Done
    }
}

/// How far a search has come, which answered events are open, and the values.
type Position = (usize, Vec<usize>, Values);

/// For each position, the sets of unanswered events that were still open when it was reached.
#[derive(Default)]
struct Seen(HashMap<Position, Vec<Vec<usize>>>);

impl Seen {
    /// Says whether it is worth trying. An unanswered event need never be placed, so to have fewer left is no gain.
    fn add(&mut self, position: Position, unanswered: Vec<usize>) -> bool {
        let earlier = self.0.entry(position).or_default();
        let is_new = earlier.iter().all(|set| unanswered.iter().any(|index| !set.contains(index)));
        if is_new {
            earlier.push(unanswered);
        }
        is_new
    }
}

/// Both keys are absent at its start.
pub fn is_linearizable(history: &[Event]) -> bool {
    let mut events = history.to_vec();
    events.sort_by_key(|event| event.began);
    // The events before `next` have been placed, but for those that are `open`. The orders that need the fewest
    // unanswered events are tried first, because they make most others needless.
    let mut untried = BinaryHeap::from([(Reverse(0), 0, Vec::<usize>::new(), Values::default())]);
    let mut seen = Seen::default();
    while let Some((Reverse(used), mut next, mut open, values)) = untried.pop() {
        let first_end = |open: &[usize]| open.iter().filter_map(|&index| Some(events[index].end?.0)).min();
        while next < events.len() && first_end(&open).is_none_or(|end| events[next].began <= end) {
            open.push(next);
            next += 1;
        }
        if first_end(&open).is_none() {
            return true;
        }
        let (answered, unanswered) = open.iter().partition(|&&index| events[index].end.is_some());
        if !seen.add((next, answered, values), unanswered) {
            continue;
        }
        for (place, &index) in open.iter().enumerate() {
            let Event { operation, end, .. } = events[index];
            let mut after = values;
            let outcome = operation.apply(&mut after);
            if end.map_or(after != values, |(_, answered)| answered == outcome) {
                let rest = [&open[..place], &open[place + 1..]].concat();
                untried.push((Reverse(used + usize::from(end.is_none())), next, rest, after));
            }
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::Operation::*;
    use super::Outcome::*;
    use super::*;

    /// Each has its start and its end in seconds. An end of 0 is no answer.
    fn holds(events: &[(u64, u64, Operation, Outcome)]) -> bool {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let event = |&(began, ended, operation, outcome)| Event {
            operation,
            began: at(began),
            end: (ended > 0).then_some((at(ended), outcome)),
        };
        is_linearizable(&events.iter().map(event).collect::<Vec<_>>())
    }

    #[test]
    fn a_read_may_miss_a_write_only_while_that_is_under_way() {
        assert!(holds(&[(1, 4, Set(0, 7), Done), (2, 3, Get(0), Value(None))]));
        assert!(!holds(&[(1, 2, Set(0, 7), Done), (3, 4, Get(0), Value(None))]));
        assert!(!holds(&[(1, 9, Set(0, 7), Done), (2, 3, Get(0), Value(Some(7))), (4, 5, Get(0), Value(None))]));
    }

    #[test]
    fn a_write_with_no_answer_takes_effect_once_or_never() {
        for (number, is_possible) in [(None, true), (Some(1), true), (Some(2), false)] {
            assert_eq!(holds(&[(1, 0, Increment(0), Done), (2, 3, Get(0), Value(number))]), is_possible);
        }
    }

    #[test]
    fn no_update_is_lost_and_no_transaction_is_torn() {
        assert!(!holds(&[(1, 4, Increment(0), Value(Some(1))), (2, 3, Increment(0), Value(Some(1)))]));
        let swap = |new| (3, 4, Swap { key: 0, expected: 7, new }, Done);
        assert!(!holds(&[(1, 2, Set(0, 7), Done), swap(8), swap(9)]));
        assert!(!holds(&[(1, 0, Exchange([7, 8]), Done), (2, 3, Exchange([1, 2]), Both([Some(7), None]))]));
    }
}
