//! Who a token says that the caller is. It alone decides the namespace.

mod jwt;
mod oidc;
mod providers;
mod recent;
mod settings;
mod tokens;
mod wrong;

use http::HeaderMap;
use http::header::AUTHORIZATION;
use jiff::Timestamp;
use jwt::Jwt;
use meitner_api::ErrorCode;
use meitner_resources::rules;
use meitner_router::Peer;
pub use providers::{Choice, Providers};
pub use recent::RecentTokens;
pub use settings::ProviderSettings;
use sha2::{Digest, Sha256};
use wrong::Checker;
pub use wrong::WrongTokens;

use crate::{ApiError, Platform, Result};

const TOKEN_HEADER: &str = "x-auth-token";
pub const DEMO_REALM: &str = "demo:";
const MIN_DEMO_CHARACTERS: usize = 6;
const MAX_TOKEN_BYTES: usize = 16 * 1024;

#[derive(Clone)]
pub struct Identity {
    /// Unless a demo tenant had it first: see [`Platform::home_of`].
    pub namespace: String,
    pub email: String,
    /// `None` where it is not known, or is itself the credential.
    pub subject: Option<String>,
    pub proof: Proof,
    pub deadline: Deadline,
}

/// When the caller's API token expires. No token that it makes lasts longer.
#[derive(Clone, Copy, Default)]
pub struct Deadline(pub Option<Timestamp>);

/// What must match the namespace.
#[derive(Clone)]
pub enum Proof {
    /// `<realm>:<SHA-256 of the subject>`.
    Owner(String),
    /// The UID of the namespace that an API token was issued for.
    Tenant(String),
}

pub fn refused(why: impl ToString) -> ApiError {
    ApiError::new(ErrorCode::Unauthenticated, why)
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = str::from_utf8(headers.get(AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

pub fn check_realm(realm: &str) -> Result<(), String> {
    rules::label("realm", realm).map_err(|invalid| invalid.to_string())?;
    if DEMO_REALM.strip_suffix(':') == Some(realm) {
        Err("realm must not be that of demo tokens".into())
    } else {
        Ok(())
    }
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

pub fn namespace_of_subject(subject: &str) -> String {
    meitner_tenancy::console_namespace(&sha256(subject))
}

/// What is hashed is not UTF-8, so no demo token spells it.
pub fn second_namespace(subject_hash: &str) -> String {
    let hash = Sha256::new().chain_update([0xFF]).chain_update(subject_hash).finalize();
    meitner_tenancy::console_namespace(&hex::encode(hash))
}

impl Identity {
    pub fn of_subject(realm: &str, subject: &str) -> Self {
        let hash = sha256(subject);
        let namespace = meitner_tenancy::console_namespace(&hash);
        Self {
            namespace,
            email: String::new(),
            subject: Some(subject.into()),
            proof: Proof::Owner(format!("{realm}:{hash}")),
            deadline: Deadline::default(),
        }
    }
}

impl Platform {
    /// Checks a token once more, for a request that it has opened.
    pub(crate) async fn identify(&self, headers: &mut HeaderMap) -> Result<Identity> {
        self.identify_from(headers, None).await
    }

    /// An `Authorization` that is used to sign in is taken out, so that no function sees it.
    pub(crate) async fn identify_from(&self, headers: &mut HeaderMap, peer: Option<Peer>) -> Result<Identity> {
        let token = match headers.get(TOKEN_HEADER) {
            Some(token) => str::from_utf8(token.as_bytes()).map_err(|_| refused("the token is not UTF-8 text"))?,
            None => bearer(headers).ok_or_else(|| refused("send a token in X-Auth-Token or Authorization: Bearer"))?,
        };
        let identity = self.identify_token(token, Choice::default(), peer).await;
        // Some clients send it both ways.
        if bearer(headers).is_some_and(|other| other.trim() == token.trim()) {
            headers.remove(AUTHORIZATION);
        }
        identity
    }

    pub(crate) async fn identify_token(
        &self,
        token: &str,
        provider: Choice<'_>,
        peer: Option<Peer>,
    ) -> Result<Identity> {
        let identity = self.check_token(token.trim(), provider, peer).await;
        identity.map_err(|error| self.limits.wrong_tokens.of_tenants.count(peer, error.into()).into())
    }

    async fn identify_jwt(&self, jwt: &Jwt<'_>, provider: Choice<'_>, peer: Option<Peer>) -> Result<Identity> {
        let wrong_tokens = &self.limits.wrong_tokens;
        let _turn = match wrong_tokens.of_tenants.is_over(peer) && !self.providers.have_accepted(jwt) {
            true => wrong_tokens.turn(peer, Checker::Providers).await?,
            false => None,
        };
        self.providers.identify(jwt, provider).await
    }

    async fn check_token(&self, token: &str, provider: Choice<'_>, peer: Option<Peer>) -> Result<Identity> {
        if token.len() > MAX_TOKEN_BYTES {
            Err(refused(format!("the token is longer than {} KiB", MAX_TOKEN_BYTES / 1024)))
        } else if let Some(jwt) = Jwt::recognise(token) {
            // Boxed, to keep the future of every call small.
            Box::pin(self.identify_jwt(&jwt, provider, peer)).await
        } else if tokens::is_api_token(token) {
            self.identify_api_token(token, peer).await
        } else if self.settings.demo_tenants.is_none() {
            Err(refused("the token is not known; demo tokens need a server started with --demo-tokens"))
        } else if token.chars().count() < MIN_DEMO_CHARACTERS {
            Err(refused(format!("a demo token must have at least {MIN_DEMO_CHARACTERS} characters")))
        } else {
            Ok(Identity {
                email: token.into(),
                subject: None,
                ..Identity::of_subject(DEMO_REALM.trim_end_matches(':'), token)
            })
        }
    }
}
