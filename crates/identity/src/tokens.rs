//! API tokens: 256 random bits, of which the ledger keeps only the hash.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use meitner_ledger::{Ledger, LedgerError, Token};
use meitner_router::Peer;

use crate::recent::{self, RecentTokens};
use crate::throttle::{Checker, Throttle};
use crate::{Refusal, Result, TenantToken, sha256};

const PREFIX: &str = "mtn_";
const SECRET_BYTES: usize = 32;
/// A token that was cut off in copying is still taken for one, or it would become a demo tenant.
const MIN_DIGITS: usize = 16;

pub fn is_api_token(token: &str) -> bool {
    let Some(digits) = token.strip_prefix(PREFIX) else { return false };
    digits.len() >= MIN_DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn has_expired(token: &Token) -> bool {
    token.expires_at.is_some_and(|time| time <= Timestamp::now())
}

#[derive(Debug, thiserror::Error)]
pub enum IssueError {
    #[error("the quota of tokens is used up ({used} of {limit}); delete one first")]
    Quota { used: usize, limit: u64 },
    #[error(transparent)]
    Randomness(getrandom::Error),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
}

pub struct ApiTokens {
    ledger: Arc<Ledger>,
    recent: RecentTokens,
}

impl ApiTokens {
    pub(crate) fn new(ledger: Arc<Ledger>) -> Self {
        Self { ledger, recent: RecentTokens::default() }
    }

    pub(crate) async fn check(&self, token: &str, throttle: &Throttle, peer: Option<Peer>) -> Result<TenantToken> {
        let found = self.find(sha256(token), throttle, peer).await?.ok_or(Refusal::UnknownApiToken)?;
        if has_expired(&found) {
            return Err(Refusal::ExpiredApiToken.into());
        }
        Ok(TenantToken { namespace: found.namespace, tenant_uid: found.tenant, expires_at: found.expires_at })
    }

    async fn find(&self, hash: String, throttle: &Throttle, peer: Option<Peer>) -> Result<Option<Token>> {
        let now = Instant::now();
        if let Some(token) = self.recent.get(&hash, now) {
            return Ok(Some(token));
        }
        let may_be_a_guess = !self.recent.has_been_found(&hash);
        let _permit = if may_be_a_guess { Box::pin(throttle.permit(peer, Checker::Ledger)).await? } else { None };
        let found = self.ledger.token(hash.clone()).await?;
        match &found {
            Some(token) => self.recent.keep(token.clone(), now),
            None => self.recent.forget(&hash),
        }
        Ok(found)
    }

    pub async fn list(&self, tenant_uid: &str) -> Result<Vec<Token>, LedgerError> {
        self.ledger.tokens(tenant_uid.into()).await
    }

    /// Says whether the tenant had it. When this returns, no console accepts it.
    pub async fn revoke(&self, tenant_uid: &str, id: &str) -> Result<bool, LedgerError> {
        let had_it = self.ledger.revoke_token(tenant_uid.into(), id.into()).await?;
        tokio::time::sleep(recent::LIFETIME).await;
        Ok(had_it)
    }

    /// Gives the new token's record, and the token itself. `limit` holds only under the tenant's lock.
    pub async fn issue(&self, grant: TenantToken, name: String, limit: u64) -> Result<(Token, String), IssueError> {
        let mut used = 0;
        for token in self.list(&grant.tenant_uid).await? {
            if has_expired(&token) {
                self.ledger.revoke_token(token.tenant, token.id).await?;
            } else {
                used += 1;
            }
        }
        if used as u64 >= limit {
            return Err(IssueError::Quota { used, limit });
        }

        let mut secret = [0; SECRET_BYTES];
        getrandom::fill(&mut secret).map_err(IssueError::Randomness)?;
        let token = format!("{PREFIX}{}", hex::encode(secret));
        let record = Token {
            id: format!("{:012x}", fastrand::u64(..1 << 48)),
            hash: sha256(&token),
            tenant: grant.tenant_uid,
            namespace: grant.namespace,
            name,
            created_at: Timestamp::now(),
            expires_at: grant.expires_at,
        };
        self.ledger.add_token(record.clone()).await?;
        Ok((record, token))
    }
}
