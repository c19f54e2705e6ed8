//! The providers that vouch for JWTs, and what they have said lately.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use http::StatusCode;
use parking_lot::Mutex;
use reqwest::{Certificate, Client, Url, redirect};
use tokio::sync::Semaphore;

use super::jwt::Jwt;
use super::oidc::Keys;
use super::settings::{Method, ProviderSettings};
use super::{Identity, refused, sha256};
use crate::{ApiError, Result};

const TIMEOUT: Duration = Duration::from_secs(5);
/// How long a token that was good stays good while its provider is away, unless it expires first.
const OUTAGE_GRACE: Duration = Duration::from_secs(15 * 60);
/// Meanwhile the provider is asked about it this often, so that few requests wait for the timeout.
const OUTAGE_RETRY: Duration = Duration::from_secs(10);
/// Anyone can send a token, and so make the platform ask.
const QUESTIONS_AT_ONCE: usize = 32;
const MAX_REMEMBERED: usize = 10_000;

/// The first is the default.
pub struct Providers(Vec<Provider>);

struct Provider {
    settings: ProviderSettings,
    client: Client,
    keys: Keys,
    questions: Semaphore,
    /// By the token's hash.
    accepted: Mutex<HashMap<String, Acceptance>>,
}

#[derive(Clone, Copy)]
struct Acceptance {
    given_at: Instant,
    ask_again_at: Instant,
}

/// Names of providers to ask besides the usual one: one whatever a JWT's issuer, and one if none has that issuer.
#[derive(Clone, Copy, Default)]
pub struct Choice<'a> {
    pub named: Option<&'a str>,
    pub default: Option<&'a str>,
}

pub enum Denial {
    Refused(String),
    /// With the cause, which is for the operator.
    Away(String),
}

impl Providers {
    /// `certificates` are trusted besides the system's.
    pub fn new(settings: Vec<ProviderSettings>, certificates: &str) -> reqwest::Result<Self> {
        for ProviderSettings { name, .. } in settings.iter().skip(1).filter(|it| it.issuer.is_none()) {
            tracing::warn!("provider {name} can sign nobody in: it is not the first, and has no issuer");
        }
        let provider = |settings| {
            let client = Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none());
            let client = client.tls_certs_merge(Certificate::from_pem_bundle(certificates.as_bytes())?).build()?;
            let questions = Semaphore::new(QUESTIONS_AT_ONCE);
            Ok(Provider { settings, client, keys: Keys::default(), questions, accepted: Mutex::default() })
        };
        settings.into_iter().map(provider).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn have_accepted(&self, jwt: &Jwt<'_>) -> bool {
        let hash = sha256(jwt.text);
        self.0.iter().any(|provider| provider.accepted.lock().contains_key(&hash))
    }

    pub(super) async fn identify(&self, jwt: &Jwt<'_>, choice: Choice<'_>) -> Result<Identity> {
        let by_name = |name| self.0.iter().find(|provider| Some(provider.settings.name.as_str()) == name);
        let by_issuer = |issuer| self.0.iter().find(|provider| provider.settings.issuer.as_deref() == Some(issuer));
        let issuers = jwt.claim("iss").and_then(by_issuer);
        let usual = issuers.or(self.0.first());
        let usual = usual.ok_or_else(|| refused("the token is a JWT, and this server has no provider to check one"))?;
        let chosen = by_name(choice.named).or(issuers).or(by_name(choice.default)).unwrap_or(usual);
        let identity = chosen.identify(jwt).await?;
        if std::ptr::eq(chosen, usual) {
            return Ok(identity);
        }
        // No other route can choose, so a sign-in is worth nothing without the word of the provider that they ask.
        usual.identify(jwt).await.map_err(|error| {
            let name = &chosen.settings.name;
            ApiError::new(
                error.code(),
                format!("provider {name} accepts the JWT, but its iss sends other requests elsewhere: {error}"),
            )
        })
    }
}

impl Provider {
    async fn identify(&self, jwt: &Jwt<'_>) -> Result<Identity> {
        let subject = jwt.subject().ok_or_else(|| refused("the JWT has no sub"))?;
        if jwt.has_expired() {
            return Err(refused("the JWT has expired"));
        }
        let ProviderSettings { name, realm, .. } = &self.settings;
        self.accept(jwt).await.map_err(|denial| match denial {
            Denial::Refused(why) => refused(format!("provider {name} does not accept the JWT: {why}")),
            Denial::Away(_) => {
                ApiError::unavailable(format!("provider {name} cannot be asked about the JWT; try again"))
            }
        })?;
        Ok(Identity { email: jwt.claim("email").unwrap_or_default().into(), ..Identity::of_subject(realm, &subject) })
    }

    async fn accept(&self, jwt: &Jwt<'_>) -> Result<(), Denial> {
        let hash = sha256(jwt.text);
        let before = self.accepted.lock().get(&hash).copied();
        if before.is_some_and(|before| Instant::now() < before.ask_again_at) {
            return Ok(());
        }
        let verdict = match &self.settings.method {
            Method::Oidc { issuer, audience } => {
                self.keys.verify(&self.client, jwt.text, [issuer, audience], self.settings.cache).await
            }
            Method::Verify(url) => self.ask(url, jwt.text).await,
        };
        let (mut accepted, now) = (self.accepted.lock(), Instant::now());
        let acceptance = match (verdict, before) {
            (Ok(()), _) => Acceptance { given_at: now, ask_again_at: now + self.settings.cache },
            (Err(Denial::Away(_)), Some(before)) if now - before.given_at < OUTAGE_GRACE => {
                Acceptance { ask_again_at: now + OUTAGE_RETRY.min(self.settings.cache), ..before }
            }
            (Err(denial), _) => {
                accepted.remove(&hash);
                if let Denial::Away(cause) = &denial {
                    tracing::warn!("cannot ask provider {}: {cause}", self.settings.name);
                }
                return Err(denial);
            }
        };
        if accepted.len() >= MAX_REMEMBERED {
            accepted.retain(|_, _| fastrand::bool());
        }
        accepted.insert(hash, acceptance);
        Ok(())
    }

    async fn ask(&self, url: &Url, token: &str) -> Result<(), Denial> {
        let turn = tokio::time::timeout(TIMEOUT, self.questions.acquire()).await;
        let _turn = turn.map_err(|_| Denial::Away("too many tokens are being checked".into()))?;
        match self.client.get(url.clone()).bearer_auth(token).send().await.map_err(away)?.status() {
            StatusCode::OK => Ok(()),
            status if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                Err(Denial::Away(format!("it answers {status}")))
            }
            status => Err(Denial::Refused(format!("it answers {status}"))),
        }
    }
}

pub fn away(error: reqwest::Error) -> Denial {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Denial::Away(Vec::from_iter(causes.map(ToString::to_string)).join(": "))
}
