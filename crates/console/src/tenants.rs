//! The tenant behind an identity, which is made on first use.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::StatusCode;
use meitner_resources::{Namespace, Object, marks, named};
use meitner_router::HttpError;
use meitner_store::{StoreError, Write};
use meitner_tenancy::{PartName, PartState, Tenant, route_prefix};
use subtle::ConstantTimeEq;

use crate::identity::{DEMO_REALM, Identity, refused};
use crate::{Platform, Result};

/// How long a request waits for its new tenant to be served.
const READY_WAIT: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(25);

fn taken() -> HttpError {
    refused("this token's namespace belongs to another identity; use another token")
}

impl Platform {
    /// The identity's namespace, if it has been made.
    pub(crate) fn own_namespace(&self, identity: &Identity) -> Result<Option<Arc<Namespace>>> {
        let Some(namespace) = self.catalog.namespaces.get("", &identity.namespace) else { return Ok(None) };
        let owner = namespace.annotation(marks::OWNER).unwrap_or_default();
        if owner.as_bytes().ct_eq(identity.owner.as_bytes()).into() { Ok(Some(namespace)) } else { Err(taken()) }
    }

    pub(crate) async fn ensure_namespace(&self, identity: &Identity) -> Result<Arc<Namespace>> {
        if let Some(namespace) = self.own_namespace(identity)? {
            return Ok(namespace);
        }
        let _alone = self.locks.tenants().await;
        if self.own_namespace(identity)?.is_none() {
            self.admit(identity)?;
            let mut namespace = Namespace { metadata: named("", &identity.namespace), ..Namespace::default() };
            namespace.set_label(marks::MANAGED, "true");
            namespace.set_label(marks::MANAGED_BY, marks::CONSOLE);
            namespace.set_label(marks::POD_SECURITY, marks::RESTRICTED);
            namespace.annotate(marks::OWNER, &identity.owner);
            match self.catalog.commit(vec![Write::create(&namespace)?]).await {
                Ok(_) | Err(StoreError::Exists(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.own_namespace(identity)?.ok_or_else(|| HttpError::unavailable("the tenant is being made; try again"))
    }

    fn admit(&self, identity: &Identity) -> Result<()> {
        let namespaces = self.catalog.namespaces.all();
        if namespaces.iter().any(|other| route_prefix(other.name()) == route_prefix(&identity.namespace)) {
            return Err(taken());
        }
        let owners = namespaces.iter().filter_map(|namespace| namespace.annotation(marks::OWNER));
        let (count, limit) =
            (owners.filter(|it| it.starts_with(DEMO_REALM)).count(), self.settings.demo_tenants.unwrap_or(0));
        if count >= limit {
            let message =
                format!("the server has {count} of {limit} demo tenants; its operator can raise --max-demo-tenants");
            return Err(HttpError::new(StatusCode::FORBIDDEN, message));
        }
        Ok(())
    }

    /// Waits until a new tenant has been provisioned and the router serves it.
    pub(crate) async fn served(&self, name: &str) -> Result<Arc<Tenant>> {
        let (started, mut pause) = (Instant::now(), Duration::from_millis(1));
        while let Some(namespace) =
            self.catalog.namespaces.get("", name).filter(|it| it.label(marks::MANAGED) == Some("true"))
            && started.elapsed() < READY_WAIT
        {
            // If provisioning has failed, much may work all the same.
            if (self.standing)(&namespace).is_some_and(|it| it.state(PartName::Provisioning) != PartState::Registering)
                && let Some(tenant) = self.router.table.tenant(name).filter(|tenant| tenant.uid == namespace.uid())
            {
                return Ok(tenant);
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
        Err(HttpError::unavailable("the tenant is not ready; GET /console/api/ns/status says why"))
    }
}
