//! Where a call was made: the scheme, host and path that its client used, and that client's address.

use std::net::{IpAddr, SocketAddr};

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::header::{ACCEPT, HOST, LOCATION};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::Peer;

const MAX_PREFIX_BYTES: usize = 1024;

/// The extension of a request that says what its URL alone does not.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Place {
    /// From a trusted proxy.
    pub host: Option<String>,
    /// What stands before the path that the function sees, with no slash at its end.
    pub prefix: String,
}

/// The networks of the proxies whose `X-Forwarded-*` headers are believed.
#[derive(Clone, Debug, Default)]
pub struct TrustedProxies(pub Vec<IpNet>);

impl TrustedProxies {
    /// A network, or one address.
    pub fn network(text: &str) -> Result<IpNet, ipnet::AddrParseError> {
        text.trim().parse::<IpAddr>().map(IpNet::from).or_else(|_| text.trim().parse())
    }

    fn has(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.contains(&address.to_canonical()))
    }

    /// Makes a request from a trusted proxy its client's. Routes are still matched by the request's own host and path.
    pub fn resolve(&self, request: &mut Request) {
        let Some(mut peer) = request.extensions().get::<Peer>().copied().filter(|peer| self.has(peer.address.ip()))
        else {
            return;
        };
        let headers = request.headers();
        // Each proxy adds whoever connected to it. All that stands before the first stranger is that stranger's claim.
        for entry in entries(headers, "x-forwarded-for").rev() {
            let Some(address) = entry.parse().ok().or(entry.parse::<SocketAddr>().ok().map(|address| address.ip()))
            else {
                break;
            };
            peer.address = SocketAddr::new(address, 0);
            if !self.has(address) {
                break;
            }
        }
        if let Some(scheme) = entries(headers, "x-forwarded-proto").next_back() {
            peer.has_tls = ["https", "wss"].iter().any(|secure| scheme.eq_ignore_ascii_case(secure));
        }
        let host = entries(headers, "x-forwarded-host").next_back().filter(|host| is_plain_host(host.as_bytes()));
        let prefix = entries(headers, "x-forwarded-prefix").next_back().filter(|prefix| is_plain_prefix(prefix));
        let place =
            Place { host: host.map(Into::into), prefix: prefix.unwrap_or_default().trim_end_matches('/').into() };
        request.extensions_mut().insert(peer);
        request.extensions_mut().insert(place);
    }
}

fn entries<'a>(headers: &'a HeaderMap, name: &str) -> impl DoubleEndedIterator<Item = &'a str> {
    let lists = headers.get_all(name).into_iter().map(|list| list.to_str().unwrap_or_default());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}

/// Any other character could add a field to `Forwarded`.
pub(crate) fn is_plain_host(host: &[u8]) -> bool {
    !host.is_empty() && host.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._:[]".contains(byte))
}

/// Apps put it into pages and redirects, where two slashes or a backslash would start another host's URL.
fn is_plain_prefix(prefix: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~%:@+=,!$&*;".contains(&byte);
    prefix.starts_with('/')
        && !prefix.starts_with("//")
        && prefix.len() <= MAX_PREFIX_BYTES
        && prefix.bytes().all(is_plain)
}

impl Place {
    /// For a request whose function sees this path.
    pub(crate) fn of(request: &mut Request, path: &str) -> Self {
        let mut place: Self = request.extensions_mut().remove().unwrap_or_default();
        let whole = request.uri().path();
        let taken_off = whole.strip_suffix(path).or((path == "/").then_some(whole)).unwrap_or_default();
        if is_plain_prefix(taken_off) {
            place.prefix += taken_off.trim_end_matches('/');
        }
        place
    }

    /// A browser that opens an app's first page without its slash would resolve the page's links outside the app.
    pub(crate) fn redirect_to_slash(&self, request: &Request, path: &str) -> Option<Response> {
        let is_bare = path == "/" && !self.prefix.is_empty() && !request.uri().path().ends_with('/');
        let accepted = request.headers().get(ACCEPT).and_then(|list| list.to_str().ok());
        if !is_bare || request.method() != Method::GET || !accepted.is_some_and(|list| list.starts_with("text/html")) {
            return None;
        }
        let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
        Some((StatusCode::TEMPORARY_REDIRECT, [(LOCATION, format!("{}/{query}", self.prefix))]).into_response())
    }
}

/// Keeps the redirects of an app that knows nothing of its prefix within that app.
pub(crate) struct Redirects {
    prefix: String,
    host: String,
}

impl Redirects {
    /// `None` where there is no prefix.
    pub fn new(place: &Place, request: &HeaderMap) -> Option<Self> {
        let host = || place.host.as_deref().or(request.get(HOST)?.to_str().ok());
        (!place.prefix.is_empty())
            .then(|| Self { prefix: place.prefix.clone(), host: host().unwrap_or_default().into() })
    }

    pub fn mend(&self, response: &mut HeaderMap) {
        let location = response.get(LOCATION).and_then(|location| location.to_str().ok());
        if let Some(mended) =
            location.and_then(|location| self.mended(location)).and_then(|text| HeaderValue::try_from(text).ok())
        {
            response.insert(LOCATION, mended);
        }
    }

    fn mended(&self, location: &str) -> Option<String> {
        let after_scheme = location.strip_prefix("http://").or(location.strip_prefix("https://"));
        let path = after_scheme.map_or(Some(location), |rest| rest.strip_prefix(&self.host))?;
        let has_prefix =
            path.strip_prefix(&self.prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '?', '#']));
        if !path.starts_with('/') || path.starts_with("//") || has_prefix {
            return None;
        }
        Some([&location[..location.len() - path.len()], &self.prefix, path].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(from: &str, headers: &[(&str, &str)]) -> (String, bool, Place) {
        let peer = Peer { address: SocketAddr::new(from.parse().unwrap(), 1), has_tls: false };
        let request = headers
            .iter()
            .fold(Request::builder().extension(peer), |request, &(name, value)| request.header(name, value));
        let mut request = request.uri("/shop/cart").body(Default::default()).unwrap();
        TrustedProxies(vec![TrustedProxies::network("10.0.0.0/8").unwrap()]).resolve(&mut request);
        let place = Place::of(&mut request, "/cart");
        let peer: &Peer = request.extensions().get().unwrap();
        (peer.address.ip().to_string(), peer.has_tls, place)
    }

    #[test]
    fn the_client_is_the_nearest_address_that_is_no_proxy() {
        let client = |from, list| resolved(from, &[("x-forwarded-for", list)]).0;
        assert_eq!(client("10.0.0.1", "192.0.2.9, 198.51.100.7, 10.0.0.2"), "198.51.100.7");
        assert_eq!(client("::ffff:10.0.0.1", "198.51.100.7:4711"), "198.51.100.7");
        assert_eq!(client("10.0.0.1", "192.0.2.9, unknown"), "10.0.0.1");
        assert_eq!(client("198.51.100.7", "192.0.2.9"), "198.51.100.7");
    }

    #[test]
    fn only_a_proxy_can_say_the_scheme_host_and_prefix() {
        let headers =
            [("x-forwarded-proto", "https"), ("x-forwarded-host", "shop.example"), ("x-forwarded-prefix", "/apps/")];
        let (_, has_tls, place) = resolved("10.0.0.1", &headers);
        assert_eq!((has_tls, place.host.as_deref(), &*place.prefix), (true, Some("shop.example"), "/apps/shop"));
        let (_, has_tls, place) = resolved("198.51.100.7", &headers);
        assert_eq!((has_tls, place.host, &*place.prefix), (false, None, "/shop"));
        assert_eq!(resolved("10.0.0.1", &[("x-forwarded-prefix", "//other.example")]).2.prefix, "/shop");
    }

    #[test]
    fn only_a_redirect_that_would_leave_the_app_on_its_own_host_is_changed() {
        let redirects = Redirects { prefix: "/shop".into(), host: "a.example".into() };
        assert_eq!(redirects.mended("/login?next=/").unwrap(), "/shop/login?next=/");
        assert_eq!(redirects.mended("/shopping").unwrap(), "/shop/shopping");
        assert_eq!(redirects.mended("https://a.example/login").unwrap(), "https://a.example/shop/login");
        for kept in
            ["/shop", "/shop/login", "/shop?a", "login", "//b.example/", "https://b.example/", "https://a.example.org/"]
        {
            assert_eq!(redirects.mended(kept), None, "{kept}");
        }
    }
}
