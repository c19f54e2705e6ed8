//! API tokens that were found a moment ago, so that a stream of calls is no stream of queries.
//!
//! No console is told of a revocation. It is answered only when every copy has lapsed.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use meitner_ledger::Token;
use parking_lot::Mutex;

/// From before the query that found it.
pub const LIFETIME: Duration = Duration::from_millis(250);
/// Lapsed copies are kept, to tell a token that has been right from a guess.
const MAX_COPIES: usize = 10_000;

/// By hash.
#[derive(Default)]
pub struct RecentTokens(Mutex<HashMap<String, Entry>>);

struct Entry {
    token: Token,
    asked_at: Instant,
    is_being_renewed: bool,
}

impl RecentTokens {
    /// Half-way through a copy's life one caller gets `None`, and so renews it for the others.
    pub fn get(&self, hash: &str, now: Instant) -> Option<Token> {
        let mut copies = self.0.lock();
        let copy = copies.get_mut(hash)?;
        let age = now - copy.asked_at;
        let is_due = age >= LIFETIME / 2 && !std::mem::replace(&mut copy.is_being_renewed, true);
        (age < LIFETIME && !is_due).then(|| copy.token.clone())
    }

    pub fn has_been_found(&self, hash: &str) -> bool {
        self.0.lock().contains_key(hash)
    }

    pub fn forget(&self, hash: &str) {
        self.0.lock().remove(hash);
    }

    pub fn keep(&self, token: Token, asked_at: Instant) {
        let mut copies = self.0.lock();
        if copies.len() >= MAX_COPIES {
            copies.retain(|_, _| fastrand::bool());
        }
        copies.insert(token.hash.clone(), Entry { token, asked_at, is_being_renewed: false });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_caller_renews_a_copy_and_it_lapses_even_if_that_one_never_does() {
        let recent = RecentTokens::default();
        let start = Instant::now();
        let token = Token {
            id: String::new(),
            hash: "a".into(),
            tenant: String::new(),
            namespace: String::new(),
            name: String::new(),
            created_at: Default::default(),
            expires_at: None,
        };
        recent.keep(token, start);
        let found = [0, 1, 2, 2, 3, 4].map(|quarters| recent.get("a", start + LIFETIME * quarters / 4).is_some());
        assert_eq!(found, [true, true, false, true, true, false]);
    }
}
