//! What keeps one function's pages and cookies from another's in a browser.

mod cookies;
mod receipts;

use cookies::{attribute, rewrite, without};
use http::header::{CONTENT_SECURITY_POLICY, HOST, SET_COOKIE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderMap, HeaderValue};
pub(crate) use receipts::Receipts;

/// Without `allow-same-origin`, a function's page is a stranger to every other page, and has no cookies or storage.
const SANDBOX: HeaderValue =
    HeaderValue::from_static("sandbox allow-scripts allow-forms allow-popups allow-modals allow-downloads");
const CLEAR_SITE_DATA: &str = "clear-site-data";
/// Headers that would act on a whole origin.
const ORIGIN_WIDE: [&str; 7] = [
    "alt-svc",
    CLEAR_SITE_DATA,
    "nel",
    "report-to",
    "reporting-endpoints",
    "service-worker-allowed",
    "strict-transport-security",
];

/// A request's host in lower case, with no port and no dot at its end.
pub fn host_of(headers: &HeaderMap) -> std::borrow::Cow<'_, str> {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()?.split(':').next()).unwrap_or_default();
    let host = host.trim_end_matches('.');
    if host.bytes().any(|byte| byte.is_ascii_uppercase()) { host.to_ascii_lowercase().into() } else { host.into() }
}

/// For a response on an origin that others share. Its cookies are for this host and `path` alone.
pub fn confine(headers: &mut HeaderMap, path: impl FnOnce() -> String) {
    if headers.contains_key(SET_COOKIE) {
        let path = format!("; Path={}", path());
        rewrite(headers, |cookie| [without(cookie, &["path", "domain"]).as_slice(), path.as_bytes()].concat());
    }
    for name in ORIGIN_WIDE {
        headers.remove(name);
    }
    // A function can fill the map, and must not escape by that.
    if add_sandbox(headers).is_err() {
        *headers = HeaderMap::new();
        let _ = add_sandbox(headers);
    }
}

fn add_sandbox(headers: &mut HeaderMap) -> Result<(), http::header::MaxSizeReached> {
    headers.try_append(CONTENT_SECURITY_POLICY, SANDBOX)?;
    headers.try_insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"))?;
    Ok(())
}

/// For a response on a function's own host, which is free to act on that host and on nothing beyond it.
pub(crate) fn keep_to_host(headers: &mut HeaderMap) {
    rewrite(headers, |cookie| without(cookie, &["domain"]));
    if !headers.contains_key(CLEAR_SITE_DATA) {
        return;
    }
    // `cookies` is taken out, because a browser clears those of the whole domain.
    let lists = headers.get_all(CLEAR_SITE_DATA).into_iter().filter_map(|list| list.to_str().ok());
    let asked: Vec<_> = lists.flat_map(|list| list.split(',')).map(str::trim).collect();
    let is_asked = |kind: &&str| asked.contains(kind) || asked.contains(&r#""*""#);
    let kept = [r#""cache""#, r#""storage""#].into_iter().filter(is_asked).collect::<Vec<_>>().join(", ");
    headers.remove(CLEAR_SITE_DATA);
    if let Some(kept) = HeaderValue::try_from(kept).ok().filter(|kept| !kept.is_empty()) {
        let _ = headers.try_insert(CLEAR_SITE_DATA, kept);
    }
}

/// For a response on any other host. A cookie that would reach the hosts under `domain` stays on its own.
pub(crate) fn keep_off_domain(headers: &mut HeaderMap, domain: &str) {
    let reaches = |named: &[u8]| {
        // A browser may decode a name that is not plain to this very domain.
        let is_plain = named.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(byte));
        let named = String::from_utf8_lossy(named).trim_matches('.').to_ascii_lowercase();
        !is_plain || domain.strip_suffix(&named).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    rewrite(headers, |cookie| {
        if attribute(cookie, "domain").any(reaches) { without(cookie, &["domain"]) } else { cookie.into() }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(change: impl Fn(&mut HeaderMap), name: &'static str, value: &str) -> Option<String> {
        let mut headers = HeaderMap::new();
        headers.insert(name, value.parse().unwrap());
        change(&mut headers);
        headers.get(name).map(|value| value.to_str().unwrap().into())
    }

    #[test]
    fn a_response_on_a_functions_host_reaches_no_other() {
        for (name, value, kept) in [
            ("set-cookie", "domain=1; DOMAIN = a.example;Path=/;\tdomain=b", Some("domain=1;Path=/")),
            (CLEAR_SITE_DATA, r#""*""#, Some(r#""cache", "storage""#)),
            (CLEAR_SITE_DATA, r#""cookies", "storage""#, Some(r#""storage""#)),
            (CLEAR_SITE_DATA, r#""cookies""#, None),
        ] {
            assert_eq!(after(keep_to_host, name, value).as_deref(), kept, "{value}");
        }
    }

    #[test]
    fn a_cookie_of_another_host_keeps_its_domain_unless_functions_are_under_that() {
        for (domain, is_kept) in
            [(".Example.com", false), ("fn.example.com", false), ("%65xample.com", false), ("shop.example.com", true)]
        {
            let cookie = format!("a=b; Domain={domain}");
            let sent = after(|headers| keep_off_domain(headers, "fn.example.com"), "set-cookie", &cookie).unwrap();
            assert_eq!(sent, if is_kept { cookie.as_str() } else { "a=b" });
        }
    }
}
