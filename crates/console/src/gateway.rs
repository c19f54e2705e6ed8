//! `/fn<route>`: the request goes to the function, and its answer comes back with no wrapper.

use axum::extract::Request;
use axum::response::Response;
use http::header::{CONTENT_SECURITY_POLICY, Entry, SET_COOKIE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderMap, HeaderValue};
use meitner_resources::Object;
use meitner_router::{HttpError, Matched, Miss, split_prefix};
use meitner_tenancy::route_prefix;

use crate::{Platform, Result};

const BASE: &str = "/fn";
/// Without `allow-same-origin`, a function's page is a stranger to the console and to every other page.
const SANDBOX: HeaderValue =
    HeaderValue::from_static("sandbox allow-scripts allow-forms allow-popups allow-modals allow-downloads");
/// Headers that would act on the console's whole origin.
const ORIGIN_WIDE: [&str; 7] = [
    "alt-svc",
    "clear-site-data",
    "nel",
    "report-to",
    "reporting-endpoints",
    "service-worker-allowed",
    "strict-transport-security",
];

pub fn is_for_a_function(request: &Request) -> bool {
    request.uri().path().strip_prefix(BASE).is_some_and(|route| route.starts_with('/'))
}

pub async fn call(platform: &Platform, mut request: Request) -> Result<Response> {
    let uri = request.uri().clone();
    let route = uri.path().strip_prefix(BASE).unwrap_or_default();
    let route = route.strip_prefix('/').filter(|rest| rest.starts_with('/')).unwrap_or(route);
    let (table, method) = (&platform.router.table, request.method().clone());

    let by_prefix = || {
        split_prefix(route).map(|(prefix, path)| {
            let namespace = table.namespace_of(prefix);
            let found = namespace
                .as_ref()
                .map_or(Err(Miss::NoRoute), |namespace| table.find_within(namespace, true, &method, path));
            (namespace, found)
        })
    };
    let (matched, is_owner) = match by_prefix() {
        Some((_, found @ (Ok(Matched { is_public: true, .. }) | Err(Miss::Method { is_public: true, .. })))) => {
            (found?, false)
        }
        mut private => {
            let identity = platform.identify(request.headers_mut()).await?;
            let own = match platform.own_namespace(&identity)? {
                Some(own) => own,
                // A call makes no tenant, but takes over one that an earlier console made.
                None if platform.catalog.namespaces.get("", &identity.namespace).is_some() => {
                    let own = Box::pin(platform.ensure_namespace(&identity)).await?;
                    Box::pin(platform.served(own.name())).await?;
                    private = by_prefix();
                    own
                }
                None => return Err(Miss::NoRoute.into()),
            };
            match private {
                Some((namespace, found)) if namespace.as_deref() == Some(own.name()) => (found?, true),
                Some(_) => return Err(Miss::NoRoute.into()),
                None => (table.find_within(own.name(), false, &method, route)?, true),
            }
        }
    };

    let mut response = match platform.router.call_route(&matched, request).await {
        Ok(response) => response,
        Err(failure) if is_owner => {
            return Err(Box::pin(platform.explain(&matched.target.function, failure)).await.into());
        }
        Err(failure) => return Err(HttpError::for_anyone(failure)),
    };
    confine(response.headers_mut(), matched.target.function.namespace());
    Ok(response)
}

/// Keeps a function's response from acting on the console, or on other tenants' functions, in a browser.
fn confine(headers: &mut HeaderMap, namespace: &str) {
    for name in ORIGIN_WIDE {
        headers.remove(name);
    }
    if let Entry::Occupied(mut cookies) = headers.entry(SET_COOKIE) {
        let path = format!("{BASE}/{}", route_prefix(namespace).unwrap_or(namespace));
        cookies.iter_mut().for_each(|cookie| *cookie = confine_cookie(cookie, &path));
    }
    headers.append(CONTENT_SECURITY_POLICY, SANDBOX);
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
}

/// The cookie, for this host and the tenant's own path alone.
fn confine_cookie(cookie: &HeaderValue, path: &str) -> HeaderValue {
    let is_scope = |attribute: &[u8]| {
        let name = attribute.split(|&byte| byte == b'=').next().unwrap_or_default().trim_ascii();
        name.eq_ignore_ascii_case(b"path") || name.eq_ignore_ascii_case(b"domain")
    };
    let path = format!(" Path={path}");
    let parts = cookie.as_bytes().split(|&byte| byte == b';').enumerate();
    let mut kept: Vec<_> = parts.filter(|&(index, part)| index == 0 || !is_scope(part)).map(|(_, part)| part).collect();
    kept.push(path.as_bytes());
    HeaderValue::from_bytes(&kept.join(&b';')).unwrap_or(HeaderValue::from_static(""))
}
