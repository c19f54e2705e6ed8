//! API tokens: 256 random bits, of which the ledger keeps only the hash.

use std::time::Instant;

use jiff::Timestamp;
use meitner_ledger::Token;
use meitner_router::Peer;

use super::{Checker, Deadline, Identity, Proof, recent, refused, sha256};
use crate::{ApiError, Platform, Result, quota};

const PREFIX: &str = "mtn_";
const SECRET_BYTES: usize = 32;

/// A token that was cut off in copying counts too, or it would become a demo tenant.
pub fn is_api_token(token: &str) -> bool {
    token.strip_prefix(PREFIX).is_some_and(|rest| rest.len() >= 16 && rest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn has_expired(token: &Token) -> bool {
    token.expires_at.is_some_and(|time| time <= Timestamp::now())
}

impl Platform {
    pub(super) async fn identify_api_token(&self, token: &str, peer: Option<Peer>) -> Result<Identity> {
        match self.find_token(sha256(token), peer).await? {
            None => Err(refused("the API token is not known, or has been revoked")),
            Some(token) if has_expired(&token) => Err(refused("the API token has expired")),
            Some(Token { namespace, tenant, expires_at, .. }) => Ok(Identity {
                namespace,
                email: String::new(),
                subject: None,
                proof: Proof::Tenant(tenant),
                deadline: Deadline(expires_at),
            }),
        }
    }

    async fn find_token(&self, hash: String, peer: Option<Peer>) -> Result<Option<Token>> {
        let now = Instant::now();
        if let Some(token) = self.recent_tokens.get(&hash, now) {
            return Ok(Some(token));
        }
        let _turn = match self.recent_tokens.has_been_found(&hash) {
            true => None,
            false => Box::pin(self.limits.wrong_tokens.turn(peer, Checker::Ledger)).await?,
        };
        let found = self.ledger.token(hash.clone()).await.map_err(ApiError::unavailable)?;
        match &found {
            Some(token) => self.recent_tokens.keep(token.clone(), now),
            None => self.recent_tokens.forget(&hash),
        }
        Ok(found)
    }

    /// Says whether the tenant had it. When this returns, no console accepts it.
    pub(crate) async fn revoke_token(&self, tenant_uid: &str, id: &str) -> Result<bool> {
        let had_it = self.ledger.revoke_token(tenant_uid.into(), id.into()).await.map_err(ApiError::unavailable)?;
        tokio::time::sleep(recent::LIFETIME).await;
        Ok(had_it)
    }

    /// Gives its record, and the token itself.
    pub(crate) async fn issue_token(
        &self,
        namespace: &str,
        tenant_uid: &str,
        name: String,
        expires_at: Option<Timestamp>,
    ) -> Result<(Token, String)> {
        let _alone = self.locks.tenant(namespace).await?;
        let tokens = self.ledger.tokens(tenant_uid.into()).await.map_err(ApiError::unavailable)?;
        let (expired, live): (Vec<_>, Vec<_>) = tokens.into_iter().partition(has_expired);
        for Token { tenant, id, .. } in expired {
            self.ledger.revoke_token(tenant, id).await.map_err(ApiError::unavailable)?;
        }
        quota::one_more("tokens", live.len(), self.quota(namespace).tokens)?;

        let mut secret = [0; SECRET_BYTES];
        getrandom::fill(&mut secret).map_err(ApiError::unavailable)?;
        let (token, created_at) = (format!("{PREFIX}{}", hex::encode(secret)), Timestamp::now());
        let record = Token {
            id: format!("{:012x}", fastrand::u64(..1 << 48)),
            hash: sha256(&token),
            tenant: tenant_uid.into(),
            namespace: namespace.into(),
            name,
            created_at,
            expires_at,
        };
        self.ledger.add_token(record.clone()).await.map_err(ApiError::unavailable)?;
        Ok((record, token))
    }
}
