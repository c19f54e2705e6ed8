//! Providers of JWTs on one local server. The shared platform knows them all.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard};

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use super::mock::{self, Asked};

/// Each with whether it speaks OpenID Connect, its realm and its cache. A test that changes one has it to itself.
const ALL: [(&str, bool, &str, &str); 5] = [
    ("dev", false, "staff", "1h"),
    ("prod", true, "staff", "1h"),
    ("test", false, "guests", "1h"),
    ("rotating", true, "rotating", "100ms"),
    ("fickle", false, "fickle", "100ms"),
];

pub struct Providers {
    address: SocketAddr,
    states: BTreeMap<&'static str, Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub is_down: bool,
    /// What an issuer publishes.
    pub keys: Vec<Key>,
    /// What a verification URL answers 200 to.
    pub tokens: Vec<String>,
    /// The token of each request, or else its path.
    pub asked: Vec<String>,
}

#[derive(Clone)]
pub struct Key {
    pub header: Header,
    pub secret: EncodingKey,
}

impl Key {
    pub fn new(algorithm: Algorithm) -> Self {
        let (command, read): (_, fn(&[u8]) -> _) = match algorithm {
            Algorithm::RS256 => ("genrsa 2048 | openssl rsa -traditional", EncodingKey::from_rsa_der),
            _ => ("ecparam -name prime256v1 -genkey | openssl pkcs8 -topk8 -nocrypt", EncodingKey::from_ec_der),
        };
        let made = Command::new("sh").args(["-c", &format!("openssl {command} -outform DER")]).output().unwrap();
        let header = Header { kid: Some(format!("{:x}", fastrand::u64(..))), ..Header::new(algorithm) };
        Self { header, secret: read(&made.stdout) }
    }

    pub fn sign(&self, claims: &Value) -> String {
        jsonwebtoken::encode(&self.header, claims, &self.secret).unwrap()
    }

    fn public(&self) -> Value {
        let mut key = Jwk::from_encoding_key(&self.secret, self.header.alg).unwrap();
        key.common.key_id = self.header.kid.clone();
        json!(key)
    }
}

pub fn shared() -> &'static Providers {
    static SHARED: LazyLock<Providers> = LazyLock::new(|| Providers {
        address: mock::serve(super::cluster::own_address(), |asked| {
            let (status, body) = shared().answer(asked);
            (status, "application/json", body.to_string().into())
        }),
        states: ALL.map(|(name, ..)| (name, Mutex::default())).into(),
    });
    &SHARED
}

impl Providers {
    pub fn settings(&self) -> Vec<BTreeMap<&'static str, String>> {
        let settings = ALL.map(|(name, is_oidc, realm, cache)| {
            let method =
                if is_oidc { ("audience", "meitner".into()) } else { ("verify", self.issuer(name) + "/verify") };
            [
                ("name", name.into()),
                ("issuer", self.issuer(name)),
                ("realm", realm.into()),
                ("cache", cache.into()),
                method,
            ]
            .into()
        });
        settings.into()
    }

    pub fn state(&self, name: &str) -> MutexGuard<'_, State> {
        self.states[name].lock().unwrap()
    }

    pub fn issuer(&self, name: &str) -> String {
        format!("http://{}/{name}", self.address)
    }

    /// Those of a token that is good for an hour.
    pub fn claims(&self, name: &str, subject: &str) -> Value {
        let (expiry, id) = (jiff::Timestamp::now().as_second() + 3600, fastrand::u32(..));
        json!({ "iss": self.issuer(name), "aud": "meitner", "sub": subject, "email": "ada@example.com", "exp": expiry, "jti": id })
    }

    /// A token that this provider accepts.
    pub fn vouch(&self, name: &str, claims: &Value) -> String {
        let mut state = self.state(name);
        if state.keys.is_empty() {
            state.keys.push(Key::new(if name == "prod" { Algorithm::RS256 } else { Algorithm::ES256 }));
        }
        let token = state.keys.last().unwrap().sign(claims);
        state.tokens.push(token.clone());
        token
    }

    pub fn token(&self, name: &str, subject: &str) -> String {
        self.vouch(name, &self.claims(name, subject))
    }

    fn answer(&self, Asked { path, headers, .. }: Asked) -> (u16, Value) {
        let (name, path) = path[1..].split_once('/').unwrap();
        let (mut state, token) = (self.state(name), headers.get("authorization").map(|it| it.replace("Bearer ", "")));
        state.asked.push(token.clone().unwrap_or(path.into()));
        match path {
            _ if state.is_down => (503, Value::Null),
            ".well-known/openid-configuration" => {
                (200, json!({ "issuer": self.issuer(name), "jwks_uri": self.issuer(name) + "/keys" }))
            }
            "keys" => {
                let unknown = json!({ "kty": "FUTURE", "kid": "future" });
                (200, json!({ "keys": Vec::from_iter(state.keys.iter().map(Key::public).chain([unknown])) }))
            }
            _ => (if token.is_some_and(|token| state.tokens.contains(&token)) { 200 } else { 401 }, Value::Null),
        }
    }
}
