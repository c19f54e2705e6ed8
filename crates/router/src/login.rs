//! Fission's login: one account, whose short-lived tokens open the router's ports.

use std::time::Duration;

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::header::{AUTHORIZATION, CACHE_CONTROL};
use http::{HeaderMap, StatusCode};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, get_current_timestamp};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use subtle::ConstantTimeEq;

use crate::{HttpError, read_body};

const MAX_LOGIN_BYTES: u64 = 4096;
/// A token must be good at once on a replica whose clock is behind.
const CLOCK_SKEW_SECONDS: u64 = 5;

pub struct Login {
    pub path: String,
    pub username: String,
    pub password: String,
    pub signing_key: String,
    pub issuer: String,
    pub lifetime: Duration,
}

#[derive(Deserialize)]
struct Credentials {
    #[serde(default, alias = "Username")]
    username: String,
    #[serde(default, alias = "Password")]
    password: String,
}

fn unauthorized(why: &str) -> HttpError {
    HttpError::new(StatusCode::UNAUTHORIZED, format_args!("unauthorized: {why}"))
}

impl Login {
    pub(crate) async fn issue(&self, request: Request) -> Result<Response, HttpError> {
        let body = read_body(request.into_body(), MAX_LOGIN_BYTES).await?;
        let given: Credentials = serde_json::from_slice(&body)
            .map_err(|_| HttpError::bad_request("the body must be JSON with a username and a password"))?;
        let same = |given: &str, own: &str| given.as_bytes().ct_eq(own.as_bytes());
        if !bool::from(same(&given.username, &self.username) & same(&given.password, &self.password)) {
            return Err(unauthorized("invalid username or password"));
        }
        let now = get_current_timestamp();
        let (from, until) = (now.saturating_sub(CLOCK_SKEW_SECONDS), now.saturating_add(self.lifetime.as_secs()));
        let (claims, key) = (json!({ "iss": self.issuer, "nbf": from, "exp": until }), self.signing_key.as_bytes());
        let token = EncodingKey::from_secret(key)
            .and_then(|key| jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &key))
            .map_err(|error| HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
        let answer = Json(json!({ "accesstoken": token, "tokentype": "Bearer" }));
        Ok((StatusCode::CREATED, [(CACHE_CONTROL, "no-store")], answer).into_response())
    }

    /// Takes the token out of the request: it opens every tenant's routes, so no function may see it.
    pub(crate) fn admit(&self, headers: &mut HeaderMap) -> Result<(), HttpError> {
        let header = headers.remove(AUTHORIZATION);
        let token = header.as_ref().and_then(|header| header.as_bytes().strip_prefix(b"Bearer ")).unwrap_or_default();
        let mut rules = Validation::new(Algorithm::HS256);
        (rules.leeway, rules.validate_nbf, rules.validate_aud) = (0, true, false);
        let key = DecodingKey::from_secret(self.signing_key.as_bytes());
        key.and_then(|key| jsonwebtoken::decode::<IgnoredAny>(token, &key, &rules)).map(drop).map_err(|error| {
            unauthorized(match error.kind() {
                ErrorKind::ExpiredSignature | ErrorKind::ImmatureSignature => {
                    "token is either expired or not active yet"
                }
                ErrorKind::InvalidSignature => "signature is invalid",
                _ => "malformed token",
            })
        })
    }
}
