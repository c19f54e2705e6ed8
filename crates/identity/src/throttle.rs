//! Keeps wrong tokens from taking the ledger's and the providers' time, and never turns away a right one for them.
//!
//! Many clients can share an address, so one that is over its limit is not refused unheard. Its tokens are still
//! checked, but only a few at a time, unless they have been right before.

use std::time::Duration;

use meitner_router::{Attempts, Peer};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{IdentityError, Refusal, Result};

/// Of all addresses that are over their limit.
const CHECKS_AT_ONCE: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub struct Throttle {
    wrong_tokens: Attempts,
    /// These two are apart, so that a slow provider holds up no API token.
    ledger_checks: Semaphore,
    provider_checks: Semaphore,
}

#[derive(Clone, Copy)]
pub enum Checker {
    Ledger,
    Providers,
}

impl Default for Throttle {
    fn default() -> Self {
        Self {
            wrong_tokens: Attempts::at_tokens(),
            ledger_checks: Semaphore::new(CHECKS_AT_ONCE),
            provider_checks: Semaphore::new(CHECKS_AT_ONCE),
        }
    }
}

impl Throttle {
    pub fn applies_to(&self, peer: Option<Peer>) -> bool {
        self.wrong_tokens.is_over(peer)
    }

    /// Counts a wrong token, and gives the error to answer it with.
    pub fn count(&self, peer: Option<Peer>, refusal: Refusal) -> IdentityError {
        if self.wrong_tokens.admit_wrong(peer) {
            IdentityError::Refused(refusal)
        } else {
            IdentityError::RefusedTooOften(refusal)
        }
    }

    /// To be held while a token that is not known is checked. An address within its limit needs none.
    pub async fn permit(&self, peer: Option<Peer>, checker: Checker) -> Result<Option<SemaphorePermit<'_>>> {
        if !self.applies_to(peer) {
            return Ok(None);
        }
        let checks = match checker {
            Checker::Ledger => &self.ledger_checks,
            Checker::Providers => &self.provider_checks,
        };
        match tokio::time::timeout(LONGEST_WAIT, checks.acquire()).await {
            Ok(permit) => Ok(permit.ok()),
            Err(_) => Err(IdentityError::NotChecked),
        }
    }
}
