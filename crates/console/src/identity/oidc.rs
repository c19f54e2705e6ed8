//! An OpenID Connect issuer's signing keys. They are fetched again when they are old, or a token names a new one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk, PublicKeyUse};
use jsonwebtoken::{DecodingKey, Validation};
use parking_lot::Mutex;
use reqwest::Client;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::providers::{Denial, away};

/// Anyone can name a key that does not exist, and so cause a fetch.
const BETWEEN_FETCHES: Duration = Duration::from_secs(1);
/// How long the keys are used while the issuer is away.
const OUTAGE_GRACE: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Keys {
    known: Mutex<Option<Arc<KeySet>>>,
    /// When the last fetch began, and why it failed. Held during a fetch.
    attempt: tokio::sync::Mutex<Option<(Instant, Option<String>)>>,
}

struct KeySet {
    /// Each with its id.
    keys: Vec<(Option<String>, DecodingKey)>,
    fetched_at: Instant,
}

impl KeySet {
    fn named(&self, id: &Option<String>) -> impl Iterator<Item = &DecodingKey> {
        self.keys.iter().filter(move |(own, _)| id.is_none() || own == id).map(|(_, key)| key)
    }
}

impl Keys {
    pub async fn verify(
        &self,
        client: &Client,
        token: &str,
        [issuer, audience]: [&str; 2],
        max_age: Duration,
    ) -> Result<(), Denial> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| Denial::Refused("it is not signed".into()))?;
        let within = |age| {
            self.known
                .lock()
                .clone()
                .filter(|set| set.fetched_at.elapsed() < age && set.named(&header.kid).next().is_some())
        };
        let set = match (within(max_age), within(OUTAGE_GRACE)) {
            (Some(fresh), _) => fresh,
            // Someone else is waiting for the issuer already.
            (_, Some(old)) if self.attempt.try_lock().is_err() => old,
            (_, old) => match (self.refresh(client, issuer).await, old) {
                (Ok(()), _) => within(OUTAGE_GRACE).ok_or(Denial::Refused("the issuer has no such key".into()))?,
                (Err(denial), old) => old.ok_or(denial)?,
            },
        };

        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[issuer]);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.validate_nbf = true;
        let mut why = "its signature is wrong".to_owned();
        for key in set.named(&header.kid) {
            match jsonwebtoken::decode::<IgnoredAny>(token, key, &validation).map_err(|error| error.into_kind()) {
                Ok(_) => return Ok(()),
                Err(ErrorKind::InvalidAudience) => why = "it is for another audience".into(),
                Err(ErrorKind::InvalidIssuer) => why = "it is from another issuer".into(),
                Err(ErrorKind::ImmatureSignature) => why = "it is not valid yet".into(),
                Err(ErrorKind::MissingRequiredClaim(claim)) => why = format!("it has no {claim}"),
                Err(_) => {}
            }
        }
        Err(Denial::Refused(why))
    }

    /// Returns when a fetch that began after this call has ended. Callers that come together share one.
    async fn refresh(&self, client: &Client, issuer: &str) -> Result<(), Denial> {
        let asked_at = Instant::now();
        let mut attempt = self.attempt.lock().await;
        if attempt.as_ref().is_none_or(|&(began, _)| began < asked_at) {
            if let Some((began, _)) = *attempt {
                tokio::time::sleep_until((began + BETWEEN_FETCHES).into()).await;
            }
            // On record before it begins, because the caller may leave.
            let (_, failure) = attempt.insert((Instant::now(), Some("the fetch was cut off".into())));
            *failure = match fetch(client, issuer).await {
                Ok(set) => self.known.lock().replace(set.into()).and(None),
                Err(Denial::Away(cause) | Denial::Refused(cause)) => Some(cause),
            };
        }
        attempt.clone().and_then(|(_, failure)| failure).map_or(Ok(()), |cause| Err(Denial::Away(cause)))
    }
}

async fn fetch(client: &Client, issuer: &str) -> Result<KeySet, Denial> {
    #[derive(Deserialize)]
    struct Discovery {
        issuer: String,
        jwks_uri: String,
    }
    #[derive(Deserialize)]
    struct Published {
        keys: Vec<serde_json::Value>,
    }

    let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let discovery: Discovery = document(client, &url).await?;
    if discovery.issuer != issuer {
        return Err(Denial::Away(format!("it calls itself {:?}, not {issuer:?}", discovery.issuer)));
    }
    let published: Published = document(client, &discovery.jwks_uri).await?;
    // One by one, so that a key of an unknown type spoils no other. A shared secret that is published is none.
    let keys = published.keys.into_iter().filter_map(|key| serde_json::from_value::<Jwk>(key).ok()).filter(|key| {
        !matches!(key.algorithm, AlgorithmParameters::OctetKey(_))
            && key.common.public_key_use.as_ref().is_none_or(|purpose| *purpose == PublicKeyUse::Signature)
    });
    let keys = keys.filter_map(|key| Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?)));
    Ok(KeySet { keys: keys.collect(), fetched_at: Instant::now() })
}

async fn document<T: DeserializeOwned>(client: &Client, url: &str) -> Result<T, Denial> {
    let mut response = client.get(url).send().await.and_then(|it| it.error_for_status()).map_err(away)?;
    let mut body = Vec::new();
    while let Some(piece) = response.chunk().await.map_err(away)?
        && body.len() < MAX_DOCUMENT_BYTES
    {
        body.extend_from_slice(&piece);
    }
    serde_json::from_slice(&body).map_err(|error| Denial::Away(format!("{url} is malformed: {error}")))
}
