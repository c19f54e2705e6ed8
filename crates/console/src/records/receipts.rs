//! Which batches of lines agents have handed in, so that one whose answer was lost is not taken again. A console
//! knows its own at once. They reach the ledger with the lines, for other consoles and for its successor.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use meitner_ledger::{Ledger, Result};
use meitner_wire::logs::BatchId;
use parking_lot::Mutex;

/// A tenant can make up senders. It then forgets only its own.
const SENDERS_OF_TENANT: usize = 256;
const KEPT: Duration = Duration::from_secs(3600);

/// By the tenant's UID.
#[derive(Default)]
pub struct Receipts(Mutex<HashMap<String, OfTenant>>);

struct OfTenant {
    heard_at: Instant,
    /// Each sender's latest batch, and whether that has gone to the ledger. The latest is last.
    batches: VecDeque<(BatchId, bool)>,
}

impl Receipts {
    /// Notes the batch, and says whether it comes for the first time. Only one that `is_resent` costs a read.
    pub(crate) async fn is_new(&self, ledger: &Ledger, tenant: &str, batch: BatchId, is_resent: bool) -> Result<bool> {
        if is_resent && ledger.has_receipt(tenant, &batch).await? {
            return Ok(false);
        }
        let mut tenants = self.0.lock();
        if !tenants.contains_key(tenant) {
            tenants.retain(|_, own| own.heard_at.elapsed() < KEPT);
        }
        let none = || OfTenant { heard_at: Instant::now(), batches: VecDeque::new() };
        let OfTenant { heard_at, batches } = tenants.entry(tenant.into()).or_insert_with(none);
        if batches.iter().any(|(taken, _)| taken.sender == batch.sender && taken.number >= batch.number) {
            return Ok(false);
        }
        batches.retain(|(taken, _)| taken.sender != batch.sender);
        if batches.len() == SENDERS_OF_TENANT {
            batches.pop_front();
        }
        batches.push_back((batch, false));
        *heard_at = Instant::now();
        Ok(true)
    }

    /// Those that the ledger does not have yet.
    pub(super) fn unstored(&self, tenant: &str) -> Vec<BatchId> {
        let tenants = self.0.lock();
        let batches = tenants.get(tenant).into_iter().flat_map(|own| &own.batches);
        batches.filter(|(_, is_stored)| !is_stored).map(|(batch, _)| batch.clone()).collect()
    }

    pub(super) fn note_stored(&self, tenant: &str, stored: &[BatchId]) {
        for (batch, is_stored) in self.0.lock().get_mut(tenant).into_iter().flat_map(|own| &mut own.batches) {
            *is_stored |= stored.contains(batch);
        }
    }
}

#[cfg(test)]
mod tests {
    use meitner_ledger::logs::Addition;

    use super::*;

    #[tokio::test]
    async fn a_batch_is_new_once_to_all_consoles_whatever_other_tenants_send() {
        let folder = tempfile::tempdir().unwrap();
        let (ledger, [one, other]) =
            (Ledger::sqlite(&folder.path().join("db")).unwrap(), [(); 2].map(|()| Receipts::default()));
        let send = async |console: &Receipts, tenant, sender: &str, number| {
            console.is_new(&ledger, tenant, BatchId { sender: sender.into(), number }, true).await.unwrap()
        };
        for (number, is_new) in [(1, true), (1, false), (2, true), (1, false)] {
            assert_eq!(send(&one, "ada", "cell", number).await, is_new);
        }
        for sender in (0..1000).map(|number| number.to_string()).chain(["cell".into()]) {
            assert!(send(&one, "bob", &sender, 9).await);
        }
        assert_eq!(one.unstored("bob").len(), SENDERS_OF_TENANT);
        for tenant in ["ada", "bob"] {
            let receipts = &one.unstored(tenant);
            ledger.add_lines(&[Addition { tenant, lines: &[], kept_bytes: 0, receipts }], None).await.unwrap();
            one.note_stored(tenant, receipts);
            assert_eq!(one.unstored(tenant), []);
        }
        assert!(!send(&other, "ada", "cell", 2).await && send(&other, "ada", "cell", 3).await);
    }
}
