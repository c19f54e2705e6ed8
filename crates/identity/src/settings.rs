use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;
use url::Url;

use crate::{RealmError, check_realm};

const DEFAULT_CACHE: Duration = Duration::from_secs(60);

/// One provider of JWTs, written as `name=prod,issuer=https://id.example.com,audience=meitner`.
#[derive(Clone, Debug)]
pub struct ProviderSettings {
    pub(crate) name: String,
    /// Providers in one realm share their users.
    pub(crate) realm: String,
    pub(crate) issuer: Option<String>,
    pub(crate) method: Method,
    /// How long its keys, and its verdict on a token, are used before it is asked again.
    pub(crate) cache: Duration,
}

#[derive(Clone, Debug)]
pub enum Method {
    Oidc { issuer: String, audience: String },
    Verify(Url),
}

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("{0:?} is not key=value")]
    NotAPair(String),
    #[error("{0:?} is not one of name, realm, issuer, audience, verify and cache")]
    UnknownKey(String),
    #[error("it needs a name")]
    NoName,
    #[error(transparent)]
    Realm(#[from] RealmError),
    #[error("{0:?} is not an http or https URL")]
    NotAUrl(String),
    #[error("it needs either issuer and audience, or verify")]
    NoMethod,
    #[error("cache must be a time such as 60s")]
    Cache,
}

impl FromStr for ProviderSettings {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        let mut fields = BTreeMap::new();
        for pair in text.split(',') {
            let (key, value) = pair.trim().split_once('=').ok_or_else(|| SettingsError::NotAPair(pair.into()))?;
            fields.insert(key, value);
        }
        let name = fields.remove("name");
        let realm = fields.remove("realm");
        let issuer = fields.remove("issuer");
        let audience = fields.remove("audience");
        let verify = fields.remove("verify");
        let cache = fields.remove("cache");
        if let Some(key) = fields.into_keys().next() {
            return Err(SettingsError::UnknownKey(key.into()));
        }

        let name = name.ok_or(SettingsError::NoName)?;
        let realm = realm.unwrap_or(name);
        check_realm(realm)?;
        let method = match (issuer, audience, verify) {
            (_, None, Some(url)) => Method::Verify(web_address(url)?),
            (Some(issuer), Some(audience), None) => {
                web_address(issuer)?;
                Method::Oidc { issuer: issuer.into(), audience: audience.into() }
            }
            _ => return Err(SettingsError::NoMethod),
        };
        let cache = match cache {
            Some(text) => duration(text).ok_or(SettingsError::Cache)?,
            None => DEFAULT_CACHE,
        };
        Ok(Self { name: name.into(), realm: realm.into(), issuer: issuer.map(Into::into), method, cache })
    }
}

fn web_address(text: &str) -> Result<Url, SettingsError> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(SettingsError::NotAUrl(text.into())),
    }
}

fn duration(text: &str) -> Option<Duration> {
    text.parse::<SignedDuration>().ok()?.try_into().ok()
}
