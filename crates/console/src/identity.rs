//! Who a token says that the caller is. It alone decides the namespace.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::header::AUTHORIZATION;
use http::{HeaderMap, StatusCode};
use meitner_router::HttpError;
use sha2::{Digest, Sha256};

use crate::{Result, Settings};

const TOKEN_HEADER: &str = "x-auth-token";
pub const DEMO_REALM: &str = "demo:";
const MIN_DEMO_CHARACTERS: usize = 6;
const MAX_TOKEN_BYTES: usize = 16 * 1024;

pub struct Identity {
    pub namespace: String,
    /// `<realm>:<SHA-256 of the subject>`.
    pub owner: String,
}

pub fn refused(why: impl ToString) -> HttpError {
    HttpError::new(StatusCode::UNAUTHORIZED, why)
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = str::from_utf8(headers.get(AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

impl Identity {
    /// An `Authorization` that is used to sign in is taken out, so that no function sees it.
    pub fn from_headers(settings: &Settings, headers: &mut HeaderMap) -> Result<Self> {
        if let Some(token) = headers.get(TOKEN_HEADER) {
            let token = str::from_utf8(token.as_bytes()).map_err(|_| refused("the token is not UTF-8 text"))?;
            let identity = Self::from_token(settings, token);
            // Some clients send it both ways.
            if bearer(headers).is_some_and(|other| other.trim() == token) {
                headers.remove(AUTHORIZATION);
            }
            return identity;
        }
        let token = bearer(headers).ok_or_else(|| refused("send a token in X-Auth-Token or Authorization: Bearer"))?;
        let identity = Self::from_token(settings, token);
        headers.remove(AUTHORIZATION);
        identity
    }

    pub fn from_token(settings: &Settings, token: &str) -> Result<Self> {
        let token = token.trim();
        if token.len() > MAX_TOKEN_BYTES {
            return Err(refused(format!("the token is longer than {} KiB", MAX_TOKEN_BYTES / 1024)));
        } else if is_jwt(token) {
            return Err(refused("the token is a JWT, and this server has no provider to check one"));
        } else if settings.demo_tenants.is_none() {
            return Err(refused("the token is not known; demo tokens need a server started with --demo-tokens"));
        } else if token.chars().count() < MIN_DEMO_CHARACTERS {
            return Err(refused(format!("a demo token must have at least {MIN_DEMO_CHARACTERS} characters")));
        }
        let hash = hex::encode(Sha256::digest(token));
        Ok(Self { namespace: meitner_tenancy::console_namespace(&hash), owner: [DEMO_REALM, &hash].concat() })
    }
}

/// Three base64url parts, the first a JSON object. `first.last@example.com` is not one.
fn is_jwt(token: &str) -> bool {
    let is_header = |part: &str| {
        let json = BASE64_URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).unwrap_or_default();
        serde_json::from_slice::<serde_json::Map<_, _>>(&json).is_ok()
    };
    token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=.".contains(&byte))
        && token.split('.').count() == 3
        && token.split('.').next().is_some_and(is_header)
}
