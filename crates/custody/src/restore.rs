//! Gives a restored namespace the data of its *predecessors*: the tenants that it was, under other UIDs.
//!
//! A tenant's data is filed under its namespace's UID. The Namespace also carries a *stable id*, in the annotation
//! `meitner.io/tenant-id`, which a restore keeps and an unrelated namespace of the same name lacks. The ledger knows the
//! name that goes with each id, so an id that is copied to another namespace leads nowhere.

use std::collections::HashMap;

use meitner_archives::Uuid;
use meitner_ledger::{KnownTenant, Ledger, LedgerError};
use meitner_resources::{Namespace, Object, annotations};
use meitner_store::Catalog;

use crate::is_present;

/// [`claim_predecessors`] for every namespace. One read of the ledger rules out those that have nothing to claim.
pub async fn claim_all_predecessors(ledger: &Ledger, catalog: &Catalog) -> Result<(), LedgerError> {
    let mut by_name = HashMap::<String, Vec<KnownTenant>>::new();
    for known in ledger.known_tenants().await? {
        by_name.entry(known.namespace.clone()).or_default().push(known);
    }
    for namespace in catalog.namespaces.all() {
        let of_that_name = by_name.remove(namespace.name()).unwrap_or_default();
        if may_have_a_claim(&namespace, &of_that_name) {
            claim_predecessors(ledger, catalog, &namespace).await?;
        }
    }
    Ok(())
}

/// Gives a namespace its predecessors' records, and says whether it has any predecessor.
pub async fn claim_predecessors(
    ledger: &Ledger,
    catalog: &Catalog,
    namespace: &Namespace,
) -> Result<bool, LedgerError> {
    let Some(stable_id) = stable_id_of(namespace) else { return Ok(false) };
    // A ledger that was lost has forgotten whose the archives under that UID are. Then the annotation has to do.
    if stable_id != namespace.uid()
        && Uuid::parse(stable_id).is_some()
        && !ledger.knows_stable_id(stable_id, namespace.uid()).await?
        && !catalog.namespaces.all().iter().any(|other| other.uid() == stable_id)
    {
        ledger.enter_tenant(stable_id, namespace.name(), stable_id).await?;
    }
    let mut predecessors = ledger.tenants_named(namespace.name()).await?;
    predecessors.retain(|known| is_predecessor(known, namespace, stable_id));
    for known in predecessors.iter().filter(|known| !is_claimed_by(known, namespace)) {
        ledger.enter_tenant(namespace.uid(), namespace.name(), stable_id).await?;
        ledger.hand_over(&known.uid, namespace.uid()).await?;
        tracing::info!(tenant = namespace.name(), "it has been restored, and has the data of {} back", known.uid);
    }
    Ok(!predecessors.is_empty())
}

fn may_have_a_claim(namespace: &Namespace, of_that_name: &[KnownTenant]) -> bool {
    let Some(stable_id) = stable_id_of(namespace) else { return false };
    let mut predecessors = of_that_name.iter().filter(|known| is_predecessor(known, namespace, stable_id)).peekable();
    if predecessors.peek().is_none() {
        // If it says that it had another UID, the ledger may have been lost.
        return stable_id != namespace.uid();
    }
    predecessors.any(|known| !is_claimed_by(known, namespace))
}

fn stable_id_of(namespace: &Namespace) -> Option<&str> {
    namespace.annotation(annotations::TENANT_ID).filter(|_| is_present(namespace))
}

/// `known` has the namespace's name.
fn is_predecessor(known: &KnownTenant, namespace: &Namespace, stable_id: &str) -> bool {
    (known.stable_id == stable_id || known.uid == stable_id)
        && known.uid != namespace.uid()
        && known.deleted_at.is_none()
}

fn is_claimed_by(known: &KnownTenant, namespace: &Namespace) -> bool {
    known.successor.as_deref() == Some(namespace.uid())
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use meitner_resources::named;

    use super::*;

    /// It has the UID `new`.
    fn namespace(stable_id: Option<&str>) -> Namespace {
        let mut namespace = Namespace { metadata: named("", "shop"), ..Namespace::default() };
        namespace.metadata.uid = Some("new".into());
        namespace.set_annotation(annotations::TENANT_ID, stable_id.map(String::from));
        namespace
    }

    fn known(uid: &str, stable_id: &str) -> KnownTenant {
        KnownTenant {
            uid: uid.into(),
            namespace: "shop".into(),
            stable_id: stable_id.into(),
            successor: None,
            deleted_at: None,
        }
    }

    #[test]
    fn a_start_looks_further_only_at_namespaces_that_may_have_data_to_claim() {
        let claimed = KnownTenant { successor: Some("new".into()), ..known("old", "old") };
        let deleted = KnownTenant { deleted_at: Some(Timestamp::UNIX_EPOCH), ..known("old", "new") };
        for (case, stable_id, in_ledger, expected) in [
            ("never restored", Some("new"), vec![known("new", "new")], false),
            ("only the name is the same", None, vec![known("old", "old")], false),
            ("restored", Some("old"), vec![known("old", "old")], true),
            ("restored, and has its data", Some("old"), vec![claimed.clone(), known("new", "old")], false),
            ("restored twice", Some("old"), vec![claimed, known("between", "old")], true),
            ("restored without its ledger", Some("old"), vec![], true),
            ("back under its first UID", Some("new"), vec![known("old", "new")], true),
            ("deleted by the operator since", Some("new"), vec![deleted], false),
        ] {
            assert_eq!(may_have_a_claim(&namespace(stable_id), &in_ledger), expected, "{case}");
        }
    }
}
