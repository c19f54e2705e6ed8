//! Fission's login: one account, whose short-lived tokens open the router's ports.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{AUTHORIZATION, CACHE_CONTROL};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, get_current_timestamp};
use meitner_api::ErrorCode;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use subtle::ConstantTimeEq;

use crate::{Attempts, HttpError, Peer, read_body};

const MAX_LOGIN_BYTES: u64 = 4096;
/// A token must be good at once on a replica whose clock is behind.
const CLOCK_SKEW_SECONDS: u64 = 5;
const GUESSES_PER_SECOND: u32 = 2;
const GUESSES_AT_ONCE: u32 = 10;
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A password of this length is taken to be beyond guessing, so the right one never waits.
const STRONG_PASSWORD_BYTES: usize = 24;

pub struct Login {
    pub path: String,
    pub username: String,
    pub password: String,
    pub signing_key: String,
    pub issuer: String,
    pub lifetime: Duration,
}

/// A login, with the wrong attempts at it.
pub(crate) struct Authenticator {
    pub login: Login,
    passwords: Attempts,
    tokens: Attempts,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Credentials {
    #[serde(default, alias = "Username")]
    username: String,
    #[serde(default, alias = "Password")]
    password: String,
}

fn unauthorized(why: &str) -> HttpError {
    HttpError::new(ErrorCode::Unauthenticated, format_args!("unauthorized: {why}"))
}

impl Authenticator {
    pub fn new(login: Login) -> Self {
        Self { login, passwords: Attempts::new(GUESSES_PER_SECOND, GUESSES_AT_ONCE), tokens: Attempts::at_tokens() }
    }

    pub async fn issue(&self, request: Request) -> Result<Response, HttpError> {
        let peer = request.extensions().get().copied();
        let body = read_body(request.into_body(), MAX_LOGIN_BYTES).await?;
        let given: Credentials = serde_json::from_slice(&body).map_err(|_| {
            HttpError::bad_request("the body must be JSON with a username and a password, and no other field")
        })?;
        self.check(peer, self.login.accepts(&given)).await?;
        self.login.token()
    }

    /// A guess must learn nothing before its turn, or the limit would not slow guessing down.
    async fn check(&self, peer: Option<Peer>, is_right: bool) -> Result<(), HttpError> {
        let wrong = || unauthorized("invalid username or password");
        if self.login.password.len() >= STRONG_PASSWORD_BYTES {
            return if is_right { Ok(()) } else { Err(self.passwords.count(peer, wrong())) };
        }
        let wait = self.passwords.book(peer, Instant::now(), LONGEST_WAIT);
        let wait = wait.ok_or_else(|| Attempts::too_many("this password was not checked; try again"))?;
        tokio::time::sleep(wait).await;
        if is_right {
            self.passwords.refund(peer);
            return Ok(());
        }
        Err(if wait.is_zero() { wrong() } else { Attempts::too_many(wrong()) })
    }

    /// Takes the token out of the request: it opens every tenant's routes, so no function may see it.
    pub fn admit(&self, request: &mut Request) -> Result<(), HttpError> {
        let Some(header) = request.headers_mut().remove(AUTHORIZATION) else { return self.login.verify(b"") };
        let verdict = self.login.verify(header.as_bytes().strip_prefix(b"Bearer ").unwrap_or_default());
        verdict.map_err(|error| self.tokens.count(request.extensions().get().copied(), error))
    }
}

impl Login {
    fn accepts(&self, given: &Credentials) -> bool {
        let same = |given: &str, own: &str| given.as_bytes().ct_eq(own.as_bytes());
        (same(&given.username, &self.username) & same(&given.password, &self.password)).into()
    }

    fn token(&self) -> Result<Response, HttpError> {
        let now = get_current_timestamp();
        let claims = json!({
            "iss": self.issuer,
            "nbf": now.saturating_sub(CLOCK_SKEW_SECONDS),
            "exp": now.saturating_add(self.lifetime.as_secs()),
        });
        let token = EncodingKey::from_secret(self.signing_key.as_bytes())
            .and_then(|key| jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &key))
            .map_err(|error| HttpError::new(ErrorCode::Internal, error))?;
        let answer = Json(json!({ "accesstoken": token, "tokentype": "Bearer" }));
        Ok((StatusCode::CREATED, [(CACHE_CONTROL, "no-store")], answer).into_response())
    }

    fn verify(&self, token: &[u8]) -> Result<(), HttpError> {
        let mut rules = Validation::new(Algorithm::HS256);
        rules.leeway = 0;
        rules.validate_nbf = true;
        rules.validate_aud = false;
        let key = DecodingKey::from_secret(self.signing_key.as_bytes());
        let Err(error) = key.and_then(|key| jsonwebtoken::decode::<IgnoredAny>(token, &key, &rules)) else {
            return Ok(());
        };
        Err(unauthorized(match error.kind() {
            ErrorKind::ExpiredSignature | ErrorKind::ImmatureSignature => "token is either expired or not active yet",
            ErrorKind::InvalidSignature => "signature is invalid",
            _ => "malformed token",
        }))
    }
}
