//! Keeps wrong tokens from taking the ledger's and the providers' time, and never turns away a right one for them.
//!
//! Many clients can share an address, so one that is over its limit is not refused unheard. Its tokens are still
//! checked, but only a few at a time, unless they have been right before.

use std::time::Duration;

use meitner_router::{Attempts, Peer};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::Result;

/// Of all addresses that are over their limit.
const CHECKS_AT_ONCE: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub struct WrongTokens {
    pub of_tenants: Attempts,
    pub of_operator: Attempts,
    /// Apart, so that a slow provider holds up no API token.
    for_ledger: Semaphore,
    for_providers: Semaphore,
}

#[derive(Clone, Copy)]
pub enum Checker {
    Ledger,
    Providers,
}

impl Default for WrongTokens {
    fn default() -> Self {
        Self {
            of_tenants: Attempts::at_tokens(),
            of_operator: Attempts::at_tokens(),
            for_ledger: Semaphore::new(CHECKS_AT_ONCE),
            for_providers: Semaphore::new(CHECKS_AT_ONCE),
        }
    }
}

impl WrongTokens {
    /// To be held while a token that is not known is checked.
    pub async fn turn(&self, peer: Option<Peer>, checker: Checker) -> Result<Option<SemaphorePermit<'_>>> {
        if !self.of_tenants.is_over(peer) {
            return Ok(None);
        }
        let line = match checker {
            Checker::Ledger => &self.for_ledger,
            Checker::Providers => &self.for_providers,
        };
        match tokio::time::timeout(LONGEST_WAIT, line.acquire()).await {
            Ok(turn) => Ok(turn.ok()),
            Err(_) => Err(Attempts::too_many("this token was not checked; try again").into()),
        }
    }
}
