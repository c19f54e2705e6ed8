//! `/fn<route>`: the request goes to the function, and its answer comes back with no wrapper.

use axum::extract::Request;
use axum::response::Response;
use meitner_resources::Object;
use meitner_router::{Matched, Miss, confine, host_of, split_prefix};
use meitner_tenancy::route_prefix;

use crate::{ApiError, Platform, Result};

const BASE: &str = "/fn";

pub fn is_for_a_function(request: &Request) -> bool {
    request.uri().path().strip_prefix(BASE).is_some_and(|route| route.starts_with('/'))
}

pub async fn call(platform: &Platform, mut request: Request) -> Result<Response> {
    let uri = request.uri().clone();
    let route = uri.path().strip_prefix(BASE).unwrap_or_default();
    let route = route.strip_prefix('/').filter(|rest| rest.starts_with('/')).unwrap_or(route);
    let (table, method) = (&platform.router.table, request.method().clone());
    // A browser sends a host's cookies to each of its ports.
    if table.origin_label(&host_of(request.headers())).is_some() {
        return Err(ApiError::not_found("this host is a function's; /fn answers at the console's own"));
    }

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
            let peer = request.extensions().get().copied();
            let identity = platform.identify_from(request.headers_mut(), peer).await?;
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
            return Err(Box::pin(meitner_deploy::explain(&platform.catalog, &matched.target.function, failure))
                .await
                .into());
        }
        Err(failure) => return Err(meitner_router::HttpError::for_anyone(failure).into()),
    };
    // It must not act on the console, or on other tenants' functions, in a browser.
    let namespace = matched.target.function.namespace();
    confine(response.headers_mut(), || format!("{BASE}/{}", route_prefix(namespace).unwrap_or(namespace)));
    Ok(response)
}
