//! Fission's ways of making a tenant: the label `fission.io/enabled`, and a FissionTenant. Either gets its namespace the
//! platform's own label, by which everything else goes.
//!
//! An admission policy cannot see a FissionTenant, and whoever could label any namespace could take it over. So the
//! console [vouches](vouch) for the object on the Namespace, and only then does the policy let the controller [label](enrol).

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use meitner_resources::admission::Admissible;
use meitner_resources::annotations::{ENROLLED, HAS_FISSION_TENANT};
use meitner_resources::labels::{ENABLED, MANAGED};
use meitner_resources::{Condition, FissionTenant, Health, Namespace, Object, READY, Time, Truth};
use meitner_store::{Cache, Catalog, Id, StoreError, Write};
use meitner_tenancy::{Phase, TenantStatus, is_barred};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::api::{Cluster, ask};

/// Between two passes, so that a burst of changes costs one.
const PAUSE: Duration = Duration::from_millis(200);
/// With no change, which also makes up for a write that has failed.
const INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone)]
struct Enrolment {
    cluster: Cluster,
    catalog: Catalog,
    /// It is never listed in a cluster that lacks the kind.
    objects: Arc<Cache<FissionTenant>>,
    changed: Arc<Notify>,
}

/// For each console.
pub fn vouch(cluster: &Cluster, catalog: &Catalog) {
    Enrolment::follow(cluster, catalog).repeat("vouching for FissionTenants", |this| async move {
        for namespace in this.catalog.namespaces.all() {
            warn_of(namespace.name(), this.vouch_for(&namespace).await);
        }
    });
}

/// For the leading controller.
pub fn enrol(cluster: &Cluster, catalog: &Catalog) {
    Enrolment::follow(cluster, catalog).repeat("enrolling Fission's tenants", |this| async move {
        for namespace in this.catalog.namespaces.all() {
            warn_of(namespace.name(), this.label(&namespace).await);
        }
        for object in this.objects.all() {
            warn_of(&object.spec.namespace, this.report(&object).await);
        }
    });
}

fn warn_of(tenant: &str, outcome: Result<(), StoreError>) {
    match outcome {
        // The watch brings the change, and with it another pass.
        Ok(()) | Err(StoreError::Conflict(_) | StoreError::NotFound(_)) => {}
        Err(error) => tracing::warn!(tenant, "cannot follow its FissionTenant or label: {error}"),
    }
}

impl Enrolment {
    fn follow(cluster: &Cluster, catalog: &Catalog) -> Self {
        let objects = catalog.store.cache::<FissionTenant>(|_| ());
        let changed = Arc::<Notify>::default();
        let for_objects = changed.clone();
        objects.listen(move |_| for_objects.notify_one());
        let for_namespaces = changed.clone();
        catalog.namespaces.listen(move |_| for_namespaces.notify_one());
        Self { cluster: cluster.clone(), catalog: catalog.clone(), objects, changed }
    }

    fn repeat<F: Future<Output = ()> + Send + 'static>(self, name: &'static str, pass: fn(Self) -> F) {
        meitner_tasks::spawn_restarting(name, move || {
            let this = self.clone();
            async move {
                let _ = this.objects.live().await;
                loop {
                    pass(this.clone()).await;
                    tokio::time::sleep(PAUSE).await;
                    let _ = tokio::time::timeout(INTERVAL, this.changed.notified()).await;
                }
            }
        });
    }

    /// `None` while that cannot be known.
    fn is_named(&self, namespace: &Namespace) -> Option<bool> {
        // One of Fission's may wait for its finalizer for ever.
        let names_it = |object: &FissionTenant| {
            object.spec.namespace == namespace.name() && object.metadata.deletion_timestamp.is_none()
        };
        self.objects.is_listed().then(|| !self.objects.filtered(names_it).is_empty())
    }

    async fn vouch_for(&self, namespace: &Namespace) -> Result<(), StoreError> {
        let is_vouched_for = namespace.annotation(HAS_FISSION_TENANT).is_some();
        if self.is_named(namespace) != Some(!is_vouched_for) {
            return Ok(());
        }
        let mut changed = namespace.clone();
        changed.set_annotation(HAS_FISSION_TENANT, (!is_vouched_for).then(|| "true".into()));
        self.catalog.store.commit(vec![Write::replace(&changed)?]).await.map(drop)
    }

    async fn label(&self, namespace: &Namespace) -> Result<(), StoreError> {
        let is_enabled = namespace.label(ENABLED) == Some("true");
        let is_vouched_for = namespace.annotation(HAS_FISSION_TENANT).is_some();
        let is_asked_for = is_enabled || is_vouched_for && self.is_named(namespace) == Some(true);
        // A label that someone has set, to whatever value, is theirs.
        let mark = if is_asked_for && namespace.label(MANAGED).is_none() && !is_barred(namespace) {
            json!("true")
        } else if !is_enabled && !is_vouched_for && namespace.annotation(ENROLLED).is_some() {
            Value::Null
        } else {
            return Ok(());
        };
        let metadata =
            json!({ "uid": namespace.uid(), "labels": { MANAGED: mark }, "annotations": { ENROLLED: mark } });
        let namespaces = self.cluster.objects(Namespace::kind(), "");
        let patch = Patch::Merge(json!({ "metadata": metadata }));
        let patched = ask(namespaces.patch(namespace.name(), &PatchParams::default(), &patch)).await;
        patched.map(drop).map_err(|error| StoreError::Unavailable(error.into()))
    }

    async fn report(&self, object: &FissionTenant) -> Result<(), StoreError> {
        let stored = object.status.clone().unwrap_or_default();
        let namespace = self.catalog.namespaces.get("", &object.spec.namespace);
        let health = health(object, namespace.as_deref(), &stored);
        let Value::Object(fields) = json!(health) else { return Ok(()) };
        if health != stored {
            self.catalog.store.set_status(Id::of(object), object.version().into(), fields).await?;
        }
        Ok(())
    }
}

fn health(object: &FissionTenant, namespace: Option<&Namespace>, stored: &Health) -> Health {
    let status = namespace.and_then(TenantStatus::written_on);
    let (truth, reason, message) = match (namespace, status) {
        (None, _) => (Truth::False, "NamespaceNotFound", "there is no such namespace".into()),
        (Some(namespace), _) if is_barred(namespace) || namespace.label(MANAGED).is_some_and(|it| it != "true") => {
            (Truth::False, "ProvisioningFailed", format!("the tenant was deleted, or its label {MANAGED} is not true"))
        }
        (_, Some(status)) if status.phase == Phase::Active => {
            let notes: String = object.unheeded().iter().map(|note| format!(". Note: {note}")).collect();
            (Truth::True, "Onboarded", format!("the tenant is active{notes}"))
        }
        (_, Some(TenantStatus { phase: Phase::Failed, last_error, .. })) => {
            (Truth::False, "ProvisioningFailed", last_error.unwrap_or_default())
        }
        _ => (Truth::Unknown, "Provisioning", "the tenant is being set up".into()),
    };
    let condition = |(kind, when_true): (&str, &str)| Condition {
        kind: kind.into(),
        status: truth,
        reason: if truth == Truth::True { when_true } else { reason }.into(),
        message: message.clone(),
        observed_generation: object.metadata.generation,
        last_transition_time: match stored.condition(kind).filter(|stored| stored.status == truth) {
            Some(same) => same.last_transition_time.clone(),
            None => Some(Time(Timestamp::now())),
        },
    };
    let kinds = [
        (READY, reason),
        ("RBACProvisioned", "RolesApplied"),
        ("ServiceAccountsReady", "ServiceAccountsReady"),
        ("AuthKeyProvisioned", "KeysDerived"),
    ];
    Health { observed_generation: object.metadata.generation, conditions: Some(kinds.map(condition).into()) }
}
