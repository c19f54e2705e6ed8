use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use url::Url;

use super::check_realm;

const DEFAULT_CACHE: Duration = Duration::from_secs(60);

/// One provider of JWTs, written as `name=prod,issuer=https://id.example.com,audience=meitner`.
#[derive(Clone, Debug)]
pub struct ProviderSettings {
    pub(super) name: String,
    /// Providers in one realm share their users.
    pub(super) realm: String,
    pub(super) issuer: Option<String>,
    pub(super) method: Method,
    /// How long its word holds: on its keys, and on a token.
    pub(super) cache: Duration,
}

#[derive(Clone, Debug)]
pub enum Method {
    Oidc { issuer: String, audience: String },
    Verify(Url),
}

fn web_address(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| format!("{text:?} is not an http or https URL"))
}

impl FromStr for ProviderSettings {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pairs = text.split(',').map(|pair| pair.trim().split_once('=').ok_or(format!("{pair:?} is not key=value")));
        let mut fields = pairs.collect::<Result<BTreeMap<_, _>, _>>()?;
        let [name, realm, issuer, audience, verify, cache] =
            ["name", "realm", "issuer", "audience", "verify", "cache"].map(|key| fields.remove(key));
        if let Some(key) = fields.keys().next() {
            return Err(format!("{key:?} is not one of name, realm, issuer, audience, verify and cache"));
        }
        let name = name.ok_or("it needs a name")?;
        let realm = realm.unwrap_or(name);
        check_realm(realm)?;
        let method = match (issuer, audience, verify) {
            (_, None, Some(url)) => Method::Verify(web_address(url)?),
            (Some(issuer), Some(audience), None) => {
                web_address(issuer)?;
                Method::Oidc { issuer: issuer.into(), audience: audience.into() }
            }
            _ => return Err("it needs either issuer and audience, or verify".into()),
        };
        let time = |text: &str| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
        let cache = cache.map_or(Some(DEFAULT_CACHE), time).ok_or("cache must be a time such as 60s")?;
        Ok(Self { name: name.into(), realm: realm.into(), issuer: issuer.map(Into::into), method, cache })
    }
}
