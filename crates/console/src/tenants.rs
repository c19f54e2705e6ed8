//! The tenant behind an identity, which is made on first use.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::StatusCode;
use meitner_api::ErrorCode;
use meitner_resources::{Namespace, Object, annotations, labels, named};
use meitner_store::Write;
use meitner_tenancy::{PartName, PartState, Source, Tenant, route_prefix};
use subtle::ConstantTimeEq;

use crate::identity::{DEMO_REALM, Identity, Proof, refused, second_namespace};
use crate::{ApiError, Platform, Result};

/// How long a request waits for its new tenant to be served.
const READY_WAIT: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(25);
const ATTEMPTS: usize = 5;
/// A longer subject is not recorded.
const MAX_SUBJECT_BYTES: usize = 512;
const BARRED: &str =
    "this identity's tenant was deleted, and it is barred until the operator runs `meitner tenant unbar`";

fn taken() -> ApiError {
    refused("this token's namespace belongs to another identity; use another token")
}

/// The namespace that a subject gets if a demo tenant has its usual one. A demo token has none.
fn second_of(identity: &Identity) -> Option<String> {
    match &identity.proof {
        Proof::Owner(owner) if !owner.starts_with(DEMO_REALM) => Some(second_namespace(owner.rsplit(':').next()?)),
        _ => None,
    }
}

impl Platform {
    /// The name of the identity's namespace.
    ///
    /// Anyone can spell a subject as a demo token. That must not keep the subject out, nor give it a tenant that a
    /// stranger has prepared, nor cost the demo tenant its data. So the subject goes elsewhere, and stays there.
    pub(crate) fn home_of<'a>(&self, identity: &'a Identity) -> Cow<'a, str> {
        let Proof::Owner(owner) = &identity.proof else { return identity.namespace.as_str().into() };
        if owner.starts_with(DEMO_REALM) {
            return identity.namespace.as_str().into();
        }
        let usual = self.catalog.namespaces.get("", &identity.namespace);
        let holder = usual.as_ref().and_then(|namespace| namespace.annotation(annotations::OWNER));
        if holder == Some(owner.as_str()) {
            return identity.namespace.as_str().into();
        }
        let is_displaced = holder.is_some_and(|holder| holder.starts_with(DEMO_REALM));
        let second = second_of(identity).filter(|name| is_displaced || self.catalog.namespaces.get("", name).is_some());
        second.map_or(identity.namespace.as_str().into(), Cow::Owned)
    }

    /// The identity's namespace, unless it has yet to be made or taken over.
    pub(crate) fn own_namespace(&self, identity: &Identity) -> Result<Option<Arc<Namespace>>> {
        let namespace = self.catalog.namespaces.get("", &self.home_of(identity));
        let namespace = namespace.filter(|namespace| namespace.metadata.deletion_timestamp.is_none());
        let owner = match &identity.proof {
            Proof::Owner(owner) => owner,
            Proof::Tenant(uid) => {
                let own = namespace.filter(|namespace| namespace.uid() == uid);
                return own.map(Some).ok_or_else(|| refused("the token's tenant no longer exists"));
            }
        };
        let Some(namespace) = namespace else { return Ok(None) };
        let may_adopt = !owner.starts_with(DEMO_REALM) || self.settings.demo_tokens_adopt;
        match namespace.annotation(annotations::OWNER) {
            Some(recorded) if recorded.as_bytes().ct_eq(owner.as_bytes()).into() => Ok(Some(namespace)),
            None if may_adopt && Tenant::of(&namespace, Source::Watcher).policy().is_namespace_dedicated => Ok(None),
            _ => Err(taken()),
        }
    }

    pub(crate) async fn ensure_namespace(&self, identity: &Identity) -> Result<Arc<Namespace>> {
        if let Some(namespace) = self.own_namespace(identity)? {
            return Ok(namespace);
        }
        let _alone = self.locks.tenants().await?;
        if let (None, Proof::Owner(owner)) = (self.own_namespace(identity)?, &identity.proof) {
            let home = self.home_of(identity).into_owned();
            for name in second_of(identity).into_iter().chain([home.clone()]) {
                if self.ledger.is_barred(&name).await.map_err(ApiError::unavailable)? {
                    return Err(ApiError::new(ErrorCode::TenantBarred, BARRED));
                }
            }
            // The controller writes to the namespace too.
            for _ in 0..ATTEMPTS {
                match self.claim(&home, identity, owner).await {
                    Err(error) if error.code().status() == StatusCode::CONFLICT => {}
                    Err(error) => return Err(error),
                    Ok(()) => break,
                }
            }
        }
        self.own_namespace(identity)?.ok_or_else(|| ApiError::unavailable("the tenant is being made; try again"))
    }

    /// Makes the namespace, or takes over one that an earlier console made.
    async fn claim(&self, name: &str, identity: &Identity, owner: &str) -> Result<()> {
        let earlier = self.catalog.store.get::<Namespace>("", name).await?;
        let is_unclaimed = |it: &Namespace| {
            it.annotation(annotations::OWNER).is_none()
                && Tenant::of(it, Source::Watcher).policy().is_namespace_dedicated
        };
        // Whoever has it, the catalog is about to say so.
        if let Some(earlier) =
            earlier.as_ref().filter(|it| !is_unclaimed(it) || self.catalog.namespaces.get("", name).is_none())
        {
            let _ =
                tokio::time::timeout(READY_WAIT, self.catalog.namespaces.reached("", name, Some(earlier.version())))
                    .await;
            return Ok(());
        }
        self.admit(name, owner)?;
        let mut namespace = earlier.clone().unwrap_or(Namespace { metadata: named("", name), ..Namespace::default() });
        namespace.set_label(labels::MANAGED, "true");
        namespace.set_label(labels::MANAGED_BY, labels::CONSOLE);
        namespace.set_label(labels::POD_SECURITY, labels::RESTRICTED);
        namespace.annotate(annotations::OWNER, owner);
        namespace
            .set_annotation(annotations::SUBJECT, identity.subject.clone().filter(|it| it.len() <= MAX_SUBJECT_BYTES));
        let write = if earlier.is_some() { Write::replace(&namespace) } else { Write::create(&namespace) };
        Ok(self.catalog.commit(vec![write?]).await.map(drop)?)
    }

    fn admit(&self, name: &str, owner: &str) -> Result<()> {
        let namespaces = self.catalog.namespaces.all();
        if namespaces.iter().any(|other| other.name() != name && route_prefix(other.name()) == route_prefix(name)) {
            return Err(taken());
        }
        let owners = namespaces.iter().filter_map(|namespace| namespace.annotation(annotations::OWNER));
        let (count, limit) =
            (owners.filter(|it| it.starts_with(DEMO_REALM)).count(), self.settings.demo_tenants.unwrap_or(0));
        if owner.starts_with(DEMO_REALM) && count >= limit {
            let message =
                format!("the server has {count} of {limit} demo tenants; its operator can raise --max-demo-tenants");
            return Err(ApiError::new(ErrorCode::QuotaExceeded, message));
        }
        Ok(())
    }

    /// Waits until a new tenant has been provisioned and the router serves it.
    pub(crate) async fn served(&self, name: &str) -> Result<Arc<Tenant>> {
        let (started, mut pause) = (Instant::now(), Duration::from_millis(1));
        while let Some(namespace) =
            self.catalog.namespaces.get("", name).filter(|it| it.label(labels::MANAGED) == Some("true"))
            && started.elapsed() < READY_WAIT
        {
            // If provisioning has failed, much may work all the same.
            if (self.status)(&namespace).is_some_and(|it| it.state(PartName::Provisioning) != PartState::Registering)
                && let Some(tenant) = self.router.table.tenant(name).filter(|tenant| tenant.uid == namespace.uid())
            {
                return Ok(tenant);
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
        Err(ApiError::unavailable("the tenant is not ready; GET /console/api/ns/status says why"))
    }
}
