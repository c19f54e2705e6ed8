use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Map, Value};

/// A JWT that nobody has checked yet.
pub struct Jwt<'a> {
    pub text: &'a str,
    claims: Map<String, Value>,
}

fn object(part: &str) -> Option<Map<String, Value>> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok()?).ok()
}

impl<'a> Jwt<'a> {
    /// Three base64url parts, the first a JSON object. `first.last@example.com` is not one.
    pub fn recognise(text: &'a str) -> Option<Self> {
        let (header, rest) = text.split_once('.')?;
        let (claims, signature) = rest.split_once('.')?;
        if signature.contains('.') {
            return None;
        }
        let is_base64 = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=.".contains(&byte));
        (is_base64 && object(header).is_some()).then(|| Self { text, claims: object(claims).unwrap_or_default() })
    }

    pub fn claim(&self, name: &str) -> Option<&str> {
        self.claims.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    /// Some providers number their users.
    pub fn subject(&self) -> Option<String> {
        self.claim("sub").map(String::from).or_else(|| Some(self.claims.get("sub")?.as_i64()?.to_string()))
    }

    pub fn has_expired(&self) -> bool {
        let now = jiff::Timestamp::now().as_second() as f64;
        self.claims.get("exp").and_then(Value::as_f64).is_some_and(|expiry| expiry <= now)
    }
}
