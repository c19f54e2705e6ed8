//! Who is calling: a token becomes a [`Principal`].
//!
//! It must not know which tenant a user acts in, which is for `meitner-membership` to say, nor what a principal may do.

mod error;
mod jwt;
mod oidc;
mod principal;
mod providers;
mod recent;
mod settings;
mod throttle;
mod tokens;

use std::sync::Arc;

pub use error::{IdentityError, Refusal};
use http::HeaderMap;
use http::header::AUTHORIZATION;
use jwt::Jwt;
use meitner_ledger::Ledger;
use meitner_router::Peer;
pub use principal::{Principal, RealmError, TenantToken, User, check_realm, is_demo_user};
pub use providers::{ProviderChoice, Providers};
pub use settings::{ProviderSettings, SettingsError};
use sha2::{Digest, Sha256};
use throttle::{Checker, Throttle};
pub use tokens::{ApiTokens, IssueError};

const TOKEN_HEADER: &str = "x-auth-token";
const MIN_DEMO_CHARACTERS: usize = 6;
const MAX_TOKEN_BYTES: usize = 16 * 1024;

type Result<T, E = IdentityError> = std::result::Result<T, E>;

pub struct Authenticator {
    pub api_tokens: ApiTokens,
    providers: Providers,
    accepts_demo_tokens: bool,
    throttle: Throttle,
}

impl Authenticator {
    pub fn new(ledger: Arc<Ledger>, providers: Providers, accepts_demo_tokens: bool) -> Self {
        Self { api_tokens: ApiTokens::new(ledger), providers, accepts_demo_tokens, throttle: Throttle::default() }
    }

    /// An `Authorization` that is used to sign in is taken out, so that no function sees it.
    pub async fn identify_request(&self, headers: &mut HeaderMap, peer: Option<Peer>) -> Result<Principal> {
        let token = match headers.get(TOKEN_HEADER) {
            Some(token) => str::from_utf8(token.as_bytes()).map_err(|_| Refusal::NotText)?,
            None => bearer(headers).ok_or(Refusal::NoToken)?,
        };
        let principal = self.identify(token, ProviderChoice::default(), peer).await;
        // Some clients send it both ways.
        if bearer(headers).is_some_and(|other| other.trim() == token.trim()) {
            headers.remove(AUTHORIZATION);
        }
        principal
    }

    /// A refusal counts against the peer's address.
    pub async fn identify(&self, token: &str, choice: ProviderChoice<'_>, peer: Option<Peer>) -> Result<Principal> {
        match self.check(token.trim(), choice, peer).await {
            Err(IdentityError::Refused(refusal)) => Err(self.throttle.count(peer, refusal)),
            outcome => outcome,
        }
    }

    async fn check(&self, token: &str, choice: ProviderChoice<'_>, peer: Option<Peer>) -> Result<Principal> {
        if token.len() > MAX_TOKEN_BYTES {
            return Err(Refusal::TooLong.into());
        }
        if let Some(jwt) = Jwt::recognise(token) {
            // Boxed, to keep the future of every call small.
            return Box::pin(self.check_jwt(&jwt, choice, peer)).await.map(Principal::User);
        }
        if tokens::is_api_token(token) {
            return self.api_tokens.check(token, &self.throttle, peer).await.map(Principal::ApiToken);
        }
        if !self.accepts_demo_tokens {
            return Err(Refusal::Unknown.into());
        }
        if token.chars().count() < MIN_DEMO_CHARACTERS {
            return Err(Refusal::DemoTokenTooShort.into());
        }
        Ok(Principal::User(User::of_demo_token(token)))
    }

    async fn check_jwt(&self, jwt: &Jwt<'_>, choice: ProviderChoice<'_>, peer: Option<Peer>) -> Result<User> {
        let is_throttled = self.throttle.applies_to(peer) && !self.providers.have_accepted(jwt);
        let _permit = if is_throttled { self.throttle.permit(peer, Checker::Providers).await? } else { None };
        self.providers.identify(jwt, choice).await
    }
}

/// The token in `Authorization: Bearer`.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let value = str::from_utf8(headers.get(AUTHORIZATION)?.as_bytes()).ok()?;
    let (scheme, token) = value.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
