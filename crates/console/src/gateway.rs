//! `/fn<route>`: the request goes to the function, and its answer comes back with no wrapper.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use http::Method;
use meitner_identity::Authenticator;
use meitner_membership::{Membership, MembershipError, Permission};
use meitner_resources::Object;
use meitner_router::cors::{self, Cors};
use meitner_router::{HttpError, Matched, MayDelay, Miss, Router, confine, host_of, split_prefix};
use meitner_store::Catalog;
use meitner_tenancy::route_prefix;

use crate::presented::Presented;
use crate::{ApiError, Result};

const BASE: &str = "/fn";

pub struct Gateway {
    pub catalog: Catalog,
    pub router: Arc<Router>,
    pub authenticator: Arc<Authenticator>,
    pub membership: Arc<Membership>,
}

/// What the table has for a route that starts with a tenant's prefix.
struct Prefixed {
    /// `None` if no tenant has the prefix.
    namespace: Option<String>,
    found: Result<Matched, Miss>,
}

impl Prefixed {
    fn is_public(&self) -> bool {
        matches!(self.found, Ok(Matched { is_public: true, .. }) | Err(Miss::Method { is_public: true, .. }))
    }
}

pub fn is_for_a_function(request: &Request) -> bool {
    request.uri().path().strip_prefix(BASE).is_some_and(|route| route.starts_with('/'))
}

impl Gateway {
    pub async fn call(&self, request: Request) -> Result<Response> {
        // A browser sends a host's cookies to each of its ports.
        if self.router.table.is_function_host(&host_of(request.headers())) {
            return Err(ApiError::not_found("this host is a function's; /fn answers at the console's own"));
        }
        let uri = request.uri().clone();
        let route = uri.path().strip_prefix(BASE).unwrap_or_default();
        // Clients that join `/fn/` and `/route` make a double slash.
        let route = route.strip_prefix('/').filter(|rest| rest.starts_with('/')).unwrap_or(route);

        let find =
            |method: &Method| self.find_by_prefix(method, route).map_or(Err(Miss::NoRoute), |prefixed| prefixed.found);
        if let Some(answer) = cors::preflight(request.method(), request.headers(), find) {
            return Ok(answer);
        }
        let prefixed = self.find_by_prefix(request.method(), route);
        let cors = prefixed.as_ref().and_then(|prefixed| Cors::of(prefixed.found.as_ref().ok()?, request.headers()));
        Ok(cors::marked(cors, self.call_route(request, route, prefixed).await))
    }

    async fn call_route(&self, mut request: Request, route: &str, prefixed: Option<Prefixed>) -> Result<Response> {
        let (matched, is_member) = match prefixed {
            Some(prefixed) if prefixed.is_public() => (prefixed.found?, false),
            prefixed => (self.find_private(&mut request, route, prefixed).await?, true),
        };
        let function = &matched.target.function;
        let mut response = match self.router.call_route(&matched, request).await {
            Ok(response) => response,
            Err(failure) if is_member => {
                // Boxed, to keep the future of every call small.
                let explained = Box::pin(meitner_deploy::explain(&self.catalog, function, failure)).await;
                return Err(explained.into());
            }
            Err(failure) => return Err(HttpError::for_anyone(failure).into()),
        };
        // It must not act on the console, or on other tenants' functions, in a browser.
        let namespace = function.namespace();
        confine(response.headers_mut(), || format!("{BASE}/{}", route_prefix(namespace).unwrap_or(namespace)));
        Ok(response)
    }

    fn find_by_prefix(&self, method: &Method, route: &str) -> Option<Prefixed> {
        let (prefix, path) = split_prefix(route)?;
        let namespace = self.router.table.namespace_of(prefix);
        let found = match &namespace {
            Some(namespace) => self.router.table.find_within(namespace, true, method, path),
            None => Err(Miss::NoRoute),
        };
        Some(Prefixed { namespace, found })
    }

    /// A route that is not public is found only by its tenant's members. Its prefix says which tenant that is, and
    /// without one the request does.
    async fn find_private(
        &self,
        request: &mut Request,
        route: &str,
        mut prefixed: Option<Prefixed>,
    ) -> Result<Matched> {
        let presented = Presented::take(request.headers_mut())?;
        let principal = presented.identify(&self.authenticator, request.extensions().get().copied()).await?;
        let of_prefix = prefixed.as_ref().and_then(|prefixed| prefixed.namespace.as_deref());
        let access = match self.membership.find(&principal, of_prefix.or(presented.tenant.as_deref())) {
            Ok(Some(access)) => access,
            // A call makes no tenant, but takes over one that an earlier console made.
            Ok(None) if self.membership.may_adopt_namespace(&principal) => {
                let access = Box::pin(self.membership.find_or_create(&principal, None)).await?;
                Box::pin(self.membership.served(&access.namespace)).await?;
                prefixed = self.find_by_prefix(request.method(), route);
                access
            }
            Ok(None) | Err(MembershipError::NoMember(_) | MembershipError::LeftOwn | MembershipError::OtherTenant) => {
                return Err(Miss::NoRoute.into());
            }
            Err(error) => return Err(error.into()),
        };
        let namespace = access.namespace.name();
        if prefixed.as_ref().is_some_and(|prefixed| prefixed.namespace.as_deref() != Some(namespace)) {
            return Err(Miss::NoRoute.into());
        }
        access.rights.check(Permission::Invoke)?;
        let matched = match prefixed {
            Some(prefixed) => prefixed.found?,
            None => self.router.table.find_within(namespace, false, request.method(), route)?,
        };
        access.rights.check_function(matched.target.function.name())?;
        request.extensions_mut().insert(MayDelay);
        Ok(matched)
    }
}
