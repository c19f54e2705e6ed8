//! Keeps from a function the cookies that another host has set for the whole domain.
//!
//! A page's script can set one with `Domain=`, and a request does not say where a cookie came from. But a browser lets
//! only the host itself set a cookie whose name starts with `__Host-`. So each cookie of a function's goes out with
//! such a one that holds its hash, its *receipt*, and a cookie that comes back without one is dropped.

use std::collections::HashSet;

use http::header::{COOKIE, ORIGIN, SET_COOKIE};
use http::{HeaderMap, HeaderValue};
use sha2::{Digest, Sha256};

use super::cookies::{attribute, is_named, name_and_value, parts};

const HOST_ONLY: &[u8] = b"__Host-";
const RECEIPT: &str = "__Host-meitner-";
/// With these, a receipt is sent and kept whenever its cookie is.
const SHARED_ATTRIBUTES: [&str; 4] = ["expires", "max-age", "samesite", "partitioned"];

/// For a request whose client keeps receipts.
pub struct Receipts(());

impl Receipts {
    /// Drops the request's cookies that have no receipt, and the receipts.
    ///
    /// Only a browser on a secure origin keeps `__Host-` cookies, and only there does it send `Sec-Fetch-Site`, which
    /// no page can take off. Some leave that out of a WebSocket's handshake, which has an `Origin`.
    pub fn check(headers: &mut HeaderMap, is_domain_secure: bool) -> Option<Self> {
        let is_secure_page = |origin: &HeaderValue| is_domain_secure || origin.as_bytes().starts_with(b"https:");
        let is_secure_socket =
            headers.contains_key("sec-websocket-key") && headers.get(ORIGIN).is_some_and(is_secure_page);
        if !headers.contains_key("sec-fetch-site") && !is_secure_socket {
            return None;
        }
        if headers.contains_key(COOKIE) {
            let kept = with_receipts(headers);
            headers.remove(COOKIE);
            if let Some(kept) = HeaderValue::from_bytes(&kept).ok().filter(|kept| !kept.is_empty()) {
                headers.insert(COOKIE, kept);
            }
        }
        Some(Self(()))
    }

    /// Adds one for each cookie of the response. `path` is the request's.
    pub fn issue(self, headers: &mut HeaderMap, path: &str) {
        let cookies = headers.get_all(SET_COOKIE).into_iter();
        let receipts: Vec<_> = cookies.filter_map(|cookie| receipt(cookie.as_bytes(), path)).collect();
        for receipt in receipts {
            // The map is full only if the function has filled it.
            let _ = headers.try_append(SET_COOKIE, receipt);
        }
    }
}

fn hash(first: &[u8], second: &[u8], bytes: usize) -> String {
    hex::encode(&Sha256::new().chain_update(first).chain_update("=").chain_update(second).finalize()[..bytes])
}

fn value_for(pair: &[u8]) -> String {
    let (name, value) = name_and_value(pair);
    hash(name, value, 16)
}

fn with_receipts(headers: &HeaderMap) -> Vec<u8> {
    let pairs = headers.get_all(COOKIE).into_iter().flat_map(|header| parts(header.as_bytes())).map(<[u8]>::trim_ascii);
    let (receipts, mut cookies): (Vec<&[u8]>, Vec<&[u8]>) =
        pairs.partition(|pair| pair.starts_with(RECEIPT.as_bytes()));
    let receipts: HashSet<&[u8]> = receipts.into_iter().map(|receipt| name_and_value(receipt).1).collect();
    cookies.retain(|pair| pair.starts_with(HOST_ONLY) || receipts.contains(value_for(pair).as_bytes()));
    cookies.join(b"; ".as_slice())
}

fn receipt(cookie: &[u8], request_path: &str) -> Option<HeaderValue> {
    let pair = parts(cookie).next().filter(|pair| !pair.trim_ascii().starts_with(HOST_ONLY))?;
    // A cookie replaces the one of its name and path, and so must its receipt.
    let folder = request_path.rsplit_once('/').map(|(folder, _)| folder).filter(|folder| !folder.is_empty());
    let path = attribute(cookie, "path").last().filter(|path| path.starts_with(b"/"));
    let name = hash(name_and_value(pair).0, path.unwrap_or(folder.unwrap_or("/").as_bytes()), 6);
    let start = format!("{RECEIPT}{name}={}; Path=/; Secure; HttpOnly", value_for(pair));
    let shared = parts(cookie).skip(1).filter(|part| is_named(part, &SHARED_ATTRIBUTES));
    let all: Vec<_> = std::iter::once(start.as_bytes()).chain(shared).collect();
    HeaderValue::from_bytes(&all.join(&b';')).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn receipt_of(cookie: &str, path: &str) -> String {
        receipt(cookie.as_bytes(), path).unwrap().to_str().unwrap().into()
    }

    fn passed(headers: &[(&'static str, &str)], cookies: &str) -> Option<String> {
        let all = headers.iter().copied().chain([("cookie", cookies)]);
        let mut headers =
            HeaderMap::from_iter(all.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())));
        Receipts::check(&mut headers, false);
        headers.get(COOKIE).map(|cookies| cookies.to_str().unwrap().into())
    }

    #[test]
    fn a_browsers_cookie_passes_only_with_its_receipt() {
        let receipt = receipt_of("session = mine ; Path=/", "/");
        let receipt = receipt.split(';').next().unwrap();
        let jar = format!("session=planted; session=mine; {receipt}; __Host-own=1; __host-other=1");
        let socket = [("sec-websocket-key", "a"), ("origin", "https://a.example")];
        for browser in [[("sec-fetch-site", "none")].as_slice(), &socket] {
            assert_eq!(passed(browser, &jar).unwrap(), "session=mine; __Host-own=1");
            assert_eq!(passed(browser, "session=mine"), None);
        }
        assert_eq!(passed(&[], "session=mine").unwrap(), "session=mine");
    }

    #[test]
    fn a_receipt_lasts_as_long_as_its_cookie_and_is_replaced_with_it() {
        let name = |cookie, path| receipt_of(cookie, path).split('=').next().unwrap().to_owned();
        assert_eq!(name("a=1; Path=/shop", "/"), name("a=2", "/shop/cart"));
        assert_ne!(name("a=1; Path=/shop", "/"), name("a=1", "/shop"));
        let receipt = receipt_of("a=1; Path=/shop; Max-Age=0; SameSite=None; Secure", "/");
        assert!(receipt.ends_with("; Path=/; Secure; HttpOnly; Max-Age=0; SameSite=None"), "{receipt}");
    }
}
